import csv
import hashlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import upslope as up
from upslope.backgammon import START_ID, legal_moves, play_move
from upslope.backgammon.dice import roll
from upslope.backgammon.moves import Turn, notation, results_of
from upslope.backgammon.positions import board_of, id_of, turned
from upslope.backgammon.rules import BAR, OFF, START, THEIRS, pip_count, points_won
from upslope.core.streams import lane_keys

dice = st.integers(1, 6)


def board_with(own, theirs):
    """Each side's checkers by cell, in its own numbering; the rest are off."""
    board = np.zeros(64, np.int8)
    for side, counts in ((0, own), (THEIRS, theirs)):
        for cell, count in counts.items():
            board[side + cell] = count
        board[side + OFF] = 15 - sum(counts.values())
    return board


@st.composite
def boards(draw):
    """A position from a game of random moves."""
    generator, board = np.random.default_rng(draw(st.integers(0, 10**6))), START.copy()
    for _ in range(draw(st.integers(0, 150))):
        results = results_of(board, *generator.integers(1, 7, 2).tolist())
        after = results[generator.integers(len(results))] if len(results) else board
        if points_won(after):
            break
        board = turned(after)
    return board


def test_legal_moves_are_gnubgs(shared):
    with (shared / "backgammon" / "legal_moves.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    assert len(rows) == 2000
    for row in rows:
        found = legal_moves(row["position_id"], int(row["die1"]), int(row["die2"]))
        assert len(found) == int(row["n_results"]), row
        assert hashlib.sha256(",".join(sorted(found)).encode()).hexdigest()[:16] == row["sha256_16"], row


def test_the_start_and_its_best_known_move():
    assert START_ID == "4HPwATDgc/ABMA"
    assert play_move(START_ID, 3, 1, "8/5 6/5") == "sGfwATDgc/ABMA"
    assert pip_count(START, 0) == pip_count(START, THEIRS) == 167
    assert id_of(board_of(f" {START_ID}:cAkAAAAAAAAA\n")) == START_ID


@given(boards(), dice, dice)
def test_moves_conserve_checkers_and_never_share_a_point(board, die1, die2):
    for after in results_of(board, die1, die2):
        assert after[:THEIRS].sum() == after[THEIRS:].sum() == 15 and after.min() == 0
        assert not np.any(after[1:BAR] * after[THEIRS + BAR - 1 : THEIRS : -1])
        assert 0 < pip_count(board, 0) - pip_count(after, 0) <= (die1 + die2) * (1 + (die1 == die2))
        assert np.array_equal(board_of(id_of(after)), after)


@given(boards(), dice, dice)
def test_every_move_reads_back_from_its_notation(board, die1, die2):
    turn = Turn(board, die1, die2)
    for result in legal_moves(id_of(board), die1, die2)[:40]:
        assert play_move(id_of(board), die1, die2, notation(turn.completed_to(result).steps)) == result


@pytest.mark.parametrize(
    ("own", "theirs", "roll", "words"),
    [
        ({8: 2, 13: 2}, {21: 1}, (4, 4), "13/9(2) 8/4*(2)"),
        ({BAR: 1, 6: 2}, {3: 1}, (3, 5), "bar/22*/17"),
        ({24: 1}, {20: 2}, (6, 5), "24/13"),
        ({5: 1, 2: 1}, {6: 2}, (6, 5), "5/off 2/off"),
    ],
)
def test_notation_is_standard(own, theirs, roll, words):
    board = board_with(own, theirs)
    assert notation(Turn(board, *roll).completed_to(play_move(id_of(board), *roll, words)).steps) == words


def test_a_hit_on_the_way_needs_naming_only_when_there_is_a_choice():
    forced, either = board_with({24: 1}, {7: 1, 6: 2}), board_with({24: 1}, {7: 1, 6: 1})
    assert board_of(play_move(id_of(forced), 6, 5, "24/13"))[BAR] == 1
    with pytest.raises(up.InputError, match="more than one place"):
        play_move(id_of(either), 6, 5, "24/13")


@pytest.mark.parametrize(("theirs", "points"), [({6: 14}, 1), ({18: 15}, 2), ({6: 14, 19: 1}, 3), ({6: 14, BAR: 1}, 3)])
def test_gammons_and_backgammons(theirs, points):
    assert points_won(board_with({}, theirs)) == points
    assert points_won(board_with({1: 1}, theirs)) == 0


def test_dice_are_fair_and_never_open_with_a_double():
    keys = lane_keys(18_000, 0)
    for turn, expected in ((0, 600 * (1 - np.eye(6))), (7, np.full((6, 6), 500))):
        counts = np.zeros((6, 6))
        np.add.at(counts, tuple(np.array([roll(key, turn) for key in keys]).T - 1), 1)
        assert np.all(np.abs(counts - expected) <= 4 * np.sqrt(expected))


@pytest.mark.parametrize(
    ("position", "cause"),
    [
        ("4HPwATDgc", "not a Position ID"),
        (None, "not a Position ID"),
        ("//////////////", "a side has 80 checkers"),
        ("AAAAAAAAAAAAAA", "neither side"),
        (id_of(board_with({6: 1}, {19: 1})), "both sides are on point 6"),
        (id_of(board_with(*[{BAR: 1} | dict.fromkeys(range(1, 7), 2)] * 2)), "closed boards"),
    ],
)
def test_impossible_positions_are_refused(position, cause):
    with pytest.raises(up.InputError, match=cause):
        legal_moves(position, 3, 1)


@pytest.mark.parametrize("die", [0, 7, 2.5, "3", True])
def test_impossible_rolls_are_refused(die):
    with pytest.raises(up.InputError, match="from 1 to 6"):
        legal_moves(START_ID, 3, die)


@pytest.mark.parametrize(
    ("move", "cause"),
    [
        ("8/5", "not a legal move"),
        ("7/4 6/5", "no checker on 7"),
        ("13/12 8/5", "holds point 12"),
        ("5/8", "high points"),
    ],
)
def test_illegal_moves_are_refused(move, cause):
    with pytest.raises(up.InputError, match=cause):
        play_move(START_ID, 3, 1, move)
