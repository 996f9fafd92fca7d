"""Each adapter inside its real host."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from dowhy.gcm.falsify import FalsifyConst, falsify_graph, validate_lmc
from pgmpy.base import DAG
from pgmpy.causal_discovery import PC
from pgmpy.metrics import FisherC
from scipy import stats
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.pcmci import PCMCI

import ci_plugins as cp
from ci_plugins.hosts.dowhy import DoWhyTest
from ci_plugins.hosts.pgmpy import PgmpyTest
from ci_plugins.hosts.tigramite import TigramiteTest

pytestmark = pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning")


@pytest.fixture
def frame(rng):
    a, b = rng.normal(size=800), rng.choice(["p", "q", "r"], 800)
    c = a + 1.5 * (b == "q") + rng.normal(size=800)
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": c + rng.normal(size=800)})


@pytest.mark.parametrize("rule", [None, "pvalue", "effect"])
def test_pgmpy(rule, frame):
    test = PgmpyTest(cp.RegressionCI(frame))
    search = PC(variant="stable", ci_test=test, orient_rule=rule, show_progress=False).fit(frame)
    assert set(search.causal_graph_.edges()) == {("a", "c"), ("b", "c"), ("c", "d")}


def test_pgmpy_keeps_the_edges_of_a_copied_column(frame):
    frame = frame.assign(copy=2 * frame.c).set_axis([4, 3, 2, 1, 0], axis=1)
    search = PC(ci_test=PgmpyTest(cp.RegressionCI(frame)), show_progress=False).fit(frame)
    assert all(search.skeleton_.has_edge(2, other) for other in (4, 3, 1))


def test_pgmpy_s_integer_labels_are_labels(frame):
    frame = frame.set_axis([1, 2, 3, 0], axis=1)
    search = PC(variant="stable", ci_test=PgmpyTest(cp.RegressionCI(frame)), show_progress=False).fit(frame)
    assert set(search.causal_graph_.edges()) == {(1, 3), (2, 3), (3, 0)}


def test_pgmpy_s_fisher_c(frame):
    plain = cp.RegressionCI(frame)
    metric = FisherC(ci_test=PgmpyTest(plain), show_progress=False)
    pvalues = [plain("a", "b"), plain("a", "d", ["c"]), plain("b", "d", ["c"])]
    assert metric(frame, DAG([("a", "c"), ("b", "c"), ("c", "d")])) == pytest.approx(stats.combine_pvalues(pvalues)[1])
    assert metric(frame, DAG([("c", "a"), ("c", "b"), ("a", "d")])) < 1e-4


def test_pgmpy_s_edge_strength(frame):
    plain = cp.RegressionCI(frame)
    strengths = DAG([("c", "d")]).edge_strength(frame, ci_test=PgmpyTest(plain))
    assert strengths == {("c", "d"): -plain.result("c", "d").log_pvalue}


@pytest.mark.parametrize("names", [None, ["a", "b", "c", "d"], ["x0", "x1", "x2", "x3"]])
def test_pgmpy_fits_an_array(names, frame):
    array = frame.assign(b=pd.factorize(frame.b)[0]).to_numpy()
    test = PgmpyTest(cp.RegressionCI(array if names is None else pd.DataFrame(array, columns=names)))
    search = PC(variant="stable", ci_test=test, show_progress=False).fit(array)
    assert set(search.causal_graph_.edges()) == {("x0", "x2"), ("x1", "x2"), ("x2", "x3")}


def test_pgmpy_s_names_for_an_array_are_not_confused_with_the_table_s(rng):
    frame = pd.DataFrame(rng.normal(size=(50, 3)), columns=["x1", "x2", "x3"])
    with pytest.raises(cp.CIPluginsError, match="Give fit the test's own DataFrame"):
        PC(variant="stable", ci_test=PgmpyTest(cp.RegressionCI(frame)), show_progress=False).fit(frame.to_numpy())


@pytest.mark.parametrize("test", ["regression_ci", "model_x_crt"])
def test_tigramite(test, rng):
    series = rng.normal(size=(600, 3))
    series[1:, 1] = np.digitize(series[:-1, 0] + rng.logistic(size=599), [-1, 1])
    series[1:, 2] += series[:-1, 1] == 1
    data = DataFrame(series[1:], data_type=np.tile([0, 1, 0], (599, 1)))
    found = PCMCI(data, TigramiteTest(test)).run_pcmci(tau_min=1, tau_max=2, pc_alpha=0.05, alpha_level=0.001)
    assert np.argwhere(found["graph"] == "-->").tolist() == [[0, 1, 1], [1, 2, 1]]


def test_tigramite_never_separates_by_a_copy(rng):
    x, noise = rng.normal(size=(2, 200))
    y = 0.4 * x + noise
    test = TigramiteTest()
    test.set_dataframe(DataFrame(np.column_stack([x, y, 3 * x])))
    expected = pytest.approx(cp.ModelXCRT(np.column_stack([x, y]))(0, 1), abs=0)
    assert test.run_test([(0, 0)], [(1, 0)], [])[1] == expected
    assert test.run_test([(0, 0)], [(1, 0)], [(2, 0)])[1] == expected
    assert test.run_test_raw(x[:, None], y[:, None], 3 * x[:, None])[1] == expected


def linked(found, names):
    """The (cause, effect) pairs of different series, at any lag."""
    return {(names[i], names[j]) for i, j, _ in np.argwhere(np.isin(found["graph"], ["-->", "o-o", "x-x"])) if i != j}


def run(method, series):
    search = PCMCI(DataFrame(series.to_numpy(float), var_names=list(series)), TigramiteTest("regression_ci"))
    if method == "pcmci":
        return linked(search.run_pcmci(tau_max=2, pc_alpha=0.05, alpha_level=0.001), list(series))
    return linked(search.run_pcmciplus(tau_max=2, pc_alpha=0.001), list(series))


@pytest.fixture
def series(rng):
    a, b, c = rng.normal(size=(3, 400))
    b[1:] += 0.7 * a[:-1]
    return pd.DataFrame({"a": a, "b": b, "c": c})


@pytest.mark.parametrize("method", ["pcmci", "pcmciplus"])
def test_tigramite_links_a_weekday_only_to_what_depends_on_it(method, series):
    series["weekday"] = np.arange(len(series)) % 7
    with pytest.warns(cp.CIPluginsWarning, match=r"'weekday\(t-\d\)' is a copy of 'weekday\(t-\d\)'"):
        assert run(method, series) == {("a", "b")}
    series[["a", "c"]] += 2.0 * (series[["weekday", "weekday"]].to_numpy() >= 5)
    series.loc[1:, "b"] += 1.4 * (series.weekday.to_numpy()[:-1] >= 5)
    assert run(method, series) == {("a", "b"), ("weekday", "a"), ("weekday", "c")}


@pytest.mark.parametrize("method", ["pcmci", "pcmciplus"])
def test_tigramite_keeps_the_links_of_a_copied_series(method, series):
    links = run(method, series.assign(a2=3 * series.a + 1, b2=-series.b))
    among_copies = {("a", "a2"), ("a2", "a"), ("b", "b2"), ("b2", "b")}
    assert links - among_copies == {("a", "b"), ("a2", "b"), ("a", "b2"), ("a2", "b2")}


def test_tigramite_adds_no_link_for_a_grouping_of_a_condition(series):
    weekday = np.arange(len(series)) % 7
    test = TigramiteTest()
    data = np.column_stack([weekday >= 5, series.a + weekday, weekday])
    test.set_dataframe(DataFrame(data, var_names=["weekend", "sales", "weekday"]))
    with pytest.warns(cp.CIPluginsWarning, match=r"'weekend\(t-1\)' cannot be tested against 'sales\(t\)'"):
        assert test.run_test([(0, -1)], [(1, 0)], [(2, -1)], tau_max=1) == (0, 1)


@pytest.mark.parametrize("method", ["run_pcmci", "run_pcmciplus"])
def test_tigramite_chooses_its_own_alpha(method, series):
    series = series.assign(b=np.digitize(series.b, [-0.5, 0.5]), flat=1.0)
    search = PCMCI(DataFrame(series.to_numpy(float)), TigramiteTest("regression_ci"))
    found = getattr(search, method)(tau_min=1, tau_max=1, pc_alpha=None)
    assert np.argwhere(found["p_matrix"] < 0.001).tolist() == [[0, 1, 1]]


def test_tigramite_s_score_is_that_of_parcorr_on_numbers(series):
    def scores(test):
        test.set_dataframe(DataFrame(series.to_numpy()))
        sets = [[], [(0, -1)], [(0, -1), (2, -2)], [(1, -1)]]
        found = np.array([test.get_model_selection_criterion(1, parents, 2) for parents in sets])
        return found - found[0]

    assert scores(TigramiteTest()) == pytest.approx(scores(ParCorr()))


def test_tigramite_s_score_reads_labels_as_labels(series):
    label = np.digitize(series.a, [-0.5, 0.5])
    response = np.roll(np.array([0, 2, 1])[np.digitize(series.c + 2 * (label == 1), [0, 1])], 1)
    test = TigramiteTest()
    test.set_dataframe(DataFrame(np.column_stack([label, response]).astype(float)))
    gain = -test.get_model_selection_criterion(1, [(0, -1)], 1)
    assert gain > 50
    test.set_dataframe(DataFrame(np.column_stack([(label + 1) % 3, (response + 1) % 3]).astype(float)))
    assert -test.get_model_selection_criterion(1, [(0, -1)], 1) == pytest.approx(gain)


def test_dowhy(frame):
    def violations(edges):
        tests = dict.fromkeys(["independence_test", "conditional_independence_test"], DoWhyTest())
        found = falsify_graph(
            nx.DiGraph(edges),
            frame,
            **tests,
            significance_ci=0.001,
            n_permutations=5,
            show_progress_bar=False,
            n_jobs=1,
        )
        return found.summary[FalsifyConst.VALIDATE_LMC][FalsifyConst.GIVEN_VIOLATIONS]

    assert violations([("a", "c"), ("b", "c"), ("c", "d")]) == 0
    assert violations([("c", "a"), ("c", "b"), ("a", "d")]) > 0


def test_dowhy_s_several_columns_and_no_answer(frame):
    test, plain = DoWhyTest(), cp.ModelXCRT(frame)
    expected = 2 * min(plain("a", "d", ["c"]), plain("b", "d", ["c"]))
    assert test(frame[["a", "b"]].to_numpy(), frame.d, frame[["c"]]) == pytest.approx(min(expected, 1))
    assert test(frame.a, frame.d, frame.a * 2) == 0


@pytest.fixture
def sites(rng):
    """Twenty sites, whose numbers say nothing of their effect on a and b."""
    site = rng.integers(20, size=600)
    a, b = rng.normal(size=20)[site] + rng.normal(size=(2, 600))
    return pd.DataFrame({"site": pd.Categorical(site), "w": rng.normal(size=600), "a": a, "b": b}).sample(
        frac=1, random_state=0
    )


def local_markov_pvalues(edges, frame, test):
    found = validate_lmc(nx.DiGraph(edges), frame, independence_test=test, conditional_independence_test=test, n_jobs=1)
    return {pair: pvalue for pair, (pvalue, _) in found[FalsifyConst.P_VALUES].items()}


FORK = [("site", "a"), ("site", "b"), ("w", "a")]


@pytest.mark.parametrize("given", ["nothing", "data", "types"])
def test_dowhy_reads_a_categorical_of_integers_as_a_label(given, sites):
    plain = cp.RegressionCI(sites)
    if given == "types":
        sites = sites.astype({"site": int})
    options = {"nothing": {}, "data": {"data": sites}, "types": {"data": sites, "types": {"site": "categorical"}}}
    found = local_markov_pvalues(FORK, sites, DoWhyTest("regression_ci", **options[given]))
    assert found["a", "b"] == pytest.approx(plain("a", "b", ["site", "w"]))
    assert found["b", "a"] == pytest.approx(plain("a", "b", ["site"]))
    assert found["site", "w"] == pytest.approx(plain("site", "w"))
    assert min(found.values()) > 0.001


def test_dowhy_with_data_keeps_orders_numbers_and_missing_cells(sites):
    grade = pd.Categorical.from_codes(np.digitize(sites.w, [-1, 0, 1]), ["low", "fair", "good", "top"], ordered=True)
    frame = sites.assign(site=sites.site.astype("Int64").mask(sites.w > 2), w=grade)
    found = local_markov_pvalues(FORK, frame, DoWhyTest("regression_ci", data=frame))
    plain = cp.RegressionCI(frame)
    assert found["a", "b"] == pytest.approx(plain("a", "b", ["site", "w"]), abs=0)
    assert found["b", "w"] == pytest.approx(plain("b", "w", ["site"]))


def test_dowhy_says_when_whole_numbers_stay_numbers(sites):
    few = sites[:100]
    with pytest.warns(cp.CIPluginsWarning, match=r"DoWhyTest\(data=frame\)"):
        DoWhyTest()(few.a, few.b, few[["site"]].values)


def test_dowhy_refuses_types_that_it_cannot_place(sites):
    with pytest.raises(cp.CIPluginsError, match="types needs data="):
        DoWhyTest(types={"site": "categorical"})
    with pytest.raises(cp.CIPluginsError, match="Did you mean 'site'"):
        DoWhyTest(data=sites, types={"sites": "categorical"})
    with pytest.raises(cp.CIPluginsError, match="'site', 'number' have the same cells"):
        local_markov_pvalues(FORK, sites, DoWhyTest(data=sites.assign(number=sites.site.astype(int))))
