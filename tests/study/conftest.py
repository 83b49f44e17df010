import pytest


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def snapshot():
    """Every file's bytes and time, to show that a folder was left untouched."""
    return lambda folder: {
        path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()
    }
