"""Graphs in dagitty and DOT, read and written."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp
from ci_plugins.errors import OptionError
from ci_plugins.graphs.given import dag_of
from ci_plugins.table import Names
from tests.search.test_oracle import oracle_search

NAMES = Names(["a", "b", "c", "my d"])


def edges(graph):
    """Every latent node reads as u."""
    return sorted("".join("abcd"[j] if j >= 0 else "u" for j in edge) for edge in dag_of(graph, NAMES).edges)


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        ('dag {\nbb="0,0,1,1"\na [exposure,pos="-1.2,0.5"]\nU [latent]\nU -> a\na -> b [pos="1,2"]\n}', "ab ua"),
        ('dag{a->{b c}<-"my d";graph [bb="0,0,1,1"]}', "ab ac db dc"),
        ('dag mine { a <-> b  {b -> c} -> "my%20d" }', "bc bd cd ua ub"),
        ('/* mine */ strict digraph G { rankdir=LR; a:n -> {b c} -> "my d" }', "ab ac bd cd"),
        ("digraph { a -> b [dir=back]; subgraph s { edge [dir=both]; b -> c } a -> c }", "ac ba ub uc"),
        ('digraph { n1 [label="my d"]; b [label=c]; n1 -> b; a -> c [style=invis] }', "db"),
        ('digraph { h [observed="no"]; a [latent=false]; h -> a; node [latent]; k -> a }', "ua ua"),
        ("dag { b [u] c [l, e] h [unobserved; pos=1] b -> a; c -> a; h -> a };", "ua ua ua"),
        ("digraph { b [Latent]; b -> a } // the end", "ua"),
        ("pdag { a -> b }", "ab"),
        ("digraph { subgraph s { a } subgraph s { b } -> c }", "ac bc"),
        ('digraph { subgraph s { a; { b } } c -> subgraph "s" {} }', "ca cb"),
        ("digraph { subgraph s { node [latent] } subgraph s { b -> h } h -> a }", "ua uu"),
        ("digraph { subgraph s { a } subgraph t { subgraph s { b } -> c } { a } { b } -> c }", "bc"),
        ('digraph { /* -- */ a -> b [label="--"]; c [xlabel=<x--y>] }', "ab"),
        ([(["a", "b"], "my *"), ("c", "*")], "ad bd ca cb cd"),
        (nx.DiGraph([(0, "b")]), "ab"),
    ],
)
def test_what_a_graph_says(graph, expected):
    assert edges(graph) == expected.split()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_read_by_its_content(encoding, tmp_path):
    (path := tmp_path / "graph {1}.txt").write_text("dag {\r\na -> b\r\n}", encoding)
    assert edges(path) == edges(str(path)) == ["ab"]


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ("dag { a -> b -> a }", "the cycle"),
        ("pdag { a -- b }", "leaves the edge 'a' --- 'b' open"),
        ("graph { a -- b }", "open"),
        ("dag { a -> U }", r"no column 'U'.*\[latent\]"),
        ("dag { a [selected] }", "selection is not supported"),
        ("dag {\na => b }", "line 2 has '>' where dagitty expects a name"),
        ("dag { a -> b", "has the end where"),
        ("dag { a } b -> c", "expects the end"),
        ("dag { a [s] }", "selection is not supported"),
        ("mag { a -> b }", "is a MAG or a PAG"),
        ("PAG mine { a -> b  b <-> c }", "is a MAG or a PAG"),
        ("dag { a -> b, c; b -> c }", r"has ',' where .* a -> \{b c\}"),
        ("dag { a, b -> c }", "has ',' where"),
        ("dag { a -> ; b }", "has ';' where"),
        ("dag { a -> b = c }", "has '=' where"),
        ("digraph { a -> }", "not valid DOT at line 1"),
        ("digraph { a -> b }\nc -> a }", "not valid DOT at line 2, column 1"),
        ("digraph { a -> b } digraph { c -> }", "not valid DOT"),
        ("digraph { a -> b, c }", "not valid DOT"),
        ("digraph { a -- b }", "A digraph has no edge --"),
        ("digraph { a } digraph { b }", "2 graphs"),
        ("absent.dot", "cannot read 'absent.dot'"),
        (__file__.replace("test_files", "__init__"), "neither dagitty nor DOT"),
        (3, "pairs, but holds 3"),
    ],
)
def test_a_bad_graph_is_refused(graph, words, capsys):
    with pytest.raises(OptionError, match=words):
        dag_of(graph, NAMES)
    assert not capsys.readouterr().out


def test_any_names_come_back_from_both_formats(rng, tmp_path):
    names = ['a" -> "b', "end\\", '\\"', "a\nb", "a\\nb", "\x01", "x:y", "é}", "*", 20, "20", ("t", 1)]
    names += ["graph", "node", "node_"]
    cells = np.cumsum(rng.normal(size=(2000, len(names))), axis=1)
    frame = pd.DataFrame(cells, columns=pd.Index(names, tupleize_cols=False))
    found = cp.discover(frame, "pc", "regression_ci", 1e-4, tiers=[[name] for name in names], progress=False)
    for write in (found.to_dagitty, found.to_dot):
        write(tmp_path / "graph")
        assert sorted(dag_of(tmp_path / "graph", Names(names)).edges) == [(j, j + 1) for j in range(len(names) - 1)]


def test_dagitty_gets_every_kind_of_edge():
    dag = nx.to_numpy_array(nx.DiGraph([(0, 1), (7, 1), (7, 2), (3, 2), (2, 4), (5, 6)]), range(8), dtype=bool)
    lines = oracle_search(dag, 7, "fci").to_dagitty().replace('"', "").splitlines()
    assert [lines[0], *lines[8:]] == ["pag {", "v0 @-> v1", "v1 <-> v2", "v2 -> v4", "v3 @-> v2", "v5 @-@ v6", "}"]
    assert oracle_search(dag[5:7, 5:7]).to_dagitty() == 'pdag {\n"v0"\n"v1"\n"v0" -- "v1"\n}\n'
    assert oracle_search(dag[5:7, 5:7], required=[(0, 1)]).to_dagitty().startswith("dag {")


def test_dagitty_gets_no_name_that_it_reserves(rng):
    frame = pd.DataFrame(np.cumsum(rng.normal(size=(300, 3)), axis=1), columns=["node", "graph", "nodes"])
    text = cp.discover(frame, "pc", "regression_ci", progress=False).to_dagitty()
    assert text.splitlines()[1:4] == ['"node_"', '"graph_"', '"nodes"']
    assert '"node"' not in text and '"graph"' not in text


@pytest.mark.parametrize("form", ["to_dagitty", "to_dot", "to_networkx"])
def test_an_export_of_fci_is_not_taken_for_a_dag(form, rng):
    """Its one edge is x --> y, which a hidden cause may still confound."""
    frame = pd.DataFrame(np.cumsum(rng.normal(size=(200, 2)), axis=1), columns=list("xy"))
    found = cp.discover(frame, "fci", "regression_ci", required=[("x", "y")], progress=False)
    with pytest.raises(OptionError, match="is a MAG or a PAG"):
        cp.effect_confidence_set(frame, "x", "y", graph=getattr(found, form)())


def test_an_effect_takes_a_file(rng, tmp_path):
    frame = pd.DataFrame(np.cumsum(rng.normal(size=(200, 3)), axis=1), columns=list("zxy"))
    (tmp_path / "mine.dagitty").write_text("dag { z -> {x y} x -> y }")
    by_file = cp.effect_confidence_set(frame, "x", "y", graph=tmp_path / "mine.dagitty")
    assert by_file.intervals == cp.effect_confidence_set(frame, "x", "y", adjust="z").intervals
