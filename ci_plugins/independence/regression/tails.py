"""RegressionCI's check on long tails, under which the F statistic is far from its F law.

When the rows are permuted, the statistic's variance exceeds that law's by the product of the two
columns' excess kurtoses over n (Mardia's, for a label). Where that matters, the p-value is at least the
one whose variance comes from the residuals' own products. A strong dependence inflates that variance too,
since the outliers then coincide. So it is waived as far as the columns' normal scores confirm the dependence.
"""

import math
from typing import Any

import numpy as np

from ci_plugins.independence.query import Query
from ci_plugins.independence.result import CIResult
from ci_plugins.inference.products import Contrasts, Pairing
from ci_plugins.learner.inputs import input_of, standard_moments
from ci_plugins.learner.options.linear import projector
from ci_plugins.regression.features import response_rows
from ci_plugins.regression.fits import Fits
from ci_plugins.table import Column

_TOLERATED = 0.05  # excess variance; with so much, a level of 0.001 rises to about 0.0015
_EXCESS_PER_LEVEL = 0.25
_LEAST_EXCESS = 1.0  # a number with less is as good as normal, and one normal column makes the F law exact
_LOG_SHARE_OF_SCORES = math.log(0.1)  # of alpha
_LOG_WORTH_CONFIRMING = math.log(0.05)


class TailCheck:
    def __init__(self, fits: Fits) -> None:
        self.fits = fits
        self._excess = np.array([_excess_kurtosis(column) for column in fits.table.columns])
        self._is_number = np.array([not column.is_label for column in fits.table.columns])
        self._listed = list(zip(self._excess.tolist(), self._is_number.tolist()))

    def may_apply(self, pairs: np.ndarray, n: Any) -> np.ndarray:
        """Going by the whole columns. Between two labels, the calibration for sparse cells is enough."""
        return self._is_number[pairs].any(axis=1) & (self._excess[pairs].prod(axis=1) > _TOLERATED * n)

    def may_apply_to(self, query: Query) -> bool:
        (of_x, x_is_number), (of_y, y_is_number) = self._listed[query.x], self._listed[query.y]
        return (x_is_number or y_is_number) and of_x * of_y > _TOLERATED * query.n

    def result(self, query: Query) -> CIResult | None:
        """None where the long tails came from the conditions, and the residuals have none."""
        (x, of_x), (y, of_y) = self._residuals(query, query.x), self._residuals(query, query.y)
        if of_x * of_y <= _TOLERATED * query.n:
            return None
        pairing, words = Pairing(x, y), "score test with a robust variance, for long tails"
        outcome, least = pairing.outcome(), pairing.under_models()
        if least.log_pvalue < min(outcome.log_pvalue, _LOG_WORTH_CONFIRMING):
            scores = Pairing(self._scores(query, query.x, x), self._scores(query, query.y, y)).outcome()
            confirmed = max(least, scores._replace(log_pvalue=scores.log_pvalue - _LOG_SHARE_OF_SCORES))
            if confirmed < outcome:
                outcome, words = confirmed, "score test for long tails, confirmed on normal scores"
        return CIResult.of(outcome.statistic, outcome.log_pvalue, outcome.dof, query.n, words)

    def _scores(self, query: Query, j: int, plain: Contrasts) -> Contrasts:
        def compute() -> Contrasts:
            on_z, scores = projector(self.fits, query.conditions), input_of(query.sample, j).line.values
            return Contrasts(on_z.residuals(scores[None]), on_z.leverage)

        return self.fits.ends.get(("scores", j, query.conditions.key), compute) if self._is_number[j] else plain

    def _residuals(self, query: Query, j: int) -> tuple[Contrasts, float]:
        def compute() -> tuple[Contrasts, float]:
            on_z, column = projector(self.fits, query.conditions), query.column(j)
            contrasts = Contrasts(on_z.residuals(response_rows(column)), on_z.leverage)
            lengths, rank = np.einsum("ij,ij->j", contrasts.rows, contrasts.rows), len(contrasts.rows)
            return contrasts, _material(query.n * float(lengths @ lengths) - rank * (rank + 2), rank, column)

        return self.fits.ends.get((j, query.conditions.key), compute)


def _excess_kurtosis(column: Column) -> float:
    if column.is_constant:
        return 0.0
    if not column.is_label:
        return _material(standard_moments(column.encoded[~np.isnan(column.encoded)])[1] - 3, 1, column)
    counts = column.level_counts[column.level_counts > 0]
    rank = len(counts) - 1
    return _material(float(counts.sum() * np.sum(1 / counts)) - 2 * len(counts) + 1 - rank * (rank + 2), rank, column)


def _material(excess: float, rank: int, column: Column) -> float:
    """Even levels have no excess, but two outliers in one of many still fill the tail."""
    if column.is_label:
        return max(excess, _EXCESS_PER_LEVEL * (rank - 1))
    return excess if excess > _LEAST_EXCESS else 0.0
