"""Files that once gave a wrong π, each with the right one. Other tests cover their kinds."""

import pytest

from jaxrank1 import solve
from jaxrank1.tables.intake import intake, sample_sizes
from tests.oracles import EXAMPLES, HAIR_EYE_PI, true_pi

FOLDER = EXAMPLES.parents[1] / "shared/inputs/misread"
NAMES = {"rows": "eye", "cols": "hair"}
DOSES = {"rows": "dose", "cols": "outcome"}


@pytest.fixture
def load(read):
    if not FOLDER.is_dir():
        pytest.skip("The shared inputs are absent.")
    return lambda name, **options: read((FOLDER / name).read_bytes(), name, **options)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("count_and_percent_columns.csv", {}),
        ("base_column.csv", {"totals": "drop"}),
        ("subtotals.csv", {}),
        ("site_codes.csv", {"labels": "both"}),
        ("long_with_all.csv", {**NAMES, "count": "count"}),
        ("merged_records.xlsx", NAMES),
        ("hidden_sheet.xlsx", {}),
        ("markdown.md", {}),
        ("count_and_percent_cells.csv", {}),
        ("records.csv.gz", NAMES),
        ("records.dta", NAMES),
        ("records.sav", NAMES),
    ],
)
def test_hair_and_eye(load, name, options):
    table = load(name, **options)
    assert true_pi(table.to_numpy()) == pytest.approx(HAIR_EYE_PI)
    assert sample_sizes(intake(table), 2) == 592
    assert {label.split()[0] for label in table} == {"Black", "Brown", "Red", "Blond"}


@pytest.mark.parametrize(
    ("name", "options", "pi"),
    [
        ("thousands_dots.csv", {"decimal": ","}, 0.704063),
        ("sparse_long.csv", {**DOSES, "count": "cases"}, 0.424658),
        ("side_by_side.csv", {"rows": "arm", "cols": "result", "count": "m"}, 0.666667),
        ("pounds_cp1252.csv", {}, 0.600026),
    ],
)
def test_other_tables(load, name, options, pi):
    assert true_pi(load(name, **options).to_numpy()) == pytest.approx(pi, abs=1e-6)


def test_the_diagonal_in_another_case(load):
    fit = solve(load("diagonal_other_case.csv"), free="diagonal")
    assert fit.pi == pytest.approx(0.931461, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("base_column.csv", {}, "'N' may be.* base.*drop.*keep"),
        ("site_codes.csv", {}, 'labels="both".*labels="cols"'),
        ("thousands_dots.csv", {}, r'decimal="\.".*decimal=","'),
        ("row_percentages.csv", {}, "row totals are lost"),
        ("sparse_long.csv", DOSES, 'count="cases".*count=1'),
        ("uncalculated_formula.xlsx", {}, "B2 that was never calculated"),
        ("error_row.xlsx", {}, "B5.*C5.*D5.*E5"),
    ],
)
def test_questions_and_faults(load, name, options, message):
    with pytest.raises(ValueError, match=message):
        load(name, **options)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("whole_percentages.csv", {}, "percentages.*n=NUMBER"),
        ("whole_weights.csv", {**NAMES, "count": "wt"}, 'weights.*unit="counts".*n=NUMBER'),
    ],
)
def test_no_sample_size(load, name, options, message):
    table = intake(load(name, **options))
    with pytest.raises(ValueError, match=message):
        sample_sizes(table, 2)
