"""A result's figures in the problem's own terms: rewards, or costs."""

import math
from collections.abc import Sequence
from typing import Any

from upslope.results.status import Status

_COST_BOUND = (
    "the problem is partly observed, so this optimum, which sees the whole state, is only a lower bound on what a "
    "policy must pay"
)


def number(value: float, interval: tuple[float, float] | None = None, sign: str = "") -> str:
    """Enough digits to show what the interval resolves."""
    width = interval[1] - interval[0] if interval else 0.0
    resolved = 0 < width < math.inf and 0 < abs(value) < math.inf
    digits = 2 + math.ceil(math.log10(abs(value) / width)) if resolved else 7
    whole_digits = len(f"{abs(value):.0f}") if abs(value) < 1e15 else 0
    return f"{value:{sign}.{max(whole_digits, min(8, max(3, digits)))}g}"


def figure(value: float, interval: tuple[float, float], sign: str = "") -> str:
    if not math.isfinite(interval[0]):
        return "unknown" if math.isnan(value) else f"unknown (last seen at {number(value, sign=sign)})"
    return "{}  [{}, {}]".format(*(number(shown, interval, sign) for shown in (value, *interval)))


class Wording:
    def __init__(self, problem: Any) -> None:
        from upslope.model.table import Model  # Late, so that --help stays quick.
        from upslope.problem.world import Foreign

        model = problem if isinstance(problem, Model) else None
        self.costs, self.source = bool(model and model.costs), model.source if model else None
        self.table = model if model and model.spaces.offers else None
        self._is_foreign = isinstance(problem, Foreign)
        self.noun = "cost" if self.costs else "reward"

    def shown(self, reward: Any) -> Any:
        return 0.0 - reward if self.costs else reward

    def shown_interval(self, interval: tuple[float, float]) -> tuple[float, float]:
        return (self.shown(interval[1]), self.shown(interval[0])) if self.costs else interval

    def objective(self, result: Any) -> str:
        return {
            "average": f"long-run average {self.noun}",
            "total": f"total {self.noun} an episode",
            "discounted": f"{self.noun} from the start, discounted by {result.discount}",
        }[result.objective]

    def objective_rows(self, result: Any) -> list[list[str]]:
        claim = {0.95: ", with 95% intervals", 1.0: ", with proven bounds"}.get(result.coverage, "")
        rows = [["objective", self.objective(result) + claim]]
        if self.source and self.source.discount in (None, 1) and result.objective == "average":
            why = "gives no discount" if self.source.discount is None else "has discount 1"
            rows.append(["", f"the file {why}, so the average is used; --discount G overrides that"])
        if self._is_foreign and result.coverage == 1:
            rows.append(["", "these figures are from the environment's table, and leave out any time limit"])
        return rows + self._table_rows()

    def _table_rows(self) -> list[list[str]]:
        """What a slip in a table would change in silence."""
        if not self.table:
            return []
        labels, unread = self.table.state_labels, self.table.unread
        ended = [labels[state] for state in self.table.terminal.nonzero()[0]]
        rows = [["start", labels[self.table.start.argmax()]]]
        rows += [["terminal states", _listed(ended, 30)]] if ended else []
        return rows + ([["columns not read", _listed(unread)]] if unread else [])

    def score_rows(self, result: Any) -> list[list[str]]:
        own = [
            self.noun,
            figure(self.shown(result.reward), self.shown_interval(result.interval)),
            *_gain(result, "saving" if self.costs else "gain"),
        ]
        measures = (
            [name, figure(m.value, m.interval) + " never varied" * (m.status is Status.NO_VARIATION), *_gain(m, "gain")]
            for name, m in result.measures.items()
        )
        return [own, *measures]

    def space_rows(self, checkup: Any) -> list[list[str]]:
        if self.table:
            return [["states", _listed(self.table.state_labels)]]
        if not self.source:
            return [["state", ", ".join(checkup.state)], ["observation", ", ".join(checkup.observation)]]
        return [
            [heading, _listed(names) if names else "the state"]
            for heading, names in (("states", self.source.states), ("observations", self.source.observations))
        ]

    def optimum_row(self, result: Any) -> list[str]:
        bound, verb, side = ("lower", "costs", "above") if self.costs else ("upper", "earns", "below")
        gap = "" if result.gap is None else f", {result.gap:.2%} {side} it"
        return [
            f"{bound} bound" if result.optimum_is_bound else "optimum",
            f"{self.shown(result.optimum):.7g}; this policy {verb} exactly {self.shown(result.exact_reward):.7g}{gap}",
        ]

    def status_row(self, result: Any) -> list[str]:
        if self.costs and result.status is Status.UPPER_BOUND:
            return ["status", f"lower bound: {_COST_BOUND}"]
        return ["status", f"{result.status}: {result.status.message.replace('reward', self.noun)}"]


def _listed(names: Sequence[str], most: int = 12) -> str:
    shown = [f'"{name}"' if "," in name else name for name in names[:most]]
    return ", ".join(shown) + f", ... ({len(names):,} in all)" * (len(names) > most)


def _gain(result: Any, word: str) -> list[str]:
    return [] if result.gain is None else [f"{word} {figure(result.gain, result.gain_interval, '+')}"]
