"""Several models of one table, side by side."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from jaxrank1.core import goodness
from jaxrank1.display.blocks import Block
from jaxrank1.display.comparisons import models_report
from jaxrank1.display.intervals import PI_STAR_AXIS, Line, plot_forest
from jaxrank1.display.result import Result
from jaxrank1.display.tidy import Tidy
from jaxrank1.inference.bootstrap import bootstrap_data, settle_resamples
from jaxrank1.inference.bootstrap_result import BootstrapResult, ConfidenceInterval
from jaxrank1.inference.independence import Tested, test_samples
from jaxrank1.inference.intervals.difference import difference, requests_for
from jaxrank1.inference.intervals.request import Request
from jaxrank1.inference.model_list import MODEL_KEYS, model_name, own_keys, with_shared
from jaxrank1.inference.samples import Data, Samples, read_samples
from jaxrank1.messages import listing, quote
from jaxrank1.models.model import Model
from jaxrank1.models.options import ModelChoice, ModelOptions
from jaxrank1.options import Axes, Fixed, Floats, Free, Groups, Integers, Interval, Method, Scores
from jaxrank1.runtime.place import choose_place
from jaxrank1.runtime.programs import Program
from jaxrank1.sampling.seeds import settle_seed
from jaxrank1.solver.estimator import Settings
from jaxrank1.tables.intake import Tables, Totals
from jaxrank1.tables.labels import Labels

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

ModelLine: TypeAlias = ModelChoice | Mapping[str, Any]
"""What `model=` takes, or a dict of any of `model`, `scores`, `free`, `groups`, `given`, `name`."""

_KEYS = (*MODEL_KEYS, "name")
_measures = Program(lambda p, fit: (goodness.g2(p, fit), goodness.dissimilarity(p, fit)))


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class ModelComparison(Result):
    """Models of one table. Each array has a value for each of them.

    Attributes:
        models: Their names.
        degrees_of_freedom: The table's cells, less each model's parameters.
        estimate, adjusted_estimate, confidence_interval: Of π, as in `BootstrapResult`.
        pvalue: Of `independence_test`: that the model holds in the whole population.
        g2, dissimilarity: The classical measures of each model's most likely table, as in
            `simulate`. A survey has no G², which holds only for a simple random sample.
        gain, adjusted_gain, gain_interval: How far π rises, and π* falls, from the model before.
            They are NaN for the first.
        results: Each model's `BootstrapResult`, by name, with its residuals and `pi_star`.
        pi_star: The same result with π* = 1 − π in the three fields that hold π.
        n, design_effect, confidence_level, seed, statistic: As in `BootstrapResult`.

    Example:
        >>> table = [[60, 10, 12], [9, 50, 11], [10, 12, 70]]
        >>> models = ["independence", {"free": "diagonal"}]
        >>> jaxrank1.compare_models(table, models, seed=1).degrees_of_freedom.tolist()
        [4, 1]
    """

    models: tuple[str, ...]
    degrees_of_freedom: np.ndarray
    estimate: np.ndarray
    adjusted_estimate: np.ndarray
    confidence_interval: ConfidenceInterval
    pvalue: np.ndarray
    g2: np.ndarray
    dissimilarity: np.ndarray
    gain: np.ndarray
    adjusted_gain: np.ndarray
    gain_interval: ConfidenceInterval
    results: dict[str, BootstrapResult]
    n: Integers
    design_effect: Floats | None
    confidence_level: float
    seed: int
    _uncertified: np.ndarray
    statistic: str = "pi"

    @property
    def pi_star(self) -> "ModelComparison":
        """The same result for the mixture index of fit."""
        estimate, adjusted, low, high = Line.of(self._tidy(), "pi_star")
        return dataclasses.replace(
            self,
            estimate=estimate,
            adjusted_estimate=adjusted,
            confidence_interval=ConfidenceInterval(low, high),
            statistic="pi*",
        )

    def plot(self) -> "Figure":
        """Draw each model's π* with its interval. Needs matplotlib."""
        lines = Line.of(self._tidy(), "pi_star")
        return plot_forest(self.models, lines, self.confidence_level, PI_STAR_AXIS)

    def _tidy(self) -> Tidy:
        lines = [result._tidy() for result in self.results.values()]
        gains = self.gain, self.adjusted_gain, *self.gain_interval
        columns = {
            "degrees_of_freedom": self.degrees_of_freedom,
            **{name: np.array([line[name] for line in lines]) for name in lines[0].columns},
            "n_uncertified": self._uncertified,
            "pvalue": self.pvalue,
            "g2": self.g2,
            "dissimilarity": self.dissimilarity,
            **dict(zip(Line.columns("gain"), gains, strict=True)),
        }
        return Tidy(Labels((self.models,), ("model",)), columns)

    def _report(self) -> list[Block]:
        first = self.results[self.models[0]]
        title = f"Models compared on the same {first._method}."
        return models_report(self._tidy(), first._tidy(), title, first.interval)

    def _saved(self) -> "pd.DataFrame":
        return self.to_frame()

    def _record(self) -> dict[str, object]:
        return {"models": self.models, **self._tidy().columns}


def compare_models(
    counts: Tables,
    models: Sequence[ModelLine] | Mapping[str, ModelLine],
    *,
    n_resamples: int | None = None,
    confidence_level: float = 0.95,
    seed: "int | np.random.Generator | None" = None,
    interval: Interval = "calibrated",
    n: float | None = None,
    fixed: Fixed = "total",
    scores: "Scores | None" = None,
    free: "Free | None" = None,
    groups: Groups | None = None,
    given: Axes = (),
    method: Method = "auto",
    time_limit: float | None = None,
    dtype: DTypeLike | None = None,
    totals: Totals | None = None,
    progress: bool | None = None,
) -> ModelComparison:
    """A line for each model of one table: its π*, interval and test, and its gain over the last.

    Args:
        counts: One table.
        models: A list, or a dict from the names to print. Each is what `model=` takes, or a dict
            of `solve`'s options `model`, `scores`, `free`, `groups` and `given`, and any `name`.
        scores, free, groups, given: For each model that takes them and doesn't give its own.
        The other options are those of `bootstrap`. A line equals that call with the same seed.

    Returns:
        A `ModelComparison`, which prints as the table for a paper.

    Raises:
        ValueError: As in `bootstrap`, and for a batch, no models, or two of one name.

    Example:
        >>> table = [[60, 10, 12], [9, 50, 11], [10, 12, 70]]
        >>> result = jaxrank1.compare_models(table, ["independence", {"free": "diagonal"}], seed=1)
        >>> bool(result.gain_interval.low[1] > 0.3)
        True
    """
    request = Request.checked(interval, confidence_level, "two-sided")
    requests, settled = requests_for(request), settle_seed(seed)
    named, shared = (
        _named(models),
        {"scores": scores, "free": free, "groups": groups, "given": given},
    )
    each: dict[str, Data] = {}
    for name, options in zip(named, with_shared([*named.values()], shared), strict=True):
        try:
            each[name] = read_samples(counts, ModelOptions(**options), n, settled, fixed, totals)
        except ValueError as error:
            raise ValueError(f"Model {quote(name)}: {error}") from None
        if shape := each[name].batch.shape:
            raise ValueError(
                f"Models are compared on one table, but under {quote(name)} this is a batch of "
                f"shape {shape}. Name its other axes in groups or given."
            )
    settings = Settings(method, dtype, time_limit, progress).divided(2 * len(each))
    count = settle_resamples(n_resamples, list(each.values()), request, settings)
    found = [bootstrap_data(data, requests, count, settings) for data in each.values()]
    pvalue, uncertified = np.array([_test(data, count, settings) for data in each.values()]).T
    g2, dissimilarity = np.transpose([_classical(data.samples[0]) for data in each.values()])

    kinds = [data.samples[0].model for data in each.values()]
    gains = np.full((len(Line._fields), len(each)), np.nan)
    for k, (before, after) in enumerate(itertools.pairwise(kinds), 1):
        gain = difference(found[k], found[k - 1], request, shared_draws=True)
        least, most = -float(not _holds(after, before)), float(not _holds(before, after))
        gains[:, k] = np.clip(gain[: len(Line._fields)], least, most)
    results = [result for result, _ in found]
    estimate, adjusted, low, high = np.transpose(
        [(x.estimate, x.adjusted_estimate, *x.confidence_interval) for x in results]
    )
    return ModelComparison(
        models=tuple(each),
        degrees_of_freedom=np.array([model.degrees_of_freedom for model in kinds]),
        estimate=estimate,
        adjusted_estimate=adjusted,
        confidence_interval=ConfidenceInterval(low, high),
        pvalue=pvalue,
        g2=g2,
        dissimilarity=dissimilarity,
        gain=gains[0],
        adjusted_gain=gains[1],
        gain_interval=ConfidenceInterval(gains[2], gains[3]),
        results=dict(zip(each, results, strict=True)),
        n=results[0].n,
        design_effect=results[0].design_effect,
        confidence_level=request.confidence_level,
        seed=int(settled),
        _uncertified=uncertified.astype(int) + [x.n_uncertified for x in results],
    )


def _named(models: Sequence[ModelLine] | Mapping[str, ModelLine]) -> dict[str, dict[str, Any]]:
    """Each model's own options, by its name."""
    if isinstance(models, str) or not isinstance(models, Iterable) or not len(models):
        raise ValueError(f"models must be a list or dict of one model or more, not {models!r:.80}.")
    lines = models.items() if isinstance(models, Mapping) else ((None, x) for x in models)
    named: dict[str, dict[str, Any]] = {}
    for key, line in lines:
        options = own_keys(line) | ({} if key is None else {"name": key})
        if unknown := [str(x) for x in options if x not in _KEYS]:
            raise ValueError(f"A model's dict may hold {listing(_KEYS)}, not {listing(unknown)}.")
        given = options.pop("name", None)
        name = model_name(options) if given is None else str(given)
        if name in named and given is not None:
            raise ValueError(f"Two models are called {quote(name)}.")
        named[f"{name} ({len(named) + 1})" if name in named else name] = options
    return named


def _test(data: Data, count: int, settings: Settings) -> tuple[float, int]:
    """The p-value, and how many solutions behind it are not proven."""
    found = data.analyse(settings, lambda _: count, functools.partial(test_samples, count))
    tested = Tested(*map(data.batch.gather, found))
    return tested.pvalue.item(), tested.uncertified.item()


def _classical(sample: Samples) -> tuple[float, float]:
    """G² and the index of dissimilarity."""
    p, fit = (x.reshape(-1, 1) for x in (sample.p, sample.model.closest(sample.p)))
    with choose_place(np.float64).entered():
        g2, dissimilarity = (x.item() for x in _measures(p, fit))
    return np.nan if sample.surveys else g2 * sample.n.item(), dissimilarity


def _holds(outer: Model, inner: Model) -> bool:
    """Whether every table of `inner` is one of `outer`, as a table in general position shows."""
    table = inner.closest(np.random.default_rng(0).uniform(1, 2, (1, *inner.shape)))
    return bool(np.allclose(outer.closest(table), table, rtol=1e-6, atol=0))
