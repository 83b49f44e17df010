import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import jaxrank1
from jaxrank1 import run_study, summarize_study
from jaxrank1.cli import main
from jaxrank1.study.folder import StudyNote
from jaxrank1.study.quantiles import Quantiles

STORED = Path(__file__).parent / "version_1"
TABLE = [[9, 2, 1], [3, 8, 2], [1, 4, 7]]
LEVELS = [0.025, 0.25, 0.5, 0.75, 0.975]


@pytest.fixture
def stored(out):
    return shutil.copytree(STORED, out)


def summary(*arguments):
    return CliRunner().invoke(main, ["summary", *map(str, arguments)], catch_exceptions=False)


def test_statistics_match_those_of_the_whole_sample(out):
    scenario = {"name": "a", "table": TABLE, "n": [20, 10**11], "part_size": 300}
    run_study({"seed": 5, "replicates": 1000, "scenario": [scenario]}, out)
    seeds = json.loads((out / "_manifest.json").read_text())["plans"][0]["seeds"]
    expected = jaxrank1.simulate(TABLE, scenario["n"], 1000, seed=seeds)
    table = summarize_study(out).table
    for name in ("bias", "standard_deviation", "rmse"):
        np.testing.assert_allclose(table[name], getattr(expected, name), rtol=1e-6)
        error = getattr(expected.monte_carlo_error, name)
        np.testing.assert_allclose(table[f"{name}_error"], error, rtol=1e-6)
    mirrored = expected.to_frame()
    for name in (
        "true_pi_star",
        "mean_pi",
        "mean_pi_star",
        "pi_star_bias",
        "pi_star_quantile_0.25",
    ):
        np.testing.assert_allclose(table[name], mirrored[name], 0, 2e-11)
    for q in LEVELS:
        quantile, error = table[f"quantile_{q}"], table[f"quantile_{q}_error"]
        np.testing.assert_allclose(quantile, np.quantile(expected.pi, q, 1), 0, 2e-11)
        np.testing.assert_allclose(error, expected.quantile_error(q), 0, 2e-11)


@pytest.mark.parametrize(
    "values", [[0.3], [0, 1], [1] * 9, np.arange(999) % 7 / 6, 0.5 + np.sin(np.arange(999)) / 1e6]
)
def test_quantiles_in_two_passes(values):
    quantiles, levels = Quantiles(), np.array([0, *LEVELS, 1])
    pieces = np.array_split(np.array(values, float), 3)
    for piece in pieces:
        quantiles.count(piece)
    quantiles.aim(levels)
    for piece in pieces:
        quantiles.refine(piece)
    np.testing.assert_allclose(quantiles.result(), np.quantile(values, levels), 0, 2e-11)


def test_an_unfinished_study_is_marked(stored):
    parts = sorted(stored.glob("part-*"))
    parts[0].write_bytes(b"")
    parts[-1].unlink()
    with pytest.warns(StudyNote, match="is damaged, so it is left out"):
        result = summarize_study(stored)
    assert not result.finished
    assert list(result.table.replicates) == [10, 30, 0]
    assert repr(result).startswith("UNFINISHED: 40 of 100 replicates")
    assert json.loads(summary(stored, "--json").stdout)["results"][2]["bias"] is None


def test_the_command_prints_saves_and_plots_with_names_as_text(out, tmp_path):
    names = [r"=1+$\frac$", "_<b>../\x1b[2J"]
    plain = {"name": names[0], "table": [[4, 1], [1, 4]], "n": 20}
    tested = plain | {"name": names[1], "interval": "basic", "test": True, "n_resamples": 99}
    run_study({"seed": 1, "replicates": 50, "scenario": [plain, tested]}, out)
    printed = summary(out, "--out", tmp_path / "s.csv", "--plot", tmp_path / "s.svg").stdout
    for text in ("A finished study of 100", "0.625000", "RMSE", "coverage at 95%", "power at 5%"):
        assert text in printed
    assert r"_<b>../\x1b[2J" in printed
    assert pd.read_csv(tmp_path / "s.csv").scenario[0] == "'" + names[0]
    assert "<svg" in (tmp_path / "s.svg").read_text()
    result = summarize_study(out)
    assert "<b>" not in result._repr_html_()
    [legend] = result.plot().legends
    assert [text.get_text() for text in legend.get_texts()] == [names[0], r"_<b>../\x1b[2J"]


def test_nothing_is_saved_among_the_parts(stored):
    assert "outside" in summary(stored, "--out", stored / "summary.parquet").stderr


def test_a_folder_without_a_study_is_named(tmp_path):
    assert "it has no _manifest.json" in summary(tmp_path).stderr
    assert "no such folder" in summary(tmp_path / "absent").stderr
