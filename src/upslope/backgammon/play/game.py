"""A run of games between a person and a player."""

import secrets
from dataclasses import dataclass, replace

from upslope.backgammon.dice import roll
from upslope.backgammon.moves import Step, Turn
from upslope.backgammon.play.routes import routes, why_illegal
from upslope.backgammon.player import Move, Player, check_plies
from upslope.backgammon.positions import START_ID, board_of, id_of, is_over, turned
from upslope.backgammon.rules import points_won
from upslope.core.arrays import Array
from upslope.core.errors import InputError, require
from upslope.core.streams import lane_keys

HINTS = 5


@dataclass(frozen=True)
class Played:
    """A finished turn, with its steps in the mover's own numbering."""

    by_person: bool
    dice: tuple[int, int]
    steps: tuple[Step, ...]
    lost: float | None = None  # Only the person's turns are judged, and only those that offered a choice.
    better: str | None = None


@dataclass(frozen=True)
class Moment:
    """Everything that undo restores. The person is on roll, unless the game is over."""

    record: tuple[Played, ...]
    board: Array  # Before the person's steps, and from their side.
    dice: tuple[int, int] | None = None
    turn: Turn | None = None

    @property
    def points(self) -> int:
        """What the game paid the person: negative for a loss, 0 until it ends."""
        return int(points_won(self.board)) - int(points_won(turned(self.board)))


class Game:
    """The game in progress and the score so far. A refused action raises InputError and changes nothing."""

    def __init__(self, player: Player, *, plies: int = 1, seed: int | None = None, position_id: str | None = None):
        self.player = player
        self.plies = check_plies(plies)
        self.has_opening_roll = position_id is None
        self._start = board_of(START_ID if position_id is None else position_id)
        require(not is_over(self._start), f"the game is already over in position {position_id}")
        self._seed = secrets.randbits(64) if seed is None else seed
        self._earlier_points: list[int] = []
        self._begin()

    @property
    def now(self) -> Moment:
        return self._moments[-1]

    @property
    def number(self) -> int:
        return len(self._earlier_points) + 1

    @property
    def score(self) -> tuple[int, int]:
        """The points won by the person and by the computer."""
        games = [*self._earlier_points, self.now.points]
        return sum(max(points, 0) for points in games), sum(max(-points, 0) for points in games)

    @property
    def can_undo(self) -> bool:
        return len(self._moments) > 1

    def move(self, source: int, target: int) -> None:
        """Carry one checker from source to target, by as many dice as that takes."""
        turn, _ = self._on_roll()
        later = routes(turn).get((source, target))
        if later is None:
            raise InputError(f"illegal move: {why_illegal(turn, source, target)}")
        self._moments.append(replace(self.now, turn=later))

    def play(self, result_id: str) -> None:
        """Set out the whole move that leads to a position, in place of any steps so far."""
        _, dice = self._on_roll()
        whole = Turn(self.now.board, *dice).completed_to(result_id)
        self._drop_steps()
        if whole.steps:
            self._moments.append(replace(self.now, turn=whole))

    def confirm(self) -> None:
        """End the person's turn, let the computer answer, and roll again."""
        turn, dice = self._on_roll()
        require(not turn.options(), "the move is not complete: you must play every die that you can")
        record = (*self.now.record, self._judged(turn, dice))
        following = Moment(record, turn.board) if points_won(turn.board) else self._computer_moves(record, turn.board)
        self._drop_steps()
        self._moments.append(following)

    def undo(self) -> None:
        """Take back the last checker moved or, at the start of a turn, the whole turn before and its answer."""
        require(self.can_undo, "there is nothing to undo")
        self._moments.pop()

    def hints(self) -> list[Move]:
        _, dice = self._on_roll()
        return self.player.rank(id_of(self.now.board), *dice, plies=self.plies)[:HINTS]

    def start_next(self) -> None:
        """Begin another game. An unfinished one scores nothing."""
        self._earlier_points.append(self.now.points)
        self._begin()

    def _begin(self) -> None:
        self._key = lane_keys(1, self._seed, "backgammon-play", self.number)[0]
        persons_die, computers_die = self._roll(0)
        computer_starts = self.has_opening_roll and computers_die > persons_die
        self._moments = [(self._computer_moves if computer_starts else self._person_rolls)((), self._start)]

    def _roll(self, turns_played: int) -> tuple[int, int]:
        # Dice depend on the turn's number alone, so undo brings the same ones again. Turn 0 is never a double.
        first, second = roll(self._key, turns_played if self.has_opening_roll else turns_played + 1)
        return int(first), int(second)

    def _person_rolls(self, record: tuple[Played, ...], board: Array) -> Moment:
        dice = self._roll(len(record))
        return Moment(record, board, dice, Turn(board, *dice))

    def _computer_moves(self, record: tuple[Played, ...], board: Array) -> Moment:
        dice = self._roll(len(record))
        turn = Turn(turned(board), *dice)
        if turn.options():
            turn = turn.completed_to(self.player.choose(id_of(turn.board), *dice, plies=self.plies))
        record = (*record, Played(False, dice, tuple(turn.steps)))
        board = turned(turn.board)
        return Moment(record, board) if points_won(turn.board) else self._person_rolls(record, board)

    def _judged(self, turn: Turn, dice: tuple[int, int]) -> Played:
        played = Played(True, dice, tuple(turn.steps))
        if not turn.steps:
            return played
        result_id = turn.result_id
        ranked = self.player.rank(id_of(self.now.board), *dice, plies=self.plies, include=result_id)
        if len(ranked) == 1:
            return played
        chosen = next(move for move in ranked if move.position_id == result_id)
        lost = float(ranked[0].equity - chosen.equity)
        return replace(played, lost=lost, better=ranked[0].notation if lost > 0 else None)

    def _on_roll(self) -> tuple[Turn, tuple[int, int]]:
        if self.now.turn is None or self.now.dice is None:
            raise InputError("the game is over: start a new one, or undo")
        return self.now.turn, self.now.dice

    def _drop_steps(self) -> None:
        while self.now.turn is not None and self.now.turn.steps:
            self._moments.pop()
