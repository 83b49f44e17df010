"""The categorical columns of some records, and the table of any two of them."""

import dataclasses
import itertools
import math
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from jaxrank1.messages import listing, note, quote
from jaxrank1.options import listed
from jaxrank1.tables.categories import Categories, among, categorize, crossed, refuse_identifiers
from jaxrank1.tables.frame import Column, Frame
from jaxrank1.tables.labels import Labelled, Labels
from jaxrank1.tables.records import holds_numbers
from jaxrank1.tables.respondents import Respondents
from jaxrank1.tables.survey import Survey
from jaxrank1.tables.survey_file import SurveyFile

Names: TypeAlias = Hashable | Iterable[Hashable]

MAX_PAIRS = 100_000

_MOST_NUMBERS, _MOST_TEXTS = 12, 50  # The levels of a column that nobody named.
_MISSING_CODES = 4  # About as many values of a column may turn out to mean no answer.


class Pair(NamedTuple):
    first: Column
    second: Column


@dataclasses.dataclass(frozen=True)
class Variables:
    """The pairs of columns to look at."""

    pairs: list[Pair]
    answers: dict[Column, Categories]
    conditions: list[Hashable]
    given: Categories | None
    """The columns to condition on, and their combinations."""
    respondents: Respondents
    surveyed: bool

    def shape(self, pair: Pair) -> tuple[int, ...]:
        """That of the pair's table, which has the longer side first."""
        return tuple(len(answers.levels) for answers in self._axes(pair))

    def size(self, pair: Pair) -> int:
        """The respondents in the pair's table."""
        answered = np.all([answers.codes >= 0 for answers in self._axes(pair)], axis=0)
        return int(np.count_nonzero(answered * self.respondents.weights))

    def table(self, pair: Pair, shape: Sequence[int]) -> Labelled:
        """The pair's table, padded with empty rows and columns to this shape."""
        axes = zip(self._axes(pair), shape, strict=True)
        cells = crossed([Categories(list(range(size)), answers.codes) for answers, size in axes])
        if self.surveyed:
            return Survey.of(self.respondents, cells, Labels.numbered(shape))
        return Labelled(np.bincount(cells + 1, None, math.prod(shape) + 1)[1:].reshape(shape), None)

    def _axes(self, pair: Pair) -> list[Categories]:
        sides = sorted(map(self.answers.__getitem__, pair), key=lambda x: -len(x.levels))
        return [self.given, *sides] if self.given else sides


def read_variables(file: SurveyFile, columns: Names, against: Hashable, given: Names) -> Variables:
    """Every pair of `columns`, or each with `against`. Without them, any column may be one."""
    named, conditions = _names(columns), _names(given)
    partner = [] if against is None else [against]
    frame, respondents = file.people([*named, *partner, *conditions])
    counted = respondents.weights > 0

    def read(column: Column) -> Categories:
        refuse_identifiers(column)
        return among(categorize(frame, column, file), counted)

    taken = [*map(frame.column, partner + conditions)]
    if len(set(taken)) < len(taken):
        raise ValueError("One column is named twice. Each option needs a column of its own.")
    answers = {column: read(column) for column in taken}
    if columns is None:
        design = [*file.design_columns, *_names(file.count_column(frame))]
        taken += map(frame.column, design)
    candidates = frame.columns if columns is None else dict.fromkeys(map(frame.column, named))
    found = _categorical(
        frame, [x for x in candidates if x not in taken], file, counted, bool(named)
    )
    if (count := len(found) if partner else math.comb(len(found), 2)) > MAX_PAIRS:
        raise ValueError(
            f"{count:,} pairs are past the limit of {MAX_PAIRS:,}. Name fewer columns."
        )
    if not count:
        only = f" but {listing(x.title for x in found)}" if found else ""
        raise ValueError(f"There is no pair to look at: no column{only} holds categories.")
    both = itertools.product(found, taken[:1]) if partner else itertools.combinations(found, 2)
    pairs = [Pair(*x) for x in both]
    strata = _combined([answers[frame.column(name)] for name in conditions])
    surveyed = bool(file.design_columns)
    return Variables(pairs, answers | found, conditions, strata, respondents, surveyed)


def _categorical(
    frame: Frame, columns: Sequence[Column], file: SurveyFile, counted: np.ndarray, named: bool
) -> dict[Column, Categories]:
    """The answers in those columns that have categories. The others are noted."""
    found: dict[Column, Categories] = {}
    many: list[str] = []
    constant: list[str] = []
    for column in columns:
        most = math.inf if named else _MOST_NUMBERS if holds_numbers(column) else _MOST_TEXTS
        most = min(most, max(len(frame) // 2, 4))
        # The sample settles it for most measurements, without a look at every line.
        if any(len(x.values) > most + _MISSING_CODES for x in (column.sample, column)):
            many.append(column.title)
            continue
        answers = among(categorize(frame, column, file), counted)
        if 1 < len(answers.levels) <= most:
            found[column] = answers
        else:
            (many if len(answers.levels) > 1 else constant).append(column.title)
    if many:
        remedy = "" if named else " To include one, name the columns to pair."
        note(f"Left out as identifiers or measurements: {', '.join(map(quote, many))}.{remedy}")
    if constant:
        note(f"Left out for want of two different answers: {', '.join(map(quote, constant))}.")
    return found


def _combined(found: Sequence[Categories]) -> Categories | None:
    """The combinations of answers that occur."""
    if not found:
        return None
    cells = crossed(found)
    return among(Categories(list(range(cells.max() + 1)), cells), cells >= 0)


def _names(names: Names) -> list[Hashable]:
    return [] if names is None else listed(names)
