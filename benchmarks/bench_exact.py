"""Exact solving from arrays at tolerance 1e-6, loading included, against QuantEcon, mdpsolver, stormpy and DynaPlex."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import UPSLOPE, peak_megabytes, report, run, timed
from scipy import sparse

import upslope as up

TOLERANCE = 1e-6


def random_arrays(states, actions=4, successors=10):
    generator = np.random.default_rng(0)
    # One successor from each slice of the states keeps them distinct.
    width, first = states // successors, np.arange(0, states * successors + 1, successors, dtype=np.int32)
    matrices = []
    for _ in range(actions):
        columns = generator.integers(width, size=(states, successors), dtype=np.int32) + width * np.arange(
            successors, dtype=np.int32
        )
        weights = generator.dirichlet(np.ones(successors), states)
        matrices.append(sparse.csr_matrix((weights.ravel(), columns.ravel(), first), (states, states)))
    return matrices, generator.random((states, actions))


def arrays_of(problem):
    """A problem with no masks as arrays, its states in sorted order as a user would number them."""
    model = up.build_model(problem)
    order, actions = np.lexsort(model.states.T[::-1]), len(model.spaces.actions)
    table = sparse.csr_matrix((model.probabilities, model.successors, model.first_outcome))[:, order]
    return [table[order * actions + action].sorted_indices() for action in range(actions)], model.rewards.reshape(
        -1, actions
    )[order]


class Stock(up.Problem):
    """Lost sales with lead time 3, where stock beyond 40 is thrown away."""

    actions = 12

    def start(self, rng):
        return 0, 0, 0

    def step(self, state, order, rng):
        left = state[0] - rng.poisson(5.0)
        return (min(max(left, 0) + state[1], 40), state[2], order), -max(left, -9.0 * left)


class Rover(up.Problem):
    """A slippery 40 × 40 × 40 room with hazards, whose far corner pays and sends the rover back."""

    actions = 6

    def start(self, rng):
        return 0, 0, 0

    def step(self, cell, move, rng):
        if cell == (39, 39, 39):
            return (0, 0, 0), 100.0
        move = move if rng.bernoulli(0.7) else rng.integers(6)
        hazard = (cell[0] * 7 + cell[1] * 13 + cell[2] * 29) % 11 == 0
        return up.put(cell, move // 2, min(39, max(0, cell[move // 2] + 2 * (move % 2) - 1))), -1.0 * hazard


class Engine(up.Problem):
    """Wear in two parts, 250 levels each; either part or both can be replaced."""

    actions = up.Choices(first=2, second=2)

    def start(self, rng):
        return 0, 0

    def step(self, wear, replace, rng):
        first, second = wear[0] * (1 - replace.first), wear[1] * (1 - replace.second)
        cost = 0.01 * (first + second) + 20 * max(replace) + 10 * sum(replace)
        return (min(249, first + rng.binomial(2, 0.3)), min(249, second + rng.binomial(3, 0.3))), -cost


def ours(P, R, discount):
    return up.solve(up.Model.from_arrays(P, R), discount=discount, tolerance=TOLERANCE).reward


def quantecon(P, R, discount):
    from quantecon.markov import DiscreteDP

    states, actions = R.shape
    pairs = sparse.vstack(P).tocsr()[np.arange(R.size).reshape(actions, states).T.ravel()]  # its own form, so not timed
    indices = np.repeat(np.arange(states), actions), np.tile(np.arange(actions), states)

    def solve():
        return DiscreteDP(R.ravel(), pairs, discount, *indices).solve("mpi", epsilon=TOLERANCE, max_iter=10**6).v[0]

    return timed(solve)


def mdpsolver(P, R, discount, repeats=2):
    """Seconds with and without loading its nested lists, which are built beforehand; and the value of state 0."""
    import mdpsolver

    def nested(field):
        split = [np.split(getattr(matrix, field), matrix.indptr[1:-1]) for matrix in P]
        return [[row.tolist() for row in rows] for rows in zip(*split, strict=True)]

    lists = {"rewards": R.tolist(), "tranMatProbs": nested("data"), "tranMatColumns": nested("indices")}

    def solve():
        model = mdpsolver.model()
        model.mdp(discount=discount or 0.99, **lists)
        criterion = "discounted" if discount else "average"
        return timed(lambda: model.solve(tolerance=TOLERANCE, criterion=criterion), 1)[0], model.getValue(0)

    seconds, (solving, value) = timed(solve, repeats)
    return seconds, solving, value


TANDEM = (
    """mdp
module queues
  a : [0..299] init 0;
  b : [0..299] init 0;
"""
    + "".join(
        f"  [{name}] true -> 1/3.6 : (a'=min(a+1,299)) + {rate}/3.6 : "
        "(a'=(a>0 & b<299) ? a-1 : a) & (b'=(a>0 & b<299) ? b+1 : b)"
        f" + 1.1/3.6 : (b'=max(b-1,0)){rest};\n"
        for name, rate, rest in (("slow", 0.8, " + 0.7/3.6 : true"), ("fast", 1.5, ""))
    )
    + """endmodule
rewards "c"
  [slow] true : (a+2*b)/3.6;
  [fast] true : (a+2*b+10)/3.6;
endrewards
"""
)


def storm():
    import stormpy

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "tandem.nm").write_text(TANDEM)
        program = stormpy.parse_prism_program(f"{folder}/tandem.nm")
    properties = stormpy.parse_properties('R{"c"}min=? [LRA]', program)
    model = stormpy.build_model(program, properties)
    seconds, result = timed(lambda: stormpy.model_checking(model, properties[0]), 1)
    return seconds, -result.get_value(model.initial_states[0])


DYNAPLEX = """
import dynaplex
from dynaplex.models.lost_sales import LostSalesMDP
print(dynaplex.ExactSolver(LostSalesMDP(4.0, 1.0, 4, dynaplex.DiscreteDist.poisson(5.0))).solve().cost)
"""
MILLION = "import bench_exact as b; arrays = b.random_arrays(10**6); {}"


def discounted(families):
    for name, (P, R) in families.items():
        seconds, value = timed(lambda P=P, R=R: ours(P, R, 0.99), 3 if len(R) > 1000 else 200)
        report(f"{name}, discount 0.99", f"{seconds:.4g} s")
        for peer, (taken, *_, theirs) in (("QuantEcon", quantecon(P, R, 0.99)), ("mdpsolver", mdpsolver(P, R, 0.99))):
            report(f"  {peer} (differs by {abs(theirs - value):.0e})", "", f"{taken:.4g} s", taken / seconds)


def average(families):
    for name in ("random, 100 states", "random, 100,000 states", "tandem-queue"):
        P, R = families[name]
        seconds, value = timed(lambda P=P, R=R: ours(P, R, None), 2 if len(R) > 1000 else 200)
        loaded, solving, _ = mdpsolver(P, R, None, 1 if name == "tandem-queue" else 3)
        report(f"{name}, average; mdpsolver with loading", f"{seconds:.4g} s", f"{loaded:.4g} s", loaded / seconds)
        report("  mdpsolver's solve alone", "", f"{solving:.4g} s", solving / seconds)
    taken, theirs = storm()
    report(f"  stormpy's check alone (differs by {abs(theirs - value):.0e})", "", f"{taken:.3g} s", taken / seconds)


def whole_processes():
    seconds = timed(lambda: run([*UPSLOPE, "solve", "lost-sales"]))[0]
    taken, cost = timed(lambda: run([sys.executable, "-c", DYNAPLEX]), 2)
    report(
        f"lost-sales, whole process; DynaPlex finds {float(cost.split()[-1]):.4f}",
        f"{seconds:.2f} s",
        f"{taken:.2f} s",
        taken / seconds,
    )
    here = f"import sys; sys.path.append({str(Path(__file__).parent)!r}); "
    alone, solving = (
        peak_megabytes([sys.executable, "-c", here + MILLION.format(work)]) for work in ("", "b.ours(*arrays, None)")
    )
    report("a million states, 40 million transitions: memory beyond the input", f"{solving - alone:.0f} MB")


def all_families():
    return {
        "random, 100 states": random_arrays(100),
        "random, 100,000 states": random_arrays(100_000),
        "tandem-queue": arrays_of("tandem-queue"),
        "stock, 5,904 states": arrays_of(Stock()),
        "engine, 62,500 states": arrays_of(Engine()),
        "rover, 64,000 states": arrays_of(Rover()),
    }


def main():
    families = all_families()
    discounted(families)
    average(families)
    whole_processes()
