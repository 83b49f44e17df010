import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jaxrank1.tables import read as reading

ROOT = Path(__file__).parents[2]
WIDE = pd.read_csv(ROOT / "examples/hair_eye.csv", index_col=0).rename_axis("Eye")
LONG = WIDE.rename_axis(columns="Hair").stack().reset_index(name="Freq")
NAMES = {"rows": "Eye", "cols": "Hair", "count": "Freq"}


def test_workbooks(read, tmp_path):
    pytest.importorskip("openpyxl")
    pytest.importorskip("python_calamine")
    with pd.ExcelWriter(tmp_path / "book.XLSX", engine="openpyxl") as book:
        pd.DataFrame({"Read me": ["From Snee"]}).to_excel(book, sheet_name="About", index=False)
        WIDE.to_excel(book, sheet_name="wide", startrow=2, startcol=1)
    assert read(None, "book.XLSX").equals(WIDE)

    with pd.ExcelWriter(tmp_path / "two.xlsx") as book:
        WIDE.to_excel(book, sheet_name="wide")
        LONG.to_excel(book, sheet_name="long")
    with pytest.raises(ValueError, match=r"'wide', 'long'.*sheet=NAME"):
        read(None, "two.xlsx")
    assert read(None, "two.xlsx", sheet="long", **NAMES).equals(WIDE)
    with pytest.raises(ValueError, match="Cannot read the workbook"):
        read("not a workbook", "broken.xlsx")


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (WIDE, {}),
        (WIDE.reset_index(), {}),
        (WIDE.rename_axis(None), {}),
        (pd.DataFrame(WIDE.to_numpy()).rename(columns=str), {}),
        (LONG, NAMES),
        (LONG.astype({"Eye": "category", "Freq": "Int64"}), NAMES),
        (LONG.set_index(["Eye", "Hair"]), NAMES),
    ],
)
def test_parquet(read, frame, options):
    assert np.array_equal(read(frame.to_parquet(), "table.parquet", **options), WIDE)


@pytest.mark.parametrize("frame", [LONG, LONG.set_index(["Eye", "Hair"]), LONG.iloc[::2]])
def test_long_parquet_needs_names(read, frame):
    with pytest.raises(ValueError, match="rows=NAME"):
        read(frame.to_parquet(), "table.parquet")


def test_arrays(read, tmp_path):
    stack = np.arange(24).reshape(2, 3, 4)
    np.save(tmp_path / "stack.npy", stack)
    assert np.array_equal(read(None, "stack.npy"), stack)
    np.save(tmp_path / "totals.npy", [[9, 2, 11], [3, 7, 10], [12, 9, 21]])
    with pytest.raises(ValueError, match="look like totals"):
        read(None, "totals.npy")
    np.save(tmp_path / "objects.npy", np.array([[{}]]), allow_pickle=True)
    for name, content in [("objects.npy", None), ("text.npy", "1,2\n3,4\n")]:
        with pytest.raises(ValueError, match="NumPy array of numbers"):
            read(content, name)


def test_large_files_are_refused(read, monkeypatch):
    monkeypatch.setattr(reading, "MAX_BYTES", 10**6)
    with pytest.raises(ValueError, match="limit of 1 MB"):
        read("1,2\n" * 300_000)


def test_real_tables_are_read_as_they_are(read):
    for path in [*ROOT.glob("examples/*.csv"), *ROOT.parent.glob("shared/tables/*.csv")]:
        header, *lines = csv.reader(path.read_text().splitlines())
        if not header[0]:
            table = read(path.read_bytes())
            assert table.to_numpy().tolist() == [list(map(int, line[1:])) for line in lines], path
            assert list(table.columns) == header[1:]
            assert not read.notes
