"""Every form of the .pomdp format, and what bad files get."""

import contextlib
import re
import tracemalloc
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import upslope as up
from upslope.core.runs import owners

TIGER = Path(__file__).parent.parent / "examples/tiger.pomdp"
HEAD = "discount: 0.9\nvalues: reward\nstates: a b c\nactions: go stay\n"
MDP = HEAD + "T: * uniform\n"
POMDP = HEAD + "observations: x y\nT: * uniform\nO: * : * 0.25 0.75\n"


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("files") / "model.POMDP"

    def loaded(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return up.load_problem(path)

    return loaded


def tables(model):
    source = model.source
    return [source.transitions.toarray(), source.sightings.toarray(), source.rewards, source.start]


def test_tiger_is_split_by_what_its_states_show():
    model = up.load_problem(TIGER)
    assert model.source.rewards.tolist() == [[-1, -1], [-100, 10], [10, -100]]
    assert model.sights.observations.tolist() == [[0], [1], [-1]]
    assert model.origins.tolist() == [0, 0, 1, 1, 0, 1]  # Both doors share a copy.
    assert model.start.tolist() == [0, 0, 0, 0, 0.5, 0.5]
    assert owners(model.sights.first)[model.sights.shown == 2].tolist() == [4, 5]
    assert not np.isin(model.successors, [4, 5]).any()


def test_unused_observations_do_not_hide_that_a_file_is_partly_observed(load):
    text = HEAD + "observations: 20\nT: * identity O: * : a : 0 1 O: * : b : 1 1 O: * : c : 2 1\n"
    assert load(text).partly_observed
    assert len(load(text).sights.observations) == 21
    assert not load(text + "start: a").partly_observed


def test_the_content_tells_an_mdp(load):
    model = load(MDP)
    assert (model.sights, model.source.sightings, model.state_count) == (None, None, 3)
    assert up.solve(model).status == "optimal"


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text.replace(" ", "\t"),
        lambda text: b"# caf\xe9\n" + text.encode(),
        lambda text: " ".join(re.sub("#.*", "", text).split()),
        lambda text: "\n".join(re.sub("#.*", "", text).split()),
        lambda text: re.sub(" *: *", ":", text).replace("* -", "*-"),
        lambda text: text.replace("\n", "# T: * uniform\n"),
        lambda text: text.replace("0.85", "8.5E-1").replace(" -100", " - 1.e+2").replace("* 10", "* +10"),
        lambda text: text.replace("0.15", ".15").replace("reward", "rewards").replace(" -", " −"),
        lambda text: re.sub(r"\* (-?1)", r"* : \1", text),
        lambda text: "start: .5 .5\n" + text.replace("start: uniform", ""),
        lambda text: text.replace("T: listen", "T: 0").replace(": tiger-right :", ": 1 :"),
        lambda text: text.replace("T: * : * reset", "T: * reset"),
    ],
)
def test_spellings_of_one_model(load, change):
    np.testing.assert_equal(tables(load(change(TIGER.read_text()))), tables(up.load_problem(TIGER)))


def test_names_that_look_like_numbers_or_keywords(load):
    names = ("I", "e0", "less-5", "inf", "nan", "start-green", "startx", "Tx")
    source = load(f"values: cost states: {' '.join(names)} actions: nan T: nan identity R: nan : inf : * 2").source
    assert (source.states, source.rewards[0, 3], source.discount, source.costs) == (names, -2, None, True)


@pytest.mark.parametrize(
    ("start", "weights"),
    [
        ("", [1, 1, 1]),
        ("start: b", [0, 1, 0]),
        ("start: 2", [0, 0, 1]),
        ("start: 0", [1, 0, 0]),
        ("start:\n0 1 0", [0, 1, 0]),
        ("start: a c", [1, 0, 1]),
        ("start include: 1 c c", [0, 1, 1]),
        ("start exclude : 0", [0, 1, 1]),
    ],
)
def test_starts_and_resets(load, start, weights):
    for text in (HEAD + start + "\nT: * : * reset", start + "\n" + HEAD + "T: * reset", HEAD + "T: * reset " + start):
        source = load(text).source
        assert source.start == pytest.approx(np.divide(weights, sum(weights)))
        assert (source.transitions.toarray() == source.start).all()


@pytest.mark.parametrize("start", ["0", "1", "1.0"])
def test_start_of_a_single_state(load, start):
    assert load(f"values: reward states: 1 actions: 1 start: {start} T: 0 identity").start.tolist() == [1]


@pytest.mark.parametrize(
    ("text", "reward"),
    [
        (POMDP + "R: go : b : c 12 4", 2),
        (POMDP + "R: go : b\n12 0\n0 4\n0 -12", -1),
        (POMDP + "R: go : b : * : y 4", 3),
        (MDP + "R: go : b 3 6 9", 6),
        (MDP + "R: go 0 0 0 3 6 9 0 0 0", 6),
        (MDP + "R: go : b : c : * -.3", -0.1),
        (MDP + "R: go : b : c : 3", 1),
        (MDP + "R: go : b : c : * : 3", 1),
        (MDP + "R: * : * : * 5 R: * : * : * 0 R: 0:1:2-3", -1),
    ],
)
def test_forms_of_rewards(load, text, reward):
    np.testing.assert_allclose(load(text).source.rewards, [[0, reward, 0], [0, 0, 0]])


def test_identity_on_a_row_and_for_observations(load):
    source = load(HEAD + "observations: 3 T: * uniform T: go : b identity O: * identity").source
    assert source.transitions.toarray()[1].tolist() == [0, 1, 0]
    assert (source.sightings.toarray()[3:] == np.eye(3)).all()


@pytest.mark.parametrize("seed", range(20))
def test_the_last_entry_wins_as_in_dense_tables(load, seed):
    rng, text = np.random.default_rng(seed), HEAD + "observations: 2\n"
    dense = {"T": np.zeros((2, 3, 3)), "O": np.zeros((2, 3, 2)), "R": np.zeros((2, 3, 3, 2))}

    def put(letter, fields, values):
        nonlocal text
        dense[letter][tuple(slice(None) if field == "*" else field for field in fields)] = values
        text += f"{letter}: {' : '.join(map(str, fields))} {' '.join(map(str, np.ravel(values)))}\n"

    for letter in rng.choice(list(dense), 40):
        shape = dense[letter].shape
        given = rng.integers(len(shape) - 2, len(shape) + 1)
        fields = ["*" if rng.random() < 0.3 else rng.integers(size) for size in shape[:given]]
        put(letter, fields, rng.integers(0, 3, shape[given:]) / 8)
    for letter in "TO":
        for row in np.ndindex(2, 3):
            put(letter, [*row, 0], 1 - dense[letter][row][1:].sum())
    steps, sights, rewards, _ = tables(load(text))
    assert (steps == dense["T"].reshape(6, 3)).all() and (sights == dense["O"].reshape(6, 2)).all()
    np.testing.assert_allclose(rewards, np.einsum("ast,ato,asto->as", *dense.values()))


def test_rounded_rows_are_rescaled_with_a_notice(load):
    with pytest.warns(up.UpslopeWarning, match="line 6: the row T: go : b sums to 0.999,"):
        model = load(MDP + "T: go : b 0.333 0.333 0.333")
    assert model.probabilities == pytest.approx(1 / 3)
    assert load(MDP + "T: go : b 0.333333 0.333333 0.333333").probabilities == pytest.approx(1 / 3, rel=1e-12)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MDP + "T: go : d uniform", "line 6: unknown state 'd'"),
        (MDP + "T: 2 uniform", "line 6: there is no action '2'"),
        (MDP + "T: go : a 0.5 0.5", "line 6: T: go : a takes 3 numbers, for 3 states, but has 2"),
        (MDP + "T: go : a : a 1 0", "line 6: T: go : a : a takes one number, but has 2"),
        (MDP + "T: go\n1 0 0\n0 1.5 0\n0 0 1", "line 8: 1.5 is not a probability"),
        (MDP + "T: go : a\n0,5 0,5 0", "line 7: '0,5' is not a number: write decimals with a point"),
        (MDP + "T: go : a : a -0.5", "line 6: -0.5 is not a probability"),
        (MDP + "T: go : a : a 1\nR: * : * : * 1", "line 6: the row T: go : a, last set here, sums to 1.666667"),
        (MDP + "R: go : a : a nan", "line 6: 'nan' is not a number"),
        (MDP + "R: go : a : a 1e999", "line 6: inf is too large"),
        (MDP + "R: go : a : a : 0 1", "line 6: R: go : a : a takes one number"),
        (MDP + "O: * uniform", "line 6: an O: entry needs observations:"),
        (MDP + "observations: 2", "line 6: observations: must come before"),
        (MDP + "T: go :\n1.0 0 0 0 1 0 0 0 1", "line 6: there is no state '1.0'.* No colon comes before"),
        (MDP + "T: go : identity", "line 6: .* No colon comes before"),
        (MDP + "T:", "line 6: T: needs an action"),
        (HEAD + "T: go uniform", "line 5: the file ends without setting the row T: stay : a"),
        (POMDP + "O: stay : c 0 0", "line 8: the row O: stay : c, last set here, sums to 0,"),
        (POMDP + "O: * identity", "line 8: identity needs as many observations as states"),
        (POMDP + "O: * : a reset", "line 8: reset .* only with T:"),
        (POMDP + "R: go 1", "line 8: in a POMDP, R: needs at least"),
        (POMDP + "OO: * : * : * : x 1", "line 8: OO: is not part of the format"),
        (POMDP + "Pi_phi:\n1 0", "line 8: Pi_phi: is not part"),
        (HEAD + "horizon: 10", "line 5: horizon: is not part"),
        (HEAD + "costs: 1 2", "line 5: costs: is not part"),
        (HEAD + "discount: 0.5", "line 5: discount: is declared twice"),
        (HEAD + "start: 0.5 0.5", "line 5: start: needs 3 probabilities"),
        (HEAD + "start: 0.5 0.2 0.2", "line 5: start: sums to 0.9"),
        (HEAD + "start: 0 1 2", "line 5: 2 is not a probability.* start include:"),
        (HEAD + "start exclude: a b c", "line 5: start exclude: leaves no state"),
        (MDP.replace("0.9", "1.1"), "line 1: discount: is one number from 0 to 1, not 1.1"),
        (MDP.replace("reward", "profit"), "line 2: values: is reward or cost"),
        (MDP.replace("values: reward", ""), "line 5: values: reward .* must be declared"),
        (MDP.replace("a b c", "0 1 2"), "line 3: .* '0' is not a name"),
        (MDP.replace("a b c", "3x"), "line 3: .* '3x' is not a name"),
        (MDP.replace("a b c", "0"), "line 3: states: needs a count above 0"),
        (MDP.replace("a b c", "a b a"), "line 3: the state 'a' is declared twice"),
        (MDP.replace("a b c", "L R"), "line 3: 'R' is out of place.* reserved"),
        (MDP.replace("go stay", "go reset"), "line 4: 'reset' is out of place.* reserved"),
        (MDP.encode("utf-16"), "line 1: this is not UTF-8"),
        ("# nothing\n", "is empty"),
    ],
)
def test_errors_give_the_line_and_the_cause(load, text, message):
    with pytest.raises(up.InputError, match=message):
        load(text)


def test_a_missing_file(tmp_path):
    with pytest.raises(up.InputError, match="cannot read"):
        up.load_problem(tmp_path / "none.mdp")


@pytest.mark.parametrize(
    "text",
    [
        "states: 99999999999999999999 actions: 2",
        f"states: {'9' * 5000} actions: 2",
        "states: 2 actions: 1000000",
        "states: 1000000 actions: 1000",
        "states: 1000000 actions: 10 T: * uniform",
        "states: 1000000 actions: 10 T: * : * : * 0.000001",
        "states: 1000000 actions: 10 observations: 100000 O: * uniform",
    ],
    ids=lambda text: text[:70],
)
def test_sizes_that_cannot_fit_are_refused_before_allocating(load, text):
    load(MDP)
    tracemalloc.start()
    try:
        with pytest.raises(up.TooLargeError, match=r"line 1: .* limit"):
            load(f"values: reward {text}")
        assert tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


def test_wildcards_of_zeros_and_rewards_stay_sparse(load):
    text = "values: reward states: 50000 actions: 2 observations: 50000 T: * : * : * 0 T: * identity O: * identity"
    source = load(text + " R: * : * : * : * 1 R: 1 : * : * : 7 5").source
    assert (source.transitions.nnz, source.rewards.sum()) == (100_000, 100_004)


def test_a_split_that_cannot_fit_is_refused(load):
    rows = " ".join(f"O: {action} : * : {action} 1" for action in range(1000))
    with pytest.raises(up.TooLargeError, match="split"):
        load(f"values: reward states: 20 actions: 1000 observations: 1000 T: * uniform {rows}")


PIECES = [
    *"T O R : * # - + . e 0 1 2 7 0.5 1e999 nan a listen start include exclude uniform identity reset".split(),  # noqa: SIM905
    *("states:", "observations:", "start:", "T:", "R:", "\n", " ", "", "\0", "é", "٣", "²", "\x1c", "9" * 30),
]
SEEDS = [TIGER.read_text(), POMDP + "start: 1 0 0 R: go : b 1 2 3 4 5 6", MDP + "start exclude: a R: 0 : 1 : 2 : * 1"]


@settings(max_examples=1500)
@given(
    st.sampled_from(SEEDS),
    st.lists(st.tuples(st.integers(0, 300), st.integers(0, 3), st.sampled_from(PIECES)), min_size=1, max_size=3),
)
def test_a_mutated_file_gives_a_model_or_an_error(load, text, changes):
    parts = re.split(r"(\s+)", re.sub("#.*", "", text))
    for at, length, piece in changes:
        parts[at % len(parts) : at % len(parts) + length] = [piece]
    with warnings.catch_warnings(), contextlib.suppress(up.InputError):
        warnings.simplefilter("ignore", up.UpslopeWarning)
        model = load("".join(parts))
        assert np.add.reduceat(model.probabilities, model.first_outcome[:-1]) == pytest.approx(1)
        assert np.isfinite(model.rewards).all() and model.start.sum() == pytest.approx(1)
