"""How the readers speak to the user.

A message spells an option as Python does, in backticks: `totals="drop"`. The command line
rewrites that as --totals drop.
"""

import warnings
from collections.abc import Iterable, Sequence


class TableNote(UserWarning):
    """Part of the input was left out, or read in a way that the user should know of."""


def note(message: str) -> None:
    warnings.warn(message, TableNote, stacklevel=2)


def quote(text: object) -> str:
    """A user's text inside a message: quoted, short, and with control characters spelled out."""
    text = str(text)
    return repr(text if len(text) <= 40 else text[:39] + "…")


def listing(texts: Iterable[object], limit: int = 12) -> str:
    items = list(texts)
    rest = f" and {len(items) - limit:,} more" if len(items) > limit else ""
    return ", ".join(map(quote, items[:limit])) + rest


def one_of(name: str, value: object, choices: Sequence[str]) -> None:
    """Refuse an option that is not among its choices."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {listing(choices)}, not {value!r}.")


def check_choice(name: str, value: object, choices: Sequence[str]) -> None:
    """The same for an option that may be left out."""
    if value is not None:
        one_of(name, value, choices)
