"""What one graph says of an effect: that it is zero, which columns to adjust for, or that none will do."""

from collections.abc import Iterator
from itertools import combinations

import networkx as nx

from ci_plugins.graphs.knowledge import Knowledge
from ci_plugins.graphs.marked import ARROW, CIRCLE, TAIL, MarkedGraph, Reason, reach
from ci_plugins.graphs.meek import Orientation

ZERO, UNIDENTIFIED, UNTESTED = "zero", "unidentified", "untested"
Verdict = frozenset[int] | str


def local_orientations(graph: MarkedGraph, knowledge: Knowledge, cause: int) -> list[MarkedGraph]:
    """The graph under each locally valid parent set of the cause (Maathuis, Kalisch and Bühlmann, 2009).

    A set is valid if it makes no new collider, no cycle, and nothing that the knowledge bars.
    """
    siblings = [j for j in graph.marks[cause] if graph.is_undirected(cause, j)]
    if graph.is_pag or not siblings:
        return [graph]
    among = nx.Graph([(a, b) for a, b in combinations(siblings, 2) if not graph.are_apart(a, b)])
    among.add_nodes_from(siblings)
    found = []
    cliques: list[list[int]] = [[], *nx.enumerate_all_cliques(among)]
    for parents in cliques:
        orientation = Orientation(graph.copy(), knowledge)
        for edge in ((j, cause) if j in parents else (cause, j) for j in siblings):
            if not orientation.permits(*edge):
                break
            orientation.direct(*edge, Reason("it is assumed"))
        else:
            orientation.propagate(lambda a, b, c: {a, c} <= graph.marks[b].keys() and graph.are_apart(a, c))
            found.append(orientation.graph)
    return found or [graph]


def verdicts(graph: MarkedGraph, cause: int, effect: int) -> Iterator[Verdict]:
    """`graph` is a PAG, or one of the `local_orientations`."""
    if (cause, effect) in graph.untested:
        yield UNTESTED
        return
    # A graph from finite data can have an undirected way round to an ancestor, which no DAG would direct.
    below = reach([cause], graph.possible_children, avoiding=reach([cause], graph.parents))
    if effect not in below:
        yield ZERO
        return
    if effect not in reach([cause], graph.children):
        yield ZERO
    on_paths = below & reach([effect], graph.possible_parents, avoiding=[cause])
    if graph.is_pag:
        yield _generalised_adjustment(graph, cause, effect, on_paths)
    elif any(graph.is_undirected(j, other) for j in on_paths for other in graph.marks[j]):
        yield frozenset(graph.parents(cause))
    else:  # the optimal set, of least variance (Henckel, Perković and Maathuis, 2022)
        yield frozenset(parent for j in on_paths for parent in graph.parents(j)) - below


def causal_path(graph: MarkedGraph, cause: int, effect: int) -> tuple[int, ...]:
    """A shortest possibly directed path. There must be one."""
    arcs = nx.DiGraph([(a, b) for a in range(len(graph)) for b in graph.possible_children(a)])
    return tuple(nx.shortest_path(arcs, cause, effect))


def _generalised_adjustment(graph: MarkedGraph, cause: int, effect: int, on_paths: set[int]) -> Verdict:
    """Perković, Textor, Kalisch and Maathuis (2018): if any set will do, the possible ancestors will."""
    marks, firsts = graph.marks, [j for j in graph.possible_children(cause) if j in on_paths]
    if not all(graph.is_directed(cause, j) and _is_visible(graph, cause, j) for j in firsts):
        return UNIDENTIFIED
    chosen = reach([cause, effect], graph.possible_parents) - reach(on_paths, graph.possible_children) - {cause}
    opened = reach(chosen, graph.possible_parents)
    waiting = [(cause, j) for j in marks[cause] if j not in firsts]
    seen = set(waiting)
    while waiting:  # look for an open back-door path
        a, b = waiting.pop()
        if b == effect:
            return UNIDENTIFIED
        for c in marks[b].keys() - {a, cause}:
            ends = marks[a][b], marks[c][b]
            is_non_collider = TAIL in ends or (ends == (CIRCLE, CIRCLE) and graph.are_apart(a, c))
            is_open = b in opened if ends == (ARROW, ARROW) else is_non_collider and b not in chosen
            if is_open and (b, c) not in seen:
                seen.add((b, c))
                waiting.append((b, c))
    return frozenset(chosen)


def _is_visible(graph: MarkedGraph, a: int, b: int) -> bool:
    """Does the graph show that no hidden cause lies behind a -> b?"""
    marks = graph.marks
    colliders = reach(
        [a], lambda j: [k for k in marks[j] if marks[k][j] == marks[j][k] == ARROW and graph.is_directed(k, b)]
    )
    return any(marks[k][j] == ARROW and graph.are_apart(k, b) for j in colliders for k in marks[j])
