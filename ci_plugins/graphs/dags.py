"""From a DAG to its class of equivalent DAGs, and back to one member."""

from collections.abc import Callable, Sequence, Set
from itertools import combinations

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
    """An order that keeps the arrows and makes no new collider, or None if there is none (Dor and Tarsi, 1992)."""
    around, last_first = [set(marks) for marks in graph.marks], []
    waiting = set(range(len(graph)))
    placed: set[int] = set()
    while waiting:
        node = waiting.pop()
        if any(graph.is_directed(node, other) for other in around[node]):
            continue
        open_ends = [other for other in around[node] if graph.is_undirected(node, other)]
        if all(around[node] - {other} <= around[other] for other in open_ends):
            last_first.append(node)
            placed.add(node)
            for other in around[node]:
                around[other].remove(node)
            waiting |= around[node] - placed
    return last_first[::-1] if len(last_first) == len(graph) else None
