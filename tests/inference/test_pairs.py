import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

from experiments.surveys import COLUMNS, draw_answers, is_planted
from jaxrank1 import TableNote, bootstrap, pairs, solve, solve_multiway, survey
from jaxrank1.cli import main
from jaxrank1.inference.pairs import _padded, qvalues
from tests.models.designs import NO_THREE_WAY
from tests.oracles import EXAMPLES

ANSWERS = draw_answers(np.random.default_rng(0), 600, [4, 4, 2, 3], planted=1)


def test_each_line_is_its_pairs_own_table():
    answers = ANSWERS.mask(np.random.default_rng(1).random(ANSWERS.shape) < 0.1)
    screen = pairs(answers, seed=1)
    assert len(screen) == 6
    assert screen.pi_star_low.is_monotonic_decreasing
    assert screen.loc[0, ["first", "second"]].tolist() == ["v0", "v1"]
    for found in screen.itertuples():
        table = pd.crosstab(answers[found.first], answers[found.second]).to_numpy()
        padded = np.pad(table, [(0, 4 - size) for size in table.shape])
        assert (found.n, found.pi_star) == pytest.approx((table.sum(), solve(padded).pi_star))
        assert found.pi_star_low <= found.adjusted_pi_star <= found.pi_star_high
    alone = bootstrap(pd.crosstab(answers.v0, answers.v1).to_numpy(), n_resamples=199, seed=1)
    assert screen.pi_star_low[0] == pytest.approx(alone.pi_star.confidence_interval.low)


def test_the_seed_in_the_result_repeats_it():
    screen = pairs(ANSWERS)
    pd.testing.assert_frame_equal(screen, pairs(ANSWERS, seed=screen.attrs["seed"]))


def test_a_weak_pair_comes_before_sparse_noise_and_is_discovered():
    rng = np.random.default_rng(2)
    answers = draw_answers(rng, 300, [2, 2, *[4] * 14], planted=0)
    answers["v0"], answers["v1"] = np.divmod(np.repeat(range(4), [96, 54, 54, 96]), 2)
    screen = pairs(answers, seed=1)
    assert is_planted(screen, 1)[0]
    assert screen.pi_star.idxmax() != 0
    # With 199 draws alone, no lone pair among 120 could have a q-value below 0.6.
    assert screen.qvalue[0] <= 0.01
    assert (screen.qvalue[1:] > 0.05).all()


def test_qvalues_are_benjamini_and_hochbergs():
    pvalue = np.random.default_rng(0).integers(1, 30, 50) ** 3 / 30**3
    found = qvalues(np.r_[np.nan, pvalue])
    np.testing.assert_allclose(found, np.r_[np.nan, stats.false_discovery_control(pvalue)])


def test_clusters_make_no_false_discoveries():
    answers = draw_answers(np.random.default_rng(3), 30_000, [4] * 8, planted=1, clusters=30)
    screen = pairs(answers, seed=1, **COLUMNS)
    assert ((screen.qvalue <= 0.05) == is_planted(screen, 1)).all()
    own = survey(answers, rows="v0", cols="v1", **COLUMNS)
    expected = solve(own).pi_star, own.design_effect
    assert screen.loc[0, ["pi_star", "design_effect"]].tolist() == pytest.approx(expected)
    assert (pairs(answers.drop(columns=[*COLUMNS.values()]), seed=1).qvalue <= 0.05).sum() > 5


def test_a_screen_for_item_bias():
    rng = np.random.default_rng(4)
    group = rng.integers(2, size=4000)
    level = rng.binomial(3, 0.35 + 0.3 * group)
    items = {
        name: rng.random(4000) < 0.15 + 0.18 * level + bias * group
        for name, bias in {"fair": 0, "biased": 0.2, "just": 0}.items()
    }
    answers = pd.DataFrame({**items, "group": group, "level": level})
    screen = pairs(answers, against="group", given="level", seed=1)
    assert screen.second.tolist() == ["group"] * 3
    assert screen[screen.qvalue <= 0.05]["first"].tolist() == ["biased"]
    table = answers.value_counts(["level", "biased", "group"])
    assert screen.pi_star[0] == pytest.approx(solve_multiway(table, given="level").pi_star)


def test_other_columns_are_named_and_left_out():
    rng = np.random.default_rng(5)
    others = {"id": range(600), "age": rng.integers(80, 100, 600), "income": rng.random(600)}
    answers = ANSWERS.assign(**others, name=[f"p{k}" for k in range(600)], wave=1)
    with pytest.warns(TableNote) as notes:
        screen = pairs(answers, seed=1)
    assert "'id', 'age', 'income', 'name'" in str(notes[0].message)
    assert "'wave'" in str(notes[1].message)
    pd.testing.assert_frame_equal(screen, pairs(answers, list(ANSWERS), seed=1))


def test_pairs_that_have_no_figures():
    halves = ANSWERS.assign(v2=ANSWERS.v2[::2], v3=ANSWERS.v3[1::2])
    assert pairs(halves, seed=1).iloc[-1].dropna().tolist() == ["v2", "v3", 0]
    town = ANSWERS.index % 12
    local = ANSWERS.assign(v3=ANSWERS.v3.where(town == 0), town=town)
    assert pairs(local, clusters="town").qvalue.isna().tolist() == [False] * 3 + [True] * 3
    letters = pd.DataFrame(np.random.default_rng(6).choice(list("abcdefghijklmno"), (600, 2)))
    with pytest.warns(TableNote, match="'0 by 1'"):
        assert pairs(letters).iloc[0].dropna().tolist() == [0, 1, 600]


@pytest.mark.parametrize(
    ("records", "options", "message"),
    [
        (ANSWERS[["v0"]], {}, "no column but 'v0'"),
        (ANSWERS, {"columns": ["v0", "v9"]}, "no column 'v9'"),
        (ANSWERS, {"against": "v0", "given": "v0"}, "named twice"),
        (ANSWERS, {"model": "symmetry"}, "model must be one of"),
        (ANSWERS, {"seed": [1, 2]}, "one number"),
        (ANSWERS.assign(weight=1.5), {}, 'weights="weight"'),
        (ANSWERS.value_counts().reset_index(), {}, 'count="count"'),
    ],
)
def test_refusals(records, options, message):
    with pytest.raises(ValueError, match=message):
        pairs(records, **options)


def test_few_shapes_hold_all_the_tables_and_none_is_made_dear():
    shapes = dict(enumerate([(i, j) for i in range(2, 10) for j in range(2, i + 1)] * 20))
    padded = _padded(shapes | {-1: (50, 2)}, 199, 1000)
    assert all((np.array(padded[k]) >= shapes[k]).all() for k in shapes)
    assert len(set(padded.values())) <= 7
    assert padded[-1][1] <= 3
    assert min(padded[0]) < 7


def test_the_command(tmp_path):
    path, out, plot = (tmp_path / name for name in ("in.csv", "out.csv", "map.svg"))
    answers = ANSWERS.rename(columns={"v0": "=$a$"})
    path.write_text("Wave 3\n" + answers.to_csv(index=False))
    command = ["pairs", str(path), "--seed=1"]
    result = CliRunner().invoke(main, [*command, "--top=2", f"--out={out}", f"--plot={plot}"])
    assert "The first 2 of 6 pairs" in result.stdout
    assert "=$a$ by v1" in result.stdout
    saved = pd.read_csv(out)
    np.testing.assert_allclose(saved.qvalue, pairs(answers, seed=1).qvalue)
    assert saved["first"][0] == "'=$a$"
    assert "=$a$" in plot.read_text()
    result = CliRunner().invoke(main, [*command, "--against=v1", "--columns==$a$,v2", "--json"])
    assert json.loads(result.stdout)["first"] == ["=$a$", "v2"]


def test_a_screen_against_a_common_odds_ratio(tmp_path):
    exam, plot = EXAMPLES / "exam.csv", tmp_path / "items.svg"
    options = ["--columns=q4,q8", "--against=group", "--model=common-odds-ratio", "--seed=1"]
    command = ["pairs", str(exam), *options]
    assert "needs strata" in CliRunner().invoke(main, command).stderr
    saving = [f"--out={tmp_path / 'out.csv'}", f"--plot={plot}"]
    report = CliRunner().invoke(main, [*command, "--given=band", *saving]).stdout
    assert "under a common odds ratio, given band" in " ".join(report.split())
    assert "q8 •" in plot.read_text("utf-8")
    assert "q4 •" not in plot.read_text("utf-8")
    for line in pd.read_csv(tmp_path / "out.csv").itertuples():
        table = pd.read_csv(exam).value_counts(["band", "group", line.first])
        assert line.pi_star == pytest.approx(solve_multiway(table, NO_THREE_WAY).pi_star)


def test_only_two_by_two_pairs_are_screened_for_a_common_odds_ratio():
    with pytest.warns(TableNote, match="more than two levels on a side.*'v0 by v2'"):
        screen = pairs(ANSWERS, ["v0"], against="v2", given="v3", model="common-odds-ratio")
    assert screen.iloc[0].dropna().tolist() == ["v0", "v2", 600]
