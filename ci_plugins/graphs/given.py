"""A DAG that the user brings."""

from collections.abc import Hashable
from itertools import product
from os import PathLike
from typing import Any

import networkx as nx

from ci_plugins.errors import OptionError
from ci_plugins.graphs.adjustment import UNIDENTIFIED, ZERO, Sets, Verdict
from ci_plugins.graphs.files import read_graph
from ci_plugins.graphs.stated import Names, key_pairs


def dag_of(graph: Any, names: Names, may_widen: bool = True) -> nx.DiGraph:
    """From a DiGraph, (cause, effect) pairs, or dagitty or DOT, as a file or as text.

    Columns go by position, and `latent` nodes by negative numbers. The indicators of one label become one node with
    the edges of them all, which is refused if they differ, unless it `may_widen`.
    """
    graph = _as_digraph(graph, names)
    if graph.graph.get("kind") == "pag":
        raise OptionError(
            "graph is a MAG or a PAG, such as FCI finds. Its arrows allow hidden causes, which a DAG would deny. "
            "Use the FCI result's own effect(), or write a dag with a <-> b for each hidden cause."
        )
    numbers = {
        node: [-1 - k] if own.get("latent") or own.get("observed") == "no" else _positions(node, names)  # "no": DoWhy's
        for k, (node, own) in enumerate(graph.nodes(data=True))
    }
    dag = nx.DiGraph()
    for a, b in graph.edges():  # two indicators of one label, or a column that a pattern matches too, make no loop
        dag.add_edges_from((i, j) for i, j in product(numbers[a], numbers[b]) if a == b or i != j)
    for node, own in () if may_widen else numbers.items():
        for side, merged in ((graph.pred, dag.pred), (graph.succ, dag.succ)):
            theirs = {j for other in side[node] for j in numbers[other]} - set(own)
            if (
                len(own) == 1
                and own[0] in dag
                and node not in names.names
                and own[0] >= 0
                and theirs < set(merged[own[0]])
            ):
                raise OptionError(
                    f"graph gives {node!r} other edges than the rest of {names.names[own[0]]!r}, whose indicators are "
                    f"checked as one column. Give them the same edges, or declare types={{{node!r}: 'binary'}}."
                )
    dag.add_nodes_from(j for own in numbers.values() for j in own)
    for cycle in nx.simple_cycles(dag):
        name = {own[0]: node for node, own in numbers.items()} | dict(enumerate(names.names))
        path = " -> ".join(repr(name[j]) for j in [*cycle, cycle[0]])
        raise OptionError(f"graph has the cycle {path}. Give each edge one direction, with no way back.")
    return dag


def _as_digraph(graph: Any, names: Names) -> nx.DiGraph:
    if isinstance(graph, str | PathLike):
        return read_graph(graph, names.names)
    if isinstance(graph, nx.Graph):
        if not graph.is_directed():
            raise OptionError("graph has no directions. Pass a DiGraph, or (cause, effect) pairs.")
        return graph
    expectation = "graph must be a DiGraph, a dagitty or DOT file, or a list of"
    pairs = list(graph) if hasattr(graph, "__iter__") else [graph]
    return nx.DiGraph([edge for pair in pairs for edge in key_pairs(names, pair, expectation)])


def _positions(node: Hashable, names: Names) -> list[int]:
    try:
        return names.positions([node])
    except OptionError as error:
        raise OptionError(
            f"graph: {error} If it was not measured, give its node the attribute latent=True, or [latent] in a file."
        ) from None


def verdict_of(dag: nx.DiGraph, cause: int, effect: int) -> Verdict:
    """If any measured set is valid, the measured ancestors are (van der Zander, Liśkiewicz and Textor, 2014).

    The parents of the causal paths give less variance, and are tried first (Henckel, Perković and Maathuis, 2022).
    """
    if effect in nx.ancestors(dag, cause):
        return ZERO
    below, above = nx.descendants(dag, cause), nx.ancestors(dag, effect)
    on_paths = below & above | {effect}
    back_doors = nx.restricted_view(dag, [], [(cause, j) for j in on_paths])
    for candidates in ({k for j in on_paths for k in dag.predecessors(j)}, above | nx.ancestors(dag, cause)):
        given = frozenset(j for j in candidates - below - {cause} if j >= 0)
        if nx.is_d_separator(back_doors, cause, effect, set(given)):
            return Sets(given, given)
    return UNIDENTIFIED
