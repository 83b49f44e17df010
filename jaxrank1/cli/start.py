"""Settings of the process that make a short command start sooner. The library changes none."""

import atexit
import contextlib
import gc
import os
import sys

CACHE_BYTES = 200_000_000


def hasten(cache: bool) -> None:
    """Call it before JAX is imported. In a program that already uses JAX, it does nothing."""
    if "jax" in sys.modules:
        return
    # Imports make many objects and no garbage, and there is none worth collecting at the end.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if cache and "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        with contextlib.suppress(OSError):
            _keep_programs()


def _keep_programs() -> None:
    import platformdirs

    folder = platformdirs.user_cache_path("jaxrank1", appauthor=False)
    folder.mkdir(0o700, parents=True, exist_ok=True)  # Whoever can write here can run code.
    if os.access(folder, os.W_OK):
        os.environ["JAX_COMPILATION_CACHE_DIR"] = str(folder)
        os.environ.setdefault("JAX_COMPILATION_CACHE_MAX_SIZE", str(CACHE_BYTES))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
