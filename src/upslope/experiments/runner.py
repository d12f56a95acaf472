"""`reproduce`: runs experiments, and writes each one's picture and data."""

import importlib
import json
import numbers
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from matplotlib.figure import Figure

from upslope.core.errors import InputError, log, require
from upslope.core.files import PathLike, check_writable, write_atomically
from upslope.experiments.finding import Check, Finding
from upslope.experiments.index import INDEX, write_index
from upslope.experiments.listing import Experiment, select
from upslope.experiments.outcome import Outcome, Reproduction
from upslope.report.style import styled
from upslope.results.records import jsonable


def reproduce(
    *names: str, out: PathLike, seed: int = 0, progress: Callable[[Outcome], None] | None = None
) -> Reproduction:
    """Recompute the classic experiments: those named, the groups `baxter` and `gordon`, or with no names all.

    As each finishes, the folder `out` gets NAME.png, NAME.json and a new index.html, and `progress` gets its outcome.
    One that raises has the verdict `failed`, and the rest still run.
    """
    began = time.perf_counter()
    chosen = select(names)
    require(isinstance(seed, numbers.Integral) and seed >= 0, f"seed must be a whole number from 0 up, not {seed!r}")
    folder = _writable_folder(out, chosen)
    outcomes = {}
    for experiment in chosen:
        outcome = outcomes[experiment.name] = _run(experiment, int(seed), folder / f"{experiment.name}.png")
        with write_atomically(folder / f"{experiment.name}.json") as file:
            file.write(json.dumps(outcome.to_json(), ensure_ascii=False, allow_nan=False).encode())
        write_index(folder)
        if progress:
            progress(outcome)
    return Reproduction(outcomes, folder / INDEX, time.perf_counter() - began)


def _writable_folder(out: PathLike, chosen: list[Experiment]) -> Path:
    require(out, "out must name a folder")
    folder = Path(out).expanduser()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = "a file has that name" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"cannot make the folder {out}: {cause}") from None
    for name in (INDEX, *(f"{experiment.name}.{kind}" for experiment in chosen for kind in ("png", "json"))):
        check_writable(folder / name)
    return folder


def _run(experiment: Experiment, seed: int, picture: Path) -> Outcome:
    began = time.perf_counter()
    outcome = partial(Outcome, name=experiment.name, seed=seed)
    try:
        with _ended_by_ctrl_c():
            finding: Finding = importlib.import_module(experiment.module).run(seed)
        _draw(finding, picture)
    except Exception as error:
        log.debug("%s failed", experiment.name, exc_info=True)
        picture.unlink(missing_ok=True)  # An earlier run's picture must not pass for this one's.
        cause = f"{type(error).__name__}: {error}"
        return outcome(title=experiment.summary, verdict="failed", error=cause, seconds=time.perf_counter() - began)
    return outcome(
        title=finding.title,
        verdict="positive" if finding.holds else "negative",
        checks=[Check(claim, bool(holds), evidence) for claim, holds, evidence in finding.checks],
        data=jsonable(finding.data),
        seconds=time.perf_counter() - began,
    )


@contextmanager
def _ended_by_ctrl_c() -> Iterator[None]:
    """Training answers Ctrl-C with its best so far, which must not become a verdict."""
    usual, presses = signal.getsignal(signal.SIGINT), []
    if usual is not signal.default_int_handler or threading.current_thread() is not threading.main_thread():
        yield
        return

    def interrupt(number: int, frame: object) -> None:
        presses.append(number)
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, usual)
        if presses:
            raise KeyboardInterrupt


def _draw(finding: Finding, picture: Path) -> None:
    with styled():
        figure = Figure(figsize=(11, 4.6), layout="constrained")
        figure.suptitle(finding.title, fontweight="bold")
        finding.draw(figure)
        with write_atomically(picture) as file:
            figure.savefig(file, format="png", dpi=150)
