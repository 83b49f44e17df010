"""A bound on the share that any log-linear fit must leave, where the vertices are too many.

A combination z of cells that the model holds at 0, and the table at r > 0, forces some cell with
z_c > 0 down. If v_c is the fraction of cell c that a fit leaves, then

    Σ v_c / (1 − exp(−r / z_c)) ≥ 1, over the cells with z_c > 0.

The least Σ p_c v_c under many such *covers* is a linear programme, and each point of its dual is a
bound. Covers are bred from one another, and those that the programme's solution breaks are kept.
"""

import numpy as np
from scipy import sparse

_LOG_ZERO = -1e6  # Raising a zero cell can only weaken the bound.
_CANCELLED = 1e-10
_COVERS_PER_CELL = 3
_LEAST_COVERS = 1_000
_MOST_COVERS = 40_000  # A round must end soon enough for Ctrl-C.
_CHILDREN = 6  # For each cover, in a round.
_LENGTH_PENALTY = 0.05  # Long combinations make weak covers and worse parents.
_ZERO_PENALTY = 2  # In cells. Most covers that hold a zero cell are met for nothing.
_DUAL_STEPS = 60
_DUAL_SCALE = 0.3


class Covering:
    """The search for one table `p` (m,), under the weights (k, d) of a block."""

    def __init__(self, weights: np.ndarray, offset: np.ndarray, p: np.ndarray) -> None:
        self.loss = 0.0
        """No fit leaves less than this."""
        self.size = min(max(_COVERS_PER_CELL * len(p), _LEAST_COVERS), _MOST_COVERS)
        self._rng = np.random.default_rng(0)
        self._p = p
        self._logs = np.log(p, out=np.full(len(p), _LOG_ZERO), where=p > 0) - offset
        theta = self._rng.standard_normal(weights.shape[1])
        self._in_model = np.r_[theta, weights @ theta]
        self._keys = self._rng.standard_normal(len(p))
        self._short = sparse.hstack(
            [sparse.csr_array(-weights), sparse.eye_array(len(weights))], "csr"
        )
        """The combinations with the fewest cells, which are kept as parents."""
        self._z, self._prices = self._short[:0], np.zeros(0)
        self._left = self._zero = (p == 0).astype(float)

    def improve(self) -> None:
        """One more round."""
        parents = sparse.vstack([self._z, self._short], "csr")
        z = self._oriented(sparse.vstack([parents, self._children(parents)], "csr"))
        prices = np.pad(self._prices, (0, z.shape[0] - len(self._prices)))
        # The first of each kind, and only those that rounding has left true.
        kinds = np.unique(abs(z @ self._keys).round(11), return_index=True)[1]
        true = abs(z @ self._in_model) < _CANCELLED * (abs(z) @ abs(self._in_model))
        kinds = kinds[true[kinds]]
        lengths = np.diff(z.indptr)
        burden = lengths + _ZERO_PENALTY * ((z != 0) @ self._zero) + self._rng.random(len(lengths))
        self._short = z[kinds[np.argsort(burden[kinds])[: 2 * self.size]]]

        covers = self._covers(z)
        kinds = kinds[np.diff(covers.indptr)[kinds] > 0]
        met = np.where(prices > 0, 0, covers @ self._left + _LENGTH_PENALTY * lengths)
        kept = kinds[np.argsort(met[kinds])[: self.size]]
        self._z, self._prices = z[kept], prices[kept]
        if len(kept):
            self._solve(covers[kept])

    def _children(self, parents: sparse.csr_array) -> sparse.csr_array:
        """Sums of two combinations, in which a cell that they share cancels."""
        by_cell, count = parents.tocsc(), _CHILDREN * self.size
        first = self._rng.integers(by_cell.nnz, size=count)
        cell = np.searchsorted(by_cell.indptr, first, "right") - 1
        pairs = np.c_[first, self._rng.integers(by_cell.indptr[cell], by_cell.indptr[cell + 1])]
        shares = ([1, -1] / by_cell.data[pairs]).ravel()
        mixing = (shares, by_cell.indices[pairs].ravel(), 2 * np.arange(count + 1))
        children = sparse.csr_array(mixing, (count, parents.shape[0])) @ parents
        children.data[abs(children.data) < _CANCELLED] = 0
        children.eliminate_zeros()
        return children

    def _oriented(self, z: sparse.csr_array) -> sparse.csr_array:
        """Scaled to a sum of sizes of 1, and a positive r."""
        scale = np.copysign(1, z @ self._logs) / np.maximum(abs(z).sum(1), _CANCELLED)
        z.data *= np.repeat(scale, np.diff(z.indptr))
        return z

    def _covers(self, z: sparse.csr_array) -> sparse.csr_array:
        """The left sides. A row is empty if r is rounding, or a zero cell meets it for nothing."""
        covers = z.copy()  # In some versions of SciPy, `maximum` shares its indices with `z`.
        covers.data = covers.data.clip(0)
        covers.eliminate_zeros()
        r = z @ self._logs - _CANCELLED * (abs(z) @ (1 + abs(self._logs)))
        r = np.repeat(np.where(covers @ self._zero > 0, 0, r), np.diff(covers.indptr))
        covers.data = np.divide(
            -1, np.expm1(-r.clip(0) / covers.data), np.zeros(len(r)), where=r > 0
        )
        covers.eliminate_zeros()
        return covers

    def _solve(self, covers: sparse.csr_array) -> None:
        """Steps of Chambolle and Pock's primal-dual method, each variable on its own scale."""
        p, left, prices, by_cell = self._p, self._left, self._prices, covers.T.tocsr()
        starts, cells = covers.indptr[:-1], covers.indices
        scale = _DUAL_SCALE * np.minimum.reduceat(p[cells] / covers.data, starts)
        up, down = scale / covers.sum(1), 1 / np.maximum(by_cell @ scale, p + 1e-300)
        for _ in range(_DUAL_STEPS):
            left, before = np.maximum(left - down * (p - by_cell @ prices), 0), left
            prices = np.maximum(prices + up * (1 - covers @ (2 * left - before)), 0)
        self._left, self._prices = left, prices
        # Each price is cut until none of its cells is charged more than it holds.
        affordable = p / np.maximum(by_cell @ prices, 1e-300)
        self.loss = max(self.loss, float(prices @ np.minimum.reduceat(affordable[cells], starts)))
