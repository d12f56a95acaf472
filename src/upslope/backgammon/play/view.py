"""A game as the JSON that the page draws. Each side's points are in its own numbering: 0 is off, 25 the bar."""

from typing import Any

from upslope.backgammon.moves import Turn, notation
from upslope.backgammon.play.game import Game, Played
from upslope.backgammon.play.routes import routes, why_stuck
from upslope.backgammon.positions import id_of
from upslope.backgammon.rules import BAR, THEIRS, pip_count

Json = dict[str, Any]

_SIDES = {"person": 0, "computer": THEIRS}
_OUTCOMES = ("win", "win_gammon", "win_backgammon", "lose_gammon", "lose_backgammon")


def state_of(game: Game) -> Json:
    now = game.now
    board = now.board if now.turn is None else now.turn.board
    return {
        "game": game.number,
        "plies": game.plies,
        "has_opening_roll": game.has_opening_roll,
        "position_id": id_of(now.board),
        "checkers": {side: board[first : first + BAR + 1].tolist() for side, first in _SIDES.items()},
        "pips": {side: int(pip_count(board, first)) for side, first in _SIDES.items()},
        "score": dict(zip(_SIDES, game.score, strict=True)),
        "points": now.points,
        "turn": None if now.turn is None else {"dice": now.dice, **_turn(now.turn)},
        "record": [_played(played) for played in now.record],
        "lost": sum(played.lost or 0.0 for played in now.record),
        "can_undo": game.can_undo,
    }


def hints_of(game: Game) -> list[Json]:
    moves = game.hints()
    return [
        {
            "notation": move.notation,
            "position_id": move.position_id,
            "plies": move.plies,
            "equity": move.equity,
            # Equities from different depths cannot be compared.
            "lost": moves[0].equity - move.equity if move.plies == moves[0].plies else None,
            **{outcome: getattr(move, outcome) for outcome in _OUTCOMES},
        }
        for move in moves
    ]


def _turn(turn: Turn) -> Json:
    reasons = {source: why_stuck(turn, source) for source in range(1, BAR + 1) if turn.board[source]}
    return {
        "dice_left": list(turn.dice),
        "notation": notation(turn.steps) if turn.steps else "",
        "complete": not turn.options(),
        "routes": [
            {"source": source, "target": target, "dice": [step.die for step in later.steps[len(turn.steps) :]]}
            for (source, target), later in routes(turn).items()
        ],
        "stuck": {source: reason for source, reason in reasons.items() if reason},
    }


def _played(played: Played) -> Json:
    return {
        "side": "person" if played.by_person else "computer",
        "dice": played.dice,
        "notation": notation(played.steps) if played.steps else "",
        "steps": [{"source": step.source, "target": step.target} for step in played.steps],
        "lost": played.lost,
        "better": played.better,
    }
