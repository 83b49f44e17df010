"""Read counts as people write them: 1234.5, 1,234.5, 1.234,5, 1 234, 12%."""

import re
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from jaxrank1.messages import check_choice, option, quote

DECIMALS = (".", ",")

_MISSING = re.compile(r"|na|n/a|nan|null|<na>|#n/a|[-–—.?]+", re.IGNORECASE)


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


@lru_cache(maxsize=4096)
def rough_value(cell: str) -> float | None:
    """The cell's value under whichever decimal mark fits, or None if it is no number."""
    readings = (_value(cell, decimal) for decimal in DECIMALS)
    return next((value for value in readings if not np.isnan(value)), None)


def is_number(cell: str) -> bool:
    return cell.isdecimal() or (not cell[:1].isalpha() and rough_value(cell) is not None)


def parse(cells: Sequence[str], decimal: str | None, delimiter: str) -> np.ndarray:
    """The cells' values under one decimal mark for them all, with NaN where there is none."""
    check_choice("decimal", decimal, DECIMALS)
    distinct = list(dict.fromkeys(cells))
    decimal = decimal or _decimal_mark(distinct, delimiter)
    values = {cell: _value(cell, decimal) for cell in distinct}
    return np.array([values[cell] for cell in cells], float)


def check_units(cells: Sequence[str]) -> None:
    """Refuse numbers of which only some are percentages."""
    percent = {cell.endswith("%"): cell for cell in dict.fromkeys(cells) if rough_value(cell)}
    if len(percent) > 1:
        raise ValueError(
            f"Percentages ({quote(percent[True])}) are mixed with plain numbers "
            f"({quote(percent[False])}). Keep one kind."
        )


def _decimal_mark(cells: Sequence[str], delimiter: str) -> str:
    marked = [cell for cell in cells if ("." in cell or "," in cell) and is_number(cell)]
    only = {
        mark: next((cell for cell in marked if not _NUMERALS[other].fullmatch(cell)), None)
        for mark, other in (".,", ",.")
    }
    if only["."] and only[","]:
        raise ValueError(
            f"The numbers mix a decimal point ({quote(only['.'])}) and a decimal comma "
            f"({quote(only[','])}). Keep one kind."
        )
    if only[","]:
        return ","
    # Programs that separate cells with commas write decimal points.
    if only["."] or not marked or delimiter == ",":
        return "."
    # Three decimals throughout: a fixed format, and the same proportions on either reading.
    if delimiter != ";" and all("." in cell for cell in cells if is_number(cell)):
        return "."
    raise ValueError(
        f"The mark in {quote(marked[0])} could be a decimal mark or set off thousands. "
        f"Name the decimal mark with {option('decimal', '.')} or {option('decimal', ',')}."
    )


def _value(cell: str, decimal: str) -> float:
    if cell.isdecimal():
        return float(cell)
    if (match := _NUMERALS[decimal].fullmatch(cell)) is None:
        return np.nan
    sign, whole, fraction, exponent = match.groups("")
    digits = re.sub(r"\D", "", whole)
    return float(f"{sign.replace('−', '-')}0{digits}.{fraction}{exponent}")
