"""Shortcuts that a test may offer a search, which needs only to know whether p exceeds alpha."""

from typing import Any

import numpy as np

from ci_plugins.independence.query import Query
from ci_plugins.independence.result import Bounds, CIResult
from ci_plugins.regression.geometry import Geometry


class Accelerator:
    """Each method is optional. `screen` and `settle` must never change a decision.

    Each row of `queries` is (x, y, *z), by position.
    """

    ranks_linearly = False  # the test sees what a linear one sees, so partial correlations may rank its sets
    least_pvalue = 1e-300  # a search does not ask which of two smaller p-values is the larger

    def screen(self, queries: np.ndarray, geometry: Geometry) -> tuple[Any, Any]:
        """For a batch, from the Gram matrix alone: lower bounds on the p-values, and where they are exact."""
        return 0.0, False

    def settle(self, query: Query, log_alpha: float) -> CIResult | Bounds | None:
        """Any bound that puts the log p-value on one side of `log_alpha`, or the answer, or None to have it asked."""
        return None

    def share_from_gram(self, pairs: np.ndarray) -> float:
        """The share of these pairs whose queries `screen` answers in full."""
        return 0.0

    def shared_fits(self, queries: np.ndarray) -> Any:
        """Small fits at hand that would spare another process work on these canonical queries."""

    def adopt_fits(self, fits: Any) -> None:
        """Take what `shared_fits` gave in another process."""


class LinearRanking(Accelerator):
    ranks_linearly = True


def linear_dependence(geometry: Geometry) -> np.ndarray:
    """A z-score of the partial correlations, by Wilson and Hilferty's normal approximation to chi-squared."""
    dof = np.maximum(geometry.x.rank * geometry.y.rank, 1)
    variance = 2 / (9 * dof)
    statistic = (geometry.n - geometry.rank_z) * geometry.explained
    return np.where(geometry.is_determined, np.inf, (np.cbrt(statistic / dof) - 1 + variance) / np.sqrt(variance))
