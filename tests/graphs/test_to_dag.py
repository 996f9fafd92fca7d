"""One DAG, to hand on."""

from itertools import combinations, permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp
from benchmarks.designs import mixed_table, random_dag
from benchmarks.graph_designs import cpdag
from ci_plugins.errors import OptionError
from ci_plugins.graphs.dags import member
from ci_plugins.graphs.knowledge import Knowledge
from ci_plugins.graphs.marked import ARROW, MarkedGraph
from ci_plugins.table import Names
from tests.search.test_oracle import oracle_search

pytestmark = pytest.mark.filterwarnings("ignore:to_dag chose")


def test_the_dag_is_equivalent_to_the_true_one(rng):
    for _ in range(30):
        dag = random_dag(7, 2.5, rng)
        found = oracle_search(dag).to_dag()
        assert (cpdag(nx.to_numpy_array(found, dtype=bool, weight=None)) == cpdag(dag)).all()
        assert found.graph["n_chosen"] == (cpdag(dag) & cpdag(dag).T).sum() / 2


def fits(arcs, graph, knowledge):
    dag = nx.DiGraph(arcs)
    new = [(a, b, c) for b in dag for a, c in combinations(dag.predecessors(b), 2) if graph.are_apart(a, c)]
    return (
        not any(graph.is_directed(b, a) or knowledge.forbidden[a, b] for a, b in arcs)
        and all(graph.is_directed(a, b) and graph.is_directed(c, b) for a, b, c in new)
        and not any(knowledge.later[a, b] for a in dag for b in nx.descendants(dag, a))
    )


def test_a_dag_is_found_whenever_some_order_gives_one(rng):
    outcomes = []
    for _ in range(60):
        dag = random_dag(5, 2, rng)
        graph = MarkedGraph.unoriented([np.flatnonzero(row).tolist() for row in dag | dag.T], False)
        for a, b in np.argwhere(dag & (rng.random(dag.shape) < 0.2)).tolist():
            graph.marks[a][b] = ARROW
        barred = np.triu(dag.T & (rng.random(dag.shape) < 0.3))
        knowledge = Knowledge(rng.choice([np.nan, 0, 1], 5), np.zeros_like(dag), barred)
        by_order = ([(a, b) for a, b in graph.ends() if place[a] < place[b]] for place in permutations(range(5)))
        outcomes.append(any(fits(arcs, graph, knowledge) for arcs in by_order))
        if outcomes[-1]:
            assert fits(member(graph, knowledge, "abcde"), graph, knowledge)
        else:
            with pytest.raises(OptionError, match="No DAG fits"):
                member(graph, knowledge, "abcde")
    assert 10 < sum(outcomes) < 50


def test_a_square_has_no_dag_unless_a_diagonal_was_never_tested():
    square, names = [[1, 3], [0, 2], [1, 3], [0, 2], []], Names("abcde")
    with pytest.raises(OptionError, match="open edges among 'a', 'b', 'c', 'd' make"):
        member(MarkedGraph.unoriented(square, False), Knowledge.of(names), names.names)
    arcs = member(MarkedGraph.unoriented(square, False, {(0, 2), (2, 0)}), Knowledge.of(names), names.names)
    assert any({(0, j), (2, j)} <= set(arcs) for j in (1, 3))


def test_the_order_search_always_leaves_one_and_column_order_plays_no_part():
    for seed in range(5):
        frame = mixed_table(8, 300, seed)[0]
        a, b, c, d, e = frame.columns[:5]
        options = {"test": "regression_ci", "tiers": [a, b], "roots": [b, c], "sinks": [d, e], "progress": False}
        for own in (options, {"progress": False, "test": "regression_ci"}):
            one, other = (cp.discover(table, **own).to_dag() for table in (frame, frame.iloc[:, ::-1]))
            assert set(one.edges) == set(other.edges)


def test_it_says_what_it_chose_and_refuses_fci(rng, recwarn):
    frame = pd.DataFrame(np.cumsum(rng.normal(size=(500, 3)), axis=1), columns=list("abc"))
    with pytest.warns(cp.CIPluginsWarning, match="chose 1 of 2 directions freely: '[ab] -> [ab]'"):
        dag = cp.discover(frame, sinks="c", progress=False).to_dag()
    assert [edge for edge in dag.edges if not dag.edges[edge]["chosen"]] == [("b", "c")]
    assert cp.discover(frame, roots="a", progress=False).to_dag().graph["n_chosen"] == 0
    assert not recwarn
    with pytest.raises(OptionError, match="FCI allows hidden causes"):
        cp.discover(frame, "fci", progress=False).to_dag()


def dowhy_effect(frame, cause, effect, dag):
    model = pytest.importorskip("dowhy").CausalModel(frame, [cause], [effect], graph=dag)
    return model.estimate_effect(model.identify_effect(), method_name="backdoor.linear_regression").value


@pytest.mark.parametrize(
    "names",
    [
        ["dose (mg)", "pain: 0-10", 'the "z" \\'],
        ["graph", "node", "a -> b; c\nd"],
        ["größe", "結果", "lab_*"],
        [2, 0, 1],
    ],
)
def test_dowhy_gets_the_effect_whatever_the_names(names, rng):
    z, x, y = rng.normal(size=(3, 2000))
    frame = pd.DataFrame(dict(zip(names, [z + x, 3 * z + x + y, z])))
    dag = cp.discover(frame, roots=names[2], sinks=names[1], progress=False).to_dag()
    assert list(dag) == names
    frame, dag = frame.rename(columns=str), nx.relabel_nodes(dag, str)  # DoWhy takes only text for names
    assert dowhy_effect(frame, *frame.columns[:2], dag) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("drop_first", [False, True])
def test_dowhy_adjusts_for_folded_indicators(drop_first, rng):
    site = rng.integers(3, size=2000)
    x = site + rng.normal(size=2000)
    frame = pd.DataFrame({"site": site.astype(str), "x": x, "y": x + 3 * site + rng.normal(size=2000)})
    frame = pd.get_dummies(frame, drop_first=drop_first, dtype=int)
    found = cp.discover(frame, roots="site_*", sinks="y", progress=False)
    assert "site" in found.names and set(found.to_dag()) == set(frame)
    assert dowhy_effect(frame, "x", "y", found.to_dag()) == pytest.approx(1, abs=0.1)
