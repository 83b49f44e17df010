import numpy as np
import pytest

from jaxrank1 import solve
from tests.oracles import assert_feasible, awkward_tables, true_pi


def test_finds_the_optimum_with_zeros_ties_and_wide_ranges():
    tables = awkward_tables((4, 6), 40)
    fit = solve(tables, method="local")
    assert_feasible(tables, fit)
    assert fit.converged.all()
    assert not fit.certified.any()
    np.testing.assert_allclose(fit.pi, solve(tables, method="exact").pi, rtol=1e-12)
    np.testing.assert_allclose(fit.pi[::60], list(map(true_pi, tables[::60])), rtol=1e-12)
    backwards = solve(tables[::-1], method="local")
    np.testing.assert_array_equal(backwards.s[::-1], fit.s)


def test_ends_at_a_vertex_of_a_long_table():
    table = np.random.default_rng(0).exponential(size=(240, 3))
    fit = solve(table, method="local")
    assert (fit.residual < 1e-12 * table).sum() == 240 + 3 - 1
    # Up to scale, a vertex is fixed by the ratios within at most two rows.
    a, b, c = table.T
    one, (x, y) = np.ones((240, 240)), np.indices((240, 240))
    trees = [(one, (b / a)[x], (c / a)[y]), ((a / b)[x], one, (c / b)[y])]
    S = np.concatenate([np.stack(S, -1) for S in [*trees, ((a / c)[x], (b / c)[y], one)]])
    best = max(((table / row[:, None]).min(2).sum(1) * row.sum(1)).max() for row in S)
    assert fit.pi == pytest.approx(best / table.sum(), rel=1e-12)


@pytest.mark.parametrize("method", ["local", "auto"])
def test_refuses_a_huge_table(method):
    with pytest.raises(ValueError, match="limit is 1,000,000 cells"):
        solve(np.ones((1001, 1000), np.int8), method=method)
