"""Tables as problems: what they mean, and how their policies are used."""

import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from command import answer, run

import upslope as up

MACHINE = Path(__file__).parent.parent / "examples/machine.csv"
HEADER = "state,action,next_state,probability,reward\n"


@pytest.fixture
def table(tmp_path):
    def write(text):
        (tmp_path / "t.csv").write_text(text, "utf-8")
        return tmp_path / "t.csv"

    return write


@pytest.mark.parametrize("discount", [None, 0.9])
def test_shuffled_and_repeated_rows_match_arrays(table, discount):
    rng = np.random.default_rng(0)
    P, R, allowed = rng.dirichlet(np.ones(6), (3, 6)), rng.normal(size=(3, 6, 6)), rng.random((6, 3)) < 0.6
    allowed[:, 1] = True
    rows = [
        f"s{s},a{a},s{t},{P[a, s, t] * share},{R[a, s, t] + extra}\n"
        for a, s, t in np.ndindex(P.shape)
        for share, extra in ((0.25, 3), (0.75, -1))
        if allowed[s, a]
    ]
    model = up.load_problem(table(HEADER + "".join(rng.permutation(rows))), start="s2")
    arrays = up.Model.from_arrays(P, (P * R).sum(axis=2).T, allowed, 2)
    for method in ("auto", "policy", "linear"):
        assert up.solve(model, method, discount=discount).reward == pytest.approx(
            up.solve(arrays, discount=discount).reward
        )
    assert up.analyze(model, discount=discount).reward == pytest.approx(up.analyze(arrays, discount=discount).reward)


def test_the_example_earns_its_renewal_rates():
    def run_to_failure(state):
        return "repair" if state == "broken" else "run"

    assert up.solve(MACHINE).reward == pytest.approx((1000 - 150 / 0.8) / (10 + 1 / 0.8))
    rate = (1000 + 60 / 0.3 - 525) / (10 + 1 / 0.3 + 2.75)
    assert up.evaluate(MACHINE, run_to_failure, exact=True).reward == pytest.approx(rate)
    assert up.evaluate(MACHINE, run_to_failure, steps=100_000).reward == pytest.approx(rate, rel=0.05)


def test_repeated_rows_keep_their_own_durations(table):
    path = table(HEADER[:-1] + ",duration\na,go,a,0.5,1,1\na,go,a,0.5,3,4\n")
    assert up.solve(path, discount=0.5).reward == pytest.approx(2 / (1 - 0.5 * 0.5 - 0.5 * 0.5**4))


def test_costs_terminal_states_and_extra_columns_are_shown(table):
    path = table("state,action,next_state,probability,cost,hours\n1.10,try,1.10,0.75,2,1\n1.10,try,dnoe,0.25,2,1\n")
    assert answer("solve", path, "--set", "start=1.10")["reward"] == pytest.approx(-8)
    text = " ".join(run("check", path).stdout.split())
    assert all(part in text for part in ("total cost an episode", "terminal states dnoe", "not read hours"))


def test_a_mistyped_next_state_is_named_when_there_is_no_answer(table):
    with pytest.raises(up.NoAnswerError, match="check their spelling: 'god'"):
        up.solve(table(MACHINE.read_text().replace("service,good", "service,god")))


def test_an_impossible_ending_is_no_state(table):
    model = up.load_problem(table(HEADER + "a,go,never,0,9\na,go,a,1,1\n"))
    assert (model.state_labels, model.objective) == (("a",), "average")


def test_a_chain_needs_no_action_or_reward(table):
    result = up.analyze(table("state,next_state,probability\nAA,AA,0.9\nAA,Aa,0.1\nAa,AA,0.3\nAa,Aa,0.7\n"))
    assert result.stationary == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize("form", ["solved", "network", "table", "controller"])
def test_a_saved_policy_acts_on_a_label_alone(tmp_path, form):
    if form == "solved":
        policy = up.solve(MACHINE).policy
    else:
        policy = up.make_controller(MACHINE, 2) if form == "controller" else up.make_policy(MACHINE, form)
    policy.save(tmp_path / "p.npz")
    policy = up.load_policy(tmp_path / "p.npz")
    agent = policy.start(seed=0)
    assert {policy.action_names[agent.act("broken")] for _ in range(20)} == {"repair"}
    assert policy.probabilities("worn")[policy.action_names.index("repair")] == 0


def test_acting_refuses_a_terminal_state_and_a_doubtful_number(table):
    agent = up.solve(table(HEADER + "1,go,2,1,0\n2,go,end,1,0\n")).policy.start()
    with pytest.raises(up.PolicyError, match="'end' is terminal"):
        agent.act("end")
    with pytest.raises(up.PolicyError, match="index or a label"):
        agent.act(1)


def test_exported_labels_are_the_users_and_no_formulas(table, tmp_path):
    path = table(HEADER + "NA,null,007,1,0\n007,=1+1,1.0,1,0\n1.0,@x,-1,1,0\n-1,-A1,NA,1,0\n")
    up.write_table(up.solve(path), tmp_path / "p.csv")
    rows = list(csv.reader((tmp_path / "p.csv").read_text().splitlines()))
    assert rows == [["state", "action"], ["NA", "null"], ["007", "'=1+1"], ["1.0", "'@x"], ["-1", "'-A1"]]


def test_errors_in_users_code_name_labels():
    with pytest.raises(up.ProblemError, match="at observation good with action run"):
        up.make_policy(MACHINE, up.Features(lambda state, action: 1 / state))
    with pytest.raises(up.ProblemError, match="at observation 'broken'"):
        up.evaluate(MACHINE, lambda state: "run", exact=True)


@pytest.mark.parametrize(
    ("parameters", "words"),
    [({"start": "god"}, "Did you mean 'good'"), ({"start": "end"}, "terminal"), ({"begin": 1}, "Choose from: start")],
)
def test_bad_starts(table, parameters, words):
    with pytest.raises(up.InputError, match=words):
        up.load_problem(table(HEADER + "good,go,end,1,0\n"), **parameters)


def test_arrow_is_imported_only_for_a_table():
    code = "import sys, upslope as up; up.load_problem('three-state'); assert 'pyarrow' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
