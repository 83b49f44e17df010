"""How a process joins a cluster. JAX's own detection probes the network, so joining is a mock."""

import os
import socket
import subprocess
import threading
from pathlib import Path
from unittest import mock

import jax
import pytest

from jaxrank1 import StudyNote, run_study
from jaxrank1.study import hosts

STUDY = {"seed": 1, "scenario": {"name": "a", "table": [[9, 2, 1], [3, 8, 2], [1, 4, 7]]}}
STUDY["replicates"] = 10
SLURM = {
    "SLURM_JOB_ID": "7",
    "SLURM_STEP_ID": "0",
    "SLURM_STEP_NODELIST": "node[07-09,12],other",
    "SLURM_STEP_NUM_TASKS": "20",
    "SLURM_PROCID": "6",
    "SLURM_LOCALID": "2",
}


def open_mpi(rank, on_host=2):
    """What version 5 sets. No variable gives an address that another host could reach."""
    return {
        "OMPI_COMM_WORLD_SIZE": "4",
        "OMPI_COMM_WORLD_RANK": str(rank),
        "OMPI_COMM_WORLD_LOCAL_SIZE": str(on_host),
        "OMPI_COMM_WORLD_LOCAL_RANK": str(rank % on_host),
        "PMIX_NAMESPACE": "prterun-login-4242@1",
        "PMIX_RANK": str(rank),
        "PRTE_LAUNCHED": "1",
    }


@pytest.fixture(autouse=True)
def initialize():
    launchers = ("SLURM_", "OMPI_", "PMIX_", "JAX_COORDINATOR_", "JAX_LOCAL_")
    kept = {k: v for k, v in os.environ.items() if not k.startswith(launchers)}
    kept = {k: v for k, v in kept.items() if not k.endswith("_VISIBLE_DEVICES")}
    jax.devices()  # Before the environment changes.
    with (
        mock.patch.dict(os.environ, kept, clear=True),
        mock.patch.object(jax.distributed, "initialize", autospec=True) as initialize,
        mock.patch.object(jax.config, "update"),
    ):
        yield initialize


@pytest.fixture
def joined(initialize, out):
    """What JAX is told, in an environment."""

    def joined(environment, *settings):
        with mock.patch.dict(os.environ, environment):
            hosts.Cluster(*settings).join(out)
        return initialize.call_args.kwargs

    return joined


@pytest.fixture
def own_name(monkeypatch):
    """A host called node07, on which nothing is really looked up or bound."""
    names = {"node07": "192.0.2.7", "localhost": "127.0.0.1"}

    def getaddrinfo(host, port, **_):
        return [(socket.AF_INET, socket.SOCK_STREAM, 6, "", (names.get(host, host), port))]

    monkeypatch.setattr(socket, "gethostname", lambda: "node07")
    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setattr(socket, "create_server", mock.Mock())
    return names


def test_without_the_flag_nothing_connects(out, initialize):
    os.environ.update(SLURM, JAX_COORDINATOR_ADDRESS="127.0.0.1:1")
    run_study(STUDY, out)
    with pytest.raises(ValueError, match="no effect without"):
        run_study(STUDY, out, num_processes=2)
    initialize.assert_not_called()


def test_slurm_needs_no_detection(joined):
    assert joined(SLURM | {"JAX_COORDINATOR_PORT": "7600"}) == {
        "coordinator_address": "node07:7600",
        "num_processes": 20,
        "process_id": 6,
        "local_device_ids": [2],
        "cluster_detection_method": "deactivate",
    }
    steps = [joined(SLURM | {"SLURM_STEP_ID": step})["coordinator_address"] for step in "01"]
    assert steps[0] != steps[1]


@pytest.mark.parametrize(
    ("nodes", "host"),
    [("a,b", "a"), ("a[1,3]", "a1"), ("r[2-3]n[01-08],b", "r2n01"), ("a1", "127.0.0.1")],
)
def test_slurms_first_host_coordinates(joined, nodes, host):
    address = joined(SLURM | {"SLURM_STEP_NODELIST": nodes})["coordinator_address"]
    assert address.split(":")[0] == host


@pytest.mark.parametrize(
    ("visible", "per_task", "gpus"),
    [
        ("0,1,2,3", None, [2]),
        ("4,5,6,7", None, [2]),
        ("2", "1", [0]),
        ("GPU-5e1c", None, [0]),
        (None, "1", [0]),
        ("4,5", "a100:2", [0, 1]),
        ("0,1,2,3,4,5,6,7", "2", [4, 5]),
    ],
)
def test_a_task_asks_only_for_gpus_that_it_can_see(joined, visible, per_task, gpus):
    named = {"CUDA_VISIBLE_DEVICES": visible, "SLURM_GPUS_PER_TASK": per_task}
    assert joined(SLURM | {k: v for k, v in named.items() if v})["local_device_ids"] == gpus


def test_the_users_settings_come_before_the_launchers(joined):
    found = joined(SLURM | {"JAX_COORDINATOR_ADDRESS": "b:1"}, None, None, None, [3])
    assert (found["coordinator_address"], found["local_device_ids"]) == ("b:1", [3])
    assert "local_device_ids" not in joined(SLURM | {"JAX_LOCAL_DEVICE_IDS": "0,1"})
    assert joined(SLURM, "127.0.0.1:5000", 2, 1) == {
        "coordinator_address": "127.0.0.1:5000",
        "num_processes": 2,
        "process_id": 1,
        "cluster_detection_method": "deactivate",
    }


def test_open_mpi_on_one_host_stays_on_loopback_even_inside_slurm(joined, out):
    found = joined(SLURM | open_mpi(3, on_host=4))
    assert found["coordinator_address"].startswith("127.0.0.1:")
    assert (found["num_processes"], found["process_id"], found["local_device_ids"]) == (4, 3, [3])
    assert not out.exists()


def test_open_mpis_hosts_meet_through_the_folder(joined, initialize, own_name, out, monkeypatch):
    told = []

    def connect(**settings):
        told.append(settings)
        if settings["process_id"] == 0:  # It waits here until the others have come.
            monkeypatch.setattr(socket, "gethostname", lambda: "node08")
            joined(open_mpi(3))

    initialize.side_effect = connect
    joined(open_mpi(0))
    first, last = told
    assert first["coordinator_address"].startswith("node07:")
    assert first["coordinator_bind_address"] == first["coordinator_address"]
    assert last["coordinator_address"] == first["coordinator_address"]
    assert (last["process_id"], last["local_device_ids"]) == (3, [1])
    assert os.listdir(out) == []


def test_a_process_waits_for_the_first_but_not_for_ever(joined, own_name, out, monkeypatch):
    with mock.patch.dict(os.environ, open_mpi(0)):
        meeting = hosts._first_host(out, hosts.find_launch(), leads=True)
    late = threading.Timer(0.1, meeting.__enter__)
    late.start()
    assert joined(open_mpi(3))["coordinator_address"].startswith("node07:")
    late.join()
    monkeypatch.setattr(hosts, "_PATIENCE_SECONDS", 0)
    with pytest.raises(ValueError, match="must share the output folder"):
        joined(open_mpi(3) | {"PMIX_NAMESPACE": "prterun-login-4243@1"})


def test_a_name_that_is_loopback_only_here_still_lets_other_hosts_in(joined, own_name):
    def listens(address, **environment):
        return joined(environment, address, 2, 0)["coordinator_bind_address"]

    assert listens("node07:7600") == "node07:7600"
    own_name["node07"] = "127.0.1.1"
    with pytest.warns(StudyNote, match="listens on every interface"):
        assert listens("node07:7600") == "[::]:7600"
    assert listens("node07:7600", JAX_COORDINATOR_BIND_ADDRESS="192.0.2.7:1") == "192.0.2.7:1"
    for meant in ("localhost:7600", "127.0.1.1:7600", "[::1]:7600"):
        assert listens(meant) == meant


def test_a_job_on_one_host_keeps_such_a_name_on_loopback(joined, own_name):
    own_name["node07"] = "127.0.1.1"
    one_host = open_mpi(0) | {"OMPI_COMM_WORLD_LOCAL_SIZE": open_mpi(0)["OMPI_COMM_WORLD_SIZE"]}
    assert joined(one_host, "node07:7600")["coordinator_bind_address"] == "node07:7600"
    assert joined({}, "node07:7600", 1, 0)["coordinator_bind_address"] == "node07:7600"
    with pytest.warns(StudyNote, match="listens on every interface"):
        assert joined(open_mpi(0), "node07:7600")["coordinator_bind_address"] == "[::]:7600"


def test_other_clusters_are_left_to_jax(joined, initialize):
    assert joined({}) == {}
    initialize.side_effect = ValueError("coordinator_address should be defined.")
    with pytest.raises(ValueError, match="No Slurm, Open MPI or TPU pod"):
        joined({})


@pytest.mark.parametrize(
    ("environment", "settings", "message"),
    [
        ({"OMPI_COMM_WORLD_RANK": "0"}, (), "but not 'OMPI_COMM_WORLD_SIZE'"),
        ({}, ("127.0.0.1", 2, 0), "must be HOST:PORT"),
        ({}, ("127.0.0.1:99999", 2, 1), "must be HOST:PORT"),
        ({}, ("127.0.0.1:5000", 2, 2), "less than 2"),
    ],
)
def test_bad_settings_are_named(joined, initialize, environment, settings, message):
    with pytest.raises(ValueError, match=message):
        joined(environment, *settings)
    initialize.assert_not_called()


def test_a_port_in_use_is_refused(joined):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"127.0.0.1:{server.getsockname()[1]}"
        with pytest.raises(ValueError, match="can't listen on"):
            joined({}, address, 2, 0)


def test_the_slurm_launcher_passes_its_arguments_whole(tmp_path):
    srun = tmp_path / "srun"
    srun.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    srun.chmod(0o755)
    command = ["sh", Path(__file__).parents[2] / "scripts/slurm_study.sh", "my s.toml", "--out=o"]
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    passed = subprocess.check_output(command, env={"PATH": path}, text=True).splitlines()
    assert passed[-5:] == ["jaxrank1", "study", "my s.toml", "--out=o", "--distributed"]
