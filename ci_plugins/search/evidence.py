"""The p-values and e-values behind the edges, worked out when they are first asked for."""

import numpy as np

from ci_plugins.search.choice import AnyTest
from ci_plugins.search.run import one_blas_thread
from ci_plugins.search.separators import Attempt, Pair, nearest_separators
from ci_plugins.search.skeleton import Skeleton


class EdgeEvidence:
    """The search's record, read by the table's positions."""

    def __init__(self, record: Skeleton, test: AnyTest) -> None:
        self.record = record
        self.test = test
        self._order = record.inquiry.order
        self._number = np.argsort(self._order)

    def separator(self, a: int, b: int) -> list[int] | None:
        given = self.record.separator(*self._number[[a, b]].tolist())
        return None if given is None else self._order[list(given)].tolist()

    def nearest(self, pairs: list[Pair]) -> list[Attempt]:
        """For each edge, the set that came nearest to separating its ends."""
        with one_blas_thread():
            found = nearest_separators(self.record.inquiry, self.record.tried(self._numbered(pairs)), len(pairs))
        self.test.cache.flush()
        return [Attempt(pvalue, tuple(self._order[list(given)].tolist())) for pvalue, given in found]

    def selected(self, pairs: list[Pair], fdr: float) -> np.ndarray:
        """e-BH where the test gives e-values, and Benjamini–Yekutieli otherwise.

        Every pair of columns is a hypothesis: counting only the edges that the same data picked
        would void the guarantee.
        """
        from statsmodels.stats.multitest import multipletests  # slow to import

        if not pairs:
            return np.zeros(0, dtype=bool)
        log_e_values = self._least_log_e_values(pairs) if getattr(self.test, "gives_e_values", False) else None
        if log_e_values is None:
            pvalues, method = np.array([attempt.pvalue for attempt in self.nearest(pairs)]), "fdr_by"
        else:  # e-BH is Benjamini–Hochberg on the reciprocals
            pvalues, method = np.exp(-np.maximum(log_e_values, 0.0)), "fdr_bh"
        everyone = np.ones(len(self._order) * (len(self._order) - 1) // 2)
        everyone[: len(pairs)] = np.nan_to_num(pvalues, nan=1.0)
        return multipletests(everyone, fdr, method)[0][: len(pairs)]

    def _least_log_e_values(self, pairs: list[Pair]) -> np.ndarray:
        least = np.full(len(pairs), np.nan)
        for owners, queries in self.record.tried(self._numbered(pairs)):
            found = [self.test.result(x, y, z).log_e_value for x, y, *z in self._order[queries].tolist()]
            np.fmin.at(least, owners, np.array(found, dtype=float))
        return least

    def _numbered(self, pairs: list[Pair]) -> np.ndarray:
        return np.sort(self._number[np.array(pairs, np.intp).reshape(-1, 2)], axis=1)
