from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from jaxrank1.tables.read import TableFile

EXAMPLES = Path(__file__).parents[2] / "examples"
WIDE = pd.read_csv(EXAMPLES / "hair_eye.csv", index_col=0).rename_axis(index="Eye", columns="Hair")
LONG = WIDE.stack().reset_index(name="Freq")
RECORDS = LONG.loc[LONG.index.repeat(LONG.Freq), ["Eye", "Hair"]].reset_index(drop=True)
CODED = LONG.assign(Eye=LONG.Eye.factorize()[0], Hair=LONG.Hair.factorize()[0])
NAMES = {"rows": "Eye", "cols": "Hair"}


def csv(frame, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n", **options})


MARGINS = pd.crosstab(RECORDS.Eye, RECORDS.Hair, margins=True).stack().reset_index(name="Freq")
BY_SEX = pd.concat(
    LONG.assign(Sex=sex, Freq=LONG.Freq * share)
    for sex, share in [("F", 0.75), ("M", 0.25), ("Total", 1)]
)
FORMS = {
    "long": (csv(LONG), "Freq"),
    "long with an index": (csv(LONG, index=True), "Freq"),
    "R write.table": (csv(LONG, index=True, index_label=False, sep=" ", quoting=2), "Freq"),
    "title and source": (f"Survey,1974\n\n{csv(LONG)}\nSource: Snee\n", "freq"),
    "total line": (csv(LONG) + "Total,,592\n", "Freq"),
    "margins": (csv(MARGINS), "Freq"),
    "totals in another column": (csv(BY_SEX), "Freq"),
    "records": (csv(RECORDS), None),
    "records with an index": (csv(RECORDS, index=True), None),
    "records with measurements": (csv(RECORDS.assign(id=range(592), age=[20, 31] * 296)), None),
    "records with blanks": (csv(RECORDS) + "Blue,\n,Red\nGreen\n", None),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms(read, form):
    text, count = FORMS[form]
    table = read(text, **NAMES, count=count)
    assert table.shape == (4, 4)
    assert np.array_equal(table.loc[WIDE.index, WIDE.columns], WIDE)
    assert (table.index.name, table.columns.name) == ("Eye", "Hair")
    assert ("3 of 595 lines" in read.notes) == (form == "records with blanks")


@pytest.mark.parametrize(
    "text",
    [
        *(text for text, _ in FORMS.values()),
        csv(CODED),
        csv(CODED, index=True),
        csv(CODED, header=False),
        csv(LONG.assign(Hair=CODED.Hair), index=True),
        csv(CODED.rename(columns={"Freq": "people"})),
        csv(LONG.assign(Hair=CODED.Hair)),
        csv(CODED.loc[CODED.index.repeat(CODED.Freq), ["Eye", "Hair"]]),
        csv(CODED.loc[CODED.index.repeat(CODED.Freq), ["Eye", "Hair"]].reset_index(), index=True),
        "Treated,Cured,people\n0,0,12\n0,1,5\n1,0,7\n1,1,30\n",
    ],
    ids=lambda text: str(len(text)),
)
def test_long_files_are_never_read_as_wide(read, text):
    with pytest.raises(ValueError, match=r"rows=NAME.*cols=NAME.*count=NAME"):
        read(text)


@pytest.mark.parametrize("name", ["Freq", "people"])
def test_forgotten_counts_are_asked_about(read, name):
    text = csv(LONG.rename(columns={"Freq": name}))
    with pytest.raises(ValueError, match=f'count="{name}".*count=1'):
        read(text, **NAMES)
    assert (read(text, **NAMES, count=1) == 1).all(axis=None)


def test_na_may_be_a_category(read):
    text = "Eye,Hair\nNA,a\nEU,a\nEU,b\nNA,b\nNA,b\n,a\n"
    with pytest.raises(ValueError, match=r"'NA' on line 2.*missing=\"drop\".*missing=\"keep\""):
        read(text, **NAMES)
    for missing, rows in [
        ("drop", ["EU"]),
        ("drop-blank", ["NA", "EU"]),
        ("keep", ["NA", "EU", ""]),
    ]:
        assert list(read(text, **NAMES, missing=missing).index) == rows


def test_merged_cells_are_not_taken_for_missing_values(read):
    with pytest.raises(ValueError, match="blank on line 3"):
        read("Eye,Hair,n\nBlue,a,1\n,b,2\nGreen,a,3\n,b,4\n", **NAMES, count="n")


def test_spellings(read):
    text = "Eye,Hair\nAA,x\nAa,x\naa,y\nAA,y\n"
    with pytest.raises(ValueError, match="both 'AA' and 'Aa'"):
        read(text, **NAMES)
    assert read(text, **NAMES, spellings="keep").to_numpy().tolist() == [[1, 1], [1, 0], [0, 1]]
    assert read(text, **NAMES, spellings="merge").to_numpy().tolist() == [[2, 2]]


def test_numeric_levels_stay_text_in_numeric_order(read):
    table = read("Eye,Hair\n10,x\n02,y\n1,x\n", **NAMES)
    assert list(table.index) == ["1", "02", "10"]


def test_groups_share_their_levels_and_may_be_empty(read):
    tables = read("g,Eye,Hair\nA,p,x\nA,q,y\nB,p,\nC,q,x\n", **NAMES, by="g")
    found = {group: table.to_numpy().tolist() for group, table in tables.items()}
    assert found == {"A": [[1, 0], [0, 1]], "B": [[0, 0], [0, 0]], "C": [[0, 0], [1, 0]]}


def test_any_number_of_factors():
    pytest.importorskip("clevercsv")
    path, factors = EXAMPLES / "ucb_admissions.csv", ["Dept", "Admit", "Gender"]
    table = TableFile(path, count="count").tabulate(factors)
    values, labels = table.values, table.labels
    assert labels.names == tuple(factors)
    expected = pd.read_csv(path).set_index(factors)["count"]
    assert labels.frame(values).stack().to_dict() == expected.to_dict()


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (csv(RECORDS.assign(id=range(592))), {"rows": "id", "cols": "Eye"}, "identifiers"),
        ("Eye,Hair\n" + "".join(f"a{i},b{i}\n" for i in range(5000)) * 2, NAMES, "5,000.*limit"),
        (csv(LONG), {"rows": "Eyes", "cols": "Hair"}, "no column 'Eyes'.*'Eye', 'Hair', 'Freq'"),
        (csv(LONG), {"rows": "Eye"}, "needs both"),
        (csv(LONG), {"rows": "Eye", "cols": "Eye"}, "named twice"),
        ("Eye,Eye,Hair\na,b,c\n", NAMES, "more than one column 'Eye'"),
        (csv(LONG).replace("119", "-1"), {**NAMES, "count": "Freq"}, "line 3.* is -1"),
        (csv(LONG) + "Total,,600\n", {**NAMES, "count": "Freq"}, "line 18.*not the sum"),
        (csv(RECORDS) * 2, NAMES, "header comes again on line 594"),
        ("Eye,Hair\na,b\nc,d,e\na,d\n", NAMES, "3 cells on line 3"),
        ('Eye,Hair\na,b\nc,"d\na,d\nc,b\n', NAMES, "quote"),
    ],
    ids=range(11),
)
def test_faults_are_named(read, text, options, message):
    with pytest.raises(ValueError, match=message):
        read(text, **options)
