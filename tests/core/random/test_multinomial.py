import jax
import numpy as np
import pytest
from scipy import stats

from jaxrank1 import core

P = np.array([[4.0, 1.0, 0.0], [2.0, 3.0, 0.5]], np.float32)


def test_each_entry_of_n_is_a_sample_and_bad_ones_are_nan():
    cases = [
        ([1, 3, 0], 40),
        ([3e38, 3e38, 3e38], 40),
        ([0, 0, 0], 0),
        ([0, 0, 0], 5),
        ([1, -1, 3], 5),
        ([1, np.nan, 3], 5),
        ([1, np.inf, 3], 5),
        *(([1, 2, 3], n) for n in (-1, 2.5, np.nan, np.inf, 10**6 + 1)),
    ]
    p, n = (np.array(x, np.float32) for x in zip(*cases, strict=True))
    counts = np.asarray(core.multinomial(jax.random.key(0), p, n, 5000))
    assert np.isnan(counts[:, 3:]).all()
    assert (counts[:, :3].sum(2) == n[:3]).all()
    for line, share in enumerate([1 / 4, 1 / 3]):
        assert stats.binomtest(int(counts[:, line, 0].sum()), 40 * 5000, share).pvalue > 1e-4
    assert abs(np.corrcoef(counts[:, :2, 0].T)[0, 1]) < 0.06


def test_a_sample_is_fixed_by_its_key_and_number_under_any_transformation():
    keys = jax.random.split(jax.random.key(1))
    whole = np.asarray(core.multinomial(keys[1], P, 300, 2000))
    assert whole.shape == (2000, 2, 3)
    traced = jax.jit(jax.vmap(lambda key, n, k: core.multinomial(key, P, n, 3, first=k)))
    other, part = traced(keys, np.array([300, 300]), np.array([1700, 1700]))
    np.testing.assert_array_equal(part, whole[1700:1703])
    assert (other != part).any()


@pytest.mark.parametrize("varying", range(3))
def test_any_argument_may_vary_under_shard_map(varying):
    arguments = jax.random.key(0)[None], P[None], np.array([9])
    specs = tuple(jax.P("x") if k == varying else jax.P() for k in range(3))
    sharded = jax.shard_map(
        lambda key, p, n: core.multinomial(key[0], p[0], n[0], 3),
        mesh=jax.sharding.Mesh(jax.devices()[:1], ("x",)),
        in_specs=specs,
        out_specs=jax.P("x"),
    )
    assert jax.eval_shape(sharded, *arguments).shape == (3, 2, 3)


@pytest.mark.parametrize(("p", "n"), [(P, [1, 2, 3]), (P, P), (1.0, 5), (P[:, :0], 5)])
def test_shapes_that_do_not_fit_are_refused(p, n):
    with pytest.raises(ValueError, match="p has shape"):
        core.multinomial(jax.random.key(0), p, n, 1)
