import _thread
import functools
import math
import threading

import numpy as np
import pytest

from jaxrank1 import solve
from jaxrank1.core import profile
from jaxrank1.models.independence import Independence
from jaxrank1.runtime.place import choose_place
from jaxrank1.solver.branch import search
from jaxrank1.solver.branch.proof import Proof
from jaxrank1.solver.estimator import Settings
from jaxrank1.solver.two_way import two_way_route
from tests.oracles import assert_feasible, awkward_tables, shared_table
from tests.solver.routes import solve_by

SMALL = awkward_tables((6, 7), 64)
LARGE = (26, 12)


@functools.cache
def optimum():
    return solve(SMALL, method="exact").pi


def hard_table(seed=0):
    """It takes tens of thousands of boxes."""
    return np.random.default_rng(seed).exponential(size=LARGE)


def with_work(tables, work):
    tables = tables.reshape(-1, *LARGE)
    return solve_by(search.bracketing(LARGE, len(tables), choose_place(), work), tables)


def test_agrees_with_enumeration():
    fit = solve(SMALL, method="branch")
    assert fit.method == "branch"
    assert fit.certified.all()
    assert_feasible(SMALL, fit)
    np.testing.assert_allclose(fit.pi, optimum(), rtol=1e-6)
    assert (fit.upper_bound >= optimum()).all()
    assert (fit.upper_bound <= fit.pi * (1 + 1e-6)).all()


def test_the_narrowest_gap_is_reached():
    solved = solve_by([search.standing_in((6, 7), len(SMALL), choose_place(), 1e7)], SMALL)
    assert solved.converged.all()
    np.testing.assert_allclose([solved.pi, solved.upper_bound], [optimum()] * 2, rtol=1e-10)


def test_enumeration_takes_over_from_a_search_that_stalls():
    [exact] = two_way_route("exact", (6, 7), len(SMALL), choose_place())
    solved = solve_by([search.standing_in((6, 7), len(SMALL), choose_place(), 1), exact], SMALL)
    assert 100 < (solved.upper_bound == solved.pi).sum() < len(SMALL)
    assert solved.certified.all()
    assert_feasible(SMALL, solved)
    np.testing.assert_allclose(solved.pi, optimum(), rtol=1e-10)


def test_an_invalid_table_is_nan_alone():
    tables = SMALL[:10].copy()
    tables[3, 0, 0] = -1
    fit = solve(tables, method="branch", invalid="nan")
    assert np.isnan([fit.pi[3], fit.upper_bound[3], *fit.r[3], *fit.s[3]]).all()
    assert fit.certified.tolist() == [k != 3 for k in range(10)]
    np.testing.assert_allclose(np.delete(fit.pi, 3), np.delete(optimum()[:10], 3), rtol=1e-6)
    assert solve(tables[:0], method="branch").pi.shape == (0,)


def test_float32_gives_a_narrow_valid_bracket_and_claims_no_more():
    fit = solve(SMALL, method="branch", dtype=np.float32)
    assert fit.pi.dtype == np.float32
    assert_feasible(SMALL, fit, rounding=2e-6)
    assert (fit.upper_bound >= optimum()).all()
    assert (fit.upper_bound <= fit.pi * (1 + 1e-4)).all()
    assert (fit.upper_bound <= fit.pi.astype(float) * (1 + 1e-6))[fit.certified].all()


def test_more_work_narrows_the_bracket_down_to_a_proof():
    table = hard_table()
    proven = solve(table)
    assert proven.certified
    brackets = [with_work(table, work) for work in (1, 2e6, 6e6)]
    assert not any(x.certified[0] for x in brackets)
    assert np.all(np.diff([x.upper_bound[0] for x in brackets] + [proven.pi]) < 0)
    assert all(x.pi[0] <= proven.upper_bound for x in brackets)
    assert_feasible(table[None], brackets[0])


def test_a_bracket_repeats_whatever_the_batch():
    tables = np.stack([hard_table(1), np.ones(LARGE), hard_table(2)])
    together, alone = with_work(tables, 3e6), with_work(tables[2], 3e6)
    assert together.certified.tolist() == [False, True, False]
    for name in ("pi", "upper_bound", "r", "s"):
        np.testing.assert_array_equal(getattr(together, name)[2], getattr(alone, name)[0])


def test_a_time_limit_gives_a_bracket():
    tables = np.stack([hard_table(1), hard_table(2)])
    fit = solve(tables, time_limit=1e-6)
    assert_feasible(tables, fit)
    assert not fit.certified.any()
    assert (fit.pi > 0).all()
    assert (fit.upper_bound > fit.pi * 1.1).all()


@pytest.mark.parametrize("limit", [0, -1, math.nan, "5", True])
def test_refuses_a_time_limit_that_is_no_time(limit):
    with pytest.raises(ValueError, match="time_limit must be a positive number"):
        solve(np.eye(2), time_limit=limit)


def test_refuses_a_time_limit_that_the_method_would_ignore():
    with pytest.raises(ValueError, match="With a time_limit, method must be"):
        solve(np.eye(2), method="local", time_limit=1)


def test_ctrl_c_carries_the_bracket_that_was_on_show(monkeypatch, capsys):
    branch, all_slow = Proof.branch, threading.Barrier(choose_place().threads)

    def interrupted_once_slow(proof, allowance, *args, **kwargs):
        if allowance.run.stop.is_set():
            return False
        ended = branch(proof, allowance, limit=lambda: 1)
        if not all_slow.wait(60):
            allowance.run.stop.wait(0.8)
            _thread.interrupt_main()
        assert allowance.run.stop.wait(60)
        return ended

    monkeypatch.setattr(Proof, "branch", interrupted_once_slow)
    with pytest.raises(KeyboardInterrupt) as caught:
        solve([hard_table()] * (choose_place().threads + 1) + [np.eye(2)], progress=True)
    fit = caught.value.fit
    assert 0 < fit.pi[0] < fit.upper_bound[0] < 1
    assert (fit.pi[-2], fit.upper_bound[-2]) == (0, 1)
    assert (fit.pi[-1], fit.certified.sum()) == (0.5, 1)
    assert f"<= pi <= {math.ceil(fit.upper_bound[0] * 1e6) / 1e6:.6f}" in capsys.readouterr().err


def test_certifies_letters_by_author():
    fit = solve(shared_table("author_letters"))
    assert fit.certified
    assert fit.pi == pytest.approx(0.819151, abs=1e-6)


@pytest.mark.parametrize(
    ("shape", "count", "dtype", "method", "proves"),
    [
        ((4, 4), 10**6, np.float64, "exact", True),
        ((2, 10**5), 1, np.float64, "exact", True),
        ((10, 10), 1, np.float64, "exact", True),
        ((11, 11), 10**5, np.float64, "branch", True),
        ((60, 4), 1, np.float64, "exact", True),
        ((60, 4), 10**5, np.float64, "branch", True),
        ((2000, 4), 1, np.float64, "branch", False),
        ((12, 12), 1, np.float64, "branch", True),
        ((12, 12), 10**4, np.float32, "exact", True),
        ((15, 15), 1, np.float64, "branch", False),
    ],
)
def test_auto_takes_the_quicker_proof(shape, count, dtype, method, proves):
    with profile.assuming(profile.cpu()):
        route = two_way_route("auto", shape, count, choose_place(dtype))
    assert (route[0].method, not route[-1].open_ended) == (method, proves)


@pytest.mark.parametrize(
    ("shape", "method"),
    [((4, 4), "exact"), ((12, 12), "branch"), ((200, 4), "branch"), (LARGE, "local")],
)
def test_slopes_go_unproven_only_where_a_proof_is_dear(shape, method):
    with profile.assuming(profile.cpu()):
        estimator = Settings().estimator(Independence(shape), 1000).for_slopes()
    assert estimator.route[0].method == method
