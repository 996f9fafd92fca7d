"""What one graph says of an effect: that it is zero, which columns to adjust for, or that none will do."""

from itertools import combinations
from typing import NamedTuple

import networkx as nx
import numpy as np

from ci_plugins.graphs.knowledge import Knowledge
from ci_plugins.graphs.marked import ARROW, CIRCLE, TAIL, MarkedGraph, Reason, reach
from ci_plugins.graphs.meek import Orientation

ZERO, UNIDENTIFIED, UNTESTED = "zero", "unidentified", "untested"


class Sets(NamedTuple):
    """Two adjustment sets that are both valid in a graph, and fail in opposite ways if it lacks weak edges.

    `narrow` may lack a weak confounder, and `wide` may hold a weak mediator. Where hidden causes are allowed,
    only the `witnesses` speak against one.
    """

    narrow: frozenset[int]
    wide: frozenset[int]
    witnesses: frozenset[int] = frozenset()


Verdict = Sets | str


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


def verdict(graph: MarkedGraph, cause: int, effect: int, is_firm: np.ndarray | None = None) -> Verdict:
    """`graph` is a PAG, or one of the `local_orientations`. A missing path may be a weak one, and gives no zero.

    The wide set leaves out what descends from either end along edges that are firm: by default, all.
    """
    if (cause, effect) in graph.untested:
        return UNTESTED
    if effect in (above := reach([cause], graph.parents)):
        return ZERO
    # A graph from finite data can have an undirected way round to an ancestor, which no DAG would direct.
    below = reach([cause], graph.possible_children, avoiding=above)
    if not graph.is_pag:

        def children(a: int) -> list[int]:
            return [b for b in graph.possible_children(a) if is_firm is None or is_firm[a, b]]

        either = reach([cause, effect], children, avoiding=above)
        return Sets(frozenset(graph.parents(cause)), frozenset(range(len(graph))) - either)
    before_effect = reach([effect], graph.possible_parents, avoiding=[cause])
    if effect not in below:
        if before_effect & graph.marks[cause].keys():  # only an arrowhead bars the way, and a weak link can make one
            return UNIDENTIFIED
        return Sets(given := frozenset(graph.possible_parents(cause)), given)
    if (chosen := _generalised_adjustment(graph, cause, effect, below & before_effect)) is None:
        return UNIDENTIFIED
    witnesses = frozenset(j for j in chosen if graph.are_apart(j, effect))
    return Sets(chosen, chosen, witnesses) if witnesses else UNIDENTIFIED


def _generalised_adjustment(graph: MarkedGraph, cause: int, effect: int, on_paths: set[int]) -> frozenset[int] | None:
    """Perković, Textor, Kalisch and Maathuis (2018): if any set will do, the possible ancestors will."""
    marks, firsts = graph.marks, [j for j in graph.possible_children(cause) if j in on_paths]
    if not all(graph.is_directed(cause, j) and _is_visible(graph, cause, j) for j in firsts):
        return None
    chosen = reach([cause, effect], graph.possible_parents) - reach(on_paths, graph.possible_children) - {cause}
    opened = reach(chosen, graph.possible_parents)
    waiting = [(cause, j) for j in marks[cause] if j not in firsts]
    seen = set(waiting)
    while waiting:  # look for an open back-door path
        a, b = waiting.pop()
        if b == effect:
            return None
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
