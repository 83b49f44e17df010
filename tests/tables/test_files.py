import bz2
import csv
import gzip
import lzma
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from jaxrank1.tables.files import formats
from tests.tables.forms import CODED_RECORDS, LONG, RECORDS, WIDE, assert_hair_eye
from tests.tables.forms import NAMES as FACTORS

ROOT = Path(__file__).parents[2]
NAMES = {**FACTORS, "count": "Freq"}


def test_workbooks(read, tmp_path):
    pytest.importorskip("openpyxl")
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
        (LONG.set_index(["Eye", "Hair"]), {}),
        (LONG.astype({"Eye": "category", "Freq": "Int64"}), NAMES),
        (LONG.set_index(["Eye", "Hair"]), NAMES),
    ],
)
def test_parquet(read, frame, options):
    assert np.array_equal(read(frame.to_parquet(), "table.parquet", **options), WIDE)


@pytest.mark.parametrize("frame", [LONG, LONG.iloc[::2]])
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
    monkeypatch.setattr(formats, "MAX_BYTES", 10**6)
    with pytest.raises(ValueError, match="limit of 1 MB"):
        read("1,2\n" * 300_000)
    with pytest.raises(ValueError, match="limit of 1 MB"):
        read(gzip.compress(b"1,2\n" * 300_000), "table.csv.gz")


def test_real_tables_are_read_as_they_are(read):
    for path in [*ROOT.glob("examples/*.csv"), *ROOT.parent.glob("shared/tables/*.csv")]:
        header, *lines = csv.reader(path.read_text().splitlines())
        if not header[0]:
            table = read(path.read_bytes())
            assert table.to_numpy().tolist() == [list(map(int, line[1:])) for line in lines], path
            assert list(table.columns) == header[1:]
            assert not read.notes


@pytest.fixture
def book(tmp_path):
    """Save a frame's lines as book.xlsx, after `change` has had the sheet."""
    openpyxl = pytest.importorskip("openpyxl")

    def save(frame, change):
        workbook = openpyxl.Workbook()
        for line in [list(frame), *frame.to_numpy().tolist()]:
            workbook.active.append(line)
        change(workbook.active)
        workbook.save(tmp_path / "book.xlsx")

    return save


def writing(**cells):
    return lambda sheet: [sheet.__setitem__(*cell) for cell in cells.items()]


def test_error_cells_are_named(read, book):
    book(WIDE.reset_index(), writing(**{f"{column}5": "#REF!" for column in "BCDE"}))
    with pytest.raises(ValueError, match=r"row 'Green'.*#REF! in B5.*#REF! in E5"):
        read(None, "book.xlsx")
    book(RECORDS, writing(B7="#VALUE!"))
    with pytest.raises(ValueError, match=r"'Hair'.*#VALUE! in B7"):
        read(None, "book.xlsx", **FACTORS)
    book(RECORDS.assign(note="x"), writing(C7="#DIV/0!"))
    assert_hair_eye(read(None, "book.xlsx", **FACTORS))


@pytest.mark.parametrize("stored", [b"<v />", b"<v>0</v>", b"<v>68</v>"])
def test_formulas_that_were_never_calculated(read, book, tmp_path, stored):
    book(WIDE.reset_index(), writing(B2="=60+8"))
    with (
        zipfile.ZipFile(tmp_path / "book.xlsx") as old,
        zipfile.ZipFile(tmp_path / "new.xlsx", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, re.sub(rb"(?<=</f>)<v ?/?>(</v>)?", stored, old.read(name)))
    if b"68" in stored:
        assert_hair_eye(read(None, "new.xlsx"))
    else:
        with pytest.raises(ValueError, match="formula in B2 that was never calculated"):
            read(None, "new.xlsx")


def test_totals_need_not_have_been_calculated(read, book):
    book(WIDE.reset_index(), writing(A6="Total", **{f"{c}6": f"=SUM({c}2:{c}5)" for c in "BCDE"}))
    assert_hair_eye(read(None, "book.xlsx"))


@pytest.mark.parametrize("records", [RECORDS, CODED_RECORDS], ids=["text", "codes"])
def test_merged_categories_hold_for_all_their_lines(read, book, records):
    ends = WIDE.sum(axis=1).cumsum() + 1
    ranges = [f"A{start + 1}:A{end}" for start, end in zip([1, *ends], ends, strict=False)]
    book(records, lambda sheet: list(map(sheet.merge_cells, ranges)))
    assert np.array_equal(read(None, "book.xlsx", **FACTORS), WIDE)


def test_a_merged_count_is_not_counted_twice(read, book):
    book(LONG, lambda sheet: sheet.merge_cells("C2:C3"))
    with pytest.raises(ValueError, match=r"line 3.*merged"):
        read(None, "book.xlsx", **NAMES)


def test_hidden_sheets_are_read_only_by_name(read, book):
    def hide_another(sheet):
        other = sheet.parent.copy_worksheet(sheet)
        other.title, other.sheet_state, other["B2"] = "old", "hidden", 1

    book(WIDE.reset_index(), hide_another)
    assert_hair_eye(read(None, "book.xlsx"))
    assert read(None, "book.xlsx", sheet="old").iloc[0, 0] == 1


def test_compressed_files(read, tmp_path):
    text = RECORDS.to_csv(index=False).encode()
    for suffix, module in {"gz": gzip, "bz2": bz2, "XZ": lzma}.items():
        assert_hair_eye(read(module.compress(text), f"records.csv.{suffix}", **FACTORS))
        with pytest.raises(ValueError, match="Cannot unpack"):
            read(module.compress(text)[:-9], f"cut.csv.{suffix}", **FACTORS)
    with zipfile.ZipFile(tmp_path / "one.zip", "w") as archive:
        archive.writestr("records.parquet", RECORDS.to_parquet())
    assert_hair_eye(read(None, "one.zip", **FACTORS))
    with pytest.raises(ValueError, match=r"binary data \(application/gzip\)"):
        read(gzip.compress(text), "records.csv", **FACTORS)


VALUE_LABELS = {
    "Eye": {**dict(enumerate(WIDE.index, 1)), -9: "Refused"},
    "Hair": dict(enumerate(WIDE.columns, 1)),
}
WITH_REFUSAL = pd.concat([CODED_RECORDS[::-1], pd.DataFrame({"Eye": [-9], "Hair": [1]})])


def test_spss_files_have_labels_in_order_and_declared_missing_values(read, tmp_path):
    declared = {"variable_value_labels": VALUE_LABELS, "missing_ranges": {"Eye": [-9]}}
    pyreadstat.write_sav(WITH_REFUSAL, tmp_path / "records.sav", **declared)
    assert read(None, "records.sav", **FACTORS).equals(WIDE)
    assert "1 of 593 lines" in read.notes
    with pytest.raises(ValueError, match="rows=NAME"):
        read(None, "records.sav")
    with pytest.raises(ValueError, match=r"Cannot read it as a \.sav file"):
        read("Eye,Hair\n", "text.sav", **FACTORS)


@pytest.mark.parametrize("code", [-9, "Refused"])
def test_stata_files(read, tmp_path, code):
    WITH_REFUSAL.to_stata(tmp_path / "records.dta", write_index=False, value_labels=VALUE_LABELS)
    with pytest.raises(ValueError, match="missing_codes"):
        read(None, "records.dta", **FACTORS)
    assert read(None, "records.dta", **FACTORS, missing_codes=code).equals(WIDE)


def test_sas_transport_files(read, tmp_path):
    pyreadstat.write_xport(LONG, tmp_path / "cells.xpt")
    assert read(None, "cells.xpt", **NAMES).equals(WIDE)
