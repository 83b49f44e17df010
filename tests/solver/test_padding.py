import numpy as np
import pytest

from jaxrank1 import solve
from jaxrank1.core import profile
from jaxrank1.runtime.place import choose_place
from jaxrank1.solver.padding import shared_shapes
from tests.oracles import awkward_tables, true_pi

SHAPES = [(rows, cols) for rows in range(1, 5) for cols in range(1, 5)]


def test_mixed_shapes_are_solved_as_if_alone():
    tables = [table for shape in SHAPES for table in awkward_tables(shape, 1)]
    tables[7] = -tables[7]
    fit = solve(tables, invalid="nan")
    assert np.isnan(fit.pi[7])
    for k in np.delete(np.arange(len(tables)), 7):
        table, r, s = tables[k], fit.r[k], fit.s[k]
        assert fit.certified[k]
        assert fit.pi[k] == pytest.approx(true_pi(table), rel=1e-13)
        assert (r.sum(), s.sum()) == pytest.approx((1, 1), rel=1e-13)
        assert (fit.pi[k] * np.outer(r, s) <= table / table.sum() * (1 + 1e-13)).all()


def test_shapes_share_a_program_only_where_that_pays():
    shapes = [(rows, cols) for rows in range(2, 10) for cols in range(2, 10)]
    with profile.assuming(profile.cpu()):
        place = choose_place()
    assert set(shared_shapes(dict.fromkeys(shapes, 4), place).values()) == {(9, 9)}
    rooms = shared_shapes({(2, 2): 10**7, (9, 8): 3, (9, 9): 3, (3, 1000): 1}, place)
    assert rooms == {(9, 8): (9, 9), (9, 9): (9, 9)}
