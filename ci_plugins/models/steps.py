"""Thresholds in a number, as at an age of retirement or an income that qualifies for aid."""

import numpy as np

from ci_plugins.models.smoother import Smoother

_MOST_STEPS = 4
_MOST_RESPONSES = 3
_CLEAR = 16.0  # as a squared z-score, which allows for the search over thresholds


def best_step(
    values: np.ndarray, order: np.ndarray, scores: np.ndarray, least_share: float
) -> tuple[float, np.ndarray]:
    """The squared z-score of the threshold that best splits some row of `scores`, and its indicator.

    `order` sorts the `values`. Each side has at least `least_share` of the rows.
    """
    ordered, shares = values[order], np.arange(1, len(values)) / len(values)
    is_cut = (np.diff(ordered) > 0) & (np.abs(shares - 0.5) < 0.5 - least_share)
    variances = shares * (1 - shares) * np.sum(scores**2, axis=1, keepdims=True) + 1e-300
    statistics = (np.cumsum(scores[:, order], axis=1)[:, :-1] ** 2 / variances).max(axis=0) * is_cut
    return float(statistics.max()), 1.0 * (values > ordered[statistics.round(9).argmax()])


def without_steps(smoother: Smoother, observed: np.ndarray) -> np.ndarray:
    """The responses less their clear jumps. Curves and grids blur a jump, alike in every column that has it."""
    if not smoother.numbers or len(observed) > _MOST_RESPONSES:
        return observed
    left = smoother.fit(observed, refines=False, keeps_curves=True).residuals
    steps, of_steps = np.empty((2, 0, smoother.n_rows))
    slopes = np.empty((0, len(observed)))
    for _ in range(_MOST_STEPS):
        scores = left - slopes.T @ of_steps
        found = [best_step(own.raw, order, scores, 0.01) for own, order in zip(smoother.numbers, smoother.orders)]
        step = max(found, key=lambda own: round(own[0], 6))[1][None]
        of_step = smoother.fit(step, refines=False, keeps_curves=True).residuals
        if np.max((scores @ of_step[0]) ** 2 / (np.mean(scores**2, axis=1) * np.sum(of_step**2) + 1e-9)) < _CLEAR:
            break
        steps, of_steps = np.vstack([steps, step]), np.vstack([of_steps, of_step])
        slopes = np.linalg.lstsq(of_steps @ of_steps.T, of_steps @ left.T, rcond=None)[0]
    return observed - slopes.T @ steps
