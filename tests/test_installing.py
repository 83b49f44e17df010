"""`scripts/run`, in a copy of the project, with stand-ins for old Pythons and for pip."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# It claims a version, and makes an environment in which pip only leaves a mark.
PYTHON = """#!{real}
import os, pathlib, sys
sys.version_info = {version}
if sys.argv[1] == "-c":
    exec(sys.argv[2])
elif sys.argv[1] == "--version":
    print("Python %d.%d.%d" % sys.version_info)
else:
    import shutil
    venv = pathlib.Path(sys.argv[-1])
    if "--clear" in sys.argv:
        shutil.rmtree(venv, ignore_errors=True)
    (venv / "bin").mkdir(parents=True)
    os.symlink(sys.argv[0], venv / "bin/python")
    (venv / "bin/pip").write_text('#!/bin/sh\\necho installed >> "$0.log"\\n')
    (venv / "bin/pip").chmod(0o755)
"""


@pytest.fixture
def project(tmp_path):
    (tmp_path / "scripts").mkdir()
    for name in ("scripts/run", "pyproject.toml"):
        shutil.copy2(ROOT / name, tmp_path / name)
    for name, version in {"old": (3, 9, 2), "new": (3, 11, 0)}.items():
        (tmp_path / name).write_text(PYTHON.format(real=sys.executable, version=version))
        (tmp_path / name).chmod(0o755)
    return tmp_path


def run(project, python):
    environment = os.environ | {"PYTHON": str(project / python)}
    command = [project / "scripts/run", "python", "--version"]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize(("python", "found"), [("old", "Python 3.9.2"), ("absent", "not a Python")])
def test_an_unfit_python_is_named_and_leaves_nothing(project, python, found):
    result = run(project, python)
    assert result.returncode == 1
    assert f"needs Python 3.11 or later, but {project / python} is {found}" in result.stderr
    assert not (project / ".venv").exists()


def test_an_environment_that_an_old_python_left_is_made_again_once(project):
    subprocess.run([project / "old", "-m", "venv", project / ".venv"], check=True)
    assert run(project, "new").stdout == run(project, "old").stdout == "Python 3.11.0\n"
    assert (project / ".venv/bin/pip.log").read_text() == "installed\n"
