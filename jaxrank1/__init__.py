"""The largest share of a table's population in which rows and columns are independent."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jaxrank1 import core as core
    from jaxrank1 import reference as reference
    from jaxrank1.solver import Fit as Fit
    from jaxrank1.solver import solve as solve
    from jaxrank1.tables.read import read_table as read_table

__version__ = "0.1.0"

# Names load on first use, so that `jaxrank1 --help` does not wait for JAX.
_SUBMODULES = ("core", "reference")
_HOMES = {
    "Fit": "solver",
    "read_table": "tables.read",
    "solve": "solver",
}

__all__ = [*_SUBMODULES, *_HOMES]


def __getattr__(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
