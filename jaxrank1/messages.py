"""How the package speaks to the user, in Python, in a shell and about a study file."""

import contextlib
import contextvars
import json
import shlex
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence


class TableNote(UserWarning):
    """Part of the input was left out, or read in a way that the user should know of."""


class Blank(str):
    """What stands for a value that only the user knows, such as NAME."""


NAME, NUMBER = Blank("NAME"), Blank("NUMBER")

Spelling = Callable[[str, object], str]
"""Writes an option and its value as the user would type them."""


def in_python(name: str, value: object) -> str:
    return f"`{name}={value if isinstance(value, bool) else _literal(value)}`"


def in_shell(name: str, value: object) -> str:
    flag = f"--{name.replace('_', '-')}"
    if value is True:
        return flag
    return f"{flag} {value if isinstance(value, Blank) else shlex.quote(str(value))}"


def in_toml(name: str, value: object) -> str:
    return f"{name} = {_literal(value)}"


def _literal(value: object) -> str:
    return value if isinstance(value, Blank) else json.dumps(value, ensure_ascii=False, default=str)


_spelling: contextvars.ContextVar[Spelling] = contextvars.ContextVar("spelling", default=in_python)


@contextlib.contextmanager
def spelled(spelling: Spelling) -> Iterator[None]:
    """Write the options in messages this way, for as long as the block lasts."""
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)


def option(name: str, value: object) -> str:
    """An option for a message. Call it as the message is made, when its reader is known."""
    return _spelling.get()(name, value)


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
