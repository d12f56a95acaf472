"""Where one checker can go with what is left of a roll, and in plain words why it cannot go elsewhere."""

from itertools import accumulate

from upslope.backgammon.moves import Turn
from upslope.backgammon.rules import BAR, OFF, THEIRS

_HOME_POINTS = 6


def routes(turn: Turn) -> dict[tuple[int, int], Turn]:
    """The turn after each (source, target) that one checker can travel, by one die or several.

    Of two ways to one target, the one with fewer dice is taken, then the one with fewer hits, then the larger die
    first. The other way can still be played a die at a time.
    """
    found: dict[tuple[int, int], Turn] = {}
    ways = [(step.source, turn.after(step)) for step in turn.options()]
    while ways:
        ways.sort(key=lambda way: (sum(step.hit for step in way[1].steps), way[1].steps[-1].die))
        for source, later in ways:
            found.setdefault((source, later.steps[-1].target), later)
        ways = [
            (source, later.after(step))
            for source, later in ways
            for step in later.options()
            if step.source == later.steps[-1].target
        ]
    return found


def why_stuck(turn: Turn, source: int) -> str | None:
    """Why no checker can leave `source`, or None if one can."""
    options = turn.options()
    if any(step.source == source for step in options):
        return None
    if not options:
        return "your move is complete: confirm it or undo" if turn.steps else "you have no legal move with this roll"
    if source == OFF:
        return "a checker that is borne off stays off"
    if not turn.board[source]:
        return f"you have no checker on {_name(source)}"
    if turn.board[BAR] and source != BAR:
        return "you must enter from the bar first"
    return f"no legal move with {_dice_left(turn)} starts from {_name(source)}"


def why_illegal(turn: Turn, source: int, target: int) -> str:
    """Why (source, target), which is not among the routes, cannot be played."""
    if stuck := why_stuck(turn, source):
        return stuck
    if target >= source:
        return "your checkers move from higher points to lower ones"
    if target == OFF:
        if turn.board[_HOME_POINTS + 1 : BAR + 1].any():
            return "you may bear off only when all your checkers are in your home board"
        return f"you cannot bear off from {_name(source)} with {_dice_left(turn)}"
    if turn.board[THEIRS + BAR - target] > 1:
        return f"the computer holds {_name(target)}"
    distance = source - target
    if distance in turn.dice:
        return "you must play both dice if you can, and the larger if you can play only one"
    if distance not in accumulate(turn.dice):
        return f"{_name(source)} to {_name(target)} is a distance of {distance}, and you have {_dice_left(turn)}"
    if turn.board[BAR] > 1:
        return "you must enter all your checkers from the bar first"
    return f"the way from {_name(source)} to {_name(target)} is blocked"


def _name(place: int) -> str:
    return "the bar" if place == BAR else f"point {place}"


def _dice_left(turn: Turn) -> str:
    return "-".join(map(str, turn.dice)) if len(turn.dice) > 1 else f"a {turn.dice[0]}"
