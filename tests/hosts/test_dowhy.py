"""The adapter inside DoWhy."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp
from ci_plugins.hosts.dowhy import DoWhyTest

pytestmark = pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning")


def test_dowhy(frame):
    falsify = pytest.importorskip("dowhy.gcm.falsify")

    def violations(edges):
        tests = dict.fromkeys(["independence_test", "conditional_independence_test"], DoWhyTest())
        found = falsify.falsify_graph(
            nx.DiGraph(edges),
            frame,
            **tests,
            significance_ci=0.001,
            n_permutations=5,
            show_progress_bar=False,
            n_jobs=1,
        )
        return found.summary[falsify.FalsifyConst.VALIDATE_LMC][falsify.FalsifyConst.GIVEN_VIOLATIONS]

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
    falsify = pytest.importorskip("dowhy.gcm.falsify")
    found = falsify.validate_lmc(
        nx.DiGraph(edges), frame, independence_test=test, conditional_independence_test=test, n_jobs=1
    )
    return {pair: pvalue for pair, (pvalue, _) in found[falsify.FalsifyConst.P_VALUES].items()}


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
