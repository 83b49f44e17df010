"""The boxes alone, with no local search to find the optimum for them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrank1 import solve
from jaxrank1.core import precision
from jaxrank1.core.branch import frontier
from tests.oracles import awkward_tables

TABLES = awkward_tables((6, 5), 32)
advance = jax.jit(frontier.advance)


@pytest.fixture(scope="module")
def optimum():
    return solve(TABLES, method="exact").pi


def begin(pi=0.0, gap=1e-6, level=0.0, quota=2**30):
    """The tables, the frontier and the goal of a search whose incumbents are said to reach `pi`."""
    p = precision.floored(jnp.asarray(TABLES / TABLES.sum((1, 2), keepdims=True)))
    zeros = jnp.zeros(len(p))
    goal = frontier.Goal(np.float64(gap), np.float64(level), np.int32(quota), zeros + np.inf)
    return p, frontier.start(p, zeros + pi, p[:, 0], zeros == 0, lanes=48, depth=24), goal


def standings(gap, **options):
    """The standing after each few steps."""
    with jax.enable_x64(True):
        (p, state, goal), unfinished = begin(gap=gap, **options), True
        while unfinished:
            state, standing, unfinished = advance(p, state, goal, np.int32(7))
            yield jax.tree.map(np.asarray, standing)


def test_every_bracket_holds_the_optimum_and_the_last_is_closed(optimum):
    history = list(standings(1e-6))
    assert len(history) > 10
    for standing in history:
        assert (standing.upper >= optimum * (1 - 1e-15)).all()
        assert (standing.pi <= optimum * (1 + 1e-14)).all()
    assert (history[0].upper > history[0].pi * 1.1).any()
    assert (history[-1].upper <= history[-1].pi * (1 + 1.1e-6)).all()


def test_no_cut_loses_an_optimum_that_barely_beats_the_incumbent(optimum):
    *_, last = standings(1e-10, pi=optimum * (1 - 1e-8))
    np.testing.assert_allclose(last.pi, optimum, rtol=2e-10)


def test_the_incumbent_has_the_value_that_is_claimed():
    *_, last = standings(1e-3)
    p = np.maximum(TABLES / TABLES.sum((1, 2), keepdims=True), precision.floor(np.float64))
    np.testing.assert_allclose((p / last.S[:, None]).min(2).sum(1) * last.S.sum(1), last.pi, 1e-13)


@pytest.mark.parametrize("quota", [1, 3, 10])
def test_a_table_that_is_given_up_keeps_a_valid_bound(optimum, quota):
    *_, last = standings(1e-6, quota=quota)
    assert (last.upper >= optimum * (1 - 1e-15)).all()
    assert (last.upper > optimum * 1.01).any()


def test_a_level_is_a_bound_exactly_where_nothing_lies_above_it(optimum):
    *_, last = standings(1e-6, level=0.5)
    assert optimum.min() < 0.5 < optimum.max()
    np.testing.assert_allclose(last.upper, np.maximum(optimum, 0.5), rtol=1.1e-6)
    assert (last.upper >= optimum * (1 - 1e-15)).all()


def test_a_full_stack_loses_no_bound(optimum):
    with jax.enable_x64(True):
        p, state, goal = begin()
        # Fill all but a few slots with boxes that are known to be empty.
        stack, filler = state.stack, len(state.stack.table) - len(p) - 4
        boxes = jnp.roll(stack.boxes, filler, 0)
        crowded = frontier.Stack(boxes, jnp.roll(stack.table, filler), stack.height + filler)
        _, last, unfinished = advance(p, state._replace(stack=crowded), goal, np.int32(10**6))
        upper = np.asarray(last.upper)
    assert not unfinished
    assert (upper >= optimum * (1 - 1e-15)).all()
    assert (upper > optimum * 1.01).any()


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
def test_lowers_for_accelerators(platform):
    def search(p):
        zeros = jnp.zeros(len(p), p.dtype)
        state = frontier.start(p, zeros, p[:, 0], zeros == 0, lanes=48, depth=24)
        return frontier.advance(p, state, frontier.Goal(1e-4, 0.0, 100, zeros + 1), 10)[1].upper

    exported = jax.export.export(jax.jit(search), platforms=[platform])(np.ones((2, 4, 3), "f4"))
    assert exported.platforms == (platform,)
    assert "f64" not in exported.mlir_module()
