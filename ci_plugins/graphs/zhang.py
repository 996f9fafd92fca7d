"""Orient a skeleton as FCI does, by Zhang's (2008) rules. Rules 5 to 7 serve selection bias, and are left out.

causal-learn's rules depend on column order, and read a tier as the absence of a hidden cause.
"""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from ci_plugins.graphs.ancestry import Ancestry
from ci_plugins.graphs.knowledge import Knowledge
from ci_plugins.graphs.marked import ARROW, CIRCLE, TAIL, MarkedGraph, Reason
from ci_plugins.graphs.meek import COLLIDER
from ci_plugins.graphs.triples import Triples

Ruling = tuple[int, Reason]


def orient_fci(graph: MarkedGraph, knowledge: Knowledge, triples: Triples) -> MarkedGraph:
    ancestry = Ancestry(knowledge.tier)
    for a, b in np.argwhere(knowledge.required).tolist():
        ancestry.add(a, b)
        graph.mark(a, b, ARROW, Reason("the edge is required"))
        graph.mark(b, a, TAIL, Reason("the edge is required"))
    for a, b in graph.ends():
        if knowledge.barred[b, a]:
            graph.mark(a, b, ARROW, knowledge.why_barred(b, a))
    for a, b, c, given in triples.colliders:
        if TAIL not in (graph.marks[a][b], graph.marks[c][b]):
            for end in (a, c):
                if graph.marks[end][b] == CIRCLE:
                    graph.mark(end, b, ARROW, Reason(COLLIDER, (a, c, b), (a, c, *given)))
    rules = _Rules(graph, triples, ancestry)
    while rules.apply(rules.local_rulings) or rules.apply(rules.path_rulings):
        pass
    return graph


class _Rules:
    """Each rule gives a ruling on the circle at b's end of the edge between a and b."""

    def __init__(self, graph: MarkedGraph, triples: Triples, ancestry: Ancestry) -> None:
        self.ancestry = ancestry
        self.graph = graph
        self.marks = graph.marks
        self.triples = triples

    def apply(self, rules: Callable[[int, int], Iterator[Ruling]]) -> bool:
        """Set every mark on which the rules agree, and say whether there was one."""
        graph, changed = self.graph, False
        circles = [(a, b) for a, b in graph.ends() if self.marks[a][b] == CIRCLE]
        for (a, b), rulings in [(end, dict(rules(*end))) for end in circles]:
            if len(rulings) != 1 or self.marks[a][b] != CIRCLE:
                continue
            [(mark, reason)] = rulings.items()
            if mark == TAIL:  # with no selection bias, a tail here means an arrowhead there
                contested = self.marks[b][a] == CIRCLE and TAIL in dict(rules(b, a))
                if contested or not self.ancestry.permits(b, a):
                    continue
                graph.mark(b, a, ARROW, reason)
                self.ancestry.add(b, a)
            graph.mark(a, b, mark, reason)
            changed = True
        return changed

    def local_rulings(self, a: int, b: int) -> Iterator[Ruling]:
        marks, is_directed = self.marks, self.graph.is_directed
        into_b = [c for c in marks[b] if marks[c][b] == ARROW]
        for c in into_b:
            if self.triples.is_non_collider(c, b, a):
                yield TAIL, Reason("{} points into {}, and the triple with {} is no collider (rule 1)", (c, b, a))
            if marks[a].get(c) == ARROW and (is_directed(a, c) or is_directed(c, b)):
                yield ARROW, Reason("a tail would close a cycle through {} (rule 2)", (c,))
        for c, d in product(into_b, into_b):
            if c < d and self.triples.is_non_collider(c, a, d):
                yield ARROW, Reason("{} and {} collide at {} but not at {} (rule 3)", (c, d, b, a))

    def path_rulings(self, a: int, b: int) -> Iterator[Ruling]:
        for start in self._discriminating_starts(b, a):
            pair = min(start, a), max(start, a)
            given = self.triples.separator(*pair)
            if given is not None:
                reason = Reason("a path from {} discriminates the mark at {} (rule 4)", (start, b), (*pair, *given))
                yield TAIL if b in given else ARROW, reason
        if self.marks[b][a] == CIRCLE:  # the other rules are for b o-> a
            return
        for c in self.graph.children(b):
            if self.graph.is_directed(c, a):
                yield TAIL, Reason("{} causes {} through {} (rule 8)", (b, a, c))
        reached = {first: self._uncovered_reach(b, first) for first in self.graph.possible_children(b) if first != a}
        for first, nodes in reached.items():
            if a in nodes and self.triples.is_non_collider(first, b, a):
                yield TAIL, Reason("an uncovered path leads from {} through {} to {} (rule 9)", (b, first, a))
        causes = set(self.graph.parents(a))
        for first, second in product(reached, reached):
            ends = reached[first] & causes, reached[second] & causes
            if all(ends) and len(ends[0] | ends[1]) > 1 and self.triples.is_non_collider(first, b, second):
                yield TAIL, Reason("uncovered paths lead from {} to two causes of {} (rule 10)", (b, a))

    def _discriminating_starts(self, b: int, end: int) -> set[int]:
        """Nodes apart from `end`, whose path to b runs through colliders that are all parents of `end`."""
        marks = self.marks
        waiting = [c for c in self.graph.parents(end) if marks[b].get(c) == ARROW]
        seen, starts = {b, end, *waiting}, set()
        while waiting:
            collider = waiting.pop()
            for c in marks[collider]:
                if c in seen or marks[c][collider] != ARROW:
                    continue
                if c not in marks[end]:
                    starts.add(c)
                elif self.graph.is_directed(c, end) and marks[collider][c] == ARROW:
                    seen.add(c)
                    waiting.append(c)
        return starts

    def _uncovered_reach(self, start: int, first: int) -> set[int]:
        """Where possibly directed paths with only unshielded non-colliders lead, from start through first."""
        waiting = [(start, first)]
        seen = set(waiting)
        while waiting:
            before, here = waiting.pop()
            for after in self.graph.possible_children(here):
                if after != start and (here, after) not in seen and self.triples.is_non_collider(before, here, after):
                    seen.add((here, after))
                    waiting.append((here, after))
        return {here for _, here in seen}
