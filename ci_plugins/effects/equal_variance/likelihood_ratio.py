"""The methods of Strieder and Drton (2023): invert a likelihood ratio test of each value of the effect.

A value is accepted if some order fits it with T at most a threshold. Only the set before the cause
and the sequence between cause and effect matter, and each such choice gives one interval.
"""

import math

import numpy as np
from scipy.special import chdtri

from ci_plugins.effects.equal_variance.exact import Pieces
from ci_plugins.effects.equal_variance.orders import Orders
from ci_plugins.effects.intervals import merged

_MOST_ROUNDS = 300


def ratio_thresholds(orders: Orders, alpha: float, is_heuristic: bool) -> tuple[float, float]:
    """For the orders with the cause first, and for those with the effect first."""
    n, d = orders.n_rows, orders.n_columns
    base = orders.head[-1] if is_heuristic else orders.geometric_total
    return base * math.exp(chdtri(d, alpha) / (n * d)), base * math.exp(chdtri(d - 1, alpha) / (n * d))


def split_threshold(tested: np.ndarray, fitted: np.ndarray, before: list[int], alpha: float) -> float:
    """Universal inference: the best equal-variance model of one half is the alternative for the other."""
    orders, d = Orders(fitted, before), len(fitted)
    centred, variance, squares = tested - fitted.mean(axis=1, keepdims=True), orders.head[-1] / d, 0.0
    for j, mask in orders.best_predecessors.items():
        given = [k for k in range(d) if mask >> k & 1]
        slopes = np.linalg.solve(orders.covariance[np.ix_(given, given)], orders.covariance[given, j])
        squares += np.mean((centred[j] - slopes @ centred[given]) ** 2)
    exponent = (squares / variance - 2 * math.log(alpha) / tested.shape[1]) / d - 1
    return d * variance * math.exp(min(exponent, 40.0))


def ratio_intervals(orders: Orders, cause: int, effect: int, thresholds: tuple[float, float]) -> Pieces:
    totals = orders.least_totals(cause)
    holds_effect = np.arange(len(totals)) >> effect & 1 == 1
    conditional = _conditional_covariances(orders.covariance)
    sets, slack, slopes, variances = _sequences(
        orders, conditional, np.flatnonzero((totals <= thresholds[0]) & ~holds_effect), cause, effect, thresholds[0]
    )
    centres, scale = (
        conditional[sets, cause, effect] / conditional[sets, cause, cause],
        conditional[sets, cause, cause] ** -0.5,
    )
    # Most orders cannot leave the union of the others' lower bounds, and need no exact endpoints.
    half_widths = scale * np.sqrt(slack * np.sum(slopes**2, axis=0))
    stretch = (1 + slack / variances.min(axis=0) / len(slopes)) ** (len(slopes) / 2)
    lows, highs = merged(centres - half_widths, centres + half_widths)
    own = np.searchsorted(lows, centres, side="right") - 1
    may_leave = (centres - half_widths * stretch < lows[own]) | (centres + half_widths * stretch > highs[own])
    half_widths[may_leave] = scale[may_leave] * _widest(slack[may_leave], slopes[:, may_leave], variances[:, may_leave])
    return Pieces(sets, centres, half_widths, bool((totals[holds_effect] <= thresholds[1]).any()))


def _conditional_covariances(covariance: np.ndarray) -> np.ndarray:
    matrices = covariance[None]
    for j in range(len(covariance)):
        explained = matrices[:, :, j, None] * matrices[:, None, j] / matrices[:, j, j, None, None]
        matrices = np.concatenate([matrices, matrices - explained])
    return matrices


def _sequences(
    orders: Orders, conditional: np.ndarray, starts: np.ndarray, cause: int, effect: int, threshold: float
) -> list[np.ndarray]:
    """Every sequence from the cause to the effect that can stay under the threshold.

    For each: the set before the cause, the slack left, and for each step the size of the effect's
    slope on it and its residual variance. Steps are rows, padded so that the effect is the last.
    """
    length = orders.n_columns - 1
    frontier = [
        starts,
        starts | 1 << cause,
        orders.head[starts] + orders.variance(cause, starts),
        np.zeros((length, len(starts))),
        np.full((length, len(starts)), np.inf),
    ]
    finished = []
    for step in range(length):
        grown = []
        for j in (j for j in range(orders.n_columns) if j != cause):
            placed, spent = frontier[1], frontier[2]
            fits = orders.admits(j, placed) & (
                spent + orders.variance(j, placed) + orders.rest[placed | 1 << j] <= threshold
            )
            start, placed, spent, slopes, variances = (array.compress(fits, axis=-1) for array in frontier)
            variance, row = orders.variance(j, placed), -1 if j == effect else step
            slopes[row] = np.abs(conditional[placed, j, effect]) / conditional[placed, j, j]
            if j == effect:
                slack = np.maximum(threshold - spent - variance - orders.rest[placed | 1 << j], 0)
                finished.append([start, slack, slopes, variances])
            else:
                variances[row] = variance
                grown.append([start, placed | 1 << j, spent + variance, slopes, variances])
        frontier = [np.concatenate(arrays, axis=-1) for arrays in zip(*grown)]
    return [np.concatenate(arrays, axis=-1) for arrays in zip(*finished)]


def _widest(slack: np.ndarray, slopes: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """The most of Σ_j slope_j v_j Π_{l<j} √(1 + v_l² / variance_l), over v of squared length `slack`.

    At the maximum v is parallel to the gradient, so v moves halfway towards it until it rests. With
    much slack there can be two peaks, so one start follows the slopes and one spreads evenly.
    """
    radius = np.tile(np.sqrt(np.maximum(slack, 1e-300)), 2)
    direction = np.hstack([slopes, np.isfinite(variances) | (slopes > 0)])
    slopes, variances = np.tile(slopes, 2), np.tile(variances, 2)
    values, moving = np.zeros(len(radius)), np.arange(len(radius))
    for _ in range(_MOST_ROUNDS):
        direction /= np.linalg.norm(direction, axis=0)
        v = direction * radius
        squares = 1 + v * v / variances
        gains = slopes * np.sqrt(np.cumprod(squares, axis=0) / squares)
        remaining = np.cumsum((gains * v)[::-1], axis=0)[::-1]
        values[moving] = remaining[0]
        gradient = gains + (remaining - gains * v) * v / (variances * squares)
        gradient /= np.linalg.norm(gradient, axis=0)
        unsettled = np.abs(gradient - direction).max(axis=0, initial=0) > 1e-6
        if not unsettled.any():
            break
        arrays = direction + gradient, slopes, variances, radius, moving
        direction, slopes, variances, radius, moving = (array.compress(unsettled, axis=-1) for array in arrays)
    return values.reshape(2, -1).max(axis=0)
