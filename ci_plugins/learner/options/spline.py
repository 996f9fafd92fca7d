"""`learner="spline"`: the learner of `ci_plugins.learner`, on a table's columns and on a stream's features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from ci_plugins.learner.fit import Fit
from ci_plugins.learner.inputs import Input, input_of, standard_moments
from ci_plugins.learner.options.base import Learner, Predict, Residuals
from ci_plugins.learner.options.linear import Linear
from ci_plugins.learner.selection import learned, needed_curves
from ci_plugins.regression.conditions import Conditions
from ci_plugins.regression.features import indicators, response_rows
from ci_plugins.regression.fits import Fits
from ci_plugins.regression.model import Regression
from ci_plugins.table import Kind, Sample

_RAW_IS_CLOSER = 0.85  # in the share of the variance that the conditions leave
_LIGHT_TAILS = 9.0  # the kurtosis of an exponential law
_LEVELS_PER_TERM = 5  # a level gains about 2 by chance, and a term about 10
_LEAST_PRECISION = 0.01


class Curves:
    """The learner's features beyond the lines, from a stream's first rows. `cells` has a row for each condition."""

    def __init__(self, cells: np.ndarray, are_labels: Sequence[bool], ends: Sequence[np.ndarray]) -> None:
        self._unit = np.maximum(np.abs(cells).max(axis=1, keepdims=True), 1e-300)
        kinds = [Kind.CATEGORICAL if own else Kind.CONTINUOUS for own in are_labels]
        start = Fit.start(list(map(Input, cells / self._unit, kinds)), cells.shape[1])
        self._fit = fit = learned(start, ends)
        self.rows, observed = fit.curves(), np.concatenate(ends)
        self.n_terms = fit.span.rank - start.span.rank + sum(levels.size for _, levels in fit.tables) / _LEVELS_PER_TERM
        self.n_terms += needed_curves(start, observed, start.residuals(observed))

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        """A new row may dwarf all earlier ones, and its powers must still be numbers."""
        return self._fit.curves(np.clip(cells / self._unit, -1e12, 1e12))


def curved_model(
    features: np.ndarray, curves: np.ndarray, response: np.ndarray, n_classes: int, precision: np.ndarray
) -> Predict:
    """On the features and then the curves. Those may run wild on new rows, so it keeps to the response's range."""
    precision = np.append(precision, np.full(len(curves), max(precision.max(), _LEAST_PRECISION)))
    model = Regression.ridge(np.vstack([features, *curves]), response, n_classes, precision)
    return partial(_bounded, model, (0.0, 1.0) if n_classes else (response.min(), response.max()))


def _bounded(model: Regression, bounds: tuple[float, float], features: np.ndarray) -> np.ndarray:
    return np.clip(model(features), *bounds)


def _with_curves(model: Predict, curves: Curves, owner: Sequence[int], features: np.ndarray) -> np.ndarray:
    return model(np.vstack([features, *curves(_cells(features, owner))]))


@dataclass(frozen=True)
class Spline(Learner):
    name = "spline"

    def predictor(
        self,
        features: np.ndarray,
        owner: Sequence[int],
        response: np.ndarray,
        n_classes: int,
        precision: np.ndarray,
        previous: Predict | None = None,
    ) -> Predict:
        """The linear learner's model, with the terms that its residuals call for."""
        linear = Linear().predictor(features, owner, response, n_classes, precision, previous)
        if n_classes == 1 or not owner:
            return linear
        end = (indicators(response, n_classes) - linear(features))[1:] if n_classes else response[None]
        curves = Curves(_cells(features, owner), [len(list(own)) > 1 for _, own in groupby(owner)], [end])
        if not len(curves.rows):
            return linear
        return partial(_with_curves, curved_model(features, curves.rows, response, n_classes, precision), curves, owner)

    def contrasts(self, fits: Fits, j: int, given: Conditions) -> Residuals:
        return self.contrasts_on(self.fit(fits, (j,), given), fits, j, given)

    def fit(self, fits: Fits, ends: Sequence[int], given: Conditions, beyond_doubt: float = math.inf) -> Fit:
        """It is the conditions' `start` itself where no term is needed, so that queries can share what follows."""
        if fits.origin is not None:
            fit = self.fit(fits.origin, ends, _in_origin(fits.origin, given), beyond_doubt)
            return start_of(fits, given) if fit.is_start else fit.weighted(given.sample.weights)

        def compute() -> Fit:
            observed, left = zip(*(_on_start(fits, j, given) for j in ends))
            return learned(start_of(fits, given), observed, left, beyond_doubt)

        return fits.latest.get((*ends, given.key), compute)

    def contrasts_on(self, fit: Fit, fits: Fits, j: int, given: Conditions) -> Residuals:
        observed, left = (
            _on_start(fits.origin, j, _in_origin(fits.origin, given)) if fits.origin else _on_start(fits, j, given)
        )
        left = left if fit.is_start and not fits.origin else fit.residuals(observed)
        return Residuals(left, fit.leverage, observed - left if fits.table.columns[j].is_unordered_or_binary else None)

    def _fit(self, fits: Fits, j: int, given: Conditions, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fit = learned(start_of(fits, given), [observed])
        return fit.residuals(observed), fit.leverage


SPLINE = Spline()


def start_of(fits: Fits, given: Conditions) -> Fit:
    def compute() -> Fit:
        sample, z = given.sample, sorted(given.z, key=lambda j: fits.table.columns[j].essence)
        return Fit.start([input_of(sample, j) for j in z], sample.n, sample.weights, sample.clusters, crosses=True)

    return fits.bases.get(given.key, compute)


def _in_origin(origin: Fits, given: Conditions) -> Conditions:
    return given._replace(sample=Sample(origin.table, given.sample.gaps))


def _on_start(fits: Fits, j: int, given: Conditions) -> tuple[np.ndarray, np.ndarray]:
    """A column as a response, and what the first fit leaves of it.

    Independence is the same under any monotone recoding, so a skewed number may enter as its normal scores.
    """

    def compute() -> tuple[np.ndarray, np.ndarray]:
        start, column = start_of(fits, given), given.sample.column(j)
        if column.is_unordered_or_binary:
            return (observed := response_rows(column)), start.residuals(observed)
        number = input_of(given.sample, j)
        has_choice = number.is_skewed and given.z and not column.is_label
        observed = np.array([number.line.values, number.raw.values]) if has_choice else number.line.values[None]
        left = start.residuals(observed)
        is_raw = has_choice and left[1] @ left[1] < _RAW_IS_CLOSER * (left[0] @ left[0])  # the conditions skew it
        k = 1 if is_raw and standard_moments(left[1])[1] < _LIGHT_TAILS else 0
        return observed[k : k + 1], left[k : k + 1]

    return fits.ends.get(("start", j, given.key), compute)


def _cells(features: np.ndarray, owner: Sequence[int]) -> np.ndarray:
    """From centred features, each number, and each label's codes."""
    blocks = np.split(features[1:], 1 + np.flatnonzero(np.diff(owner)))
    return np.array([own[0] if len(own) == 1 else np.arange(1, len(own) + 1) @ (own > 0) for own in blocks])
