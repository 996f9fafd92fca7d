"""From a DAG to its class of equivalent DAGs, and back to one member."""

from collections.abc import Callable, Hashable, Sequence, Set
from itertools import combinations

import numpy as np

from ci_plugins.errors import OptionError, listing
from ci_plugins.graphs.knowledge import Knowledge
from ci_plugins.graphs.marked import MarkedGraph, Reason
from ci_plugins.graphs.meek import Orientation

_COLLIDER = "{} and {} have no edge, and in the best order they collide at {}"


def equivalence_class(
    parents: Sequence[Sequence[int]],
    knowledge: Knowledge,
    untested: Set[tuple[int, int]],
    are_apart: Callable[[int, int], bool],
) -> MarkedGraph:
    """The DAG's CPDAG, with the knowledge applied, which the DAG obeys.

    Only pairs that `are_apart` orient anything, unless no DAG would then be left.
    """
    neighbours: list[list[int]] = [list(own) for own in parents]
    for child, own in enumerate(parents):
        for parent in own:
            neighbours[parent].append(child)

    def oriented(counts: Callable[[int, int], bool]) -> MarkedGraph:
        graph = MarkedGraph.unoriented([sorted(around) for around in neighbours], False, untested)
        orientation = Orientation(graph, knowledge)
        orientation.apply_knowledge()
        for child, own in enumerate(parents):
            for a, c in combinations(own, 2):
                if c not in graph.marks[a] and counts(a, c):
                    for end in (a, c):
                        orientation.direct(end, child, Reason(_COLLIDER, (a, c, child)))

        def is_non_collider(a: int, b: int, c: int) -> bool:
            is_unshielded = a != c and c not in graph.marks[a] and a in graph.marks[b] and c in graph.marks[b]
            return is_unshielded and not (a in parents[b] and c in parents[b]) and counts(a, c)

        orientation.propagate(is_non_collider)
        return graph

    graph = oriented(are_apart)
    return graph if causal_order(graph) is not None else oriented(lambda a, c: True)


def causal_order(graph: MarkedGraph) -> list[int] | None:
    """An order that keeps the arrows and makes no new collider, or None if there is none."""
    nothing = np.zeros((len(graph),) * 2, dtype=bool)
    last_first = _peeled(graph, nothing, nothing, nothing)
    return last_first[::-1] if len(last_first) == len(graph) else None


def member(graph: MarkedGraph, knowledge: Knowledge, names: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The arcs of one DAG that keeps the arrows, obeys the knowledge and makes no new collider.

    Only if there is none may it make a collider of two columns whose edge was never tested.
    """
    if graph.is_pag:
        raise OptionError(
            "FCI allows hidden causes, and a DAG of the columns would deny them. Use to_dagitty() or effect(), "
            "or search with algorithm='order' if no cause of two columns is hidden."
        )
    never_tested = knowledge.barred & knowledge.barred.T
    for pair in graph.untested:
        never_tested[pair] = True
    for may_collide in (np.zeros_like(never_tested), never_tested):
        last_first = _peeled(graph, knowledge.later, knowledge.barred, may_collide)
        if len(last_first) == len(graph):
            from_end = np.argsort(last_first)
            return [(a, b) for a, b in graph.ends() if from_end[a] > from_end[b]]
    left = set(range(len(graph))) - set(last_first)
    stuck = sorted({names[a] for a, b in graph.ends() if {a, b} <= left and graph.is_undirected(a, b)}, key=str)
    raise OptionError(
        f"No DAG fits the graph: any directions for the open edges among {listing(stuck, 12)} make a cycle or a new "
        "collider, or go against your knowledge. Search with algorithm='order', which always leaves one."
    )


def _peeled(graph: MarkedGraph, later: np.ndarray, barred: np.ndarray, may_collide: np.ndarray) -> list[int]:
    """Take away a node that can come last, for as long as there is one (Dor and Tarsi, 1992).

    Taking one away never stops another from going, so the choice among them does not decide whether all go.
    """
    around, last_first = [set(marks) for marks in graph.marks], []
    waiting, n_later = set(range(len(graph))), later.sum(axis=0)
    placed: set[int] = set()

    def can_point(other: int, node: int) -> bool:
        strangers = around[node] - around[other] - {other}
        return not barred[other, node] and all(may_collide[other, j] for j in strangers)

    while waiting:
        node = waiting.pop()
        if n_later[node] or any(graph.is_directed(node, other) for other in around[node]):
            continue
        if all(can_point(other, node) for other in around[node] if graph.is_undirected(node, other)):
            last_first.append(node)
            placed.add(node)
            for other in around[node]:
                around[other].remove(node)
            n_later -= later[node]
            waiting |= around[node] - placed
            waiting.update(np.flatnonzero(later[node] & (n_later == 0)).tolist())
    return last_first
