import pytest

import upslope as up
from upslope.formats.arrays import read_array


@pytest.mark.parametrize(
    "text",
    [
        "1.5,2\n3,4e1\n",
        "\ufeffRates, by month\n\na;b\r\n1,5;2\r\n;\r\n3;40\r\n",
        "a\tb\n1.5\t2\n3\t40",
        '"a", "b",\n"1.5", 2,\n3, 40,\n',
        "# note\n1.5   2\n 3  40\n",
    ],
)
def test_dialects_give_the_same_array(tmp_path, text):
    (tmp_path / "a.csv").write_bytes(text.encode())
    assert read_array(f"{tmp_path}/a.csv").tolist() == [[1.5, 2], [3, 40]]


def test_one_column_by_its_heading(tmp_path):
    (tmp_path / "a.csv").write_text("Date,Demand\n2024-01-01,3\n2024-01-02,5\n")
    assert read_array(f"{tmp_path}/a.csv:demand").tolist() == [3, 5]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("1,2\n3\n4,5", "line 2, column 2: the value is missing"),
        ("1O\n2\n", "line 1, column 1"),
        ("n/a\n2\n", "line 1, column 1"),
        ("a;b\n1,234;2\n", "thousands or a fraction"),
        ("demand\n1,5\n2,5\n", "one heading over two columns"),
        ("only words", "no numbers"),
    ],
)
def test_doubtful_files_are_refused_with_the_cause(tmp_path, text, words):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(up.InputError, match=words):
        read_array(f"{tmp_path}/a.csv")
