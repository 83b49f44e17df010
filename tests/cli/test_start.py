import os
import subprocess
import sys

import numpy as np
import pytest

from tests.oracles import EXAMPLES

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cache's place is Linux's")


def test_programs_are_kept_in_the_users_cache_unless_that_is_refused(tmp_path):
    np.save(tmp_path / "table.npy", [[4, 1], [1, 4]])
    inherited = {key: x for key, x in os.environ.items() if "CACHE" not in key}
    settings = {"XDG_CACHE_HOME": str(tmp_path), "PYTHONPATH": str(EXAMPLES.parent)}

    def fit(*options):
        command = [sys.executable, "-m", "jaxrank1", *options, "fit", tmp_path / "table.npy"]
        done = subprocess.run(command, env=inherited | settings, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        assert "pi  = 0.625000" in done.stdout
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("jaxrank1/*-cache")}

    assert not fit("--no-cache")
    kept = fit()
    assert kept
    assert fit() == kept
