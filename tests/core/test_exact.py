import itertools

import jax
import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from jaxrank1 import core
from jaxrank1.core import profile
from jaxrank1.core.two_way import compositions, enumeration
from tests.oracles import assert_feasible, awkward_tables, true_pi


def solved(function, tables):
    with jax.enable_x64(True), jax.numpy_rank_promotion("raise"):
        return jax.device_get(function(tables))


@pytest.mark.parametrize("shape", [(2, 2), (3, 3), (4, 4), (3, 5)])
def test_matches_the_best_spanning_tree(shape):
    tables = awkward_tables(shape, 6)
    solution = solved(core.exact, tables)
    np.testing.assert_allclose(solution.pi, [true_pi(table) for table in tables], rtol=1e-13)
    assert_feasible(tables, solution)


def test_tall_tables_whose_products_need_logarithms():
    tables = awkward_tables((33, 3), 1)[1:5]
    solution = solved(core.exact, tables)
    np.testing.assert_allclose(solution.pi, [true_pi(table) for table in tables], rtol=1e-11)
    assert_feasible(tables, solution)


def test_the_tallest_table_whose_products_are_held_directly():
    tables = awkward_tables((18, 2), 20)
    tables[0, 1:] = 0
    np.testing.assert_allclose(
        solved(core.exact, tables).pi, [true_pi(table) for table in tables], rtol=1e-13
    )


@pytest.mark.parametrize("shape", [(4, 4), (7, 5)])
def test_float32_is_close_and_feasible(shape):
    tables = awkward_tables(shape, 40).astype(np.float32)
    tables = tables[tables.max((1, 2)) > 1e-20]
    tables[tables < 1e-25] = 0
    single, double = solved(core.exact, tables), solved(core.exact, tables.astype(float))
    assert single.pi.dtype == np.float32
    np.testing.assert_allclose(single.pi, double.pi, rtol=3e-6)
    assert_feasible(tables.astype(float), single, rounding=2e-6)


def test_closed_form_matches_enumeration_either_way_round():
    tables = awkward_tables((18, 2), 20)
    wide = solved(core.closed_form, tables.swapaxes(1, 2))
    np.testing.assert_allclose(wide.pi, solved(core.exact, tables).pi, rtol=1e-13)
    assert_feasible(tables.swapaxes(1, 2), wide)


def test_closed_form_on_a_very_long_table():
    short = np.array([[5, 1, 0, 3, 2], [1, 4, 2, 3, 0]])
    repeated = np.tile(short, 20_000) * np.repeat(np.arange(1.0, 20_001), 5)
    assert solved(core.exact, repeated).pi == pytest.approx(true_pi(short), rel=1e-11)


def test_invalid_tables_give_nan_and_spare_the_others():
    tables = awkward_tables((3, 3), 6)
    tables[0, 0, 0], tables[1, 1, 2], tables[2, 2, 2], tables[3] = -1, np.nan, np.inf, 0
    solution = solved(core.exact, tables)
    assert np.isnan(solution.pi[:4]).all()
    assert np.isnan(solution.r[:4]).all()
    assert solution.converged.tolist() == [False] * 4 + [True] * 32
    assert solution.pi[4] == pytest.approx(true_pi(tables[4]))


def test_the_device_builds_the_same_index_tables(monkeypatch):
    expected = compositions.lowered(6, 5), compositions.raised(5, 5)
    monkeypatch.setattr(compositions, "_MOST_CONSTANTS", 30)
    found = jax.jit(lambda: (compositions.lowered(6, 5), compositions.raised(5, 5)))()
    np.testing.assert_equal(jax.device_get(found), expected)


def test_a_large_program_holds_no_large_constants():
    with jax.enable_x64(True):
        lowered = jax.jit(lambda x: core.exact(x, free="diagonal")).lower(np.ones((13, 13)))
    assert len(lowered.as_text()) < 30_000_000


def test_free_cells():
    tables = awkward_tables((4, 4), 2)[:8]
    solution = solved(lambda x: core.exact(x, free="diagonal"), tables)
    expected = [true_pi(table, np.eye(4, dtype=bool)) for table in tables]
    np.testing.assert_allclose(solution.pi, expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("table", "free", "message"),
    [
        (np.ones((3, 3), np.float32), "diagonal", "float64"),
        (np.ones((3, 4)), "diagonal", "square"),
        (np.ones((3, 3)), "corner", "boolean mask"),
        (np.ones((3, 3)), np.eye(4, dtype=bool), "shape"),
    ],
)
def test_refuses_free_cells_that_do_not_suit(table, free, message):
    with pytest.raises(ValueError, match=message):
        solved(lambda x: core.exact(x, free=free), table)


def test_each_vertex_is_made_of_cheapest_assignments():
    rows, cols = 5, 3
    p = np.random.default_rng(0).uniform(0.01, 0.1, (rows, cols))
    down, up = compositions.lowered(rows, cols), np.array(compositions.raised(rows - 1, cols))
    with jax.enable_x64(True):
        products = enumeration._products(jax.numpy.asarray(p[..., None]))
        F = np.asarray(enumeration._assignments(products, down))[:, 0]

    def cheapest(columns):
        cost = np.log(p[:, columns])
        return cost[linear_sum_assignment(cost)].sum()

    expected = [
        [cheapest([*beta, j]) - cheapest([*beta, 0]) for j in range(cols)]
        for beta in itertools.combinations_with_replacement(range(cols), rows - 1)
    ]
    found = np.log(F[up] / F[up[0]]).T
    np.testing.assert_allclose(
        sorted(found.round(9).tolist()), sorted(np.round(expected, 9).tolist())
    )


@pytest.mark.parametrize("function", [core.exact, core.levin, core.local])
def test_the_accelerator_layout_gives_the_same_answers(function):
    tables = awkward_tables((4, 3), 10 if function is core.local else 100)
    expected = solved(function, tables[:-1])
    with profile.assuming(profile.accelerator()):
        assert profile.current().tile(1000) > len(tables)
        np.testing.assert_allclose(solved(function, tables).pi[:-1], expected.pi, rtol=1e-13)


@pytest.mark.parametrize(
    ("function", "shape", "message"),
    [
        (core.exact, (14, 14), "too many vertices"),
        (core.levin, (30, 30), "too many subsets"),
        (core.closed_form, (3, 3), "two rows or two columns"),
        (core.exact, (3,), "one row and one column"),
    ],
)
def test_refusals(function, shape, message):
    with pytest.raises(ValueError, match=message):
        function(np.ones(shape))
