"""What `reproduce` returns, and what it keeps of each experiment."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from upslope.experiments.finding import Check
from upslope.results.records import jsonable


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """One experiment's NAME.json. The verdict is `failed` if it raised, and `error` then says what."""

    name: str
    title: str
    verdict: Literal["positive", "negative", "failed"]
    seed: int
    seconds: float
    error: str | None = None
    checks: list[Check] = field(default_factory=list)
    data: dict[str, Any] = field(default_factory=dict, repr=False)

    def to_json(self) -> dict[str, Any]:
        return jsonable(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Outcome":
        return replace(cls(**saved), checks=[Check(**check) for check in saved["checks"]])


@dataclass(frozen=True)
class Reproduction:
    experiments: dict[str, Outcome]
    index: Path
    seconds: float

    @property
    def holds(self) -> bool:
        return all(outcome.verdict == "positive" for outcome in self.experiments.values())

    def to_json(self) -> dict[str, Any]:
        outcomes = [outcome.to_json() for outcome in self.experiments.values()]
        return {"holds": self.holds, "seconds": self.seconds, "index": str(self.index), "experiments": outcomes}
