"""Gradients from a problem's model, for ascent without noise."""

from collections.abc import Iterator

from upslope.core.arrays import Floats
from upslope.core.errors import NoAnswerError, require
from upslope.core.layout import NUMBERS
from upslope.exact.chains import Markov, continuing
from upslope.exact.enumeration import model_of
from upslope.exact.gradients import Softmax, pair_slopes
from upslope.exact.product import Product
from upslope.model.table import Model
from upslope.policy.base import Policy
from upslope.policy.controller import ControllerPolicy
from upslope.problem.world import World
from upslope.results.records import Gradient
from upslope.simulation.group import Diverged
from upslope.simulation.meter import Meter
from upslope.training.session import Iterate

_TOLERANCE = 1e-3  # of the improvement so far
_LEAST_ITERATIONS = 12


class Exact:
    """An oracle of ∇η, or with a β of ∇_βη."""

    def __init__(
        self,
        world: World,
        policy: Policy,
        beta: float | None,
        meter: Meter,
        max_states: int | None = None,
        model: Model | None = None,
    ) -> None:
        require(
            beta is None
            or (isinstance(beta, NUMBERS) and (0 <= beta < 1 or (beta == 1 and world.objective != "average"))),
            f"beta must be from 0 to 1, and below 1 for a long-run average, not {beta!r}",
        )
        model = model or model_of(world, max_states, lambda *progress: meter.charge(0))
        self._model, self._beta, self._meter = continuing(model), None if beta is None else float(beta), meter
        self._answered = False
        self._softmax: Softmax | Product
        if isinstance(policy, ControllerPolicy):
            self._softmax = Product(model, policy)
            self._model = continuing(self._softmax.model)
        else:
            self._softmax = Softmax(self._model, policy, world.problem)

    def fresh(self, parameters: Floats) -> Gradient:
        self._meter.charge(0)
        try:
            markov = Markov(self._model, self._softmax.chances(parameters))
            gradient = self._softmax.gradient(parameters, pair_slopes(markov, self._beta))
            reward = markov.reward
        except NoAnswerError as error:
            if self._answered:  # The ascent went too far, and keeps its best policy.
                raise Diverged(str(error)) from None
            raise
        self._answered = True
        errors = 0.0 * abs(gradient)
        return Gradient(
            gradient=gradient, standard_error=errors, reward=reward, reward_error=0.0, steps=0, samples=gradient[None]
        )

    def common(self, parameters: Floats, stretch: int = 1) -> Gradient:
        return self.fresh(parameters)

    def sharpen(self) -> bool:
        return False


def until_level(iterates: Iterator[Iterate]) -> Iterator[Iterate]:
    """Ends when the later half of the run has added almost nothing. A softmax may climb forever, ever more slowly."""
    best: list[float] = []
    for iterate in iterates:
        yield iterate
        best.append(max([iterate.reward, *best[-1:]]))
        if len(best) >= _LEAST_ITERATIONS and best[-1] - best[len(best) // 2] <= _TOLERANCE * (best[-1] - best[0]):
            return
