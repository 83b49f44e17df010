"""Manifests of format version 1. They have no checksum, so what they say is worked out again."""

import dataclasses
from pathlib import Path
from typing import Any

from jaxrank1.core import precision
from jaxrank1.messages import quote
from jaxrank1.runtime.run import Run
from jaxrank1.study.plans import Plan
from jaxrank1.study.replicates import Replicates
from jaxrank1.study.scenarios import Scenario, Study, digest

_PROOF_GAP = 1e-8  # Wider than the gap at which any release has called a search proven.


class Edited(Exception):
    """A manifest is not as it was written. The message says how that shows."""


def checked_plans(record: dict[str, Any], study: Study) -> tuple[Plan, ...]:
    """The plans in today's form. One id stood for the whole study, but for its replicates."""
    scenarios = [fields | {"replicates": None} for fields in record["study"]["scenarios"]]
    if digest([study.seed, scenarios]) != record["id"]:
        raise Edited("its seed and scenarios don't match its id")
    plans = []
    for scenario, fields in zip(study.scenarios, record["plans"], strict=True):
        plan = Plan(**fields, ids=[record["id"]] * len(scenario.n))
        if plan.seeds != [study.seed_of(scenario, n) for n in scenario.n]:
            raise Edited(f"the seeds of {quote(scenario.name)} don't follow from the study's")
        if plan.dtype != (scenario.dtype or plan.dtype) or plan.part_size % (plan.batch_size or 1):
            raise Edited(f"the plan of {quote(scenario.name)} contradicts itself or its scenario")
        plans.append(_with_checked_truth(scenario, plan))
    return tuple(plans)


def check_names(folder: Path, planned: set[str]) -> None:
    """Parts outside the plan show that `replicates` or `part_size` has been changed."""
    if stray := {path.name for path in folder.glob("part-*[0-9].parquet")} - planned:
        raise Edited(f"it has no place for {min(stray)}")


def _with_checked_truth(scenario: Scenario, plan: Plan) -> Plan:
    """A true π that was not proven can't be checked from below, so today's takes its place."""
    scenario = dataclasses.replace(scenario, method="auto")  # Another's limits may have moved.
    with Run.of_call(len(scenario.n), None) as run:
        [truth] = Replicates(scenario, plan.seeds, plan.dtype).truths(run)
    slack = max(precision.tolerance(plan.dtype), _PROOF_GAP)
    checked = []
    stored = zip(plan.true_pi, plan.true_pi_certified, strict=True)
    for (pi, proven), low, high, now_proven in zip(
        stored, truth.pi.tolist(), truth.upper_bound, truth.certified.tolist(), strict=True
    ):
        if not (low if proven else 0) - slack <= pi <= high + slack:
            raise Edited(f"the true_pi of {quote(scenario.name)} is {pi}, but should be {low}")
        checked.append((pi, proven) if proven else (low, now_proven))
    true_pi, certified = map(list, zip(*checked, strict=True))
    return dataclasses.replace(plan, true_pi=true_pi, true_pi_certified=certified)
