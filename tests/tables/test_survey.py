import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from jaxrank1 import TableNote, jackknife, read_table, solve, survey
from jaxrank1.cli import main
from tests.oracles import EXAMPLES

NAMES = {"rows": "a", "cols": "b"}
DESIGN = NAMES | {"weights": "weight", "clusters": "school", "strata": "region"}


@pytest.fixture
def records():
    rng = np.random.default_rng(0)
    school = rng.integers(7, size=400)
    return pd.DataFrame(
        {
            "a": (rng.random(400) < school / 7).astype(int),
            "b": rng.integers(2, size=400),
            "sex": rng.choice(["f", "m"], 400),
            "weight": rng.lognormal(size=400).round(3) * (rng.random(400) < 0.9),
            "school": school,
            "region": rng.choice(["north", "south", "west"], 400),
        }
    )


def linearised(records, counted):
    """The textbook's covariance of ratios, from each respondent's own score."""
    weights = records.weight * counted
    cells = pd.get_dummies(2 * records.a + records.b).reindex(columns=range(4)).astype(float)
    p = weights @ cells / weights.sum()
    scores = (cells - p).mul(weights / weights.sum(), axis=0)
    totals = scores.groupby([records.region, records.school]).sum()
    return sum(len(own) * own.cov().to_numpy() for _, own in totals.groupby("region"))


def test_the_covariance_is_the_textbooks(records):
    sample, expected = survey(records, **DESIGN), linearised(records, True)
    np.testing.assert_allclose(sample.covariance, expected, atol=1e-15)
    assert sample.n == (records.weight > 0).sum()
    p = sample.table.to_numpy().ravel() / sample.n
    simple = (np.diag(p) - np.outer(p, p)) / (sample.n - 1)
    effects = np.linalg.eigvals(np.linalg.solve(simple[1:, 1:], expected[1:, 1:]))
    assert sample.design_effect == pytest.approx(effects.mean())
    assert "Clusters: 21. Strata: 3." in repr(sample)


def test_without_clusters_each_line_is_one(records):
    sample = survey(records, **DESIGN | {"clusters": None})
    expected = linearised(records.assign(school=records.index), True)
    np.testing.assert_allclose(sample.covariance, expected, atol=1e-15)


def test_lines_without_an_answer_and_other_groups_stay_in_the_design(records):
    silent = (records.school < 2) & (records.region == "west")
    with pytest.warns(TableNote, match="missing value"):
        sample = survey(records.assign(b=records.b.mask(silent)), **DESIGN)
    np.testing.assert_allclose(sample.covariance, linearised(records, ~silent), atol=1e-15)
    assert not np.allclose(sample.covariance, survey(records[~silent], **DESIGN).covariance)
    group = survey(records.assign(silent=silent), **DESIGN, by="silent")[False]
    np.testing.assert_allclose(group.covariance, sample.covariance)


def test_a_count_stands_for_so_many_respondents(records):
    lines = records.assign(weight=1 + records.a)
    cells = lines.value_counts(["a", "b", "weight"]).reset_index()
    found = survey(cells, **NAMES, weights="weight", count="count")
    np.testing.assert_allclose(
        found.covariance, survey(lines, **NAMES, weights="weight").covariance
    )
    with pytest.raises(ValueError, match='weights="weight"'):
        survey(records, **NAMES, count="weight")
    cells = cells.astype({"a": str})
    cells.loc[4] = ["Total", 0, 1, 400]
    with pytest.raises(ValueError, match="total on line 5"):
        survey(cells, **NAMES, weights="weight", count="count")
    assert survey(cells, **NAMES, weights="weight", count="count", totals="drop").n == 400


def test_a_code_for_no_answer_may_name_a_cluster(records):
    renamed = records.assign(school=records.school.replace(6, 99))
    for options in ({}, {"missing_codes": 99}):
        found = survey(renamed, **DESIGN, **options).covariance
        np.testing.assert_allclose(found, survey(records, **DESIGN).covariance)


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("weight", -1, "weight 'weight' is '-1' on line 6 .*weight 0"),
        ("weight", np.nan, "weight 'weight' is missing on line 6 .*weight 0"),
        ("weight", np.inf, "weight 'weight' is 'inf'"),
        ("school", np.nan, "cluster 'school' is missing on line 6 .*fill it in"),
        ("region", None, "stratum 'region' is missing on line 6 "),
        ("region", "east", "Stratum 'east' of 'region' has a single cluster.*Merge"),
    ],
)
def test_a_fault_in_the_design_is_named_with_its_remedy(records, column, value, message):
    records[column] = records[column].mask(records.index == 5, value)
    with pytest.raises(ValueError, match=message):
        survey(records, **DESIGN)


def test_other_refusals(records):
    with pytest.raises(ValueError, match="Every weight"):
        survey(records.assign(weight=0), **DESIGN)
    with pytest.raises(ValueError, match="single cluster"):
        survey(records.assign(school=1), **NAMES, count=1, clusters="school")
    with pytest.raises(ValueError, match="needs both"):
        survey(records, rows="a", weights="weight")
    with pytest.raises(ValueError, match="named twice"):
        survey(records, **NAMES, weights="a")
    with pytest.warns(TableNote, match="only 6 degrees of freedom"):
        survey(records, **NAMES, count=1, clusters="school")
    with pytest.raises(ValueError, match="looks like weights"):
        survey(records, **NAMES, clusters="school")
    wide = {"a": np.arange(1600) % 40, "b": np.arange(1600) // 40}
    with pytest.raises(ValueError, match="1,600 cells is past the limit"):
        survey(wide, **NAMES).covariance  # noqa: B018


def test_files_and_commands_take_a_design(records, tmp_path):
    path = str(tmp_path / "people.csv")
    records.to_csv(path, sep=";", decimal=",", index=False)
    expected = survey(records, **DESIGN)
    np.testing.assert_allclose(survey(path, **DESIGN).covariance, expected.covariance)

    def run(command, options, *more):
        flags = [word for name, value in options.items() for word in (f"--{name}", value)]
        return CliRunner().invoke(main, [command, path, *flags, *more])

    assert json.loads(run("fit", DESIGN, "--json").stdout)["pi"] == pytest.approx(
        jackknife(expected).estimate
    )
    found = json.loads(run("bootstrap", DESIGN, "--json", "--n-resamples=99", "--by=sex").stdout)
    groups = survey(records, **DESIGN, by="sex")
    assert found["n"] == [groups[sex].n for sex in found["groups"]]
    assert found["design_effect"] == pytest.approx([x.design_effect for x in groups.values()])
    assert "--weights weight" in run("fit", NAMES).stderr
    with pytest.raises(ValueError, match=r'weights="weight"` to jaxrank1\.survey'):
        read_table(path, **NAMES)


def test_subgroups_keep_a_multi_way_model():
    people = pd.read_csv(EXAMPLES / "commuters.csv")
    options = {"rows": "home", "cols": "travel", "given": "degree", "weights": "weight"}
    women = survey(people, by="sex", **options)["f"]
    alone = survey(people.assign(weight=people.weight * (people.sex == "f")), **options)
    np.testing.assert_allclose(women.values, alone.values)
    assert solve(women).stratum_pi == pytest.approx(solve(alone).stratum_pi)
    assert len(solve(women).stratum_pi) == 2
