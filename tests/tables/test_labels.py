import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from jaxrank1.messages import TableNote
from jaxrank1.tables.labels import split_labels

RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame({name: RNG.choice(list("abc"), 200) for name in "xyz"})
TABLE = pd.crosstab(PEOPLE.x, PEOPLE.y)


def test_labels_come_back():
    for table in (TABLE, pd.crosstab([PEOPLE.x, PEOPLE.z], PEOPLE.y), TABLE.astype("Int64")):
        values, labels = split_labels(table)
        pd.testing.assert_frame_equal(labels.frame(values), table.astype(float))
        assert labels.series(values.sum(0), 1).to_dict() == table.sum().to_dict()


def test_arrays_pass_through_without_pandas():
    code = (
        "import sys; from jaxrank1.tables.labels import split_labels; table = [[1, 2]]\n"
        "assert split_labels(table) == (table, None) and 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("options", [{}, {"margins_name": "Total"}, {"normalize": "all"}])
def test_margins_are_left_out(options):
    with pytest.warns(TableNote, match="totals were left out"):
        values, labels = split_labels(pd.crosstab(PEOPLE.x, PEOPLE.y, margins=True, **options))
    assert np.allclose(values / values.sum(), TABLE / 200)
    assert labels.texts(0) == labels.texts(1) == list("abc")


def test_margins_of_a_multiindex_are_left_out():
    with pytest.warns(TableNote):
        values, _ = split_labels(pd.crosstab([PEOPLE.x, PEOPLE.z], PEOPLE.y, margins=True))
    assert (values.shape, values.sum()) == ((9, 3), 200)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame([[1, 1], [1, 1]]),
        pd.DataFrame([[50, 50], [50, 50]]),
        pd.DataFrame([[1, 0], [0, 1], [1, 1]]),
        pd.DataFrame([[40, 30], [0, 0], [40, 30]]),
        pd.DataFrame([[0.1, 0.1], [0.1, 0.2], [0.3, 0.2]]),
        pd.DataFrame([[9, 2], [4, 4], [1, 8]], ["None", "Some", "All"]),
    ],
)
def test_innocent_tables_are_not_questioned(table):
    assert np.array_equal(split_labels(table)[0], table)


def test_few_random_tables_are_questioned():
    rng = np.random.default_rng(1)
    questioned = 0
    for _ in range(1000):
        try:
            split_labels(pd.DataFrame(rng.poisson(rng.choice([1, 5, 30]), rng.integers(2, 6, 2))))
        except ValueError:
            questioned += 1
    assert questioned <= 5


def test_a_table_that_was_read_is_not_questioned_again(read):
    table = read("9,2,11\n3,7,10\n12,9,21\n", totals="keep")
    assert split_labels(table)[0].shape == split_labels(table.T)[0].shape == (3, 3)
    with pytest.raises(ValueError, match="like totals"):
        split_labels(table.assign(extra=table.sum(axis=1)))


def test_faults_are_named():
    with pytest.raises(ValueError, match="row 'b', column 'c' is blank"):
        split_labels(TABLE.astype("Int64").mask(np.outer([0, 1, 0], [0, 0, 1]) > 0))
    with pytest.raises(ValueError, match="row '1', column 'a' holds 'few'"):
        split_labels(pd.DataFrame({"a": [1, "few"], "b": [3, 4]}))
    with pytest.raises(ValueError, match=r"Column 'x'.*set_index"):
        split_labels(TABLE.reset_index())
    with pytest.raises(ValueError, match="found no totals"):
        split_labels(TABLE, totals="drop")


def test_invalid_cells_can_be_left_to_the_caller():
    assert np.isnan(split_labels(TABLE.mask(np.eye(3) > 0), invalid="nan")[0]).sum() == 3


def test_several_frames():
    values, labels = split_labels({"one": TABLE, "two": 2 * TABLE})
    assert labels.frame(values).loc["two"].equals(2.0 * TABLE)
    with pytest.warns(TableNote):
        tables, labels = split_labels([TABLE[:2], pd.crosstab(PEOPLE.x, PEOPLE.y, margins=True)])
    assert ([table.shape for table in tables], labels) == ([(2, 3), (3, 3)], None)
