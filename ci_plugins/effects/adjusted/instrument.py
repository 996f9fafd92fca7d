"""What the data can rule out where hidden causes are allowed.

FCI takes an edge to be free of them when some column goes with the cause, and with the outcome only through it.
That test misses a hidden cause if the column's link is weak. Taking the column as an instrument shows by how much.
"""

import math
from collections.abc import Collection

import numpy as np
from scipy.special import ndtri

from ci_plugins.effects.adjusted.adjustment import Adjustment
from ci_plugins.effects.adjusted.estimators import influence
from ci_plugins.effects.adjusted.nuisances import common_design, linear_design, span_of
from ci_plugins.effects.record import Structure
from ci_plugins.inference.covariance import score_covariance


def instrumented(adjustment: Adjustment, witnesses: Collection[int], alpha: float) -> Structure:
    """The linear effects that pass Anderson and Rubin's test, with the strongest of the `witnesses` as instrument."""
    study, contrast = adjustment.study, adjustment.study.estimand.contrast
    unbounded = Structure(None, math.nan, adjustment.in_units(-math.inf), math.inf, note=_TOO_WEAK)
    if adjustment.estimate is None or (found := influence(study, adjustment.given, 0)) is None:
        return unbounded
    cause = np.nan_to_num(study.cause.encoded) if contrast is None else 1.0 * (study.cause.values == contrast[1])
    bar, best = float(ndtri(alpha / 2)) ** 2, None
    for j in (j for j in study.others if j in witnesses):
        span = span_of(
            common_design(study, study.columns(adjustment.given - {j}, 0), cause, found.weights), found.weights
        )
        left = span.residuals(np.array([cause, study.outcome]))
        for row in span.residuals(linear_design(study.columns([j], 0)[:1], len(cause))[1:]) * found.weights:
            (x, y), covariance = left @ row, score_covariance(left * row, clusters=study.clusters)
            strength = x * x / (covariance[0, 0] + 1e-300)
            if strength > bar and (best is None or strength > best[0]):
                best = strength, j, x, y, covariance
    if best is None:
        return unbounded
    _, j, x, y, ((of_x, of_both), (_, of_y)) = best
    ends = np.sort(np.roots([x * x - bar * of_x, -2 * (x * y - bar * of_both), y * y - bar * of_y]).real)
    estimate, low, high = (
        max(1 + value / found.baseline, 0.0) if adjustment.is_ratio else adjustment.in_units(value)
        for value in map(float, (y / x, *ends))
    )
    return Structure(None, estimate, low, high, note=f"with {study.table.names[j]} as an instrument")


_TOO_WEAK = "no column is linked to the cause strongly enough to rule out a hidden cause"
