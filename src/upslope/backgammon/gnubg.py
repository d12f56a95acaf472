"""GNU Backgammon as an opponent, through its external-player socket on the loopback interface."""

import contextlib
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator

from upslope.backgammon.moves import hops_of
from upslope.backgammon.rules import BAR, OFF, THEIRS, move_checker
from upslope.core.arrays import Array
from upslope.core.errors import InputError, NoAnswerError

_HOST, _PATIENCE = "127.0.0.1", 30.0
_CUBE_AND_DIRECTION = "1:1:1:0:1:-1:0:25:0:0:0:0:0:0:0:0"
_SETTINGS = (
    "set cube use off\nset jacoby off\n"
    "set evaluation chequerplay evaluation plies {plies}\nset evaluation chequerplay evaluation cubeful off\n"
    "external {host}:{port}\n"
)


@contextlib.contextmanager
def running_gnubg(plies: int = 0) -> Iterator["Gnubg"]:
    program = shutil.which("gnubg") or shutil.which("gnubg", path="/usr/games")  # Debian's is not on every PATH.
    if program is None:
        raise InputError("GNU Backgammon is not installed: on Debian or Ubuntu, run `sudo apt-get install gnubg`")
    with socket.create_server((_HOST, 0)) as spare:
        port = spare.getsockname()[1]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": os.environ | {"LC_ALL": "C"}}
    with subprocess.Popen([program, "-t", "-q", "-r"], stdin=subprocess.PIPE, **quiet) as process:  # type: ignore[call-overload]
        try:
            process.stdin.write(_SETTINGS.format(plies=plies, host=_HOST, port=port).encode())
            process.stdin.flush()
            with _connect(process, port) as connection:
                yield Gnubg(connection)
        finally:
            process.kill()


def _connect(process: subprocess.Popen[bytes], port: int) -> socket.socket:
    deadline = time.monotonic() + _PATIENCE
    while process.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(ConnectionRefusedError):
            return socket.create_connection((_HOST, port), _PATIENCE)
        time.sleep(0.02)
    raise NoAnswerError("GNU Backgammon started, but did not open its socket")


class Gnubg:
    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def move_each(self, boards: Array, dice: Array) -> None:
        """Play a roll on each row of boards, in place."""
        for board, line in zip(boards, _fibs_lines(boards, dice), strict=True):
            _play(board, self._ask(line))

    def _ask(self, line: str) -> str:
        """One line at a time: it drops any that arrive early."""
        reply = b""
        try:
            self._connection.sendall(line.encode())
            while not reply.endswith(b"\n"):
                if not (received := self._connection.recv(4096)):
                    raise ConnectionError("it closed the connection")
                reply += received
        except OSError as error:
            raise NoAnswerError(f"GNU Backgammon stopped answering: {error}") from None
        return reply.decode()


def _fibs_lines(boards: Array, dice: Array) -> list[str]:
    """Boards as FIBS writes them, for a mover who is positive and goes from 24 down to 1."""
    cells = boards[:, : BAR + 1] - boards[:, THEIRS + BAR : THEIRS - 1 : -1]
    cells[:, OFF], cells[:, BAR] = -boards[:, THEIRS + BAR], boards[:, BAR]
    return [
        f"board:gnubg:upslope:0:0:0:{':'.join(map(str, row))}:1:{die1}:{die2}:{die1}:{die2}:{_CUBE_AND_DIRECTION}\n"
        for row, (die1, die2) in zip(cells.tolist(), dice.tolist(), strict=True)
    ]


def _play(board: Array, reply: str) -> None:
    try:
        hops = hops_of(reply)
    except InputError:
        raise NoAnswerError(f"GNU Backgammon answered {reply!r}, which is not a move") from None
    for source, target in hops:
        move_checker(board, source, source - target)
