"""Where and in which precision the work runs, and programs compiled for that place."""

import contextlib
import functools
import os
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
from numpy.typing import DTypeLike

from jaxrank1.core import profile

# Host threads already keep each core on a chunk of its own, and the kernels are small: handing
# them to further threads or to a library only costs.
_CPU_OPTIONS: dict[str, Any] = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_experimental_ynn_fusion_type": "",
}
_compiling = threading.Lock()


class Place(NamedTuple):
    """Devices of one kind, and the floating-point type to use on them."""

    devices: tuple[Any, ...]
    dtype: np.dtype

    @property
    def on_cpu(self) -> bool:
        return self.devices[0].platform == "cpu"

    @property
    def threads(self) -> int:
        """Chunks in flight. An accelerator has one coming, one running and one going."""
        if not self.on_cpu:
            return 3
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return -(-(cores or 1) // len(self.devices))

    def first_device(self) -> "Place":
        return self._replace(devices=self.devices[:1])

    @contextlib.contextmanager
    def entered(self) -> Iterator[None]:
        """JAX's settings for this place, in the calling thread only."""
        with jax.enable_x64(self.dtype == np.float64), jax.default_device(self.devices[0]):
            yield

    def compile(self, function: Callable[..., Any], *shapes: Any, **jit_options: Any) -> Any:
        with self.entered():
            lowered = jax.jit(function, **jit_options).lower(*shapes)
            return lowered.compile(_CPU_OPTIONS if self.on_cpu else None)


def choose_place(dtype: DTypeLike | None, needs_float64: bool = False) -> Place:
    """Every local device of the default kind, or the one that `jax.default_device` names."""
    devices = profile.default_devices()
    on_tpu = devices[0].platform == "tpu"
    if dtype is None:
        dtype = np.float32 if on_tpu and not needs_float64 else np.float64
    precision = np.dtype(dtype)
    if needs_float64 and precision != np.float64:
        raise ValueError("Free cells and mutual independence need the range of dtype=float64.")
    if precision not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, but got {precision}.")
    if on_tpu and precision == np.float64:
        devices = jax.local_devices(backend="cpu")
    return Place(tuple(devices), precision)


def compiled(function: Callable[..., Any], place: Place, *shapes: jax.ShapeDtypeStruct) -> Any:
    """`function`, compiled to run on each device's share of its arguments' first axes.

    `shapes` describes one share. Devices never communicate, so none waits for another's loops.
    """
    with _compiling:
        return _compile(function, place, shapes)


@functools.lru_cache(maxsize=128)
def _compile(
    function: Callable[..., Any], place: Place, shapes: tuple[jax.ShapeDtypeStruct, ...]
) -> Any:
    count = len(place.devices)
    if count > 1:
        mesh, shares = jax.sharding.Mesh(place.devices, ("chunk",)), jax.P("chunk")
        # Nothing is replicated, and the check would refuse any loop that starts from a constant.
        function = jax.shard_map(
            function, mesh=mesh, in_specs=shares, out_specs=shares, check_vma=False
        )
        sharding: Any = jax.NamedSharding(mesh, shares)
    else:
        sharding = jax.sharding.SingleDeviceSharding(place.devices[0])
    whole = [
        jax.ShapeDtypeStruct((count * x.shape[0], *x.shape[1:]), x.dtype, sharding=sharding)
        for x in shapes
    ]
    return place.compile(function, *whole)
