"""Each adapter inside its real host."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from dowhy.gcm.falsify import FalsifyConst, falsify_graph
from pgmpy.causal_discovery import PC
from tigramite.data_processing import DataFrame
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


@pytest.mark.parametrize("test", ["regression_ci", "model_x_crt"])
def test_tigramite(test, rng):
    series = rng.normal(size=(600, 3))
    series[1:, 1] = np.digitize(series[:-1, 0] + rng.logistic(size=599), [-1, 1])
    series[1:, 2] += series[:-1, 1] == 1
    data = DataFrame(series[1:], data_type=np.tile([0, 1, 0], (599, 1)))
    found = PCMCI(data, TigramiteTest(test)).run_pcmci(tau_min=1, tau_max=2, pc_alpha=0.05, alpha_level=0.001)
    assert np.argwhere(found["graph"] == "-->").tolist() == [[0, 1, 1], [1, 2, 1]]


def test_tigramite_never_separates_by_a_copy(rng):
    x, y = rng.normal(size=(2, 200))
    test = TigramiteTest()
    test.set_dataframe(DataFrame(np.column_stack([x, y, 3 * x])))
    assert test.run_test([(0, 0)], [(1, 0)], [(2, 0)], alpha_or_thres=0.05)[1:] == (0, True)
    assert test.run_test([(0, 0)], [(1, 0)], [])[1] == pytest.approx(cp.RegressionCI(np.column_stack([x, y]))(0, 1))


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
    test, plain = DoWhyTest(), cp.RegressionCI(frame)
    expected = 2 * min(plain("a", "d", ["c"]), plain("b", "d", ["c"]))
    assert test(frame[["a", "b"]].to_numpy(), frame.d, frame[["c"]]) == pytest.approx(min(expected, 1))
    assert test(frame.a, frame.d, frame.a * 2) == 0
