import numpy as np
import pandas as pd
import pytest

from jaxrank1 import read_table
from jaxrank1.messages import TableNote
from jaxrank1.tables.files import text as text_files
from jaxrank1.tables.intake import intake, sample_sizes
from jaxrank1.tables.read import TableFile
from tests.oracles import EXAMPLES
from tests.tables.forms import CODED_RECORDS, LONG, NAMES, RECORDS, WIDE, assert_hair_eye, csv

CODED = LONG.assign(Eye=LONG.Eye.factorize()[0], Hair=LONG.Hair.factorize()[0])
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
        "0,0,12\n0,1,5\n1,0,7\n1,1,30\n",
        "g,dose,x\na,1,5\nb,2,7\nc,3,9\na,2,4\n",
        csv(CODED_RECORDS.rename("p{}".format), index=True),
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


def test_markup_is_a_spelling(read):
    text = csv(RECORDS).replace("Blue", "**Blue**", 1).replace("Red", "<b>Red</b>&nbsp;", 1)
    assert np.array_equal(read(text, **NAMES, spellings="merge"), WIDE)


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


@pytest.mark.parametrize("form", FORMS)
def test_large_files_are_read_as_small_ones_are(read, monkeypatch, form):
    text, count = FORMS[form]
    small, notes = read(text, **NAMES, count=count), read.notes
    monkeypatch.setattr(text_files, "_BULK", 10)
    monkeypatch.setattr(text_files, "_TOP_LINES", 5)
    assert read(text, **NAMES, count=count).equals(small)
    assert read.notes == notes


def test_a_large_file_with_everyday_flaws(read):
    lines = csv(RECORDS.assign(w=0.25)).split("\n", 1)[1] * 100
    text = f"Title\n\nEye,Hair,w\n{lines}\n,,\n{lines.replace('Blue', ' Blue ')}Source: Snee,,\n"
    assert len(text) > text_files._BULK
    assert_hair_eye(read(text.replace("\n", "\r\n").encode("utf-16"), **NAMES, count="w") / 50)
    assert_hair_eye(read(text, **NAMES, count="w") / 50)
    assert read.notes == "Left out as text below the table: line 118,406 ('Source: Snee')."
    assert_hair_eye(read(text.replace("Snee,,", "Snee"), **NAMES, count="w") / 50)
    with pytest.raises(ValueError, match="quote"):
        read(text.replace(" Blue ", '"Blue', 2), **NAMES, count="w")


@pytest.mark.parametrize(
    ("name", "asked"), [("All", False), ("Overall", False), ("Persons", True), ("", True)]
)
@pytest.mark.parametrize("place", [0, 1, 2])
def test_pooled_levels_in_another_column_are_not_counted_twice(read, name, asked, place):
    parts = [LONG.assign(Sex="M", Freq=LONG.Freq // 3), LONG.assign(Sex="F")]
    parts[1]["Freq"] -= parts[0].Freq
    parts.insert(place, LONG.assign(Sex=name))
    text, options = csv(pd.concat(parts)), {**NAMES, "count": "Freq"}
    if asked:
        with pytest.raises(ValueError, match=r'Sex.*totals="drop".*totals="keep"'):
            read(text, **options)
    assert_hair_eye(read(text, **options, totals="drop" if asked else None))
    assert_hair_eye(read(text, **options, totals="keep") / 2)


def test_margins_in_two_other_columns(read):
    shares = {"a": 1, "b": 2, "All": 3}
    parts = [
        LONG.assign(u=u, v=v, Freq=LONG.Freq * x * y)
        for u, x in shares.items()
        for v, y in shares.items()
    ]
    assert_hair_eye(read(csv(pd.concat(parts)), **NAMES, count="Freq") / 9)


@pytest.mark.parametrize("name", ["cases", "patients"])
def test_a_sparse_file_of_cells_is_asked_about(read, name):
    text = f"Eye,Hair,{name}\na,x,14\nb,y,22\nc,z,31\na,y,6\n"
    with pytest.raises(ValueError, match=f'count="{name}".*count=1'):
        read(text, **NAMES)
    assert read(text, **NAMES, count=name).to_numpy().sum() == 73


def test_a_shorter_table_beside_a_longer_one(read):
    short = pd.DataFrame({"arm": list("aabb"), "result": list("ynyn"), "m": list("3982")})
    table = read(csv(LONG.join(short)), rows="arm", cols="result", count="m")
    assert table.to_numpy().tolist() == [[3, 9], [8, 2]]


@pytest.mark.parametrize("name", ["wt", "final_weight", "expansion"])
def test_sampling_weights_give_no_sample_size(read, name):
    people = RECORDS.assign(id=range(592), **{name: np.arange(592) % 37 * 100 + 900})
    table = read(csv(people), **NAMES, count=name)
    assert table.to_numpy().sum() == people[name].sum()
    for weighted in (table, table.iloc[:3], {"one": table}):
        with pytest.raises(ValueError, match=r'sampling weights.*unit="counts".*n=NUMBER'):
            sample_sizes(intake(weighted), 2)
    counts = read(csv(people), **NAMES, count=name, unit="counts")
    assert sample_sizes(intake(counts), 2) == people[name].sum()


def test_cells_with_further_columns_give_their_sample_size(read):
    cells = pd.concat(LONG.rename(columns={"Freq": "people"}).assign(g=g) for g in "abc")
    assert sample_sizes(intake(read(csv(cells), **NAMES, count="people")), 2) == 3 * 592


def test_a_column_of_percentages(read):
    overall = LONG.assign(percent=(LONG.Freq / 5.92).round())
    with pytest.raises(ValueError, match="percentages"):
        sample_sizes(intake(read(csv(overall), **NAMES, count="percent")), 2)
    within = LONG.assign(x=(100 * LONG.Freq / LONG.groupby("Eye").Freq.transform("sum")).round(1))
    with pytest.raises(ValueError, match="row totals are lost"):
        read(csv(within), **NAMES, count="x")


@pytest.mark.parametrize("codes", ["-9,99", [-9, 99], ("-9", 99.0)])
def test_missing_codes(read, codes):
    text = csv(CODED_RECORDS) + "-9,1\n2,99\n"
    with pytest.raises(ValueError, match=r"'-9' on line 594.*missing_codes=.*drop-blank"):
        read(text, **NAMES)
    assert np.array_equal(read(text, **NAMES, missing_codes=codes), WIDE)
    assert "2 of 594 lines" in read.notes
    assert read(text, **NAMES, missing="drop-blank").shape == (5, 5)
    assert np.array_equal(read(text, **NAMES, missing_codes=-9).iloc[:, :4], WIDE)


def test_labels_that_stand_once_above_their_block(read):
    outline = csv(RECORDS.assign(Eye=RECORDS.Eye.mask(RECORDS.Eye.duplicated())))
    with pytest.raises(ValueError, match=r'blank on line 3.*missing="fill".*missing="drop"'):
        read(outline, **NAMES)
    assert_hair_eye(read(outline, **NAMES, missing="fill"))


def test_a_total_below_records_is_no_record(read):
    assert_hair_eye(read(csv(RECORDS) + "Total,592\n", **NAMES))


def test_a_negative_count_is_not_hidden_by_another_line():
    cells = pd.concat([LONG, LONG.head(1).assign(Freq=-8)])
    series = cells.set_index(["Eye", "Hair"]).Freq
    for call in (lambda: read_table(cells, **NAMES, count="Freq"), lambda: intake(series)):
        with pytest.raises(ValueError, match=r"line 17.*is -8"):
            call()
    assert np.isnan(intake(series, invalid="nan").values[0, 0])


def test_typed_columns_stay_typed():
    people = pd.DataFrame(
        {
            "grade": pd.Categorical(["hi", "lo", "mid", "lo"], ["lo", "mid", "hi"], ordered=True),
            "dose": [10, 2, np.nan, 2],
            "day": pd.to_datetime(["2020-01-02", "2020-01-01", "2020-01-01", "2020-01-02"]),
            "ill": [True, False, False, True],
        }
    )
    with pytest.warns(TableNote, match="1 of 4"):
        tables = read_table(people, rows="grade", cols="dose", by="ill")
    assert list(tables) == [True, False]
    assert (list(tables[True].index), list(tables[True])) == (["lo", "mid", "hi"], [2, 10])
    assert tables[True].to_numpy().tolist() == [[1, 0], [0, 0], [0, 1]]
    assert read_table(people, rows="day", cols="ill", count=1).index.dtype.kind == "M"
    assert intake(people.value_counts(["grade", "ill"])).labels.texts(0) == ["lo", "mid", "hi"]


@pytest.mark.parametrize("pooled", [{"Eye": "All"}, {"Sex": "Both sexes"}])
def test_records_that_come_again_under_a_total(read, pooled):
    people = RECORDS.assign(Sex=["F", "M"] * 296)
    text = csv(pd.concat([people, people.assign(**pooled)]))
    with pytest.raises(ValueError, match=r'repeat all the others.*totals="drop"'):
        read(text, **NAMES)
    assert read(text, **NAMES, totals="drop").equals(read(csv(people), **NAMES))
    assert read(text, **NAMES, totals="keep").to_numpy().sum() == 2 * 592


def test_all_can_be_an_answer_that_half_of_the_people_give(read):
    people = RECORDS.assign(Eye=["All"] * 296 + ["Some", "Few"] * 148)
    assert read(csv(people), **NAMES).loc["All"].sum() == 296
