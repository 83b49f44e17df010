"""What Open MPI and Slurm tell a process about its job, through the environment."""

import os
import re
import zlib
from typing import NamedTuple

LOOPBACK = "127.0.0.1"

_FIRST_PORT, _PORTS = 61440, 4096  # Above those that Linux gives to outgoing connections.
_GPU_LISTS = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


class Launch(NamedTuple):
    """One process's place in its job."""

    job: str
    processes: int
    number: int
    number_on_host: int
    first_host: str | None
    """Where process 0 runs, if the launcher says."""

    @property
    def code(self) -> int:
        """The same in every process of the job, and seldom in another job."""
        return zlib.crc32(self.job.encode())

    @property
    def port(self) -> str:
        return os.environ.get("JAX_COORDINATOR_PORT") or str(_FIRST_PORT + self.code % _PORTS)

    @property
    def gpus(self) -> list[int]:
        """The process's own, as positions among those that it can see.

        Depending on its options, Slurm shows a task all the GPUs of the host or only its own.
        """
        asked = re.search(r"\d+$", os.environ.get("SLURM_GPUS_PER_TASK", ""))  # As in "a100:2".
        each = int(asked[0]) if asked else 1
        own = range(self.number_on_host * each, (self.number_on_host + 1) * each)
        if listed := next(filter(None, map(os.environ.get, _GPU_LISTS)), None):
            return sorted({gpu % len(listed.split(",")) for gpu in own})
        return list(range(each) if asked else own)


def find_launch() -> Launch | None:
    """Open MPI comes first, because inside a Slurm job `mpirun` passes on Slurm's variables."""
    env = os.environ
    try:
        if "OMPI_COMM_WORLD_RANK" in env:
            count = env["OMPI_COMM_WORLD_SIZE"]
            return Launch(
                env.get("PMIX_NAMESPACE", ""),
                int(count),
                int(env["OMPI_COMM_WORLD_RANK"]),
                int(env["OMPI_COMM_WORLD_LOCAL_RANK"]),
                LOOPBACK if env.get("OMPI_COMM_WORLD_LOCAL_SIZE") == count else None,
            )
        if hosts := env.get("SLURM_STEP_NODELIST"):
            first = re.sub(r"\[(\d+)[^]]*]", r"\1", hosts).split(",")[0]  # Of "a[07-09,12],b".
            return Launch(
                f"{env['SLURM_JOB_ID']}.{env.get('SLURM_STEP_ID')}",
                int(env.get("SLURM_STEP_NUM_TASKS") or env["SLURM_NTASKS"]),
                int(env["SLURM_PROCID"]),
                int(env["SLURM_LOCALID"]),
                LOOPBACK if first == hosts else first,
            )
    except KeyError as error:
        raise ValueError(f"The launcher has set some of its variables, but not {error}.") from None
    return None
