"""Names, costs and commands on .pomdp and .mdp files."""

import json
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

import upslope as up
from upslope.cli.main import app

TIGER = Path(__file__).parent.parent / "examples/tiger.pomdp"
MACHINE = """values: cost
states: good worn
actions: run mend
start: good
T: run 0.5 0.5 0 1
T: mend : * reset
R: run : worn : * 6
R: mend : * : * 3
"""


@pytest.fixture
def write(tmp_path):
    def written(text):
        (tmp_path / "file.mdp").write_text(text)
        return tmp_path / "file.mdp"

    return written


def output(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_a_saved_policy_takes_names_indices_and_none(tmp_path):
    up.make_policy(TIGER, "table", parameters=[k * k % 7 for k in range(12)]).save(tmp_path / "policy.npz")
    policy = up.load_policy(tmp_path / "policy.npz")
    assert policy.spaces.labels == ("hear-left", "hear-right")
    assert [policy.spaces.numbers(seen)[0] for seen in ("hear-right", 0, None, -1)] == [1, 0, -1, -1]
    assert (policy.probabilities("hear-right") == policy.probabilities(1)).all()
    with pytest.raises(up.PolicyError, match="Did you mean 'hear-left'"):
        policy.probabilities("hear-lft")
    for wrong in (2, -2, 0.5, [0, 1], ["hear-left"]):
        with pytest.raises(up.PolicyError, match="index from 0 to 1, or None"):
            policy.probabilities(wrong)


def test_an_mdp_always_shows_its_state(write):
    agent = up.solve(write(MACHINE)).policy.start()
    assert (agent.act("good"), agent.act("worn")) == (0, 1)
    with pytest.raises(up.PolicyError, match="index from 0 to 1, not None"):
        agent.act(None)


def test_a_policy_fits_only_the_same_names(write):
    policy = up.solve(write(MACHINE)).policy
    with pytest.raises(up.PolicyError, match=r"\(good, worn\), but .* \(worn, good\)"):
        up.evaluate(write(MACHINE.replace("good worn", "worn good")), policy)
    with pytest.raises(up.PolicyError, match=r"observes \(state\)"):
        up.evaluate(TIGER, up.solve(TIGER).policy)


def test_analysis_and_flows_sum_over_the_copies_of_a_state():
    likeliest = up.analyze(TIGER).to_json()["likeliest"]
    assert sorted(row["state"] for row in likeliest) == ["tiger-left", "tiger-right"]
    assert [row["stationary"] for row in likeliest] == pytest.approx([0.5, 0.5])
    flows = {(row["state"], row["action"]): row["flow"] for row in up.flows(TIGER).heaviest()}
    assert flows == pytest.approx({("tiger-left", "open-right"): 10, ("tiger-right", "open-left"): 10})


def test_tables_show_names(write, tmp_path):
    def table(*arguments):
        output(*arguments, "--out", tmp_path / "table.csv")
        return (tmp_path / "table.csv").read_text().splitlines()

    assert table("solve", write(MACHINE)) == ["state,action", "good,run", "worn,mend"]
    assert table("solve", TIGER) == ["state,action", "tiger-left,open-right", "tiger-right,open-left"]
    up.write_table(up.make_policy(TIGER, "table").greedy(), tmp_path / "table.csv", TIGER)
    assert (tmp_path / "table.csv").read_text().splitlines()[:3] == [
        "observation,action",
        "(nothing yet),listen",
        "hear-left,listen",
    ]


def test_a_discount_of_one_ends_episodes_in_every_copy_of_an_absorbing_state(write):
    text = "values: reward states: on off actions: 2 observations: 2 T: * : * : off 1 R: 1 : on : * : * 4 "
    result = up.solve(write(text + "O: 0 uniform O: 1 : * : 0 1"), discount=1)
    assert (result.objective, result.reward) == ("total", pytest.approx(2))


def test_costs_are_shown_as_costs(write, tmp_path):
    path, saved = write(MACHINE), tmp_path / "best.npz"
    cost, low, high = map(float, re.findall(r"cost +(\S+)  \[(\S+), (\S+)\]", output("solve", path, "--out", saved))[0])
    assert low <= cost <= high and cost == pytest.approx(1)
    assert json.loads(output("solve", path, "--json"))["reward"] == pytest.approx(-1)
    assert re.search(r"cost +[01].* saving \+1\.[45]", output("evaluate", path, "uniform", saved, "--exact"))
    assert re.search(r"\ncost +(1|0\.9)", output("train", path, "--steps", "1e4"))
    assert re.search(r"random play +cost 2\.[45]", output("check", path))
    text = output("analyze", path)
    assert re.search(r"cost +2\.[45]", text) and re.search(r"\nworn +0\.333333 +\d", text)
    hidden = write(TIGER.read_text().replace("reward", "cost"))
    assert "lower bound" in output("solve", hidden)


@pytest.mark.parametrize(("line", "words"), [("", "gives no discount"), ("discount: 1\n", "has discount 1")])
def test_a_file_without_discounting_is_averaged(write, line, words):
    path = write(line + MACHINE)
    assert f"the file {words}, so the average is used" in output("solve", path)
    assert "average" not in output("solve", path, "--discount", 0.9)


def test_commands_take_a_pomdp():
    assert json.loads(output("solve", TIGER, "--json"))["status"] == "upper_bound"
    low, high = json.loads(output("evaluate", TIGER, "uniform", "--json"))["interval"]
    assert abs((low + high) / 2 + 606.667) < high - low
    assert "hear-left" in output("check", TIGER)
    assert "tiger-left" in output("analyze", TIGER)
    assert "reward" in output("train", TIGER, "--steps", "1e5")
