"""Uniform numbers that depend only on a key and two counters."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import DTypeLike

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))
_PARITY = np.uint32(0x1BD11BDA)


class Streams(NamedTuple):
    """B runs of L sequences of uniform numbers, each fixed by its key and replicate."""

    key: jax.Array
    """(2, B, 1), uint32."""
    replicate: jax.Array
    """(B, L), uint32."""

    @classmethod
    def runs(cls, keys: jax.Array, first: jax.Array, each: int) -> "Streams":
        """For each of the keys (B, 2), `each` consecutive replicates from its `first` on."""
        return cls(keys.T[..., None], first[:, None] + jnp.arange(each, dtype=jnp.uint32)[None])

    def uniform(self, places: jax.Array, dtype: DTypeLike) -> jax.Array:
        """The numbers (W, B, L) at W places of each sequence.

        They lie strictly between 0 and 1, with 52 random bits in float64 and 23 in float32.
        """
        high, low = threefry(
            self.key[:, None], self.replicate[None], places.astype(jnp.uint32)[:, None, None]
        )

        def leading(word: jax.Array, bits: int) -> jax.Array:
            return (word >> (32 - bits)).astype(jnp.int32).astype(dtype)

        if dtype == jnp.float32:
            return (leading(high, 23) + 0.5) * 2.0**-23
        return (leading(high, 26) * 2.0**26 + leading(low, 26) + 0.5) * 2.0**-52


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
