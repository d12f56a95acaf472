"""What "more is better" refers to."""

import dataclasses
from dataclasses import dataclass
from typing import Self

from upslope.core.errors import require
from upslope.core.layout import NUMBERS


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Judged:
    episodic: bool
    discount: float | None = None
    averaged: bool = False  # an episodic problem judged by its long-run rate

    @property
    def objective(self) -> str:
        if self.discount is not None:
            return "discounted"
        return "total" if self.episodic and not self.averaged else "average"

    def with_objective(self, discount: float | None = None, average: bool = False) -> Self:
        require(discount is None or not average, "choose a discount or the average, not both")
        if average:
            return dataclasses.replace(self, discount=None, averaged=True)
        if discount is None:
            return self
        require(isinstance(discount, NUMBERS) and 0 <= discount <= 1, f"discount must be from 0 to 1, not {discount!r}")
        return dataclasses.replace(self, discount=float(discount) if discount < 1 else None, averaged=False)
