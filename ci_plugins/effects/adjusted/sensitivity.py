"""How strong a hidden confounder must be to explain an effect away.

One that explains the share y of the outcome's residual variance, and the share x of the cause's, moves the estimate
by at most S √(x y / (1 - x)) (Cinelli and Hazlett, 2020). For a weighted estimate, the cause's residual variance
gives way to the inverse of the weights' mean square (Chernozhukov et al., "Long story short").
"""

import math

import numpy as np
import pandas as pd

from ci_plugins.effects.adjusted.adjustment import Adjustment
from ci_plugins.effects.adjusted.estimators import Influence, influence
from ci_plugins.effects.record import Sensitivity


def sensitivity(adjustment: Adjustment, alpha: float) -> Sensitivity:
    study, given, estimate = adjustment.study, adjustment.given, adjustment.estimate
    found = influence(study, given, 0)
    assert estimate is not None and found is not None
    noise, size = _variances(found)
    scale, rows = math.sqrt(noise * size), []
    for j in sorted(given):
        if (short := influence(study, given - {j}, 0)) is not None:
            noise_without, size_without = _variances(short)
            of_cause, of_outcome = max(1 - size_without / size, 0.0), max(1 - noise / (noise_without + 1e-300), 0.0)
            bias = scale * math.sqrt(of_cause * of_outcome / (1 - of_cause))
            moved = adjustment.in_units(estimate.value - math.copysign(bias, estimate.value))
            rows.append((bias, study.table.names[j], of_cause, of_outcome, moved))
    rows.sort(key=lambda row: -row[0])
    low, high = estimate.interval(alpha)
    return Sensitivity(
        _robustness(abs(estimate.value), scale),
        _robustness(max(low, -high, 0.0), scale),
        pd.DataFrame([row[1:] for row in rows], columns=["column", "of_cause", "of_outcome", "estimate"]),
    )


def _variances(found: Influence) -> tuple[float, float]:
    shares = found.weights / found.weights.sum()
    is_used = shares > 0
    return float(shares @ found.residuals**2), float(np.sum(found.coefficients[is_used] ** 2 / shares[is_used]))


def _robustness(distance: float, scale: float) -> float:
    """The share r, of both, at which the bias is `distance`."""
    return 2 / (1 + math.sqrt(1 + 4 * (scale / distance) ** 2)) if distance else 0.0
