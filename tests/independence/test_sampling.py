"""Clusters, sampling weights and cells missing at random."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from causallearn.search.ConstraintBased.PC import pc
from scipy import stats
from sklearn.linear_model import LinearRegression

import ci_plugins as cp
from benchmarks import sampling
from ci_plugins.errors import DataError
from ci_plugins.table import Sample, Table
from tests.rates import assert_no_gross_break

search = partial(cp.discover, progress=False)


@pytest.mark.parametrize("test", sampling.TESTS)
@pytest.mark.parametrize("name", sampling.DESIGNS)
def test_no_gross_break(name, test):
    design = sampling.DESIGNS[name]("continuous", "continuous")
    assert_no_gross_break(sampling.TESTS[test], design, partial(design, effect=3))


@pytest.fixture
def schools(rng):
    frame, _ = sampling.clustered("continuous", "continuous", False, rng, n_clusters=60, effect=0.1)
    return frame.assign(weight=rng.uniform(1, 10, len(frame)))


ROLES = {"cluster": "group", "sample_weight": "weight"}


@pytest.mark.parametrize("test", sampling.TESTS.values())
def test_what_changes_nothing(test, schools):
    def pvalue(frame, **roles):
        return test(frame, **roles)("x", "y", ["z"])

    assert pvalue(schools.assign(group=range(len(schools)), weight=3), **ROLES) == pvalue(schools)
    alike = schools.assign(weight=schools.weight * 1234.5, group="school " + schools.group.astype(str)).iloc[::-1]
    assert pvalue(alike, **ROLES) == pytest.approx(pvalue(schools, **ROLES), rel=1e-6)


def test_the_error_is_the_cluster_jackknife_of_statsmodels_fits(schools):
    def fit(frame):
        return sm.WLS.from_formula("y ~ x + z", frame, weights=frame.weight).fit()

    found = cp.effect_confidence_set(schools, "x", "y", adjust=["z"], learner="linear", **ROLES)
    slope, left_out = fit(schools).params.x, [fit(schools[schools.group != own]).params.x for own in range(60)]
    error = found._main.in_units(found._main.estimate.variance**0.5)
    assert (found.estimate, error) == pytest.approx((slope, np.linalg.norm(np.array(left_out) - slope)), rel=1e-5)


def test_the_score_test_is_close_to_statsmodels_with_many_clusters(rng):
    frame, _ = sampling.clustered("continuous", "continuous", False, rng, n_clusters=1000)
    frame["weight"] = rng.uniform(1, 10, len(frame))
    model = sm.WLS.from_formula("y ~ x + z", frame, weights=frame.weight)
    expected = model.fit(cov_type="cluster", cov_kwds={"groups": frame.group}).tvalues.x ** 2
    assert cp.RegressionCI(frame, **ROLES).result("x", "y", "z").statistic == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("role", ROLES)
def test_no_gross_break_of_the_shift_test(role):
    design = partial(sampling.with_target, role)
    assert_no_gross_break(cp.ShiftCorrectedCRT, design, partial(design, effect=1.5))


def test_a_search_on_clusters(rng):
    frame, dag = sampling.clustered_graph(rng)
    found = search(frame, cluster="group")
    true, n_found, n_true = sampling.counts(found.skeleton, dag)
    assert ("group" in found.names, true >= 0.95 * n_found, true > 0.7 * n_true) == (False, True, True)
    assert "cluster='group'" in str(search(frame.iloc[:, -6:]))


@pytest.mark.parametrize("algorithm", ["order", "pc", "fci"])
def test_a_search_with_weights(algorithm, rng):
    frame, _ = sampling.weighted("continuous", "continuous", rng, n=1500)
    found = search(frame, algorithm, sample_weight="weight")
    assert found.skeleton.sum().to_dict() == {"x": 1, "y": 1, "z": 2}
    assert found.stability(4).query("kind == ''").share.sum() < 0.6
    assert search(frame.drop(columns="weight"), algorithm).skeleton.x.y


@pytest.mark.filterwarnings("error")
def test_by_position_in_causal_learn(schools):
    graph = pc(schools.to_numpy(), 0.01, "model_x_crt", show_progress=False, cluster=4, sample_weight=5).G.graph
    assert (graph[4:].any(), graph[:4].any()) == (False, True)


def test_your_learner_s_folds_and_the_halves_take_whole_clusters(schools, rng):
    sample = Sample(Table.of(schools, cluster="group"))
    for rows in (sample.half(rng), *sample.halves(1), *map(np.flatnonzero, sample.folds(rng))):
        assert schools.group.isin(schools.group[rows]).sum() == len(rows) < 0.8 * len(schools)
    assert cp.ModelXCRT(schools, learner=LinearRegression(), **ROLES)("y", "z", ["x"]) < 1e-4


def test_they_enter_the_cache_s_keys(schools, tmp_path):
    def pvalue(**options):
        test = cp.ModelXCRT(schools, **options)
        found = test("x", "y")
        test.runner.cache.flush()
        return found

    cases = [{}, {"cluster": "group"}, {"sample_weight": "weight"}, ROLES]
    assert [pvalue(cache_path=tmp_path / "c", **own) for own in cases] == [pvalue(**own) for own in cases]
    assert len({pvalue(**own) for own in cases}) == 4


def test_a_query_that_the_clusters_cannot_bear_has_no_answer(rng):
    frame = pd.DataFrame({"x": rng.integers(5, size=900), "y": rng.integers(5, size=900), "g": np.arange(900) % 12})
    with pytest.warns(cp.CIPluginsWarning):
        result = cp.ModelXCRT(frame.astype("category"), cluster="g").result("x", "y")
    assert (result.status, np.isnan(result.pvalue)) == ("too_few_clusters", True)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("group", None, "'group' is missing in 1 rows"),
        ("weight", -1, "'weight' is negative"),
        ("weight", np.nan, "'weight' is missing"),
        ("weight", np.inf, "'weight' is infinite"),
    ],
)
def test_bad_cells_are_named(schools, column, cell, message):
    schools[column] = schools[column].mask(schools.index == 3, cell)
    with pytest.raises(DataError, match=message):
        search(schools, **ROLES)


def test_what_cannot_be_made_right_is_refused(schools):
    law = cp.KnownLaw("x", [], lambda z: stats.norm())
    for call, message in (
        (partial(search, schools.assign(group=schools.group % 4)), "'group' has 4 clusters"),
        (partial(cp.EValueCI, schools), "one independent row"),
        (partial(cp.ModelXCRT, schools, laws=[law]), "known law cannot take cluster='group'"),
        (partial(search, schools, test="fisherz"), "'fisherz' cannot take"),
        (partial(cp.effect_confidence_set, schools, "x", "y", "lrt"), "method='lrt' cannot take"),
        (partial(cp.ShiftCorrectedCRT, schools, schools.drop(columns="y"), procedure="cspcr"), "csPCR cannot"),
    ):
        with pytest.raises(DataError, match=message):
            call(**ROLES)

    class Own(cp.RegressionCI):
        def _answer(self, query):
            return cp.CIResult.of(0, 0, 0, query.n, "")

    with pytest.raises(DataError, match="Own cannot take"):
        Own(schools, **ROLES)


@pytest.mark.parametrize("algorithm", ["order", "pc", "fci"])
def test_cells_missing_at_random_make_no_edge(algorithm, rng):
    frames = [sampling.collider(rng, 6000) for _ in range(6)]
    found = [search(frame, algorithm) for frame in frames]
    right = [own for own in found if own.edges.target.tolist() == ["w", "w"] and own.edges.kind.str.endswith(">").all()]
    assert len(right) >= 5
    assert "weighted to stand for those with missing cells" in right[0].explain("x", "y")
    assert search(frames[0], algorithm, correct_missing=False).skeleton.x.y


def test_the_correction_keeps_a_true_edge_and_says_where_it_cannot_work(rng):
    frame = sampling.collider(rng, 4000)
    assert search(frame.assign(y=frame.y - 0.2 * frame.x)).skeleton.x.y
    assert "seldom_seen" not in [finding.kind for finding in search(frame).findings]
    assert "seldom_seen" in [finding.kind for finding in search(sampling.collider(rng, most=1.0)).findings]


def kinds(frame, **roles):
    return [finding.kind for finding in cp.ModelXCRT.validate_data(frame, **roles)]


def test_findings_name_their_remedy(schools, rng):
    frame = schools.rename(columns={"group": "code", "weight": "wgt"}).sample(frac=1, random_state=0)
    frame.iloc[::9, :2] = np.nan
    group, weight, *_, missing = cp.ModelXCRT.validate_data(frame)
    assert "cluster='code'" in group.message
    assert "sample_weight='wgt'" in weight.message
    assert (missing.kind, set(missing.columns)) == ("missing", {"x", "y"})
    assert kinds(frame, cluster="code", sample_weight="wgt") == ["missing"]
    series = pd.DataFrame(
        {"day": range(600), "level": sm.tsa.ArmaProcess([1, -0.7]).generate_sample(600, distrvs=rng.standard_normal)}
    )
    assert kinds(series) == ["serial"]


def test_sorted_rows_and_whole_amounts_are_no_sign(rng):
    age, sex = rng.integers(20, 70, 3000), rng.integers(2, size=3000)
    frame = pd.DataFrame({"age": age, "sex": sex, "weight": 60 + age / 5 + 9 * sex + 4 * rng.normal(size=3000)})
    frame["income"] = frame.weight / 4 + np.sin(age / 10) + rng.normal(size=3000)
    edges = search(frame).edges
    for keys in (["age"], ["weight"], ["sex", "age"], ["age", "sex", "income"]):
        assert kinds(frame.sort_values(keys)) == []
    pd.testing.assert_frame_equal(search(frame.sort_values("weight")).edges, edges, rtol=1e-5)


def test_a_case_control_study_keeps_its_power(rng):
    z = rng.normal(size=60_000)
    x = sampling.flags(rng, z)
    y = sampling.flags(rng, z + x - 5)
    frame = pd.DataFrame({"x": x, "y": y, "z": z, "weight": 100 - 99 * y})[(y > 0) | (rng.random(60_000) < 0.01)]
    assert cp.ModelXCRT(frame, sample_weight="weight")("x", "y", "z") < 0.001
    assert not cp.effect_confidence_set(frame, "x", "y", adjust=["z"], sample_weight="weight").zero_plausible


def test_weights_refit_the_slopes(rng):
    z, x, y = rng.normal(size=(3, 12_000))
    chances = 0.1 + 0.9 / (1 + np.exp(-3 * z * (x + y)))
    frame = pd.DataFrame({"x": x, "y": y, "z": z, "weight": 1 / chances})[rng.random(12_000) < chances]
    assert cp.ModelXCRT(frame, sample_weight="weight")("x", "y", "z") > 0.001


@pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning")
def test_only_clusters_with_weight_count(schools):
    frame = schools.assign(weight=schools.weight * (schools.group < 3))
    assert cp.ModelXCRT(frame, **ROLES).result("x", "y").status == "too_few_clusters"
    assert cp.effect_confidence_set(frame, "x", "y", adjust=["z"], **ROLES).width == np.inf


def test_copies_on_other_rows_and_keys_keep_the_sampling(schools):
    rows, test = np.arange(0, len(schools), 2), cp.ModelXCRT(schools, **ROLES)
    assert test.on_rows(rows)("x", "y") == pytest.approx(cp.ModelXCRT(schools.iloc[rows], **ROLES)("x", "y"), rel=1e-4)
    others = (schools.assign(weight=schools.weight**2), schools.assign(group=schools.group // 2))
    assert len({test._identity((0, 1)), *(cp.ModelXCRT(own, **ROLES)._identity((0, 1)) for own in others)}) == 3


def test_the_correction_ignores_a_weighted_answer_that_is_only_noisier(rng):
    frame = sampling.collider(rng, 4000)
    runner = cp.ModelXCRT(frame).runner
    query = runner.canonical([0, 2, 1])
    plain = runner.result(list(query))
    weighted = runner.correction._weighted(query).runner.result(list(query))
    assert weighted.log_pvalue > plain.log_pvalue
    assert runner.correction.corrected(query, plain) is plain


def test_the_correction_keeps_the_sampling_weights(rng):
    frame = sampling.collider(rng, 12_000)
    chances = np.where(frame.w > 0, 0.15, 1.0)
    drawn = frame.assign(weight=1 / chances)[rng.random(12_000) < chances]
    assert not search(drawn, "pc", sample_weight="weight").skeleton.x.y


def test_the_correction_on_a_long_table_with_few_and_nested_gaps(rng):
    frame = sampling.collider(rng, 40_000, most=0.0).assign(later=rng.normal(size=40_000))
    is_lost = rng.random(40_000) < 0.7 * (frame.w > 2.3)
    frame = frame.assign(y=frame.y.mask(is_lost), later=frame.later.mask(is_lost & (frame.w > 2.6)))
    assert search(frame, "pc", correct_missing=False).skeleton.x.y
    found = search(frame, "pc")
    assert not found.skeleton.x.y
    assert found.test.runner.correction._telling((3, 1)) == (1,)


def test_a_retest_with_weights_is_the_weighted_test_built_afresh(rng):
    frame = sampling.collider(rng, 3000).assign(z=rng.normal(size=3000))
    runner = cp.ModelXCRT(frame).runner
    runner.result([0, 1, 3])  # whose fits the retest shares
    weighted = runner.correction._weighted((0, 1, 3))
    afresh = cp.ModelXCRT(frame.assign(weight=weighted.table.sampling.weights), sample_weight="weight")
    assert weighted.result("x", "y", "z").statistic == pytest.approx(afresh.result("x", "y", "z").statistic)


def test_few_missing_cells_on_a_long_table_make_no_edge(rng):
    frame = sampling.collider(rng, 60_000, most=0.0)
    frame["y"] = frame.y.mask((frame.w > 3.1) & (rng.random(60_000) < 0.5))
    assert frame.y.isna().mean() < 0.02
    assert (search(frame, "pc", correct_missing=False).skeleton.x.y, search(frame, "pc").skeleton.x.y) == (True, False)
