"""Users' code gives the interpreter's results, compiled or not."""

import enum
import math
import random
from typing import NamedTuple

import numpy as np
import pytest
from problems import near
from scipy import stats

import upslope as up

PRICES = [1, 2.5, 4]
GRID = np.arange(6.0).reshape(2, 3)


class Mode(enum.IntEnum):
    OFF = 0
    ON = 1


class Machine(NamedTuple):
    wear: float
    queues: tuple[int, int, int]
    on: bool = True

    def total(self):
        return sum(self.queues)

    @property
    def worn(self):
        return self.wear > 1


class Figures(NamedTuple):
    waiting: int
    share: float


def clamp(x, low=0, high=5):
    return max(low, min(x, high))


class Base(up.Problem):
    rates: tuple[float, ...] = (1, 0.5, 2)
    table: np.ndarray = np.array([[1, 2], [3, 4]])
    style: str = "plain"
    actions = up.Choices(queue=3, mode=("off", "on"))
    _LIMIT = 4

    @property
    def total_rate(self):
        return sum(rate for rate in self.rates)

    def start(self, rng):
        return Machine(0, (0, rng.integers(3), 0))

    def allowed(self, state, action):
        return action.mode == Mode.OFF or state.queues[action.queue] > 0

    def cost(self, state, scale=1.0):
        return scale * state.total() + (2 if state.worn else 0.5)

    @staticmethod
    def double(x):
        return 2 * x

    def step(self, state, action, rng):
        arrival = rng.categorical(self.rates)
        queues = up.put(state.queues, arrival, clamp(state.queues[arrival] + 1, high=self._LIMIT))
        if action.mode == Mode.ON:
            queues = up.put(queues, action.queue, queues[action.queue] - rng.binomial(n=1, p=0.9))
        wear = 0 if state.worn else state.wear + rng.uniform(high=0.5 if state.on else 0.25)
        state = state._replace(queues=queues, wear=wear, on=not state.on if self.style == "plain" else True)
        reward = PRICES[arrival] + GRID[action.mode, arrival] + self.table[1][action.mode] - self.cost(state, scale=2)
        return state, reward + np.sqrt(self.double(wear)) + math.exp(-wear), rng.exponential(1 / self.total_rate)

    def observe(self, state, rng):
        return state.total() + rng.normal(), state.on

    def measures(self, state, action, following):
        return Figures(following.total(), state.queues[0] / 4)


class Derived(Base):
    rates = (3, 3, 1)

    def cost(self, state, scale=1.0):
        return Base.cost(self, state, scale) + sum([x * x for x in state.queues])


class Idiomatic(up.Problem):
    actions = 3

    def start(self, rng):
        return (0, 0, 0)

    def observe(self, queues):
        return np.array([float(any(q > 2 for q in queues)), max(q * q for q in queues)])

    def step(self, queues, action, rng):
        changed = list(queues)
        changed[rng.integers(3)] += 1
        changed[action] = 0
        reward = sum(q * price for q, price in zip(changed, PRICES))  # noqa: B905
        reward += math.comb(4, action) / math.factorial(3)
        return tuple(min(q, 5) for q in changed), np.clip(reward, 1, 9.5) + all(changed)


@pytest.mark.parametrize(
    "problem", [Idiomatic(), Base(), Derived(), "call-admission", "puck-flat", "puck-mountain", "lost-sales"]
)
def test_compiled_and_interpreted_runs_agree(problem):
    compiled, interpreted = up.prepare(problem), up.prepare(problem, compiled=False)
    assert compiled.compiled and not interpreted.compiled
    policy = up.make_policy(compiled, up.Network(4))
    policy = policy.with_parameters(np.random.default_rng(0).normal(size=len(policy.parameters)))
    fast, slow = (up.gpomdp(world, policy, beta=0.5, steps=2048) for world in (compiled, interpreted))
    assert fast.reward == pytest.approx(slow.reward, rel=1e-9)
    np.testing.assert_allclose(fast.gradient, slow.gradient, rtol=1e-4, atol=1e-6)


def test_a_default_overridden_without_its_annotation_counts():
    assert Derived().rates == (3.0, 3.0, 1.0)


def test_parameters_are_cast_frozen_data():
    problem = Base(rates=[1, 2, 3], table=[[0, 0], [0, 1]])
    assert [type(rate) for rate in problem.rates] == [float] * 3
    assert problem == Base(rates=(1.0, 2.0, 3.0), table=np.array([[0, 0], [0, 1]])) != Base()
    with pytest.raises(AttributeError):
        problem.rates = ()
    with pytest.raises(up.ProblemError, match="Did you mean 'rates'"):
        Base(rate=1)
    with pytest.raises(up.ProblemError, match=r"'lead_time': expected a whole number, got 2\.5"):
        up.load_problem("lost-sales", lead_time=2.5)


def problem_paying(reward):
    class Paying(up.Problem):
        actions = 1

        def start(self, rng):
            return 0

        def step(self, state, action, rng):
            return (state + 1) % 1000, reward(state, rng)

    return Paying()


@pytest.mark.parametrize(
    ("reward", "mean"),
    [
        (lambda state, rng: {0: 1.0, 1: "no"}.get(2 * rng.bernoulli(0.5), 3.0), 2.0),
        (lambda state, rng: float(stats.norm.support()[0] < 0) + rng.random(), 1.5),
        (lambda state, rng: 2 ** -rng.integers(1, 3), 0.375),
        (lambda state, rng: (2**40 * (2**40 + state)) / 2**80 + rng.random(), 1.5),
        (lambda state, rng: (1 << 70 + rng.integers(2)) / 2.0**70, 1.5),
        (lambda state, rng: random.random(), 0.5),
    ],
)
def test_code_that_cannot_be_compiled_faithfully_is_interpreted_after_one_notice(reward, mean):
    with pytest.warns(up.UpslopeWarning, match=r"(?s)interpreted.*test_compiler\.py:\d+.*To compile it") as notices:
        result = up.evaluate(problem_paying(reward), "uniform", steps=4096)
    assert len(notices) == 1
    assert near(result, mean, widths=3)


def test_a_rare_difference_from_python_falls_back_while_running():
    problem = up.prepare(problem_paying(lambda state, rng: 1000 * 2 ** (998 - state) if state > 997 else rng.random()))
    assert problem.compiled
    with pytest.warns(up.UpslopeWarning, match="some of its calls"):
        assert near(up.evaluate(problem, "uniform", steps=1 << 21), 1.5 + 0.499)


def test_a_rare_fraction_in_an_int_field_is_never_truncated():
    class Count(NamedTuple):
        count: int

    class Late(up.Problem):
        actions = 1

        def start(self, rng):
            return Count(0)

        def step(self, state, action, rng):
            return Count(state.count + 1 if state.count < 70 else 70.5), state.count

    with pytest.warns(up.UpslopeWarning, match="fraction"):
        assert up.evaluate(Late(), "uniform", steps=1 << 14).reward == 70.5


@pytest.mark.parametrize(
    ("reward", "words"),
    [
        (lambda state, rng: GRID[0, state // 300], "IndexError"),
        (lambda state, rng: PRICES[state // 300], "IndexError"),
        (lambda state, rng: 1 / (900 - state), "ZeroDivisionError"),
        (lambda state, rng: math.nan if state == 900 else 0.0, "reward nan"),
        (lambda state, rng: rng.categorical((1, 899.5 - state)), "not negative"),
    ],
)
def test_a_late_mistake_names_the_line_state_and_action(reward, words):
    problem = up.prepare(problem_paying(reward))
    assert problem.compiled
    with pytest.raises(up.ProblemError, match=rf"(?s){words}.*test_compiler\.py:\d+.*state 900 with action 0"):
        up.evaluate(problem, "uniform")


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"step": lambda self, state, action, rng: state}, r"must return \(state, reward\)"),
        ({"step": lambda self, state, action, rng: ((state, 1), 0)}, "shape changed"),
        ({"step": lambda self, state, action, rng: (state, 0, -1)}, "duration -1"),
        ({"step": lambda self, state, action, rng: (state, 0, 1)[: 2 + action]}, "always or never"),
        ({"step": lambda self, state, action: (state, 0)}, r"must be a method step\(self, state, action, rng\)"),
        ({"start": lambda self, rng: "empty"}, "not a number"),
        ({"allowed": lambda self, state, action: False}, "allows no action"),
        ({"allowed": lambda self, state, action: None}, "True or False"),
        ({"measures": lambda self, state, action, following: (1, 2)}, "NamedTuple"),
        ({"observe": lambda self, state: math.inf}, "is inf"),
        ({"is_terminal": lambda self, state: True}, "only terminal states"),
        ({"actions": ("a", "b"), "allowed": lambda self, state, action: action != "b"}, "index, not its name"),
        ({"actions": 0}, "positive count"),
        ({"actions": 10**7}, "limit"),
        ({"step": lambda self, state, action, rng: (state, np.random.random())}, "from rng"),
    ],
)
def test_check_finds_mistakes(members, words):
    sound = {"actions": 2, "start": lambda self, rng: 0, "step": lambda self, state, action, rng: (state, 0)}
    with pytest.raises(up.ProblemError, match=words):
        up.check(type("Broken", (up.Problem,), sound | members)())


def test_check_remarks_on_a_misnamed_member():
    class Misnamed(type(problem_paying(lambda state, rng: rng.random()))):
        def terminal(self, state):
            return False

    assert "Did you mean is_terminal?" in up.check(Misnamed()).remarks[0]
    with pytest.warns(up.UpslopeWarning, match="Did you mean is_terminal"):
        up.prepare(Misnamed(), compiled=False)


def test_a_helper_with_a_likely_name_gets_no_notice():
    class Helped(type(problem_paying(lambda state, rng: 0.0))):
        gamma: float = 2.0

        def step(self, state, action, rng):
            return state, self.gamma

    assert up.prepare(Helped(), compiled=False).discount is None


def test_code_that_leads_into_a_large_library_runs_interpreted_at_once():
    class Asserting(up.Problem):
        actions = 2

        def start(self, rng):
            return 0

        def step(self, state, action, rng):
            assert state == 0  # pytest rewrites this into calls on its own modules
            return 0, rng.random()

    with pytest.warns(up.UpslopeWarning, match="interpreted"):
        assert not up.prepare(Asserting()).compiled
