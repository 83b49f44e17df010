import csv
import subprocess
import sys
import tracemalloc
from fractions import Fraction

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import jaxrank1
from jaxrank1 import solve
from jaxrank1.runtime import programs
from jaxrank1.runtime.place import choose_place
from tests.oracles import (
    COUNTEREXAMPLE,
    HAIR_EYE,
    HAIR_EYE_PI,
    SHARED_TABLES,
    assert_feasible,
    awkward_tables,
    shared_table,
    true_pi,
)

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
small_tables = arrays(np.int64, (4, 4), elements=st.integers(0, 9)).filter(np.any)


def published():
    path = SHARED_TABLES / "expected.csv"
    rows = csv.DictReader(path.read_text().splitlines()) if path.exists() else []
    tolerances = {"every vertex": 1e-10, "SCIP, gap 1e-6": 1.5e-6}
    known = (row for row in rows if row["basis"] in tolerances)
    return [(row["table"], float(row["pi"]), tolerances[row["basis"]]) for row in known]


@pytest.mark.parametrize(("name", "pi", "tolerance"), published())
def test_published_tables(name, pi, tolerance):
    fit = solve(shared_table(name))
    assert fit.certified
    assert fit.pi == pytest.approx(pi, abs=tolerance)


def test_one_table():
    fit = solve(HAIR_EYE)
    assert isinstance(fit.pi, np.float64)
    assert fit.pi == pytest.approx(HAIR_EYE_PI, abs=1e-11)
    assert (fit.pi_star, fit.upper_bound, fit.certified) == (1 - fit.pi, fit.pi, True)
    np.testing.assert_allclose(fit.model, 592 * fit.pi * np.outer(fit.r, fit.s))
    np.testing.assert_allclose(fit.model + fit.residual, HAIR_EYE)
    assert fit.residual.min() == 0
    assert not jax.config.jax_enable_x64


def test_one_long_table_whose_loops_are_tiny():
    table = np.random.default_rng(0).poisson(5, (16, 2))
    assert solve(table).pi == pytest.approx(true_pi(table), rel=1e-13)


def test_a_local_optimum_is_not_certified():
    swept, best = solve(COUNTEREXAMPLE, method="levin"), solve(COUNTEREXAMPLE)
    assert (swept.pi, best.pi) == pytest.approx((20 / 33, 37 / 60))
    assert not swept.certified
    assert swept.upper_bound >= best.pi


@seeded
@given(small_tables, st.permutations(range(4)), st.permutations(range(4)), st.integers(-300, 300))
def test_pi_ignores_scale_order_transposition_and_company(table, rows, cols, exponent):
    changed = table[rows][:, cols].T * 10.0**exponent
    together = solve([HAIR_EYE, changed, table])
    np.testing.assert_allclose(together.pi[1:], solve(table).pi, rtol=1e-13)
    assert together.pi[2] == pytest.approx(true_pi(table), rel=1e-13)


@seeded
@given(small_tables, st.sampled_from(["auto", "levin"]))
def test_the_model_lies_under_the_table(table, method):
    fit = solve(table, method=method)
    assert_feasible(table, fit)
    assert (fit.residual >= 0).all()
    assert fit.model.sum() == pytest.approx(fit.pi * table.sum())


@pytest.mark.parametrize("method", ["auto", "levin"])
def test_independent_tables_give_exactly_one(method):
    rng = np.random.default_rng(0)
    factors = rng.integers(0, 50, (2, 500, 4)) + np.eye(4)[0]
    assert (solve(factors[0, :, :, None] * factors[1, :, None], method=method).pi == 1).all()
    for line in ([[3, 0, 2]], [[3], [0], [2]], [[7]]):
        assert solve(line, method=method).pi == 1


@pytest.mark.parametrize(
    "table",
    [
        HAIR_EYE.astype(np.uint8),
        HAIR_EYE.astype(np.float16),
        HAIR_EYE.astype(">f4"),
        HAIR_EYE.astype(np.longdouble),
        HAIR_EYE * 2**55,
        HAIR_EYE * 1e306,
        HAIR_EYE * 5e-324,
        [[int(cell) * 10**30 for cell in row] for row in HAIR_EYE],
        [[Fraction(int(cell), 592) for cell in row] for row in HAIR_EYE],
        np.asfortranarray(HAIR_EYE)[::-1],
    ],
)
def test_any_real_numbers_will_do(table):
    fit = solve(table)
    assert fit.pi == pytest.approx(HAIR_EYE_PI, abs=1e-11)
    assert np.isfinite(fit.model).all()


def test_float32_on_request_whatever_the_scale():
    fit = solve([HAIR_EYE * 1e-100, HAIR_EYE * 1e100], dtype="float32")
    assert fit.pi.dtype == np.float32
    np.testing.assert_allclose(fit.pi, HAIR_EYE_PI, atol=1e-6)


def test_a_long_batch_keeps_its_order_and_axes():
    tables = awkward_tables((4, 4), 5)
    which = np.random.default_rng(0).integers(len(tables), size=(3, 7001))
    fit = solve(tables[which].swapaxes(0, 1))
    assert fit.r.shape == (7001, 3, 4)
    np.testing.assert_allclose(fit.pi.T, np.array([true_pi(t) for t in tables])[which], rtol=1e-13)


def test_new_batch_sizes_compile_nothing():
    solve(np.ones((2, 4, 4)))
    before = set(programs._slots)
    for count in (3, 50, 700):
        solve(np.ones((count, 4, 4)))
    assert set(programs._slots) == before


def test_working_memory_is_not_a_copy_of_the_input():
    tables = np.broadcast_to(HAIR_EYE, (300, 1000, 4, 4))
    solve(tables[0])
    tracemalloc.start()
    fit = solve(tables)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    if jax.default_backend() == "cpu":
        assert peak - 11 * fit.pi.nbytes < 4e6 * choose_place().threads
    np.testing.assert_allclose(fit.pi, HAIR_EYE_PI)


def test_empty_batches():
    fit = solve(np.empty((0, 3, 5)))
    assert (fit.pi.shape, fit.s.shape, fit.model.shape) == ((0,), (0, 5), (0, 3, 5))
    assert solve([]).pi.shape == (0,)
    assert repr(fit).startswith("Tables: 0.")


def test_unequal_shapes():
    tables = [HAIR_EYE, COUNTEREXAMPLE.tolist(), np.eye(4)]
    fit = solve(tables)
    np.testing.assert_allclose(fit.pi, [HAIR_EYE_PI, 37 / 60, 0.25])
    for table, model, residual in zip(tables, fit.model, fit.residual, strict=True):
        np.testing.assert_allclose(model + residual, table)
    with pytest.raises(ValueError, match=r"Table 2 has a negative cell at \(0, 0\)"):
        solve([HAIR_EYE, COUNTEREXAMPLE, -HAIR_EYE])


def test_a_result_outlives_changes_to_its_input():
    table = HAIR_EYE.astype(float)
    fit = solve(table)
    table[:] = 0
    np.testing.assert_allclose(fit.model + fit.residual, HAIR_EYE)


@pytest.mark.parametrize("change", [lambda t: np.multiply(t, 2, out=t), lambda t: t[-1].sort()])
@pytest.mark.parametrize("scale", [1, 1e305])
def test_a_change_to_an_input_that_was_not_copied_is_noticed(change, scale):
    tables = np.tile(HAIR_EYE * float(scale), (140_000, 1, 1))
    read, unread = solve(tables), solve(tables)
    np.testing.assert_allclose(read.model[-1] + read.residual[-1], tables[-1])
    change(tables)
    np.testing.assert_allclose(read.model[-1] + read.residual[-1], HAIR_EYE * float(scale))
    for name in ("model", "residual"):
        with pytest.raises(ValueError, match="input has changed"):
            getattr(unread, name)


@pytest.mark.parametrize(
    ("value", "message"),
    [(-1, "a negative"), (-5e-324, "a negative"), (np.nan, "a NaN"), (np.inf, "an infinite")],
)
def test_a_bad_cell_is_named_or_gives_nan(value, message):
    tables = np.tile(HAIR_EYE.astype(float), (2, 9000, 1, 1))
    tables[1, 77, 2, 3] = tables[1, 8999, 0, 0] = value
    with pytest.raises(ValueError, match=rf"Table \(1, 77\) has {message} cell at \(2, 3\)"):
        solve(tables)
    fit = solve(tables, invalid="nan")
    assert np.argwhere(np.isnan(fit.pi)).tolist() == [[1, 77], [1, 8999]]
    np.testing.assert_array_equal(fit.certified, ~np.isnan(fit.pi))
    np.testing.assert_allclose(fit.pi[fit.certified], HAIR_EYE_PI)
    assert np.isnan(fit.model[1, 77]).all()


@pytest.mark.parametrize(
    ("tables", "options", "message"),
    [
        ([HAIR_EYE, 0 * HAIR_EYE], {}, "Table 1 is all zero"),
        (np.ma.masked_equal(HAIR_EYE, 84), {}, r"NaN cell at \(1, 1\)"),
        ([1, 2, 3], {}, "2 axes"),
        ("table.csv", {}, "read_table"),
        (iter([HAIR_EYE]), {}, "list_iterator"),
        ([[1, 2], [3]], {}, "same length"),
        ([HAIR_EYE, [[1, 2], [3]]], {}, "Table 1: .*same length"),
        (np.ones((3, 0)), {}, "at least one row"),
        ([["1", "2"]], {}, "real numbers"),
        ([[1, None]], {}, "real numbers"),
        (HAIR_EYE * 1j, {}, "real numbers"),
        (HAIR_EYE, {"method": "best"}, "method must be one of"),
        (HAIR_EYE, {"invalid": "skip"}, "invalid must be one of"),
        (HAIR_EYE, {"dtype": int}, "float32 or float64"),
        (np.ones((14, 14)), {"method": "exact"}, "too many vertices"),
        (np.broadcast_to(1.0, (10**6, 10**6)), {}, "past the limit"),
    ],
)
def test_refusals(tables, options, message):
    with pytest.raises(ValueError, match=message):
        solve(tables, **options)


def test_a_traced_table_is_sent_to_core():
    with pytest.raises(ValueError, match=r"jaxrank1\.core"):
        jax.jit(solve)(HAIR_EYE)


def test_progress_goes_to_standard_error_only_when_wanted(capsys):
    solve([HAIR_EYE] * 3)
    assert capsys.readouterr() == ("", "")
    solve([HAIR_EYE] * 3, progress=True)
    assert "3 tables" in capsys.readouterr().err


def test_importing_changes_no_setting_and_starts_no_back_end():
    script = f"""
import jax, jax._src.xla_bridge as bridge
before = dict(jax.config.values)
from jaxrank1 import {", ".join(jaxrank1.__all__)}
assert all(jax.config.values[name] == value for name, value in before.items())
assert not bridge.backends_are_initialized()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
