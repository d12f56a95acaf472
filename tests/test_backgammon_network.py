"""The kernels against a plain NumPy network on inputs written out from Tesauro's description."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_backgammon_rules import board_with, boards, dice
from test_bounds import run_checked

from upslope.backgammon import Player, legal_moves
from upslope.backgammon.dice import ROLLS, roll
from upslope.backgammon.features import FEATURES, describe
from upslope.backgammon.moves import results_of
from upslope.backgammon.net import Net
from upslope.backgammon.network import new_desk, score_roll
from upslope.backgammon.positions import id_of, turned
from upslope.backgammon.rules import BAR, OFF, START, THEIRS, points_won
from upslope.backgammon.selfplay import learn_from_games, new_record
from upslope.core.streams import lane_keys


def random_net(inputs, hidden, outputs=5):
    net, generator = Net(inputs, hidden, outputs), np.random.default_rng(hidden)
    net.add(*(generator.normal(0, 0.3, layer.shape) for layer in net.layers))
    return net


def features_of(board):
    describe(board, features := np.zeros(FEATURES, np.float32))
    return features


def inputs_of(net, board):
    raw = []
    for side in board.reshape(2, THEIRS).tolist():
        raw += [unit for n in side[1:BAR] for unit in (n >= 1, n >= 2, n >= 3, max(n - 3, 0) / 2)]
        raw += [side[BAR] / 2, side[OFF] / 15]
    return np.array([*raw, 0, 1, *(features_of(board) if net.inputs == "expert" else [])], float)


def chances_of(net, board, layers=None):
    if points := points_won(board):
        return np.array([1, points > 1 and net.outputs > 1, points > 2 and net.outputs > 1, 0, 0], float)
    first, last = layers or net.layers
    units = 1 / (1 + np.exp(-inputs_of(net, board) @ first))
    chances = np.zeros(5)
    chances[: net.outputs] = 1 / (1 + np.exp(-(last @ np.append(units, 1))))
    return chances * [1, *[board[THEIRS + OFF] == 0] * 2, *[board[OFF] == 0] * 2]


def equity_of(chances):
    return chances @ [2, 1, 1, -1, -1] - 1


def flipped(chances):
    return np.array([1 - chances[0], *chances[[3, 4, 1, 2]]])


def best_after(net, board, die1, die2):
    results = results_of(board, die1, die2)
    return max(results if len(results) else [board], key=lambda after: equity_of(chances_of(net, after)))


@given(boards(), dice, dice, st.sampled_from([("raw", 80, 5), ("raw", 7, 1), ("expert", 150, 5)]))
def test_incremental_evaluation_equals_full(board, die1, die2, shape):
    net = random_net(*shape)
    desk = new_desk(net.units)
    best, count = score_roll(net.weights.address, desk.address, board, die1, die2)
    expected = np.array([chances_of(net, after) for after in desk.record.results[:count]])
    assert pytest.approx(expected, abs=3e-5) == desk.record.chances[:, :count].T
    assert equity_of(expected[best]) == pytest.approx(equity_of(expected).max(), abs=1e-4)


@pytest.mark.parametrize(("distance", "shots"), [(1, 11), (4, 15), (6, 17), (7, 6), (9, 5), (12, 3), (16, 1), (13, 0)])
def test_shots_are_the_textbook_counts(distance, shots):
    assert features_of(board_with({20: 1}, {5 + distance: 1}))[6] * 24 == pytest.approx(shots)


def test_shots_respect_blocks_and_the_bar():
    assert features_of(board_with({20: 1}, {13: 1, 9: 2}))[6] * 24 == pytest.approx(4)  # 8 away: not 4-4 or 2-2
    assert features_of(board_with({BAR: 2, 20: 1}, {11: 1}))[6] * 24 == pytest.approx(2)  # 6 away: only 6-6 and 3-3


@pytest.mark.parametrize("lam", [0.0, 0.7])
def test_the_update_is_td_lambda_with_traces(lam):
    net, key = random_net("expert", 5), lane_keys(1, 3)
    sums, desk, record = net.blank(), new_desk(net.units), new_record()
    turns = learn_from_games(net.weights.address, desk.address, record.address, key, lam, sums.weights.address)
    game = [best_after(net, START.copy(), *roll(key[0], 0))]
    while not points_won(game[-1]):
        game.append(best_after(net, turned(game[-1]), *roll(key[0], len(game))))
    assert turns == len(game)

    direction = [np.random.default_rng(0).normal(size=layer.shape) for layer in net.layers]
    up, down = ([layer + h * way for layer, way in zip(net.layers, direction, strict=True)] for h in (1e-6, -1e-6))
    trace, expected = np.zeros(5), 0.0
    for board, following in itertools.pairwise(game):
        value, slope = chances_of(net, board), (chances_of(net, board, up) - chances_of(net, board, down)) / 2e-6
        logit_slope = slope / np.maximum(value * (1 - value), 1e-30)
        trace = lam * (flipped(trace) - [1, 0, 0, 0, 0]) + slope * [4, 1, 1, 1, 1] + 0.0125 * logit_slope
        expected += (flipped(chances_of(net, following)) - value) @ trace
    found = sum(np.sum(layer * way) for layer, way in zip(sums.layers, direction, strict=True))
    assert found == pytest.approx(expected, rel=2e-3)


def test_one_ply_is_the_mean_over_the_best_replies():
    net = random_net("raw", 20)
    moves = Player(net).rank(id_of(START), 6, 5, plies=1)
    afters = {id_of(turned(after)): after for after in results_of(START.copy(), 6, 5)}
    assert moves[0].plies == 1 and {move.position_id for move in moves} == set(afters)
    for move in (move for move in moves if move.plies):
        replies = [best_after(net, turned(afters[move.position_id]), high, low) for high, low, _ in ROLLS.tolist()]
        mean = np.average([chances_of(net, reply) for reply in replies], axis=0, weights=ROLLS[:, 2])
        assert (move.equity, move.win) == pytest.approx((-equity_of(mean), 1 - mean[0]), abs=1e-4)


@given(boards(), dice, dice, st.integers(0, 1))
def test_the_choice_is_legal_and_heads_the_ranking(board, die1, die2, plies):
    player, position = Player.load(), id_of(board)
    chosen, moves = player.choose(position, die1, die2, plies), player.rank(position, die1, die2, plies)
    assert sorted(move.position_id for move in moves) == sorted(legal_moves(position, die1, die2))
    assert chosen == (moves[0].position_id if moves else id_of(turned(board)))


@pytest.mark.thorough
def test_backgammon_kernels_stay_in_bounds():
    run_checked("""
from upslope import backgammon as bg
from upslope.backgammon.positions import id_of
from test_backgammon_rules import board_with
player = bg.train(200, hidden=70, inputs="expert").player
bg.match(player, "random", 20, plies=1)
widest = id_of(board_with({point: 1 for point in range(3, 25) if point % 3 != 1}, {24: 2}))
assert len(bg.legal_moves(widest, 1, 1)) > 2000 and player.choose(widest, 1, 1, 1)
""")
