import dataclasses
import functools

import jax
import numpy as np

from jaxrank1 import solve
from jaxrank1.core.tall import boxes, incumbent, search
from jaxrank1.models.options import ModelOptions
from jaxrank1.runtime.place import choose_place
from jaxrank1.runtime.run import Run
from jaxrank1.solver.estimator import Estimator
from jaxrank1.solver.two_way import two_way_route
from tests.oracles import assert_feasible, awkward_tables
from tests.solver.routes import solve_by

SHAPE = (12, 4)


@functools.cache
def tables():
    rng = np.random.default_rng(0)
    independent = rng.integers(1, 9, (20, 12, 1)) * rng.integers(0, 4, (20, 1, 4)) + 0.0
    independent[:, :, 0] += 1
    counts = [rng.poisson(mean, (100, *SHAPE)) for mean in (3, 50, 10**6)]
    return np.concatenate([awkward_tables(SHAPE, 100), *counts, independent])


@functools.cache
def optimum():
    return solve(tables(), method="exact").pi


def values(p, S):
    """Of each S (N, J) that sums to 1."""
    return (p / S[:, None]).min(2).sum(1)


def test_agrees_with_enumeration_whatever_the_batch():
    route = two_way_route("branch", SHAPE, len(tables()), choose_place())[:1]
    assert route[0].algorithm is search.planner(*SHAPE, 128)
    fit = solve_by(route, tables())
    assert_feasible(tables(), fit)
    # Only cells that span dozens of orders of magnitude may be left to the next solver.
    assert np.delete(fit.certified, np.s_[400:600]).all()
    assert (fit.upper_bound >= optimum() * (1 - 1e-15)).all()
    np.testing.assert_allclose(fit.pi[fit.certified], optimum()[fit.certified], rtol=6e-11)
    np.testing.assert_array_equal(solve_by(route, tables()[:300:-1]).s, fit.s[:300:-1])


def test_tables_that_are_given_up_go_to_the_next_solver():
    place = choose_place()
    tall, *_ = two_way_route("branch", SHAPE, 2, place)
    hasty = dataclasses.replace(tall, algorithm=search.planner(*SHAPE, 1))
    route = (hasty, *two_way_route("exact", SHAPE, 2, place))
    model = ModelOptions().describe(SHAPE, None)
    assert not Estimator(model, route[:1], place).pi(tables()[:100], Run())[1].all()
    pi, proven = Estimator(model, route, place).pi(tables()[:100], Run())
    assert proven.all()
    np.testing.assert_allclose(pi, optimum()[:100], rtol=6e-11)


def test_a_shrunk_box_keeps_every_better_point():
    rng = np.random.default_rng(0)
    p = rng.gamma(5, size=(200, *SHAPE))
    p /= p.sum((1, 2), keepdims=True)
    centre = rng.dirichlet([60] * 4, 200)
    width = rng.uniform(0.02, 0.6, centre.shape)
    low, high = centre * (1 - width), centre * (1 + width)
    target = values(p, centre) * rng.uniform(0.98, 1.25, 200)
    with jax.enable_x64(True):
        shrink = jax.jit(boxes.shrink)
        box, empty, *_ = shrink(p.transpose(1, 2, 0), boxes.Box(low.T, high.T, centre.T), target)
    better = 0
    for k in range(200):
        S = rng.uniform(low[k], high[k], (3000, 4))
        S /= S.sum(1, keepdims=True)
        S = S[((low[k] <= S) & (high[k] >= S)).all(1) & (values(p[k], S) > target[k])]
        better += len(S)
        assert not (len(S) and empty[k])
        assert ((np.asarray(box.low)[:, k] <= S) & (np.asarray(box.high)[:, k] >= S)).all()
    assert better > 1000
    assert np.any(empty)


def test_nothing_within_reach_of_a_vertex_is_better():
    rng = np.random.default_rng(0)
    p = rng.exponential(size=(200, *SHAPE))
    with jax.enable_x64(True):
        best = incumbent.Incumbent(np.zeros(200), np.full((4, 200), 0.25), np.zeros(200))
        climbed = jax.jit(incumbent.climbed)
        for _ in range(60):
            best = climbed(p.transpose(1, 2, 0), best)
    pi, S, reach = map(np.asarray, best)
    assert (reach > 1).all()
    np.testing.assert_allclose(values(p, S.T), pi, rtol=1e-13)
    for _ in range(300):
        moved = S.T * reach[:, None] ** rng.choice([0, 0.5, 1], (200, 4))
        assert (values(p, moved / moved.sum(1, keepdims=True)) <= pi * (1 + 1e-11)).all()
