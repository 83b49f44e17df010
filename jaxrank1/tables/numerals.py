"""Read counts as people write them: 1234.5, 1,234.5, 1.234,5, 1 234, 12%, 68 (11.5%)."""

import contextlib
import re
from collections.abc import Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from numbers import Real

import numpy as np

from jaxrank1.messages import option, quote
from jaxrank1.tables.frame import Column
from jaxrank1.tables.reading import Question
from jaxrank1.tables.shares import fractional

MERGED = "〃"
"""Stands for a number that a workbook shows once for several lines."""
UNCALCULATED = "#UNCALCULATED!"
"""Stands for a formula whose value a workbook doesn't hold."""

_MISSING = re.compile(r"|na|n/a|nan|null|<na>|#n/a|[-–—.?]+", re.IGNORECASE)
_ERROR = re.compile(r"#([A-Z][A-Z_/0]+[!?]|N/A in)( ?\w+)*")
# A count with its percentage after it, or the other way round.
_BESIDE_PERCENTAGE = re.compile(
    r"([^(%]+?)\s*\(\s*<?[\d.,]+\s*%\s*\)|<?[\d.,]+\s*%\s*\(\s*(?:[nN]\s*=\s*)?([^%)]+?)\s*\)"
)


def _numeral(decimal: str, thousands: str) -> re.Pattern[str]:
    gap = f"[{thousands} '’\u00a0\u202f\u2009]"
    whole = rf"\d+|[1-9]\d{{0,2}}(?:{gap}\d{{2,3}})*{gap}\d{{3}}"
    point = re.escape(decimal)
    return re.compile(
        rf"(?P<sign>[-−+]?)(?={point}?\d)(?P<whole>{whole})?(?:{point}(?P<fraction>\d*))?"
        r"(?P<exponent>[eE][-+]?\d+)?\s*%?"
    )


_NUMERALS = {".": _numeral(".", ","), ",": _numeral(",", ".")}


def means_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


def is_error(cell: str) -> bool:
    """Whether this is what a spreadsheet leaves of a formula that gave no value."""
    return _ERROR.fullmatch(cell) is not None


@lru_cache(maxsize=4096)
def rough_value(cell: str) -> float | None:
    """The cell's value under whichever decimal mark fits, or None if it is no number."""
    readings = (_value(cell, decimal) for decimal in _NUMERALS)
    return next((value for value in readings if not np.isnan(value)), None)


def is_number(cell: str) -> bool:
    return cell.isdecimal() or (not cell[:1].isalpha() and rough_value(cell) is not None)


def rises(cells: Sequence[str]) -> bool:
    """Whether the numbers among the cells rise throughout."""
    values = [value for cell in cells if (value := rough_value(cell)) is not None]
    return all(a < b for a, b in pairwise(values))


def in_order(cells: Sequence[str]) -> bool:
    """Whether the numbers among the cells rise or fall throughout, as numeric labels do."""
    return rises(cells) or rises(cells[::-1])


def is_series(cells: Sequence[str]) -> bool:
    """Whether the cells are too regular for counts: 0, 1, 2; or 5, 10, 15, 20; or years."""
    if not cells or not all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        return False
    start, *rest = sorted(map(int, cells))
    steps = {b - a for a, b in pairwise([start, *rest])}
    if steps == {1}:
        return len(cells) >= (2 if 1900 <= start <= 2100 else 3 if start == 0 else 4)
    return len(steps) == 1 and len(cells) >= 4 and rises(cells)


def read_numbers(
    columns: Sequence[Column], decimal: str | None, delimiter: str
) -> tuple[np.ndarray, np.ndarray]:
    """The cells' values, with NaN where there is none, and which have a percent sign.

    Both have a column for each of `columns`, and one decimal mark holds for them all.
    """
    stored = [_stored_numbers(column, decimal) for column in columns]
    written = [column for column, found in zip(columns, stored, strict=True) if found is None]
    texts = [value for column in written for value in column.values if isinstance(value, str)]
    mark = decimal or _decimal_mark(texts, delimiter)
    values = np.empty((len(columns[0].cells), len(columns)))
    percent = np.zeros(values.shape, bool)
    for j, (column, found) in enumerate(zip(columns, stored, strict=True)):
        if found is None:
            found = column.spread([_value(value, mark) for value in column.values])
            percent[:, j] = column.spread([text.endswith("%") for text in column.texts])
        values[:, j] = found
    if not written and decimal != ".":
        _refuse_lost_thousands(values)
    return values, percent & np.isfinite(values)


def fault(value: float, cell: str) -> str:
    """The end of a sentence on why a cell, read as `value`, is not a count."""
    if not np.isnan(value):
        return f"is {cell}, but counts must be finite and not negative."
    if cell == MERGED:
        return "is merged with the one above it, so it has no count of its own."
    if cell.startswith(UNCALCULATED):
        return (
            f"is a formula{cell.removeprefix(UNCALCULATED)} that was never calculated. Open the "
            "workbook in a spreadsheet program, recalculate it and save it."
        )
    if is_error(cell):
        return f"holds the spreadsheet error {cell}. Mend the formula."
    if cell:
        return f"holds {quote(cell)}, which is not a number."
    return "is blank (NaN). Write 0 there if nothing was counted."


def _stored_numbers(column: Column, decimal: str | None) -> np.ndarray | None:
    """The values, if they can be had without parsing each cell."""
    if column.typed:
        return column.cells.to_numpy(float, na_value=np.nan)  # type: ignore[union-attr]
    long = column.sample is not column
    if long and decimal != "," and _only_under(".", column.sample.texts):
        import pyarrow

        with contextlib.suppress(pyarrow.ArrowException):
            return np.asarray(pyarrow.array(column.cells).cast(pyarrow.float64()))
    return None


def _only_under(mark: str, cells: Sequence[str]) -> str | None:
    """A cell that is a number under this decimal mark, and not under the other."""
    other = _NUMERALS["," if mark == "." else "."]
    marked = (cell for cell in map(_count_in, cells) if "." in cell or "," in cell)
    return next((cell for cell in marked if is_number(cell) and not other.fullmatch(cell)), None)


def _decimal_mark(cells: Sequence[str], delimiter: str) -> str:
    point, comma = _only_under(".", cells), _only_under(",", cells)
    if point and comma:
        raise ValueError(
            f"The numbers mix a decimal point ({quote(point)}) and a decimal comma "
            f"({quote(comma)}). Keep one kind."
        )
    if point or comma:
        return "." if point else ","
    numerals = [cell for cell in map(_count_in, cells) if rough_value(cell)]
    marked = [cell for cell in numerals if "." in cell or "," in cell]
    pointed = sum("." in cell for cell in marked)
    # Programs that separate cells with commas write no decimal commas. And three decimals
    # throughout are a fixed format, with the same proportions on either reading.
    if (not pointed and delimiter == ",") or (pointed == len(numerals) and delimiter != ";"):
        return "."
    if marked:
        raise Question(
            f"The mark in {quote(marked[0])} could be a decimal mark or set off thousands. "
            f"Name the decimal mark with {option('decimal', '.')} or {option('decimal', ',')}."
        )
    return "."


def _refuse_lost_thousands(values: np.ndarray) -> None:
    """Another reader may have taken 1.428 for a fraction, beside counts such as 816."""
    if not 50 <= np.fmax.reduce(values, axis=None, initial=0) < 1000:
        return
    cells = values[values > 0]
    broken = cells[fractional(cells)]
    if not 0 < len(broken) <= 0.9 * len(cells) or broken.min() < 1:
        return
    thousandths = np.round(broken * 1000, 6)
    if not (thousandths % 1).any() and (thousandths % 10).any():
        raise Question(
            f"Among whole counts is {broken[0]:g}, whose point may have set off thousands. If so, "
            f"read the original file with {option('decimal', ',')}. If it is a fraction, give "
            f"{option('decimal', '.')}."
        )


def _count_in(cell: str) -> str:
    match = _BESIDE_PERCENTAGE.fullmatch(cell) if cell.endswith(")") else None
    return (match[1] or match[2]) if match else cell


def _value(cell: object, decimal: str) -> float:
    if not isinstance(cell, str):
        return float(cell) if isinstance(cell, Real | Decimal) else np.nan
    if cell.isdecimal():
        return float(cell)
    if (match := _NUMERALS[decimal].fullmatch(_count_in(cell))) is None:
        return np.nan
    sign, whole, fraction, exponent = match.groups("")
    digits = re.sub(r"\D", "", whole)
    return float(f"{sign.replace('−', '-')}0{digits}.{fraction}{exponent}")
