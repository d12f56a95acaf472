import numpy as np
import pytest
from problems import MM1, Bandit, Gamble, QuickOrSlow, TwoLines
from test_bounds import run_checked

import upslope as up
from upslope.auto.climbing import Climb
from upslope.gradient.critic import CriticShape, critic_sums
from upslope.policy.network import NetworkPolicy
from upslope.simulation.evaluation import Effort
from upslope.training import driver
from upslope.training.session import Iterate, Session


def gap(problem, result, **options):
    best = up.solve(problem, **options).reward
    return (best - up.evaluate(problem, result.policy, exact=True, **options).reward) / abs(best)


@pytest.mark.parametrize(
    ("problem", "options"),
    [
        ("three-state", {}),
        ("call-admission", {}),
        ("call-admission", {"discount": 0.95}),
        (up.load_problem("lost-sales", lead_time=2, holding=1e5, penalty=4e5), {}),
        (TwoLines(), {}),
        (Gamble(), {}),
        (Gamble(), {"average": True}),
        (QuickOrSlow(), {"discount": 0.9}),
        (Bandit(offset=-0.999), {}),
    ],
)
def test_the_network_alone_comes_within_one_percent(problem, options):
    result = up.train(problem, steps=1.5e6, amend=False, **options)
    assert result.method == "auto" and gap(problem, result, **options) < 0.01


@pytest.mark.parametrize("branching", [0.0, 1.0])
def test_both_estimators_match_the_exact_gradient_of_one_step(branching):
    # With no critic and β = 0, each is ∇_βη at β = 0.
    session = Session(up.prepare(TwoLines()))
    policy = session.bind(up.Network(3))
    policy = policy.with_parameters(np.random.default_rng(0).normal(size=len(policy.parameters)))
    truth, gain = up.exact_gradient(TwoLines(), policy, 0.0), up.evaluate(TwoLines(), policy, exact=True).reward
    shape, settings = CriticShape((2, 1), (0.0, 0.0), (1.0, 1.0)), (0.0, 0.0, 0.0, branching, gain)
    results = session.lanes(policy, 256).run(critic_sums, 8192, shape, policy.parameters, np.zeros(3), settings)
    gradients, _, totals = (np.concatenate(part).sum(axis=0) for part in zip(*results, strict=True))
    np.testing.assert_allclose(gradients / totals[1], truth.gradient, atol=0.02 * np.abs(truth.gradient).max())


def test_a_rule_or_a_policy_can_be_the_start():
    def base_stock(shelf):
        return min(5, max(0, 26 - sum(shelf.stock)))

    ruled = up.evaluate("lost-sales", base_stock, exact=True).reward
    imitated = up.train("lost-sales", start=base_stock, steps=5e4)
    assert (
        imitated.reward == pytest.approx(ruled, rel=0.03) and ruled > 0.8 * up.evaluate("lost-sales", "uniform").reward
    )
    assert up.train("lost-sales", start=imitated.policy, steps=1e6).reward > ruled


def test_choices_are_recorded_and_can_be_overridden():
    settings = up.train("three-state", steps=1e5, lam=0.25, policy=up.Network(5)).settings
    assert (settings["lam"], settings["hidden"]) == (0.25, (5,)) and 0 < settings["beta"] < 1


def test_hopeless_problems_get_a_status(monkeypatch):
    class Idle(Bandit):
        def step(self, state, action, rng):
            return 0, rng.random()

    class Overloaded(MM1):
        load = 1.2
        actions = 2

    monkeypatch.setattr(Effort, "usual", lambda compiled: Effort(1 << 19, 1 << 21, 1 << 23))
    for problem, status in ((Idle(), "no_effect"), (Overloaded(), "no_steady_state")):
        with pytest.warns(up.UpslopeWarning):
            assert up.train(problem, steps=2e5).status == status


def test_a_long_run_checkpoints(tmp_path, monkeypatch):
    monkeypatch.setattr(driver, "_CHECKPOINT_SECONDS", 0.0)

    def die(progress):
        if progress.steps > 6e5:
            raise SystemExit

    with pytest.raises(SystemExit):
        up.train("three-state", checkpoint=tmp_path / "p.npz", progress=die)
    assert up.evaluate("three-state", tmp_path / "p.npz", exact=True).reward > 0.6


@pytest.mark.thorough
def test_its_kernels_stay_in_bounds():
    run_checked(
        "import upslope as up; from problems import TwoLines, Gamble\n"
        "for problem in (TwoLines(), Gamble()):\n"
        "    up.train(problem, steps=50_001, branching=0.5, policy=up.Network((3, 5)), lanes=48)\n"
    )


def test_a_deterministic_policy_with_a_trap_too_rare_to_see_is_passed_over():
    class Jamming(up.Problem):
        """Kicking costs 1, and jams or frees the machine. It also jams by itself, once in 1e12 steps."""

        actions = ("run", "kick")

        def start(self, rng):
            return False

        def step(self, jammed, kick, rng):
            return (not jammed if kick else jammed or rng.bernoulli(1e-12)), rng.random() - kick - 5 * jammed

    world = up.prepare(Jamming())
    # Runs almost always; when jammed it leans to running too, so made deterministic it stays jammed.
    leaning = NetworkPolicy(world.spaces, [-6.9, 7.0, 0, 0], (), np.zeros(1), np.ones(1))

    def learner(session):
        yield Iterate(leaning, 0.0, 0.0)

    result = driver.drive(world, "fixed", learner, driver.Options())
    assert not result.policy.deterministic and result.reward > 0.4


def test_a_collapse_is_undone():
    session = Session(up.prepare(up.load_problem("lost-sales", lead_time=2)))
    climb = Climb(session, None, None, {}, 64)
    while climb.ascent.age < 1.1e6:
        before = climb.advance(challenged=False)
    climb.ascent.actor.parameters *= -1
    assert climb.advance(challenged=False).reward < 1.1 * before.reward and session.settings["collapses"] == 1
    assert climb.advance(challenged=False).reward == pytest.approx(before.reward, rel=0.1)


def test_a_fresh_start_replaces_a_poor_local_optimum():
    class Ladder(up.Problem):
        """Resting pays 0.1. Eight climbs in a row reach a top that pays 100 for as long as one climbs on."""

        actions = ("rest", "climb")

        def start(self, rng):
            return 0

        def observe(self, rung):
            return 0

        def step(self, rung, climb, rng):
            return min(rung + 1, 8) * climb, (100.0 * (rung == 8) if climb else 0.1) + 0.01 * rng.random()

    resting = NetworkPolicy(up.prepare(Ladder()).spaces, [0, 5.0, 0, -5.0], (), np.zeros(1), np.ones(1))
    result = up.train(Ladder(), start=resting, steps=4e6, temperature=1e-6)
    assert result.settings["restarts"] == 1 and result.reward > 99
