"""One run of PC or FCI."""

from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from ci_plugins.errors import DataError, check_choice, check_share, check_whole
from ci_plugins.graphs.knowledge import Knowledge
from ci_plugins.graphs.marked import MarkedGraph
from ci_plugins.graphs.meek import orient_pc
from ci_plugins.graphs.zhang import orient_fci
from ci_plugins.numerics.threads import one_blas_thread
from ci_plugins.search.colliders import judge_triples
from ci_plugins.search.inquiry import Inquiry, SearchTest, progress_bar
from ci_plugins.search.possible_separators import possible_separators
from ci_plugins.search.record import Attempt, SearchRecord, ordered
from ci_plugins.search.separators import nearest_separators
from ci_plugins.search.skeleton import Skeleton
from ci_plugins.search.workers import Workers

MOST_COLUMNS = 5000


@dataclass(frozen=True)
class Search:
    """The settings of a search, apart from its test and its table."""

    names: tuple[Hashable, ...]
    order: list[int]  # the table's content order
    knowledge: Knowledge
    algorithm: str
    alpha: float
    max_depth: int | None

    def __post_init__(self) -> None:
        check_choice("algorithm", self.algorithm, ("pc", "fci"))
        check_share("alpha", self.alpha)
        if self.max_depth is not None:
            check_whole("max_depth", self.max_depth, 0)
        if len(self.names) > MOST_COLUMNS:
            raise DataError(
                f"The table has {len(self.names):,} columns, and the limit of a search is {MOST_COLUMNS:,}. "
                "Select the columns that matter first."
            )

    @property
    def allows_hidden_causes(self) -> bool:
        return self.algorithm == "fci"

    def graph(self, test: SearchTest, progress: bool = False) -> MarkedGraph:
        """The graph alone, which spares the work of its p-values."""
        with self.skeleton(test, progress) as skeleton:
            return self._oriented(skeleton)

    def run(self, test: Workers, progress: bool = False) -> SearchRecord:
        with self.skeleton(test, progress) as skeleton:
            graph, edges = self._oriented(skeleton), np.argwhere(np.triu(skeleton.adjacent))
            skeleton.inquiry.begin("P-values of the edges", None)
            attempts = nearest_separators(
                skeleton.inquiry, lambda: skeleton.tried(edges), len(edges), test.runner.least_pvalue
            )

        def placed(numbers: Iterable[int]) -> tuple[int, ...]:
            return tuple(self.order[j] for j in numbers)

        return SearchRecord(
            graph,
            {ordered(*placed(pair)): Attempt(p, placed(given)) for pair, (p, given) in zip(edges.tolist(), attempts)},
            {ordered(*placed(pair)): placed(given) for pair, given in skeleton.separators.items()},
            {ordered(*placed(pair)): status for pair, status in skeleton.why_untested.items()},
        )

    @contextmanager
    def skeleton(self, test: SearchTest, progress: bool = False) -> Iterator[Skeleton]:
        """The finished skeleton, in content order, with its line to the test still open."""
        with one_blas_thread(), progress_bar(unit=" tests", disable=not progress) as bar:
            inquiry = Inquiry(test, self.order, self.names, self.alpha, bar if progress else None)
            knowledge = self.knowledge.reordered(inquiry.order)
            skeleton = Skeleton(inquiry, knowledge, self.max_depth, self.allows_hidden_causes)
            skeleton.prune_by_neighbours()
            if self.allows_hidden_causes and self.max_depth != 0:
                pools = possible_separators(skeleton)
                skeleton.prune("Hidden causes", lambda: pools, 1)
            yield skeleton

    def _oriented(self, skeleton: Skeleton) -> MarkedGraph:
        untested = {pair for a, b in skeleton.why_untested for pair in ((a, b), (b, a))}
        graph = MarkedGraph.unoriented(skeleton.neighbours(), self.allows_hidden_causes, untested)
        triples = judge_triples(skeleton, trust_skeleton=self.allows_hidden_causes)
        orient = orient_fci if self.allows_hidden_causes else orient_pc
        return orient(graph, skeleton.knowledge, triples).renumbered(self.order)
