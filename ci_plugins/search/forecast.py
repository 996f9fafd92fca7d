"""Speak up before a search that would not end. Work is counted and not timed, so the machine never matters."""

import warnings
from collections.abc import Hashable

import numpy as np

from ci_plugins.errors import CIPluginsWarning, SearchTooLongError
from ci_plugins.search.candidates import count_sets

_WORK_PER_HOUR = 7.2e10  # rows read, on one core of an ordinary machine
_LONG_STEP = _WORK_PER_HOUR / 720
_SLOW = _WORK_PER_HOUR / 30
_HOPELESS = 2 * _WORK_PER_HOUR
_HOPELESS_BY_CHOICE = 30 * 24 * _WORK_PER_HOUR  # where the user has set max_depth


class Forecast:
    def __init__(self, max_depth: int | None) -> None:
        self.max_depth = max_depth
        self._largest_pool = 0
        self._warned = False

    def check(self, pool_sizes: np.ndarray, depth: int, work_per_set: float, hub: Hashable) -> None:
        """Before a long step that leads on to far longer ones.

        While the largest pool still shrinks, the sets ahead are mostly never reached, and say nothing.
        """
        is_stuck, self._largest_pool = len(pool_sizes) > 0.9 * self._largest_pool, len(pool_sizes)
        if depth < 2 or not is_stuck or count_sets(pool_sizes, depth) < _LONG_STEP / work_per_set:
            return
        deepest = len(pool_sizes) if self.max_depth is None else min(self.max_depth, len(pool_sizes))
        n_sets = min(sum(count_sets(pool_sizes, size) for size in range(depth, deepest + 1)), 10**290)
        work = n_sets * work_per_set
        message = (
            f"Column {hub!r} still has up to {len(pool_sizes) - 1} others to condition on, so the search may need "
            f"{n_sets:.1e} more tests, or about {work / _WORK_PER_HOUR:.2g} hours. Pass max_depth={depth - 1} "
            f"(command line: --max-depth {depth - 1}), give tiers, or drop the column."
        )
        if work > (_HOPELESS if self.max_depth is None else _HOPELESS_BY_CHOICE):
            raise SearchTooLongError(message)
        if work > _SLOW and not self._warned:
            self._warned = True
            warnings.warn(message, CIPluginsWarning, stacklevel=2)
