"""Errors and notes, as a command shows them: on standard error, without a traceback."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import click

from jaxrank1.display.blocks import printable
from jaxrank1.messages import in_shell, spelled


@contextmanager
def friendly_errors(subject: object = None) -> Iterator[None]:
    """Decorate a command with this. A block inside it can name the file that it works on."""
    prefix = "" if subject is None else f"{subject}: "
    said: set[str] = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            note(str(message))

    with spelled(in_shell), warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show
        try:
            yield
        except BrokenPipeError:
            raise  # click ends quietly when a pager closes.
        except OSError as error:
            where = prefix or (f"{error.filename}: " if error.filename else "")
            raise click.ClickException(_printable(f"{where}{error.strerror or error}.")) from None
        except (ValueError, ModuleNotFoundError) as error:
            raise click.ClickException(_printable(f"{prefix}{error}")) from None
        except MemoryError:
            raise click.ClickException(f"{prefix}There is not enough memory.") from None


def note(message: str) -> None:
    click.echo(f"Note: {_printable(message)}", err=True)


def _printable(message: str) -> str:
    return "\n".join(map(printable, message.split("\n")))
