"""Any policy or rule on a model, for exact figures."""

from collections.abc import Callable
from typing import Any

from upslope.core.arrays import Array, Floats
from upslope.exact.induced import pair_chances
from upslope.exact.product import Product
from upslope.exact.solver import evaluate_chances, with_gains
from upslope.model.table import Model
from upslope.policy.controller import ControllerPolicy
from upslope.problem.world import World
from upslope.results.records import Evaluation
from upslope.simulation.choices import chooser_of


def chances_on(
    world: World, model: Model, player: Any, watcher: Callable[[], None] = lambda: None
) -> tuple[Model, Floats]:
    """The model on which a player has no memory, and its chance of each pair there."""
    if isinstance(player, ControllerPolicy):
        product = Product(model, player)
        return product.model, product.chances(player.parameters)
    chooser = chooser_of(world, player)

    def choose(observations: Floats, masks: Array) -> Floats:
        watcher()
        return chooser(observations, masks)

    return model, pair_chances(model, choose)


def score_exactly(world: World, model: Model, players: list[Any]) -> list[Evaluation]:
    """Each player's figures, with gains over the first."""
    first, *others = (evaluate_chances(*chances_on(world, model, player)) for player in players)
    return [first, *(with_gains(score, first) for score in others)]
