"""What a search found, as plain data. Columns go by the table's positions, and a pair's smaller one is first."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ci_plugins.graphs.marked import MarkedGraph
from ci_plugins.graphs.triples import Given

Pair = tuple[int, int]


class Attempt(NamedTuple):
    pvalue: float
    given: Given


@dataclass(frozen=True)
class SearchRecord:
    graph: MarkedGraph
    nearest: Mapping[Pair, Attempt]  # for each edge, the set that came nearest to separating its ends
    separators: Mapping[Pair, Given]  # the empty set, which separates most pairs, is left out
    untested: Mapping[Pair, str]  # with the status that says why


def ordered(a: int, b: int) -> Pair:
    return (a, b) if a < b else (b, a)
