"""A design matrix taken apart into blocks of cells that share no parameter.

A block is described by its constraints and not by its parameters, so nothing here depends on how
the matrix was coded, or on its rank.
"""

import collections
import dataclasses
import functools
from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from jaxrank1.core.polytope.contrasts import Contrasts
from jaxrank1.models.terms import Parameter, Term

MAX_ENTRIES = 20_000_000
"""Of the design matrix of one block."""

_NOISE = 1e-11  # Beside a column's largest entry.


@dataclasses.dataclass(frozen=True, eq=False)
class Block:
    """Sets of m cells that are constrained alike: the first d of each determine the other k."""

    cells: np.ndarray
    """(copies, m)."""
    weights: np.ndarray
    """(k, d). The logarithm of cell d + i is Σ_e weights[i, e] · that of e, offsets apart."""
    offset: np.ndarray
    """(m,)."""

    @property
    def matrix(self) -> np.ndarray:
        """A design of full rank, (m, d)."""
        return np.vstack([np.eye(self.weights.shape[1]), self.weights])

    @functools.cached_property
    def contrasts(self) -> Contrasts | None:
        """The contrasts, if the constraints only say that some are equal, or that one is 0."""
        k, d = self.weights.shape
        if k > d:
            return None
        # Cells are in one contrast if every constraint holds them in the same proportions.
        columns = np.vstack([-self.weights.T, np.eye(k)])
        scale = columns[np.arange(k + d), (columns != 0).argmax(1)]
        _, first, kind = np.unique(
            (columns / scale[:, None]).round(11) + 0, axis=0, return_index=True, return_inverse=True
        )
        if len(first) > k + 1:
            return None
        if k > 1:
            # Each constraint ties the contrast of one later cell to the contrast that is left.
            (shared,) = set(kind) - set(kind[d:])
            rates = np.ones(k + 1)
            rates[kind[d:]] = -columns[first[shared]] / scale[first[shared]]
            scale = scale / rates[kind]
        members = [np.flatnonzero(kind == number) for number in range(len(first))]
        if any(scale[own].min() * scale[own].max() > 0 for own in members):
            return None
        cells = np.zeros((max(map(len, members)), len(members)), np.int32)
        coefficients = np.zeros(cells.shape)
        for number, own in enumerate(members):
            cells[: len(own), number], coefficients[: len(own), number] = own, scale[own]
        return Contrasts(cells, coefficients)  # type: ignore[arg-type]


def blocks_of(terms: Sequence[Term], offset: np.ndarray, cells: np.ndarray) -> tuple[Block, ...]:
    """The blocks among some `cells` of a design whose span holds the constant.

    A cell that is in none has a parameter to itself, and so is always fitted exactly.
    """
    alike: dict[tuple[int, bytes, bytes], list[np.ndarray]] = collections.defaultdict(list)
    known: dict[tuple[int, bytes], list[tuple[np.ndarray, np.ndarray]]] = {}
    for rows, part in _parts(_matrix(terms)[0][cells]):
        if (key := (len(part), part.tobytes())) not in known:
            known[key] = _constraints(part)
        for order, weights in known[key]:
            own = cells[rows[order]]
            alike[weights.shape[1], weights.tobytes(), offset[own].tobytes()].append(own)
    return tuple(
        Block(np.array(copies), np.frombuffer(weights).reshape(-1, d), offset[copies[0]])
        for (d, weights, _), copies in alike.items()
    )


def _constraints(matrix: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows of each block, with a basis first, and its weights. The matrix is overwritten."""
    basis = _eliminate(matrix, len(matrix))
    rest = np.setdiff1d(np.arange(len(matrix)), list(basis))
    weights = matrix[:, list(basis.values())][rest]
    weights[abs(weights) <= _NOISE] = 0
    return [
        (np.r_[np.array(list(basis))[first], rest[later]], weights[np.ix_(later, first)])
        for later, first in _components(weights)
    ]


def estimates(
    terms: Sequence[Term], parameters: Sequence[Parameter], logs: np.ndarray, cells: np.ndarray
) -> np.ndarray:
    """The parameters (N, P) of tables whose `cells` have these `logs`, less their offsets.

    One that those cells don't determine is NaN.
    """
    matrix, starts = _matrix(terms)
    stacked = np.zeros((len(cells) + len(parameters), matrix.shape[1]), order="F")
    stacked[: len(cells)] = matrix[cells].toarray()
    for row, parameter in zip(stacked[len(cells) :], parameters, strict=True):
        row[starts[parameter.term] + np.array(list(parameter.weights))] = [
            *parameter.weights.values()
        ]
    basis, rows = _eliminate(stacked, len(cells)), stacked[len(cells) :]
    values = logs[:, list(basis)] @ rows[:, list(basis.values())].T
    with np.errstate(over="ignore"):
        values = np.where([parameter.is_ratio for parameter in parameters], np.exp(values), values)
    return np.where(np.delete(rows, list(basis.values()), 1).any(1), np.nan, values)


def _matrix(terms: Sequence[Term]) -> tuple[sparse.csr_array, np.ndarray]:
    """The design, and the column at which each term starts."""
    cells = len(terms[0].levels)
    starts = np.cumsum([0, *(term.levels.max() + 1 for term in terms)])
    columns = np.stack([start + term.levels for start, term in zip(starts, terms, strict=False)], 1)
    values = np.stack([np.broadcast_to(term.values, cells) for term in terms], 1)
    matrix = sparse.csr_array((values.ravel(), columns.ravel(), len(terms) * np.arange(cells + 1)))
    matrix.eliminate_zeros()
    return matrix, starts


def _parts(matrix: sparse.csr_array) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows of each connected part of a matrix, and that part as a dense array."""
    for rows, columns in _components(matrix):
        if len(rows) * len(columns) > MAX_ENTRIES:
            raise ValueError(
                f"This model is too large: it links {len(rows):,} cells through {len(columns):,} "
                f"terms, and their product may be at most {MAX_ENTRIES:,}. Merge some levels."
            )
        # SciPy's own indexing takes too long for the thousands of pairs in a symmetric table.
        lengths = matrix.indptr[rows + 1] - matrix.indptr[rows]
        entries = np.repeat(matrix.indptr[rows + 1] - lengths.cumsum(), lengths)
        entries += np.arange(len(entries))
        part = np.zeros((len(rows), len(columns)), order="F")
        at = np.repeat(np.arange(len(rows)), lengths), columns.searchsorted(matrix.indices[entries])
        part[at] = matrix.data[entries]
        yield rows, part


def _components(matrix: np.ndarray | sparse.csr_array) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows and the columns of each connected part that has a row."""
    (rows, columns), height, size = matrix.nonzero(), matrix.shape[0], sum(matrix.shape)
    links = sparse.coo_array((np.ones(len(rows)), (rows, height + columns)), (size, size))
    labels = connected_components(links, directed=False)[1]
    order = np.argsort(labels, kind="stable")
    for part in np.split(order, np.flatnonzero(np.diff(labels[order])) + 1):
        if len(part) and part[0] < height:
            yield part[part < height], part[part >= height] - height


def _eliminate(matrix: np.ndarray, rows: int) -> dict[int, int]:
    """Combine the columns, in place, until a basis among the first `rows` are unit vectors.

    Gives the column of each such row. Gauss-Jordan elimination keeps exact zeros, and skips them.
    """
    basis: dict[int, int] = {}
    noise = _NOISE * np.maximum(matrix[:rows].max(0, initial=0), -matrix[:rows].min(0, initial=0))
    for j, column in enumerate(matrix.T):
        column[:rows][abs(column[:rows]) <= noise[j]] = 0
        if not column[:rows].any():
            continue
        row = int(abs(column[:rows]).argmax())
        column /= column[row]
        others = np.flatnonzero(matrix[row])
        changed = np.ix_(np.flatnonzero(column), others[others != j])
        new = matrix[changed] - column[changed[0]] * matrix[row, changed[1]]
        matrix[changed] = np.where(abs(new) > _NOISE / 100 * abs(matrix[changed]), new, 0)
        basis[row] = j
    return basis
