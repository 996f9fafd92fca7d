"""Least squares on some rows, carried over to others."""

from typing import NamedTuple

import numpy as np

from ci_plugins.numerics.projector import Projector


class Extrapolation(NamedTuple):
    projector: Projector
    others: np.ndarray  # its basis on the other rows

    @classmethod
    def of(cls, fitted: np.ndarray, others: np.ndarray, weights: np.ndarray | None = None) -> "Extrapolation":
        """From the same features on both sets of rows."""
        projector = Projector.of(fitted, weights)
        return cls(projector, projector.basis_on(others))

    def predictions(self, responses: np.ndarray) -> np.ndarray:
        return self.projector.coefficients(responses) @ self.others

    def coefficients_for(self, weights: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
        """Each fitted row's coefficient in a doubly robust estimate: `contrasts` times the other rows'
        predictions, plus `weights` times the residuals.
        """
        return self.projector.carried(weights, contrasts @ self.others.T)
