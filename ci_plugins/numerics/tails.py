"""Logs of upper tail probabilities, finite where the probability itself underflows."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import betaln, chdtrc, chdtri, fdtrc

_SMALLEST = 1e-290


def chi2_log_tail(statistic: float, dof: float) -> float:
    tail = chdtrc(dof, max(statistic, 0.0))
    if not tail <= _SMALLEST:
        return math.log(tail)
    a, x = dof / 2, statistic / 2  # the first term of the gamma function's continued fraction
    return a * math.log(x) - x - math.lgamma(a) - math.log(x + 1 - a)


def chi2_mixture_log_tail(statistic: float, weights: np.ndarray) -> float:
    """For a weighted sum of chi-squared variables."""
    first, second, third = (float(np.sum(np.maximum(weights, 0) ** power)) for power in (1, 2, 3))
    return matched_log_tail(statistic, first, 2 * second, second**3 / third**2) if third > 0 else 0.0


def matched_log_tail(statistic: float, mean: float, variance: float, dof: float) -> float:
    """By matching three moments (Hall, Buckley and Eagleson): the skewness is that of chi-squared on `dof`."""
    return chi2_log_tail(dof + (statistic - mean) * math.sqrt(2 * dof / variance), dof)


@lru_cache(maxsize=1024)
def chi2_enough(log_tail: float, dof: float) -> float:
    """A statistic past which the log tail is safely below `log_tail`."""
    if log_tail > math.log(_SMALLEST):
        return 1.001 * float(chdtri(dof, math.exp(log_tail))) + 0.001
    return dof + 2 * math.sqrt(-dof * log_tail) - 2 * log_tail  # Laurent and Massart's bound


def f_log_tail(statistic: float, dof: float, residual_dof: float) -> float:
    tail = fdtrc(dof, residual_dof, max(statistic, 0.0))
    if not tail <= _SMALLEST:
        return math.log(tail)
    a, b = residual_dof / 2, dof / 2  # the same for the beta function
    x = residual_dof / (residual_dof + dof * statistic)
    leading = a * math.log(x) + b * math.log1p(-x) - math.log(a) - betaln(a, b)
    return float(leading - math.log1p(-x * (a + b) / (a + 1)))
