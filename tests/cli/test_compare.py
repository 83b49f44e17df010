import numpy as np
import pandas as pd
import pytest
from scipy import stats

import jaxrank1
from tests.cli.test_bootstrap import ADMISSIONS, HAIR, UCB, fields, run
from tests.inference.test_compare import STAYERS
from tests.oracles import HAIR_EYE

QUICK = ["--n-resamples", 199, "--seed", 1]
DEPARTMENTS = [UCB, *ADMISSIONS, "--by", "Dept"]


def test_two_files(tmp_path):
    np.save(tmp_path / "other.npy", STAYERS)
    found = fields("compare", HAIR, tmp_path / "other.npy", *QUICK)
    expected = jaxrank1.compare(HAIR_EYE, STAYERS, n_resamples=199, seed=1)
    assert found["pi_difference_low"] == expected.confidence_interval.low
    assert found["pvalue"] == expected.pvalue


def test_two_groups_of_one_file(tmp_path):
    plot = tmp_path / "plot.svg"
    result = run("compare", *DEPARTMENTS, "--between", "B", "A", *QUICK, "--plot", plot)
    assert "B less A" in result.stdout
    assert "-0.056340" in result.stdout
    assert "<svg" in plot.read_text()


def test_several_models(tmp_path):
    np.save(tmp_path / "table.npy", STAYERS)
    models = ["--model", "independence", "--model", "independence+diagonal", "--model", "symmetry"]
    saving = ["--out", tmp_path / "out.csv", "--plot", tmp_path / "plot.svg"]
    run("compare", tmp_path / "table.npy", *models, *QUICK, *saving)
    saved = pd.read_csv(tmp_path / "out.csv", index_col="model")
    assert saved.degrees_of_freedom.tolist() == [4, 1, 3]
    assert saved.pi["symmetry"] == pytest.approx(np.minimum(STAYERS, STAYERS.T).sum() / 244)


def test_the_test():
    found = fields("test", *DEPARTMENTS, *QUICK)
    assert (np.array(found["pvalue"]) < 0.05).tolist() == [True] + [False] * 5


def test_the_second_file_is_never_overwritten(tmp_path):
    other = tmp_path / "other.csv"
    other.write_text(HAIR.read_text())
    assert "that is the input" in run("compare", HAIR, other, "--out", other).stderr
    assert other.read_text() == HAIR.read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["compare", HAIR], "Give a second file"),
        (["compare", *DEPARTMENTS], "--between"),
        (["compare", *DEPARTMENTS, "--between", "A", "A"], "two different ones"),
        (["compare", HAIR, HAIR, "--between", "A", "B"], "one FILE and --by"),
        (["compare", HAIR, HAIR, "--model", "symmetry", "--model", "independence"], "one table"),
        (["compare", HAIR, "absent.csv"], "absent.csv"),
        (["bootstrap", HAIR, "--model", "symmetry", "--model", "independence"], "once"),
        (["test", HAIR, "--plot", "plot.png"], "no plot"),
    ],
)
def test_refusals(arguments, message):
    result = run(*arguments)
    assert result.exit_code == 1
    assert message in result.stderr


def test_the_classical_measures_are_those_of_the_most_likely_tables(tmp_path):
    np.save(tmp_path / "table.npy", STAYERS)
    models = ["--model", "independence", "--model", "symmetry"]
    found = fields("compare", tmp_path / "table.npy", *models, *QUICK)
    fits = stats.contingency.expected_freq(STAYERS), (STAYERS + STAYERS.T) / 2
    g2 = [stats.power_divergence(STAYERS, x, axis=None, lambda_=0).statistic for x in fits]
    assert found["g2"] == pytest.approx(g2)
    assert found["dissimilarity"] == pytest.approx([abs(STAYERS - x).sum() / 488 for x in fits])
    assert f" {g2[0]:.1f} " in run("compare", tmp_path / "table.npy", *models, *QUICK).stdout


def test_a_survey_has_no_g2():
    people = pd.DataFrame(np.random.default_rng(0).integers(1, 3, (200, 3)), columns=list("abw"))
    sample = jaxrank1.survey(people, rows="a", cols="b", weights="w")
    result = jaxrank1.compare_models(sample, ["independence"], n_resamples=99, seed=1)
    assert np.isnan(result.g2[0])
    assert result.dissimilarity[0] > 0
    assert "G2" not in repr(result)
