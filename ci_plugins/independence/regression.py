"""RegressionCI: nested regressions in both directions, for columns of mixed types."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import chdtrc, fdtrc

from ci_plugins.independence.base import IndependenceTest, register
from ci_plugins.independence.query import Query
from ci_plugins.independence.regression_direction import (
    Evidence,
    calibrations,
    fitted_evidence,
    gaussian_evidence,
    partial_f,
    score_factor,
)
from ci_plugins.independence.result import Bounds, CIResult
from ci_plugins.models.gram import Geometry
from ci_plugins.models.nested import NestedFits


@register
class RegressionCI(IndependenceTest):
    """Test X ⟂ Y | Z by whether X improves a regression of Y on Z, and Y one of X on Z.

    The response's type picks the model: Gaussian, logistic, multinomial, proportional odds or
    quasi-Poisson. The larger of the two p-values is reported, so the level holds if either model is
    right. After Tsagris, Borboudakis, Lagani and Tsamardinos (2018).

    Takes a DataFrame or an array, and the keywords `types`, `cache_path` and `seed`.
    """

    method = "regression_ci"

    @cached_property
    def _fits(self) -> NestedFits:
        return NestedFits(self.table)

    @cached_property
    def _kinds(self) -> np.ndarray:
        return np.array([column.kind for column in self.table.columns])

    def shared_fits(self, queries: np.ndarray) -> Any:
        fitted = queries[(self._kinds != "continuous")[queries[:, :2]].any(axis=1)]
        fitted[:, 2:] = np.take(self.table.content_order, np.sort(np.take(self._rank, fitted[:, 2:]), axis=1))
        return self._fits.at_hand(fitted)

    def adopt_fits(self, fits: Any) -> None:
        self._fits.adopt(fits)

    def _responses(self, query: Query) -> Iterator[int | None]:
        """The directions, cheapest first. None is the Gaussian one, which serves two numbers alike."""
        x, y = self.table.columns[query.x], self.table.columns[query.y]
        if "continuous" in (x.kind, y.kind):
            yield None
        for j, column in ((query.x, x), (query.y, y))[:: 1 if len(x.levels) <= len(y.levels) else -1]:
            if column.kind != "continuous":
                yield j

    def _evidence(self, query: Query, response: int | None, floor: float) -> Evidence | str:
        if response is None:
            return gaussian_evidence(query.geometry)
        return fitted_evidence(self._fits, query, response, floor)

    def _answer(self, query: Query) -> CIResult:
        weaker, status = None, "determined"
        for response in self._responses(query):
            evidence = self._evidence(query, response, weaker.log_pvalue if weaker else -math.inf)
            if isinstance(evidence, str):
                status = evidence
            elif weaker is None or evidence.log_pvalue > weaker.log_pvalue:
                weaker = evidence
        if weaker is None:
            return CIResult.unanswered(status, query.n)
        return CIResult.of(weaker.statistic, weaker.log_pvalue, weaker.dof, query.n, weaker.calibration)

    def _screen(self, queries: np.ndarray, geometries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gaussian = (self._kinds == "continuous")[queries[:, :2]].sum(axis=1)
        pvalues, is_exact = np.zeros(len(queries)), gaussian == 2
        if (chosen := gaussian > 0).any():
            statistic, dof, residual_dof = partial_f(Geometry(*geometries[chosen].T))
            pvalues[chosen] = fdtrc(dof, residual_dof, statistic)
        if queries.shape[1] == 2:
            chosen = np.isin(self._kinds, ("binary", "categorical"))[queries].all(axis=1)
            pvalues[chosen] = _two_way_pvalues(Geometry(*geometries[chosen].T))
            is_exact |= chosen
        return pvalues, is_exact

    def _settle(self, query: Query, log_alpha: float) -> CIResult | Bounds:
        highest = -math.inf
        for response in self._responses(query):
            evidence = self._evidence(query, response, log_alpha)
            if not isinstance(evidence, str):
                highest = max(highest, evidence.log_pvalue)
            if highest > log_alpha:
                return Bounds(low=highest)
        return Bounds(high=highest) if highest > -math.inf else self._answer(query)


def _two_way_pvalues(shape: Geometry) -> np.ndarray:
    """With no Z, both directions between two labels have the same statistics, G² and Pearson's X²."""
    (ratio_y, score_y), (ratio_x, score_x) = calibrations(shape), calibrations(shape.swapped())
    ratio = np.where(ratio_x | ratio_y, shape.g_squared, np.inf)
    score = np.where(score_x | score_y, shape.n * shape.explained * score_factor(shape), np.inf)
    return chdtrc(shape.rank_x * shape.rank_y, np.maximum(np.minimum(ratio, score), 0))
