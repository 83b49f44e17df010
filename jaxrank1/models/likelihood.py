"""The most likely tables in a model, for a whole stack at once.

With a `guess` in the model, each method takes one step from it, and keeps its zeros.
"""

from collections.abc import Sequence

import numpy as np

_SCALING_ROUNDS = 300
_NEWTON_STEPS = 60
_SETTLED = 1e-12  # Of a table's total.
_RIDGE = 1e-14
_NUMBERS_AT_A_TIME = 2**21
_TINY = 1e-300


def by_scaling(
    margins: Sequence[tuple[int, ...]],
    tables: np.ndarray,
    free: np.ndarray | None,
    guess: np.ndarray | None,
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Iterative proportional fitting to the totals over these axes of the cells that are not free.

    Gives the fits, and the shape of what each margin has multiplied them by.
    """
    bound = np.ones(tables.shape[1:], bool) if free is None else ~free
    # With the stack on the last axis, sums over short axes are quick.
    target = np.ascontiguousarray(np.moveaxis(tables * bound, 0, -1), float)
    fit = np.ascontiguousarray(
        np.moveaxis((1.0 if guess is None else guess) * np.broadcast_to(bound, tables.shape), 0, -1)
    )
    summed = [tuple(set(range(bound.ndim)) - set(axes)) for axes in margins]
    wanted = [target.sum(axes, keepdims=True) for axes in summed]
    scales = [np.ones_like(totals) for totals in wanted]
    for _ in range(_SCALING_ROUNDS if guess is None else 1):
        before = fit
        for axes, totals, scale in zip(summed, wanted, scales, strict=True):
            now = fit.sum(axes, keepdims=True)
            ratio = np.where(now <= _TINY * totals, 0, totals) / np.where(now > 0, now, 1)
            fit = fit * ratio
            if guess is None:
                scale *= ratio
                scale /= np.maximum(scale.max(tuple(range(bound.ndim))), _TINY)
        if (
            guess is None
            and (abs(fit - before) <= _SETTLED * wanted[0].sum(tuple(range(bound.ndim)))).all()
        ):
            break
    return np.where(bound, np.moveaxis(fit, -1, 0), tables), [np.moveaxis(x, -1, 0) for x in scales]


def by_newton(
    design: np.ndarray, offset: np.ndarray, tables: np.ndarray, guess: np.ndarray | None
) -> np.ndarray:
    """Newton's method for tables (N, m), under a design of full rank that spans the constant."""
    fits, size = np.empty_like(tables), max(_NUMBERS_AT_A_TIME // design.size, 1)
    for start in range(0, len(tables), size):
        some = slice(start, start + size)
        p = _shares(tables[some])
        if guess is None:
            # Weighted least squares on the logarithms gives a start that is near the data.
            smooth = p + 0.01 / p.shape[1]
            logs = offset + _projected(design, smooth, smooth * (np.log(smooth) - offset))
            fit = _shares(np.exp(np.maximum(logs - logs.max(1, keepdims=True), -600)))
            moving = np.flatnonzero(p.any(1))
            for _ in range(_NEWTON_STEPS):
                before = fit[moving]
                fit[moving] = _stepped(design, p[moving], before)
                if not len(moving := moving[abs(fit[moving] - before).max(1) > _SETTLED]):
                    break
        else:
            fit = _stepped(design, _shares(p * (guess[some] > 0)), _shares(guess[some]))
        fits[some] = fit * tables[some].sum(1, keepdims=True)
    return fits


def _stepped(design: np.ndarray, p: np.ndarray, fit: np.ndarray) -> np.ndarray:
    """One step, cut short where it would take a cell far above both the fit and the table."""
    step = np.where(fit > 0, _projected(design, fit, p - fit), 0)
    room = np.log(2 * (fit + p) + 0.01 / p.shape[1]) - np.log(np.maximum(fit, _TINY))
    excess = np.maximum(step / room, -step / 30).max(1, keepdims=True, initial=1)
    return _shares(fit * np.exp(step / excess))


def _projected(design: np.ndarray, weights: np.ndarray, weighted: np.ndarray) -> np.ndarray:
    """The weighted least-squares fit to `weighted / weights`."""
    normal = (weights[:, None] * design.T) @ design
    diagonal = np.einsum("nii->ni", normal)
    diagonal += _RIDGE * (1 + diagonal)
    return np.linalg.solve(normal, (weighted @ design)[..., None])[..., 0] @ design.T


def _shares(tables: np.ndarray) -> np.ndarray:
    totals = tables.sum(1, keepdims=True)
    return tables / np.where(totals > 0, totals, 1)
