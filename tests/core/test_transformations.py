import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxrank1 import core
from tests.oracles import HAIR_EYE, HAIR_EYE_PI

both = pytest.mark.parametrize("function", [core.exact, core.levin])
TABLES = np.random.default_rng(1).exponential(size=(6, 3, 4))


@pytest.fixture(autouse=True)
def _float64():
    with jax.enable_x64(True):
        yield


@both
def test_nested_vmap_under_jit_traces_once(function):
    chex.clear_trace_counter()
    mapped = jax.jit(jax.vmap(jax.vmap(chex.assert_max_traces(lambda t: function(t), n=1), 2)))
    stack = np.moveaxis(TABLES.reshape(2, 3, 3, 4), 1, 3)
    mapped(2 * stack)
    chex.assert_trees_all_close(mapped(stack), function(TABLES.reshape(2, 3, 3, 4)), rtol=1e-12)


@both
def test_inside_shard_map(function):
    mesh = jax.sharding.Mesh(jax.devices()[:1], ("tables",))

    def values_and_slopes(tables):
        return jax.vmap(jax.value_and_grad(lambda table: function(table).pi))(tables)

    spec = jax.P("tables")
    pi, _ = jax.jit(jax.shard_map(values_and_slopes, mesh=mesh, in_specs=spec, out_specs=spec))(
        TABLES
    )
    np.testing.assert_allclose(pi, function(TABLES).pi, rtol=1e-12)


def with_free_cells(tables):
    return core.exact(tables, free=np.eye(3, 4, dtype=bool))


@pytest.mark.parametrize("function", [core.exact, core.levin, with_free_cells])
def test_derivatives_match_finite_differences(function):
    def outputs(tables):
        solution = function(tables)
        return jnp.concatenate([solution.pi[..., None], solution.r, solution.s], -1)

    found = jax.jit(jax.vmap(jax.jacrev(outputs)))(TABLES)
    for i, j in np.ndindex(3, 4):
        step = np.zeros((3, 4))
        step[i, j] = 1e-7
        expected = (outputs(TABLES + step) - outputs(TABLES - step)) / 2e-7
        np.testing.assert_allclose(found[..., i, j], expected, atol=1e-6)


def test_slopes_at_zeros_and_ties():
    slope = jax.jit(jax.grad(lambda table: core.exact(table).pi))
    sparse = np.array([[9.0, 7, 3, 0], [0, 1, 2, 1.3], [8, 11, 5, 0], [0, 0, 0, 1.7]])
    steps = 1e-7 * np.eye(16).reshape(16, 4, 4)
    forward = (core.exact(sparse + steps).pi - core.exact(sparse).pi) / 1e-7
    np.testing.assert_allclose(slope(sparse).ravel(), forward, atol=1e-6)
    np.testing.assert_allclose(slope(np.outer([1.0, 2, 3, 4], [4, 1, 1, 2])), 0, atol=1e-12)
    assert np.isfinite(slope(np.eye(4))).all()


def test_the_gradient_holds_the_kuhn_tucker_multipliers_in_float32():
    with jax.enable_x64(False):
        p = jnp.asarray(HAIR_EYE / 592)
        pi, r, s, _ = core.exact(p)
        multipliers = p * (jax.jit(jax.grad(lambda p: core.exact(p).pi))(p) + pi)
    assert pi.dtype == multipliers.dtype == np.float32
    assert float(pi) == pytest.approx(HAIR_EYE_PI, abs=1e-6)
    assert (np.asarray(multipliers) > 1e-5).sum() == 7
    np.testing.assert_allclose(multipliers.sum(1), pi * r, atol=1e-5)
    np.testing.assert_allclose(multipliers.sum(0), pi * s, atol=1e-5)


@pytest.mark.parametrize("function", [core.exact, core.levin, core.local, core.closed_form])
@pytest.mark.parametrize(("platform", "dtype"), [("cuda", np.float64), ("tpu", np.float32)])
def test_lowers_for_accelerators(function, platform, dtype):
    shape = (500, 2, 9) if function is core.closed_form else (500, 6, 5)
    exported = jax.export.export(jax.jit(function), platforms=[platform])(
        jax.ShapeDtypeStruct(shape, dtype)
    )
    assert exported.out_avals[0].dtype == dtype
    assert "custom_call" not in exported.mlir_module()
