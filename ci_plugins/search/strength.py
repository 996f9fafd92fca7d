"""The sign and strength of each edge of a graph, given the other parents."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from ci_plugins.graphs.export import listed_edges
from ci_plugins.graphs.marked import ARROW, MarkedGraph
from ci_plugins.learner.association import Association, ParentFit, Variable
from ci_plugins.numerics.threads import one_blas_thread
from ci_plugins.search.record import Pair, SearchRecord, ordered
from ci_plugins.table import Positions, Sample, Table

MOST_ROWS = 50_000  # a correlation's standard error is then under 0.005
_LEAST_ROWS = 5
_KEPT = 128  # columns whose terms stay in memory


def edge_table(table: Table, record: SearchRecord) -> pd.DataFrame:
    names, listed = table.names, listed_edges(table.names, record.graph)
    found = associations(table, record.graph, [(a, b) for a, b, _ in listed])
    rows = [
        (names[a], names[b], kind, record.nearest[ordered(a, b)].pvalue, *association)
        for (a, b, kind), association in zip(listed, found)
    ]
    columns = ["source", "target", "kind", "pvalue", *Association._fields]
    return pd.DataFrame(rows, columns=columns).astype({"pvalue": float, "strength": float})


def associations(table: Table, graph: MarkedGraph, edges: Sequence[Pair]) -> list[Association]:
    """An edge with no direction is fitted both ways, and the stronger counts: a U shows from one end only."""
    sources: dict[tuple[int, frozenset[int]], list[int]] = defaultdict(list)  # the edges into a column share a fit
    for a, b in edges:
        for source, target in _directions(graph, a, b):
            sources[target, frozenset({source, *held_fixed(graph, a, b)})].append(source)
    fitter = _Fitter(table)
    found: dict[Pair, list[Association]] = defaultdict(list)
    with one_blas_thread():
        for (target, members), asked in sources.items():
            parents = sorted(members, key=lambda j: (table.columns[j].essence, str(table.names[j])))
            if (fit := fitter.fit(target, parents)) is not None:
                for source in asked:
                    found[ordered(source, target)].append(fit.association(parents.index(source)))
    return [max(found[ordered(*edge)], key=_rank, default=Association()) for edge in edges]


def held_fixed(graph: MarkedGraph, a: int, b: int) -> set[int]:
    """The other parents of the edge's target, with any possible parent that is also joined to its source.

    Where the edge has no direction, both ends count as its target.
    """
    return {
        other
        for source, target in _directions(graph, a, b)
        for other in graph.possible_parents(target)
        if other != source and (graph.marks[other][target] == ARROW or other in graph.marks[source])
    }


def _directions(graph: MarkedGraph, a: int, b: int) -> list[Pair]:
    both = [(a, b), (b, a)]
    return [(source, target) for source, target in both if graph.marks[target][source] != ARROW] or both


def _rank(found: Association) -> tuple[float, str]:
    return -1.0 if np.isnan(found.strength) else round(found.strength, 9), found.sign


class _Fitter:
    """Fits on the rows that are complete in the columns of each, or on a random part of very many."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.sample = lru_cache(2)(self._sample)
        self.variable = lru_cache(_KEPT)(self._variable)

    def fit(self, target: int, parents: list[int]) -> ParentFit | None:
        sample = self.sample(gaps := Sample(self.table, [target, *parents]).gaps)
        if sample.n < _LEAST_ROWS:
            return None
        weights = np.ones(sample.n) if sample.weights is None else sample.weights
        child, *others = (self.variable(j, gaps) for j in (target, *parents))
        return ParentFit(child, others, weights, sample.clusters)

    def _variable(self, j: int, gaps: Positions) -> Variable:
        return Variable.of(self.sample(gaps).column(j), self.sample(gaps).clusters)

    def _sample(self, gaps: Positions) -> Sample:
        sample = Sample(self.table, gaps)
        if sample.n <= MOST_ROWS:
            return sample
        rows = sample.row_numbers
        return Sample(self.table.take(rows[np.argpartition(self._lots[rows], MOST_ROWS)[:MOST_ROWS]]))

    @cached_property
    def _lots(self) -> np.ndarray:
        return Sample(self.table).uniforms([0])[0]
