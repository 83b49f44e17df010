"""From a caller's seed to the keys of separate random streams."""

import enum
import hashlib
import secrets

import numpy as np

_SEED_BITS = 52  # Every JSON reader keeps an integer of this size whole.


class Stream(enum.IntEnum):
    """Each use of a seed has its own random numbers."""

    RESAMPLES = 0
    TRIALS = 1
    NULL = 2
    SIMULATION = 3


def settle_seed(seed: object) -> int | np.ndarray:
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


def stream_keys(seeds: np.ndarray, stream: Stream, p: np.ndarray, n: np.ndarray) -> np.ndarray:
    """A key (2,) for each table, from its seed, its proportions `p` and its sample size.

    So different tables draw independently, and yet each draws the same alone as in a batch.
    """
    # In float32, proportions and the counts that they came from agree despite their rounding.
    cells = np.abs(p).astype("<f4", order="C")
    digests = (
        hashlib.blake2b(
            b"%d %d %d " % (seed, stream, size) + table.tobytes(), digest_size=8
        ).digest()
        for seed, size, table in zip(seeds.tolist(), n.tolist(), cells, strict=True)
    )
    return np.frombuffer(b"".join(digests), "<u4").astype(np.uint32).reshape(-1, 2)
