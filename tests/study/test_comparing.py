"""A scenario that lists several models, intervals and levels, beside the public calls."""

import json
from unittest import mock

import numpy as np
import pandas as pd
import pytest

import jaxrank1
from jaxrank1.study import tally

TABLE = [[9, 2, 1], [3, 8, 2], [1, 4, 7]]
MODELS = {"independence": {}, "quasi": {"free": "diagonal"}}
SIZES, COUNT = [300, 40], 20
SEVERAL = {
    "name": "several",
    "table": TABLE,
    "n": SIZES,
    "model": ["independence", {"free": "diagonal", "name": "quasi"}],
    "interval": ["percentile", "basic"],
    "confidence_level": [0.5, 0.9],
    "test": True,
    "significance_level": [0.01, 0.2],
    "n_resamples": 99,
    "statistics": ["x2", "g2", "dissimilarity"],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("several")
    study = {"seed": 1, "scenario": [{"name": "plain", "table": TABLE}, SEVERAL]}
    jaxrank1.run_study(study | {"replicates": 7}, folder)
    assert jaxrank1.run_study(study | {"replicates": COUNT}, folder).rows == COUNT * (1 + 2 * 8)
    return folder


@pytest.mark.parametrize("model", MODELS)
def test_every_analysis_is_that_of_the_same_samples(folder, model):
    seed = json.loads((folder / "_manifest.json").read_text())["plans"][1]["seeds"][1]
    tables = jaxrank1.draw(TABLE, 40, COUNT, seed=seed)
    options = MODELS[model] | {"n_resamples": 99, "seed": seed + np.arange(COUNT)}
    simulated = jaxrank1.simulate(
        TABLE, 40, COUNT, seed=seed, statistics=SEVERAL["statistics"], **MODELS[model]
    )
    shared = {"pi": simulated.pi, "replicate": range(COUNT), **simulated.statistics}
    shared["pvalue"] = jaxrank1.independence_test(tables, **options).pvalue
    rows = pd.read_parquet(folder).query("n == 40 and model == @model")
    groups = rows.groupby(["interval", "confidence_level"], observed=True)
    assert len(groups) == 4
    for (interval, level), own in groups:
        found = jaxrank1.bootstrap(tables, interval=interval, confidence_level=level, **options)
        expected = found.confidence_interval._asdict() | {"adjusted_pi": found.adjusted_estimate}
        for name, values in (shared | expected).items():
            np.testing.assert_allclose(own[name], values, 1e-9, 1e-9, err_msg=name)


def test_the_summary_has_a_line_for_each(folder):
    rows, lines = pd.read_parquet(folder), jaxrank1.summarize_study(folder).table
    assert len(lines) == 1 + 2 * 8 * 2
    assert lines.model[0] == "independence"
    assert lines.loc[0, ["interval", "coverage", "power", "mean_g2"]].isna().all()
    keys = ["scenario", "n", "model", "interval", "confidence_level"]
    groups = rows.groupby(keys, observed=True)
    for _, line in lines[1:].iterrows():
        own, true = groups.get_group(tuple(line[keys])), line.true_pi
        assert true == pytest.approx(jaxrank1.solve(TABLE, **MODELS[line.model]).pi)
        means = {
            "bias": own.pi - true,
            "coverage": (own.low <= true) & (true <= own.high),
            "power": own.pvalue <= line.significance_level,
            "adjusted_bias": own.adjusted_pi - true,
            "mean_adjusted_pi_star": 1 - own.adjusted_pi,
            "mean_g2": own.g2,
        }
        for name, values in means.items():
            assert line[name] == pytest.approx(values.mean())
            assert line[f"{name}_error"] == pytest.approx(values.std(ddof=0) / COUNT**0.5)
        assert line.adjusted_rmse == pytest.approx(((own.adjusted_pi - true) ** 2).mean() ** 0.5)


def test_the_report_and_the_plot_tell_them_apart(folder):
    summary = jaxrank1.summarize_study(folder)
    text = repr(summary)
    assert text.startswith(f"A finished study of {3 * COUNT} replicates.")
    for title in ("several, quasi", "coverage, basic 90%", "adjusted RMSE", "power at 20%", "pi*"):
        assert title in text
    panels = {axes.get_ylabel(): axes for axes in summary.plot().axes}
    assert [x.get_text() for x in panels["power"].get_legend().get_texts()] == ["1%", "20%"]
    curves = [container[0].get_data() for container in panels["coverage"].containers]
    assert len(curves) == 8
    last = summary.table.query("model == 'quasi'").groupby("n").coverage.last()
    np.testing.assert_array_equal(np.array(curves[-1], float), [last.index, last])


def test_a_summary_reads_each_part_twice_however_many_analyses_it_has(folder):
    with mock.patch.object(tally, "open_part", wraps=tally.open_part) as opened:
        jaxrank1.summarize_study(folder)
    assert opened.call_count == 2 * len(list(folder.glob("*.parquet")))
