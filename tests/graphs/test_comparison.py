import networkx as nx
import pandas as pd

import ci_plugins as cp
from tests.search.test_oracle import oracle_search

DAG = nx.to_numpy_array(nx.DiGraph([(0, 2), (1, 2), (2, 3), (4, 5)]), range(6), dtype=bool)


def test_each_edge_gets_its_verdict():
    comparison = oracle_search(DAG).compare([("v0", "v2"), ("v3", "v2"), ("v5", "v4"), ("v0", "v1")])
    assert comparison.edges.to_numpy().tolist() == [
        ["v0", "v1", "-->", "", "missing"],
        ["v1", "v2", "", "-->", "extra"],
        ["v3", "v2", "-->", "<--", "reversed"],
        ["v5", "v4", "-->", "---", "open"],
        ["v0", "v2", "-->", "-->", "same"],
    ]
    assert [own.source[0] for own in (comparison.missing, comparison.extra, comparison.reversed)] == ["v0", "v1", "v3"]
    assert repr(comparison).startswith("Against your graph: 1 missing, 1 extra and 1 reversed")
    assert "v3 &lt;-- v2" in comparison._repr_html_()
    assert oracle_search(DAG).compare([]).counts["extra"] == 4


def test_latent_nodes_become_edges_between_columns():
    yours = "dag { u [latent] w [latent] v0 -> u -> w -> v2  v1 -> v2  v1 <-> v2  v2 <-> v3  v4 <-> v0 }"
    edges = oracle_search(DAG).compare(yours).edges
    assert edges.verdict.tolist() == ["missing", "extra", "confounded", "same", "same"]
    assert edges.yours.tolist() == ["<->", "", "<->", "-->", "-->"]


def test_an_edge_that_could_not_be_tested_is_not_missing(rng, recwarn):
    frame = pd.DataFrame(rng.normal(size=(100, 2)), columns=["a", "b"])
    frame.iloc[:50, 0] = frame.iloc[50:, 1] = None
    assert cp.discover(frame, progress=False).compare([("b", "a")]).edges.verdict.tolist() == ["untested"]
