"""Observed against expected counts, for a label that joins a multinomial model."""

from typing import Any, NamedTuple

import numpy as np

from ci_plugins.numerics.compiled import Kernel

_EMPTY_CELL = 1e-9  # the count that an empty cell is brought down to


class Matched(NamedTuple):
    coefficients: np.ndarray
    g_squared: float
    x_squared: float


def match_margins(family: Any, smaller: np.ndarray, n_levels: int) -> Matched:
    """One step of proportional fitting for the design's last predictor, from the fit without it.

    The step gains at least G² / 2, is exact for a lone predictor, and takes empty cells straight to
    the boundary that Newton's method would creep towards.
    """
    design, gradient = family.design, family.gradient(smaller)
    coefficients = smaller.reshape(gradient.shape).copy()
    is_sparse = design.dense_features[-1] < design.width - 1
    statistics = _match(
        coefficients, gradient, n_levels, is_sparse, design.dense, design.sparse, family.response, family.weights
    )
    return Matched(coefficients.ravel(), *statistics)


@Kernel
def _match(
    coefficients: np.ndarray,
    gradient: np.ndarray,
    n_levels: int,
    is_sparse: bool,
    dense: np.ndarray,
    sparse: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
) -> tuple[float, float]:
    before, n_classes = len(coefficients) - n_levels, coefficients.shape[1] + 1
    levels = np.zeros(len(classes), np.int64)
    for level in range(1, 2 if is_sparse else n_levels):
        for i in range(len(classes)):
            levels[i] += max(sparse[-1, i] - before, 0) if is_sparse else level * (dense[level - n_levels, i] > 0)
    observed, excess = np.zeros((n_levels, n_classes)), np.zeros((n_levels, n_classes))
    for i in range(len(classes)):
        observed[levels[i], classes[i]] += weights[i]
    # The gradient is observed less expected counts. The first level and class follow from the totals.
    for level in range(n_levels):
        for k in range(1, n_classes):
            value = gradient[before + level if level else 0, k - 1]
            excess[level, k] = value
            excess[level, 0] -= value
            if level:
                excess[0, k] -= value
                excess[0, 0] += value
    g_squared = x_squared = 0.0
    shift = np.zeros((n_levels, n_classes))
    for level in range(n_levels):
        for k in range(n_classes):
            count, expected = observed[level, k], observed[level, k] - excess[level, k]
            if expected > 10 * _EMPTY_CELL:
                shift[level, k] = np.log(max(count, _EMPTY_CELL) / expected)
                g_squared += 2 * count * shift[level, k]
                x_squared += excess[level, k] ** 2 / expected
            if k:
                change = shift[level, k] - shift[level, 0] - (shift[0, k] - shift[0, 0] if level else 0.0)
                coefficients[before + level if level else 0, k - 1] += change
    return g_squared, x_squared
