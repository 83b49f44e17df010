"""Errors and notes, as a command shows them: on standard error, without a traceback."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from jaxrank1.display.blocks import printable


@contextmanager
def friendly_errors(subject: object = None) -> Iterator[None]:
    """Decorate a command with this. A block inside it can name the file that it works on."""
    prefix = "" if subject is None else f"{subject}: "
    said: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if str(message) not in said:
            said.add(str(message))
            note(str(message))

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        try:
            yield
        except BrokenPipeError:
            raise  # click ends quietly when a pager closes.
        except OSError as error:
            where = prefix or (f"{error.filename}: " if error.filename else "")
            raise click.ClickException(_for_shell(f"{where}{error.strerror or error}.")) from None
        except (ValueError, ModuleNotFoundError) as error:
            raise click.ClickException(_for_shell(f"{prefix}{error}")) from None
        except MemoryError:
            raise click.ClickException(f"{prefix}There is not enough memory.") from None


def note(message: str) -> None:
    click.echo(f"Note: {_for_shell(message)}", err=True)


def _for_shell(message: str) -> str:
    """Respell `time_limit=5` as --time-limit 5, and `totals="drop"` as --totals drop."""

    def option(match: re.Match[str]) -> str:
        value = re.sub(r"""^(["'])([\w.,-]+)\1$""", r"\2", match[2])
        return f"--{match[1].replace('_', '-')} {value}"

    return "\n".join(map(printable, re.sub(r"`(\w+)=([^`]*)`", option, message).split("\n")))
