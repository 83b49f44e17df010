import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.special import softmax

from jaxrank1 import multilogit

N, K = 4, 9
RNG = np.random.default_rng(0)
TARGETS = {
    "sum above n_rows": RNG.uniform(0, 2, (8, K)),
    "sum below n_rows": RNG.uniform(0, 0.3, (8, K)),
    "sum equal to n_rows": N * RNG.dirichlet(np.ones(K), 8),
    "some negative": RNG.normal(0.3, 1, (8, K)),
    "all negative": -RNG.uniform(size=(8, K)),
    "ties and zeros": RNG.integers(0, 3, (8, K)) / 2,
    "one huge": np.eye(8, K) * 1e6 + 0.1,
}


def least_error(y, n_rows, eps):
    """The linear programme in z and w, where −w ≤ y − (column sums of z) ≤ w."""
    size = len(y)
    sums, w = np.tile(np.eye(size), n_rows), np.eye(size)
    result = linprog(
        np.r_[np.zeros(n_rows * size), np.ones(size)],
        A_ub=np.block([[sums, -w], [-sums, -w]]),
        b_ub=np.r_[y, -y],
        A_eq=np.c_[np.kron(np.eye(n_rows), np.ones(size)), np.zeros((n_rows, size))],
        b_eq=np.ones(n_rows),
        bounds=[(eps, None)] * (n_rows * size) + [(0, None)] * size,
        method="highs",
    )
    assert result.success
    return result.fun


def check(y, n_rows, eps):
    x, z, error = multilogit.fit(y, n_rows, eps=eps)
    assert x.shape == (len(y), n_rows, y.shape[1])
    assert (x.min(axis=-1) == 0).all()
    assert (np.count_nonzero(x, axis=(1, 2)) <= n_rows + y.shape[1] - 1).all()
    assert z.min() >= eps
    np.testing.assert_allclose(z, softmax(x, axis=-1), rtol=1e-12)
    np.testing.assert_allclose(error, np.abs(y - z.sum(1)).sum(-1), rtol=1e-12, atol=1e-14)
    np.testing.assert_allclose(error, [least_error(t, n_rows, eps) for t in y], rtol=0, atol=1e-7)


@pytest.mark.parametrize("eps", [1e-9, 0.02, 1 / K])
@pytest.mark.parametrize("kind", TARGETS)
def test_matches_the_linear_programme(kind, eps):
    check(TARGETS[kind], N, eps)


@pytest.mark.parametrize(("n_rows", "size"), [(1, 3), (7, 1), (10, 100)])
def test_other_shapes(n_rows, size):
    check(np.random.default_rng(1).uniform(size=(2, size)), n_rows, 1e-9)


def test_batches(monkeypatch):
    monkeypatch.setattr(multilogit, "_CHUNK_CELLS", 8 * N * K)
    y = np.random.default_rng(2).uniform(size=(3, 7, K))
    batch, one = multilogit.fit(y, N), multilogit.fit(y[2, 6].tolist(), N)
    assert (batch.x.shape, batch.error.shape) == ((3, 7, N, K), (3, 7))
    assert isinstance(one.error, float)
    np.testing.assert_allclose(batch.z[2, 6], one.z, atol=1e-14)
    assert multilogit.fit(np.empty((0, K)), N).x.shape == (0, N, K)


@pytest.mark.parametrize(
    ("y", "n_rows", "eps", "message"),
    [
        ([[1, 2], [3, np.nan]], 2, 1e-9, r"y\[1, 1\] is nan"),
        ([np.inf, 1], 2, 1e-9, r"y\[0\] is inf"),
        (np.ma.array([1, 2], mask=[0, 1]), 2, 1e-9, r"y\[1\] is nan"),
        (["a"], 2, 1e-9, "real numbers"),
        (1.0, 2, 1e-9, "shape"),
        ([1, 2], 0, 1e-9, "n_rows"),
        ([1, 2], 1.5, 1e-9, "n_rows"),
        ([1, 2], 10**9, 1e-9, "limit"),
        ([1, 2], 2, 0.51, "1/K = 0.5"),
        ([1, 2], 2, 0, "eps"),
        ([1, 2], 2, np.nan, "eps"),
    ],
)
def test_bad_input(y, n_rows, eps, message):
    with pytest.raises(ValueError, match=message):
        multilogit.fit(y, n_rows, eps=eps)
