"""Regressions on ready features, with a normal prior, that predict other rows.

Features are rows of a matrix, and the first is the intercept. A prediction has one row for a number,
and one for each class of a label.
"""

from typing import NamedTuple

import numpy as np

from ci_plugins.models.design import Design, ones
from ci_plugins.models.families import Multinomial, class_probabilities
from ci_plugins.numerics.newton import maximise, solve_information, with_prior


class Ridge(NamedTuple):
    coefficients: np.ndarray
    n_classes: int  # 0 for a number

    @classmethod
    def fit(
        cls,
        features: np.ndarray,
        response: np.ndarray,
        n_classes: int,
        precision: np.ndarray | float,
        weights: np.ndarray | None = None,
        start: np.ndarray | None = None,
        centre: np.ndarray | float = 0.0,
    ) -> "Ridge":
        """`precision` is the prior's, for each feature. For a number it is relative to the noise's."""
        precision = np.broadcast_to(precision, len(features))
        if not n_classes:
            weighted = features if weights is None else features * weights
            return cls(solve_information(weighted @ features.T + np.diag(precision), weighted @ response.T), 0)
        if n_classes == 1:
            return cls(np.zeros(0), 1)
        weights = ones(len(response)) if weights is None else weights
        family = Multinomial(Design.of_matrix(features), response.astype(np.int32), weights, n_classes)
        if start is None or len(start) != family.size:
            start = np.zeros(family.size) + centre
        return cls(maximise(with_prior(family, precision.repeat(n_classes - 1), centre), start).coefficients, n_classes)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        if self.n_classes:
            return class_probabilities(self.coefficients, features)
        return np.atleast_2d(self.coefficients.T @ features)


def indicators(codes: np.ndarray, n_classes: int) -> np.ndarray:
    return (codes == np.arange(n_classes)[:, None]).astype(float)
