"""What spares the CRT work in a search, where most queries are far from alpha."""

import math
from typing import Any

import numpy as np

from ci_plugins.independence.accelerator import LinearRanking
from ci_plugins.independence.crt.pairings import LOG_SETTLED
from ci_plugins.independence.query import Query
from ci_plugins.independence.result import Bounds, CIResult
from ci_plugins.table import Sample

_PART_SIZES = 600 * 4 ** np.arange(8)
_LEAST_SAVING = 3  # the table's rows over a part's


class CRTShortcuts(LinearRanking):
    """Dependence that is plain on a part of a long table is not tested on the rest.

    That alone could change a decision, by a false rejection at 1e-10. Further pairings can only lower p,
    so they are skipped once the plain product has settled a query.
    """

    least_pvalue = math.exp(LOG_SETTLED)

    def __init__(self, test: Any) -> None:
        self.test = test
        is_plain = not (test.known.laws or test.n_resamples) and test.unlabeled is None
        self._sizes = [size for size in _PART_SIZES.tolist() if is_plain and _LEAST_SAVING * size <= test.table.n_rows]
        self._parts: dict[int, Any] = {}

    def settle(self, query: Query, log_alpha: float) -> CIResult | Bounds:
        if self._sizes and log_alpha >= LOG_SETTLED and self._is_plain_on_a_part(query):
            return Bounds(high=LOG_SETTLED)
        result = self.test.answer_up_to(query, log_alpha)
        return Bounds(high=result.log_pvalue) if LOG_SETTLED < result.log_pvalue <= log_alpha else result

    def _is_plain_on_a_part(self, query: Query) -> bool:
        """On the smallest part that should do, going by the partial correlations."""
        geometry, n_rows = query.geometry, self.test.table.n_rows
        dof = geometry.x.rank * geometry.y.rank
        needed = -3 * LOG_SETTLED + 12 * math.sqrt(dof)
        for size in self._sizes:
            if geometry.explained * query.n * size / n_rows > needed and size > 40 * geometry.rank_z:
                part = self._part(size)
                on_part = part.runner.query(query.positions)
                result = part._answer_without_fit(on_part) or part.answer_up_to(on_part, math.inf)
                return result.log_pvalue <= LOG_SETTLED
        return False

    def _part(self, size: int) -> Any:
        if size not in self._parts:
            generator = np.random.default_rng(self.test.seed)
            self._parts[size] = self.test.on_rows(Sample(self.test.table).part(size, generator))
        return self._parts[size]
