"""A training run: rounds of self-play on all cores, with measurements, checkpoints and Ctrl-C."""

import contextlib
import dataclasses
import signal
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from upslope.backgammon.learner import Learner, Plan, read_learner
from upslope.backgammon.matches import Match, check_threads, checked_games, match
from upslope.backgammon.player import Player
from upslope.core import clock
from upslope.core.errors import PolicyError, require
from upslope.core.files import PathLike, check_writable
from upslope.core.threads import one_blas_thread
from upslope.results.records import Interval, bulky
from upslope.results.status import Status

_CHECKPOINT_SECONDS = 20.0
_GAMES_A_LOOK, _FINAL_GAMES = 1000, 4000
_LOOKS = 20


class Strength(NamedTuple):
    """Points a game against the shipped net, after so many games and seconds of training."""

    games: int
    seconds: float
    reward: float
    interval: Interval


@dataclass(frozen=True, kw_only=True)
class Trained(Match):
    """`reward` is points a game against the shipped net, on fresh dice. `games` and `seconds` are of training."""

    player: Player = bulky()
    history: list[Strength] = bulky()
    settings: dict[str, Any]
    resumed_from: int


def train(
    games: int,
    *,
    hidden: int | None = None,
    inputs: str | None = None,
    outputs: int | None = None,
    lam: float | None = None,
    seed: int | None = None,
    threads: int | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    progress: Callable[[int, float, Strength | None], None] | None = None,
) -> Trained:
    """Learn from zero knowledge by self-play TD(λ). The net does not depend on `threads` or on interruptions.

    By default it has 80 hidden units, raw inputs and five outputs. `out` gets checkpoints and then the net. A run that
    is unfinished there goes on; with `resume`, so does a finished one, up to `games` in all.
    """
    games = checked_games(games)
    asked = {"hidden": hidden, "inputs": inputs, "outputs": outputs, "lam": lam, "seed": seed}
    learner = _learner_for({name: value for name, value in asked.items() if value is not None}, games, out, resume)
    width, shipped, resumed_from = check_threads(threads), Player.load(), learner.played
    history: list[Strength] = []

    def measure(count: int) -> Match:
        found = match(Player(learner.net), shipped, count, seed=learner.played, threads=width)
        history.append(Strength(learner.played, learner.seconds, found.reward, found.interval))
        return found

    look_due, checkpoint_due = _next_look(learner.played, games), clock.now() + _CHECKPOINT_SECONDS
    with one_blas_thread(), _stop_requests() as stopping:
        while learner.played < games and not stopping.is_set():
            learner.play_round(width)
            if out is not None and clock.now() >= checkpoint_due:
                checkpoint_due = clock.now() + _CHECKPOINT_SECONDS
                learner.save(out)
            if look_due <= learner.played < games:
                look_due = _next_look(learner.played, games)
                measure(_GAMES_A_LOOK)
            if progress:
                progress(learner.played, learner.seconds, history[-1] if history else None)
        if out is not None:
            learner.save(out)
    status = Status.BUDGET if learner.played == games else Status.INTERRUPTED
    final = measure(_FINAL_GAMES if status is Status.BUDGET else _GAMES_A_LOOK)
    return Trained(
        **final.fields(status=status, games=learner.played, seconds=learner.seconds),
        win_rate=final.win_rate,
        outcomes=final.outcomes,
        player=Player(learner.net),
        history=history,
        settings=dataclasses.asdict(learner.plan),
        resumed_from=resumed_from,
    )


@contextlib.contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Ctrl-C waits for the round to end, so that a resumed run is the same run."""
    stopping, usual = threading.Event(), signal.getsignal(signal.SIGINT)
    if usual is None or threading.current_thread() is not threading.main_thread():
        yield stopping
        return

    def hear(number: int, frame: Any) -> None:
        stopping.set()
        if callable(usual):
            with contextlib.suppress(KeyboardInterrupt):
                usual(number, frame)

    signal.signal(signal.SIGINT, hear)
    try:
        yield stopping
    finally:
        signal.signal(signal.SIGINT, usual)


def _next_look(played: int, games: int) -> int:
    """Looks double at first, then are evenly spaced, and never cost more than a few percent of the run."""
    return played + max(min(played, games // _LOOKS), 10 * _GAMES_A_LOOK)


def _learner_for(asked: dict[str, Any], games: int, out: PathLike | None, resume: bool) -> Learner:
    fresh = Learner(Plan(games, **asked))
    if out is None:
        require(not resume, "resuming needs the file of the run, as `out`")
        return fresh
    check_writable(out)
    file = Path(out).expanduser()
    if not resume and not (file.exists() and file.stat().st_size):
        return fresh
    try:
        stored = read_learner(out)
    except PolicyError as error:
        raise PolicyError(str(error) if resume else f"{error}; it is left as it is") from None
    if not resume and stored.played >= stored.plan.games:
        return fresh
    held = f"{out} holds {stored.played:,} games of a run of {stored.plan.games:,}"
    for name, value in (asked | ({} if resume else {"games": games})).items():
        own = getattr(stored.plan, name)
        remedy = "--resume goes on to the new number" if name == "games" else "leave that out to go on"
        require(
            own == value,
            f"{held} with {'lambda' if name == 'lam' else name} {own}, not {value}: {remedy}, or name another file",
        )
    require(games >= stored.played, f"{held}, which is more than {games:,}: games is the number in all")
    stored.plan = dataclasses.replace(stored.plan, games=games)
    return stored
