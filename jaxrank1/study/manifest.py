"""The record in a study's folder: the study, what was settled at its start, and its parts."""

import dataclasses
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jaxrank1.atomic import replacing
from jaxrank1.study.scenarios import Scenario, Study

FORMAT_VERSION = 2
"""Version 1 lacks some keys of a scenario, whose defaults say what it did."""
MANIFEST = "_manifest.json"  # Readers of Parquet folders skip names that start with "_".
MAX_PARTS = 1_000_000

_FORMAT = "jaxrank1 study"


@dataclasses.dataclass(frozen=True)
class Plan:
    """What the first run settles for a scenario, and every later one keeps. Lists follow `n`."""

    dtype: str
    part_size: int
    batch_size: int | None
    """How many consecutive replicates are computed together, where that could matter."""
    seeds: list[int]
    true_pi: list[float]
    true_pi_certified: list[bool]


class Part(NamedTuple):
    """Consecutive replicates of one scenario at one sample size, which make one file."""

    scenario: int
    size: int
    """A position in the scenario's `n`."""
    first: int
    rows: int

    @property
    def name(self) -> str:
        return f"part-{self.scenario:04}-{self.size:04}-{self.first:010}.parquet"


@dataclasses.dataclass(frozen=True)
class Manifest:
    id: str
    """Every part carries it."""
    study: Study
    plans: tuple[Plan, ...]
    software: list[dict[str, str]]
    """Each different set of versions and hardware that has worked on the study."""

    def __post_init__(self) -> None:
        pairs = zip(self.study.scenarios, self.plans, strict=True)
        count = sum(len(x.n) * -(-x.replicates // plan.part_size) for x, plan in pairs)
        if count > MAX_PARTS:
            raise ValueError(
                f"The study would take {count:,} files, past the limit of {MAX_PARTS:,}. "
                "Start it with a larger part_size."
            )

    def parts(self) -> Iterator[Part]:
        for number, scenario in enumerate(self.study.scenarios):
            for size in range(len(scenario.n)):
                yield from self.parts_of(number, size)

    def parts_of(self, scenario: int, size: int) -> Iterator[Part]:
        total, step = self.study.scenarios[scenario].replicates, self.plans[scenario].part_size
        for first in range(0, total, step):
            yield Part(scenario, size, first, min(step, total - first))

    def write(self, folder: Path) -> None:
        record = {"format": _FORMAT, "format_version": FORMAT_VERSION, **dataclasses.asdict(self)}
        lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items())
        with replacing(folder / MANIFEST) as path:
            path.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / MANIFEST
        if not path.is_file():
            problem = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
            raise ValueError(f"{folder} holds no study: {problem}.")
        try:
            record = json.loads(path.read_bytes())
            if record["format"] != _FORMAT:
                raise ValueError(f"its format is {record['format']!r}")
            if (version := record["format_version"]) <= FORMAT_VERSION:
                return cls._from(record)
        except (ValueError, KeyError, TypeError, ZeroDivisionError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{path} is damaged, or is not that of a study: {cause}.") from None
        raise ValueError(
            f"{folder} holds a study in format version {version}, and this jaxrank1 reads up to "
            f"version {FORMAT_VERSION}. Upgrade jaxrank1."
        )

    @classmethod
    def _from(cls, record: dict[str, Any]) -> "Manifest":
        scenarios = tuple(Scenario(**fields) for fields in record["study"]["scenarios"])
        plans = tuple(Plan(**fields) for fields in record["plans"])
        study = Study(record["study"]["seed"], scenarios)
        return cls(record["id"], study, plans, record["software"])
