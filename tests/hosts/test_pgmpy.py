"""The adapter inside pgmpy."""

import pandas as pd
import pytest
from scipy import stats
lazy from pgmpy.base import DAG
lazy from pgmpy.causal_discovery import PC
lazy from pgmpy.estimators import ExpertInLoop
lazy from pgmpy.metrics import FisherC

import ci_plugins as cp
from ci_plugins.hosts.pgmpy import PgmpyTest

pytest.importorskip("pgmpy")
pytestmark = pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning")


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


@pytest.mark.filterwarnings("ignore:ExpertInLoop is deprecated")
def test_pgmpy_s_estimators_get_the_figures(frame):
    plain = cp.RegressionCI(frame)
    found = ExpertInLoop(frame).test_all(PgmpyTest(plain), DAG([("c", "d")]))
    assert found.p_val.tolist() == [plain("c", "d")]
