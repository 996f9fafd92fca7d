"""The adapter inside tigramite."""

import numpy as np
import pandas as pd
import pytest
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.pcmci import PCMCI

import ci_plugins as cp
from ci_plugins.hosts.tigramite import TigramiteTest

pytestmark = pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning")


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


@pytest.mark.parametrize("var_names", [None, ["weather", "sales"]])
@pytest.mark.parametrize("pc_alpha", [0.05, None])
def test_tigramite_s_vector_variables(var_names, pc_alpha, rng):
    cells = rng.normal(size=(400, 4))
    cells[1:, 3] += 0.7 * cells[:-1, 1]
    data = DataFrame(cells, vector_vars={0: [(0, 0), (1, 0)], 1: [(2, 0), (3, 0)]}, var_names=var_names)
    found = PCMCI(data, TigramiteTest("regression_ci")).run_pcmci(tau_min=1, tau_max=1, pc_alpha=pc_alpha)
    assert np.argwhere(found["p_matrix"] < 0.001).tolist() == [[0, 1, 1]]


def test_tigramite_s_score_of_a_vector_is_that_of_all_its_components(rng):
    cells = rng.normal(size=(400, 3))
    cells[1:, 2] += cells[:-1, 0]
    test = TigramiteTest()
    test.set_dataframe(DataFrame(cells, vector_vars={0: [(0, 0)], 1: [(1, 0), (2, 0)]}))
    outcomes, parent = cells[2:, 1:], cells[1:-1, 0]
    left = outcomes - np.outer(parent, np.polyfit(parent, outcomes, 1)[0])
    expected = len(parent) * np.log(np.linalg.det(np.cov(left.T)) / np.linalg.det(np.cov(outcomes.T))) + 2 * 2
    assert test.get_model_selection_criterion(1, [(0, -1)], 1) == pytest.approx(expected)
