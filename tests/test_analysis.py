import itertools
import json
import math

import numpy as np
import pytest
from command import answer, run
from hypothesis import given
from hypothesis import strategies as st
from models import chain, limit_of, long_queue, random_arrays
from problems import Bandit, Gamble, TwoLines, first_action
from scipy import sparse
from test_bounds import run_checked

import upslope as up
from upslope.exact import mixing

SEEDS = st.integers(0, 10**6)


class Foggy(up.Problem):
    """A noisy view, a mask, durations that may be 0, and episodes with a random start."""

    actions = 3

    def start(self, rng):
        return rng.integers(0, 2)

    def is_terminal(self, place):
        return place == 3

    def allowed(self, place, action):
        return action != place

    def observe(self, place, rng):
        return (place + rng.bernoulli(0.3)) % 3

    def step(self, place, action, rng):
        moved = rng.bernoulli(0.3 + 0.2 * action)
        return (place + 1 if moved else 0), 1.0 * place * action - 0.5, 1.0 * moved + 0.5 * action


def shaken(problem, form, seed=0):
    policy = up.make_policy(problem, form)
    return policy.with_parameters(np.random.default_rng(seed).normal(size=len(policy.parameters)))


def differences(function, policy, direction, step=1e-5):
    above, below = (function(policy.with_parameters(policy.parameters + s * direction)) for s in (step, -step))
    return (above - below) / (2 * step)


def random_chain(size, seed=0):
    targets = np.random.default_rng(seed).integers(size, size=8 * size)
    return sparse.csr_array((np.full(8 * size, 1 / 8), targets, 8 * np.arange(size + 1)), (size, size))


def two_clusters(size, leaving):
    blocks = [random_chain(size, seed) for seed in (0, 1)]
    return sparse.block_array(
        [[(1 - leaving) * blocks[0], leaving * blocks[1]], [3 * leaving * blocks[0], (1 - 3 * leaving) * blocks[1]]]
    )


@pytest.mark.parametrize(("beta", "bias"), [(0, 0.0771), (0.4, 0.0477), (0.8, 0.0164), (0.95, 0.0042)])
def test_three_state(beta, bias):
    found = up.analyze("three-state", "classic", beta=beta, parameters=(2, 2))
    assert [found.eta, found.reward, *found.gradient] == pytest.approx(
        [0.294197, 0.294197, -0.032726, -0.035248], abs=1e-6
    )
    assert found.relative_gap == pytest.approx(bias, abs=5e-5)
    assert found.gap_scale == pytest.approx(found.mixing_time * (1 - beta))
    assert up.analyze("three-state", "classic", beta=beta).gap < 1e-14


def test_call_admission():
    world = up.prepare("call-admission")
    true = up.exact_gradient(world, "classic")
    assert [true.reward, *true.gradient] == pytest.approx([0.691563, -0.007839, 0.013918, 0.051527], abs=1e-6)
    assert (
        up.exact_gradient(world, "classic", 0.93).gradient[0]
        > 0
        > up.exact_gradient(world, "classic", 0.95).gradient[0]
    )
    assert up.flows(world, "always_accept").primal == pytest.approx(0.784499, abs=1e-6)
    assert up.flows(world).primal == pytest.approx(0.804657, abs=1e-6)
    best = up.conjpomdp(world, "classic", exact=True, baseline="classic")
    assert best.status is up.Status.CONVERGED and best.coverage == 1
    assert [best.reward, best.gain] == pytest.approx([0.79969, 0.79969 - 0.691563], abs=1e-5)


def test_exact_ascent_stops_by_itself_or_on_time():
    best = up.conjpomdp("three-state", "classic", exact=True)
    assert best.status is up.Status.CONVERGED and best.reward == pytest.approx(0.8, abs=1e-4)
    hurried = up.conjpomdp(up.load_problem("tandem-queue", capacity=60), exact=True, seconds=0.2)
    assert hurried.status is up.Status.BUDGET and hurried.seconds < 2


def test_periodic_chains_never_mix():
    swap = up.analyze(chain([[0, 1], [1, 0]], [0, 2]))
    assert swap.eta == pytest.approx(1) and swap.mixing_time == math.inf and list(swap.periods) == [2]
    walk = up.analyze(chain([[0, 1, 0], [0.5, 0, 0.5], [0, 1, 0]], [0, 3, 1]))
    assert [*walk.stationary, walk.eta] == pytest.approx([0.25, 0.5, 0.25, 1.75])
    assert walk.to_json()["mixing"]["time"] is None


def test_several_classes():
    found = up.analyze(chain([[1, 0, 0], [0, 1, 0], [0.25, 0.75, 0]], [1, 3, 0], start=2))
    assert [*found.stationary, found.eta] == pytest.approx([0.25, 0.75, 0, 2.5])
    assert list(found.transient) == [False, False, True] and found.mixing_time == math.inf


def test_a_slow_chain():
    found = up.analyze(chain([[1 - 1e-9, 1e-9], [3e-9, 1 - 3e-9]], [0, 4]))
    assert [*found.stationary, found.eta] == pytest.approx([0.75, 0.25, 1], rel=1e-12)
    assert found.mixing[:2] == (math.ceil(math.log(2 * math.e) / -math.log1p(-4e-9)), "exact")


@pytest.mark.parametrize(("size", "leaving"), [(20, 1e-9), (120, 1e-9), (5000, 1e-4)])
def test_clusters_that_rarely_meet(size, leaving):
    found = up.analyze(chain(two_clusters(size, leaving), np.repeat([0, 4], size)))
    assert found.eta == pytest.approx(1, rel=1e-8)
    assert found.mixing_time == pytest.approx(math.log(2 * math.e) / (4 * leaving), rel=1e-3)


@given(seed=SEEDS)
def test_chains_agree_with_dense_definitions(seed):
    P, R, _ = random_arrays(seed)
    P, rewards, size = P[0], R[:, 0], len(R)
    found, limit = up.analyze(chain(P, rewards, start=np.full(size, 1 / size)), beta=0.7), limit_of(P)
    np.testing.assert_allclose(found.matrix.toarray(), P)
    np.testing.assert_allclose(found.stationary, limit.mean(axis=0), atol=1e-8)
    np.testing.assert_allclose(found.values, np.linalg.solve(np.eye(size) - 0.7 * P, rewards), atol=1e-12)
    np.testing.assert_array_equal(found.transient, limit.diagonal() < 1e-9)
    powers = [np.linalg.matrix_power(P, t) for t in range(200)]
    for state in np.flatnonzero(~found.transient):
        np.testing.assert_array_equal(found.classes == found.classes[state], limit[state] > 1e-9)
        assert found.periods[found.classes[state]] == math.gcd(*(t for t in range(30) if powers[t][state, state]))
    d = [np.abs(power[:, None] - power).sum(axis=2).max() for power in powers]
    assert found.mixing_time == next((t for t in range(200) if d[t] <= 1 / math.e), math.inf)
    assert found.mixing.distances == pytest.approx({t: d[t] for t in found.mixing.distances})


@pytest.mark.parametrize(
    "model", [long_queue(300), long_queue(200, 0.4, 0.4), up.load_problem("tandem-queue", capacity=17)], ids=repr
)
@pytest.mark.parametrize("work", [0, 1e8])
def test_estimated_mixing_times_are_near_exact_ones(model, work, monkeypatch):
    exact = up.analyze(model).mixing
    monkeypatch.setattr(mixing, "LARGEST_EXACT", 0)
    monkeypatch.setattr(mixing, "_WORK", work)
    estimate = up.analyze(model).mixing
    assert (exact.kind, estimate.kind) == ("exact", "estimated")
    assert estimate.time == pytest.approx(exact.time, rel=0.15)


def test_a_nearly_periodic_ring_gets_only_a_lower_bound():
    size = 2000
    ring = 0.99 * sparse.eye_array(size).tocsr()[np.roll(np.arange(size), -1)] + 0.01 * sparse.eye_array(size)
    assert up.analyze(chain(ring, np.zeros(size))).mixing.kind == "at least"


def test_large_chains():
    queue = up.analyze(long_queue(200_000))
    assert queue.eta == pytest.approx(-1.5) and len(json.dumps(queue.to_json())) < 5000
    # The far end drains at 0.2 a step.
    assert queue.mixing.kind == "estimated" and queue.mixing_time == pytest.approx(1e6, rel=0.2)
    found = up.analyze(chain(random_chain(30_000), np.arange(30_000) % 2))
    np.testing.assert_allclose(found.stationary @ found.matrix, found.stationary, atol=1e-13)
    assert found.interval[0] <= found.eta <= found.interval[1] and found.mixing_time < 12


@pytest.mark.parametrize("discount", [None, 0.9])
@given(seed=SEEDS)
def test_gradients_match_finite_differences(seed, discount):
    P, R, allowed = random_arrays(seed)
    generator = np.random.default_rng(seed)
    start, durations = generator.dirichlet(np.ones(len(R))), generator.integers(1, 3, R.shape)
    model = up.Model.from_arrays(P, R, allowed, start, durations=durations, discount=discount)
    policy = shaken(model, "table", seed)
    direction = generator.normal(size=len(policy.parameters))
    slope = differences(lambda moved: up.flows(model, moved).primal, policy, direction)
    assert up.exact_gradient(model, policy).gradient @ direction == pytest.approx(slope, abs=1e-6)


def test_the_gradient_sees_the_choice_of_class():
    P = [[[1, 0, 0], [0, 1, 0], [0.25, 0.75, 0]], [[1, 0, 0], [0, 1, 0], [1, 0, 0]]]
    found = up.analyze(up.Model.from_arrays(P, [[1, 1], [3, 3], [0, 100]], start=2), up.Features(first_action))
    assert [*found.gradient, *found.beta_gradient] == pytest.approx([0.25 * (2.5 - 1), 0])


@given(seed=SEEDS, beta=st.sampled_from([0, 0.5, 0.95]))
def test_the_decomposition_of_the_gradient(seed, beta):
    """∇η = (1 − β) ∇π′J_β + β π′∇P J_β and ∇_βη = π′∇P J_β, when the reward is that of the state reached."""
    P, R, allowed = random_arrays(seed)
    model = up.Model.from_arrays(P, (P @ R[:, 0]).T, allowed, np.full(len(R), 1 / len(R)))
    policy = shaken(model, "table", seed)
    direction = np.random.default_rng(seed + 1).normal(size=len(policy.parameters))
    found = up.analyze(model, policy, beta=beta)
    J = np.linalg.solve(np.eye(len(R)) - beta * found.matrix.toarray(), R[:, 0])
    of_pi = differences(lambda moved: up.analyze(model, moved).stationary, policy, direction) @ J
    of_P = found.stationary @ differences(lambda moved: up.analyze(model, moved).matrix, policy, direction) @ J
    assert found.gradient @ direction == pytest.approx((1 - beta) * of_pi + beta * of_P, abs=1e-6)
    assert found.beta_gradient @ direction == pytest.approx(of_P, abs=1e-6)


@pytest.mark.parametrize("objective", [{}, {"average": True}, {"discount": 0.8}], ids=str)
def test_every_form_of_policy_under_every_objective(objective):
    world = up.prepare(Foggy(), **objective)
    for form in (up.Network((3, 2)), up.Linear(), up.Table(), up.Features(first_action)):
        policy = shaken(world, form)
        direction = np.random.default_rng(1).normal(size=len(policy.parameters))
        found = up.exact_gradient(world, policy)
        assert found.reward == pytest.approx(up.evaluate(world, policy, exact=True).reward, abs=1e-6)
        slope = differences(lambda moved: up.flows(world, moved).primal, policy, direction)
        assert found.gradient @ direction == pytest.approx(slope, abs=1e-6)


@pytest.mark.parametrize(
    ("problem", "objective"),
    [*itertools.product([Foggy()], [{}, {"average": True}, {"discount": 0.8}]), (TwoLines(), {}), (Gamble(), {})],
    ids=str,
)
def test_gpomdp_converges_to_the_exact_beta_gradient(problem, objective):
    world = up.prepare(problem, **objective)
    policy = shaken(world, "table")
    estimate, limit = up.gpomdp(world, policy, beta=0.4), up.exact_gradient(world, policy, 0.4).gradient
    margins = 4.5 * estimate.standard_error + 1e-7
    assert (np.abs(estimate.gradient - limit) <= margins).all()
    assert (np.abs(up.exact_gradient(world, policy).gradient - limit) > margins).any()


def test_a_constant_added_to_rewards_leaves_the_gradient():
    assert up.exact_gradient(Bandit(offset=1000), up.Features(first_action)).gradient == pytest.approx([0.25])


def test_rules_and_solved_policies_have_no_gradient():
    for policy in (lambda seen: 1, up.solve("three-state").policy):
        found = up.analyze("three-state", policy)
        assert found.eta == pytest.approx(0.8) and found.gradient is None


def test_an_endless_episode_is_flagged():
    waiting = up.Model.from_arrays([[[1, 0], [0, 1]]], [[-1], [0]], terminal=[1])
    with pytest.warns(up.UpslopeWarning, match="did not end"):
        found = up.analyze(waiting)
    assert found.status is up.Status.ENDLESS and found.gradient is None and found.flows is None
    with pytest.raises(up.NoAnswerError, match="can go on forever"):
        up.exact_gradient(waiting, "uniform")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: up.analyze("three-state", beta=1), "beta must be"),
        (lambda: up.exact_gradient("three-state", "classic", 1.0), "beta must be"),
        (lambda: up.analyze("three-state", "classic", parameters=(1, 2, 3)), "takes 2 parameters"),
        (lambda: up.analyze("three-state", "classic", parameters="two"), "must be numbers"),
        (lambda: up.analyze("three-state", lambda seen: 0, parameters=1), "no parameters"),
        (lambda: up.exact_gradient("three-state", lambda seen: 0), "no parameters"),
        (lambda: up.conjpomdp("three-state", exact=True, steps=1000), "simulate nothing"),
    ],
)
def test_bad_input(call, words):
    with pytest.raises(up.InputError, match=words):
        call()


def test_the_commands():
    found = answer("analyze", "three-state", "classic", "--theta", "2,2", "--beta", 0.8)
    assert {"objective", "reward", "interval", "status", "seconds"} <= set(found)
    assert found["gradient"] == pytest.approx([-0.032726, -0.035248], abs=1e-6)
    text = run("analyze", "call-admission", "always_accept", "--set", "lines=2", "--discount", 0.9).stdout
    assert all(words in text for words in ("Link(calls=(0, 0, 0), asking=3)", "reject", "aperiodic", "mixing time"))
    trained = answer("train", "three-state", "--method", "conjpomdp", "--exact-gradients", "--policy", "classic")
    assert trained["reward"] == pytest.approx(0.8, abs=1e-4)


@pytest.mark.thorough
def test_kernels_stay_in_bounds():
    run_checked("import upslope as up, models\nfor size in (5, 400): up.analyze(models.long_queue(size), beta=0.99)")
