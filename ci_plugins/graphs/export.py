"""The graph in other forms: an edge list, networkx, causal-learn, DOT and GraphML."""

from collections.abc import Hashable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import networkx as nx
import pandas as pd

from ci_plugins.graphs.marked import ARROW, CIRCLE, TAIL, MarkedGraph, reach

_STRENGTH = {TAIL: 0, CIRCLE: 1, ARROW: 2}
_DOT_MARKS = {TAIL: "none", ARROW: "normal", CIRCLE: "odot"}
SYMMETRIC_KINDS = ("---", "o-o", "<->")


def edge_kind(graph: MarkedGraph, a: int, b: int) -> str:
    return "-o<"[_STRENGTH[graph.marks[b][a]]] + "-" + "-o>"[_STRENGTH[graph.marks[a][b]]]


def listed_edges(names: Sequence[Hashable], graph: MarkedGraph) -> list[tuple[int, int, str]]:
    """Each edge once, pointing right, sorted by name so that the list ignores column order."""

    def end(start: int, at: int) -> tuple[int, str, int]:
        return _STRENGTH[graph.marks[start][at]], str(names[at]), at

    edges = [(a, b, edge_kind(graph, a, b)) for a, b in graph.ends() if end(b, a) < end(a, b)]
    return sorted(edges, key=lambda edge: (str(names[edge[0]]), str(names[edge[1]])))


def to_networkx(types: Mapping[Hashable, str], edges: pd.DataFrame) -> nx.DiGraph:
    graph = nx.DiGraph()
    graph.add_nodes_from((name, {"type": kind}) for name, kind in types.items())
    for source, target, kind, pvalue in edges.itertuples(index=False):
        graph.add_edge(source, target, kind=kind, pvalue=pvalue)
        if kind in SYMMETRIC_KINDS:
            graph.add_edge(target, source, kind=kind, pvalue=pvalue)
    return graph


def to_causallearn(names: Sequence[Hashable], graph: MarkedGraph) -> Any:
    from causallearn.graph.GeneralGraph import GeneralGraph  # slow to import
    from causallearn.graph.GraphNode import GraphNode

    general = GeneralGraph([GraphNode(str(name)) for name in names])
    general.graph = graph.matrix()
    general.set_pag(graph.is_pag)
    for node in range(len(graph)):  # the host's own table of ancestors, which its `is_ancestor_of` reads
        general.dpath[node, list(reach([node], graph.parents))] = 1
    return general


def to_dot(names: Sequence[Hashable], graph: MarkedGraph) -> str:
    quoted = ['"' + str(name).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"' for name in names]
    edges = [
        f"  {quoted[a]} -> {quoted[b]} [dir=both, arrowtail={_DOT_MARKS[graph.marks[b][a]]}, "
        f"arrowhead={_DOT_MARKS[graph.marks[a][b]]}];"
        for a, b, _ in listed_edges(names, graph)
    ]
    return "\n".join(["digraph {", *(f"  {name};" for name in quoted), *edges, "}\n"])


def to_graphml(graph: nx.DiGraph) -> str:
    return "\n".join(nx.generate_graphml(graph)) + "\n"


def written(text: str, path: str | PathLike[str] | None) -> str:
    if path is not None:
        Path(path).write_text(text, encoding="utf-8")
    return text
