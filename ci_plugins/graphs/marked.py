"""A graph with a mark at each end of each edge, and the reason for each mark."""

from collections.abc import Callable, Iterable, Iterator, Set
from typing import NamedTuple

import numpy as np

TAIL, ARROW, CIRCLE = -1, 1, 2  # causal-learn's values


class Reason(NamedTuple):
    """A sentence with a {} for each of `nodes`, and perhaps the query behind it."""

    sentence: str
    nodes: tuple[int, ...] = ()
    query: tuple[int, ...] = ()


class MarkedGraph:
    """`marks[a][b]` is the mark at b's end of the edge between a and b.

    `untested` holds, in both orders, the pairs that have no edge only because nothing could be learnt of them.
    """

    def __init__(self, marks: list[dict[int, int]], is_pag: bool, untested: Set[tuple[int, int]] = frozenset()) -> None:
        self.untested = untested
        self.marks = marks
        self.is_pag = is_pag
        self.reasons: dict[tuple[int, int], Reason] = {}

    @classmethod
    def unoriented(
        cls, neighbours: list[list[int]], is_pag: bool, untested: Set[tuple[int, int]] = frozenset()
    ) -> MarkedGraph:
        return cls([dict.fromkeys(around, CIRCLE if is_pag else TAIL) for around in neighbours], is_pag, untested)

    def copy(self) -> MarkedGraph:
        """Without the reasons."""
        return MarkedGraph([dict(around) for around in self.marks], self.is_pag, self.untested)

    def __len__(self) -> int:
        return len(self.marks)

    def mark(self, a: int, b: int, mark: int, reason: Reason) -> None:
        if self.marks[a][b] != mark:
            self.marks[a][b], self.reasons[a, b] = mark, reason

    def ends(self) -> Iterator[tuple[int, int]]:
        """Each edge, once from each end."""
        return ((a, b) for a, around in enumerate(self.marks) for b in around)

    def are_apart(self, a: int, b: int) -> bool:
        """They are known to have no edge."""
        return a != b and b not in self.marks[a] and (a, b) not in self.untested

    def is_directed(self, a: int, b: int) -> bool:
        return self.marks[a].get(b) == ARROW and self.marks[b][a] == TAIL

    def is_undirected(self, a: int, b: int) -> bool:
        return self.marks[a].get(b) == TAIL and self.marks[b][a] == TAIL

    def parents(self, b: int) -> list[int]:
        return [a for a in self.marks[b] if self.is_directed(a, b)]

    def children(self, a: int) -> list[int]:
        return [b for b in self.marks[a] if self.is_directed(a, b)]

    def possible_children(self, a: int) -> list[int]:
        return [b for b in self.marks[a] if self.marks[b][a] != ARROW]

    def possible_parents(self, b: int) -> list[int]:
        return [a for a, mark in self.marks[b].items() if mark != ARROW]

    def renumbered(self, number: list[int]) -> MarkedGraph:
        """The same graph with node i as node number[i]."""
        graph = MarkedGraph([{} for _ in number], self.is_pag, {(number[a], number[b]) for a, b in self.untested})
        for a, b in self.ends():
            graph.marks[number[a]][number[b]] = self.marks[a][b]
        for (a, b), (sentence, *lists) in self.reasons.items():
            graph.reasons[number[a], number[b]] = Reason(sentence, *(tuple(number[j] for j in js) for js in lists))
        return graph

    def matrix(self) -> np.ndarray:
        """causal-learn's layout, where entry [a, b] is the mark at a's end."""
        matrix = np.zeros((len(self), len(self)), dtype=int)
        for a, b in self.ends():
            matrix[b, a] = self.marks[a][b]
        return matrix


def reach(starts: Iterable[int], step: Callable[[int], Iterable[int]], avoiding: Iterable[int] = ()) -> set[int]:
    """The starts, and every node that repeated steps lead to."""
    found, avoided = set(starts), set(avoiding)
    waiting = list(found)
    while waiting:
        for node in step(waiting.pop()):
            if node not in found and node not in avoided:
                found.add(node)
                waiting.append(node)
    return found
