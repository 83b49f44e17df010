import numpy as np
import pandas as pd
import pytest

from jaxrank1 import TableNote
from jaxrank1.tables.intake import intake, sample_sizes

COUNTS = np.array([[68, 119, 26, 7], [20, 84, 17, 94], [15, 54, 14, 10], [5, 29, 14, 16]])
EYES, HAIR = ["Brown", "Blue", "Hazel", "Green"], ["Black", "Brown", "Red", "Blond"]
FRAME = pd.DataFrame(COUNTS, EYES, HAIR)
NAMED = FRAME.rename_axis(index="Eye", columns="Hair")
CSV = FRAME.to_csv(lineterminator="\n")
BODY = CSV.split("\n", 1)[1]
BARE = FRAME.to_csv(header=False, index=False, lineterminator="\n")


def with_totals(label):
    frame = FRAME.assign(**{label: FRAME.sum(axis=1)})
    frame.loc[label] = frame.sum()
    return frame


LABELLED = {
    "pandas": CSV,
    "pandas with names": NAMED.to_csv(),
    "pandas printed": str(FRAME),
    "pandas printed with names": str(NAMED),
    "R write.csv": FRAME.to_csv(quoting=2),
    "R write.table": FRAME.to_csv(sep=" ", quoting=2, index_label=False),
    "R write.table with commas": FRAME.to_csv(index_label=False),
    "R printed": "       Hair\nEye  Black Brown Red Blond\n" + BODY.replace(",", "   "),
    "tabs": CSV.replace(",", "\t"),
    "semicolons": CSV.replace(",", ";"),
    "spaces after commas": FRAME.to_csv(quoting=1).replace(",", ", "),
    "Markdown": "| |Black|Brown|Red|Blond|\n|--|--|--|--|--|\n"
    + "".join(f"|{line.replace(',', '|')}|\n" for line in BODY.split()),
    "Markdown with alignment and a fence": "```\n| |Black|Brown|Red|Blond|\n|:-|-:|-:|-:|-:|\n"
    + "".join(f"|{line.replace(',', '|')}|\n" for line in BODY.split())
    + "```\n",
    "counts with percentages": FRAME.map(lambda n: f"{n} ({n / 5.92:.1f}%)").to_csv(),
    "percentages with counts": FRAME.map(lambda n: f"{n / 5.92:.0f}% (n={n})").to_csv(),
    "CRLF and a byte-order mark": "\ufeff" + CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "UTF-16": CSV.replace(",", "\t").encode("utf-16"),
    "padded with NULs": CSV.replace("Blue", "Blue\0"),
    "Excel's separator line": "sep=;\n" + CSV.replace(",", ";"),
    "title and empty rows": f"Eye by hair,,,,\n,,,,\n{CSV},,,,\n\n",
    "title with numbers": f"Table 2: 592 students in 1974\n{CSV}Source: Snee 1974\n",
    "title above spaces": f"Table 2 of eye colour by hair colour\n\n{FRAME}\n\nFrom Snee 1974\n",
    "export details": f"Exported,2024-01-31\nRows,4\n\n{CSV}",
    "group names": f",Dark,,Light,\n{CSV}",
    "units": CSV.replace("Blond\n", "Blond\n,n,n,n,n\n"),
    "margins of empty cells": "".join(f",{line},\n" for line in CSV.split()),
    "remarks": FRAME.assign(Remarks=["checked", "", "odd", ""]).to_csv(),
    "numbered lines": NAMED.reset_index().to_csv(),
    "labels last": FRAME.assign(Eye=EYES).to_csv(index=False),
    "exponents": FRAME.astype(float).to_csv(float_format="%.3e"),
    "totals": with_totals("Total").to_csv(),
    "totals with no grand total": with_totals("Total").to_csv().replace("592", ""),
    "totals first": with_totals("Sum").iloc[[4, 0, 1, 2, 3], [4, 0, 1, 2, 3]].to_csv(),
    "one total": CSV + "Grand Total,108,286,71,127\n",
    "margins": with_totals("All").to_csv(),
}


@pytest.mark.parametrize("form", LABELLED)
def test_labelled_forms(read, form):
    table = read(LABELLED[form])
    assert table.to_numpy().tolist() == COUNTS.tolist()
    assert (list(table.index), list(table.columns)) == (EYES, HAIR)
    assert ("totals were left out" in read.notes) == ("total" in form or form == "margins")


@pytest.mark.parametrize(
    "text",
    [
        BARE,
        BODY,
        "  68  119   26    7\n  20   84   17   94\n  15   54   14   10\n   5   29   14   16\n",
        "# made by savetxt\n" + BARE.replace(",", " "),
        "Eye by hair\n\n" + BARE,
        pd.DataFrame(COUNTS).to_csv(),
        pd.DataFrame(COUNTS, [1, 2, 3, 4], [0, 1, 2, "3+"]).to_csv(),
        pd.DataFrame(COUNTS, [0, 1, 2, "3+"], [0, 1, 2, "3+"]).rename_axis("Kids").to_csv(),
        pd.DataFrame(COUNTS, [9.4, 9.5, 9.6, 9.7], [1, 2, 3, 4]).rename_axis("Size").to_csv(),
        ",Hair,,,\n" + pd.DataFrame(COUNTS, EYES, [1, 2, 3, 4]).to_csv(),
        FRAME.set_axis(["NA", "None", "null", "nan"]).set_axis(["NA", *"abc"], axis=1).to_csv(),
        FRAME.set_axis(["2020-01", "2020-02", "2020-03", "2020-04"]).to_csv(),
        "     [,1] [,2] [,3] [,4]\n"
        + "".join(f"[{i + 1},]  {'  '.join(map(str, row))}\n" for i, row in enumerate(COUNTS)),
    ],
)
def test_forms_with_other_labels_or_none(read, text):
    assert read(text).to_numpy().tolist() == COUNTS.tolist()


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("utf-8", ["Бурый", "青", "Noisette é", 'a, "b"']),
        ("cp1252", ["Châtain très foncé", "Bleu pâle", "Noisette", "Vert à reflets"]),
        ("cp1251", ["Карие глаза", "Голубые глаза", "Ореховые", "Зелёные"]),
        ("shift_jis", ["茶色の目", "青い目", "はしばみ色", "緑色の目"]),
    ],
)
def test_labels_survive_their_encoding(read, encoding, labels):
    assert list(read(FRAME.set_axis(labels).to_csv().encode(encoding)).index) == labels


def test_detection_can_be_overridden(read):
    table = read("~añejo~b\nx~1~2\ny~3~4\n".encode("cp1252"), encoding="cp1252", delimiter="~")
    assert list(table.columns) == ["añejo", "b"]


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (['"1,200"', '"68,000"', "5", "1.5"], ","),
        (["1.200", "68.000", "5", "1,5"], ";"),
        (["1 200", "68\u00a0000", "5", "1,5"], ";"),
        (["1'200", "68’000", "5", "1.5"], "\t"),
        (["1200%", "68000 %", "5%", "1.5%"], ","),
    ],
)
def test_numerals(read, cells, separator):
    lines = [["", "a", "b"], ["x", *cells[:2]], ["y", *cells[2:]]]
    table = read("\n".join(map(separator.join, lines)))
    assert table.to_numpy().tolist() == [[1200, 68000], [5, 1.5]]


def test_rounded_percentages_with_totals(read):
    percent = with_totals("Total") / 5.92
    for decimals in (0, 1):
        table = read(percent.round(decimals).to_csv(sep=";", decimal=","))
        assert np.array_equal(table, (COUNTS / 5.92).round(decimals))
        with pytest.raises(ValueError, match="look like totals"):
            read(percent.round(decimals).to_csv(header=False, index=False))


@pytest.mark.parametrize(
    ("text", "option", "readings"),
    [
        (with_totals("x").to_csv(header=False, index=False), "totals", {"drop": 592, "keep": 2368}),
        (CSV + ",108,286,71,127\n", "totals", {"drop": 592, "keep": 1184}),
        (CSV + "Total,108,286,71,227\n", "totals", {"drop": 592, "keep": 1284}),
        ("Eye,1,2,3,4\n" + BODY, "labels", {"both": 592, "rows": 602}),
        ("0,1,2,3\n" + BARE, "labels", {"cols": 592, "none": 598}),
        ("Dose,No,Yes\n10,5,1\n20,3,3\n40,1,7\n", "labels", {"both": 20, "cols": 90}),
        ("Dose,No,Yes\n5,3,4\n0,5,9\n10,1,1\n", "labels", {"both": 23, "cols": 38}),
        ("a,b,c\n5,3,4\n0,5,9\n10,1,1\n", "labels", {"both": 23, "cols": 38}),
        (",dose,a,b\n0,1,9,2\n1,2,7,6\n2,3,5,5\n3,4,1,9\n", "labels", {"both": 44, "cols": 54}),
        ("Eye,3,1,4,2\n" + BODY, "labels", {"both": 592, "rows": 602}),
        ("5,9,2\n10,3,7\n15,4,4\n20,1,8\n", "labels", {"rows": 38, "none": 88}),
        ("Table of eyes\n" + BARE.replace(",", " "), "labels", {"rows": 484, "none": 592}),
        (",a,b,%\nx,10,20,75\ny,4,6,25\n", "totals", {"drop": 40, "keep": 140}),
        (";a;b\nx;1,250;2\ny;3;4\n", "decimal", {",": 10.25, ".": 1259}),
    ],
)
def test_ambiguous_files_name_the_option_for_each_reading(read, text, option, readings):
    for value, total in readings.items():
        with pytest.raises(ValueError, match=f'{option}="{value}"'):
            read(text)
        assert read(text, **{option: value}).to_numpy().sum() == total


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV.replace(",17,", ",,"), "row 'Blue', column 'Red' is blank"),
        (CSV.replace(",17,94", ""), "row 'Blue', column 'Red' is blank"),
        (CSV.replace("68,119,26,7", "68,,,"), "row 'Brown', column 'Brown' is blank"),
        (CSV.replace("68,119,26,7", "NA,NA,NA,NA"), "row 'Brown', column 'Black' holds 'NA'"),
        (CSV.replace("5,29,14,16", "<5,<5,<5,<5"), "row 'Green', column 'Black' holds '<5'"),
        (",a,b,c\nx,9,8,<5\ny,7,9,<5\n", "column 'c' holds '<5'"),
        (CSV.replace(",17,", ",-17,"), "row 'Blue', column 'Red' is -17"),
        (BARE.replace("68", ""), "could be column labels"),
        (BARE.replace(",7\n", ",\n"), "row '1', column '4' is blank"),
        (BARE.replace("119", "11g"), "could be column labels"),
        (BODY.replace("119", "n/a"), "holds 'n/a'"),
        (CSV.replace("119", "1,119"), "6 cells on line 2"),
        (str(FRAME).replace("Blue", "Pale blue"), "6 cells on line 3"),
        (CSV.replace("119", "11%"), "Percentages"),
        (";a;b\nx;1,5;2.5\ny;3;4\n", "mix a decimal point"),
        (CSV + "\n" + CSV, "not a number|repeat"),
        ("1,5 2,5\n3,5 4,5\n", "delimiter"),
        (FRAME.map("{} (1.5)".format).to_csv(), r"text, such as '7 \(1\.5\)'"),
        (CSV.replace("5,29,14,16", "#REF!,#REF!,#REF!,#REF!"), "spreadsheet error #REF!"),
        ("\n \n", "empty"),
        (bytes(range(256)) * 4, "not text, but binary data"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "counts"),
    [
        (",Yes,NA\nF,1,2\nM,5,5\n", [[1, 2], [5, 5]]),
        ("Yes,No\n10,20\n30,5\n", [[10, 20], [30, 5]]),
        ("11.486 20.101\n3.378 14.189\n", [[11.486, 20.101], [3.378, 14.189]]),
        ("1,2,3\n", [[1, 2, 3]]),
    ],
)
def test_small_tables(read, text, counts):
    assert read(text).to_numpy().tolist() == counts


def test_a_tall_table_of_small_counts(read):
    counts = np.random.default_rng(0).poisson(2, (5000, 3))
    text = pd.DataFrame(counts, [f"word {i}" for i in range(5000)], list("abc")).to_csv()
    assert np.array_equal(read(text), counts)


def test_repeated_labels_stay_apart(read):
    table = read(CSV.replace("Hazel", "Blue").replace("Red", "Black"))
    assert table.to_numpy().tolist() == COUNTS.tolist()
    assert "rows are labelled 'Blue'" in read.notes
    assert "columns are labelled 'Black'" in read.notes


def test_an_empty_row_is_kept(read):
    assert read(CSV + "Grey,0,0,0,0\n").shape == (5, 4)
    assert not read.notes


def test_statistics_below_the_counts_are_not_read_as_data(read):
    text = ",yes,no\nmen,30,12\nwomen,21,25\n\nchi2,5.98,0.014\n"
    with pytest.raises(ValueError, match=r"'chi2'.*may be statistics"):
        read(text)
    assert read(text, totals="drop").to_numpy().tolist() == [[30, 12], [21, 25]]
    assert "chi2" in read.notes
    assert read(text, totals="keep").shape == (3, 2)


ROW_PERCENT = 100 * FRAME.div(FRAME.sum(axis=1), axis=0)


def beside(percentages, name="{} %"):
    pairs = [(FRAME[hair], percentages[hair].rename(name.format(hair))) for hair in HAIR]
    return pd.concat([column for pair in pairs for column in pair], axis=1)


def with_subtotals(dark, light, first=False):
    blocks = [
        [FRAME[k : k + 2], FRAME[k : k + 2].sum().to_frame(name).T]
        for k, name in ((0, dark), (2, light))
    ]
    return pd.concat(part for block in blocks for part in (block[::-1] if first else block))


SUBTOTALS = with_subtotals("Subtotal", "Subtotal")
SURE = {
    "row percentages": beside(ROW_PERCENT.round(1)).to_csv(),
    "whole percentages": beside(ROW_PERCENT.round(), "pct_{}").to_csv(),
    "percentages below": beside(ROW_PERCENT.round(1)).T.to_csv(),
    "signs": beside((FRAME / 5.92).map("{:.1f}%".format), "{}.1").to_csv(),
    "two header lines": ",Black,,Brown,,Red,,Blond,\n,n,%,n,%,n,%,n,%\n"
    + beside(ROW_PERCENT.round(1)).to_csv(header=False),
    "subtotals": with_subtotals("All dark", "All light").to_csv(),
    "subtotals and a total": SUBTOTALS.to_csv() + "Total,108,286,71,127\n",
    "subtotals and all": SUBTOTALS.to_csv() + "All,108,286,71,127\n",
}
ASKED = {
    "base": FRAME.assign(N=[222, 215, 94, 64]).to_csv(),
    "large base": FRAME.assign(N=[300, 315, 194, 164]).to_csv(),
    "base by any name": FRAME.assign(Befragte=[222, 215, 94, 64]).to_csv(),
    "unnamed subtotals": with_subtotals("Dark", "Light").to_csv(),
    "unnamed subtotals and total": with_subtotals("Dark", "Light").to_csv() + "x,108,286,71,127\n",
    "subtotals first": with_subtotals("Dark", "Light", first=True).to_csv(),
    "pooled columns": FRAME.assign(Fair=FRAME.Red + FRAME.Blond).to_csv(),
    "unnamed percentages": beside(ROW_PERCENT.round(), "{}.1").to_csv(),
    "percentages after the counts": FRAME.join(ROW_PERCENT.round().add_suffix(".1")).to_csv(),
    "a margin in percent": CSV + "Anteil,18,48,12,21\n",
    "one rate": FRAME.assign(black=[0.31, 0.09, 0.16, 0.08]).to_csv(),
    "codes": FRAME.assign(site_id=[412, 107, 395, 230]).to_csv(),
}


@pytest.mark.parametrize("form", SURE)
def test_what_has_both_signs_is_left_out(read, form):
    table = read(SURE[form]).to_numpy()
    assert (table.T if "below" in form else table).tolist() == COUNTS.tolist()
    assert "left out" in read.notes


@pytest.mark.parametrize("form", ASKED)
def test_what_has_one_sign_is_asked_about(read, form):
    with pytest.raises(ValueError, match=r'totals="drop".*totals="keep"'):
        read(ASKED[form])
    assert read(ASKED[form], totals="drop").equals(FRAME)
    assert read(ASKED[form], totals="keep").size > 16


@pytest.mark.parametrize(
    "frame",
    [
        FRAME.set_axis(["<10%", "10-20%", "20 percent", "Average"]),
        FRAME.set_axis(["Y", "N", "All other", "Total knee"], axis=1),
        pd.DataFrame([[5, 40], [9, 31]], ["a", "b"], ["Y", "N"]),
        pd.DataFrame(np.outer([1, 2, 3, 4], [10, 40, 70]), EYES, HAIR[:3]),
        pd.DataFrame(
            np.random.default_rng(0).poisson(9, (16_000, 3)),
            [f"Total {i}" for i in range(16_000)],
            HAIR[:3],
        ),
    ],
    ids=range(5),
)
def test_categories_that_resemble_totals(read, frame):
    assert read(frame.to_csv()).equals(frame)


@pytest.mark.parametrize(
    ("text", "noun"),
    [
        (ROW_PERCENT.map("{:.1f}%".format).to_csv(), "row"),
        (ROW_PERCENT.round(1).to_csv(), "row"),
        (ROW_PERCENT.round().astype(int).to_csv(), "row"),
        (ROW_PERCENT.round(1).assign(Total=100).to_csv(), "row"),
        ((ROW_PERCENT / 100).round(2).T.to_csv(), "column"),
        (ROW_PERCENT.iloc[:, :3].map("{:.0f}%".format).to_csv(), "row or column"),
    ],
    ids=range(6),
)
def test_percentages_within_rows_or_columns_are_asked_about(read, text, noun):
    with pytest.raises(ValueError, match=f'{noun} totals are lost.*"counts".*"shares"'):
        read(text)
    with pytest.raises(ValueError, match="n=NUMBER"):
        sample_sizes(intake(read(text, unit="shares")), 2)


def test_a_total_shows_that_the_rest_are_data(read):
    text = ",a,b,c\nx,90,20,31\ny,30,70,12\nz,120,90,43\nTotal,240,180,86\n"
    assert list(read(text).index) == list("xyz")


def test_a_base_beside_row_percentages(read):
    text = ROW_PERCENT.round().assign(Sample=FRAME.sum(axis=1)).to_csv()
    with pytest.raises(ValueError, match="'Sample' may be the base of percentages"):
        read(text)
    with pytest.raises(ValueError, match="row totals are lost"):
        read(text, totals="drop")


def test_a_hundred_in_each_arm(read):
    table = read(",yes,no\ndrug,30,70\nplacebo,45,55\n", unit="counts")
    assert sample_sizes(intake(table), 2) == 200


WHOLE_PERCENT = (FRAME / 5.92).round().astype(int)


@pytest.mark.parametrize(
    "text",
    [
        WHOLE_PERCENT.map("{}%".format).to_csv(),
        WHOLE_PERCENT.add_suffix(" (%)").to_csv(),
        "Eye by hair (percent)\n\n" + WHOLE_PERCENT.to_csv(),
    ],
    ids=range(3),
)
def test_percentages_are_no_sample_size(read, text):
    table = read(text)
    assert np.array_equal(table, WHOLE_PERCENT)
    with pytest.raises(ValueError, match=r"percentages.*n=NUMBER"):
        sample_sizes(intake(table), 2)


def test_points_that_may_set_off_thousands(read):
    text = (12 * FRAME).map(lambda n: f"{n:,}".replace(",", ".")).to_csv()
    with pytest.raises(ValueError, match=r"'1\.428'.*decimal"):
        read(text)
    assert read(text, decimal=",").equals(12 * FRAME)


def test_missing_codes_leave_out_rows_and_columns(read):
    assert read(CSV + "-9,1,2,0,3\n", missing_codes=-9).equals(FRAME)


def test_a_table_that_sums_to_100_may_be_percentages(read):
    text = ",a,b,c\nx,20,15,10\ny,5,25,26\n"
    with pytest.warns(TableNote, match="sum to about 100.*n=NUMBER"):
        assert sample_sizes(intake(read(text)), 2) == 101
    assert sample_sizes(intake(read(text, unit="counts")), 2) == 101
    assert sample_sizes(intake(5 * read(text)), 2) == 505
    crossed = pd.crosstab(pd.Series([0, 1] * 50), pd.Series([0, 0, 1, 1] * 25))
    assert sample_sizes(intake(crossed), 2) == 100
    with pytest.raises(ValueError, match="percentages or other shares"):
        sample_sizes(intake([read(text), read(text, unit="shares")]), 2)


def test_a_few_coded_records_without_a_header_are_asked_about(read):
    codes = "1,1\n1,2\n2,1\n2,2\n1,1\n2,2\n"
    with pytest.raises(ValueError, match=r'codes of categories.*labels="none"'):
        read(codes)
    assert read(codes, labels="none").shape == (6, 2)
    assert read("3,1\n0,2\n2,1\n4,0\n1,1\n2,5\n").shape == (6, 2)
