"""Models with too many vertices to visit."""

import numpy as np
import pytest

import jaxrank1
from jaxrank1 import LogLinear, solve, solve_multiway
from jaxrank1.models.options import ModelOptions
from jaxrank1.runtime.place import choose_place
from jaxrank1.solver import block_search
from jaxrank1.solver.covering import Covering
from tests.models import designs
from tests.models.designs import assert_in_model, awkward, two_way

UNIFORM = two_way((4, 4), lambda i, j: {"β": i * j})


@pytest.fixture
def no_walks(monkeypatch):
    monkeypatch.setattr(block_search, "MAX_OPERATIONS", 0)
    monkeypatch.setattr(block_search, "_COVER_WORK", 8_000)


def test_the_bracket_holds_the_optimum(no_walks):
    tables = awkward((4, 4), 3)
    fit, truth = solve(tables, model="uniform-association"), designs.true_pi(tables, UNIFORM)
    assert fit.method == "bracket"
    assert (fit.pi <= truth + 1e-9).all()
    assert (fit.upper_bound >= truth - 1e-9).all()
    assert np.isclose(fit.pi, truth).mean() > 0.8
    ordinary = slice(-4, -1)
    assert (fit.upper_bound - fit.pi < (1 - fit.pi) / 3)[ordinary].all()
    assert not fit.certified[ordinary].any()
    for part in fit.model:
        assert_in_model(part, UNIFORM)


def test_covers_are_true_of_real_designs_with_offsets():
    rng = np.random.default_rng(0)
    for _ in range(10):
        matrix, offset = rng.normal(size=(9, 3)), rng.normal(size=9) / 3
        [block] = ModelOptions(LogLinear(matrix, offset)).describe((3, 3)).blocks
        p = rng.dirichlet(np.full(9, 5))
        search = Covering(block.weights, block.offset, p[block.cells[0]])
        for _ in range(6):
            search.improve()
        loss = 1 - designs.true_pi([p], matrix, offset)[0]
        assert loss / 2 < search.loss <= loss + 1e-12


def test_resamples_are_counted_as_unproven(no_walks):
    table = awkward((4, 4))[-2]
    options = {"n_resamples": 20, "interval": "percentile", "seed": 0}
    assert jaxrank1.bootstrap(table, model="uniform-association", **options).n_uncertified >= 20
    with pytest.raises(ValueError, match="too many vertices"):
        solve(table, model="uniform-association", method="exact")


def test_free_cells_of_a_large_table():
    rng = np.random.default_rng(0)
    r, s = rng.dirichlet(np.full(20, 9), 2)
    table = np.outer(r, s) + np.eye(20) / 50
    table[3, 4] += 0.1
    fit = solve(table, free="diagonal")
    assert (fit.pi, fit.upper_bound) == pytest.approx((1.4 / 1.5,) * 2, abs=2e-3)
    assert fit.pi == pytest.approx(1.4 / 1.5, abs=1e-9)
    np.testing.assert_allclose([fit.r, fit.s], [r, s])
    assert fit.degrees_of_freedom == 19 * 19 - 20


def test_the_count_of_vertices_is_near_enough_to_choose_by():
    """Hair, eye and sex are mutually independent at 140 vertices at most."""
    [block] = ModelOptions(groups=[0, 1, 2]).describe((4, 4, 2)).blocks
    place = choose_place()
    with place.entered():
        assert 100 < block_search._probed(block.weights, 1000, place) <= 140
        assert 60 < block_search._probed(block.weights, 60, place) < 1400


def test_a_time_limit_leaves_a_true_bracket():
    table = awkward((4, 4))[-2]
    fit = solve(table, model="uniform-association", time_limit=1e-9)
    assert not fit.certified
    assert 0 < fit.pi <= designs.true_pi([table], UNIFORM)[0] <= fit.upper_bound
    assert_in_model(fit.model, UNIFORM)


def test_a_design_that_would_not_fit_in_memory_is_refused():
    with pytest.raises(ValueError, match="too large"):
        solve_multiway(np.ones((70, 70, 70)))
