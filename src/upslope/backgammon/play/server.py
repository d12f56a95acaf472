"""The board's web server, which only this computer can reach."""

import mimetypes
import os
import socket
import threading
from collections.abc import Callable

from flask import Flask, Response, request
from werkzeug import serving
from werkzeug.exceptions import HTTPException, UnsupportedMediaType

from upslope.backgammon.play.game import Game
from upslope.backgammon.play.view import Json, hints_of, state_of
from upslope.backgammon.player import Player
from upslope.backgammon.rules import BAR, OFF
from upslope.core.errors import InputError, require

HOST = "127.0.0.1"


def make_app(player: Player, *, plies: int = 1, seed: int | None = None, position_id: str | None = None) -> Flask:
    """One run of games, shared by every tab. With `position_id`, each game starts there with the person on roll."""
    game = Game(player, plies=plies, seed=seed, position_id=position_id)
    lock = threading.Lock()
    # Some Windows registries call scripts plain text, and browsers refuse such modules.
    mimetypes.add_type("text/javascript", ".js")
    app = Flask(__name__)
    # A foreign Host header means that another site has pointed its own name at this address.
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=1024)

    def act(action: Callable[[Json], None]) -> Json:
        body = _body()
        with lock:
            action(body)
            return state_of(game)

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/state")
    def state() -> Json:
        with lock:
            return state_of(game)

    @app.post("/api/hints")
    def hints() -> Json:
        _body()
        with lock:
            return {**state_of(game), "hints": hints_of(game)}

    @app.post("/api/move")
    def move() -> Json:
        return act(lambda body: game.move(_place(body, "source"), _place(body, "target")))

    @app.post("/api/play")
    def play() -> Json:
        return act(lambda body: game.play(_position_id(body)))

    @app.post("/api/confirm")
    def confirm() -> Json:
        return act(lambda _: game.confirm())

    @app.post("/api/undo")
    def undo() -> Json:
        return act(lambda _: game.undo())

    @app.post("/api/new")
    def new() -> Json:
        return act(lambda _: game.start_next())

    @app.errorhandler(InputError)
    def refuse(error: InputError) -> tuple[Json, int]:
        return {"error": str(error)}, 400

    @app.errorhandler(HTTPException)
    def fail(error: HTTPException) -> tuple[Json, int]:
        return {"error": error.description}, error.code or 500

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = "default-src 'self'; frame-ancestors 'none'"
        response.headers["Cache-Control"] = "no-store"
        return response

    return app


def make_server(
    player: Player, *, port: int = 0, plies: int = 1, seed: int | None = None, position_id: str | None = None
) -> serving.BaseWSGIServer:
    """A server that is listening at `.host` and `.port`, ready for `serve_forever`. Port 0 takes any free one."""
    require(0 <= port <= 65535, f"port must be from 0 to 65535, not {port}")
    app = make_app(player, plies=plies, seed=seed, position_id=position_id)
    # Werkzeug exits the process when it cannot bind, so it is handed a socket that is already bound.
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise InputError(f"cannot serve on port {port} ({reason}): choose another, or 0 for any free one") from None
    with listener:
        return serving.make_server(HOST, port, app, threaded=True, request_handler=_Quiet, fd=listener.fileno())


class _Quiet(serving.WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        pass


def _body() -> Json:
    # A browser lets another site post a form here, but not JSON.
    if not request.is_json:
        raise UnsupportedMediaType("the body must be sent as application/json")
    try:
        body = request.get_json(silent=True)
    except RecursionError:
        body = None
    if not isinstance(body, dict):
        raise InputError("the body must be a JSON object")
    return body


def _place(body: Json, name: str) -> int:
    place = body.get(name)
    if type(place) is not int or not OFF <= place <= BAR:
        raise InputError(f"{name} must be a whole number from {OFF} (off) to {BAR} (the bar)")
    return place


def _position_id(body: Json) -> str:
    position_id = body.get("position_id")
    if not isinstance(position_id, str):
        raise InputError("position_id must be the ID of the position after the move")
    return position_id
