"""Compiled programs, of which only the latest are kept, and a clock that skips compilation."""

import collections
import contextlib
import dataclasses
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from typing import Any, Generic, TypeVar

import jax

from jaxrank1.core import profile

MOST_KEPT = 48
"""A program takes up to about 25 MB."""

Outputs = TypeVar("Outputs")


@dataclasses.dataclass(frozen=True)
class Program(Generic[Outputs]):
    """A traceable function, compiled on first use for the default device and precision.

    `jax.jit` would keep each compiled version for as long as the function lives.
    """

    function: Callable[..., Outputs]
    static: int = 0
    """How many of the first arguments are hashable settings, and not arrays."""
    donated: tuple[int, ...] = ()
    """The positions, among the arrays, of those that the program may overwrite."""

    def __call__(self, *arguments: Any) -> Outputs:
        return self.compile(*arguments)(*arguments[self.static :])

    def compile(self, *arguments: Any) -> Callable[..., Outputs]:
        """The version for these arguments, in which a shape and a dtype can stand for an array."""
        settings, arrays = arguments[: self.static], arguments[self.static :]
        types = tuple((x.shape, x.dtype) for x in jax.tree.leaves(arrays))
        kind = profile.current()
        slot = _slot((self, settings, types, profile.default_devices()[0], kind))
        with slot.lock:
            if slot.compiled is None:
                # JAX's caches hold on to a function's programs until it dies, as this one will.
                own = jax.jit(lambda *x: self.function(*settings, *x), donate_argnums=self.donated)
                with clock.paused(), profile.compiling() as options:
                    slot.compiled = own.lower(*arrays).compile(options)
            return slot.compiled


class _Slot:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.compiled: Callable[..., Any] | None = None


_slots: collections.OrderedDict[Hashable, _Slot] = collections.OrderedDict()
_slots_lock = threading.Lock()


def _slot(key: Hashable) -> _Slot:
    with _slots_lock:
        slot = _slots[key] = _slots.pop(key) if key in _slots else _Slot()
        if len(_slots) > MOST_KEPT * jax.local_device_count():
            _slots.popitem(last=False)
        return slot


class Clock:
    """Seconds, less those in which something was being compiled."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._pauses, self._offset, self._paused_at = 0, 0.0, 0.0

    def now(self) -> float:
        with self._lock:
            return self._paused_at if self._pauses else time.monotonic() - self._offset

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        with self._lock:
            self._paused_at = self.now()
            self._pauses += 1
        try:
            yield
        finally:
            with self._lock:
                self._pauses -= 1
                self._offset = time.monotonic() - self._paused_at


clock = Clock()
