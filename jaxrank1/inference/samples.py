"""The door of the inference calls: tables with their sample sizes and seeds, checked."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np

from jaxrank1.core.random.urns import MAX_N
from jaxrank1.messages import NAME, option
from jaxrank1.models.model import Model, mass
from jaxrank1.models.options import ModelOptions
from jaxrank1.options import Fixed, Floats, PerTable, Seed, whole_number
from jaxrank1.runtime.run import Run
from jaxrank1.sampling.designs import Multinomial, Populations
from jaxrank1.sampling.resample import resample
from jaxrank1.sampling.seeds import Stream, settle_seed, stream_keys
from jaxrank1.sampling.spread import spread_of
from jaxrank1.sampling.survey import Surveyed
from jaxrank1.solver.batch import Batch, Uniform, read_batch
from jaxrank1.solver.estimator import Estimator, Settings
from jaxrank1.tables.intake import Tables, Totals, sample_sizes
from jaxrank1.tables.labels import Labelled, Labels
from jaxrank1.tables.matching import per_table
from jaxrank1.tables.respondents import Variation
from jaxrank1.tables.survey import Survey

MAX_DRAWS = 2**32
"""The most replicates of one table, and the most values that one call returns."""
MAX_CELLS = 100_000
"""The most cells in a table that is resampled."""


@dataclasses.dataclass(frozen=True)
class Samples:
    """T tables that share a model and a sampling design."""

    p: np.ndarray
    """(T, *shape), each summing to 1."""
    n: np.ndarray
    """(T,), in float64. It may be an effective size, and so fractional."""
    seeds: np.ndarray
    """(T,)."""
    model: Model
    sampling: Multinomial
    surveys: Sequence[Survey | None] = ()
    """If the call has any surveys, this and the next two fields have an item for each table."""
    variations: Sequence[Variation] = ()
    spreads: np.ndarray | None = None

    def surveyed(self, surveys: Sequence[Survey | None], truths: bool) -> "Samples":
        """With the designs of these surveys. A table that has none is a simple random sample."""
        variations = [
            survey.variation if survey else Variation.simple(p.ravel(), n)
            for survey, p, n in zip(surveys, self.p, self.n, strict=True)
        ]
        if truths:
            variations = list(map(Variation.resized, variations, self.n))
        spreads = np.array([spread_of(variation, self.model) for variation in variations])
        n, sampling = np.array([spread.n for spread in spreads], float), Surveyed(self.model.shape)
        return Samples(self.p, n, self.seeds, self.model, sampling, surveys, variations, spreads)

    @property
    def observations(self) -> np.ndarray:
        """`n`, or for surveys the respondents."""
        return np.array([x.n for x in self.variations], float) if self.variations else self.n

    def __len__(self) -> int:
        return len(self.p)

    def populations(self, stream: Stream) -> Populations:
        """The tables as populations to draw samples of their own sizes from."""
        keys = stream_keys(self.seeds, stream, self.p, self.observations)
        totals = self.sampling.totals(self.p, np.round(self.n))
        return Populations(self.p, totals, keys, self.spreads)

    def draw_pi(
        self, populations: Populations, estimator: Estimator, count: int, run: Run, first: int = 0
    ) -> tuple[np.ndarray, ...]:
        """π and `certified`, (T, count), in samples of this design."""
        place = estimator.place
        return resample(self.sampling, populations, [estimator], count, place, run, first)[0]


@dataclasses.dataclass(frozen=True)
class Data:
    """All the samples of one call."""

    batch: Batch
    samples: list[Samples]
    """One for each of the batch's problems."""
    seed: int | np.ndarray
    """As the caller can pass it again."""

    @property
    def n(self) -> np.ndarray:
        """The sample sizes, as integers unless an effective one is fractional."""
        sizes = self.batch.gather([samples.observations for samples in self.samples])
        return sizes.astype(np.int64) if (sizes == np.round(sizes)).all() else sizes

    @property
    def design_effect(self) -> Floats | None:
        """Of each table, if there are surveys."""
        effects = [np.array([x.design_effect for x in own.variations]) for own in self.samples]
        return self.batch.gather(effects) if effects[0].size else None

    def draws(self, name: str, value: object, least: int = 1) -> int:
        """Check an option that says how many tables to draw for each."""
        count, tables = whole_number(name, value, least, MAX_DRAWS), math.prod(self.batch.shape)
        if count * tables > MAX_DRAWS:
            raise ValueError(
                f"{name} = {count:,} for each of {tables:,} tables is past the limit of "
                f"{MAX_DRAWS:,} results in one call. A study keeps its results on disk."
            )
        return count

    def analyse(
        self,
        settings: Settings,
        solves: Callable[[Samples], int],
        analysis: Callable[[Samples, Estimator, Run], Sequence[np.ndarray]],
    ) -> list[tuple[np.ndarray, ...]]:
        """For each output of `analysis`, its values in each problem.

        `solves` says about how many tables the analysis of some samples solves.
        """
        counts = list(map(solves, self.samples))
        pairs = zip(self.samples, counts, strict=True)
        estimators = [settings.estimator(samples.model, count) for samples, count in pairs]
        found = settings.in_turn(
            estimators, counts, lambda k, run: analysis(self.samples[k], estimators[k], run)
        )
        return list(zip(*found, strict=True))


def read_samples(
    tables: Tables,
    options: ModelOptions,
    n: "PerTable | None" = None,
    seed: "Seed | None" = None,
    fixed: Fixed = "total",
    totals: Totals | None = None,
    *,
    truths: bool = False,
) -> Data:
    """Without `n`, the tables must be whole counts or surveys. Arrays of `n` and `seed` broadcast.

    `truths` says that the tables are populations, so that `n` may resize a survey's design.
    """
    batch = read_batch(tables, options, totals)
    if not batch.problems:
        raise ValueError("The list of tables is empty.")
    for model, stack, _ in batch.problems:
        if (cells := math.prod(model.shape)) > MAX_CELLS:
            raise ValueError(
                f"A table of {cells:,} cells is past the limit of {MAX_CELLS:,} for inference."
            )
        stack.check_all()
    surveys, places = _surveys_in(batch), np.arange(math.prod(batch.shape)).reshape(batch.shape)
    if surveys:
        _check_surveys(surveys, None if truths else n, fixed)
    if n is None:
        counted = [_sizes(table, len(model.shape)) for table, model in batch.inputs]
        sizes = np.reshape(counted, batch.shape)
    else:
        sizes = _stated_sizes(per_table("n", n, batch.keys))
    if (sizes > (most := max(MAX_N.values()))).any():
        raise ValueError(f"A sample size of {sizes.max():,.0f} is past the limit of {most:,}.")
    settled = settle_seed(per_table("seed", seed, batch.keys))
    batch = _broadcast(batch, sizes.shape, np.shape(settled))
    sizes, seeds, places = (
        np.broadcast_to(x, batch.shape).ravel() for x in (sizes, settled, places)
    )
    samples = []
    for model, stack, numbers in batch.problems:
        p, sampling = stack.checked(slice(None)), Multinomial(model.shape, fixed)
        own = Samples(p / mass(p), sizes[numbers], seeds[numbers], model, sampling)
        if surveys:
            own = own.surveyed([surveys[k] for k in places[numbers]], truths)
        samples.append(own)
    return Data(batch, samples, settled)


def _surveys_in(batch: Batch) -> list[Survey | None]:
    """Each table of the flattened batch, if it is a survey's. Empty if none is."""
    if not any(isinstance(table, Survey) for table, _ in batch.inputs):
        return []
    return [
        part
        for table, model in batch.inputs
        for part in (table.parts(len(model.shape)) if isinstance(table, Survey) else [None])
    ]


def _sizes(table: Labelled, axes: int) -> np.ndarray:
    if isinstance(table, Survey):
        return np.reshape([float(part.n) for part in table.parts(axes)], table.values.shape[:-axes])
    return sample_sizes(table, axes)


def _check_surveys(surveys: Sequence[Survey | None], n: object, fixed: Fixed) -> None:
    if alone := [k for k, survey in enumerate(surveys) if survey and survey.in_one_cluster]:
        raise ValueError(
            f"All the respondents of {f'table {alone[0]}' if len(surveys) > 1 else 'the table'} "
            "are in one cluster, which can't show how clusters vary. Merge that group with another."
        )
    if n is not None:
        raise ValueError("A survey knows its own size and design effect, so leave out n.")
    if fixed != "total":
        raise ValueError(
            f"A survey has its own design, so leave out {option('fixed', fixed)}. If it fixed the "
            f"size of each category, name that column with {option('strata', NAME)}."
        )


def _broadcast(batch: Batch, sizes: tuple[int, ...], seeds: tuple[int, ...]) -> Batch:
    """The batch with a table for each sample size and seed."""
    try:
        shape = np.broadcast_shapes(batch.shape, sizes, seeds)
        if shape == batch.shape:
            return batch
        [(table, model)] = batch.inputs
    except ValueError:
        raise ValueError(
            f"n and seed must each be one number or one for each table, but the batch has shape "
            f"{batch.shape}, n has {sizes} and seed has {seeds}."
        ) from None
    values, labels = np.broadcast_to(table.values, shape + model.shape), table.labels
    if labels:
        new = Labels.numbered(values.shape)
        kept = {
            -k
            for k in range(1, table.values.ndim + 1)
            if len(labels.levels[-k]) == values.shape[-k]
        }
        axes = [(labels if k in kept else new, k) for k in range(-values.ndim, 0)]
        labels = Labels(tuple(x.levels[k] for x, k in axes), tuple(x.names[k] for x, k in axes))
    return Uniform(Labelled(values, labels), model)


def _stated_sizes(n: object) -> np.ndarray:
    sizes = np.asarray(float(n) if type(n) is int else n)
    if sizes.dtype.kind not in "iuf" or not (sizes >= 1).all():
        raise ValueError(f"n must be a number of observations, 1 or more, but got {n!r}.")
    return sizes.astype(float)
