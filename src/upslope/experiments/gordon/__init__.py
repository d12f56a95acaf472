"""Value functions with function approximation, after Gordon (1999)."""

EXPERIMENTS = {
    "td-gammon": "TD-Gammon's learning curve, with raw and with expert inputs",
    "gammon-errors": "TD-Gammon judges moves against each other better than it judges positions",
    "bellman-grid": "Least Bellman error on a 3 × 100 grid, unweighted and weighted by flows",
    "boyan-chain": "TD(λ) across λ on Boyan's chain",
    "exaggeration": "Approximators as mappings: regression exaggerates, and averagers do not",
    "hill-car": "The hill-car's values, exact and approximate",
    "hill-car-pictures": "The hill-car the hard way, with pictures of the car as the state",
    "oscillation": "A greedy policy that oscillates for ever",
    "line-fit": "Gordon's three states: fitting a line diverges from a discount of 6/7",
    "baird-star": "Baird's star: TD(0) diverges off the policy",
    "van-roy-spiral": "Van Roy's spiral: TD(0) diverges with values that are not linear",
    "boyan-moore-grid": "Boyan and Moore's grid: fitted value iteration diverges with quadratic regression",
}
