import errno
import json
import os
import shutil
import time
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from pandas.testing import assert_frame_equal

import jaxrank1
from jaxrank1 import run_study
from jaxrank1.study import folder, replicates
from jaxrank1.study.manifest import Manifest
from jaxrank1.study.reading import read_study

TABLE = [[9, 2, 1], [3, 8, 2], [1, 4, 7]]


def study(seed=1, **keys):
    scenario = {"name": "a", "table": TABLE, "n": [20, 300], "replicates": 250, "part_size": 100}
    return {"seed": seed, "scenario": [scenario | keys]}


def rows(design, out):
    run_study(design, out)
    return pd.read_parquet(out)


def plan(out):
    return json.loads((out / "_manifest.json").read_text())["plans"][0]


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return rows(study(), tmp_path_factory.mktemp("whole"))


def test_there_is_one_row_for_each_replicate(whole):
    assert list(whole) == ["scenario", "n", "replicate", "pi", "certified"]
    expected = [("a", n, k) for n in (20, 300) for k in range(250)]
    assert list(whole[["scenario", "n", "replicate"]].itertuples(index=False)) == expected
    assert whole.certified.all()


@pytest.mark.parametrize(
    "options", [{}, {"fixed": "rows"}, {"table": [TABLE, TABLE[::-1]], "given": [0]}]
)
def test_rows_are_those_of_simulate_with_the_recorded_seeds(out, options):
    found = rows(study(**options), out)
    expected = jaxrank1.simulate(
        options.get("table", TABLE),
        [20, 300],
        250,
        seed=plan(out)["seeds"],
        **{key: value for key, value in options.items() if key != "table"},
    )
    np.testing.assert_array_equal(found.pi, expected.pi.ravel())
    assert plan(out)["true_pi"] == expected.true_pi.tolist()


def test_streams_are_independent_of_each_other_and_of_their_neighbours(out, whole):
    scenarios = [study(name="b", n=[300, 301])["scenario"][0], study(n=[300])["scenario"][0]]
    found = rows({"seed": 1, "scenario": scenarios}, out).pi.to_numpy().reshape(3, 250)
    np.testing.assert_array_equal(found[2], whole.pi[250:])
    assert np.abs(np.corrcoef(found) - np.eye(3)).max() < 0.2


def test_raising_replicates_keeps_the_rows_and_the_full_parts(out, whole, snapshot):
    run_study(study(replicates=130), out)
    name = "part-0000-0000-0000000000.parquet"
    before = snapshot(out)[name]
    assert run_study(study(), out).computed == 2 * 150
    assert snapshot(out)[name] == before
    assert_frame_equal(pd.read_parquet(out), whole, check_exact=True)
    before = snapshot(out)
    assert run_study(study(), out).computed == 0
    assert snapshot(out) == before


def test_intervals_and_tests_depend_on_neither_parts_nor_replicates(tmp_path):
    keys = {"n": [300], "interval": "calibrated", "test": True, "n_resamples": 1999}
    long = rows(study(**keys, replicates=140, part_size=1), tmp_path / "long")
    short = rows(study(**keys, replicates=135, part_size=1000), tmp_path / "short")
    assert len(list((tmp_path / "long").glob("part-*"))) > 1
    assert_frame_equal(long[:135], short, check_exact=True)
    assert (long.low < long.pi).all()
    assert (long.pi < long.high).all()
    assert (long.pvalue == 1 / 2000).all()


def test_each_interval_and_test_belongs_to_its_own_replicate(out):
    keys = {"interval": "percentile", "alternative": "less", "test": True, "n_resamples": 99}
    design = study(**keys, n=[40], table=np.eye(3) + 2, replicates=200, confidence_level=0.5)
    design["scenario"].append(study(name="plain", n=[20], replicates=3)["scenario"][0])
    found = rows(design, out)
    assert found[200:][["low", "high", "pvalue"]].isna().all(axis=None)
    assert (found.low[:200] == 0).all()
    assert found.pi.corr(found.high) > 0.8
    assert found.pi.corr(found.pvalue) > 0.8


def test_the_truth_is_proven_even_when_the_method_is_not(out):
    found = rows(study(method="levin", n=[20], replicates=5), out)
    assert not found.certified.any()
    assert plan(out)["true_pi_certified"] == [True]
    assert plan(out)["true_pi"] == [jaxrank1.solve(TABLE).pi]


def test_a_study_keeps_the_precision_that_it_began_in(out):
    # As when it began on a TPU, where the default is float32.
    run_study(study(dtype="float32", replicates=100), out)
    stored = Manifest.read(out)
    software = (stored.software[0] | {"device": "TPU v5"},)
    Manifest(read_study(study(replicates=100)), stored.plans, software).write(out)
    with pytest.warns(folder.StudyNote, match="began with device TPU v5"):
        pi = rows(study(n=[20, 300, 50]), out).pi
    assert (pi == pi.astype(np.float32)).all()


def flip(position):
    def damage(data):
        data = bytearray(data)
        data[position] ^= 1
        return bytes(data)

    return damage


@pytest.mark.parametrize("damage", [lambda d: b"", lambda d: d[:-9], flip(500), flip(-20), None])
def test_a_damaged_part_is_reported_and_recomputed(out, whole, damage):
    run_study(study(), out)
    first, second, *_ = sorted(out.glob("part-*"))
    second.write_bytes(damage(second.read_bytes()) if damage else first.read_bytes())
    with pytest.warns(folder.StudyNote, match=f"{second.name} is .* computed again"):
        assert run_study(study(), out).computed == 100
    assert_frame_equal(pd.read_parquet(out), whole, check_exact=True)


@pytest.mark.parametrize("writes", [0, 3])
def test_a_full_disk_loses_nothing(out, whole, monkeypatch, writes):
    allowed = iter(range(writes))

    def fsync(_):
        if next(allowed, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        with pytest.raises(OSError, match="No space left"):
            run_study(study(), out)
    assert not list(out.glob("*.tmp"))
    assert run_study(study(), out).computed == (300 if writes else 500)
    assert_frame_equal(pd.read_parquet(out), whole, check_exact=True)


def test_a_half_written_part_is_unseen_and_cleared_once_it_is_old(out, whole):
    run_study(study(), out)
    (out / ".jaxrank1-0a1b.tmp").write_bytes(b"PAR1")
    os.utime(out / ".jaxrank1-0a1b.tmp", (0, time.time() - 2 * 24 * 3600))
    (out / ".DS_Store").write_bytes(b"icons")
    assert_frame_equal(pd.read_parquet(out), whole)
    run_study(study(), out)
    assert sorted(path.name for path in out.glob(".*")) == [".DS_Store", ".jaxrank1.lock"]


@pytest.mark.parametrize(
    ("other", "reason"),
    [
        (study(seed=2), "its seed is 1, not 2"),
        (study(name="b"), "its scenarios are 'a'"),
        (study(table=TABLE[::-1]), "differs in table"),
        (study(n=[20]), r"has n = \[20, 300\]"),
        (study(n=[20, 301, 50]), r"has n = \[20, 300\]"),
        (study(statistics="g2"), r"has statistics = \[\]"),
        (study(test=True), "has test = false"),
        (study(replicates=249), "can only be raised"),
    ],
)
def test_a_different_study_is_refused(out, snapshot, other, reason):
    run_study(study(), out)
    before = snapshot(out)
    with pytest.raises(ValueError, match=f"holds a different study: .*{reason}"):
        run_study(other, out)
    assert snapshot(out) == before


@pytest.mark.parametrize(
    ("name", "begun"),
    [
        ("thesis.tex", False),
        (".gitignore", False),
        ("_manifest.json", False),
        ("part-0000-0000-0000000000.parquet", False),
        ("notes.txt", True),
    ],
)
def test_other_files_are_refused(out, snapshot, name, begun):
    out.mkdir()
    if begun:
        run_study(study(replicates=10), out)
    (out / name).write_text("{}")
    before = snapshot(out)
    with pytest.raises(ValueError, match=name):
        run_study(study(), out)
    assert snapshot(out) == before


def test_another_studys_part_is_not_overwritten(out, tmp_path, snapshot):
    run_study(study(), out)
    run_study(study(seed=2), tmp_path / "other")
    shutil.copy(next((tmp_path / "other").glob("part-*")), out)
    before = snapshot(out)
    with pytest.raises(ValueError, match="a part of another study"):
        run_study(study(), out)
    assert snapshot(out) == before


def test_further_scenarios_and_sizes_extend_a_folder(out, tmp_path, whole, snapshot):
    run_study(study(), out)
    before = snapshot(out)
    grown = study(n=[50, 300, 20])
    assert run_study(grown, out).computed == 250
    assert all(snapshot(out)[name] == before[name] for name in before if name.startswith("part"))

    keys = {"interval": ["basic", "percentile"], "n_resamples": 99, "statistics": "x2"}
    grown["scenario"].insert(0, study(name="b", n=40, replicates=5, **keys)["scenario"][0])
    assert run_study(grown, out).computed == 10
    found, fresh = pd.read_parquet(out), rows(grown, tmp_path / "fresh")
    assert found[:500][list(whole)].values.tolist() == whole.values.tolist()
    assert found[750:].notna().all(axis=None)
    assert_frame_equal(*map(in_order, (found, fresh)), check_exact=True)
    tables = (jaxrank1.summarize_study(x).table for x in (out, tmp_path / "fresh"))
    assert_frame_equal(*map(in_order, tables), check_exact=True)
    assert len({pq.read_schema(path) for path in out.glob("part-*")}) == 1
    assert run_study(grown, out).computed == 0


def in_order(frame):
    frame = frame.astype({"scenario": str, "interval": object})
    return frame.sort_values(["scenario", "n"], kind="stable", ignore_index=True)


def test_an_interruption_while_columns_are_added_loses_nothing(out, whole, monkeypatch):
    run_study(study(), out)
    grown = study()
    grown["scenario"] += study(name="b", n=40, replicates=5, statistics="x2")["scenario"]
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", mock.Mock(side_effect=[None, None, None, KeyboardInterrupt]))
        with pytest.raises(KeyboardInterrupt):
            run_study(grown, out)
    assert_frame_equal(pd.read_parquet(out), whole.assign(x2=np.nan), check_exact=True)
    assert run_study(grown, out).computed == 5
    assert len({pq.read_schema(path) for path in out.glob("part-*")}) == 1


def test_a_part_of_a_folder_that_grew_another_way_is_told_apart(out, tmp_path):
    for place, n in ((out, 50), (tmp_path / "other", 60)):
        run_study(study(replicates=5), place)
        run_study(study(replicates=5, n=[20, 300, n]), place)
    shutil.copy(max((tmp_path / "other").glob("part-*")), out)
    with pytest.raises(ValueError, match="a part of another study"):
        jaxrank1.summarize_study(out)


def test_a_second_start_is_refused(out, whole, monkeypatch):
    compute, refusals = replicates.Replicates.compute, []

    def interfering(*arguments):
        with pytest.raises(ValueError, match="Another run is working") as refusal:
            run_study(study(), out)
        refusals.append(refusal)
        return compute(*arguments)

    monkeypatch.setattr(replicates.Replicates, "compute", interfering)
    assert_frame_equal(rows(study(), out), whole, check_exact=True)
    assert refusals


def once_before(monkeypatch, module, name, action, when=lambda *_: True):
    """Let another run cut in."""
    original = getattr(module, name)

    def interrupted(*arguments):
        if when(*arguments):
            monkeypatch.setattr(module, name, original)
            action()
        return original(*arguments)

    monkeypatch.setattr(module, name, interrupted)


@pytest.fixture
def local_locks(monkeypatch):
    """Each run gets the lock, as on two hosts of a Lustre that is mounted with localflock."""
    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", lambda *_: None)


@pytest.mark.usefixtures("local_locks")
def test_a_second_run_spares_the_file_that_the_first_is_writing(out, whole, monkeypatch):
    second = []
    once_before(
        monkeypatch,
        os,
        "replace",
        lambda: second.append(run_study(study(), out)),
        when=lambda _, target: target.suffix == ".parquet",
    )
    assert_frame_equal(rows(study(), out), whole, check_exact=True)
    assert second[0].computed == 500


@pytest.mark.usefixtures("local_locks")
def test_a_shorter_run_does_not_undo_a_longer_one(out, whole, monkeypatch):
    once_before(monkeypatch, replicates.Replicates, "compute", lambda: run_study(study(), out))
    assert_frame_equal(rows(study(replicates=130), out), whole, check_exact=True)
    assert jaxrank1.summarize_study(out).finished


@pytest.mark.usefixtures("local_locks")
def test_of_two_studies_that_start_at_once_one_is_refused(out, whole, monkeypatch):
    once_before(monkeypatch, folder, "_survey", lambda: run_study(study(), out))
    with pytest.raises(ValueError, match=r"another study|Another run has just begun"):
        run_study(study(seed=2), out)
    once_before(monkeypatch, folder, "_survey", lambda: run_study(study(n=[20, 300, 9]), out))
    with pytest.raises(ValueError, match="Another run has just begun"):
        run_study(study(replicates=260), out)
    assert_frame_equal(pd.read_parquet(out)[:500], whole, check_exact=True)
    assert jaxrank1.summarize_study(out).finished


def test_a_folder_without_locks_is_used_with_a_note(out, whole, monkeypatch):
    refusal = OSError(errno.ENOSYS, os.strerror(errno.ENOSYS))
    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", mock.Mock(side_effect=refusal))
    with pytest.warns(folder.StudyNote, match="can't be locked"):
        assert_frame_equal(rows(study(), out), whole, check_exact=True)
