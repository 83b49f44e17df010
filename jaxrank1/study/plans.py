"""What is settled for a scenario when it first runs, and every later run keeps."""

import dataclasses
import math

import numpy as np

from jaxrank1.messages import quote
from jaxrank1.runtime.run import Run
from jaxrank1.study.reading import about
from jaxrank1.study.replicates import Replicates
from jaxrank1.study.scenarios import Scenario, Study, digest

# About ten seconds and half a second of one CPU core, whatever machine starts the study.
_PART_OPERATIONS, _BATCH_OPERATIONS = 5e10, 2.5e9
_MOST_PART_ROWS, _MOST_SEARCHED, _MOST_RESAMPLED = 2**19, 2**13, 2**8


@dataclasses.dataclass(frozen=True)
class Plan:
    """Its lists follow the scenario's `n`."""

    dtype: str
    part_size: int
    batch_size: int | None
    """How many consecutive replicates are computed together, where that could matter."""
    ids: list[str]
    """What ties the parts of each size to it."""
    seeds: list[int]
    true_pi: list[float]
    """For the first size under each model, then for the second, and so on."""
    true_pi_certified: list[bool]


def plan_scenario(study: Study, scenario: Scenario, earlier: Plan | None = None) -> Plan:
    """Find the true π of the sizes that are new. Refuses what the solvers or the sampler would."""
    sizes = scenario.n[len(earlier.seeds) if earlier else 0 :]
    if earlier and not sizes:
        return earlier
    seeds = [study.seed_of(scenario, n) for n in sizes]
    with about(f"Scenario {quote(scenario.name)}"), Run.of_call(len(sizes), None) as run:
        new = dataclasses.replace(scenario, n=sizes)
        replicates = Replicates(new, seeds, earlier.dtype if earlier else scenario.dtype)
        plan = earlier or Plan(replicates.dtype.name, *_sizes(new, replicates), [], [], [], [])
        truths = replicates.truths(run)
    return dataclasses.replace(
        plan,
        ids=plan.ids + [digest([study.seed, scenario.essence, n]) for n in sizes],
        seeds=plan.seeds + seeds,
        true_pi=plan.true_pi + np.ravel([x.pi for x in truths], "F").tolist(),
        true_pi_certified=plan.true_pi_certified
        + np.ravel([x.certified for x in truths], "F").tolist(),
    )


def _sizes(scenario: Scenario, replicates: Replicates) -> tuple[int, int | None]:
    """The replicates in a part, and in a batch if they need batches."""
    cost, most = replicates.operations, _MOST_PART_ROWS / len(scenario.analyses)
    part = scenario.part_size or _power_of_two(_PART_OPERATIONS / cost, most)
    if replicates.resampled:
        batch = _power_of_two(_BATCH_OPERATIONS / cost, _MOST_RESAMPLED)
    elif replicates.searched:
        batch = _power_of_two(_PART_OPERATIONS / cost, _MOST_SEARCHED)
    else:
        return part, None
    return -(-part // batch) * batch, batch


def _power_of_two(wanted: float, most: float) -> int:
    return 2 ** int(math.log2(max(min(wanted, most), 1)))
