import itertools
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from browser import chromium, console_errors, resize

from upslope.backgammon.moves import Turn, legal_moves
from upslope.backgammon.net import Net
from upslope.backgammon.play.routes import routes, why_illegal
from upslope.backgammon.play.server import make_app, make_server
from upslope.backgammon.player import Player
from upslope.backgammon.positions import START_ID, id_of, turned
from upslope.backgammon.rules import BAR, CELLS, CHECKERS, OFF, THEIRS
from upslope.core.errors import InputError

START = {24: 2, 13: 5, 8: 3, 6: 5}


@pytest.fixture(scope="module")
def player():
    """Random weights, so that the games here do not change when the shipped net does."""
    net, generator = Net("raw", 16, 5), np.random.default_rng(0)
    net.add(*(generator.normal(0, 0.3, layer.shape) for layer in net.layers))
    return Player(net)


def board_with(mine, theirs):
    board = np.zeros(CELLS, np.int8)
    for side, counts in ((0, mine), (THEIRS, theirs)):
        board[[side + point for point in counts]] = list(counts.values())
        board[side + OFF] = CHECKERS - sum(counts.values())
    return board


class Table:
    """The server, as the page talks to it."""

    def __init__(self, player, seed=0, **options):
        self.client = make_app(player, seed=seed, **options).test_client()

    @property
    def state(self):
        return self.client.get("/api/state").json

    def do(self, action, **body):
        response = self.client.post(f"/api/{action}", json=body)
        assert response.status_code == 200, response.json
        return response.json

    def refusal(self, action, status=400, **request):
        before = self.state
        response = self.client.post(f"/api/{action}", **(request or {"json": {}}))
        assert response.status_code == status and self.state == before
        return response.json["error"]

    def step(self):
        route = self.state["turn"]["routes"][0]
        return self.do("move", source=route["source"], target=route["target"])

    def finish_turn(self):
        while not self.state["turn"]["complete"]:
            self.step()
        return self.do("confirm")


@contextmanager
def serving(player, **options):
    server = make_server(player, **options)
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield server
    finally:
        server.shutdown()
        thread.join()


def test_the_higher_die_starts_with_both_dice(player):
    starters = set()
    for seed in range(8):
        state = Table(player, seed, plies=0).state
        persons, computers = (state["record"] or [state["turn"]])[0]["dice"]
        starters.add(persons > computers)
        if persons > computers:
            assert state["record"] == [] and state["position_id"] == START_ID
        else:
            assert state["position_id"] == player.choose(START_ID, persons, computers)
    assert starters == {True, False}


def test_a_seed_fixes_the_dice_and_each_game_has_its_own(player):
    def rolls(seed):
        table = Table(player, seed, position_id=START_ID)
        return [tuple(table.do("new")["turn"]["dice"]) for _ in range(10)]

    assert rolls(3) == rolls(3) != rolls(4)
    assert len(set(rolls(3))) > 1
    assert rolls(None) != rolls(None)


@pytest.mark.parametrize("dice", [(6, 5), (2, 1), (4, 4)])
@pytest.mark.parametrize(
    "board",
    [board_with(START, START), board_with({BAR: 1, 9: 1}, {1: 1, 5: 2, 22: 1}), board_with({7: 1, 4: 2}, {23: 1})],
)
def test_clicks_reach_exactly_the_legal_moves(board, dice):
    def ends(turn):
        return set().union(*map(ends, routes(turn).values())) or {turn.result_id}

    assert ends(Turn(board, *dice)) == set(legal_moves(id_of(board), *dice))


def test_a_route_takes_several_dice_and_does_not_hit_in_passing():
    found = routes(Turn(board_with({13: 1, 2: 1}, {18: 1}), 6, 3))
    assert set(found) == {(13, 7), (13, 10), (13, 4)}
    assert [step.target for step in found[13, 4].steps] == [10, 4]
    assert found[13, 7].board[THEIRS + BAR] == 1


@pytest.mark.parametrize(
    ("mine", "theirs", "dice", "move", "reason"),
    [
        (START, START, (3, 1), (7, 4), "no checker on point 7"),
        (START, START, (3, 1), (13, 12), "the computer holds point 12"),
        (START, START, (3, 1), (13, 7), "distance of 6, and you have 3-1"),
        (START, START, (3, 1), (8, 11), "from higher points to lower"),
        (START, START, (6, 1), (6, OFF), "all your checkers are in your home"),
        (START, START, (5, 5), (24, 19), "no legal move with 5-5-5-5 starts from point 24"),
        ({BAR: 1, 13: 2}, START, (3, 1), (13, 10), "enter from the bar first"),
        ({BAR: 2, 13: 2}, START, (3, 1), (BAR, 21), "enter all your checkers"),
        ({BAR: 1}, START, (6, 6), (BAR, 19), "no legal move with this roll"),
        ({6: 1, 5: 1}, {1: 1}, (2, 1), (6, OFF), "cannot bear off from point 6 with 2-1"),
        ({24: 1}, {12: 2}, (6, 5), (24, 19), "the larger"),
        ({24: 1, 8: 1}, {7: 2}, (3, 3), (24, 15), "from point 24 to point 15 is blocked"),
    ],
)
def test_an_illegal_move_is_explained(mine, theirs, dice, move, reason):
    turn = Turn(board_with(mine, theirs), *dice)
    assert move not in routes(turn)
    assert reason in why_illegal(turn, *move)


def test_a_refused_request_says_why_and_changes_nothing(player):
    table = Table(player, position_id=START_ID)
    assert table.refusal("move", json={"source": 7, "target": 4}) == "illegal move: you have no checker on point 7"
    assert "not complete" in table.refusal("confirm")
    assert "nothing to undo" in table.refusal("undo")
    table.step()
    assert "no legal move leads to" in table.refusal("play", json={"position_id": START_ID})
    assert "not a Position ID" in table.refusal("play", json={"position_id": "?"})
    assert "position_id must be" in table.refusal("play")
    for source in (None, "13", 13.0, True, -1, 26, [13]):
        assert "source must be a whole number" in table.refusal("move", json={"source": source, "target": 7})
    for text in ("", "{", "[]", "[" * 1000):
        assert "JSON object" in table.refusal("undo", data=text, content_type="application/json")
    assert "exceeds" in table.refusal("undo", 413, json={"padding": " " * 2000})
    assert "not found" in table.refusal("resign", 404)


def test_other_sites_cannot_drive_or_read_the_game(player):
    table = Table(player)
    assert "application/json" in table.refusal("new", 415, data="{}", content_type="text/plain")
    assert "not trusted" in table.refusal("new", json={}, headers={"Host": "other.example"})
    assert table.client.get("/api/state", headers={"Host": "other.example"}).status_code == 400
    assert table.client.get("/api/new").status_code == 405


def test_undo_takes_back_steps_then_turns_and_the_same_dice_come_again(player):
    table = Table(player, position_id=START_ID)
    first = table.state
    assert table.step()["checkers"] != first["checkers"]
    assert table.do("undo") == first
    second = table.finish_turn()
    assert [played["side"] for played in second["record"]] == ["person", "computer"]
    table.step()
    assert table.do("undo") == second
    assert table.do("undo") == first
    assert table.finish_turn() == second


@pytest.mark.parametrize("plies", [0, 1])
def test_a_move_loses_what_the_player_says_and_the_first_hint_loses_nothing(player, plies):
    table = Table(player, position_id=START_ID, plies=plies)
    dice = table.state["turn"]["dice"]
    worst = player.rank(START_ID, *dice)[-1].position_id
    ranked = player.rank(START_ID, *dice, plies, include=worst)
    lost = ranked[0].equity - next(move.equity for move in ranked if move.position_id == worst)
    table.do("play", position_id=worst)
    state = table.do("confirm")
    assert state["lost"] == state["record"][0]["lost"] == lost > 0
    assert state["record"][0]["better"] == ranked[0].notation
    assert state["position_id"] == player.choose(worst, *state["record"][1]["dice"], plies)

    table.step()
    hint = table.do("hints")["hints"][0]
    assert table.do("play", position_id=hint["position_id"])["turn"]["notation"] == hint["notation"]
    state = table.do("confirm")
    assert (state["record"][2]["lost"], state["record"][2]["better"], state["lost"]) == (0, None, lost)


def test_either_side_passes_against_a_closed_board(player):
    shut_out = board_with({BAR: 1}, dict.fromkeys(range(1, 7), 2) | {24: 3})
    table = Table(player, position_id=id_of(shut_out))
    assert table.state["turn"]["complete"] and table.do("hints")["hints"] == []
    passed = table.do("confirm")["record"][0]
    assert (passed["notation"], passed["lost"]) == ("", None)

    table = Table(player, position_id=id_of(turned(shut_out)))
    while not table.state["turn"]["complete"]:
        route = max(table.state["turn"]["routes"], key=lambda route: route["source"])
        table.do("move", source=route["source"], target=route["target"])
    state = table.do("confirm")
    assert state["record"][1]["steps"] == [] and state["checkers"]["computer"][BAR] == 1


@pytest.mark.parametrize(
    ("mine", "theirs", "points"),
    [
        ({1: 1}, {6: 14}, 1),
        ({1: 1}, {6: 15}, 2),
        ({1: 1}, {6: 14, BAR: 1}, 3),
        ({6: 14}, {1: 1}, -1),
        ({13: 15}, {1: 1}, -2),
        ({23: 15}, {1: 1}, -3),
    ],
)
def test_games_are_scored_and_undo_takes_the_points_back(player, mine, theirs, points):
    def score(games):
        return {"person": games * max(points, 0), "computer": games * max(-points, 0)}

    table = Table(player, position_id=id_of(board_with(mine, theirs)))
    state = table.finish_turn()
    assert (state["points"], state["turn"], state["score"]) == (points, None, score(1))
    assert "game is over" in table.refusal("confirm") and "game is over" in table.refusal("hints")
    table.do("new")
    assert table.finish_turn()["score"] == score(2)
    assert table.do("undo")["score"] == score(1)
    assert table.do("new")["score"] == score(1)


def test_the_server_is_local_and_refuses_unusable_options(player):
    with serving(player) as server:
        assert server.socket.getsockname() == ("127.0.0.1", server.port)
        with pytest.raises(InputError, match=f"cannot serve on port {server.port}"):
            make_server(player, port=server.port)
    finished = id_of(board_with({6: 1}, {}))
    for options, message in [
        ({"port": 70000}, "port must be"),
        ({"plies": 2}, "plies must be"),
        ({"seed": -1}, "seed must be"),
        ({"position_id": finished}, "already over"),
    ]:
        with pytest.raises(InputError, match=message):
            make_server(player, **options)


class Page:
    """The board in a browser, worked by the mouse and the keyboard alone."""

    _WHEN_IDLE = """
        const [selector, done] = arguments;
        const read = (element) => {
            const { x, y, width, height } = element.getBoundingClientRect();
            return { x: x + width / 2, y: y + height / 2, text: element.textContent, shown: width > 0 };
        };
        const poll = () => document.body.ariaBusy === "true"
            ? setTimeout(poll, 2)
            : done([...document.querySelectorAll(selector)].map(read).filter((found) => found.shown));
        poll();
    """

    def __init__(self, driver):
        self.driver = driver

    def find(self, selector):
        return self.driver.execute_async_script(self._WHEN_IDLE, selector)

    def text(self, selector):
        return " ".join(found["text"] for found in self.find(selector))

    def click(self, selector, index=0):
        found = self.find(selector)[index]
        # Mouse events at a screen position, at a fraction of the cost of WebDriver's own click.
        for kind in ("mousePressed", "mouseReleased"):
            event = {"type": kind, "x": found["x"], "y": found["y"], "button": "left", "clickCount": 1}
            self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)

    def press(self, key):
        self.find("body")
        self.driver.switch_to.active_element.send_keys(key)


def test_a_whole_game_in_the_browser(player, capfd):
    # With this seed the person starts, and the game is a short one.
    with serving(player, seed=31) as server, chromium(960, 640) as driver:
        driver.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-reduced-motion", "value": "reduce"}]}
        )
        driver.get(f"http://127.0.0.1:{server.port}/")
        page = Page(driver)
        assert page.text("#position-id") == START_ID and "you start" in page.text("#reply")
        assert len(page.find(".checker")) == 2 * CHECKERS and not page.find("#banner")

        page.click('[data-place="13"]')
        page.click('[data-place="12"]')
        assert page.text("#error") == "Illegal move: the computer holds point 12."
        [refused] = console_errors(driver)
        assert "/api/move" in refused and "400" in refused

        page.press("h")
        best = page.find(".hint .notation")[0]["text"]
        page.click(".hint")
        assert best in page.text("#status") and len(page.find(".die.used")) == 2
        page.press("\n")
        assert page.text("#record .loss") == "best" and page.find(".arrived") and not page.find(".hint")
        before = page.text("main")
        driver.refresh()
        assert page.text("main") == before
        page.click("#new")
        page.click("#keep")
        assert page.text("main") == before
        page.click("#undo")
        assert page.text("#position-id") == START_ID and not page.find("#record li")

        for turns in itertools.count(1):
            while page.find(".place.movable"):
                page.click(".place.movable", -1)
                page.click(".place.target")
            page.click("#confirm")
            if page.find("#banner"):
                break
            assert turns < 100

        assert len(page.find("#record li.person")) == turns
        winner = "person" if page.text("#result").startswith("You win") else "computer"
        assert len(page.find(f".slab.{winner}")) == CHECKERS and page.text(f"#{winner}-pips") == "0 pips"
        points = page.text("#summary")[0]
        resize(driver, 380, 700)
        assert driver.execute_script("return document.documentElement.scrollWidth") <= 380
        page.click("#again")
        assert not page.find("#banner, .slab") and page.text(f"#{winner}-score") == points != "0"
        assert console_errors(driver) == []
    assert capfd.readouterr().err == ""
