"""The skeleton: remove each edge that some conditioning set separates (PC-stable)."""

from collections.abc import Callable, Iterator
from itertools import count

import numpy as np
from scipy.sparse.csgraph import connected_components

from ci_plugins.graphs.knowledge import Knowledge
from ci_plugins.graphs.triples import Given
from ci_plugins.search.candidates import Batch, Pools, count_sets
from ci_plugins.search.forecast import Forecast
from ci_plugins.search.inquiry import Inquiry
from ci_plugins.search.record import Pair, ordered
from ci_plugins.search.separators import first_separators

_MOST_SETS = 150_000  # to rank in one step, after a start from a DAG
_MOST_TRIES = 4
_MOST_LISTED = 60  # columns


class Skeleton:
    """The adjacencies, and the record of how they came about."""

    def __init__(
        self, inquiry: Inquiry, knowledge: Knowledge, max_depth: int | None, allows_hidden_causes: bool
    ) -> None:
        self.inquiry = inquiry
        self.knowledge = knowledge
        self.max_depth = max_depth
        self.allows_hidden_causes = allows_hidden_causes
        # Two columns that cannot cause each other may still share a hidden cause.
        self.banned = np.zeros_like(knowledge.barred) if allows_hidden_causes else knowledge.barred & knowledge.barred.T
        self.untested = np.zeros_like(self.banned)
        self.why_untested: dict[Pair, str] = {}
        self._separator_at_start: Callable[[int, int], Given] | None = None
        self._most_sets = np.inf
        self._forecast = Forecast(max_depth)
        self.adjacent = ~self.banned & ~np.eye(len(self.banned), dtype=bool)
        self.restored: set[Pair] = set()
        self.steps: list[tuple[Pools, int]] = []
        self.separators: dict[Pair, tuple[int, ...]] = {}  # the empty set, which most pairs have, is left out

    def start_from(
        self, parents: list[list[int]], separator: Callable[[int, int], Given], untested: dict[Pair, str]
    ) -> None:
        """Keep only a DAG's edges. They are few and nearly right, so only the likeliest sets need then be tried."""
        self.adjacent[:] = False
        for child, own in enumerate(parents):
            self.adjacent[child, own] = self.adjacent[own, child] = True
        self._set_aside(untested)
        self._separator_at_start, self._most_sets, self.inquiry.most_tries = separator, _MOST_SETS, _MOST_TRIES

    def reconnect(self, parents: list[list[int]]) -> None:
        """Restore each edge of the DAG whose ends are dependent, and now have no path between them.

        No true graph looks like that. It happens when a total and its parts each remove the other's edge.
        """
        parts = connected_components(self.adjacent)[1]
        lost = [ordered(a, b) for b, own in enumerate(parents) for a in own if parts[a] != parts[b]]
        for (a, b), pvalue in zip(lost, self.inquiry.pvalues_of(lost)):
            if pvalue < self.inquiry.alpha / len(parts) ** 2:
                self.adjacent[a, b] = self.adjacent[b, a] = True
                self.restored.add((a, b))

    def is_too_deep(self, pool_sizes: np.ndarray, size: int) -> bool:
        return size > 1 and count_sets(pool_sizes, size) > self._most_sets

    def prune_by_neighbours(self) -> None:
        self.prune("Skeleton", lambda: Pools.neighbours(self.adjacent, self.knowledge), 0)

    def prune(self, title: str, current_pools: Callable[[], Pools], first_size: int) -> None:
        """Go through the set sizes. The pools are frozen for each size, so no order of pairs matters."""
        required = self.knowledge.required | self.knowledge.required.T
        for size in count(first_size) if self.max_depth is None else range(first_size, self.max_depth + 1):
            pools, pairs = current_pools(), np.argwhere(np.triu(self.adjacent & ~required))
            pool_sizes = pools.sizes(pairs) if size else np.array([len(pairs)])
            if (size and len(pool_sizes) <= size) or self.is_too_deep(pool_sizes, size):
                return
            self.forecast(pairs, pool_sizes, size)
            self.inquiry.begin(f"{title}, depth {size}", count_sets(pool_sizes, size))
            found = first_separators(self.inquiry, pools.batches(pairs, size), len(pairs), size)
            removed = found[:, -1] > 0
            x, y = pairs[removed].T
            self.adjacent[x, y] = self.adjacent[y, x] = False
            if size or self._separator_at_start:
                self.separators.update(zip(zip(x.tolist(), y.tolist()), map(tuple, found[removed, :-1].tolist())))
            if not size:
                self._set_aside_untested(pairs[~removed])
            self.steps.append((pools, size))

    def separator(self, x: int, y: int) -> tuple[int, ...] | None:
        """The set that removed the edge, or None if no test did."""
        if self.adjacent[x, y] or self.banned[x, y] or self.untested[x, y]:
            return None
        if (pair := ordered(x, y)) in self.separators or self._separator_at_start is None:
            return self.separators.get(pair, ())
        return self._separator_at_start(x, y)

    def marginal_separators(self) -> dict[Pair, Given]:
        """The empty set, for every pair that was tested and has no edge. A wide table has too many to list."""
        if len(self.adjacent) > _MOST_LISTED:
            return {}
        absent = np.argwhere(np.triu(~(self.adjacent | self.banned | self.untested), 1))
        return dict.fromkeys(zip(*absent.T.tolist()), ())

    def tried(self, pairs: np.ndarray) -> Iterator[Batch]:
        """Every query that these surviving edges went through."""
        for pools, size in self.steps:
            yield from pools.batches(pairs, size)

    def forecast(self, pairs: np.ndarray, pool_sizes: np.ndarray, size: int, is_ranking: bool = False) -> None:
        if self._separator_at_start is not None:  # its steps are bounded
            return
        work = self.inquiry.test.work_per_query(self.inquiry.order[pairs], is_ranking) if size else 0.0
        self._forecast.check(pool_sizes, size, work, self.inquiry.names[self.adjacent.sum(axis=1).argmax()])

    def _set_aside_untested(self, pairs: np.ndarray) -> None:
        """A pair with no answer given nothing has none given more, on the same rows or fewer."""
        faults = self.inquiry.test.faults_of(self.inquiry.order[pairs])
        self._set_aside({ordered(*pairs[i].tolist()): status for i, status in faults.items()})

    def _set_aside(self, untested: dict[Pair, str]) -> None:
        self.why_untested |= untested
        for x, y in untested:
            self.untested[x, y] = self.untested[y, x] = True
        self.adjacent &= ~self.untested

    def neighbours(self) -> list[list[int]]:
        return [np.flatnonzero(row).tolist() for row in self.adjacent]
