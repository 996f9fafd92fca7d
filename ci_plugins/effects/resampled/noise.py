"""A test whose answers are blurred by their own sampling error (Chang, Guo and Malinsky, arXiv 2405.06763)."""

import numpy as np
from scipy.special import ndtr, ndtri

from ci_plugins.search.inquiry import SearchTest
from ci_plugins.table.column import scrambled

THRESHOLD = 1.28
ALPHA = float(2 * ndtr(-THRESHOLD))


class NoisyTest:
    """A query counts as independent if |z + noise| < 1.28, whatever the search's alpha.

    z is the p-value's two-sided normal score. The noise is one standard normal draw for each query,
    got by hashing, so that it does not depend on the order in which queries come.
    """

    def __init__(self, test: SearchTest, content_order: list[int], seed: np.random.SeedSequence) -> None:
        self.test = test
        self._keys = np.empty((2, len(content_order)), np.uint64)
        self._keys[:, content_order] = seed.generate_state(self._keys.size, np.uint64).reshape(2, -1)

    def separates(self, queries: np.ndarray, alpha: float | np.ndarray) -> np.ndarray:
        noise = self._noise(queries)
        independent = noise < THRESHOLD
        independent[independent] = self._is_below(queries[independent], THRESHOLD - noise[independent])
        pushed_past = independent & (noise < -THRESHOLD)
        independent[pushed_past] = ~self._is_below(queries[pushed_past], -THRESHOLD - noise[pushed_past])
        return independent

    def pvalues(self, queries: np.ndarray) -> np.ndarray:
        return 2 * ndtr(-np.abs(self._noise(queries) - ndtri(self.test.pvalues(queries) / 2)))

    def rough_dependence(self, queries: np.ndarray) -> np.ndarray | None:
        rough = self.test.rough_dependence(queries)
        if rough is None:
            return None
        return np.abs(self._noise(queries) + np.where(rough > 30, rough, -ndtri(ndtr(-rough) / 2)))

    def faults_of(self, queries: np.ndarray) -> dict[int, str]:
        return self.test.faults_of(queries)  # the search without noise has met them

    def work_per_query(self, pairs: np.ndarray, is_ranking: bool) -> float:
        return self.test.work_per_query(pairs, is_ranking)

    def _is_below(self, queries: np.ndarray, z: np.ndarray) -> np.ndarray:
        return self.test.separates(queries, 2 * ndtr(-z)) if len(queries) else np.zeros(0, dtype=bool)

    def _noise(self, queries: np.ndarray) -> np.ndarray:
        bits = self._keys[0, queries[:, :2]].sum(axis=1) + self._keys[1, queries[:, 2:]].sum(axis=1)
        return ndtri(((scrambled(bits) >> np.uint64(12)) + 0.5) / 2**52)
