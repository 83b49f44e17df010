"""What a study asks for, with every file read and every default filled in."""

import dataclasses
import hashlib
import itertools
import json
from typing import Any, NamedTuple

from jaxrank1.inference.intervals.request import Request
from jaxrank1.inference.model_list import MODEL_KEYS, model_name
from jaxrank1.messages import listing, quote
from jaxrank1.models.options import ModelOptions
from jaxrank1.options import Alternative, Fixed, Interval, Method, StatisticName, listed


class Analysis(NamedTuple):
    """One of the ways in which a scenario treats each sample. It makes one row."""

    model: str
    method: Method
    interval: Interval | None
    confidence_level: float | None


@dataclasses.dataclass(frozen=True)
class Scenario:
    """Plain JSON values. Stored studies rely on these names, and on the defaults of later ones.

    A key that may list several values holds a list only if there are several.
    """

    name: str
    table: list[Any]
    n: list[int]
    replicates: int
    fixed: Fixed = "total"
    free: list[list[bool]] | None = None
    groups: list[list[int]] | None = None
    given: list[int] = dataclasses.field(default_factory=list)
    method: Method | list[Method] = "auto"
    dtype: str | None = None
    interval: Interval | list[Interval] | None = None
    confidence_level: float | list[float] = 0.95
    alternative: Alternative = "two-sided"
    test: bool = False
    significance_level: float | list[float] = 0.05
    n_resamples: int = 9999
    part_size: int | None = None
    model: Any = "independence"
    """Each of several is a dict, with a name and its own `MODEL_KEYS`."""
    scores: list[Any] | None = None
    statistics: list[StatisticName] = dataclasses.field(default_factory=list)

    @property
    def models(self) -> dict[str, ModelOptions]:
        own = {key: getattr(self, key) for key in MODEL_KEYS}
        several = isinstance(self.model, list)
        entries: list[Any] = self.model if several else [own | {"name": stored_name(own)}]
        return {
            entry["name"]: ModelOptions(**{key: entry[key] for key in MODEL_KEYS if key in entry})
            for entry in entries
        }

    @property
    def analyses(self) -> list[Analysis]:
        """In the order of a replicate's rows."""
        levels = listed(self.confidence_level if self.interval else None)
        choices = self.models, listed(self.method), listed(self.interval), levels
        return [Analysis(*choice) for choice in itertools.product(*choices)]

    @property
    def requests(self) -> list[Request]:
        """The intervals of each model and method, in the same order."""
        pairs = itertools.product(listed(self.interval), listed(self.confidence_level))
        return [Request.checked(*x, self.alternative) for x in pairs if self.interval is not None]

    @property
    def columns(self) -> list[str]:
        """Those of its numbers that it has besides `pi`."""
        interval = ["low", "high", "adjusted_pi"] if self.interval else []
        return interval + ["pvalue"] * self.test + list(self.statistics)

    @property
    def essence(self) -> dict[str, Any]:
        """All that an extension must leave as it is."""
        return {key: value for key, value in vars(self).items() if key not in ("n", "replicates")}

    def extending(self, stored: "Scenario") -> "Scenario":
        """Itself, with the stored sizes first. Raises ValueError if it is no extension."""
        subject = f"its scenario {quote(stored.name)}"
        for key, value in stored.essence.items():
            if value != getattr(self, key):
                if key in ("table", "free", "model") or value is None:
                    raise ValueError(f"{subject} differs in {key}")
                raise ValueError(f"{subject} has {key} = {json.dumps(value)}")
        if not set(stored.n) <= set(self.n):
            raise ValueError(f"{subject} has n = {stored.n}, to which sizes can only be added")
        if self.replicates < stored.replicates:
            raise ValueError(
                f"{subject} has {stored.replicates:,} replicates, which can only be raised"
            )
        return dataclasses.replace(self, n=list(dict.fromkeys(stored.n + self.n)))


@dataclasses.dataclass(frozen=True)
class Study:
    seed: int
    scenarios: tuple[Scenario, ...]

    @property
    def rows(self) -> int:
        return sum(x.replicates * len(x.n) * len(x.analyses) for x in self.scenarios)

    @property
    def compared(self) -> list[str]:
        """The keys of an `Analysis` in which some scenario lists several values."""
        keys = Analysis._fields
        return [k for k in keys if any(isinstance(getattr(x, k), list) for x in self.scenarios)]

    def seed_of(self, scenario: Scenario, n: int) -> int:
        """A stream for each name and size, which the rest of the study has no part in."""
        return int(digest([self.seed, scenario.name, n])[:13], 16)

    def extending(self, stored: "Study") -> "Study":
        """Itself, with what is stored first, so that no part changes its name.

        Raises ValueError with the reason, if it is neither `stored` nor an extension of it.
        """
        if self.seed != stored.seed:
            raise ValueError(f"its seed is {stored.seed}, not {self.seed}")
        own = {scenario.name: scenario for scenario in self.scenarios}
        names = [scenario.name for scenario in stored.scenarios]
        if lost := [name for name in names if name not in own]:
            raise ValueError(f"its scenarios are {listing(names)}, and {quote(lost[0])} must stay")
        kept = [own.pop(scenario.name).extending(scenario) for scenario in stored.scenarios]
        return Study(self.seed, (*kept, *own.values()))


def stored_name(stored: dict[str, Any]) -> str:
    """What a model is called unless the study names it."""
    return model_name({"model": "independence", **stored, "given": ()})


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
