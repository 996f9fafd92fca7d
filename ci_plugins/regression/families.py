"""The likelihoods that need Newton's method: multinomial, proportional odds and Poisson.

Each is called with a flat coefficient vector. Its layout follows the design's features, so the fit
of a smaller design, padded with zeros, is a point of the larger one.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy.special import expit

from ci_plugins.numerics.newton import Point
from ci_plugins.numerics.softmax import softmax_moments
from ci_plugins.regression.design import Design
from ci_plugins.table import Kind

_NO_INFORMATION = np.empty((0, 0))


class Family(ABC):
    """A response on a design. Labels are codes from 0 to `n_classes` - 1."""

    def __init__(self, design: Design, response: np.ndarray, weights: np.ndarray, n_classes: int = 0) -> None:
        self.design = design
        self.response = response
        self.weights = weights
        self.n_classes = n_classes

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of coefficients."""

    @abstractmethod
    def __call__(self, coefficients: np.ndarray) -> Point: ...

    @abstractmethod
    def marginal(self) -> np.ndarray:
        """The coefficients of the fit with no predictors."""

    @staticmethod
    @abstractmethod
    def predict(coefficients: np.ndarray, features: np.ndarray) -> np.ndarray:
        """Class probabilities, or the mean, with one column for each column of `features`."""

    def total_variance(self, information: np.ndarray) -> float:
        """The response's variance under the model, summed over the rows, where that is at hand."""
        return np.nan

    def padded(self, coefficients: np.ndarray) -> np.ndarray:
        longer = np.zeros(self.size)
        longer[: len(coefficients)] = coefficients
        return longer

    def _class_totals(self) -> np.ndarray:
        return np.maximum(np.bincount(self.response, self.weights, self.n_classes), 1e-3)


class Multinomial(Family):
    """Log odds of each class against class 0. With two classes this is logistic regression."""

    @property
    def size(self) -> int:
        return self.design.width * (self.n_classes - 1)

    def __call__(self, coefficients: np.ndarray) -> Point:
        return self._moments(coefficients, np.empty((len(coefficients), len(coefficients))))

    def gradient(self, coefficients: np.ndarray) -> np.ndarray:
        """The gradient alone, as features by classes without class 0."""
        return self._moments(coefficients, _NO_INFORMATION).gradient.reshape(self.design.width, -1)

    def _moments(self, coefficients: np.ndarray, information: np.ndarray) -> Point:
        design, gradient = self.design, np.zeros(len(coefficients))
        arrays = design.dense, design.dense_features, design.sparse, self.response, self.weights
        return Point(
            softmax_moments(coefficients, self.n_classes - 1, *arrays, gradient, information), gradient, information
        )

    def marginal(self) -> np.ndarray:
        totals = self._class_totals()
        return np.log(totals[1:] / totals[0])

    def total_variance(self, information: np.ndarray) -> float:
        """The sum of p (1 - p) over rows and classes, from the intercepts' block. Class 0's is the block's sum."""
        intercepts = information[: self.n_classes - 1, : self.n_classes - 1].tolist()
        return sum(row[k] + sum(row) for k, row in enumerate(intercepts))

    @staticmethod
    def predict(coefficients: np.ndarray, features: np.ndarray) -> np.ndarray:
        shares = np.zeros((len(coefficients) // len(features) + 1, features.shape[1]))
        shares[1:] = coefficients.reshape(len(features), -1).T @ features
        shares -= shares.max(axis=0)
        np.exp(shares, out=shares)
        shares /= shares.sum(axis=0)
        return shares


class ProportionalOdds(Family):
    """P(Y <= k) = expit(cut_k - slopes . x). The cuts come first, in place of the intercept."""

    @property
    def size(self) -> int:
        return self.design.width + self.n_classes - 2

    def __call__(self, coefficients: np.ndarray) -> Point:
        n_cuts, y, weights = self.n_classes - 1, self.response, self.weights
        features = self.design.matrix[1:]
        cuts = np.concatenate([[-np.inf], coefficients[:n_cuts], [np.inf]])
        gaps = np.diff(cuts)
        if not (gaps > 0).all():
            return Point(-np.inf, coefficients, _NO_INFORMATION)
        # The probability factors as expit(upper) expit(-lower) (1 - exp(-gap)), with no cancellation.
        shift = coefficients[n_cuts:] @ features
        below, above = expit(cuts[y + 1] - shift), expit(shift - cuts[y])
        totals, mass = np.bincount(y, weights, self.n_classes), -np.expm1(-gaps)
        with np.errstate(divide="ignore"):
            log_likelihood = weights @ np.log(below * above) + totals @ np.log(mass)

        def by_cut(upper: np.ndarray, lower: np.ndarray) -> np.ndarray:
            return np.bincount(y, upper, self.n_classes)[:-1] + np.bincount(y, lower, self.n_classes)[1:]

        rise, fall = weights * (1 - below), weights * (1 - above)
        push = totals * (1 - mass) / mass
        gradient = np.concatenate([by_cut(rise, -fall) + push[:-1] - push[1:], features @ (fall - rise)])
        rise, fall, push = rise * below, fall * above, push / mass
        information = np.zeros((self.size, self.size))
        information[:n_cuts, :n_cuts] = (
            np.diag(by_cut(rise, fall) + push[:-1] + push[1:]) - np.diag(push[1:-1], 1) - np.diag(push[1:-1], -1)
        )
        for j, feature in enumerate(features, n_cuts):
            information[j, :n_cuts] = information[:n_cuts, j] = -by_cut(rise * feature, fall * feature)
        information[n_cuts:, n_cuts:] = (features * (rise + fall)) @ features.T
        return Point(float(log_likelihood), gradient, information)

    def marginal(self) -> np.ndarray:
        cumulative = np.cumsum(self._class_totals())
        return np.log(cumulative[:-1] / (cumulative[-1] - cumulative[:-1]))

    @staticmethod
    def predict(coefficients: np.ndarray, features: np.ndarray) -> np.ndarray:
        n_cuts = len(coefficients) - len(features) + 1
        cumulative = expit(coefficients[:n_cuts, None] - coefficients[n_cuts:] @ features[1:])
        return np.maximum(np.diff(cumulative, axis=0, prepend=0.0, append=1.0), 0.0)


class Poisson(Family):
    """A log-linear mean. Only the mean is taken on trust: the dispersion is estimated."""

    @property
    def size(self) -> int:
        return self.design.width

    @cached_property
    def _log_response(self) -> np.ndarray:
        """The saturated fit. Measuring from it keeps the digits of large counts."""
        return np.log(np.where(self.response > 0, self.response, 1.0))

    def __call__(self, coefficients: np.ndarray) -> Point:
        features = self.design.matrix
        log_mean = coefficients @ features
        if log_mean.max() > 300:
            return Point(-np.inf, coefficients, _NO_INFORMATION)
        observed, expected = self.weights * self.response, self.weights * np.exp(log_mean)
        log_likelihood = float(observed @ (log_mean - self._log_response) + (observed - expected).sum())
        return Point(log_likelihood, features @ (observed - expected), (features * expected) @ features.T)

    def marginal(self) -> np.ndarray:
        return np.log([max(np.average(self.response, weights=self.weights), 1e-9)])

    @staticmethod
    def predict(coefficients: np.ndarray, features: np.ndarray) -> np.ndarray:
        return np.exp(np.clip(coefficients @ features, -300, 300))[None]


FAMILIES: dict[Kind, type[Family]] = {
    Kind.BINARY: Multinomial,
    Kind.CATEGORICAL: Multinomial,
    Kind.ORDINAL: ProportionalOdds,
    Kind.COUNT: Poisson,
}
