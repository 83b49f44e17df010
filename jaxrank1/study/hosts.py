"""How a process finds and joins the others of a cluster."""

import contextlib
import dataclasses
import os
import re
import signal
import socket
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import jax

# JAX has no public way to learn the address before it binds, nor to its key-value store. The
# public collectives would open a port on every host, and wait where Ctrl-C can't reach them.
from jax._src import clusters, distributed

from jaxrank1.messages import NUMBER, Blank, option
from jaxrank1.study.team import Team

_DETECTION_SECONDS = 300


@dataclasses.dataclass(frozen=True)
class Cluster:
    """Arguments of `jax.distributed.initialize`. JAX detects any of the first three left out."""

    coordinator_address: str | None = None
    num_processes: int | None = None
    process_id: int | None = None
    local_device_ids: Sequence[int] | None = None
    heartbeat_timeout_seconds: int | None = None

    def join(self) -> Team:
        """Connect, unless this process already has. JAX disconnects when it exits."""
        if not jax.distributed.is_initialized():
            with _killable():
                self._completed()._initialize()
        # Each process waits for all the others' devices, so none may leave before this.
        jax.local_devices()
        state = distributed.global_state
        return Team(state.process_id, state.num_processes, state.client)

    def _completed(self) -> "Cluster":
        address = self.coordinator_address or os.environ.get("JAX_COORDINATOR_ADDRESS")
        devices = self.local_device_ids
        if devices is None and (listed := os.environ.get("JAX_LOCAL_DEVICE_IDS")):
            devices = list(map(int, listed.split(",")))
        found: Any = address, self.num_processes, self.process_id, devices
        if None in found[:3]:
            detect = clusters.ClusterEnv.auto_detect_unset_distributed_params
            found = detect(*found[:4], None, _DETECTION_SECONDS)  # type: ignore[call-arg]
        if None in found[:3]:
            raise ValueError(
                "No Slurm, Open MPI or TPU pod settings were found. Give "
                f"{option('coordinator_address', Blank('HOST:PORT'))}, "
                f"{option('num_processes', NUMBER)} and {option('process_id', NUMBER)}."
            )
        address, count, number, devices = found
        if not 0 <= number < count:
            raise ValueError(
                f"{option('process_id', number)} must be 0 or more, and less than {count}."
            )
        return Cluster(address, count, number, devices, self.heartbeat_timeout_seconds)

    def _initialize(self) -> None:
        address = str(self.coordinator_address)
        if (
            not (match := re.fullmatch(r"\[?(.+?)\]?:(\d+)", address))
            or not 0 < int(match[2]) < 2**16
        ):
            raise ValueError(f"The coordinator's address must be HOST:PORT, not {address!r}.")
        if self.process_id == 0:
            _check_can_listen(match[1], int(match[2]))
        jax.config.update("jax_cpu_collectives_implementation", None)  # It would listen too.
        jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
        jax.distributed.initialize(
            **{name: value for name, value in vars(self).items() if value is not None},
            coordinator_bind_address=address,
            cluster_detection_method="deactivate",
        )


@contextlib.contextmanager
def _killable() -> Iterator[None]:
    """Let Ctrl-C end the process, since Python can't hear it while JAX waits for the others."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGINT, signal.SIG_DFL)
            stack.callback(signal.signal, signal.SIGINT, before)
        yield


def _check_can_listen(host: str, port: int) -> None:
    """JAX would crash on an address that is not this host's, and share a port that is in use."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except OSError as error:
        raise ValueError(f"The coordinator can't listen on {host}:{port}: {error}.") from None
