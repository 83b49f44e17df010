"""How a process finds and joins the others of a cluster."""

import contextlib
import dataclasses
import ipaddress
import os
import re
import signal
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import jax

from jaxrank1.atomic import TEMPORARY, replacing
from jaxrank1.messages import NUMBER, Blank, option
from jaxrank1.study.folder import note
from jaxrank1.study.launchers import LOOPBACK, Launch, find_launch
from jaxrank1.study.team import Team

_PATIENCE_SECONDS, _POLL_SECONDS = 300, 0.2  # JAX waits as long for a connection.


@dataclasses.dataclass(frozen=True)
class Cluster:
    """Arguments of `jax.distributed.initialize`. The launcher supplies those left out."""

    coordinator_address: str | None = None
    num_processes: int | None = None
    process_id: int | None = None
    local_device_ids: Sequence[int] | None = None
    heartbeat_timeout_seconds: int | None = None

    def join(self, folder: Path) -> Team:
        """Connect, unless this process already has. JAX disconnects when it exits."""
        # JAX has no public way to its key-value store. The public collectives would open a port
        # on every host, and wait where Ctrl-C can't reach them.
        from jax._src.distributed import global_state

        if not jax.distributed.is_initialized():
            with _killable(), self._completed(folder) as cluster:
                cluster._initialize()
        # Each process waits for all the others' devices, so none may leave before this.
        jax.local_devices()
        return Team(global_state.process_id, global_state.num_processes, global_state.client)

    @property
    def _is_complete(self) -> bool:
        return None not in (self.coordinator_address, self.num_processes, self.process_id)

    @property
    def _on_one_host(self) -> bool:
        """Whether the launcher has put every process here. Without one, only a lone one is."""
        with contextlib.suppress(ValueError):  # Settings that are given need no launcher.
            if (launch := find_launch()) and launch.processes == self.num_processes:
                return launch.first_host == LOOPBACK
        return self.num_processes == 1

    def _with_defaults(self, **defaults: object) -> "Cluster":
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        return dataclasses.replace(self, **unset)  # type: ignore[arg-type]

    @contextlib.contextmanager
    def _completed(self, folder: Path) -> Iterator["Cluster"]:
        cluster = self._with_defaults(coordinator_address=os.environ.get("JAX_COORDINATOR_ADDRESS"))
        with contextlib.ExitStack() as meeting:
            if not cluster._is_complete and (launch := find_launch()):
                cluster = cluster._with_defaults(
                    num_processes=launch.processes,
                    process_id=launch.number,
                    local_device_ids=None
                    if os.environ.get("JAX_LOCAL_DEVICE_IDS")
                    else launch.gpus,
                )
                if cluster.coordinator_address is None:
                    host = launch.first_host or meeting.enter_context(
                        _first_host(folder, launch, cluster.process_id == 0)
                    )
                    cluster = cluster._with_defaults(coordinator_address=f"{host}:{launch.port}")
            yield cluster

    def _initialize(self) -> None:
        settings = {name: value for name, value in vars(self).items() if value is not None}
        address, count, number = self.coordinator_address, self.num_processes, self.process_id
        if count is not None and number is not None and not 0 <= number < count:
            raise ValueError(
                f"{option('process_id', number)} must be 0 or more, and less than {count}."
            )
        if address is not None:
            _host_and_port(address)
            if number == 0:
                settings["coordinator_bind_address"] = _where_to_listen(address, self._on_one_host)
        if self._is_complete:
            settings["cluster_detection_method"] = "deactivate"
        jax.config.update("jax_cpu_collectives_implementation", None)  # It would listen too.
        jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM.
        try:
            jax.distributed.initialize(**settings)
        except ValueError:
            if self._is_complete:
                raise
            raise ValueError(
                "No Slurm, Open MPI or TPU pod settings were found. Give "
                f"{option('coordinator_address', Blank('HOST:PORT'))}, "
                f"{option('num_processes', NUMBER)} and {option('process_id', NUMBER)}."
            ) from None


@contextlib.contextmanager
def _first_host(folder: Path, launch: Launch, leads: bool) -> Iterator[str]:
    """Process 0's host, which it names in the shared folder until everyone has connected."""
    path = folder / TEMPORARY.replace("*", f"host-{launch.code:08x}")
    if leads:
        folder.mkdir(parents=True, exist_ok=True)
        with replacing(path) as temporary:
            temporary.write_text(socket.gethostname(), "utf-8")
    deadline = time.monotonic() + _PATIENCE_SECONDS
    # NFS remembers that a name was absent, but looks again for a listing.
    while not (folder.is_dir() and path.name in os.listdir(folder)):
        if time.monotonic() > deadline:
            raise ValueError(
                f"Process 0 has left no word in {folder} after {_PATIENCE_SECONDS} seconds. "
                "All processes must share the output folder."
            )
        time.sleep(_POLL_SECONDS)
    try:
        yield path.read_text("utf-8")
    finally:
        if leads:
            path.unlink(missing_ok=True)


def _where_to_listen(address: str, on_one_host: bool) -> str:
    """As narrowly as still lets the others in, since the coordinator asks for no password."""
    chosen = os.environ.get("JAX_COORDINATOR_BIND_ADDRESS")
    host, port = _host_and_port(chosen or address)
    # JAX would crash on an address that is not this host's, and share a port that is in use.
    try:
        if not (chosen or on_one_host) and _is_loopback_only_here(host):
            note(
                f"This host takes its name {host} for a loopback address, which other hosts can't "
                "reach, so the coordinator listens on every interface. To narrow that, set "
                "JAX_COORDINATOR_BIND_ADDRESS."
            )
            host, address = "::", f"[::]:{port}"
        # To JAX, "::" is also every IPv4 address, even on a host without IPv6.
        family, *_, local = _resolved("0.0.0.0" if host == "::" else host, port)[0]
        socket.create_server(local, family=family).close()
    except OSError as error:
        raise ValueError(f"The coordinator can't listen on {chosen or address}: {error}.") from None
    return chosen or address


def _is_loopback_only_here(host: str) -> bool:
    """Debian and Ubuntu give a host's own name the address 127.0.1.1."""
    with contextlib.suppress(ValueError):
        ipaddress.ip_address(host)
        return False
    found = (ipaddress.ip_address(local[0]) for *_, local in _resolved(host, 0))
    return host.lower() != "localhost" and all(address.is_loopback for address in found)


def _resolved(host: str, port: int) -> Sequence[tuple]:
    return socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)


def _host_and_port(address: str) -> tuple[str, int]:
    match = re.fullmatch(r"\[?(.+?)\]?:(\d+)", address)
    if not match or not 0 < int(match[2]) < 2**16:
        raise ValueError(f"The coordinator's address must be HOST:PORT, not {address!r}.")
    return match[1], int(match[2])


@contextlib.contextmanager
def _killable() -> Iterator[None]:
    """Let Ctrl-C end the process, since Python can't hear it while JAX waits for the others."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGINT, signal.SIG_DFL)
            stack.callback(signal.signal, signal.SIGINT, before)
        yield
