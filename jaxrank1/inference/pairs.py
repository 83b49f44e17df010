"""A screen of every pair of variables, made of batched calls of the bootstrap and the test."""

from __future__ import annotations

import collections
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, get_args

import numpy as np

from jaxrank1.display.pairs import Screen
from jaxrank1.inference.bootstrap import bootstrap
from jaxrank1.inference.independence import independence_test
from jaxrank1.messages import listing, note, one_of
from jaxrank1.options import PairModel, Seed, whole_number
from jaxrank1.runtime.place import choose_place
from jaxrank1.sampling.seeds import settle_seed
from jaxrank1.solver.padding import Shape, shared_shapes
from jaxrank1.tables import survey
from jaxrank1.tables.labels import Labelled
from jaxrank1.tables.read import Source
from jaxrank1.tables.survey_file import SurveyFile
from jaxrank1.tables.variables import Names, Variables, read_variables

if TYPE_CHECKING:
    import pandas as pd

MAX_LEVELS = 12
"""Of the variable in a pair that has fewer."""
MAX_CELLS = 20_000

_MOST_ENUMERATED = 20  # Rows and columns together.
_VALUES_AT_A_TIME = 2**25  # Bounds the memory of the tables in one call, with their designs.
# A test draws five times as many tables again while few were as extreme, and its q-value is large.
_GROWTH, _FEW_EXTREME, _SMALL_QVALUE = 5, 10, 0.01
_FIGURES = ("pi_star", "adjusted_pi_star", "pi_star_low", "pi_star_high")


def pairs(
    records: Source,
    columns: Names = None,
    *,
    seed: Seed | None = None,
    against: Hashable | None = None,
    given: Names = (),
    model: PairModel = "independence",
    weights: Hashable | None = None,
    clusters: Hashable | None = None,
    strata: Hashable | None = None,
    n_resamples: int = 199,
    confidence_level: float = 0.95,
    count: Hashable | None = None,
    totals: str | None = None,
    missing: str | None = None,
    missing_codes: str | float | Iterable[str | float] | None = None,
    spellings: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """π* for every pair of categorical variables, with the surest associations first.

    Each pair leaves out the respondents who lack one of its answers. Columns that are left out,
    such as identifiers and measurements, are named in a `TableNote` warning.

    Args:
        records: A frame or a file with a line for each respondent.
        columns: The variables. By default, each column of 2 to 12 numbers or up to 50 texts.
        against: Pair each variable with this column alone.
        given: One or more columns to condition on, such as the total score in a test.
        model: What may hold given those: independence, or for 2x2 pairs a common odds ratio.
        weights, clusters, strata: The columns of a survey's design, as in `survey`.
        n_resamples: The draws for each pair. Small p-values get as many more as q-values need.
        seed, confidence_level, progress: As in `bootstrap`.
        count, totals, missing, missing_codes, spellings, decimal, sheet, delimiter, encoding: As
            in `survey`.

    Returns:
        A line for each pair, in falling order of the lower limit: `first`, `second`, `n`,
        `pi_star`, `adjusted_pi_star`, `pi_star_low`, `pi_star_high`, `pvalue` and `qvalue`; and for
        a survey, `design_effect`. Of the pairs with a `qvalue` up to 0.05, no more than 5% are
        expected to fit the model in full. `attrs["seed"]` repeats the run.

    Raises:
        ValueError: As in `survey`, and if there is no pair of categorical columns.

    Example:
        >>> people = {"a": list("xxyy") * 50, "b": list("uuvv") * 50, "c": list("pqpq") * 50}
        >>> jaxrank1.pairs(people, seed=1).loc[0, ["first", "second"]].tolist()
        ['a', 'b']
    """
    reading = {name: x for name, x in locals().items() if name in SurveyFile.__dataclass_fields__}
    variables = read_variables(SurveyFile(records, **reading), columns, against, given)
    return screen(variables, model, seed, n_resamples, confidence_level, progress).to_frame()


def screen(
    variables: Variables,
    model: PairModel = "independence",
    seed: Seed | None = None,
    n_resamples: int = 199,
    confidence_level: float = 0.95,
    progress: bool | None = None,
) -> Screen:
    """What `pairs` finds, as a result that can be printed, saved and drawn."""
    one_of("model", model, get_args(PairModel))
    settled = settle_seed(seed)
    if not isinstance(settled, int):
        raise ValueError("seed must be one number for all the pairs.")
    draws = whole_number("n_resamples", n_resamples, 2, 10**6)
    sizes = np.array(list(map(variables.size, variables.pairs)))
    most = survey.MAX_CELLS if variables.surveyed else MAX_CELLS
    shapes = {k: shape for k, shape in _within_limits(variables, most).items() if sizes[k]}
    options: dict[str, Any] = {"model": model, "seed": settled, "progress": progress}
    if variables.given:
        options |= {"groups": [-2, -1], "given": -3}
    if model == "independence":
        shapes = _padded(shapes, draws, most)
        # Most of a screen's tables are nearly flat, where a search is slower than it expects.
        if all(sum(shape[-2:]) <= _MOST_ENUMERATED for shape in shapes.values()):
            options["method"] = "exact"
    else:
        shapes = _two_by_two(variables, shapes)
    names = [*_FIGURES, "pvalue", "qvalue", *["design_effect"] * variables.surveyed]
    found = {name: np.full(len(sizes), np.nan) for name in names}
    uncertified, pvalue = 0, found["pvalue"]

    def test(numbers: list[int], tables: list[Labelled]) -> int:
        result = independence_test(tables, n_resamples=draws, **options)
        pvalue[numbers] = result.pvalue
        return int(np.sum(result.n_uncertified))

    for numbers, tables in _batches(variables, shapes, draws):
        result = bootstrap(tables, n_resamples=draws, confidence_level=confidence_level, **options)
        frame = result.to_frame()
        for name in found.keys() & frame:
            found[name][numbers] = frame[name]
        uncertified += int(np.sum(result.n_uncertified)) + test(numbers, tables)
    while shapes:
        found["qvalue"] = qvalues(pvalue)
        rough = (pvalue * (draws + 1) < _FEW_EXTREME + 0.5) & (found["qvalue"] > _SMALL_QVALUE)
        shapes, draws = {k: x for k, x in shapes.items() if rough[k]}, (draws + 1) * _GROWTH - 1
        uncertified += sum(test(*batch) for batch in _batches(variables, shapes, draws))
    if uncertified:
        note(f"{uncertified:,} solutions are not certified, so their pi* may be too high.")
    titles = [(first.name, second.name) for first, second in variables.pairs]
    figures = {"n": sizes, **found}
    return Screen.ranked(titles, figures, confidence_level, settled, model, variables.conditions)


def qvalues(pvalue: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's adjusted p-values. NaN stands for no test."""
    tests = np.count_nonzero(~np.isnan(pvalue))
    order, qvalue = np.argsort(pvalue)[:tests][::-1], np.full(len(pvalue), np.nan)
    qvalue[order] = np.minimum.accumulate(pvalue[order] * tests / np.arange(tests, 0, -1))
    return qvalue


def _within_limits(variables: Variables, most: int) -> dict[int, Shape]:
    """The shape of each pair that can be screened, by its number. The others are noted."""
    shapes = dict(enumerate(map(variables.shape, variables.pairs)))
    if large := [k for k, x in shapes.items() if x[-1] > MAX_LEVELS or math.prod(x) > most]:
        note(
            f"Pairs with more than {MAX_LEVELS} levels on both sides, or {most:,} cells, have no "
            f"figures: {_titles(variables, large)}. Merge some categories, or bootstrap those "
            "tables."
        )
    return {k: shapes[k] for k in sorted(shapes.keys() - large)}


def _two_by_two(variables: Variables, shapes: Mapping[int, Shape]) -> dict[int, Shape]:
    """Only these have a closed form under a common odds ratio. Another pair can take minutes."""
    if larger := [k for k, shape in shapes.items() if shape[-2:] != (2, 2)]:
        note(
            "Under a common odds ratio, pairs with more than two levels on a side have no figures: "
            f"{_titles(variables, larger)}. Merge some categories, or fit those tables."
        )
    return {k: shape for k, shape in shapes.items() if k not in larger}


def _titles(variables: Variables, numbers: Iterable[int]) -> str:
    return listing(" by ".join(column.title for column in variables.pairs[k]) for k in numbers)


def _padded(shapes: Mapping[int, Shape], draws: int, most_cells: int) -> dict[int, Shape]:
    """With empty rows and columns, which change no result, so that tables share their programs."""
    # A pair solves several times its draws, and a shape has about as many programs to compile.
    counts: collections.Counter[Shape] = collections.Counter()
    for shape in shapes.values():
        counts[shape[-2:]] += draws * math.prod(shape[:-2])
    rooms = shared_shapes(counts, choose_place(), "exact")
    padded = {k: (*x[:-2], *rooms.get(x[-2:], x[-2:])) for k, x in shapes.items()}
    return {k: x if math.prod(x) <= most_cells else shapes[k] for k, x in padded.items()}


def _batches(
    variables: Variables, shapes: Mapping[int, Shape], draws: int
) -> Iterator[tuple[list[int], list[Labelled]]]:
    """The tables of these pairs, with their numbers. Those of a single cluster are left out."""
    numbers, tables, room = [], [], _VALUES_AT_A_TIME
    for k in sorted(shapes, key=shapes.__getitem__):
        table = variables.table(variables.pairs[k], shapes[k])
        if isinstance(table, survey.Survey):
            if table.in_one_cluster:
                continue
            room -= len(table.cells) // 2 + 8 * table.values.size**2
        numbers.append(k)
        tables.append(table)
        room -= draws + table.values.size
        if room < 0:
            yield numbers, tables
            numbers, tables, room = [], [], _VALUES_AT_A_TIME
    if numbers:
        yield numbers, tables
