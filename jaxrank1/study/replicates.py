"""The rows of a study. Each depends only on its scenario, sample size and number."""

import math
from typing import Any

import numpy as np

from jaxrank1.core.polytope import tensor
from jaxrank1.inference import bootstrap, independence_test
from jaxrank1.inference.designs import Populations
from jaxrank1.inference.intervals import Request
from jaxrank1.inference.resampler import Resampler
from jaxrank1.inference.samples import read_samples
from jaxrank1.inference.seeds import Stream, stream_keys
from jaxrank1.messages import quote
from jaxrank1.solver.chunks import Advance
from jaxrank1.solver.estimator import Estimator
from jaxrank1.study.design import Scenario, Study
from jaxrank1.study.manifest import Part, Plan
from jaxrank1.study.reading import about

# The solver is chosen by the number of tables, and solvers differ in their last digits.
_ASSUMED_TABLES = 1_000_000
# About ten seconds and half a second of one CPU core, whatever machine starts the study.
_PART_OPERATIONS, _BATCH_OPERATIONS = 5e10, 2.5e9
_DRAW_OPERATIONS_PER_CELL = 500
_MOST_PART_ROWS, _MOST_SEARCHED_ROWS, _MOST_RESAMPLED_ROWS = 2**19, 2**13, 2**8


def plan_scenario(study: Study, scenario: Scenario) -> Plan:
    """Find the true π, and size the parts. Refuses whatever the solvers or the sampler would."""
    with about(f"Scenario {quote(scenario.name)}"):
        seeds = [study.seed_of(scenario, n) for n in scenario.n]
        resampler, truth = _sampling(scenario, seeds, scenario.dtype)
        true = resampler.estimator.for_truth().estimate(resampler.expected(truth))
        part_size, batch_size = _sizes(scenario, resampler.estimator)
    dtype = resampler.estimator.place.dtype.name
    return Plan(dtype, part_size, batch_size, seeds, true.pi.tolist(), true.certified.tolist())


class Replicates:
    """Computes the parts of one scenario."""

    def __init__(self, scenario: Scenario, plan: Plan) -> None:
        self._scenario, self._plan = scenario, plan
        self._resampler, self._truth = _sampling(scenario, plan.seeds, plan.dtype)

    def compute(self, part: Part, advance: Advance) -> dict[str, np.ndarray]:
        """Tables that share a search or a calibration can move each other's last digits.

        So those go in whole batches, even where the study ends in the middle of one.
        """
        step, stop, batches = self._plan.batch_size, part.first + part.rows, []
        if step is None:
            return self._estimates(part.size, part.first, part.rows, advance)
        for start in range(part.first, stop, step):
            batch = self._estimates(part.size, start, step, lambda _: None)
            if self._scenario.interval or self._scenario.test:
                self._add_inferences(batch, part.size, start, step)
            batches.append({name: values[: stop - start] for name, values in batch.items()})
            advance(min(step, stop - start))
        return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}

    def _estimates(
        self, size: int, first: int, count: int, advance: Advance
    ) -> dict[str, np.ndarray]:
        pi, certified = self._resampler.pi(self._truth[[size]], count, advance, first)
        return {"pi": pi[0].astype(float, copy=False), "certified": certified[0]}

    def _add_inferences(
        self, values: dict[str, np.ndarray], size: int, first: int, count: int
    ) -> None:
        scenario = self._scenario
        tables = self._resampler.tables(self._truth[[size]], count, first)[0]
        model = self._resampler.estimator.model
        axes = np.arange(-len(model.shape), 0)  # Negative numbers leave the first for the batch.
        options: dict[str, Any] = {
            "n_resamples": scenario.n_resamples,
            "seed": self._plan.seeds[size] + np.arange(first, first + count, dtype=np.int64),
            "fixed": scenario.fixed,
            "free": scenario.free,
            "groups": [axes[list(group)] for group in model.groups],
            "given": axes[list(model.given)],
            "method": scenario.method,
            "dtype": self._plan.dtype,
            "progress": False,
        }
        if scenario.interval:
            result = bootstrap(tables, **_request(scenario)._asdict(), **options)
            values["low"], values["high"] = np.array(result.confidence_interval, float)
            values["certified"] = values["certified"] & (result.n_uncertified == 0)
        if scenario.test:
            tested = independence_test(tables, **options)
            values["pvalue"] = np.asarray(tested.pvalue, float)
            values["certified"] = values["certified"] & (tested.n_uncertified == 0)


def _sampling(
    scenario: Scenario, seeds: list[int], dtype: str | None
) -> tuple[Resampler, Populations]:
    """The same draws as `simulate` makes from these seeds."""
    model_options = scenario.free, scenario.groups, scenario.given
    samples = read_samples(scenario.table, scenario.n, seeds, *model_options, None)
    estimator = Estimator.choose(samples.model, scenario.method, dtype, _ASSUMED_TABLES)
    resampler = Resampler(estimator, scenario.fixed)
    keys = stream_keys(samples.seeds, Stream.SIMULATION)
    return resampler, resampler.populations(samples.p, samples.n, keys)


def _request(scenario: Scenario) -> Request:
    assert scenario.interval
    return Request.checked(scenario.interval, scenario.confidence_level, scenario.alternative)


def _sizes(scenario: Scenario, estimator: Estimator) -> tuple[int, int | None]:
    """The replicates in a part, and in a batch if they need batches."""
    tables = 1 + scenario.test * scenario.n_resamples
    if scenario.interval:
        cells = math.prod(estimator.model.shape)
        tables += scenario.n_resamples + _request(scenario).further_tables(
            scenario.n_resamples, cells
        )
    cost = tables * _operations(estimator)
    part = scenario.part_size or _power_of_two(_PART_OPERATIONS / cost, _MOST_PART_ROWS)
    if tables > 1:
        batch = _power_of_two(_BATCH_OPERATIONS / cost, _MOST_RESAMPLED_ROWS)
    elif estimator.algorithm is None:
        batch = _power_of_two(_PART_OPERATIONS / cost, _MOST_SEARCHED_ROWS)
    else:
        return part, None
    return -(-part // batch) * batch, batch


def _operations(estimator: Estimator) -> float:
    """A rough cost of drawing and solving one table. That of a search can only be guessed."""
    cells = math.prod(estimator.part_shape)
    if estimator.algorithm:
        solving = estimator.algorithm.operations
    elif estimator.route:
        solving = 2_000 * cells + cells**4 // 20
    else:
        solving = tensor.operations(estimator.part_shape)
    return estimator.model.strata * (solving + cells * _DRAW_OPERATIONS_PER_CELL)


def _power_of_two(wanted: float, most: int) -> int:
    return 2 ** int(math.log2(min(max(wanted, 1), most)))
