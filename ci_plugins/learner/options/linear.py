"""The linear learner: least squares for a number, and for other types the model that suits them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ci_plugins.learner.options.base import Learner, Predict, Residuals
from ci_plugins.numerics.groups import group_sums
from ci_plugins.numerics.projector import Projector
from ci_plugins.regression.conditions import Conditions
from ci_plugins.regression.fits import Fits
from ci_plugins.regression.model import Regression
from ci_plugins.table import Kind


@dataclass(frozen=True)
class Linear(Learner):
    name = "linear"
    is_linear = True

    def predictor(
        self,
        features: np.ndarray,
        owner: Sequence[int],
        response: np.ndarray,
        n_classes: int,
        precision: np.ndarray,
        previous: Predict | None = None,
    ) -> Predict:
        start = previous.coefficients if isinstance(previous, Regression) else None
        return Regression.ridge(features, response, n_classes, precision, start=start)

    def contrasts(self, fits: Fits, j: int, given: Conditions) -> Residuals:
        residuals, column = self.residuals(fits, j, given), given.sample.column(j)
        if column.kind is Kind.ORDINAL:  # its trend alone, which spends one degree of freedom
            residuals = Residuals(np.arange(1, len(column.levels))[None] @ residuals.values, residuals.leverage)
        if column.kind is not Kind.CONTINUOUS:
            residuals = residuals._replace(converged=fits.regression(j, given).converged)
        return residuals

    def _fit(self, fits: Fits, j: int, given: Conditions, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sample, column = given.sample, given.sample.column(j)
        on_z = projector(fits, given)
        leverage = on_z.leverage
        if sample.clusters is not None:
            leverage = fits.ends.get(
                ("leverage", given.key), lambda: _cluster_leverage(on_z.basis, sample.weights, sample.clusters)
            )
        if column.kind is Kind.CONTINUOUS:
            return on_z.residuals(observed), leverage
        fitted = fits.regression(j, given)(given.design(sample.rows, sample.n).matrix)
        if column.is_label:  # the model leaves out levels that these rows lack
            return observed - np.eye(len(column.levels))[1:, column.level_counts > 0] @ fitted, leverage
        # The model has the counts in a unit of its own.
        mean_count = (
            fitted * np.average(column.values, weights=sample.weights) / np.average(fitted[0], weights=sample.weights)
        )
        return (column.values - mean_count) / column.unit, leverage


def projector(fits: Fits, given: Conditions) -> Projector:
    return fits.bases.get(("linear", given.key), lambda: Projector.of(given.matrix(), given.sample.weights))


def _cluster_leverage(basis: np.ndarray, weights: np.ndarray | None, clusters: Any) -> np.ndarray:
    """For each row, how much of a shift of its whole cluster a fit takes up. `basis` is orthonormal under `weights`."""
    sums = group_sums(basis if weights is None else basis * weights, clusters)
    return (np.einsum("ij,ij->j", sums, sums) / np.maximum(np.bincount(clusters, weights), 1e-300))[clusters]
