"""The search's line to its test: content order, batches and the progress bar."""

import time
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

_SECONDS_PER_BATCH = 0.25  # the clock only cuts batches for the bar, which changes no answer
_STRONG = 10  # as a z-score


class SearchTest(Protocol):
    """All that a search asks of a test. Each row of `queries` is (x, y, *z), by position."""

    def separates(self, queries: np.ndarray, alpha: float | np.ndarray) -> np.ndarray: ...

    def pvalues(self, queries: np.ndarray) -> np.ndarray: ...

    def rough_dependence(self, queries: np.ndarray) -> np.ndarray | None: ...

    def faults_of(self, queries: np.ndarray) -> dict[int, str]:
        """Among queries that were asked, those that got no answer, with their status."""

    def work_per_query(self, pairs: np.ndarray, is_ranking: bool) -> float: ...


class Inquiry:
    """The search numbers the columns in `order`, which rests on content, so column order never matters."""

    def __init__(
        self, test: SearchTest, order: Sequence[int], names: Sequence[Any], alpha: float, bar: Any = None
    ) -> None:
        self.test = test
        self.order = np.array(order)
        self.names = [names[j] for j in order]
        self.alpha = alpha
        self.bar = bar
        self.most_tries = np.inf  # of one size for one pair, where the sets can be ranked
        self._seconds_per_query = 2e-3

    def separates(self, queries: np.ndarray, alpha: np.ndarray | None = None) -> np.ndarray:
        """Is each p-value above alpha?"""
        placed = self.order[queries]
        return self._paced(
            lambda at: self.test.separates(placed[at], self.alpha if alpha is None else alpha[at]), placed
        )

    def separates_padded(self, queries: np.ndarray) -> np.ndarray:
        """The same for queries whose sets differ in size, and are padded with -1."""
        found, lengths = np.zeros(len(queries), dtype=bool), (queries >= 0).sum(axis=1)
        for length in np.flatnonzero(np.bincount(lengths)):
            found[lengths == length] = self.separates(queries[lengths == length, :length])
        return found

    def pvalues(self, queries: np.ndarray) -> np.ndarray:
        placed = self.order[queries]
        return self._paced(lambda at: self.test.pvalues(placed[at]), placed)

    def pvalues_of(self, queries: Sequence[Sequence[int]], floor: float = 0.0) -> list[float]:
        """For queries whose sets differ in size. A p-value under `floor` may be given as that, which is quicker."""
        found, lengths = np.zeros(len(queries)), np.array([len(query) for query in queries], int)
        for length in np.flatnonzero(np.bincount(lengths)):
            chosen = np.flatnonzero(lengths == length)
            rows = np.array([queries[i] for i in chosen.tolist()])
            is_plain = self._are_under(rows, floor)
            found[chosen[is_plain]], found[chosen[~is_plain]] = floor, self.pvalues(rows[~is_plain])
        return found.tolist()

    def _are_under(self, queries: np.ndarray, floor: float) -> np.ndarray:
        """Only those that look strongly dependent are tried."""
        if not floor or (rough := self.rough_dependence(queries)) is None:
            return np.zeros(len(queries), dtype=bool)
        found = np.isfinite(rough) & (rough > _STRONG)
        found[found] = ~self.separates(queries[found], np.full(found.sum(), floor))
        found[np.flatnonzero(found)[list(self.test.faults_of(self.order[queries[found]]))]] = False
        return found

    def fault_of(self, query: Sequence[int]) -> str | None:
        """The status of a query that was asked, and got no answer."""
        return self.test.faults_of(self.order[np.array([query])]).get(0)

    def rough_dependence(self, queries: np.ndarray) -> np.ndarray | None:
        return self.test.rough_dependence(self.order[queries])

    def begin(self, title: str, n_sets: int | None) -> None:
        if self.bar is not None:
            self.bar.set_description(title, refresh=False)
            self.bar.total = n_sets
            self.bar.reset()

    def _paced(self, answer: Callable[[slice], np.ndarray], queries: np.ndarray) -> np.ndarray:
        """Ask in batches short enough for the bar to move."""
        if self.bar is None or not len(queries):
            return answer(slice(None)) if len(queries) else np.zeros(0, dtype=bool)
        parts, done = [], 0
        while done < len(queries):
            size, began = max(int(_SECONDS_PER_BATCH / self._seconds_per_query), 1), time.perf_counter()
            parts.append(answer(slice(done, done + size)))
            done += len(parts[-1])
            self._seconds_per_query = max((time.perf_counter() - began) / len(parts[-1]), self._seconds_per_query / 16)
            self.bar.update(len(parts[-1]))
        return np.concatenate(parts)
