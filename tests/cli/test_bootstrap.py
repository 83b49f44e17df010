import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import jaxrank1
from jaxrank1.cli import main
from tests.oracles import EXAMPLES, HAIR_EYE, true_pi

HAIR, UCB = EXAMPLES / "hair_eye.csv", EXAMPLES / "ucb_admissions.csv"
ADMISSIONS = ["--rows", "Admit", "--cols", "Gender", "--count", "count"]


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def fields(*arguments):
    return json.loads(run(*arguments, "--json").stdout)


def test_json_is_the_python_result():
    found = fields("bootstrap", HAIR, "--seed", 5, "--confidence-level", 0.9)
    expected = jaxrank1.bootstrap(HAIR_EYE, seed=5, confidence_level=0.9)
    assert found["confidence_interval"] == expected.confidence_interval._asdict()
    assert found["pi_star"]["confidence_interval"]["low"] == 1 - expected.confidence_interval.high
    assert (found["seed"], found["n"], found["n_resamples"]) == (5, 592, 9999)


def test_report_and_plot(tmp_path):
    result = run("bootstrap", HAIR, "--seed", 0, "--plot", tmp_path / "plot.svg")
    assert "0.704063" in result.stdout
    assert "0.295937" in result.stdout
    assert "Blue, Blond" in result.stdout
    assert "<svg" in (tmp_path / "plot.svg").read_text()


def test_proportions_ask_for_the_sample_size(tmp_path):
    np.save(tmp_path / "p.npy", HAIR_EYE / 592)
    refused = run("bootstrap", tmp_path / "p.npy")
    assert refused.exit_code == 1
    assert "--n NUMBER" in refused.stderr
    assert fields("bootstrap", tmp_path / "p.npy", "--n", 592)["n"] == 592


def test_an_empty_group_does_not_stop_the_others(tmp_path):
    (tmp_path / "in.csv").write_text(UCB.read_text() + "Admitted,Male,G,0\n")
    out = tmp_path / "out.csv"
    result = run(
        "bootstrap",
        tmp_path / "in.csv",
        *ADMISSIONS,
        "--by",
        "Dept",
        "--out",
        out,
        "--plot",
        tmp_path / "forest.svg",
    )
    saved = pd.read_csv(out, index_col="group")
    assert "'G'" in result.stderr
    assert f"{saved.pi_star_high['A']:.6f}" in result.stdout
    assert "<svg" in (tmp_path / "forest.svg").read_text()
    assert list(saved.index) == list("ABCDEF")
    assert saved.pi["A"] == pytest.approx(true_pi([[512, 89], [313, 19]]))


def test_models_by_column_names(tmp_path):
    conditional = [UCB, *ADMISSIONS, "--given", "Dept"]
    assert fields("fit", *conditional)["pi"] == pytest.approx(0.978032, abs=1e-6)
    assert fields("bootstrap", *conditional)["estimate"] == pytest.approx(0.978032, abs=1e-6)
    groups = ["--groups", "Gender,Dept", "--groups", "Admit", "--count", "count"]
    run("fit", UCB, *groups, "--out", tmp_path / "cells.csv")
    cells = pd.read_csv(tmp_path / "cells.csv").set_index(["Dept", "Gender", "Admit"])
    assert cells["count"]["A", "Female", "Rejected"] == 19
    joint = pd.read_csv(UCB)["count"].to_numpy().reshape(12, 2)
    assert cells.model.sum() / 4526 == pytest.approx(true_pi(joint))


def test_free_cells_follow_the_labels(tmp_path):
    glass = pd.read_csv(EXAMPLES / "glass.csv", index_col=0)
    glass.iloc[::-1].to_csv(tmp_path / "reversed.csv")
    (0 * glass + np.eye(5, dtype=int)).to_csv(tmp_path / "mask.csv")
    for free in ("diagonal", tmp_path / "mask.csv"):
        found = fields("fit", tmp_path / "reversed.csv", "--free", free)
        assert found["pi"] == pytest.approx(0.931461, abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--groups", "Admit,Gender"], "once for each group"),
        ([*ADMISSIONS, "--given", "Faculty"], "Faculty"),
        ([*ADMISSIONS, "--given", "Dept", "--by", "Dept"], "named twice"),
        ([*ADMISSIONS, "--model", "independence+diagonal", "--free", "diagonal"], "not both"),
        ([*ADMISSIONS, "--model", "row-effects", "--scores", "Male=1,Male=2"], "LABEL=NUMBER"),
        ([*ADMISSIONS, "--model", "row-effects", "--scores", "Male=1,2"], "LABEL=NUMBER"),
        ([*ADMISSIONS, "--free", "absent.csv"], "--free absent.csv"),
    ],
)
def test_refusals(options, message):
    result = run("fit", UCB, *options)
    assert result.exit_code == 1
    assert message in result.stderr


def test_each_group_has_its_own_multi_way_table(tmp_path):
    lines = pd.read_csv(UCB)
    years = {"first": lines, "none": lines.assign(count=0), "last": lines.assign(count=7)}
    pd.concat(years, names=["year"]).reset_index("year").to_csv(tmp_path / "in.csv", index=False)
    source = [tmp_path / "in.csv", *ADMISSIONS, "--given", "Dept", "--by", "year"]
    assert fields("fit", *source)["pi"] == pytest.approx([0.978032, None, 1], abs=1e-6)
    report = run("test", *source, "--n-resamples", 99)
    assert "'none'" in report.stderr
    assert [x.split()[:2] for x in report.stdout.splitlines()[2:]] == [
        ["year", "pi"],
        ["first", "0.978032"],
        ["last", "1.000000"],
    ]


def test_scores_by_label_and_a_free_diagonal_in_one_model():
    scores = "Professional=1, Managerial=2,Supervisory=3,Skilled=4,Unskilled=5"
    glass = ["fit", EXAMPLES / "glass.csv", "--model"]
    found = fields(*glass, "uniform-association+diagonal", "--scores", scores)
    assert found == fields(*glass, "uniform-association", "--free=diagonal", "--scores=2,1,4,3,5")
