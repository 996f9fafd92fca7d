import math
from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pandas as pd
import pydot
import pytest

import ci_plugins as cp
from ci_plugins.graphs.export import to_graphml


@pytest.fixture
def confounded(rng):
    """z confounds x and y, and the effect is 1. No edge of a triangle can be directed."""
    z, x, y = rng.normal(size=(3, 2000))
    return pd.DataFrame({"x": z + x, "y": 3 * z + x + y, "z": z})


@pytest.fixture
def pag(rng):
    """a o-> b <-> c <-o d, and c --> e; apart from them f o-o g."""
    hidden, a, b, c, d, e, f, g = rng.normal(size=(8, 4000))
    b, c = a + hidden + b, d + hidden + c
    frame = pd.DataFrame({"a": a, "b": b, "c": c, "d": d, "e": c + e, "f": f, "g": f + g})
    found = cp.discover(frame, "fci", alpha=0.001, progress=False)
    assert set(found.edges.kind) == {"o->", "<->", "-->", "o-o"}
    return found


READERS = {
    "dot": lambda found: nx.nx_pydot.from_pydot(pydot.graph_from_dot_data(found.to_dot())[0]),
    "graphml": lambda found: nx.parse_graphml(found.to_graphml()),
    "networkx": lambda found: found.to_networkx(),
}


@pytest.mark.parametrize("form", READERS)
def test_only_a_directed_edge_is_a_lone_arc(form, pag):
    graph = READERS[form](pag)
    assert [(a, b) for a, b in graph.edges() if not graph.has_edge(b, a)] == [("c", "e")]


def test_each_arc_has_its_kind_as_read_from_its_start(pag):
    graph = pag.to_networkx()
    assert [graph.edges[arc]["kind"] for arc in ("ab", "ba", "bc", "cb")] == ["o->", "<-o", "<->", "<->"]


def test_graphviz_draws_each_edge_once_with_its_marks(pag):
    arcs = pydot.graph_from_dot_data(pag.to_dot())[0].get_edges()
    drawn = [(arc.get("arrowtail"), arc.get("arrowhead")) for arc in arcs if arc.get("style") != "invis"]
    marks = {"o->": ("odot", "normal"), "<->": ("normal",) * 2, "-->": ("none", "normal"), "o-o": ("odot",) * 2}
    assert drawn == [marks[kind] for kind in pag.edges.kind]


def dowhy_effect(frame, graph):
    model = pytest.importorskip("dowhy").CausalModel(frame, "x", "y", graph=graph)
    try:
        estimand = model.identify_effect(proceed_when_unidentifiable=True)
    except nx.NetworkXError:
        return None
    return model.estimate_effect(estimand, method_name="backdoor.linear_regression").value


@pytest.mark.parametrize("algorithm", ["pc", "fci"])
@pytest.mark.parametrize("tiers", [None, [["x", "z"], ["y"]]])
def test_dowhy_gives_no_number_from_open_edges(algorithm, tiers, confounded):
    found = cp.discover(confounded, algorithm, tiers=tiers, progress=False)
    assert dowhy_effect(confounded, found.to_dot()) is None
    assert dowhy_effect(confounded, found.to_networkx()) is None


def test_dowhy_reads_a_directed_graph(confounded):
    found = cp.discover(confounded, "pc", tiers=[["z"], ["x"], ["y"]], progress=False)
    assert dowhy_effect(confounded, found.to_dot()) == pytest.approx(1, abs=0.1)


def test_graphml_spells_numbers_as_xml_schema_does():
    graph = nx.DiGraph([("nan", str(value), {"pvalue": value}) for value in (math.nan, math.inf, -math.inf, 0.5)])
    text = to_graphml(graph)
    assert [data.text for data in ElementTree.fromstring(text).iterfind(".//{*}data")] == ["NaN", "INF", "-INF", "0.5"]
    assert list(nx.parse_graphml(text)) == list(graph)


def test_distinct_names_stay_distinct(rng, tmp_path):
    plain = [r"a\x01", "a b", "a\nb", "a\rb", "a\u2028b", "20", "('t', 1)", "é<&>"]
    names = ["a\x01", "a\x02", "a\x00", "a\uffff", 20, ("t", 1), *plain]
    cells = np.cumsum(rng.normal(size=(2000, len(names))), axis=1)
    found = cp.discover(pd.DataFrame(cells, columns=pd.Index(names, tupleize_cols=False)), progress=False)
    found.to_graphml(tmp_path / "g.graphml")
    graph = nx.read_graphml(tmp_path / "g.graphml")
    assert list(graph)[-len(plain) :] == plain
    for exported in (graph, READERS["dot"](found)):
        assert nx.is_isomorphic(nx.DiGraph(exported), found.to_networkx())
    assert len(set(found.to_causallearn().get_node_names())) == len(names)
