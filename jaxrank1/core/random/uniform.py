"""Uniform numbers that depend only on a key and two counters."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

from jaxrank1.core.lanes import materialise

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = np.uint32(0x1BD11BDA)


class Streams(NamedTuple):
    """L separate sequences of uniform numbers, each fixed by its key and replicate."""

    key: jax.Array
    """(2, L), uint32."""
    replicate: jax.Array
    """(L,), uint32."""

    @classmethod
    def runs(cls, keys: jax.Array, first: jax.Array, each: int) -> "Streams":
        """For each of the keys (B, 2), `each` consecutive replicates from its `first` on."""
        replicate = (first[:, None] + jnp.arange(each, dtype=jnp.uint32)[None]).ravel()
        return materialise(cls(jnp.repeat(keys.T, each, 1), replicate))

    def split(self, count: int, purpose: int) -> "Streams":
        """`count` new streams in place of each one, which differ for each `purpose`."""
        number = jnp.tile(jnp.arange(count, dtype=jnp.uint32), len(self.replicate))
        key = threefry(
            jnp.repeat(self.key, count, 1), number, jnp.full_like(number, ~np.uint32(purpose))
        )
        return materialise(Streams(jnp.stack(key), jnp.repeat(self.replicate, count)))

    def uniform(self, number: jax.Array, dtype: DTypeLike) -> jax.Array:
        """That number of each sequence."""
        return _uniform(*self, number, dtype)

    def pair(self, number: jax.Array, dtype: DTypeLike) -> list[jax.Array]:
        """That pair of each sequence."""
        return materialise([_uniform(*self, 2 * number + k, dtype) for k in (0, 1)])


def threefry(key: jax.Array, a: jax.Array, b: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Threefry-2x32 with 20 rounds, the generator behind `jax.random`, on uint32 words.

    JAX's own compiles to a loop on a CPU, and so can't be fused with the code around it.
    """
    keys = (key[0], key[1], key[0] ^ key[1] ^ _PARITY)
    a, b = a + keys[0], b + keys[1]
    for group in range(1, 6):
        for bits in _ROTATIONS[(group - 1) % 2]:
            a = a + b
            b = ((b << bits) | (b >> (32 - bits))) ^ a
        a, b = a + keys[group % 3], b + keys[(group + 1) % 3] + group
    return a, b


def _uniform(key: jax.Array, a: jax.Array, b: jax.Array, dtype: DTypeLike) -> jax.Array:
    """A number strictly between 0 and 1: 52 random bits in float64, and 23 in float32."""
    high, low = threefry(key, a, b)

    def leading(word: jax.Array, bits: int) -> jax.Array:
        return (word >> (32 - bits)).astype(jnp.int32).astype(dtype)

    if dtype == jnp.float32:
        return (leading(high, 23) + 0.5) * 2.0**-23
    return (leading(high, 26) * 2.0**26 + leading(low, 26) + 0.5) * 2.0**-52
