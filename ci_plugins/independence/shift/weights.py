"""Weights that make the source's shared columns look like the target's: w = p_target / p_source."""

import math
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from ci_plugins.errors import DataError, OptionError
from ci_plugins.learner import flags
from ci_plugins.learner.fit import Fit
from ci_plugins.learner.inputs import Input
from ci_plugins.learner.options.estimators import Estimators
from ci_plugins.learner.options.parse import predicts_probabilities
from ci_plugins.learner.selection import learned
from ci_plugins.numerics.newton import solve_information
from ci_plugins.numerics.projector import unfitted_share
from ci_plugins.regression.features import design_matrix
from ci_plugins.regression.model import Regression
from ci_plugins.table import Column, Sample
from ci_plugins.table.alignment import aligned

_MOST_PRODUCTS, _UNITS_PER_PRODUCT = 250, 10
_PENALTIES = (300.0, 30.0, 3.0)


class Weights(NamedTuple):
    """For the source's rows, with mean 1, and the share of the target beyond their 99th percentile."""

    values: np.ndarray
    beyond: float


def check_weights(weights: Any, n_rows: int) -> Any:
    """Numbers become an array. A function or a classifier is checked when it is used."""
    if weights is None or predicts_probabilities(weights) or callable(weights):
        return weights
    return _numbers(weights, n_rows, "weights")


def find_weights(given: Any, sample: Sample, shared: list[int], source: np.ndarray, seed: int) -> Weights:
    """`sample` holds both tables' complete rows, which begin with those of the `source`.

    The ratio is that of the two populations, and a row's sampling weight multiplies it.
    """
    columns, is_target = sample.columns(shared), np.arange(sample.n) >= len(source)
    sampled = sample.weights_or_ones
    if predicts_probabilities(given):
        learner, folds = Estimators(None, given, seed), sample.folds(sample.generator(seed, shared))
        chances = learner.cross_fitted(design_matrix(columns, sample.n), is_target.astype(int), 2, folds, sampled)[1]
        chances = np.clip(chances, 1e-6, 1 - 1 / sample.n)
        odds = chances / (1 - chances)
    elif callable(given):
        frame, role = pd.DataFrame({column.name: column.cells() for column in columns}), "The weights function"
        parts = frame[~is_target], frame[is_target].reset_index(drop=True)
        of_source, of_target = (aligned(given(part), part.index, role) for part in parts)
        values = _numbers(of_source, len(source), role)
        odds = np.append(values, np.asarray(of_target, dtype=float) / np.max(of_source))
    else:  # with given numbers, a linear classifier is still needed to judge the overlap
        design = design_matrix(columns, sample.n)
        n_linear = len(design)
        if given is None:
            design = np.vstack([design, *_curves(columns, design, is_target, sample)])
        logits = _default_logits(design, n_linear, is_target, sampled)
        odds = np.exp(np.clip(logits, -200, 200))
    values = sampled[~is_target] * (given[source] if isinstance(given, np.ndarray) else odds[~is_target])
    beyond = float(np.mean(odds[is_target] > np.quantile(odds[~is_target], 0.99) * (1 + 1e-9)))
    return Weights(values / values.mean(), beyond) if values.any() else Weights(np.ones(len(values)), 1.0)


def _numbers(weights: Any, n_rows: int, role: str) -> np.ndarray:
    try:
        values = np.array(weights, dtype=float)
    except TypeError, ValueError:
        raise OptionError(
            "weights must be one number for each source row, a function of a DataFrame, or a classifier "
            "with predict_proba."
        ) from None
    if values.shape != (n_rows,):
        raise DataError(
            f"{role}: the length is wrong, with shape {values.shape} for {n_rows} source rows. Give one for each row."
        )
    for wrong, words in ((~np.isfinite(values), "NaN or infinite"), (values < 0, "negative")):
        if wrong.any():
            raise DataError(
                f"{role}: {wrong.sum()} are {words}, first in row {wrong.argmax()}. Each must be 0 or more."
            )
    if not values.any():
        raise DataError(f"{role}: all are zero. Some source rows must stand for the target.")
    return values / values.max()


def _curves(columns: list[Column], linear: np.ndarray, is_target: np.ndarray, sample: Sample) -> list[np.ndarray]:
    """The learner's. A shift between two normal laws is quadratic, so products are free where they are few."""
    clusters = None if sample.clusters is None else 2 * sample.clusters + is_target  # the flag is alike within these
    inputs = [Input.of(column, clusters) for column in columns]
    start = Fit.start(inputs, sample.n, sample.weights, clusters)
    are_few = math.comb(len(start.lines), 2) <= min(
        _MOST_PRODUCTS, *(own.n_units / _UNITS_PER_PRODUCT for own in inputs)
    )
    products = [first.values * second.values for first, second in combinations(start.lines if are_few else (), 2)]
    left = is_target - flags.chances(np.vstack([linear, *products]), is_target, sample.weights_or_ones)
    return [*products, *learned(start, [left[None]]).curves()]


def _default_logits(features: np.ndarray, n_linear: int, is_target: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Ridge logistic regression, with the features and the penalty that predict left-out rows best.

    A shift in how two columns relate is invisible to linear features. No shift at all is a candidate too.
    """
    features[1:] -= features[1:].mean(axis=1, keepdims=True)
    least = np.where(np.arange(1, len(features)) < n_linear, 1e-12, 1.0)  # a term that few rows have stays small
    features[1:] /= np.maximum(features[1:].std(axis=1), least)[:, None]
    candidates = [(n_linear, penalty) for penalty in _PENALTIES[1:]]
    candidates += [(len(features), penalty) for penalty in _PENALTIES if len(features) > n_linear]
    sign = 2.0 * is_target - 1
    best = np.full(len(sign), np.log(weights[is_target].sum() / weights[~is_target].sum()))
    least_loss, start = weights @ np.logaddexp(0, -sign * best) + 1, None  # the intercept costs 1 out of sample
    for width, penalty in candidates:
        precision = np.full(width, penalty)
        precision[:n_linear] = min(penalty, _PENALTIES[-1]) if width > n_linear else penalty
        precision[0] = 1e-6
        model = Regression.ridge(features[:width], is_target, 2, precision, weights, start)
        start = model.coefficients
        logits = _held_out_logits(model, features[:width], is_target, precision, weights)
        if (loss := weights @ np.logaddexp(0, -sign * logits)) < least_loss:
            best, least_loss = logits, loss
    return best


def _held_out_logits(
    model: Regression, features: np.ndarray, labels: np.ndarray, precision: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Leave-one-out cross-fitting, by one Newton step from the fit on all rows."""
    logits = model.coefficients @ features
    chances = expit(logits)
    variances = weights * chances * (1 - chances)
    inverse = solve_information((features * variances) @ features.T + np.diag(precision), np.eye(len(features)))
    influence = np.einsum("ij,ij->j", features, inverse @ features)
    return logits - influence * weights * (labels - chances) / unfitted_share(influence * variances)
