import csv
import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from jaxrank1.cli import main
from jaxrank1.display import export
from jaxrank1.solver import solve as solving

EXAMPLES = Path(__file__).parents[2] / "examples"
WIDE = pd.read_csv(EXAMPLES / "hair_eye.csv", index_col=0)
LONG = WIDE.rename_axis(index="Eye", columns="Hair").stack().reset_index(name="Freq")
TOTALS = WIDE.assign(Total=WIDE.sum(axis=1)).T.assign(Total=lambda t: t.sum(axis=1)).T
FILES = {
    "bare.txt": WIDE.to_string(header=False, index=False),
    "percent_semicolon.csv": "\ufeff" + (WIDE / 5.92).round(8).to_csv(sep=";", decimal=","),
    "thousands.csv": WIDE.map(lambda n: f"{1000 * n:,}").to_csv(),
    "title_and_blank_rows.csv": f"Eye colour by hair colour,,,,\n,,,,\n{WIDE.to_csv()},,,,\n\n",
    "empty_row.csv": WIDE.to_csv() + "Grey,0,0,0,0\n",
    "long.csv": LONG.to_csv(index=False),
    "records.csv": LONG.loc[LONG.index.repeat(LONG.Freq), ["Eye", "Hair"]].to_csv(index=False),
    "totals.csv": TOTALS.to_csv(),
    "totals_unlabelled.csv": TOTALS.to_csv(header=False, index=False),
    "blank_cell.csv": WIDE.to_csv().replace(",17,", ",,"),
    "groups.csv": pd.concat([LONG.assign(g="=A"), LONG.assign(g="B", Freq=0)]).to_csv(index=False),
}
GROUPS = "groups.csv --rows Eye --cols Hair --count Freq --by g"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLES / "hair_eye.csv", tmp_path)
    for name, text in FILES.items():
        Path(name).write_bytes(text.encode())


def fit(arguments, **options):
    return CliRunner().invoke(main, ["fit", *arguments.split()], catch_exceptions=False, **options)


@pytest.mark.parametrize(
    "arguments",
    [
        "bare.txt",
        "percent_semicolon.csv",
        "thousands.csv",
        "title_and_blank_rows.csv",
        "empty_row.csv",
        "long.csv --rows Eye --cols Hair --count Freq",
        "records.csv --rows Eye --cols Hair",
        "totals.csv",
        "totals_unlabelled.csv --totals drop",
    ],
)
def test_forms_of_one_table(arguments):
    result = fit(f"{arguments} --json")
    assert result.exit_code == 0
    assert json.loads(result.stdout)["pi"] == pytest.approx(0.704063, abs=1e-6)
    assert ("totals were left out" in result.stderr) == arguments.startswith("totals")


@pytest.mark.parametrize(
    ("arguments", "parts"),
    [
        ("long.csv", ["--rows", "--cols", "--count", "'Eye', 'Hair', 'Freq'"]),
        ("records.csv", ["--rows", "--cols"]),
        ("long.csv --rows Eye --cols Hair", ["--count Freq", "--count 1"]),
        ("totals_unlabelled.csv", ["last row and the last col", "--totals drop", "--totals keep"]),
        ("blank_cell.csv", ["blank_cell.csv", "row 'Blue', column 'Red'"]),
        ("absent.csv", ["absent.csv", "No such file"]),
        ("hair_eye.csv --out fit.txt", [".csv, .json, .parquet"]),
        ("hair_eye.csv --out nowhere/fit.csv", ["no folder"]),
    ],
)
def test_errors(arguments, parts):
    result = fit(arguments)
    assert (result.exit_code, result.stdout) == (1, "")
    assert all(part in result.stderr for part in parts), result.stderr


def test_report_from_standard_input():
    result = fit("-", input=WIDE.to_csv())
    assert (result.exit_code, result.stderr) == (0, "")
    assert "pi* = 0.295937" in result.stdout
    assert ["Blue", "0", "0", "0", "89.1<"] in [line.split() for line in result.stdout.split("\n")]


def test_labels_that_the_terminal_cannot_show():
    runner = CliRunner(charset="latin-1")
    result = runner.invoke(main, ["fit", "-"], input=WIDE.rename({"Blue": "青"}).to_csv().encode())
    assert "\\u9752" in result.stdout


def test_json_has_the_fits_fields():
    fields = json.loads(fit("hair_eye.csv --json").stdout)
    assert fields["certified"] is True
    assert fields["pi"] + fields["pi_star"] == pytest.approx(1)
    assert np.allclose(np.outer(fields["r"], fields["s"]) * fields["pi"] * 592, fields["model"])
    assert np.allclose(np.add(fields["model"], fields["residual"]), WIDE)
    assert fields["labels"] == {"rows": list(WIDE.index), "cols": list(WIDE.columns)}


def test_an_empty_group_does_not_stop_the_others():
    result = fit(f"{GROUPS} --json --out fit.csv")
    assert "NaN" not in result.stdout
    assert json.loads(result.stdout)["pi"] == [pytest.approx(0.704063, abs=1e-6), None]
    assert "no pi: 'B'" in result.stderr
    saved = list(csv.DictReader(Path("fit.csv").read_text().splitlines()))
    assert [(line["group"], line["pi"][:5]) for line in saved] == [("'=A", "0.704"), ("B", "")]


def test_an_interrupted_search_reports_its_bracket(monkeypatch):
    solve = solving.solve

    def interrupted(tables, **options):
        so_far = dataclasses.replace(solve(tables), certified=False, upper_bound=0.75)
        raise solving.Interrupted(so_far)

    monkeypatch.setattr(solving, "solve", interrupted)
    result = fit("hair_eye.csv")
    assert result.exit_code == 130
    assert "to 0.750000" in result.stdout


def test_a_stack():
    np.save("stack.npy", [WIDE, -WIDE, np.ones((4, 4))])
    assert "Table 1 has a negative cell" in fit("stack.npy").stderr
    assert "Tables: 3" in fit("stack.npy --invalid nan --out fit.parquet").stdout
    saved = pd.read_parquet("fit.parquet")
    np.testing.assert_allclose(saved.pi, [0.704063, np.nan, 1], atol=1e-6)


@pytest.mark.parametrize(("name", "read"), [("a.csv", pd.read_csv), ("a.parquet", pd.read_parquet)])
def test_saved_cells(name, read):
    assert fit(f"hair_eye.csv --out {name}").exit_code == 0
    saved = read(name)
    assert saved[["row", "col", "count"]].to_numpy().tolist() == LONG.to_numpy().tolist()
    assert np.allclose(saved.model + saved.residual, LONG.Freq)
    assert np.allclose(saved.model, saved.pi * saved.r * saved.s * 592)


def test_saved_json_and_plot():
    pytest.importorskip("matplotlib")
    result = fit("hair_eye.csv --json --out fit.json --plot fit.svg")
    assert Path("fit.json").read_text() == result.stdout
    assert "Hazel" in Path("fit.svg").read_text()


def test_the_input_is_never_overwritten():
    Path("link.csv").symlink_to("hair_eye.csv")
    for name in ("hair_eye.csv", "./link.csv"):
        assert "that is the input" in fit(f"hair_eye.csv --out {name}").stderr
    assert Path("hair_eye.csv").read_bytes() == (EXAMPLES / "hair_eye.csv").read_bytes()


def test_a_failed_write_leaves_the_old_file(monkeypatch):
    def fail(path, columns):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(export, "_write_csv", fail)
    Path("fit.csv").write_text("old")
    before = set(Path().iterdir())
    result = fit("hair_eye.csv --out fit.csv")
    assert result.exit_code == 1
    assert "fit.csv: No space left" in result.stderr
    assert (Path("fit.csv").read_text(), set(Path().iterdir())) == ("old", before)


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [(["--help"], {"jax", "pandas"}), (["fit", "hair_eye.csv"], {"pandas", "matplotlib"})],
)
def test_start_up_is_lean(arguments, unwanted, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(EXAMPLES.parent))
    command = [sys.executable, "-X", "importtime", "-m", "jaxrank1", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rsplit("|", 1)[-1].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & unwanted
