"""Orient a skeleton as PC does: knowledge, colliders, and then Meek's (1995) rules.

causal-learn's rules orient as they go, so their result depends on column order and can hold a cycle.
Here each round collects what the rules imply, and an edge implied both ways stays undirected.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np

from ci_plugins.graphs.ancestry import Ancestry
from ci_plugins.graphs.knowledge import Knowledge
from ci_plugins.graphs.marked import ARROW, MarkedGraph, Reason
from ci_plugins.graphs.triples import Triples

COLLIDER = "{} and {} are separated by a set without {}, so they collide there"
_FORCED = "the other direction would close a cycle, or lead back to an earlier tier (Meek's rule 2)"

IsNonCollider = Callable[[int, int, int], bool]


def orient_pc(graph: MarkedGraph, knowledge: Knowledge, triples: Triples) -> MarkedGraph:
    orientation = Orientation(graph, knowledge)
    orientation.apply_knowledge()
    for a, b, c, given in triples.colliders:  # the stronger collider wins a conflict
        if orientation.permits(a, b) and orientation.permits(c, b):
            for end in (a, c):
                orientation.direct(end, b, Reason(COLLIDER, (a, c, b), (a, c, *given)))
    orientation.propagate(triples.is_non_collider)
    return graph


class Orientation:
    """Directs a graph's edges in place, never into a cycle or against the knowledge."""

    def __init__(self, graph: MarkedGraph, knowledge: Knowledge) -> None:
        self.graph, self.knowledge, self._ancestry = graph, knowledge, Ancestry(knowledge.tier)
        for a, b in graph.ends():
            if graph.is_directed(a, b):
                self._ancestry.add(a, b)

    def permits(self, a: int, b: int) -> bool:
        """Of two adjacent nodes."""
        marks = self.graph.marks
        if marks[b][a] == ARROW:
            return False
        return marks[a][b] == ARROW or (not self.knowledge.barred[a, b] and self._ancestry.permits(a, b))

    def direct(self, a: int, b: int, reason: Reason) -> None:
        if self.graph.marks[a][b] != ARROW:
            self.graph.mark(a, b, ARROW, reason)
            self._ancestry.add(a, b)

    def apply_knowledge(self) -> None:
        knowledge = self.knowledge
        for a, b in np.argwhere(knowledge.required).tolist():
            self.direct(a, b, Reason("the edge is required"))
        for barred in (knowledge.later, knowledge.forbidden):
            for a, b in self.graph.ends():
                if barred[b, a] and self.permits(a, b):
                    self.direct(a, b, knowledge.why_barred(b, a))

    def propagate(self, is_non_collider: IsNonCollider) -> None:
        """Direct every edge that the rules settle."""
        graph, changed = self.graph, True
        while changed:
            changed = False
            undirected = [(a, b) for a, b in graph.ends() if graph.is_undirected(a, b)]
            implied = {(a, b): Reason(_FORCED) for a, b in undirected if not self.permits(b, a) and self.permits(a, b)}
            implied = implied or {
                (a, b): reason for a, b in undirected if (reason := _no_new_collider(graph, is_non_collider, a, b))
            }
            for (a, b), reason in implied.items():
                if (b, a) in implied:
                    graph.reasons[a, b] = Reason("the rules imply both directions")
                elif self.permits(a, b):
                    self.direct(a, b, reason)
                    changed = True


def _no_new_collider(graph: MarkedGraph, is_non_collider: IsNonCollider, a: int, b: int) -> Reason | None:
    """Why a - b must be a -> b, if b -> a would make a collider of a triple that is none."""
    for c in graph.parents(a):
        if is_non_collider(c, a, b):
            return Reason("{} --> {}, and the triple with {} is no collider (Meek's rule 1)", (c, a, b))
    shared = [d for d in graph.parents(b) if d in graph.marks[a]]
    for c, d in combinations(shared, 2):
        if is_non_collider(c, a, d):
            return Reason("{} and {} collide at {} but not at {} (Meek's rule 3)", (c, d, b, a))
    for d in graph.parents(b):
        for c in graph.parents(d):
            if is_non_collider(c, a, b):
                return Reason("{} --> {} --> {}, with no collider at {} (Meek's rule 4)", (c, d, b, a))
    return None
