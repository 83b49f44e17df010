"""What a study asks for, with every file read and every default filled in."""

import dataclasses
import hashlib
import json
from typing import Any

from jaxrank1.messages import listing, quote
from jaxrank1.models.options import ModelOptions
from jaxrank1.options import Alternative, Fixed, Interval, Method


@dataclasses.dataclass(frozen=True)
class Scenario:
    """Plain JSON values. Stored studies rely on these names, and on the defaults of later ones."""

    name: str
    table: list[Any]
    n: list[int]
    replicates: int
    fixed: Fixed = "total"
    free: list[list[bool]] | None = None
    groups: list[list[int]] | None = None
    given: list[int] = dataclasses.field(default_factory=list)
    method: Method = "auto"
    dtype: str | None = None
    interval: Interval | None = None
    confidence_level: float = 0.95
    alternative: Alternative = "two-sided"
    test: bool = False
    significance_level: float = 0.05
    n_resamples: int = 9999
    part_size: int | None = None
    model: Any = "independence"
    scores: list[Any] | None = None

    @property
    def model_options(self) -> ModelOptions:
        return ModelOptions(self.model, self.scores, self.free, self.groups, self.given)


@dataclasses.dataclass(frozen=True)
class Study:
    seed: int
    scenarios: tuple[Scenario, ...]

    @property
    def rows(self) -> int:
        return sum(scenario.replicates * len(scenario.n) for scenario in self.scenarios)

    @property
    def fingerprint(self) -> str:
        """The same for studies that differ only in their numbers of replicates."""
        scenarios = [vars(scenario) | {"replicates": None} for scenario in self.scenarios]
        return _digest([self.seed, scenarios])[:32]

    def seed_of(self, scenario: Scenario, n: int) -> int:
        """A stream for each name and size, which the rest of the study has no part in."""
        return int(_digest([self.seed, scenario.name, n])[:13], 16)

    def departure_from(self, stored: "Study") -> str | None:
        """Why this study is neither `stored` nor an extension of it, if it is not."""
        if self.seed != stored.seed:
            return f"its seed is {stored.seed}, not {self.seed}"
        names = [scenario.name for scenario in stored.scenarios]
        if names != [scenario.name for scenario in self.scenarios]:
            return f"its scenarios are {listing(names)}"
        for old, new in zip(stored.scenarios, self.scenarios, strict=True):
            subject = f"its scenario {quote(old.name)}"
            for key, value in vars(old).items():
                if key != "replicates" and value != getattr(new, key):
                    if key in ("table", "free", "model") or value is None:
                        return f"{subject} differs in {key}"
                    return f"{subject} has {key} = {json.dumps(value)}"
            if new.replicates < old.replicates:
                return f"{subject} has {old.replicates:,} replicates, which can only be raised"
        return None


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
