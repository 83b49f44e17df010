"""How a process joins a cluster. JAX's detection probes the network, so here it is a mock."""

import os
import socket
import subprocess
from pathlib import Path
from unittest import mock

import jax
import pytest

from jaxrank1 import run_study
from jaxrank1.study import hosts

STUDY = {"seed": 1, "scenario": {"name": "a", "table": [[9, 2, 1], [3, 8, 2], [1, 4, 7]]}}
STUDY["replicates"] = 10


@pytest.fixture(autouse=True)
def mocks(monkeypatch):
    monkeypatch.delenv("JAX_COORDINATOR_ADDRESS", raising=False)
    monkeypatch.delenv("JAX_LOCAL_DEVICE_IDS", raising=False)
    detection = hosts.clusters.ClusterEnv, "auto_detect_unset_distributed_params"
    with (
        mock.patch.object(*detection, autospec=True, return_value=(None,) * 4) as detect,
        mock.patch.object(jax.distributed, "initialize", autospec=True) as initialize,
        mock.patch.object(jax.config, "update"),
    ):
        yield detect, initialize


def test_without_the_flag_nothing_connects(out, mocks, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv("JAX_COORDINATOR_ADDRESS", "127.0.0.1:1")
    run_study(STUDY, out)
    with pytest.raises(ValueError, match="no effect without"):
        run_study(STUDY, out, num_processes=2)
    for function in mocks:
        function.assert_not_called()


def test_a_detected_address_is_also_the_one_to_listen_on(mocks):
    detect, initialize = mocks
    detect.return_value = "node07:61447", 8, 5, [1]
    hosts.Cluster().join()
    initialize.assert_called_once_with(
        coordinator_address="node07:61447",
        coordinator_bind_address="node07:61447",
        num_processes=8,
        process_id=5,
        local_device_ids=[1],
        cluster_detection_method="deactivate",
    )


def test_explicit_settings_need_no_detection(mocks):
    detect, initialize = mocks
    hosts.Cluster("127.0.0.1:5000", 2, 1).join()
    detect.assert_not_called()
    assert initialize.call_args.kwargs["cluster_detection_method"] == "deactivate"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ((), "No Slurm, Open MPI or TPU pod"),
        (("127.0.0.1", 2, 0), "must be HOST:PORT"),
        (("127.0.0.1:99999", 2, 0), "must be HOST:PORT"),
        (("127.0.0.1:5000", 2, 2), "less than 2"),
    ],
)
def test_bad_settings_are_named(mocks, settings, message):
    with pytest.raises(ValueError, match=message):
        hosts.Cluster(*settings).join()
    mocks[1].assert_not_called()


def test_a_port_in_use_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as server:
        cluster = hosts.Cluster(f"127.0.0.1:{server.getsockname()[1]}", 2, 0)
        with pytest.raises(ValueError, match="can't listen on"):
            cluster.join()


def test_the_slurm_launcher_passes_its_arguments_whole(tmp_path):
    srun = tmp_path / "srun"
    srun.write_text('#!/bin/sh\nprintf "%s\\n" "$@"\n')
    srun.chmod(0o755)
    command = ["sh", Path(__file__).parents[2] / "scripts/slurm_study.sh", "my s.toml", "--out=o"]
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    passed = subprocess.check_output(command, env={"PATH": path}, text=True).splitlines()
    assert passed[-5:] == ["jaxrank1", "study", "my s.toml", "--out=o", "--distributed"]
