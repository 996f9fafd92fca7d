"""The structures behind an effect: searched, settled by tiers, or the user's own."""

from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp
from benchmarks.designs import random_dag, signed
from benchmarks.effect_designs import MISLEADING, RANDOM, linear_table
from benchmarks.effects import figures
from ci_plugins.errors import OptionError
from ci_plugins.graphs.adjustment import UNIDENTIFIED, ZERO, Sets, local_orientations, verdict
from ci_plugins.graphs.given import verdict_of
from ci_plugins.graphs.marked import ARROW, TAIL, MarkedGraph
from tests.search.test_oracle import hidden_causes, oracle_search

LINEAR_PC = {"algorithm": "pc", "test": "regression_ci", "progress": False}
confidence_set = partial(cp.effect_confidence_set, **LINEAR_PC)


@pytest.mark.parametrize(
    ("design", "options", "widest"),
    [
        (RANDOM["strong edges, degree 4"], {}, 3),
        (partial(RANDOM["medium edges, degree 3"], with_tiers=True), {}, 0.4),
        (MISLEADING["FCI, strong instruments and no hidden cause"], {"n_searches": 6}, 0.3),
    ],
    ids=["searched", "tiers", "FCI"],
)
def test_no_gross_break(design, options, widest):
    found = figures(design, 10, test="regression_ci", **options)
    assert (found.covered >= 0.7, found.width < widest) == (True, True)


def slope(covariance, cause, effect, given):
    columns = [cause, *given]
    return np.linalg.solve(covariance[np.ix_(columns, columns)], covariance[columns, effect])[0]


@pytest.mark.parametrize("algorithm", ["pc", "fci"])
def test_the_true_graph_s_adjustment_sets_give_the_true_effect(algorithm, rng):
    identified = 0
    for _ in range(60):
        dag, n_observed = hidden_causes(rng) if algorithm == "fci" else (random_dag(7, 3, rng), 7)
        totals = linear_table(dag * signed(rng, 0.5, 1, dag.shape), 1, rng)[1]
        covariance, found = totals.T @ totals, oracle_search(dag, n_observed, algorithm=algorithm)
        for cause, effect in np.argwhere(~np.eye(n_observed, dtype=bool)).tolist():
            graphs = local_orientations(found.graph, found.plan.search.knowledge, cause)
            said = {verdict(graph, cause, effect) for graph in graphs}
            pairs = [
                [slope(covariance, cause, effect, given) for given in own[:2]] for own in said - {ZERO, UNIDENTIFIED}
            ]
            values = np.reshape(pairs + [[0, 0]] * (ZERO in said), (-1, 2))
            assert UNIDENTIFIED in said or np.isclose(values[:, 0], totals[cause, effect]).any()
            assert (
                UNIDENTIFIED in said
                or not totals[cause, effect]
                or np.isclose(values, totals[cause, effect]).all(1).any()
            )
            identified += bool(pairs and totals[cause, effect])
    assert identified > 15


def test_the_user_s_graph_gives_the_true_effect_or_says_that_nothing_does(rng):
    said = []
    for _ in range(60):
        dag = random_dag(7, 3, rng)
        totals = linear_table(dag * signed(rng, 0.5, 1, dag.shape), 1, rng)[1]
        graph = nx.relabel_nodes(nx.DiGraph(dag), {5: -1, 6: -2})
        said.append(found := verdict_of(graph, 0, 1))
        if isinstance(found, Sets):
            assert slope(totals.T @ totals, 0, 1, found.wide) == pytest.approx(totals[0, 1], abs=1e-9)
        elif found == UNIDENTIFIED:
            sets = [[j for j in (2, 3, 4) if mask >> j & 1] for mask in range(0, 32, 4)]
            assert not any(np.isclose(slope(totals.T @ totals, 0, 1, given), totals[0, 1]) for given in sets)
        else:
            assert totals[1, 0]
    assert {ZERO, UNIDENTIFIED} < set(said)


def test_an_ancestor_of_the_cause_is_never_its_effect():
    graph = MarkedGraph([{1: TAIL, 2: ARROW}, {0: ARROW, 2: TAIL}, {0: TAIL, 1: TAIL}], is_pag=False)  # 1 -> 0 -> 2 - 1
    assert verdict(graph, 0, 1) == ZERO


def test_a_missing_edge_is_no_exact_zero(rng):
    frame = pd.DataFrame(rng.normal(size=(400, 3)), columns=["x", "y", "z"])
    found = cp.effect_confidence_set(frame, "x", "y", tiers=[["x"], ["y"]], progress=False)
    assert found.naive[0] < found.estimate < found.naive[1]
    assert (0.15 < found.width < 0.3, found.has_lone_zero) == (True, False)


@pytest.fixture
def chain(rng):
    group = rng.choice(["a", "b", "c"], 1500)
    dose = 1.0 * (group == "b") + 2.0 * (group == "c") + rng.normal(size=1500)
    frame = pd.DataFrame({"group": group, "dose": dose, "score": 2 * dose + rng.normal(size=1500)})
    frame.loc[::10, "score"] = np.nan
    return frame


def test_the_advice_does_settle_it(chain):
    found = confidence_set(chain, "dose", "score")
    assert (0 in found, 1 in found, 2 in found) == (True, False, True)
    assert "tiers=[['dose'], ['score']]" in found.advice
    for knowledge in ({"required": [("dose", "score")]}, {"tiers": [["dose"], ["score"]]}):
        settled = confidence_set(chain, "dose", "score", **knowledge)
        assert (2 in settled, 0 in settled) == (True, False)
        assert "the effect is positive" in str(settled)


def test_the_search_s_effect_is_the_same(chain):
    found = cp.discover(chain, tiers=[["group"], ["dose"]], **LINEAR_PC).effect("group", "score", contrast=("c", "a"))
    alone = confidence_set(chain.iloc[:, ::-1], "group", "score", contrast=("c", "a"), tiers=[["group"], ["dose"]])
    assert found.intervals == alone.intervals
    assert (-4 in found, -3 in found, -5 in found) == (True, False, False)
    assert "set to 'a' instead of 'c'" in found.quantity


def test_a_possible_hidden_cause_gives_the_whole_line(chain):
    found = confidence_set(chain[["dose", "score"]], "dose", "score", algorithm="fci")
    assert found.intervals == [(-np.inf, np.inf)]
    assert "hidden cause" in str(found)


def test_a_copy_of_the_cause_leaves_its_effect_open(chain):
    tiers = [["group", "copy"], ["dose"], ["score"]]
    assert confidence_set(chain.assign(copy=chain.dose), "dose", "score", tiers=tiers).width == np.inf


def test_levels_must_be_chosen(chain):
    with pytest.raises(OptionError, match="'group' has the levels 'a', 'b', 'c'. Choose with contrast"):
        confidence_set(chain, "group", "score")
    with pytest.raises(OptionError, match="no level 'B'. Did you mean 'b'"):
        confidence_set(chain, "dose", "group", outcome_level="B")
    assert len(cp.effect_confidence_sets(chain, **LINEAR_PC)) == 6


def test_fci_gives_no_advice_on_tiers_that_it_has(chain):
    assert "tiers=" not in str(confidence_set(chain, "dose", "score", algorithm="fci", tiers=[["dose"], ["score"]]))


def test_your_own_structure(chain):
    edges = [("group", "dose"), ("group", "score"), ("dose", "score")]
    by_columns = cp.effect_confidence_set(chain, "dose", "score", adjust=["group"])
    for graph in (edges, nx.DiGraph(edges)):
        assert cp.effect_confidence_set(chain, "dose", "score", graph=graph).intervals == by_columns.intervals
    assert (2 in by_columns, by_columns.adjustment, by_columns.naive) == (True, ("group",), None)
    hidden = nx.DiGraph([*edges, ("u", "dose"), ("u", "score")])
    with pytest.raises(OptionError, match="no column 'u'.*latent=True"):
        cp.effect_confidence_set(chain, "dose", "score", graph=hidden)
    hidden.nodes["u"]["latent"] = True
    assert cp.effect_confidence_set(chain, "dose", "score", graph=hidden).width == np.inf
    for options, message in (
        ({"graph": [*edges, ("score", "group")]}, "has the cycle"),
        ({"graph": edges[:1]}, "no node 'score'"),
        ({"adjust": ["score"]}, "adjust holds 'score'"),
        ({"adjust": [], "graph": edges}, "not both"),
        ({"population": "treated"}, "'dose' is continuous"),
    ):
        with pytest.raises(OptionError, match=message):
            cp.effect_confidence_set(chain, "dose", "score", **options)


def test_the_order_of_rows_and_columns_changes_nothing(chain):
    chain.loc[3::7, "group"] = None
    first, second = (
        cp.effect_confidence_set(own, "dose", "score", progress=False) for own in (chain, chain.iloc[::-1, ::-1])
    )
    np.testing.assert_allclose(first.intervals, second.intervals, rtol=1e-7)
