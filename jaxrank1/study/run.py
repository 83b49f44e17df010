"""`run_study`: compute whatever a study's folder still lacks."""

import contextlib
import dataclasses
import itertools
import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from jaxrank1.messages import option
from jaxrank1.runtime.run import Run
from jaxrank1.study.folder import claimed
from jaxrank1.study.hosts import Cluster
from jaxrank1.study.manifest import Manifest, Part
from jaxrank1.study.parts import store_part
from jaxrank1.study.reading import Source, read_study
from jaxrank1.study.replicates import Replicates
from jaxrank1.study.scenarios import Study
from jaxrank1.study.team import Team


@dataclasses.dataclass(frozen=True)
class StudyRun:
    """A finished study.

    Attributes:
        folder, rows: Where it is stored, and how many rows it has.
        computed: How many of them this run computed, in all its processes.
        process_id: This process's number.
    """

    folder: Path
    rows: int
    computed: int
    process_id: int = 0


def run_study(
    study: Source,
    out: str | os.PathLike[str],
    *,
    distributed: bool = False,
    coordinator_address: str | None = None,
    num_processes: int | None = None,
    process_id: int | None = None,
    local_device_ids: Sequence[int] | None = None,
    heartbeat_timeout_seconds: int | None = None,
    progress: bool | None = None,
) -> StudyRun:
    """Run a Monte Carlo study, or carry on with it from the parts that are already in `out`.

    `pandas.read_parquet(out)` then has a row for each replicate and each of its analyses, and
    `summarize_study(out)` sums them up. The rows don't depend on interruptions, or on the number of
    devices and processes.

    Args:
        study: A TOML file, or a dict with the same keys.
        out: A folder that is new or empty, or that holds this study or a smaller one, which is
            then extended with the further replicates, sample sizes and scenarios.
        distributed: Share the work among the processes of a `jax.distributed` job, each of which
            makes this call before any other use of JAX. They must all see the same `out`.
        coordinator_address, num_processes, process_id: As in `jax.distributed.initialize`. Those
            left out come from Slurm, Open MPI or the TPU pod. Process 0 listens on that address.
        local_device_ids: The GPUs that this process may use.
        heartbeat_timeout_seconds: How long a silent process is waited for. JAX's default is 100.
        progress: Whether to show a bar. By default, long runs on a terminal do.

    Returns:
        A `StudyRun`, once the study is finished.

    Raises:
        ValueError: For a fault in the study, before any work, or a folder that holds other files.

    Example:
        >>> scenario = {"name": "tied", "table": [[4, 1], [1, 4]], "n": [20, 200]}
        >>> jaxrank1.run_study({"seed": 1, "replicates": 500, "scenario": scenario}, "results").rows
        1000
    """
    cluster = (
        coordinator_address,
        num_processes,
        process_id,
        local_device_ids,
        heartbeat_timeout_seconds,
    )
    if not distributed and any(setting is not None for setting in cluster):
        raise ValueError(
            f"The settings of a cluster have no effect without {option('distributed', True)}."
        )
    wanted, folder = read_study(study), Path(out).expanduser()
    team = Cluster(*cluster).join(folder) if distributed else Team()
    with team.failing_together(), contextlib.ExitStack() as claim:
        if team.leads:
            manifest, missing = claim.enter_context(claimed(folder, wanted))
            names = set(missing)
            team.announce("missing", "".join("01"[part in names] for part in manifest.parts()))
        else:
            manifest, missing = _follow(team, folder, wanted)
        share = missing[team.number :: team.count]
        replicates = sum(part.replicates for part in share)
        with Run.of_call(replicates, progress if team.leads else False) as run:
            _compute(folder, manifest, share, team, run)
        team.finish()
    return StudyRun(folder, wanted.rows, sum(map(manifest.rows, missing)), team.number)


def _follow(team: Team, folder: Path, study: Study) -> tuple[Manifest, list[Part]]:
    """The first process's list of parts, once this one is sure to have its study and folder."""
    flags = team.announce("missing", None)
    try:
        manifest = Manifest.read(folder)
    except ValueError as error:
        raise ValueError(f"{error} All processes must share the output folder.") from None
    with contextlib.suppress(ValueError):
        if study.extending(manifest.study) == manifest.study:
            return manifest, list(itertools.compress(manifest.parts(), map(int, flags)))
    raise ValueError("The processes were given different studies.")


def _compute(folder: Path, manifest: Manifest, parts: list[Part], team: Team, run: Run) -> None:
    """Write each part while the next is computed. An interruption lets that write finish."""
    # Sample sizes take turns, so that an unfinished study already says something of each.
    parts = sorted(parts, key=lambda part: (part.scenario, part.first))
    writing: Future[None] | None = None
    with ThreadPoolExecutor(1) as writer:
        for number, own in itertools.groupby(parts, lambda part: part.scenario):
            plan = manifest.plans[number]
            replicates = Replicates(manifest.study.scenarios[number], plan.seeds, plan.dtype)
            for part in own:
                team.check()
                numbers = range(part.first, part.first + part.replicates)
                values = replicates.compute(part.size, numbers, plan.batch_size, run)
                if writing:
                    writing.result()
                writing = writer.submit(store_part, folder, manifest, part, values)
        if writing:
            writing.result()
