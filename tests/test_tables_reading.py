"""Tables as people save and type them."""

import numpy as np
import pytest

import upslope as up
from upslope.formats.table import reader, sheet

HEADER = "state,action,next_state,probability,reward\n"
CLEAN = HEADER + "né,run,né,0.75,1200.5\nné,run,worn out,0.25,1200.5\nworn out,fix,né,1,-30\n"
SEMICOLONS = CLEAN.replace(",", ";")
COMMAS = SEMICOLONS.replace(".", ",")
LINES = CLEAN.splitlines()


@pytest.fixture
def load(tmp_path):
    def read(text):
        (tmp_path / "t.CSV").write_bytes(text if isinstance(text, bytes) else text.encode())
        return up.load_problem(tmp_path / "t.CSV")

    return read


SAME = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": COMMAS,
    "quoted decimal commas": "\n".join('"' + line.replace(";", '","') + '"' for line in COMMAS.splitlines()),
    "thousands points": COMMAS.replace("1200", "1.200"),
    "thousands spaces": COMMAS.replace("1200,5", "1\u00a0200,50 €"),
    "thousands commas": CLEAN.replace("1200.5", '"$1,200.50"').replace("-30", "($30)"),
    "Windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "headings": CLEAN.replace(HEADER, 'State , ACTION,"Next\nState",Prob.,Rewards ($)\n'),
    "order": "\n".join(",".join(line.split(",")[::-1]) for line in LINES),
    "index column": "\n".join(f"{row or ''},{line}" for row, line in enumerate(LINES)),
    "ragged notes": CLEAN.replace("reward", "reward,notes").replace("-30", '-30,5" pipe,see above'),
    "note of two lines": CLEAN.replace("reward", "reward,notes").replace("-30", '-30,"a, b\nc, d"'),
    "empty rows": CLEAN.replace("\n", "\n\n,,,,\n  \n# comment\n"),
    "title": "sep=;\nPump, state by state\nState;draft\n\n" + SEMICOLONS,
    "padding": CLEAN.replace(",", " , ").replace("worn out", '"worn out"'),
    "percentages": CLEAN.replace("0.75", "75%").replace("0.25", "25 %"),
    "percent heading": CLEAN.replace("probability", "probability (%)")
    .replace("0.75", "75")
    .replace("0.25", "25")
    .replace(",1,", ",100,"),
    "fractions": CLEAN.replace("0.75", "3/4").replace("-30", "−3e1"),
    "separate accent": CLEAN.replace("é", "e\u0301", 1),
}


@pytest.mark.parametrize("form", SAME)
def test_forms_of_one_table(load, form):
    model = load(SAME[form])
    assert (model.state_labels, model.spaces.actions.names) == (("né", "worn out"), ("run", "fix"))
    assert (model.successors.tolist(), model.probabilities.tolist()) == ([0, 1, 0], [0.75, 0.25, 1])
    assert model.rewards.tolist() == [1200.5, -30]


@pytest.mark.parametrize("third", ["0.333", "0.33", "33.3%"])
def test_rounded_probabilities_are_rescaled(load, third):
    with pytest.warns(up.UpslopeWarning, match="rows 2, 3, 4"):
        model = load(HEADER + "".join(f"a,go,{end},{third},3\n" for end in "abc"))
    assert np.allclose(model.probabilities, 1 / 3) and np.allclose(model.rewards, 3)


def test_one_cell_settles_the_decimal_mark(load):
    text = HEADER.replace(",", ";") + "a;go;a;{};1.200\n"
    assert [load(text.format(one)).rewards[0] for one in ("1,0", "1.000")] == [1200, 1.2]


def test_points_of_a_grid_are_not_twins(load):
    assert load(HEADER + "1 11,go,11 1,1,0\n").episodic


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "is empty"),
        (HEADER, "no rows"),
        ("1,2\n3,4\n", "no header"),
        (CLEAN.encode("cp1252"), "line 2: this is not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("next_state", "then"), "row 1: there is no next_state column"),
        (CLEAN.replace("reward", "profit"), "no reward or cost column"),
        (CLEAN.replace("reward", "reward,cost"), "both a reward and a cost"),
        (CLEAN.replace("reward", "reward,Reward"), "columns 5 and 6"),
        (CLEAN.replace("reward", "reward,duraton"), "'duraton': if this means duration"),
        (CLEAN.replace("0.25", "0.24"), "rows 2, 3, column probability: .* state 'né', action 'run' sum to 0.99,"),
        (HEADER + "a,go,a,100,1\n", "with a % sign"),
        ("title\n\n" + CLEAN.replace("\nworn", "\n\n \nworn").replace("-30", "x"), "row 8, column reward: 'x'"),
        (CLEAN.replace("-30", "NaN"), "row 4, column reward: 'NaN' is not a finite"),
        (CLEAN.replace("-30", "3_0"), "'3_0' is not a number"),
        (CLEAN.replace("-30", "(-30)"), "is not a number"),
        (CLEAN.replace(",-30", ""), "row 4, column reward: the cell is empty"),
        (CLEAN + "Total,,,2,2371\n", "row 5, column action: .* a total"),
        (CLEAN.replace("0.25", "-0.25"), "row 3, column probability: '-0.25' is negative"),
        (CLEAN.replace("1200.5", "1,200.5"), "row 2 has 6 cells"),
        (CLEAN.replace("1200.5", "$1").replace("-30", "€3"), "one currency"),
        (SEMICOLONS.replace("0.25", "0,25"), "row 3, .* decimal comma, but '0.75' in row 2"),
        (HEADER.replace(",", ";") + "a;go;a;1;1.200\n", "thousands or a fraction"),
        (HEADER + 'a,go,a,1,"1,200"\n', "thousands or a fraction"),
        (HEADER[:-1] + ',notes\na,go,b,1,1,"oops\nb,go,a,1,1,\n', "row 2, column 6: a quote opens"),
        (
            CLEAN.replace("run,worn out", "run,Worn  Out"),
            "row 3, column next_state: .* terminal, .* 'worn out' in row 4",
        ),
        (CLEAN + "Worn out,run,né,1,0\n", "row 5, column state: 'Worn out' is never a next state"),
        (CLEAN.replace("fix", "Run"), "row 4, column action: 'Run' differs"),
        (CLEAN.replace("fix", "fix\0"), "row 4, column action: .* control character"),
    ],
)
def test_faults_are_named(load, text, words):
    with pytest.raises(up.InputError, match=words):
        load(text)


@pytest.mark.parametrize(
    ("module", "limit"),
    [(sheet, "MAX_BYTES"), (sheet, "MAX_ROWS"), (sheet, "MAX_COLUMNS"), (reader, "MAX_ACTIONS"), (reader, "MAX_CELLS")],
)
def test_limits(load, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1)
    with pytest.raises(up.TooLargeError, match="over the limit"):
        load(CLEAN)
