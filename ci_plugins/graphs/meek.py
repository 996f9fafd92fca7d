"""Orient a skeleton as PC does: knowledge, colliders, and then Meek's (1995) rules.

causal-learn's rules orient as they go, so their result depends on column order and can hold a cycle.
Here each round collects what the rules imply, and an edge implied both ways stays undirected.
"""

from collections.abc import Callable
from functools import partial
from itertools import combinations

import numpy as np

from ci_plugins.graphs.knowledge import Knowledge
from ci_plugins.graphs.marked import ARROW, MarkedGraph, Reason, may_cause
from ci_plugins.search.triples import Triples

COLLIDER = "{} and {} are separated by a set without {}, so they collide there"
_FORCED = "the other direction would close a cycle, or lead back to an earlier tier (Meek's rule 2)"

IsNonCollider = Callable[[int, int, int], bool]


def orient_pc(triples: Triples) -> MarkedGraph:
    knowledge = triples.skeleton.knowledge
    graph = MarkedGraph.unoriented(triples.skeleton.neighbours(), is_pag=False)

    permitted = partial(may_direct, graph, knowledge)
    for a, b in np.argwhere(knowledge.required).tolist():
        graph.mark(a, b, ARROW, Reason("the edge is required"))
    for barred, sentence in (
        (knowledge.later, "{} is in a later tier"),
        (knowledge.forbidden, "{} --> {} is forbidden"),
    ):
        for a, b in graph.ends():
            if barred[b, a] and permitted(a, b):
                graph.mark(a, b, ARROW, Reason(sentence, (b, a)))
    for a, b, c, given, _ in triples.colliders:  # the stronger collider wins a conflict
        if permitted(a, b) and permitted(c, b):
            for end in (a, c):
                graph.mark(end, b, ARROW, Reason(COLLIDER, (a, c, b), (a, c, *given)))
    propagate(graph, knowledge, triples.is_non_collider)
    return graph


def may_direct(graph: MarkedGraph, knowledge: Knowledge, a: int, b: int) -> bool:
    return graph.is_directed(a, b) or (
        graph.is_undirected(a, b) and not knowledge.barred[a, b] and may_cause(graph, knowledge.tier, a, b)
    )


def propagate(graph: MarkedGraph, knowledge: Knowledge, is_non_collider: IsNonCollider) -> None:
    """Direct every edge that the rules settle."""
    permitted, changed = partial(may_direct, graph, knowledge), True
    while changed:
        changed = False
        undirected = [(a, b) for a, b in graph.ends() if graph.is_undirected(a, b)]
        implied = {(a, b): Reason(_FORCED) for a, b in undirected if not permitted(b, a) and permitted(a, b)}
        implied = implied or {
            (a, b): reason for a, b in undirected if (reason := _no_new_collider(graph, is_non_collider, a, b))
        }
        for (a, b), reason in implied.items():
            if (b, a) in implied:
                graph.reasons[a, b] = Reason("the rules imply both directions")
            elif permitted(a, b):
                graph.mark(a, b, ARROW, reason)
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
