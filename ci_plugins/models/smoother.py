"""Least squares on linear or quadratic features, with leave-one-out residuals and predictions for other rows."""

from collections.abc import Sequence
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from ci_plugins.models.design import Design, owners
from ci_plugins.table import Column

_MOST_PRODUCTS = 250


def whitening(features: np.ndarray, size: float | None = None) -> np.ndarray:
    """The map from features to an orthonormal basis of their span: for many features, far quicker than QR.

    What is negligible is judged against each feature's own sum of squares, or against `size`.
    """
    gram = features @ features.T
    squares = np.diag(gram) if size is None else np.full(len(gram), size)
    scale = 1 / np.sqrt(np.where(squares > 0, squares, np.inf))  # a level that these rows lack gets no weight
    values, vectors = np.linalg.eigh(gram * scale * scale[:, None])
    kept = values > 1e-10 * max(values[-1], 1.0)
    return (vectors[:, kept] * scale[:, None] / np.sqrt(values[kept])).T


def unfitted_share(leverage: np.ndarray | float) -> np.ndarray:
    """1 - leverage, kept off zero: a row that is fitted exactly must not blow up a correction."""
    return np.maximum(1 - leverage, 0.02)


def quadratic_features(columns: Sequence[Column], rows: np.ndarray, most: int) -> tuple[np.ndarray, int]:
    """The design followed by squares and products, and the design's own width.

    Where all products would exceed `most` features only the squares are added, and failing that none.
    """
    design, owner = Design.of(columns, len(rows), rows).matrix, owners(columns)
    room = min(most - len(design), _MOST_PRODUCTS)
    pairs = [(j, j) for j, own in enumerate(owner) if not columns[own].is_label]
    if len(columns) ** 2 <= 3 * room:
        crossed = [(j, k) for j, k in combinations_with_replacement(range(len(owner)), 2) if owner[j] != owner[k]]
        pairs += crossed if len(pairs) + len(crossed) <= room else []
    pairs = pairs if len(pairs) <= room else []
    features = np.empty((len(design) + len(pairs), len(rows)))
    features[: len(design)] = design
    for row, (j, k) in zip(features[len(design) :], pairs):
        np.multiply(design[1 + j], design[1 + k], out=row)
    return features, len(design)


class Smoother(NamedTuple):
    """One basis on the rows that it is fitted to, where it is orthonormal under their weights, and on others."""

    fitted: np.ndarray
    others: np.ndarray
    weights: np.ndarray | float
    leverage: np.ndarray

    @classmethod
    def of(cls, fitted: np.ndarray, others: np.ndarray, weights: np.ndarray | float = 1.0) -> "Smoother":
        transform = whitening(fitted * np.sqrt(weights))
        basis = transform @ fitted
        return cls(basis, transform @ others, weights, np.einsum("ij,ij->j", basis, basis) * weights)

    def coefficients(self, responses: np.ndarray) -> np.ndarray:
        return (responses * self.weights) @ self.fitted.T

    def coefficients_for(self, weights: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
        """Each fitted row's coefficient in a doubly robust estimate: `contrasts` times the other rows'
        predictions, plus `weights` times the residuals.

        The second term is the effect of fitting the model. Without it the variance is too small
        whenever the weights are wrong.
        """
        return weights + (contrasts @ self.others.T - weights @ self.fitted.T) @ self.fitted

    def predictions(self, responses: np.ndarray) -> np.ndarray:
        """For the other rows."""
        return self.coefficients(responses) @ self.others

    def residuals(self, responses: np.ndarray) -> np.ndarray:
        return responses - self.coefficients(responses) @ self.fitted

    def held_out_residuals(self, responses: np.ndarray) -> np.ndarray:
        """Each row's residual from the fit without that row."""
        return self.residuals(responses) / unfitted_share(self.leverage)
