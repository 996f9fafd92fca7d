"""Place a step anew, once the fit shows how high it is. A few rows on its wrong side would be shared by both ends."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ci_plugins.learner.features import Feature, Step, combination

_SHRINKAGE = 0.7  # of the band, at each stage
_LEAST_BAND = 8  # rows
_MOST_ROWS = 4000  # the nearest to the cut
_MOST_FEATURES = 16
_PATIENCE = 3  # stages
_PRECISION = 0.02  # of a prior that only keeps collinear features apart


def moved(step: Step, shares: np.ndarray, weights: np.ndarray, smooth: Sequence[Feature]) -> Iterator[tuple[Step, int]]:
    """At its best cut, and then across the `smooth` features too. Each comes with the count of those it used.

    `shares` are the rows' residuals in units of the step's height, plus the step: near 1 on its upper side, and else 0.
    """
    rows = np.flatnonzero(weights)
    if len(rows) > _MOST_ROWS:
        distances = np.abs(step.axis.values[rows] - step.cut).round(6)
        rows = rows[distances <= np.partition(distances, _MOST_ROWS)[_MOST_ROWS]]
    shares, weights = (shares if step.is_above else 1 - shares)[rows], weights[rows]
    places, costs = step.axis.values[rows], weights * (1 - 2 * shares)  # of being above the cut
    cut, least = _cheapest_cut(places, costs)
    if least < costs @ (places > step.cut) - 1e-9:
        yield replace(step, cut=cut), 1
    if len(smooth) < 2 or len(rows) < 4 * _LEAST_BAND:
        return
    features = [step.axis, *smooth]
    matrix = np.array([np.ones(len(rows)), *(own.values[rows] for own in features)])
    slopes = np.zeros(len(matrix))
    slopes[:2] = -cut, 1.0
    distances, best, n_idle, band = places - cut, None, 0, len(rows) / 5
    while band >= _LEAST_BAND and n_idle < _PATIENCE:
        if (width := np.partition(np.abs(distances), int(band))[int(band)] / 2) < 1e-9:
            break
        near = np.flatnonzero(np.abs(distances) < 6 * width)
        slopes = slopes / width
        slopes += _gauss_newton(matrix[:, near], distances[near] / width, shares[near], weights[near])
        distances, band, n_idle = slopes @ matrix, band * _SHRINKAGE, n_idle + 1
        if (cost := costs @ (distances > 0)) < least - 1e-9:
            best, least, n_idle = slopes, cost, 0
    if best is not None:
        used = np.flatnonzero(best[1:])
        axis = combination(best[1:][used] / (np.std(best @ matrix) or 1.0), [features[j] for j in used])
        yield Step(axis, _cheapest_cut(axis.values[rows], costs)[0], step.is_above), len(used)


def _cheapest_cut(places: np.ndarray, costs: np.ndarray) -> tuple[float, float]:
    order = np.argsort(places)
    places, above = places[order], costs.sum() - np.cumsum(costs[order])
    if not len(ends := np.flatnonzero(np.diff(places) > 1e-7)):
        return float(places[0]), np.inf
    best = ends[above[ends].round(6).argmin()]
    return float(places[best] + places[best + 1]) / 2, float(above[best])


def _gauss_newton(matrix: np.ndarray, distances: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The change of the slopes that fits a logistic curve of the distances better."""
    curve = 0.5 + np.tanh(distances) / 2
    rates = 2 * curve * (1 - curve)
    centre = matrix[1:] @ (weights * rates) / (weights @ rates + 1e-300)
    matrix[1:] -= centre[:, None]
    scale = np.sqrt(matrix**2 @ (weights * rates) / (weights @ rates + 1e-300)) + 1e-9
    matrix /= scale[:, None]
    gradient = matrix @ (weights * rates * (shares - curve))
    kept = np.argsort(-np.abs(gradient.round(6)) - 1e300 * (np.arange(len(matrix)) < 2), kind="stable")[:_MOST_FEATURES]
    information = (matrix[kept] * (weights * rates * rates)) @ matrix[kept].T
    change = np.zeros(len(matrix))
    change[kept] = np.linalg.solve(information + _PRECISION * np.eye(len(kept)), gradient[kept]) / scale[kept]
    change[0] -= change[1:] @ centre
    return change
