"""Draws that vary as a survey's weighted table does, from any population near it."""

import dataclasses
import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np

from jaxrank1.core.random.series import normal_quantile
from jaxrank1.core.random.uniform import Streams
from jaxrank1.models.model import quotient
from jaxrank1.sampling.designs import Multinomial, Populations, Sampling

_SCALE_PLACE = 2**31 - 1  # In each stream, past those of the cells.
_LARGEST_EFFECT = 4.0
_SPREAD_FIELDS = ("directions", "stretch", "effects", "doubt")
_times = functools.partial(jnp.matmul, precision="highest")


@dataclasses.dataclass(frozen=True)
class Surveyed(Multinomial):
    """Tables of weights, at any scale, made by each population's `Spread`."""

    simple: Sampling | None = None
    """How the effective observations are drawn, if not as one multinomial sample."""

    def prepare(self, populations: Populations, dtype: np.dtype) -> list[np.ndarray]:
        assert populations.spreads is not None
        spreads = list(populations.spreads)
        units = np.array([spread.units for spread in spreads])
        sizes = np.round([[spread.size] for spread in spreads])
        counts = populations.p.reshape(units.shape) / units
        means = quotient(counts, counts.sum(1, keepdims=True)) * sizes
        effective = Populations(
            (means / sizes).reshape(populations.p.shape), sizes, populations.keys
        )
        # Noise in a cell that is all but certain to be empty counts as it would in a rare one.
        own = [means, 1 / np.sqrt(np.maximum(means, 0.01)), units / units.max(1, keepdims=True)]
        own += [np.array([getattr(x, name) for x in spreads]) for name in _SPREAD_FIELDS]
        return [*(x.astype(dtype) for x in own), *self._simple.prepare(effective, dtype)]

    def draw(self, prepared: Sequence[jax.Array], streams: Streams) -> jax.Array:
        means, scales, units, directions, stretch, effects, doubt, *simple = prepared
        counts = self._simple.draw(simple, streams).reshape(*streams.replicate.shape, -1)
        noise = _times((counts - means[:, None]) * scales[:, None], directions)
        # A variance that few clusters estimate gives the noise a t's tails. Wilson and Hilferty's
        # formula gives the chi-squared.
        normal = normal_quantile(streams.uniform(jnp.full(1, _SCALE_PLACE), counts.dtype))
        a = doubt[:, None] * (2 / 9)
        root = jnp.maximum(1 - a + normal[0, ..., None] * jnp.sqrt(a), 0.1)
        change = _times(_times(noise, stretch) / (root * jnp.sqrt(root)) - noise, effects)
        factors = jnp.exp(jnp.clip(change, -_LARGEST_EFFECT, _LARGEST_EFFECT))
        return (counts * units[:, None] * factors).reshape(-1, *self.shape)

    @property
    def _simple(self) -> Sampling:
        return self.simple or Multinomial(self.shape)
