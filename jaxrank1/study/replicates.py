"""The rows of a study. Each depends only on its scenario, sample size and number."""

import dataclasses
import math

import numpy as np

from jaxrank1.inference.bootstrap import bootstrap_samples
from jaxrank1.inference.independence import test_samples
from jaxrank1.inference.intervals.request import Request
from jaxrank1.inference.samples import Samples, read_samples
from jaxrank1.messages import quote
from jaxrank1.models.model import mass
from jaxrank1.runtime.run import Run
from jaxrank1.sampling.resample import Counts, Statistic, resample
from jaxrank1.sampling.seeds import Stream
from jaxrank1.solver.estimator import Estimator, Settings
from jaxrank1.study.manifest import Part, Plan
from jaxrank1.study.reading import about
from jaxrank1.study.scenarios import Scenario, Study

# The solver is chosen by the number of tables, and solvers differ in their last digits.
_ASSUMED_TABLES = 1_000_000
# About ten seconds and half a second of one CPU core, whatever machine starts the study.
_PART_OPERATIONS, _BATCH_OPERATIONS = 5e10, 2.5e9
_DRAW_OPERATIONS_PER_CELL = 500
_MOST_PART_ROWS, _MOST_SEARCHED_ROWS, _MOST_RESAMPLED_ROWS = 2**19, 2**13, 2**8


def plan_scenario(study: Study, scenario: Scenario) -> Plan:
    """Find the true π, and size the parts. Refuses whatever the solvers or the sampler would."""
    with about(f"Scenario {quote(scenario.name)}"), Run.of_call(len(scenario.n), None) as run:
        seeds = [study.seed_of(scenario, n) for n in scenario.n]
        samples, estimator = _truth(scenario, seeds, scenario.dtype)
        truth, dtype = samples.populations(Stream.SIMULATION), estimator.place.dtype
        truth.check(dtype)
        part_size, batch_size = _sizes(scenario, estimator)
        true = estimator.for_truth().solve(samples.sampling.expected(truth), run)
    return Plan(dtype.name, part_size, batch_size, seeds, true.pi.tolist(), true.certified.tolist())


class Replicates:
    """Computes the parts of one scenario."""

    def __init__(self, scenario: Scenario, plan: Plan) -> None:
        self._scenario, self._plan = scenario, plan
        self._samples, self._estimator = _truth(scenario, plan.seeds, plan.dtype)
        self._truth = self._samples.populations(Stream.SIMULATION)

    def compute(self, part: Part, run: Run) -> dict[str, np.ndarray]:
        """Tables that share a search or a calibration can move each other's last digits.

        So those go in whole batches, even where the study ends in the middle of one.
        """
        step, stop, batches = self._plan.batch_size or part.rows, part.first + part.rows, []
        for start in range(part.first, stop, step):
            with run.piece(min(step, stop - start)) as piece:
                piece.planned = step * _solves(self._scenario)
                batch = self._batch(part.size, start, step, piece)
            batches.append({name: values[: stop - start] for name, values in batch.items()})
        return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}

    def _batch(self, size: int, first: int, count: int, run: Run) -> dict[str, np.ndarray]:
        scenario, estimator, truth = self._scenario, self._estimator, self._truth[size : size + 1]
        inferring = bool(scenario.interval or scenario.test)
        statistics: list[Statistic] = [estimator, Counts(estimator.model.shape, estimator.place)]
        ((pi,), (certified,)), *drawn = resample(
            self._samples.sampling,
            truth,
            statistics[: 1 + inferring],
            count,
            estimator.place,
            run,
            first,
        )
        values = {"pi": pi.astype(float, copy=False)}
        if inferring:
            tables = drawn[0][0][0]
            samples = dataclasses.replace(
                self._samples,
                p=tables / mass(tables),
                n=np.full(count, float(scenario.n[size])),
                seeds=self._plan.seeds[size] + np.arange(first, first + count),
            )
        if scenario.interval:
            found = bootstrap_samples(
                _request(scenario), scenario.n_resamples, samples, estimator, run
            )
            values["low"], values["high"] = found.low, found.high
            certified &= found.uncertified == 0
        if scenario.test:
            tested = test_samples(scenario.n_resamples, samples, estimator, run)
            values["pvalue"] = tested.pvalue
            certified &= tested.uncertified == 0
        return values | {"certified": certified}


def _truth(scenario: Scenario, seeds: list[int], dtype: str | None) -> tuple[Samples, Estimator]:
    """What `simulate` draws from with these seeds, and how it is solved."""
    options = scenario.model_options
    [samples] = read_samples(scenario.table, options, scenario.n, seeds, scenario.fixed).samples
    return samples, Settings(scenario.method, dtype).estimator(samples.model, _ASSUMED_TABLES)


def _request(scenario: Scenario) -> Request:
    assert scenario.interval
    return Request.checked(scenario.interval, scenario.confidence_level, scenario.alternative)


def _solves(scenario: Scenario) -> int:
    """About how many tables one replicate takes."""
    tables = 1 + scenario.test * scenario.n_resamples
    if scenario.interval:
        tables += _request(scenario).solves(scenario.n_resamples, np.size(scenario.table))
    return tables


def _sizes(scenario: Scenario, estimator: Estimator) -> tuple[int, int | None]:
    """The replicates in a part, and in a batch if they need batches."""
    drawing = math.prod(estimator.model.shape) * _DRAW_OPERATIONS_PER_CELL
    cost = _solves(scenario) * (estimator.operations + drawing)
    part = scenario.part_size or _power_of_two(_PART_OPERATIONS / cost, _MOST_PART_ROWS)
    if _solves(scenario) > 1:
        batch = _power_of_two(_BATCH_OPERATIONS / cost, _MOST_RESAMPLED_ROWS)
    elif not estimator.on_device:
        batch = _power_of_two(_PART_OPERATIONS / cost, _MOST_SEARCHED_ROWS)
    else:
        return part, None
    return -(-part // batch) * batch, batch


def _power_of_two(wanted: float, most: int) -> int:
    return 2 ** int(math.log2(min(max(wanted, 1), most)))
