"""The `upslope` command."""

import contextlib
import functools
import gc
import logging
import re
import sys
import warnings
from collections.abc import Callable
from typing import Annotated, Any

import typer

import upslope
from upslope.cli import analyze, backgammon, commands, evaluate, reproduce, solve, train
from upslope.cli.printing import Answer
from upslope.core.errors import InputError, UpslopeError, UpslopeWarning, log

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        print(upslope.__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find good policies for sequential decisions, and say how good they are."""


def _show_warning(message: Any, category: type, *place: Any, **rest: Any) -> None:
    print(f"{'Note' if category is UpslopeWarning else category.__name__}: {message}", file=sys.stderr)


def _register(name: str, command: Callable[..., Answer], group: typer.Typer = app) -> None:
    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        try:
            with contextlib.redirect_stdout(sys.stderr):  # Users' own prints must not spoil the answer.
                answer = command(**arguments)
        except UpslopeError as error:
            print(f"Error: {error}", file=sys.stderr)
            raise typer.Exit(2 if isinstance(error, InputError) else 1) from None
        print(answer.as_json() if arguments.get("as_json") else answer.text)
        raise typer.Exit(0 if answer.trustworthy else 1)

    group.command(name)(run)


_register("train", train.train)
_register("solve", solve.solve)
_register("evaluate", evaluate.evaluate)
_register("analyze", analyze.analyze)
_register("check", commands.check)
_register("list", commands.list_problems)
_register("reproduce", reproduce.reproduce)

_backgammon = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="TD-Gammon: train, match, hint, play.")
app.add_typer(_backgammon, name="backgammon")
for _command in (backgammon.train, backgammon.match, backgammon.hint, backgammon.play):
    _register(_command.__name__, _command, _backgammon)


def _with_ray_address(arguments: list[str]) -> list[str]:
    """Typer has no option whose value may be left out."""
    following = [*arguments[1:], ""]
    bare = [not re.fullmatch(r"auto|local|\w+://.*|[^-].*:\d+", after) for after in following]
    return ["--ray=local" if word == "--ray" and lacks else word for word, lacks in zip(arguments, bare, strict=False)]


def main() -> None:
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    warnings.showwarning = _show_warning
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Importing Numba makes over 100,000 objects that live to the end. Scanning them again and again costs a tenth of
    # a short run.
    gc.set_threshold(200_000)
    try:
        app(_with_ray_address(sys.argv[1:]), prog_name="upslope")
    finally:
        gc.freeze()
