"""Checking the user's own DAG."""

import math
from itertools import combinations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests

import ci_plugins as cp
from benchmarks.check import detections, false_rejections
from benchmarks.designs import random_dag
from ci_plugins.api.graph_check import check_graph
from ci_plugins.errors import DataError
from ci_plugins.graphs.implied import implied_independences
from ci_plugins_command import main

CHAIN = [("a", "b"), ("b", "c"), ("c", "d")]


@pytest.fixture
def frame(rng):
    """The chain, and also a -> d."""
    a, b, c, d = np.cumsum(rng.normal(size=(4, 500)), axis=0)
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": a + d})


def check(frame, graph, **options):
    return check_graph(frame, graph, progress=False, **options)


def test_every_pair_that_can_be_separated_is(rng):
    for _ in range(40):
        dag = nx.relabel_nodes(nx.DiGraph(random_dag(8, 3, rng)), {6: -1, 7: -2})
        found = {(a, b): set(given) for a, b, *given in implied_independences(dag, range(6))}
        for a, b in combinations(range(6), 2):
            sets = (set(own) for size in range(5) for own in combinations(set(range(6)) - {a, b}, size))
            separators = [given for given in sets if nx.is_d_separator(dag, a, b, given)]
            assert found[a, b] in separators if separators else (a, b) not in found


def test_no_gross_break_on_curved_mixed_tables():
    assert false_rejections((8, 500, 0), 10).mean() <= 0.3
    assert (detections((8, 2000, 0), 5).mean(axis=0) >= 0.6).all()


def test_violations_are_corrected_and_ranked(frame):
    found = check(frame, CHAIN, test="regression_ci")
    assert found.violations.iloc[0, :3].tolist() == ["a", "d", ("c",)]
    assert found.tests.pvalue[0] == cp.RegressionCI(frame)("a", "d", "c")
    np.testing.assert_allclose(found.tests.adjusted, multipletests(found.tests.pvalue, method="holm")[1])
    assert found.pvalue == found.tests.adjusted.min()
    assert "The data contradict the graph" in repr(found) and "a and d, given c (p = " in repr(found)
    between = check(frame, CHAIN, test=lambda x, y, z: 0.02 + (x + y) / 1e4)
    assert between.violations.empty and between.pvalue > 0.06


def test_a_latent_cause_excuses_a_dependence(frame):
    assert check(frame.drop(columns="a"), CHAIN[1:]).pvalue < 1e-6
    found = check(frame.drop(columns="a"), "dag { a [latent] d <- a -> b -> c -> d }")
    assert math.isnan(found.pvalue) and found.violations.empty and found.untested.empty
    assert "was not tested: it implies no independence" in repr(found)


def test_a_true_graph_stands_and_other_columns_are_named(frame):
    found = check(frame.rename(columns={"d": "<d>"}), CHAIN[:2])
    assert len(found.tests) == 1 and found.violations.empty
    assert "do not contradict" in repr(found) and "not checked: &#x27;&lt;d&gt;" in found._repr_html_()


@pytest.mark.parametrize(
    ("spoil", "status"),
    [
        (lambda frame: frame.assign(c=1.0), "constant"),
        (lambda frame: frame.assign(b=2 * frame.a), "determined"),
        (lambda frame: frame.assign(b=frame.b[:40]), "too_few_rows"),
    ],
)
def test_a_query_with_no_answer_does_not_pass(spoil, status, frame):
    with pytest.warns(cp.CIPluginsWarning, match="1 of 1 implied independences could not be tested"):
        found = check(spoil(frame), CHAIN[:2])
    assert math.isnan(found.pvalue) and found.untested.status.tolist() == [status]
    assert "was not tested" in repr(found) and "do not count as passing" in repr(found)


def test_too_few_draws_for_the_correction_are_noted(frame):
    with pytest.warns(cp.CIPluginsWarning, match="Pass n_resamples=600"):
        check(frame, CHAIN, n_resamples=39)


@pytest.mark.parametrize(("keyword", "words"), [("tiers", "makes no search"), ("lerner", "Did you mean 'learner'")])
def test_a_wrong_keyword_is_refused(keyword, words, frame):
    with pytest.raises(TypeError, match=f"^check_graph.*{words}"):
        check(frame, CHAIN, **{keyword: None})


def test_an_unusable_column_matters_only_in_the_graph(frame, tmp_path, capsys):
    messy = frame.assign(id=[f"p{i}" for i in range(500)], day=pd.Timestamp("2020-01-01"))
    found = check(messy, CHAIN)
    assert (found.pvalue, found.left_out) == (check(frame, CHAIN).pvalue, ("id", "day"))
    with pytest.raises(DataError, match="'id'"):
        check(messy, [*CHAIN, ("id", "a")])
    messy.to_csv(table := tmp_path / "t.csv", index=False)
    (graph := tmp_path / "g.dot").write_text("digraph { a -> b -> c -> d }")
    assert main(["check", str(table), str(graph)]) == 0
    assert "not checked: 'id'" in capsys.readouterr().out


def test_missing_cells_do_not_contradict_a_true_graph(rng):
    x, y, noise = rng.normal(size=(3, 6000))
    w = x + y + noise
    frame = pd.DataFrame({"x": x, "y": np.where(w + rng.logistic(size=6000) > 0, np.nan, y), "w": w})
    graph = [("x", "w"), ("y", "w")]
    assert check(frame, graph, correct_missing=False).pvalue < 1e-6
    assert check(frame, graph).pvalue > 0.001
