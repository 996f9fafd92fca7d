"""A DAG that the user brings."""

from collections.abc import Hashable
from typing import Any

import networkx as nx

from ci_plugins.errors import OptionError
from ci_plugins.graphs.adjustment import UNIDENTIFIED, ZERO, Sets, Verdict
from ci_plugins.graphs.knowledge import Names


def dag_of(graph: Any, names: Names) -> nx.DiGraph:
    """From a DiGraph or (cause, effect) pairs. Columns go by position, and `latent` nodes by negative numbers."""
    if isinstance(graph, nx.Graph) and not graph.is_directed():
        raise OptionError("graph has no directions. Pass a DiGraph, or (cause, effect) pairs.")
    if not isinstance(graph, nx.Graph):
        pairs = list(graph) if hasattr(graph, "__iter__") else [graph]
        for pair in pairs:
            if not isinstance(pair, list | tuple) or len(pair) != 2:
                raise OptionError(f"graph must be a DiGraph or a list of (cause, effect) pairs, but holds {pair!r}.")
        graph = nx.DiGraph(map(tuple, pairs))
    numbers = {
        node: -1 - k if is_latent else _position(node, names)
        for k, (node, is_latent) in enumerate(graph.nodes(data="latent"))
    }
    dag = nx.DiGraph([(numbers[a], numbers[b]) for a, b in graph.edges() if a == b or numbers[a] != numbers[b]])
    dag.add_nodes_from(numbers.values())
    for cycle in nx.simple_cycles(dag):
        name = {number: node for node, number in numbers.items()}
        path = " -> ".join(repr(name[j]) for j in [*cycle, cycle[0]])
        raise OptionError(f"graph has the cycle {path}. Give each edge one direction, with no way back.")
    return dag


def _position(node: Hashable, names: Names) -> int:
    try:
        return names.positions([node])[0]
    except OptionError as error:
        raise OptionError(f"graph: {error} If it was not measured, give its node the attribute latent=True.") from None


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
