import pickle

import numpy as np
import pandas as pd
import pytest

import jaxrank1
from tests.oracles import COUNTEREXAMPLE, HAIR_EYE, HAIR_EYE_PI

FRAME = pd.DataFrame(HAIR_EYE, pd.Index(list("abcd"), name="Eye"), list("wxyz"))
ALIKE = {"north": FRAME, "south": FRAME + 1}
UNLIKE = {"north": FRAME, "south": pd.DataFrame(HAIR_EYE[:2, :2])}
CALLS = {
    "solve": (jaxrank1.solve, "pi"),
    "bootstrap": (lambda x: jaxrank1.bootstrap(x, n_resamples=99, seed=1), "pi"),
    "test": (lambda x: jaxrank1.independence_test(x, n_resamples=99, seed=1), "pi"),
    "jackknife": (jaxrank1.jackknife, "pi"),
    "simulate": (lambda x: jaxrank1.simulate(x, 100, 99, seed=1), "true_pi"),
}


@pytest.mark.parametrize("tables", [ALIKE, UNLIKE], ids=["alike", "unlike"])
@pytest.mark.parametrize("name", CALLS)
def test_a_frame_keeps_the_keys_and_has_both_shares(name, tables):
    call, column = CALLS[name]
    result = call(tables)
    frame = result.to_frame()
    assert frame.table.tolist() == ["north", "south"]
    assert frame[column][0] == pytest.approx(HAIR_EYE_PI)
    np.testing.assert_allclose(frame[column] + frame[f"{column}_star"], 1)
    alone = call(tables["south"]).to_frame()
    pd.testing.assert_frame_equal(alone, frame[1:].drop(columns="table").reset_index(drop=True))
    assert "south" in repr(pickle.loads(pickle.dumps(result)))


def test_the_limits_of_pi_star_mirror_those_of_pi():
    result = jaxrank1.bootstrap(HAIR_EYE, n_resamples=99, seed=1)
    [line] = result.to_frame().itertuples()
    assert (line.pi_low, line.pi_high) == result.confidence_interval
    assert (line.pi_star_low, line.pi_star_high) == result.pi_star.confidence_interval
    pd.testing.assert_frame_equal(result.pi_star.to_frame(), result.to_frame())

    [line] = jaxrank1.solve(COUNTEREXAMPLE, method="levin").to_frame().itertuples()
    assert (line.pi_lower_bound, line.pi_upper_bound) == pytest.approx((20 / 33, 1))
    assert (line.pi_star_lower_bound, line.pi_star_upper_bound) == pytest.approx((0, 13 / 33))


def test_each_axis_of_a_batch_is_a_column():
    frame = jaxrank1.solve([[HAIR_EYE, np.eye(4), np.ones((4, 4))]] * 2).to_frame()
    pi = frame.set_index(["table_0", "table_1"]).pi
    assert pi[1].tolist() == pytest.approx([HAIR_EYE_PI, 0.25, 1])
    assert frame.degrees_of_freedom.tolist() == [9] * 6


@pytest.mark.parametrize("tables", [ALIKE, UNLIKE], ids=["alike", "unlike"])
def test_a_line_for_each_cell(tables):
    fit = jaxrank1.solve(tables)
    cells = fit.cell_frame()
    north = cells[cells.table == "north"].set_index(["Eye" if tables is ALIKE else "row", "col"])
    assert north["count"]["b", "z"] == 94
    assert north.residual["b", "z"] == pytest.approx(89.06, abs=0.005)
    np.testing.assert_allclose(north.model, 592 * HAIR_EYE_PI * north.r * north.s)
    assert len(cells) == sum(table.size for table in tables.values())
