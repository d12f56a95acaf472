"""The `backgammon` commands."""

import contextlib
import re
import sys
from typing import Annotated, Any

from typer import Argument, Option

from upslope import backgammon as bg
from upslope.cli.options import Json, Seed, Threads
from upslope.cli.printing import Answer, ProgressLine, table
from upslope.cli.values import parse_count
from upslope.core.errors import require
from upslope.results.wording import figure

NetOption = Annotated[str | None, Option("--net", metavar="FILE", help="A trained net. Default: the shipped one.")]
Plies = Annotated[int, Option(metavar="0|1", min=0, max=1, help="1 averages over the opponent's replies.")]


def train(
    games: Annotated[str, Option(metavar="N", help="Games of self-play in all, such as 1.5e6.")],
    out: Annotated[str, Option(metavar="FILE", help="Gets checkpoints, and then the net.")],
    hidden: Annotated[int | None, Option(metavar="H", help="Hidden units. Default: 80.")] = None,
    inputs: Annotated[str | None, Option(metavar="raw|expert", help="Default: raw.")] = None,
    outputs: Annotated[int | None, Option(metavar="1|5", help="Wins only, or with gammons. Default: 5.")] = None,
    lam: Annotated[float | None, Option("--lambda", metavar="L", help="Default: falls from 0.7 to 0.")] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the net in --out, even a finished one.")] = False,
    seed: Annotated[int | None, Option(metavar="N", min=0, help="Seed of all random numbers.")] = None,
    threads: Threads = None,
    as_json: Json = False,
) -> Answer:
    """Learn by self-play from zero knowledge. After an interruption, the same command goes on."""
    total = parse_count(games, "--games") or 0
    with ProgressLine() as line:

        def show(played: int, seconds: float, strength: Any) -> None:
            against = f"   {strength.reward:+.2f} points a game against the shipped net" if strength else ""
            line(f"{seconds:6.0f} s {played:>11,} of {total:,} games{against}")

        shape: dict[str, Any] = {"hidden": hidden, "inputs": inputs and inputs.lower(), "outputs": outputs}
        result = bg.train(total, **shape, lam=lam, seed=seed, threads=threads, out=out, resume=resume, progress=show)
    resumed = f", resumed from {result.resumed_from:,}" * bool(result.resumed_from)
    unfinished = "; run the same command to go on" * (result.games < total)
    rows = [
        ["games", f"{result.games:,} in {result.seconds:.1f} s{resumed}"],
        ["points a game", f"{figure(result.reward, result.interval, '+')} against the shipped net"],
        ["net", f"saved to {out}{unfinished}"],
    ]
    return Answer(result.to_json() | {"out": out}, table(rows))


def match(
    first: Annotated[str, Argument(metavar="A", help="A net's file, default, random or gnubg.")],
    second: Annotated[str, Argument(metavar="B", help="The same.")],
    games: Annotated[str, Option(metavar="N", help="Games to play, in pairs with the same dice.")] = "10000",
    plies: Annotated[int, Option(metavar="0|1", min=0, max=1, help="How far A looks ahead.")] = 0,
    opponent_plies: Annotated[int, Option(metavar="0|1", min=0, max=1, help="How far B looks ahead.")] = 0,
    seed: Seed = 0,
    threads: Threads = None,
    as_json: Json = False,
) -> Answer:
    """Play A against B, and give A's points a game with a 95% interval."""
    with ProgressLine() as line:
        depths = plies, opponent_plies
        result = bg.match(
            first, second, parse_count(games, "--games") or 0, plies=depths, seed=seed, threads=threads, progress=line
        )
    shares = {points: f"{count / result.games:.1%}" for points, count in result.outcomes.items()}
    rows = [
        ["points a game", f"{figure(result.reward, result.interval, '+')} for {first} against {second}"],
        ["games", f"{result.games:,} in {result.seconds:.1f} s"],
        ["won", f"{result.win_rate:.1%}: {shares[1]} single, {shares[2]} gammon, {shares[3]} backgammon"],
        ["lost", f"{1 - result.win_rate:.1%}: {shares[-1]} single, {shares[-2]} gammon, {shares[-3]} backgammon"],
    ]
    return Answer(result.to_json(), table(rows))


def hint(
    position: Annotated[str, Argument(metavar="ID", help="A Position ID, or start.")],
    dice: Annotated[list[str], Argument(metavar="DICE", help="Such as 31, 3-1 or 3 1.")],
    move: Annotated[str | None, Option(metavar="'8/5 6/5'", help="Say what this move loses.")] = None,
    plies: Plies = 1,
    top: Annotated[int, Option(metavar="N", min=1, help="Print this many moves; JSON has all.")] = 10,
    net: NetOption = None,
    as_json: Json = False,
) -> Answer:
    """Rank the moves of a roll, with the mover's chances after each."""
    typed = re.fullmatch(r"\s*(\d)[\s,:/x-]*(\d)\s*", " ".join(dice))
    require(typed, f"{' '.join(dice)!r} is not a roll: write two dice, such as 31 or 3-1")
    position, (die1, die2) = _position(position), map(int, typed.groups())  # type: ignore[union-attr]
    own = None if move is None else bg.play_move(position, die1, die2, move)
    moves = bg.Player.load(net).rank(position, die1, die2, plies, include=own)
    losses = {found.position_id: max(moves[0].equity - found.equity, 0.0) for found in moves}
    rows = [["", "move", "equity", "loses", "win", "gammon", "backg.", "lose g.", "lose b.", "plies", "position"]]
    for place, found in enumerate(moves, 1):
        if place <= top or found.position_id == own:
            lost = f"{losses[found.position_id]:.3f}" * (place > 1)
            chances = [f"{chance:.1%}" for chance in found[-5:]]
            name = found.notation + "  <- yours" * (found.position_id == own)
            rows.append(
                [f"{place}.", name, f"{found.equity:+.3f}", lost, *chances, str(found.plies), found.position_id]
            )
    data: dict[str, Any] = {
        "position_id": position,
        "dice": [die1, die2],
        "moves": [found._asdict() for found in moves],
    }
    if own in losses:
        data["lost"] = losses[own]
    more = f"\n{len(moves):,} moves in all" * (len(moves) > top)
    return Answer(data, table(rows) + more if moves else "There is no legal move.")


def play(
    net: NetOption = None,
    plies: Plies = 1,
    port: Annotated[int, Option(metavar="N", help="Default: any free port.")] = 0,
    position: Annotated[str | None, Option(metavar="ID", help="Start each game here, on roll.")] = None,
    seed: Annotated[int | None, Option(metavar="N", min=0, help="Repeatable dice.")] = None,
    browser: Annotated[bool, Option(help="Open the board in a browser.")] = True,
) -> Answer:
    """Play against a net in the browser, until Ctrl-C."""
    import webbrowser

    server = bg.make_server(
        bg.Player.load(net), port=port, plies=plies, seed=seed, position_id=position and _position(position)
    )
    address = f"http://{server.host}:{server.port}/"
    print(f"The board is at {address}  Ctrl-C stops it.", file=sys.__stdout__, flush=True)
    if browser and sys.__stdout__ and sys.__stdout__.isatty():
        webbrowser.open(address)
    with contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()
    return Answer({}, "")


def _position(typed: str) -> str:
    return bg.START_ID if typed.lower() == "start" else typed
