"""The most likely tables in a model, for a whole stack at once.

With a `guess` in the model, each method takes one step from it, and keeps its zeros.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_SCALING_ROUNDS = 200
_NEWTON_STEPS = 150
_SETTLED = 1e-12  # Of a table's total.
_NEGLIGIBLE = 1e-9
_RIDGE = 1e-14
_NUMBERS_AT_A_TIME = 2**21
_TINY = 1e-300


class Scaled(NamedTuple):
    fits: np.ndarray
    scales: list[np.ndarray]
    """For each margin, the shape of what it has multiplied the fits by."""
    settled: np.ndarray


def by_scaling(
    margins: Sequence[tuple[int, ...]],
    tables: np.ndarray,
    free: np.ndarray | None,
    guess: np.ndarray | None,
) -> Scaled:
    """Iterative proportional fitting to these margins of the cells that are not free."""
    bound = np.broadcast_to(True if free is None else ~free, tables.shape)
    # With the stack on the last axis, sums over short axes are quick.
    target, fit = (
        np.ascontiguousarray(np.moveaxis(x * bound, 0, -1), float)
        for x in (tables, 1 if guess is None else guess)
    )
    cells = tuple(range(tables.ndim - 1))
    summed = [tuple(set(cells) - set(axes)) for axes in margins]
    wanted = [target.sum(axes, keepdims=True) for axes in summed]
    scales, settled = list(map(np.ones_like, wanted)), np.zeros(len(tables), bool)
    for _ in range(_SCALING_ROUNDS if guess is None else 1):
        before = fit
        for axes, totals, scale in zip(summed, wanted, scales, strict=True):
            now = fit.sum(axes, keepdims=True)
            ratio = np.where(now <= _TINY * totals, 0, totals) / np.where(now > 0, now, 1)
            ratio[..., settled] = 1  # So that a table's fit doesn't depend on the others.
            fit = fit * ratio
            scale *= ratio
            scale /= np.maximum(scale.max(cells), _TINY)
        if (settled := ~(abs(fit - before).max(cells) > _SETTLED * target.sum(cells))).all():
            break
    fit, *scales = (np.moveaxis(x, -1, 0) for x in (fit, *scales))
    return Scaled(np.where(bound, fit, tables), scales, settled)


def by_newton(
    design: np.ndarray, offset: np.ndarray, tables: np.ndarray, guess: np.ndarray | None
) -> np.ndarray:
    """Newton's method for tables (N, m), under a design of full rank that spans the constant."""
    fits, size = np.empty_like(tables), max(_NUMBERS_AT_A_TIME // design.size, 1)
    for start in range(0, len(tables), size):
        some = slice(start, start + size)
        if guess is None:
            logs = _converged(design, offset, _shares(tables[some]))
        else:
            near = _shares(guess[some])
            logs = np.log(near, out=np.full(near.shape, -np.inf), where=near > 0)
            logs = _stepped(design, _shares(tables[some] * (near > 0)), logs)
        fits[some] = _shares(np.exp(logs)) * tables[some].sum(1, keepdims=True)
    return fits


def _converged(design: np.ndarray, offset: np.ndarray, p: np.ndarray) -> np.ndarray:
    # Weighted least squares on the logarithms gives a start that is near the data.
    smooth = p + 0.01 / p.shape[1]
    logs = offset + _projected(design, smooth, smooth * (np.log(smooth) - offset))
    logs -= np.logaddexp.reduce(logs, 1, keepdims=True)
    moving = np.flatnonzero(p.any(1))
    for _ in range(_NEWTON_STEPS):
        before = logs[moving]
        logs[moving] = _stepped(design, p[moving], before)
        change = abs(np.exp(logs[moving]) - np.exp(before)).max(1)
        if not len(moving := moving[change > _SETTLED]):
            break
    return logs


def _stepped(design: np.ndarray, p: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """The likelihood rises, since no cell that matters grows more than e-fold."""
    fit = np.exp(logs)
    step, room = _projected(design, fit, p - fit), np.maximum(np.log(_NEGLIGIBLE) - logs, 1)
    return logs + step / (step / room).max(1, keepdims=True, initial=1)


def _projected(design: np.ndarray, weights: np.ndarray, weighted: np.ndarray) -> np.ndarray:
    """The weighted least-squares fit to `weighted / weights`."""
    normal = (weights[:, None] * design.T) @ design
    diagonal = np.einsum("nii->ni", normal)
    diagonal += _RIDGE * (1 + diagonal)
    return np.linalg.solve(normal, (weighted @ design)[..., None])[..., 0] @ design.T


def _shares(tables: np.ndarray) -> np.ndarray:
    totals = tables.sum(1, keepdims=True)
    return tables / np.where(totals > 0, totals, 1)
