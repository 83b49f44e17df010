"""The record in a study's folder: the study, what has been settled for it, and its parts."""

import dataclasses
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from jaxrank1.atomic import replacing
from jaxrank1.study import version_1
from jaxrank1.study.plans import Plan, plan_scenario
from jaxrank1.study.scenarios import Scenario, Study, digest

FORMAT_VERSION = 2
MANIFEST = "_manifest.json"  # Readers of Parquet folders skip names that start with "_".
MAX_PARTS = 1_000_000

_FORMAT = "jaxrank1 study"


class Part(NamedTuple):
    """Consecutive replicates of one scenario at one sample size, which make one file."""

    scenario: int
    size: int
    """A position in the scenario's `n`."""
    first: int
    replicates: int

    @property
    def name(self) -> str:
        return f"part-{self.scenario:04}-{self.size:04}-{self.first:010}.parquet"


@dataclasses.dataclass(frozen=True)
class Manifest:
    study: Study
    """With its scenarios and their sizes in the order in which they were added."""
    plans: tuple[Plan, ...] = ()
    software: tuple[dict[str, str], ...] = ()
    """Each different set of versions and hardware that has worked on the study."""

    def extended(self, study: Study) -> "Manifest":
        """The manifest of `study`, which starts with this one's scenarios and sizes."""
        pairs = itertools.zip_longest(study.scenarios, self.plans)
        plans = tuple(plan_scenario(study, scenario, earlier) for scenario, earlier in pairs)
        planned = zip(study.scenarios, plans, strict=True)
        count = sum(len(x.n) * -(-x.replicates // plan.part_size) for x, plan in planned)
        if count > MAX_PARTS:
            raise ValueError(
                f"The study would take {count:,} files, past the limit of {MAX_PARTS:,}. "
                "Start it with a larger part_size."
            )
        return Manifest(study, plans, self.software)

    def parts(self) -> Iterator[Part]:
        for number, scenario in enumerate(self.study.scenarios):
            for size in range(len(scenario.n)):
                yield from self.parts_of(number, size)

    def parts_of(self, scenario: int, size: int) -> Iterator[Part]:
        total, step = self.study.scenarios[scenario].replicates, self.plans[scenario].part_size
        for first in range(0, total, step):
            yield Part(scenario, size, first, min(step, total - first))

    def rows(self, part: Part) -> int:
        return part.replicates * len(self.study.scenarios[part.scenario].analyses)

    def write(self, folder: Path) -> None:
        record = {"format": _FORMAT, "format_version": FORMAT_VERSION, **dataclasses.asdict(self)}
        record["checksum"] = digest(record)
        lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in record.items())
        with replacing(folder / MANIFEST) as path:
            path.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        """Raises ValueError for one that is absent, damaged, edited or of a later release."""
        path = folder / MANIFEST
        if not path.is_file():
            problem = f"it has no {MANIFEST}" if folder.is_dir() else "there is no such folder"
            raise ValueError(f"{folder} holds no study: {problem}.")
        try:
            record = json.loads(path.read_bytes())
            if record["format"] != _FORMAT:
                raise ValueError(f"its format is {record['format']!r}")
            if (version := record["format_version"]) <= FORMAT_VERSION:
                return cls._from(record, folder)
        except version_1.Edited as error:
            raise ValueError(
                f"{path} has been changed since jaxrank1 wrote it: {error}. Undo the change, or "
                "restore the file from a copy. To change a study, edit its TOML file."
            ) from None
        except (ValueError, LookupError, TypeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise ValueError(f"{path} is damaged, or is not that of a study: {cause}.") from None
        raise ValueError(
            f"{folder} holds a study in format version {version}, and this jaxrank1 reads up to "
            f"version {FORMAT_VERSION}. Upgrade jaxrank1."
        )

    @classmethod
    def _from(cls, record: dict[str, Any], folder: Path) -> "Manifest":
        is_old = record["format_version"] == 1
        if not is_old and record.pop("checksum") != digest(record):
            raise version_1.Edited("it doesn't match its checksum")
        scenarios = tuple(Scenario(**fields) for fields in record["study"]["scenarios"])
        study, software = Study(record["study"]["seed"], scenarios), tuple(record["software"])
        if not is_old:
            return cls(study, tuple(Plan(**fields) for fields in record["plans"]), software)
        manifest = cls(study, version_1.checked_plans(record, study), software)
        version_1.check_names(folder, {part.name for part in manifest.parts()})
        return manifest
