"""The stored format. Never rewrite the folders here: they stand for those on users' disks."""

import json
import shutil
import tomllib
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from jaxrank1 import run_study, summarize_study

pytestmark = pytest.mark.filterwarnings("ignore:The study began with")

STORED, MODELS = (Path(__file__).parent / name for name in ("version_1", "version_1_models"))
TABLE = [[9, 2, 1], [3, 8, 2], [1, 4, 7]]


@pytest.fixture
def stored(out):
    return shutil.copytree(STORED, out)


def edit(folder, keys, value):
    record = place = json.loads((folder / "_manifest.json").read_text())
    for key in keys[:-1]:
        place = place[key]
    place[keys[-1]] = value
    (folder / "_manifest.json").write_text(json.dumps(record, indent=4))


def test_a_study_stored_in_version_1_opens(snapshot):
    before = snapshot(STORED)
    result, rows = summarize_study(STORED), pd.read_parquet(STORED)
    assert snapshot(STORED) == before
    assert result.finished
    assert list(result.table.replicates) == [30, 30, 40]
    groups = rows.groupby(["scenario", "n"], observed=True, sort=False)
    np.testing.assert_allclose(result.table.bias + result.table.true_pi, groups.pi.mean())
    # 6.25 of the 10 in [[4, 1], [1, 4]] are left once one diagonal cell falls to a quarter.
    tested, record = rows[rows.scenario == "tested"], result.records[2]
    assert record["true_pi"] == pytest.approx(6.25 / 10)
    samples = {
        "coverage": (tested.low <= 0.625) & (tested.high >= 0.625),
        "width": tested.high - tested.low,
        "power": tested.pvalue <= 0.05,
    }
    for name, values in samples.items():
        assert 0 < record[name] == pytest.approx(values.mean())
        assert 0 < record[f"{name}_error"] == pytest.approx(values.std(ddof=0) / 40**0.5)
        assert np.isnan(result.records[0][name])


@pytest.mark.filterwarnings("ignore:The study began with")
def test_a_study_stored_in_version_1_carries_on(stored):
    before = pd.read_parquet(stored)
    record = json.loads((stored / "_manifest.json").read_text())["study"]
    plain = {"name": "plain", "table": TABLE, "n": [20, 300], "replicates": 50, "part_size": 20}
    tested = {key: record["scenarios"][1][key] for key in ("name", "table", "n", "replicates")}
    tested |= {"interval": "percentile", "test": True, "n_resamples": 99}
    assert run_study({"seed": record["seed"], "scenario": [plain, tested]}, stored).computed == 60
    # Replicates 20 to 29 share a file with new ones, and another sampler drew them.
    both = before.merge(pd.read_parquet(stored), on=["scenario", "n", "replicate"])
    assert len(both) == len(before)
    np.testing.assert_array_equal(both.pi_x, both.pi_y)


def test_the_checksum_is_as_documented():
    for path in STORED.glob("part-*"):
        head, mark, tail = path.read_bytes().rpartition(b" crc32=")
        assert int(tail[:8], 16) == zlib.crc32(head + mark + tail[8:])


def test_a_newer_format_is_refused(stored, snapshot):
    (stored / "_manifest.json").write_text('{"format": "jaxrank1 study", "format_version": 99}')
    before = snapshot(stored)
    with pytest.raises(ValueError, match="format version 99"):
        summarize_study(stored)
    with pytest.raises(ValueError, match="Upgrade jaxrank1"):
        run_study({"seed": 1, "scenario": {"name": "a", "table": TABLE, "replicates": 1}}, stored)
    assert snapshot(stored) == before


def test_version_1_has_the_summary_that_its_own_release_gave():
    released = pd.read_csv(MODELS.with_suffix(".csv"))
    table = summarize_study(MODELS).table
    assert_frame_equal(table[list(released)], released, rtol=1e-9)
    assert table.adjusted_bias.isna().all()


def test_version_1_grows_in_every_way_and_keeps_its_rows(out, snapshot):
    before = pd.read_parquet(shutil.copytree(MODELS, out))
    study = tomllib.loads(MODELS.with_suffix(".toml").read_text())
    assert run_study(study, out).computed == 0
    assert snapshot(out).items() >= snapshot(MODELS).items()

    study["replicates"] = 14
    study["scenario"][0]["n"].insert(1, 100)
    new = {"name": "new", "table": TABLE, "method": ["exact", "levin"], "statistics": "x2"}
    study["scenario"].insert(0, new)
    assert run_study(study, out).rows == 7 * 14
    rows = pd.read_parquet(out)
    assert list(rows) == [*before, "adjusted_pi", "x2", "method"]
    kept = before[["scenario", "n", "replicate"]].merge(rows).astype({"scenario": str})
    assert_frame_equal(kept[list(before)], before.astype({"scenario": str}), check_exact=True)
    assert list(kept.method.drop_duplicates()) == ["auto", "levin"]
    free = rows[rows.scenario == "free"]
    assert free.adjusted_pi.notna().tolist() == [False] * 12 + [True] * 2
    summary = summarize_study(out)
    assert summary.finished
    line = summary.table.set_index("scenario").loc["free"]
    assert line.mean_adjusted_pi == pytest.approx(free.adjusted_pi.mean())


EDITS = [
    (("plans", 0, "true_pi", 1), 0.5676),
    (("plans", 0, "true_pi", 1), 0.5675),
    (("plans", 0, "seeds", 0), 5),
    (("plans", 0, "part_size"), 10**6),
    (("study", "seed"), 5),
    (("study", "scenarios", 0, "table", 0, 0), 10.0),
    (("study", "scenarios", 0, "replicates"), 20),
]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(("keys", "value"), EDITS)
def test_an_edited_manifest_is_refused(out, snapshot, version, keys, value):
    scenario = {"name": "plain", "table": TABLE, "n": [20, 300], "part_size": 20}
    study = {"seed": 2027, "replicates": 30, "scenario": scenario}
    shutil.copytree(STORED, out) if version == 1 else run_study(study, out)
    edit(out, keys, value)
    before = snapshot(out)
    for call in (lambda: summarize_study(out), lambda: run_study(study, out)):
        with pytest.raises(ValueError, match="has been changed since jaxrank1 wrote it"):
            call()
    assert snapshot(out) == before


def test_a_truth_that_version_1_did_not_prove_is_found_again(stored):
    edit(stored, ("plans", 1, "true_pi_certified", 0), False)
    edit(stored, ("plans", 1, "true_pi", 0), 0.5)
    record = summarize_study(stored).records[2]
    assert (record["true_pi"], record["true_pi_certified"]) == (pytest.approx(0.625), True)


def test_a_manifest_that_is_only_laid_out_afresh_still_opens(out):
    run_study({"seed": 1, "replicates": 3, "scenario": {"name": "é", "table": TABLE}}, out)
    edit(out, ("study", "seed"), 1)
    assert summarize_study(out).finished
