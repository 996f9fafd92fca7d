"""How strong a hidden confounder must be to explain an effect away.

One that explains the share y of the outcome's residual variance, and the share x of the cause's, moves the estimate
by at most S √(x y / (1 - x)) (Cinelli and Hazlett, 2020). For a weighted estimate, the cause's residual variance
gives way to the inverse of the weights' mean square (Chernozhukov et al., "Long story short").

A ratio is 1 just when the difference is 0, so all shares are those of the difference.
"""

import math
from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd

from ci_plugins.effects.adjusted.adjustment import Adjustment
from ci_plugins.effects.adjusted.estimators import Influence, influence
from ci_plugins.effects.record import Sensitivity


def sensitivity(adjustment: Adjustment, alpha: float) -> Sensitivity:
    study, given, estimate = copy(adjustment.study), adjustment.given, adjustment.estimate
    study.estimand = replace(study.estimand, scale="difference")
    found = influence(study, given, 0)
    assert estimate is not None and found is not None
    noise, size, rows = _noise(found), _sizes(found).sum(), []
    for j in sorted(given):
        if (short := influence(study, given - {j}, 0)) is not None:
            of_cause = max(1 - _sizes(short).sum() / size, 0.0)
            of_outcome = max(1 - noise / (_noise(short) + 1e-300), 0.0)
            factor = _bias_factor(of_cause, of_outcome)
            moved = _moved(adjustment, estimate.value, found, factor)
            rows.append((factor, study.table.names[j], of_cause, of_outcome, moved))
    rows.sort(key=lambda row: (-row[0], -row[2] * row[3]))
    scale, (low, high) = math.sqrt(noise * size), estimate.interval(alpha)
    distance = abs(found.baseline * math.expm1(estimate.value) if adjustment.is_ratio else estimate.value)
    clear = max(low, -high, 0.0)  # how far the interval is from no effect
    return Sensitivity(
        _robustness(distance, 0.0, scale),
        _robustness(distance, distance * (1 - clear / abs(estimate.value)), scale) if clear else 0.0,
        pd.DataFrame([row[1:] for row in rows], columns=["column", "of_cause", "of_outcome", "estimate"]),
    )


def _noise(found: Influence) -> float:
    return float(np.average(found.residuals**2, weights=found.weights))


def _sizes(found: Influence) -> np.ndarray:
    """Each row's part of the weights' mean square. S² is their sum times the noise."""
    shares = found.weights / found.weights.sum()
    return np.divide(found.coefficients**2, shares, out=np.zeros(len(shares)), where=shares > 0)


def _bias_factor(of_cause: float, of_outcome: float) -> float:
    """The most bias, over S, from a hidden confounder as strong as a measured one with these partial R².

    The hidden one's shares are the larger (Cinelli and Hazlett's bound, with k = 1). They are shares of what the
    measured one leaves, and given the cause the two are correlated, by as much as x.
    """
    if of_cause >= 0.5:
        return math.inf
    x = of_cause / (1 - of_cause)
    y = min((1 + x) / (1 - x) * of_outcome / (1 - of_outcome + 1e-300), 1.0)
    return math.sqrt(x * y / (1 - x))


def _moved(adjustment: Adjustment, value: float, found: Influence, factor: float) -> float:
    """The estimate in the user's units, after a bias of `factor` times S towards no effect, or past it."""
    if factor == math.inf:
        moved = -math.copysign(math.inf, value)
    elif adjustment.is_ratio:
        assert found.arm_weights is not None
        reaches = factor**2 * _noise(found) * ((found.arm_weights > 0) @ _sizes(found))
        means = found.baseline * np.array([1.0, math.exp(value)])
        least = _least_log_ratio(means, reaches) if value > 0 else _least_log_ratio(means[::-1], reaches[::-1])
        moved = least if value > 0 else -least
    else:
        moved = value - math.copysign(factor * math.sqrt(_noise(found) * _sizes(found).sum()), value)
    estimand, moved = adjustment.study.estimand, adjustment.in_units(moved)
    is_of_shares = estimand.outcome_level is not None and estimand.contrast is not None and not adjustment.is_ratio
    return min(max(moved, -1.0), 1.0) if is_of_shares and math.isfinite(moved) else moved


def _least_log_ratio(means: np.ndarray, reaches: np.ndarray) -> float:
    """Of the second mean to the first. The square of each one's bias is at most its reach.

    The bound holds for m₁ - r m₀, which is linear. So r is the lesser root of (m₁ - r m₀)² = b₁ + r² b₀, as Fieller's.
    """
    (m0, m1), (b0, b1) = means, reaches
    if m1**2 <= b1:
        return -math.inf
    return math.log((m1**2 - b1) / (m0 * m1 + math.sqrt(m0**2 * b1 + b0 * (m1**2 - b1))))


def _robustness(distance: float, margin: float, scale: float) -> float:
    """The least share r, of both, with which an estimate at `distance` from no effect comes within its `margin`."""
    if distance <= margin:
        return 0.0
    if distance * margin > scale**2:  # less than r of the outcome does more harm, since it leaves the interval wider
        return (distance**2 - margin**2) / (distance**2 + scale**2)
    return 2 / (1 + math.sqrt(1 + 4 * (scale / (distance - margin)) ** 2))
