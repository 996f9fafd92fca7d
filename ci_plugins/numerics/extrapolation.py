"""Least squares on some rows, carried over to others."""

import numpy as np

from ci_plugins.numerics.projector import Projector


class Extrapolation:
    """`others` are the same features on the other rows."""

    def __init__(self, fitted: np.ndarray, others: np.ndarray, weights: np.ndarray | None = None) -> None:
        self.fitted, self.others, self.projector = fitted, others, Projector.of(fitted, weights)
        self.nbytes = 2 * fitted.nbytes + others.nbytes

    def predictions(self, responses: np.ndarray) -> np.ndarray:
        return self.projector.coefficients(responses) @ self.projector.onward @ self.others

    def coefficients_for(self, weights: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
        """Each fitted row's coefficient in a doubly robust estimate: `contrasts` times the other rows'
        predictions, plus `weights` times the residuals.
        """
        return self.projector.carried(weights, contrasts @ self.others.T @ self.projector.onward.T)
