"""From a caller's seed to the keys of separate random streams."""

import enum
import secrets
from typing import Any

import numpy as np

_SEED_BITS = 52  # Every JSON reader keeps an integer of this size whole.


class Stream(enum.IntEnum):
    """Each use of a seed has its own random numbers. Stored studies depend on these values."""

    RESAMPLES = 0
    TRIALS = 1
    NULL = 2
    SIMULATION = 3


def settle_seed(seed: Any) -> Any:
    """An integer that repeats the run, or an array of them with one for each table."""
    if seed is None:
        return secrets.randbits(_SEED_BITS)
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(2**_SEED_BITS))
    if isinstance(seed, int | np.integer) and seed >= 0:
        return int(seed)
    seeds = np.array(seed)
    if seeds.dtype.kind not in "iu" or (seeds < 0).any():
        raise ValueError(
            "seed must be None, an integer of 0 or more, an array of them with one for each "
            f"table, or a NumPy Generator, but got {seed!r}."
        )
    return seeds


def stream_keys(seeds: np.ndarray, stream: Stream) -> np.ndarray:
    """A key (2,) for each seed. Different streams give independent draws."""
    distinct, which = np.unique(seeds, return_inverse=True)
    keys = [np.random.SeedSequence(int(s), spawn_key=(stream,)).generate_state(2) for s in distinct]
    return np.array(keys, np.uint32).reshape(-1, 2)[which]
