"""A fitted regression, by likelihood or under a normal prior, that predicts any rows.

A prediction has one row for a number, and one for each class of a label.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ci_plugins.numerics.newton import Likelihood, maximise, solve_information, with_prior
from ci_plugins.regression.design import Design, ones
from ci_plugins.regression.families import Family, Multinomial


@dataclass(eq=False, slots=True)
class Regression:
    predict: Callable[[np.ndarray, np.ndarray], np.ndarray]  # from the coefficients and the features
    coefficients: np.ndarray
    log_likelihood: float = np.nan
    total_variance: float = np.nan
    converged: bool = True

    @classmethod
    def of(cls, family: Family, start: np.ndarray, objective: Likelihood | None = None) -> Regression:
        """Maximise the family's likelihood, or an `objective` made from it."""
        summit = maximise(objective or family, start)
        variance = family.total_variance(summit.information)
        return cls(family.predict, summit.coefficients, summit.log_likelihood, variance, summit.converged)

    @classmethod
    def ridge(
        cls,
        features: np.ndarray,
        response: np.ndarray,
        n_classes: int,
        precision: np.ndarray | float,
        weights: np.ndarray | None = None,
        start: np.ndarray | None = None,
        centre: np.ndarray | float = 0.0,
    ) -> Regression:
        """`precision` is the prior's, for each feature. For a number (0 classes) it is relative to the noise's."""
        precision = np.broadcast_to(precision, len(features))
        if not n_classes:
            weighted = features if weights is None else features * weights
            information = weighted @ features.T + np.diag(precision)
            return cls(_linear_mean, solve_information(information, weighted @ response.T))
        if n_classes == 1:
            return cls(Multinomial.predict, np.zeros(0))
        weights = ones(len(response)) if weights is None else weights
        family = Multinomial(Design.of_matrix(features), response.astype(np.int32), weights, n_classes)
        if start is None or len(start) != family.size:
            start = np.zeros(family.size) + centre
        return cls.of(family, start, with_prior(family, precision.repeat(n_classes - 1), centre))

    @property
    def nbytes(self) -> int:
        return self.coefficients.nbytes

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self.predict(self.coefficients, features)


def _linear_mean(coefficients: np.ndarray, features: np.ndarray) -> np.ndarray:
    return np.atleast_2d(coefficients.T @ features)
