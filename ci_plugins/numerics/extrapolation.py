"""Least squares on some rows, carried over to others."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ci_plugins.numerics.projector import Projector


class Extrapolation:
    """`others` makes the same features on the other rows. A fit that is passed over never needs them."""

    def __init__(self, fitted: np.ndarray, others: Callable[[], np.ndarray], weights: np.ndarray | None = None) -> None:
        self.projector, self._make_others = Projector.of(fitted, weights), others
        self.nbytes = 2 * fitted.nbytes

    @cached_property
    def _others(self) -> np.ndarray:
        return self._make_others()

    def predictions(self, responses: np.ndarray) -> np.ndarray:
        return self.projector.coefficients(responses) @ self.projector.onward @ self._others

    def coefficients_for(self, weights: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
        """Each fitted row's coefficient in a doubly robust estimate: `contrasts` times the other rows'
        predictions, plus `weights` times the residuals.
        """
        return self.projector.carried(weights, contrasts @ self._others.T @ self.projector.onward.T)
