"""What a search found, as plain data. A pair's smaller column is first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ci_plugins.graphs.marked import MarkedGraph
from ci_plugins.graphs.triples import Given

Pair = tuple[int, int]


class Attempt(NamedTuple):
    pvalue: float
    given: Given


class NearMiss(NamedTuple):
    pair: Pair
    attempt: Attempt
    rival: int | None = None  # it removed this edge, and an end of this edge removed its own to the other end


@dataclass(frozen=True)
class SearchRecord:
    graph: MarkedGraph
    nearest: Mapping[Pair, Attempt]  # for each edge, the set that came nearest to separating its ends
    separators: Mapping[Pair, Given]  # left out where it is what `separator` gives anyway
    untested: Mapping[Pair, str]  # with the status that says why
    near_misses: Sequence[NearMiss]
    dag: Mapping[int, Given]  # the order search's columns in their order, with their parents
    overruled: Mapping[Pair, Attempt]  # sets that separate an edge which no sparser graph can do without

    def separator(self, a: int, b: int) -> Given:
        """Of a pair with no edge."""
        if (pair := ordered(a, b)) in self.separators or not self.dag:
            return self.separators.get(pair, ())
        return self.dag[max(pair, key=list(self.dag).index)]

    def renumbered(self, number: list[int]) -> SearchRecord:
        """The same record with column i as column number[i]."""

        def placed(columns: Given) -> Given:
            return tuple(number[j] for j in columns)

        def moved(attempt: Attempt) -> Attempt:
            return Attempt(attempt.pvalue, placed(attempt.given))

        return SearchRecord(
            self.graph.renumbered(number),
            {ordered(*placed(pair)): moved(attempt) for pair, attempt in self.nearest.items()},
            {ordered(*placed(pair)): placed(given) for pair, given in self.separators.items()},
            {ordered(*placed(pair)): status for pair, status in self.untested.items()},
            [
                NearMiss(ordered(*placed(pair)), moved(own), None if b is None else number[b])
                for pair, own, b in self.near_misses
            ],
            {number[child]: placed(parents) for child, parents in self.dag.items()},
            {ordered(*placed(pair)): moved(attempt) for pair, attempt in self.overruled.items()},
        )


def ordered(a: int, b: int) -> Pair:
    return (a, b) if a < b else (b, a)
