"""Real processes, which meet on loopback, and never come to JAX's search for a cluster."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import jax
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from jaxrank1 import run_study

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses signals and /proc")

ROOT = Path(__file__).parents[2]
PARTS, PATIENCE = 300, 180
STUDY = f"""
seed = 3
replicates = {PARTS // 2 * 1000 - 7}
part_size = 1000
[[scenario]]
name = "a"
table = [[9, 2, 1], [3, 8, 2], [1, 4, 7]]
n = [20, 300]
"""
# One process makes both sets of calls, so that the first device's programs are compiled once.
ON_FOUR_DEVICES = """
import sys
import jax
import numpy as np
import jaxrank1

def every_call():
    tables = np.random.default_rng(0).poisson(4, (1003, 3, 3)) + np.eye(3)
    found = {m: jaxrank1.solve(tables, method=m).pi for m in ("exact", "local", "levin")}
    found["fewer tables than devices"] = jaxrank1.solve(tables[:3]).r
    found["free"] = jaxrank1.solve(tables, free="diagonal").pi
    found["simulate"] = jaxrank1.simulate(tables[0], [20, 300], 70_001, seed=1).pi
    found["bootstrap"] = jaxrank1.bootstrap(tables[:3], n_resamples=99, seed=1).confidence_interval
    found["test"] = jaxrank1.independence_test(tables[:3], n_resamples=99, seed=1).null_distribution
    return found

assert jax.local_device_count() == 4
with jax.default_device(jax.local_devices()[0]):
    on_one = every_call()
np.testing.assert_equal(every_call(), on_one)
jaxrank1.run_study("study.toml", sys.argv[1])
"""


@pytest.fixture(scope="module", autouse=True)
def one_cpu_device():
    """Rows are identical only on one kind of hardware, and the other processes use the CPU."""
    with jax.default_device(jax.local_devices(backend="cpu")[0]):
        yield


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("processes")
    (home / "study.toml").write_text(STUDY)
    return home


@pytest.fixture(scope="module")
def whole(home):
    run_study(home / "study.toml", home / "whole")
    return pd.read_parquet(home / "whole")


@pytest.fixture
def start(home):
    started = []

    def start(*arguments, devices=1, **variables):
        settings = variables | {
            "JAX_PLATFORMS": "cpu",
            "JAX_NUM_CPU_DEVICES": str(devices),
            "JAX_COMPILATION_CACHE_DIR": str(home / "cache"),
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
            "PYTHONPATH": str(ROOT),
        }
        inherited = {k: v for k, v in os.environ.items() if "_proxy" not in k.lower()}
        command = [sys.executable, *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(
            subprocess.Popen(command, cwd=home, env=inherited | settings, process_group=0, **pipes)
        )
        return started[-1]

    yield start
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        process.stdout.close()


def command(out):
    # A shell that starts the tests in the background has them ignore Ctrl-C.
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    return (
        "-c",
        f"{code}; from jaxrank1.cli import main; main()",
        "study",
        "study.toml",
        f"--out={out}",
    )


def pair(start, *outs):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    flags = "--distributed", f"--coordinator-address=127.0.0.1:{port}", "--num-processes=2"
    flags += ("--heartbeat-timeout-seconds=6",)
    return port, *(start(*command(out), *flags, f"--process-id={k}") for k, out in enumerate(outs))


def parts(out):
    return len(list(out.glob("part-*")))


def wait_for(process, condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.005)


def ending(process):
    output = process.communicate(timeout=PATIENCE)[0]
    return process.returncode, output


def listening(process):
    """The addresses of the process's listening sockets, as /proc spells them."""
    own = {
        os.path.realpath(fd).rpartition("/")[2] for fd in Path(f"/proc/{process.pid}/fd").iterdir()
    }
    tables = (Path(f"/proc/{process.pid}/net/{name}") for name in ("tcp", "tcp6"))
    lines = [line.split() for t in tables if t.exists() for line in t.read_text().splitlines()]
    return [line[1] for line in lines if line[3] == "0A" and f"socket:[{line[9]}]" in own]


def test_four_devices_give_the_results_of_one(start, out, whole):
    status, output = ending(start("-c", ON_FOUR_DEVICES, out, devices=4))
    assert status == 0, output
    assert_frame_equal(pd.read_parquet(out), whole, check_exact=True)


def test_nothing_is_lost_to_ctrl_c_or_to_killed_processes(start, out, whole, home):
    alone = start(*command(out))
    wait_for(alone, lambda: parts(out) >= 3)
    assert listening(alone) == []
    alone.send_signal(signal.SIGINT)
    status, output = ending(alone)
    assert (status, "the same command carries on" in output) == (130, True)

    before = parts(out)
    port, coordinator, worker = pair(start, out, out)
    wait_for(coordinator, lambda: parts(out) >= before + 10)
    [address] = listening(coordinator)
    assert address.endswith(f"0100007F:{port:04X}")
    assert listening(worker) == []
    coordinator.kill()
    assert ending(worker)[0] != 0

    before = parts(out)
    _, coordinator, worker = pair(start, out, out)
    wait_for(worker, lambda: parts(out) >= before + 10)
    worker.terminate()  # As a scheduler does.
    assert ending(worker)[0] == -signal.SIGTERM
    with pytest.raises(ValueError, match="Another run is working"):
        run_study(home / "study.toml", out)
    assert ending(coordinator)[0] != 0

    kept = len(pd.read_parquet(out))
    assert kept < len(whole)
    status, output = ending(start(ROOT / "scripts/local_study.py", 2, "study.toml", "--out", out))
    assert status == 0, output
    assert output.count(f"finished: {len(whole):,} rows, {len(whole) - kept:,} from this run") == 1
    assert_frame_equal(pd.read_parquet(out), whole, check_exact=True)


def test_an_error_in_one_process_stops_the_other(start, out):
    # These two find each other by what Open MPI 5 sets for a job on one host.
    job = {"PMIX_NAMESPACE": f"prterun-here-{os.getpid()}@1", "PRTE_LAUNCHED": "1"}
    job |= dict.fromkeys(["OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"], "2")
    ranks = ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_LOCAL_RANK", "PMIX_RANK")
    processes = [
        start(*command(own), "--distributed", **job, **dict.fromkeys(ranks, str(k)))
        for k, own in enumerate((out, out.with_name("elsewhere")))
    ]
    for process in processes:
        status, output = ending(process)
        assert (status, "must share the output folder" in output) == (1, True), output
    assert parts(out) < PARTS / 2
