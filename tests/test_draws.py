import numpy as np
import pytest
from scipy import stats

import upslope as up

COUNTS = [
    ("bernoulli", (0.3,), stats.bernoulli(0.3)),
    ("categorical", ((2, 0, 6.0, 0),), stats.rv_discrete(values=([0, 2], [0.25, 0.75]))),
    ("integers", (-2, 5), stats.randint(-2, 5)),
    ("integers", (3,), stats.randint(0, 3)),
    ("binomial", (12, 0.8), stats.binom(12, 0.8)),
    ("binomial", (100_000, 0.3), stats.binom(100_000, 0.3)),
    ("poisson", (5,), stats.poisson(5)),
    ("poisson", (55,), stats.poisson(55)),
    ("poisson", (1e6,), stats.poisson(1e6)),
    ("geometric", (0.2,), stats.geom(0.2)),
]
CONTINUOUS = [
    ("random", (), stats.uniform()),
    ("uniform", (-1, 3), stats.uniform(-1, 4)),
    ("normal", (1, 2), stats.norm(1, 2)),
    ("exponential", (3,), stats.expon(scale=3)),
    ("gamma", (0.4, 2), stats.gamma(0.4, scale=2)),
    ("gamma", (7,), stats.gamma(7)),
    ("lognormal", (1, 0.5), stats.lognorm(0.5, scale=np.e)),
]


@pytest.mark.parametrize(("name", "arguments", "truth"), COUNTS + CONTINUOUS)
def test_draws_follow_their_distributions(name, arguments, truth):
    draw = getattr(up.Rng(1), name)
    values = np.array([draw(*arguments) for _ in range(50_000)], float)
    if hasattr(truth, "pmf"):  # Spreading each atom evenly makes the transform uniform.
        levels = truth.cdf(values) - np.random.default_rng(0).random(len(values)) * truth.pmf(values)
    else:
        levels = truth.cdf(values)
    assert stats.kstest(levels, "uniform").pvalue > 1e-3


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("bernoulli", (1.1,)),
        ("categorical", ((1, -0.1),)),
        ("categorical", ((0, 0),)),
        ("categorical", ((1, np.nan),)),
        ("integers", (3, 3)),
        ("integers", (0, 2.5)),
        ("binomial", (-1, 0.5)),
        ("poisson", (np.nan,)),
        ("geometric", (0,)),
        ("normal", (0, -1)),
        ("gamma", (0,)),
    ],
)
def test_impossible_arguments_are_refused(name, arguments):
    with pytest.raises(ValueError, match=name):
        getattr(up.Rng(), name)(*arguments)
