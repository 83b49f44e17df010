"""Levin's algorithm step by step in NumPy, to be read beside the paper.

B. Levin (1985), On calculating maximum rank one underapproximations for positive arrays.
Columbia University Biostatistics Technical Report B-48.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

_EPS = float(np.finfo(float).eps)
_TOLERANCE = _EPS ** (2 / 3)  # Floating point needs slack to see the paper's equalities.
_FLOOR = _EPS**2  # The paper's cells are positive, so this stands for a zero during the search.
_MAX_COLUMNS = 20


class Solution(NamedTuple):
    """A local maximum of π with P ≥ π r s'."""

    pi: float
    r: np.ndarray
    s: np.ndarray


def levin(table: ArrayLike) -> Solution:
    """The best end point of the paper's J starts, for one table of counts or probabilities."""
    P = np.asarray(table, float)
    if P.ndim != 2 or not (np.isfinite(P).all() and (P >= 0).all() and P.any()):
        raise ValueError("Expected one table of finite cells, none negative and not all zero.")
    I, J = P.shape
    if I < J:
        pi, s, r = levin(P.T)
        return Solution(pi, r, s)
    if J > _MAX_COLUMNS:
        raise ValueError(f"A {I}x{J} table is past the limit of {_MAX_COLUMNS} on the short side.")
    P = P / P.max()
    P /= P.sum()
    p = np.maximum(P, _FLOOR)

    # [0] Start n makes column n tight.
    S = max((_climb(p, p[:, n] / p[:, n].sum()) for n in range(J)), key=np.sum)

    # Back to the true cells: each zero forces its R_i or its S_j to exactly 0.
    kept = S / S.sum() > np.sqrt(I * _FLOOR)
    R = (P[:, kept] / S[kept]).min(axis=1)
    S = (P[R > 0] / R[R > 0, None]).min(axis=0)
    return Solution(min(float(R.sum() * S.sum()), 1.0), R / R.sum(), S / S.sum())


def _climb(p: np.ndarray, R: np.ndarray) -> np.ndarray:
    """Steps [1] to [5] from one start. Returns S, whose sum is π."""
    J = p.shape[1]
    K = 2**J - 1
    S = (p / R[:, None]).min(axis=0)
    k, c = 1, 0
    while c < K:
        # [1] Subset k holds the columns whose bits are set in k.
        B = (k >> np.arange(J)) & 1 == 1

        # [2] A holds the rows with a tight cell in B. The test is m σ > ρ, without its divisions.
        slack = (p / np.outer(R, S))[:, B].min(axis=1)
        A = slack <= 1 + _TOLERANCE
        m = 0 if A.all() else slack[~A].min()
        if m * R[~A].sum() * S[B].sum() > R[A].sum() * S[~B].sum() * (1 + _TOLERANCE):
            # [4] The factors 1 − τ on A and 1 + τρ off it are in the ratio 1 : m, and keep ΣR = 1.
            c = 0
            R = np.where(A, R, m * R)
            R /= R.sum()

            # [5] Make each column tight again, and go to [2] with the same subset.
            S = (p / R[:, None]).min(axis=0)
        else:
            # [3] Stop after K failures in a row.
            k, c = 1 + k % K, c + 1
    return S
