"""Where and in which precision the work runs."""

import contextlib
from collections.abc import Iterator
from typing import NamedTuple

import jax
import numpy as np
from numpy.typing import DTypeLike

from jaxrank1.core import profile
from jaxrank1.core.profile import Profile


class Place(NamedTuple):
    """Devices of one kind, and the floating-point type to use on them."""

    devices: tuple[jax.Device, ...]
    dtype: np.dtype
    profile: Profile

    @property
    def threads(self) -> int:
        """How many chunks are in flight."""
        return self.profile.threads * len(self.devices)

    @contextlib.contextmanager
    def entered(self, turn: int = 0) -> Iterator[None]:
        """JAX's settings, in the calling thread only, for the device whose turn it is."""
        device = self.devices[turn % len(self.devices)]
        with jax.enable_x64(self.dtype == np.float64), jax.default_device(device):
            yield


def choose_place(dtype: DTypeLike | None = None, needs_float64: bool = False) -> Place:
    """The default devices and their best precision. The host stands in for float64 they lack."""
    default = profile.current()
    if dtype is None:
        dtype = np.float64 if default.has_float64 or needs_float64 else np.float32
    try:
        precision = np.dtype(dtype)
    except TypeError:
        precision = np.dtype(object)
    if precision not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, but got {dtype!r}.")
    if needs_float64 and precision != np.float64:
        raise ValueError("Only plain independence is solved in float32. This model needs float64.")
    if precision == np.float64 and not default.has_float64:
        hosts = jax.local_devices(backend="cpu")
        return Place(tuple(hosts), precision, profile.cpu(len(hosts)))
    return Place(tuple(profile.default_devices()), precision, default)
