import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from jaxrank1 import read_table
from jaxrank1.messages import TableNote
from jaxrank1.tables.intake import Assorted, intake, sample_sizes
from tests.oracles import EXAMPLES
from tests.tables.forms import BARE, CODED_RECORDS, LONG, NAMES, RECORDS, WIDE, assert_hair_eye

RNG = np.random.default_rng(0)
PEOPLE = pd.DataFrame({name: RNG.choice(list("abc"), 200) for name in "xyz"})
TABLE = pd.crosstab(PEOPLE.x, PEOPLE.y)
CODED = pd.crosstab(CODED_RECORDS.Eye, RECORDS.Hair)[WIDE.columns]


def parts(tables, **options):
    table = intake(tables, **options)
    return table.values, table.labels


def as_frame(tables, **options):
    values, labels = parts(tables, **options)
    return labels.frame(values)


def test_labels_come_back():
    for table in (TABLE, pd.crosstab([PEOPLE.x, PEOPLE.z], PEOPLE.y), TABLE.astype("Int64")):
        values, labels = parts(table)
        pd.testing.assert_frame_equal(labels.frame(values), table.astype(float))
        assert labels.series(values.sum(0), 1).to_dict() == table.sum().to_dict()


def test_arrays_and_plain_files_import_nothing_slow():
    code = (
        "import sys, numpy; from jaxrank1.tables.intake import intake; table = numpy.eye(2)\n"
        "assert intake(table).values is table and intake([[1, 2]]).labels is None\n"
        "from jaxrank1.tables.read import TableFile\n"
        f"assert TableFile({str(EXAMPLES / 'hair_eye.csv')!r}).read().values.sum() == 592\n"
        "assert not {'pandas', 'pyarrow', 'chardet', 'clevercsv'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("options", [{}, {"margins_name": "Total"}, {"normalize": "all"}])
def test_margins_are_left_out(options):
    with pytest.warns(TableNote, match="totals were left out"):
        values, labels = parts(pd.crosstab(PEOPLE.x, PEOPLE.y, margins=True, **options))
    assert np.allclose(values / values.sum(), TABLE / 200)
    assert labels.texts(0) == labels.texts(1) == list("abc")


def test_margins_of_a_multiindex_are_left_out():
    with pytest.warns(TableNote):
        values, _ = parts(pd.crosstab([PEOPLE.x, PEOPLE.z], PEOPLE.y, margins=True))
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
    assert np.array_equal(parts(table)[0], table)


def test_few_random_tables_are_questioned():
    rng = np.random.default_rng(1)
    questioned = 0
    for _ in range(1000):
        try:
            parts(pd.DataFrame(rng.poisson(rng.choice([1, 5, 30]), rng.integers(2, 6, 2))))
        except ValueError:
            questioned += 1
    assert questioned <= 5


def test_a_table_that_was_read_is_not_questioned_again(read):
    table = read(",a,b,c\nx,9,2,11\ny,3,7,10\nz,12,9,21\n", totals="keep")
    assert parts(table)[0].shape == parts(table.T)[0].shape == (3, 3)
    with pytest.raises(ValueError, match="like totals"):
        parts(table.assign(extra=table.sum(axis=1)))


def test_faults_are_named():
    with pytest.raises(ValueError, match="row 'b', column 'c' is blank"):
        parts(TABLE.astype("Int64").mask(np.outer([0, 1, 0], [0, 0, 1]) > 0))
    with pytest.raises(ValueError, match="row '1', column 'b' holds 'few'"):
        parts(pd.DataFrame({"a": [3, 4], "b": [1, "few"]}))
    with pytest.raises(ValueError, match="found no totals"):
        parts(TABLE, totals="drop")


def test_invalid_cells_can_be_left_to_the_caller():
    assert np.isnan(parts(TABLE.mask(np.eye(3) > 0), invalid="nan")[0]).sum() == 3


@pytest.mark.parametrize(
    "table",
    [
        WIDE.reset_index(),
        BARE.reset_index(names="Unnamed: 0"),
        BARE.astype(str),
        LONG.groupby(["Eye", "Hair"])[["Freq"]].sum(),
        RECORDS.value_counts(),
        [WIDE.iloc[0], WIDE.iloc[1, ::-1], WIDE.iloc[2], WIDE.iloc[3]],
    ],
    ids=range(6),
)
def test_frames_with_one_reading(table):
    assert_hair_eye(as_frame(table))


@pytest.mark.parametrize(
    "table",
    [
        CODED,
        CODED.rename_axis(index=None, columns=None),
        CODED.rename_axis(index="Unnamed: 0", columns=None).reset_index(),
        pd.crosstab(CODED_RECORDS.Eye, CODED_RECORDS.Hair).reset_index(),
    ],
    ids=range(4),
)
def test_numeric_labels_with_one_reading(table):
    values, labels = parts(table)
    assert (values.tolist(), list(labels.levels[0])) == (WIDE.to_numpy().tolist(), [1, 2, 3, 4])


CELLS = CODED_RECORDS.value_counts().reset_index()


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (CODED_RECORDS, NAMES),
        (CODED_RECORDS.sample(frac=1, random_state=0), NAMES),
        (CODED_RECORDS.set_axis(pd.RangeIndex(592, name="id")), NAMES),
        (CODED_RECORDS.astype("category"), NAMES),
        (CODED_RECORDS.set_axis([0, 1], axis=1), {"rows": 0, "cols": 1}),
        (CELLS, {**NAMES, "count": "count"}),
        (CELLS.set_index("Eye"), {**NAMES, "count": "count"}),
        (CELLS.rename(columns={"count": "x"}).sort_values("Hair"), {**NAMES, "count": "x"}),
        (CELLS.assign(p=0.5).set_index(["Eye", "Hair"]), {**NAMES, "count": "count"}),
        (CODED.reset_index(), {"labels": "both"}),
        (CODED.reset_index().iloc[[0, 1, 2, 3]], {"labels": "both"}),
        (BARE.reset_index(drop=True), {"labels": "cols"}),
    ],
    ids=range(12),
)
def test_frames_with_two_readings_are_asked_about(frame, options):
    with pytest.raises(ValueError, match=r"rows=NAME.*options of read_table"):
        intake(frame)
    assert np.array_equal(as_frame(read_table(frame, **options)), WIDE)


def test_counts_that_another_reader_took_for_a_header():
    for labelled in (True, False):
        with pytest.raises(ValueError, match="taken for a header"):
            intake(pd.read_csv(io.StringIO(BARE.to_csv(header=False, index=labelled))))


def test_one_column_is_no_table():
    with pytest.raises(ValueError, match="one column of counts"):
        intake(LONG.groupby("Eye")[["Freq"]].sum())


def test_proportions_within_rows_are_asked_about():
    shares = pd.crosstab(RECORDS.Eye, RECORDS.Hair, normalize="index")
    with pytest.raises(ValueError, match=r'row totals are lost.*unit="shares"'):
        intake(shares)
    assert np.array_equal(as_frame(read_table(shares, unit="shares")), shares)


def test_thousands_that_another_reader_took_for_fractions():
    with pytest.raises(ValueError, match=r"1\.428.*thousands"):
        intake((12 * BARE).map(lambda n: n / 1000 if n > 999 else n))


def test_three_levels_need_a_model_or_a_batch():
    counts = PEOPLE.value_counts().sort_index()
    with pytest.raises(ValueError, match=r"3 levels.*solve_multiway.*by=NAME"):
        intake(counts)
    assert parts(counts, multiway=True)[0].ravel().tolist() == counts.tolist()
    batch = read_table(counts, rows="y", cols="z", by="x")
    assert np.array_equal(batch["b"], counts["b"].unstack())


def test_polars():
    pl = pytest.importorskip("polars")
    people = pl.from_pandas(RECORDS)
    cells = people.group_by("Eye", "Hair").len()
    assert_hair_eye(as_frame(cells.pivot("Hair", index="Eye", values="len")))
    assert_hair_eye(read_table(cells, **NAMES, count="len"))
    assert_hair_eye(read_table(people.lazy().cast(pl.Categorical), **NAMES))
    order = ["Green", "Hazel", "Blue", "Brown"]
    assert list(read_table(people.cast({"Eye": pl.Enum(order)}), **NAMES).index) == order

    coded = pl.from_pandas(CODED_RECORDS).group_by("Eye", "Hair").len().sort("len")
    with pytest.raises(ValueError, match="rows=NAME"):
        intake(coded)
    table = as_frame(coded.pivot("Hair", index="Eye", values="len"))
    assert np.array_equal(table.loc[[1, 2, 3, 4], list("1234")], WIDE)


def test_arrow():
    assert_hair_eye(as_frame(pa.table(WIDE.reset_index().to_dict("list"))))
    assert_hair_eye(read_table(pa.RecordBatch.from_pandas(RECORDS), **NAMES))


def test_xarray():
    xr = pytest.importorskip("xarray")
    table = xr.DataArray(pd.crosstab(RECORDS.Eye, RECORDS.Hair, margins=True))
    with pytest.warns(TableNote, match="row 'All'"):
        assert_hair_eye(as_frame(table))
    with pytest.warns(TableNote, match="'Eye' level 'All'"):
        values, labels = parts(table.expand_dims(wave=3))
    assert (values.shape, labels.names) == ((3, 4, 4), ("wave", "Eye", "Hair"))


def test_scipy():
    from scipy import sparse
    from scipy.stats.contingency import crosstab

    for stored in (False, True):
        assert_hair_eye(as_frame(crosstab(RECORDS.Eye, RECORDS.Hair, sparse=stored)))
    assert np.array_equal(parts([sparse.csr_array(WIDE.to_numpy())])[0], [WIDE])
    assert parts(sparse.coo_array(([5, -2, 1], ([0, 0, 1], [0, 0, 1]))))[0][0, 0] == -2
    with pytest.raises(ValueError, match="past the limit"):
        intake(sparse.coo_array((10**6, 10**6)))
    with pytest.raises(ValueError, match="crosses 3 variables"):
        intake(crosstab(*PEOPLE.to_numpy().T))


def test_masked_cells_are_never_read():
    table = np.ma.masked_equal([[1, 2], [3, 4]], 3)
    for tables in (table, list(table), [table], [[table]], {"a": table}, [list(table)]):
        assert np.isnan(parts(tables)[0]).ravel().tolist() == [False, False, True, False]


@pytest.mark.parametrize(
    "other", [WIDE.iloc[::-1, [2, 0, 3, 1]], WIDE.T, BARE.T, WIDE.rename(str.upper)], ids=range(4)
)
def test_tables_are_stacked_by_label(other):
    stack = as_frame({"one": WIDE, "two": 2 * other})
    assert_hair_eye(stack.loc["two"] / 2)
    assert np.array_equal(parts([WIDE, other])[0], [WIDE, WIDE])


def test_the_names_of_the_axes_show_that_a_square_table_is_transposed():
    assert np.array_equal(parts([TABLE, TABLE.T])[0], [TABLE, TABLE])


@pytest.mark.parametrize(
    "other", [WIDE[:3], WIDE.rename({"Blue": "Grey"}), WIDE.to_numpy()], ids=range(3)
)
def test_unlike_tables_keep_their_keys_and_labels(other):
    found = intake({"one": WIDE, 2: other})
    assert (type(found), found.keys) == (Assorted, ["one", 2])
    assert found.tables[0].labels.texts(0) == list(WIDE.index)
    assert np.array_equal(found.tables[1].values, other)


def test_lists_and_dicts_of_arrays():
    values, labels = parts({"a": [[1, 2], [3, 4]], "b": np.eye(2)})
    assert (values.shape, labels.texts(0)) == ((2, 2, 2), ["a", "b"])
    assert intake([]).tables == intake({}).tables == []
    assert [t.values.shape for t in intake([[[1, 2]], np.eye(3)]).tables] == [(1, 2), (3, 3)]
    for tables, message in [
        ([[1, 2], [3]], "same length"),
        ([np.eye(2), [[1, 2], [3]]], "Table 1: .*same length"),
        ([[1, "2"], [3, 4]], "real numbers"),
        ([[1, None], [3, 4]], "real numbers"),
    ]:
        with pytest.raises(ValueError, match=message):
            intake(tables)


def test_sample_sizes():
    assert sample_sizes(intake([WIDE, WIDE / 7 * 14]), 2).tolist() == [592, 1184]
    with pytest.raises(ValueError, match="n=NUMBER"):
        sample_sizes(intake(WIDE / 592), 2)
