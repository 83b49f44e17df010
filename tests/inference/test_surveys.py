from typing import get_args

import numpy as np
import pandas as pd
import pytest

import jaxrank1
from experiments.surveys import DESIGNS, TRUTHS, Design, draw_groups, draw_records, draw_surveys
from jaxrank1 import bootstrap, independence_test, jackknife, simulate, solve, survey
from jaxrank1.inference.samples import read_samples
from jaxrank1.models.options import ModelOptions
from jaxrank1.options import ModelName
from jaxrank1.runtime.run import Run
from jaxrank1.sampling.resample import resample
from jaxrank1.sampling.seeds import Stream
from jaxrank1.sampling.spread import _span
from jaxrank1.solver.estimator import Settings
from tests.oracles import HAIR_EYE, true_pi

NAMES = {"rows": "a", "cols": "b"}
DESIGN = NAMES | {"weights": "weight", "clusters": "cluster", "strata": "stratum"}
CLUSTERED = Design("", 40, 50, 4, alike=0.04, margins=0.4, informative=3, noise=0.3)
RECORDS = draw_records(TRUTHS["H"], CLUSTERED, np.random.default_rng(0))
QUICK = {"n_resamples": 199, "seed": 1}


def people(table):
    i, j = np.unravel_index(np.repeat(np.arange(table.size), table.flat), table.shape)
    return pd.DataFrame({"a": i, "b": j, "weight": 3.7})


def test_solve_fits_the_weighted_table():
    weighted = pd.crosstab(RECORDS.a, RECORDS.b, RECORDS.weight, aggfunc="sum").fillna(0)
    assert solve(survey(RECORDS, **DESIGN)).pi == pytest.approx(solve(weighted.to_numpy()).pi)


@pytest.mark.parametrize("table", [HAIR_EYE, HAIR_EYE // 12])
def test_equal_weights_and_no_clusters_give_the_plain_results(table):
    sample = survey(people(table), **NAMES, weights="weight")
    own, plain = bootstrap(sample, **QUICK), bootstrap(table, **QUICK)
    np.testing.assert_allclose(own.bootstrap_distribution, plain.bootstrap_distribution, atol=1e-6)
    np.testing.assert_allclose(own.confidence_interval, plain.confidence_interval, atol=0.01)
    own, plain = independence_test(sample, **QUICK), independence_test(table, **QUICK)
    np.testing.assert_allclose(own.null_distribution, plain.null_distribution, atol=1e-6)
    assert (own.n, own.design_effect) == pytest.approx((table.sum(), 1))
    assert plain.design_effect is None
    own, plain = jackknife(sample), jackknife(table)
    assert (own.bias, own.standard_error) == pytest.approx((plain.bias, plain.standard_error))


@pytest.mark.parametrize("scale", [1e-200, 7, 1e200])
def test_rescaling_the_weights_changes_nothing(scale):
    one, other = (
        bootstrap(survey(RECORDS.assign(weight=RECORDS.weight * x), **DESIGN), **QUICK)
        for x in (1, scale)
    )
    np.testing.assert_allclose(one.confidence_interval, other.confidence_interval, atol=1e-6)


def test_asking_everyone_five_times_adds_nothing():
    once = people(HAIR_EYE)[["a", "b"]]
    again = survey(pd.concat([once] * 5).reset_index(names="person"), **NAMES, clusters="person")
    assert again.effective_n == pytest.approx(592, rel=0.002)
    own, plain = (bootstrap(x, n_resamples=1999, seed=1) for x in (again, HAIR_EYE))
    assert own.standard_error == pytest.approx(plain.standard_error, rel=0.06)
    assert own.bias == pytest.approx(plain.bias, abs=0.004)


class Shares:
    operations, on_device = 1, True

    def slots(self, count):
        return 4800

    def blank(self, count):
        return (np.empty((count, 16)),)

    def __call__(self, slots, count, run):
        tables = np.asarray(slots)[:count].reshape(count, 16)
        return (tables / tables.sum(1, keepdims=True),)


@pytest.mark.parametrize(
    "design",
    [
        Design("clusters", 2000, 20, 5, alike=0.03, margins=0.4, strength=0.6, informative=4),
        Design("strata that fix the rows", 20_000, 1, informative=4, noise=0.5),
    ],
)
def test_draws_have_the_covariance_of_the_design(design):
    records = draw_records(TRUTHS["H"], design, np.random.default_rng(1))
    sample = survey(records.assign(stratum=records.a) if design.size == 1 else records, **DESIGN)
    [samples] = read_samples(sample, ModelOptions(), seed=0).samples
    truth, place = (
        samples.populations(Stream.RESAMPLES),
        Settings().estimator(samples.model, 1).place,
    )
    with Run.of_call(1, False, None) as run:
        [([drawn],)] = resample(samples.sampling, truth, [Shares()], 20_000, place, run)
    scale = np.sqrt(np.outer(*[sample.covariance.diagonal()] * 2))
    np.testing.assert_allclose(np.cov(drawn.T) / scale, sample.covariance / scale, atol=0.07)
    np.testing.assert_allclose(drawn.mean(0), samples.p.ravel(), rtol=0.005)


def test_the_interval_covers_where_the_plain_one_does_not():
    truth = TRUTHS["2x2"]
    samples = draw_surveys(truth, CLUSTERED._replace(alike=0.08), 200, seed=2)

    def coverage(result):
        low, high = result.confidence_interval
        return np.mean((low <= true_pi(truth)) & (true_pi(truth) <= high))

    assert coverage(bootstrap(samples, **QUICK)) >= 0.92
    tables, sizes = [x.values for x in samples], [x.n for x in samples]
    assert coverage(bootstrap(tables, n=sizes, **QUICK)) < 0.8


def test_the_test_keeps_its_size_with_twenty_clusters():
    samples = draw_surveys(TRUTHS["E"], DESIGNS[-2], 300, seed=3)
    assert 0.01 <= np.mean(independence_test(samples, **QUICK).pvalue <= 0.05) <= 0.07
    plain = independence_test([x.values for x in samples], n=[x.n for x in samples], **QUICK)
    assert np.mean(plain.pvalue <= 0.05) > 0.5
    associated = draw_surveys(TRUTHS["H"], DESIGNS[-2], 20, seed=3)
    assert (independence_test(associated, **QUICK).pvalue <= 0.05).mean() > 0.8


def test_a_limit_allows_for_margins_that_are_noisier_than_the_residuals():
    truth = TRUTHS["2x2, tied"]
    samples = draw_surveys(truth, Design("", 20, 100, whole_rows=True), 100, seed=1)
    assert np.mean(bootstrap(samples, **QUICK).confidence_interval.low > true_pi(truth)) <= 0.1


def test_a_subgroup_in_few_clusters_has_only_their_degrees_of_freedom():
    rng, samples = np.random.default_rng(6), []
    for _ in range(200):
        records = draw_records(TRUTHS["2x2"], Design("", 20, 200, alike=0.01), rng)
        samples.append(survey(records.assign(weight=records.cluster < 3), **DESIGN))
    low, high = bootstrap(samples, **QUICK).confidence_interval
    pi = true_pi(TRUTHS["2x2"])
    assert np.mean((low <= pi) & (pi <= high)) >= 0.9
    with pytest.raises(ValueError, match="in one cluster"):
        bootstrap(survey(records.assign(weight=records.cluster < 1), **DESIGN))


def test_groups_that_share_clusters_and_move_apart_get_a_wider_interval():
    def width(opposed, apart=False):
        records = draw_groups(np.random.default_rng(0), 60, opposed)
        groups = survey(records, **DESIGN, by="group")
        if apart:
            groups = {k: survey(x, **DESIGN) for k, x in records.groupby("group")}
        return np.ptp(jaxrank1.compare(groups[0], groups[1], **QUICK).confidence_interval)

    assert width(True) > 1.15 * width(True, apart=True)
    assert width(False) == pytest.approx(width(False, apart=True))


def test_models_are_compared_within_the_design():
    once = people(HAIR_EYE)[["a", "b"]]
    again = survey(pd.concat([once] * 5).reset_index(names="person"), **NAMES, clusters="person")
    models = ["independence", {"free": "diagonal"}]
    own, plain = (jaxrank1.compare_models(x, models, **QUICK) for x in (again, HAIR_EYE))
    np.testing.assert_allclose(own.gain_interval, plain.gain_interval, atol=0.02)


def test_the_jackknife_leaves_out_each_cluster():
    records = draw_records(TRUTHS["2x2"], CLUSTERED, np.random.default_rng(4))
    records = records[records.cluster < 15]

    def pi(weights):
        return true_pi(pd.crosstab(records.a, records.b, weights, aggfunc="sum").to_numpy())

    values, variance = [], 0
    for stratum, members in records.groupby("stratum").cluster.unique().items():
        m = len(members)
        weights = records.weight * np.where(records.stratum == stratum, m / (m - 1), 1)
        values += [pi(weights * (records.cluster != k)) for k in sorted(members)]
        variance += (m - 1) * np.var(values[-m:])
    result = jackknife(survey(records, **DESIGN))
    np.testing.assert_allclose(result.jackknife_values, values)
    assert result.standard_error == pytest.approx(np.sqrt(variance))


def test_a_survey_gives_the_same_alone_and_among_others():
    groups = survey(RECORDS.assign(half=RECORDS.index % 2), **DESIGN, by="half")
    together = independence_test(groups | {"plain": HAIR_EYE}, **QUICK)
    for k, table in enumerate([groups[0], groups[1], HAIR_EYE]):
        alone = independence_test(table, **QUICK)
        np.testing.assert_allclose(together.null_distribution[k], alone.null_distribution)
    assert together.n.tolist() == [groups[0].n, groups[1].n, 592]
    assert jackknife(groups).jackknife_values[1].shape == (40,)
    with pytest.raises(ValueError, match="not both"):
        jackknife([groups[0], HAIR_EYE])


def test_the_model_that_named_the_axes_holds_in_every_call():
    records = RECORDS.assign(a=RECORDS.a // 2, b=RECORDS.b // 2)
    sample = survey(records, **DESIGN, given="stratum")
    expected = jaxrank1.solve_multiway(sample.values, given=0).pi
    assert solve(sample).pi == pytest.approx(expected)
    assert jackknife(sample).estimate == pytest.approx(expected)
    assert independence_test(sample, **QUICK, given="stratum").statistic == pytest.approx(expected)


@pytest.mark.parametrize("call", [bootstrap, independence_test, jackknife])
def test_results_give_the_respondents_and_the_design_effect(call):
    sample = survey(RECORDS, **DESIGN)
    result = call(sample, **({} if call is jackknife else QUICK))
    line = result.to_frame().iloc[0]
    assert (line.n, line.design_effect) == (len(RECORDS), sample.design_effect)
    assert f"{len(RECORDS):,}" in repr(result)
    assert "design effect" in repr(result)


def test_simulate_keeps_the_design_effect_at_other_sizes():
    sample = survey(RECORDS, **DESIGN)
    spread = simulate(sample, [10**6, 4 * 10**6], 2000, seed=1).standard_deviation
    plain = simulate(sample.table, 10**6 / sample.design_effect, 2000, seed=1).standard_deviation
    assert spread == pytest.approx([plain, plain / 2], rel=0.25)


def test_a_survey_refuses_a_second_design():
    sample = survey(RECORDS, **DESIGN)
    with pytest.raises(ValueError, match="leave out n"):
        bootstrap(sample, n=500)
    with pytest.raises(ValueError, match="strata="):
        bootstrap(sample, fixed="rows")
    with pytest.raises(ValueError, match="sample size"):
        bootstrap(sample.table)


def test_an_effective_size_may_be_fractional():
    result = bootstrap(HAIR_EYE / 592, n=148.4, n_resamples=1999, seed=1)
    assert result.n == 148.4
    rounded = bootstrap(HAIR_EYE / 592, n=148, n_resamples=1999, seed=1)
    assert result.standard_error == pytest.approx(rounded.standard_error, rel=0.06)
    assert "148.4" in repr(result)


@pytest.mark.filterwarnings("ignore:The variance has only")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"free": "diagonal"},
        {"model": "quasi-symmetry"},
        {"dtype": "float32"},
    ],
)
def test_awkward_surveys_give_shares(options):
    rng, samples = np.random.default_rng(5), []
    while len(samples) < 40:
        n, shares = rng.choice([8, 30, 500]), rng.dirichlet([0.4] * 9)
        a, b = np.divmod(np.r_[0, 4, 8, rng.choice(9, n - 3, p=shares)], 3)
        weight = rng.lognormal(0, rng.choice([0, 1, 8]), n) * np.r_[1, rng.random(n - 1) < 0.8]
        cluster = [a, 3 * a + b, np.arange(n) % 2, np.arange(n)][len(samples) % 4]
        records = {"a": a, "b": b, "w": weight, "c": cluster}
        sample = survey(records, **NAMES, weights="w", clusters="c")
        samples += [sample] * (not sample.in_one_cluster)
    result = bootstrap(samples, n_resamples=47, seed=1, **options)
    low, high = result.confidence_interval
    assert ((low >= 0) & (low <= high) & (high <= 1)).all()
    assert (result.bootstrap_distribution > 0).all()
    assert (independence_test(samples, n_resamples=47, **options).null_distribution > 0).all()


@pytest.mark.parametrize("model", get_args(ModelName))
def test_noise_within_any_model_is_told_from_its_residuals(model):
    [samples] = read_samples(survey(RECORDS, **DESIGN), ModelOptions(model)).samples
    assert (
        np.linalg.matrix_rank(_span(samples.model), 1e-7) == 16 - samples.model.degrees_of_freedom
    )
