"""A learner: one way to fit a column on a set of others."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from ci_plugins.regression.conditions import Conditions
from ci_plugins.regression.features import response_rows
from ci_plugins.regression.fits import Fits

Predict = Callable[[np.ndarray], np.ndarray]  # from features to a number's mean, or to each class's probability


class Residuals(NamedTuple):
    """One row for a number or a trend, and one for each level but the first of a label."""

    values: np.ndarray
    leverage: np.ndarray
    fitted_shares: np.ndarray | None = None  # a label's, for the same levels
    converged: bool = True

    @property
    def probabilities(self) -> np.ndarray | None:
        """For all levels. Least squares and regressors can leave the range from 0 to 1."""
        if self.fitted_shares is None:
            return None
        shares = np.maximum(np.vstack([1 - self.fitted_shares.sum(axis=0), self.fitted_shares]), 1e-12)
        return shares / shares.sum(axis=0)

    def take(self, rows: np.ndarray) -> Residuals:
        shares = None if self.fitted_shares is None else self.fitted_shares.take(rows, axis=1)
        return Residuals(self.values.take(rows, axis=1), self.leverage[rows], shares, self.converged)


class Learner(ABC):
    """`residuals` serves a table, and `predictor` the rows of a stream that are still to come."""

    name: ClassVar[str | None] = None  # by which users ask for it
    is_linear: ClassVar[bool] = False
    needs_held_out_rows: ClassVar[bool] = False  # its own rows flatter it, by more than leverage can tell

    def residuals(self, fits: Fits, j: int, given: Conditions) -> Residuals:
        """What is left of column j: of its encoded number, or of its indicators."""
        column = given.sample.column(j)
        observed = response_rows(column)
        values, leverage = self._fit(fits, j, given, observed)
        return Residuals(values, leverage, observed - values if column.is_label else None)

    def contrasts(self, fits: Fits, j: int, given: Conditions) -> Residuals:
        """The same for the function of the column in which this learner would first look for dependence."""
        return self.residuals(fits, j, given)

    @abstractmethod
    def predictor(
        self,
        features: np.ndarray,
        owner: Sequence[int],
        response: np.ndarray,
        n_classes: int,
        precision: np.ndarray,
        previous: Predict | None = None,
    ) -> Predict:
        """Fit on centred features, under a prior of that `precision`, perhaps starting from the `previous` fit."""

    @abstractmethod
    def _fit(self, fits: Fits, j: int, given: Conditions, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residuals of column j's `observed` rows, and the fit's leverage."""
