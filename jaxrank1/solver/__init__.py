"""The host side: checks, the choice of method, chunks, devices and results."""

from jaxrank1.solver.fit import Fit
from jaxrank1.solver.solve import solve

__all__ = ["Fit", "solve"]
