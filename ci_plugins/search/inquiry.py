"""The search's line to its test: content order, batches, the progress bar and the time forecast."""

import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from ci_plugins.errors import CIPluginsWarning, SearchTooLongError
from ci_plugins.search.candidates import count_sets

_SECONDS_PER_BATCH = 0.25
_LONG_STEP_SECONDS = 5.0
_SLOW_SECONDS = 120.0
_HOPELESS_SECONDS = 2 * 3600.0
_HOPELESS_BY_CHOICE_SECONDS = 30 * 24 * 3600.0  # where the user has set max_depth


class SearchTest(Protocol):
    """All that a search asks of a test. Each row of `queries` is (x, y, *z), by position."""

    def separates(self, queries: np.ndarray, alpha: float | np.ndarray) -> np.ndarray: ...

    def pvalues(self, queries: np.ndarray) -> np.ndarray: ...

    def rough_dependence(self, queries: np.ndarray) -> np.ndarray | None: ...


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
        self._seconds_per_query = 2e-3
        self._step = (0.0, 0)  # when the current step began, and how many sets it has
        self._largest_pool = 0
        self._warned = False

    def separates(self, queries: np.ndarray, alpha: np.ndarray | None = None) -> np.ndarray:
        """Is each p-value above alpha?"""
        placed = self.order[queries]
        return self._paced(
            lambda at: self.test.separates(placed[at], self.alpha if alpha is None else alpha[at]), placed
        )

    def separates_each(self, queries: list[tuple[int, ...]]) -> np.ndarray:
        """The same for queries whose sets differ in size."""
        found = np.zeros(len(queries), dtype=bool)
        for length in set(map(len, queries)):
            chosen = [i for i, query in enumerate(queries) if len(query) == length]
            found[chosen] = self.separates(np.array([queries[i] for i in chosen]))
        return found

    def pvalues(self, queries: np.ndarray) -> np.ndarray:
        placed = self.order[queries]
        return self._paced(lambda at: self.test.pvalues(placed[at]), placed)

    def rough_dependence(self, queries: np.ndarray) -> np.ndarray | None:
        return self.test.rough_dependence(self.order[queries])

    def begin(self, title: str, n_sets: int) -> None:
        self._step = time.perf_counter(), n_sets
        if self.bar is not None:
            self.bar.set_description(title, refresh=False)
            self.bar.reset(total=n_sets)

    def forecast(self, pool_sizes: np.ndarray, depth: int, max_depth: int | None, hub: int) -> None:
        """Speak up before a long step that leads on to far longer ones, going by the pace of the last.

        While the largest pool still shrinks, the sets ahead are mostly never reached, and say nothing.
        """
        (began, n_sets), is_stuck = self._step, len(pool_sizes) > 0.9 * self._largest_pool
        self._largest_pool, elapsed = len(pool_sizes), time.perf_counter() - began
        if depth < 2 or not is_stuck or not n_sets or elapsed < 0.2:
            return
        if count_sets(pool_sizes, depth) * elapsed / n_sets < _LONG_STEP_SECONDS:
            return
        deepest = len(pool_sizes) if max_depth is None else min(max_depth, len(pool_sizes))
        total = min(sum(count_sets(pool_sizes, size) for size in range(depth, deepest + 1)), 10**300)
        seconds = total * elapsed / n_sets
        message = (
            f"Column {self.names[hub]!r} still has up to {len(pool_sizes) - 1} others to condition on, so the "
            f"search may need {total:.1e} more tests, and {seconds / 3600:.2g} hours or more. Pass "
            f"max_depth={depth - 1} (command line: --max-depth {depth - 1}), give tiers, or drop the column."
        )
        if seconds > (_HOPELESS_SECONDS if max_depth is None else _HOPELESS_BY_CHOICE_SECONDS):
            raise SearchTooLongError(message)
        if seconds > _SLOW_SECONDS and not self._warned:
            self._warned = True
            warnings.warn(message, CIPluginsWarning, stacklevel=2)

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
