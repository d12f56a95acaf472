"""Which panels a result gets. One that fails is left out with a note, and spares the rest."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from upslope.core.errors import UpslopeWarning, notice
from upslope.policy.controller import ControllerPolicy
from upslope.report.curves import learning_panel, mixing_panel, scores_panel
from upslope.report.drawing import Panel
from upslope.report.graph import graph_panel
from upslope.report.maps import MOST_MAPS, Played, map_panels
from upslope.report.occupancy import TITLE, exact_time, simulated_time
from upslope.report.tables import scores_of, words_of
from upslope.report.visits import visits_of, world_of_result
from upslope.results.records import Progress

_SIMULATED_SECONDS = 0.3  # for all the policies together
_MOST_GRAPHS = 2


@contextmanager
def sparing(what: str, notes: list[str]) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore", category=UpslopeWarning):  # The run has given these notices.
            yield
    except Exception as error:
        notes.append(f"{what} could not be drawn: {str(error) or type(error).__name__}")
        notice(notes[-1])


def players_of(result: Any) -> list[tuple[str, Any]]:
    """Each policy that is at hand, by name. The one that the result describes is last."""
    names = [name for name, _ in scores_of(result)]
    players = list(result.origin.recall()[1]) if result.origin else []
    if hasattr(getattr(result, "policy", None), "spaces"):
        players.append(result.policy)
    return list(zip(names[len(names) - len(players) :], players, strict=True))


def remembers(player: Any) -> bool:
    return isinstance(player, ControllerPolicy) and player.nodes > 1


def panels_of(result: Any, notes: list[str]) -> list[Panel]:
    words, scores, panels = words_of(result), scores_of(result), []
    history: Any = getattr(result, "history", ())
    if len(history) > 1 and isinstance(history[0], Progress):
        panels.append(learning_panel(result, words))
    if len(scores) > 1:
        panels.append(scores_panel(scores, words))
    panels += _policy_panels(result, notes)
    if hasattr(result, "mixing") and len(result.mixing.distances) > 1:
        panels.append(mixing_panel(result.mixing))
    return panels or [scores_panel(scores, words)]


def _policy_panels(result: Any, notes: list[str]) -> list[Panel]:
    players, world, plays = players_of(result), None, {}
    panels: list[Panel] = []
    if len(players) > MOST_MAPS:
        notes.append(f"Only the first policy and the last {MOST_MAPS - 1} are drawn.")
        players = [players[0], *players[1 - MOST_MAPS :]]
    players.reverse()
    with sparing("The policies", notes):
        world = world_of_result(result)
        if world is None and result.origin:
            notes.append("The problem did not survive pickling, so nothing was simulated for these figures.")
    for place, (name, player) in enumerate(players if world else ()):
        with sparing(name, notes):
            assert world
            plays[place] = Played(name, player, visits_of(world, player, _SIMULATED_SECONDS / len(players)))
    if world and (mapped := [play for play in plays.values() if not remembers(play.player)]):
        with sparing("The policy's map", notes):
            panels += map_panels(world, mapped)
    flows = getattr(result, "flows", result)
    fields = panels[0].fields if panels else ()
    with sparing(TITLE, notes):
        if hasattr(flows, "pair_flows"):
            panels.append(exact_time(flows, fields))
        elif world and 0 in plays:
            panels.append(simulated_time(world, plays[0], fields))
    for place in [place for place, (_, player) in enumerate(players) if remembers(player)][:_MOST_GRAPHS]:
        with sparing(players[place][0], notes):
            panels.append(graph_panel(*players[place], plays[place].visits if place in plays else None))
    return panels
