"""One run of the order search, PC or FCI."""

from collections.abc import Hashable, Iterator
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
from ci_plugins.search.inquiry import Inquiry, SearchTest
from ci_plugins.search.near_misses import near_misses
from ci_plugins.search.order.run import OrderSearch
from ci_plugins.search.possible_separators import possible_separators
from ci_plugins.search.progress import progress_bar
from ci_plugins.search.record import SearchRecord
from ci_plugins.search.separators import nearest_separators
from ci_plugins.search.skeleton import Skeleton
from ci_plugins.search.workers import Workers
from ci_plugins.table import Table

MOST_COLUMNS = 5000
_ALPHA_BEFORE_FCI = 0.03  # for the score, which then proposes more


@dataclass(frozen=True)
class Search:
    """The settings of a search, apart from its test and its table."""

    names: tuple[Hashable, ...]
    order: list[int]  # the positions of the columns, by the search's own numbers
    knowledge: Knowledge
    algorithm: str
    alpha: float
    max_depth: int | None
    uses_scores: bool  # the order search runs, alone or as FCI's start

    def __post_init__(self) -> None:
        check_choice("algorithm", self.algorithm, ("order", "pc", "fci"))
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

    def graph(self, test: SearchTest, table: Table, progress: bool = False) -> MarkedGraph:
        """The graph alone, which spares PC and FCI the work of its p-values."""
        with self._inquiry(test, progress) as inquiry:
            found = self._order_search(inquiry, table)
            graph = found.graph() if found and self.algorithm == "order" else _oriented(self._skeleton(inquiry, found))
        return graph.renumbered(self.order)

    def run(self, test: Workers, progress: bool = False) -> SearchRecord:
        with self._inquiry(test, progress) as inquiry:
            found = self._order_search(inquiry, test.runner.table)
            separators = dict(found.trial.separators) if found else {}
            if found and self.algorithm == "order":
                graph, nearest, untested = found.graph(), found.trial.nearest(), found.untested
            else:
                skeleton = self._skeleton(inquiry, found)
                graph, edges = _oriented(skeleton), np.argwhere(np.triu(skeleton.adjacent))
                inquiry.begin("P-values of the edges", None)
                attempts = nearest_separators(
                    inquiry, lambda: skeleton.tried(edges), len(edges), test.runner.least_pvalue
                )
                nearest, untested = (
                    {(a, b): own for (a, b), own in zip(edges.tolist(), attempts)},
                    skeleton.why_untested,
                )
                separators |= skeleton.separators
                if found and skeleton.restored:
                    restored = {pair: own for pair, own in found.trial.nearest().items() if pair in skeleton.restored}
                    found.trial.overruled |= {pair: nearest[pair] for pair in restored}
                    nearest |= restored
            separators = {(a, b): given for (a, b), given in separators.items() if b not in graph.marks[a]}
            misses = near_misses(inquiry, separators if found else skeleton.marginal_separators() | separators)
        dag = (
            {child: tuple(found.parents[child]) for child in found.trial.proposal.state.order.tolist()} if found else {}
        )
        overruled = {pair: own for pair, own in found.trial.overruled.items() if pair in nearest} if found else {}
        return SearchRecord(graph, nearest, separators, untested, misses, dag, overruled).renumbered(self.order)

    @contextmanager
    def skeleton(self, test: SearchTest, table: Table) -> Iterator[Skeleton]:
        """That of PC or FCI, by the search's own numbers, with its line to the test still open."""
        with self._inquiry(test, progress=False) as inquiry:
            yield self._skeleton(inquiry, self._order_search(inquiry, table))

    @contextmanager
    def _inquiry(self, test: SearchTest, progress: bool) -> Iterator[Inquiry]:
        with one_blas_thread(), progress_bar(unit=" tests", disable=not progress) as bar:
            yield Inquiry(test, self.order, self.names, self.alpha, bar if progress else None)

    def _order_search(self, inquiry: Inquiry, table: Table) -> OrderSearch | None:
        if not self.uses_scores:
            return None
        knowledge = self.knowledge.reordered(inquiry.order)
        if self.allows_hidden_causes:  # a hidden cause can join any pair, and FCI's tests remove what is too much
            nothing = np.zeros_like(knowledge.forbidden)
            knowledge = Knowledge(knowledge.tier, knowledge.required, nothing)
        alpha = max(self.alpha, _ALPHA_BEFORE_FCI) if self.allows_hidden_causes else self.alpha
        found = OrderSearch(table, inquiry, knowledge, self.max_depth, alpha)
        found.trial.run(challenges=not self.allows_hidden_causes)
        return found

    def _skeleton(self, inquiry: Inquiry, start: OrderSearch | None) -> Skeleton:
        skeleton = Skeleton(inquiry, self.knowledge.reordered(inquiry.order), self.max_depth, self.allows_hidden_causes)
        if start is not None:
            skeleton.start_from(start.parents, start.separator, start.untested)
        skeleton.prune_by_neighbours()
        if self.allows_hidden_causes and self.max_depth != 0:
            pools = possible_separators(skeleton)
            skeleton.prune("Hidden causes", lambda: pools, 1)
        if start is not None:
            skeleton.reconnect(start.parents)
        return skeleton


def _oriented(skeleton: Skeleton) -> MarkedGraph:
    untested, is_pag = (
        {pair for a, b in skeleton.why_untested for pair in ((a, b), (b, a))},
        skeleton.allows_hidden_causes,
    )
    graph = MarkedGraph.unoriented(skeleton.neighbours(), is_pag, untested)
    return (orient_fci if is_pag else orient_pc)(
        graph, skeleton.knowledge, judge_triples(skeleton, trust_skeleton=is_pag)
    )
