"""A learner: one way to fit a column on a set of others."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, NamedTuple

import numpy as np

from ci_plugins.models.conditions import Conditions
from ci_plugins.models.features import response_rows
from ci_plugins.models.fits import Fits
from ci_plugins.numerics.projector import Projector

Predict = Callable[[np.ndarray], np.ndarray]  # from features to a number's mean, or to each class's probability


class Residuals(NamedTuple):
    """One row for a number or a trend, and one for each level but the first of a label."""

    values: np.ndarray
    probabilities: np.ndarray | None = None  # a label's, for all of its levels
    converged: bool = True

    def take(self, rows: np.ndarray | slice) -> "Residuals":
        probabilities = None if self.probabilities is None else self.probabilities[:, rows]
        return Residuals(self.values[:, rows], probabilities, self.converged)


class Learner(ABC):
    """`residuals` serves a table, and `predictor` the rows of a stream that are still to come."""

    name: ClassVar[str | None] = None  # by which users ask for it
    is_linear: ClassVar[bool] = False
    seeks_curves: ClassVar[bool] = False  # a test then looks for more than covariance
    needs_held_out_rows: ClassVar[bool] = False  # its own rows flatter it, by more than leverage can tell

    def residuals(self, fits: Fits, j: int, given: Conditions) -> Residuals:
        """What is left of column j. Each fit is made once, and serves every query that needs it."""
        return fits.on_rows.get(("residuals", j, given.key), lambda: self._residuals(fits, j, given))

    def projector(self, fits: Fits, given: Conditions) -> Projector:
        """Onto the features of the conditions."""
        return fits.on_rows.get(("projector", given.key), lambda: Projector.of(self._features(given)))

    def leverage(self, fits: Fits, given: Conditions) -> np.ndarray | float:
        return 0.0 if self.needs_held_out_rows else self.projector(fits, given).leverage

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
    def _fitted(self, fits: Fits, j: int, given: Conditions, observed: np.ndarray) -> np.ndarray:
        """The fitted values of `observed`, which is column j's encoded number or all of its indicators."""

    def _features(self, given: Conditions) -> np.ndarray:
        return given.matrix()

    def _residuals(self, fits: Fits, j: int, given: Conditions) -> Residuals:
        column = given.sample.column(j)
        observed = response_rows(column, first_level=0)
        fitted = self._fitted(fits, j, given, observed)
        if not column.is_label:
            return Residuals(observed - fitted)
        shares = np.maximum(fitted, 1e-12)  # least squares and regressors can leave the range from 0 to 1
        return Residuals(observed[1:] - fitted[1:], shares / shares.sum(axis=0))
