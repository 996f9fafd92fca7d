"""The one Newton solver, for every concave log-likelihood in the package."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dposv

from ci_plugins.numerics.compiled import Kernel

_TOLERANCE = 2e-7  # on the decrement, which is about twice the log-likelihood still to gain
_MOST_STEPS = 100
_MOST_HALVINGS = 40
_DAMPING = 1e-12
_CLOSE_ENOUGH = 1e-3  # a climb that rounding stops with a smaller decrement has converged all the same


class Point(NamedTuple):
    """A log-likelihood with its gradient and its negated Hessian."""

    log_likelihood: float
    gradient: np.ndarray
    information: np.ndarray


class Summit(NamedTuple):
    coefficients: np.ndarray
    log_likelihood: float
    information: np.ndarray  # at the last point evaluated
    converged: bool  # or stopped early, on purpose


Likelihood = Callable[[np.ndarray], Point]


def solve_information(information: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Solve by Cholesky, damped just enough to pass over collinear and separated directions."""
    damping = _DAMPING
    while damping < 1e6:
        _, solution, failed = dposv(_damped(information, damping).T, right, lower=1, overwrite_a=1)
        if not failed:
            return solution
        damping *= 100
    return np.full_like(right, np.nan)


@Kernel
def _damped(information: np.ndarray, damping: float) -> np.ndarray:
    damped = information.copy()
    for j in range(len(damped)):
        damped[j, j] += damping * (damped[j, j] + 1.0)
    return damped


def maximise(likelihood: Likelihood, start: np.ndarray, enough: float = np.inf, at: Point | None = None) -> Summit:
    """Climb from `start`, where the likelihood is `at` if that is known already.

    The climb ends early once the log-likelihood passes `enough`. Every step gains, so the value
    returned is then a lower bound on the maximum.
    """
    coefficients, point = start, at or likelihood(start)
    previous, length = np.inf, 1.0
    for _ in range(_MOST_STEPS):
        if point.log_likelihood > enough:
            return Summit(coefficients, point.log_likelihood, point.information, True)
        step = solve_information(point.information, point.gradient)
        decrement = float(step @ point.gradient)
        if decrement < _TOLERANCE:
            return Summit(coefficients + step, point.log_likelihood + decrement / 2, point.information, True)
        # Under separation the maximum is at infinity, and a plain step only cuts the decrement by a
        # factor of e. Every other step is then a long one.
        creeping = length == 1.0 and 0.25 * previous < decrement < min(0.6 * previous, 1.0)
        previous, length = decrement, 4.0 if creeping else 1.0
        for _ in range(_MOST_HALVINGS):  # a full step can overshoot, or leave the parameter space
            trial = coefficients + length * step
            reached = likelihood(trial)
            if reached.log_likelihood >= point.log_likelihood:
                break
            length /= 4 if length > 1 else 2
        else:
            break
        stalled = reached.log_likelihood - point.log_likelihood < 1e-3 * _TOLERANCE
        coefficients, point = trial, reached
        if stalled:
            break
    return Summit(coefficients, point.log_likelihood, point.information, previous < _CLOSE_ENOUGH)


def with_prior(likelihood: Likelihood, precision: np.ndarray, centre: np.ndarray | float = 0.0) -> Likelihood:
    """Add independent normal priors."""
    curvature = np.diag(precision)

    def posterior(coefficients: np.ndarray) -> Point:
        value, gradient, information = likelihood(coefficients)
        offset = coefficients - centre
        pull = precision * offset
        return Point(value - float(pull @ offset) / 2, gradient - pull, information + curvature)

    return posterior
