import warnings

import pytest

from jaxrank1 import read_table
from jaxrank1.messages import TableNote


@pytest.fixture
def read(tmp_path):
    """Write text or bytes to a file and read it. `read.notes` has what was said on the way."""

    def reader(content, name="table.csv", **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", TableNote)
            table = read_table(path, **options)
        reader.notes = " ".join(str(note.message) for note in caught)
        return table

    return reader
