import itertools
from fractions import Fraction

import jax
import numpy as np
import pytest

from jaxrank1 import core, reference
from tests.oracles import COUNTEREXAMPLE, assert_feasible, awkward_tables, rational, true_pi


def swept(tables, **options):
    with jax.enable_x64(True), jax.numpy_rank_promotion("raise"):
        return jax.device_get(core.levin(tables, **options))


def rational_sweep(table, order):
    """The paper's steps in its own τ and ρ, with no tolerance. Yields each start's π."""
    p = rational(table)
    rows, cols, n = range(len(p)), range(len(p[0])), int(table.sum())
    for start in cols:
        R = [row[start] / sum(row[start] for row in p) for row in p]
        k = failures = 0
        while failures < len(order):
            S, B = [min(p[i][j] / R[i] for i in rows) for j in cols], order[k]
            A = [i for i in rows if any(p[i][j] == R[i] * S[j] for j in B)]
            if len(A) < len(p):
                m = min(p[i][j] / (R[i] * S[j]) for i in rows if i not in A for j in B)
                rho = sum(R[i] for i in A) / sum(R[i] for i in rows if i not in A)
                if m * sum(S[j] for j in B) > rho * sum(S[j] for j in cols if j not in B):
                    tau, failures = (m - 1) / (m + rho), 0
                    R = [R[i] * (1 - tau if i in A else 1 + tau * rho) for i in rows]
                    continue
            k, failures = (k + 1) % len(order), failures + 1
        yield sum(S) / n


def binary_order(cols):
    return [[j for j in range(cols) if k >> j & 1] for k in range(1, 2**cols)]


def test_the_conjecture_fails_in_rational_arithmetic():
    for order in itertools.permutations(binary_order(3)):
        assert max(rational_sweep(COUNTEREXAMPLE, order)) == Fraction(20, 33)
    R, S = [2, 5, 1, Fraction(5, 4)], [Fraction(2, 5), Fraction(4, 5), 1]
    assert (np.outer(R, S) <= COUNTEREXAMPLE).all()
    assert sum(R) * sum(S) / 33 == Fraction(37, 60)
    assert true_pi(COUNTEREXAMPLE) == pytest.approx(37 / 60)
    assert reference.levin(COUNTEREXAMPLE).pi == pytest.approx(20 / 33)
    assert swept(COUNTEREXAMPLE).pi == pytest.approx(20 / 33)


def test_the_smallest_counterexample():
    table = np.array([[1, 1, 5], [1, 6, 1], [2, 3, 4]])
    ends = list(rational_sweep(table, binary_order(3)))
    assert ends == [Fraction(5, 9), Fraction(5, 9), Fraction(7, 12)]
    assert true_pi(table) == 19 / 32


def test_the_reference_is_the_paper():
    for table in np.random.default_rng(0).integers(1, 9, (60, 6, 4)):
        expected = max(rational_sweep(table, binary_order(4)))
        assert reference.levin(table.T).pi == pytest.approx(float(expected), rel=1e-12)


@pytest.mark.parametrize(("shape", "each"), [((4, 4), 30), ((5, 7), 8), ((9, 9), 1), ((35, 3), 2)])
def test_follows_the_reference(shape, each):
    tables = awkward_tables(shape, each)
    solution, expected = swept(tables), [reference.levin(table) for table in tables]
    assert solution.converged.all()
    np.testing.assert_allclose(solution.pi, [e.pi for e in expected], rtol=1e-9)
    # The first tables are smooth, so their end point is unique.
    np.testing.assert_allclose(solution.r[:each], [e.r for e in expected[:each]], atol=1e-9)
    assert_feasible(tables, solution)


def test_a_capped_table_says_so_and_is_feasible():
    tables = np.random.default_rng(0).exponential(size=(180, 4, 4))
    capped, full = swept(tables, max_moves=3), swept(tables)
    assert 0 < capped.converged.sum() < len(tables)
    assert_feasible(tables, capped)
    np.testing.assert_allclose(capped.pi[capped.converged], full.pi[capped.converged])
    assert (swept(tables, max_moves=0).pi < full.pi - 1e-6).any()


def test_float32_ends_and_is_feasible():
    tables = awkward_tables((4, 4), 30)[:120]
    single = swept(tables.astype(np.float32))
    assert single.converged.all()
    assert_feasible(tables, single, rounding=2e-6)
    np.testing.assert_allclose(single.pi[:60], swept(awkward_tables((4, 4), 30)).pi[:60], rtol=1e-4)


def test_memory_does_not_follow_the_subsets():
    def temporary_bytes(side):
        program = jax.jit(core.levin).lower(np.ones((side, side), np.float32)).compile()
        return program.memory_analysis().temp_size_in_bytes

    assert temporary_bytes(18) < 2**18
