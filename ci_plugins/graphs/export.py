"""The graph in other forms: an edge list, networkx, causal-learn, DOT, GraphML and dagitty.

Most readers of a directed graph ignore the attributes of its arcs. So only `-->` is a single arc.
Every other edge is a pair of opposite arcs, which no reader can take for a direction.
"""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import product
from os import PathLike

import networkx as nx
import pandas as pd
from causallearn.graph.GeneralGraph import GeneralGraph
from causallearn.graph.GraphNode import GraphNode

from ci_plugins.atomic import atomic_write
from ci_plugins.graphs.marked import ARROW, CIRCLE, TAIL, MarkedGraph, reach

_STRENGTH = {TAIL: 0, CIRCLE: 1, ARROW: 2}
_DIRECTED = "-->"
_DOT_MARKS = {"-": "none", "<": "normal", ">": "normal", "o": "odot"}
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NOT_IN_DAGITTY = re.compile(
    r"[\x00-\x1f\x7f\ud800-\udfff]"
    r'|\\(?=["\\]|\Z)'  # such a backslash could undo a quote
    r"|\A(?:node|graph)\Z"  # reserved, even in quotes
)
_DAGITTY_EDGES = {"-->": "->", "---": "--", "<->": "<->", "o->": "@->", "o-o": "@-@"}
_XML_DOUBLES = {"nan": "NaN", "inf": "INF", "-inf": "-INF"}  # as XML Schema spells them


def edge_kind(graph: MarkedGraph, a: int, b: int) -> str:
    return "-o<"[_STRENGTH[graph.marks[b][a]]] + "-" + "-o>"[_STRENGTH[graph.marks[a][b]]]


def listed_edges(names: Sequence[Hashable], graph: MarkedGraph) -> list[tuple[int, int, str]]:
    """Each edge once, pointing right, sorted by name so that the list ignores column order."""

    def end(start: int, at: int) -> tuple[int, str, int]:
        return _STRENGTH[graph.marks[start][at]], str(names[at]), at

    edges = [(a, b, edge_kind(graph, a, b)) for a, b in graph.ends() if end(b, a) < end(a, b)]
    return sorted(edges, key=lambda edge: (str(names[edge[0]]), str(names[edge[1]])))


def to_networkx(types: Mapping[Hashable, str], edges: pd.DataFrame, is_pag: bool) -> nx.DiGraph:
    graph = nx.DiGraph(kind="pag") if is_pag else nx.DiGraph()
    graph.add_nodes_from((name, {"type": kind}) for name, kind in types.items())
    for source, target, kind, pvalue in edges.itertuples(index=False):
        graph.add_edge(source, target, kind=kind, pvalue=pvalue)
        if kind != _DIRECTED:
            graph.add_edge(target, source, kind=_mirrored(kind), pvalue=pvalue)
    return graph


def to_dag(
    types: Mapping[Hashable, str],
    indicators: Mapping[Hashable, Hashable],
    arcs: Iterable[tuple[Hashable, Hashable, bool]],
) -> nx.DiGraph:
    """From (cause, effect, whether that direction was chosen freely).

    The nodes are the user's own columns: a reader would take a folded label, which their table lacks, for a hidden
    cause. So its `indicators` stand in for it, each with all of its edges.
    """
    columns = {name: [own for own, label in indicators.items() if label == name] or [name] for name in types}
    dag = nx.DiGraph(n_chosen=0)
    for name, kind in types.items():
        dag.add_nodes_from((own, {"type": "binary" if own in indicators else kind}) for own in columns[name])
    for cause, effect, is_chosen in arcs:
        dag.add_edges_from(product(columns[cause], columns[effect]), chosen=is_chosen)
        dag.graph["n_chosen"] += is_chosen
    return dag


def to_causallearn(names: Sequence[Hashable], graph: MarkedGraph) -> GeneralGraph:
    general = GeneralGraph([GraphNode(text) for text in _as_text(names).values()])
    general.graph = graph.matrix()
    general.set_pag(graph.is_pag)
    for node in range(len(graph)):  # the host's own table of ancestors, which its `is_ancestor_of` reads
        general.dpath[node, list(reach([node], graph.parents))] = 1
    return general


def to_dot(names: Sequence[Hashable], graph: MarkedGraph) -> str:
    """Graphviz draws each edge once, with both its marks: the second arc of a pair is invisible."""
    nodes = [_dot_quoted(text) for text in _as_text(names).values()]
    lines = ["  kind=pag;"] if graph.is_pag else []  # so that it is not read back as a DAG
    lines += [f"  {node};" for node in nodes]
    for a, b, kind in listed_edges(names, graph):
        lines.append(f"  {nodes[a]} -> {nodes[b]} [{_dot_marks(kind)}];")
        if kind != _DIRECTED:
            lines.append(f"  {nodes[b]} -> {nodes[a]} [{_dot_marks(_mirrored(kind))}, style=invis, constraint=false];")
    return "\n".join(["digraph {", *lines, "}\n"])


def to_graphml(graph: nx.DiGraph) -> str:
    writer = nx.GraphMLWriter(nx.relabel_nodes(graph, _as_text(graph)))
    for value in writer.xml.iter("data"):
        value.text = _XML_DOUBLES.get(value.text, value.text)
    return str(writer)


def to_dagitty(names: Sequence[Hashable], graph: MarkedGraph) -> str:
    """dagitty has a mark for every kind of edge, so each is written once."""
    nodes = ['"{}"'.format(text.replace('"', '\\"')) for text in _as_text(names, _NOT_IN_DAGITTY).values()]
    edges = listed_edges(names, graph)
    form = "pag" if graph.is_pag else "dag" if all(kind == _DIRECTED for _, _, kind in edges) else "pdag"
    lines = [f"{nodes[a]} {_DAGITTY_EDGES[kind]} {nodes[b]}" for a, b, kind in edges]
    return "\n".join([f"{form} {{", *nodes, *lines, "}\n"])


def names_by_text(names: Sequence[Hashable]) -> dict[str, Hashable]:
    """The name behind each text that an export may hold."""
    return {text: name for unfit in (_NOT_IN_DAGITTY, _NOT_IN_XML) for name, text in _as_text(names, unfit).items()}


def written(text: str, path: str | PathLike[str] | None) -> str:
    if path is not None:
        with atomic_write(path) as file:
            file.write(text.encode())
    return text


def _mirrored(kind: str) -> str:
    """The same edge from its other end: `<-o` for `o->`."""
    return kind[::-1].translate(str.maketrans("<>", "><"))


def _as_text(names: Iterable[Hashable], unfit: re.Pattern[str] = _NOT_IN_XML) -> dict[Hashable, str]:
    """A different text for each name, with escapes for the characters that the format cannot hold.

    A name that is such a text already keeps it. Another that would read the same, as 1 does beside "1", is numbered.
    """
    texts = {name: unfit.sub(_escape, str(name)) for name in names}
    taken = {text for name, text in texts.items() if text == name}
    for name, text in texts.items():
        if text != name:
            number = 1
            while texts[name] in taken:
                number += 1
                texts[name] = f"{text} ({number})"
            taken.add(texts[name])
    return texts


def _escape(found: re.Match[str]) -> str:
    if found[0].isalpha():  # a reserved word
        return f"{found[0]}_"
    return r"\x5c" if found[0] == "\\" else ascii(found[0])[1:-1]


def _dot_quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n").replace("\r", "\\r")
    return f'"{escaped}"'


def _dot_marks(kind: str) -> str:
    return f"dir=both, arrowtail={_DOT_MARKS[kind[0]]}, arrowhead={_DOT_MARKS[kind[-1]]}"
