"""The tail of a weighted sum of independent coin flips, by saddlepoint (Niu et al.'s spaCRT)."""

import math

import numpy as np
from scipy.special import log_ndtr

from ci_plugins.numerics.newton import Point, maximise
from ci_plugins.regression.design import Design, ones
from ci_plugins.regression.families import Multinomial

_HELD = np.array([0.0, 1.0, 0.0])


def saddlepoint_log_pvalue(flips: np.ndarray, chances: np.ndarray, weights: np.ndarray, margin: float = 0.0) -> float:
    """Twice the smaller tail of sum(weights * flips), taken `margin` nearer to the mean.

    The saddlepoint is the slope of a logistic regression of the flips on the weights, with their
    known log odds as the offset. The tail is Barndorff-Nielsen's r*.
    """
    features = np.empty((3, len(flips)))
    features[0], features[2] = 1.0, weights
    np.log(np.maximum(chances, 1e-300) / np.maximum(1 - chances, 1e-300), out=features[1])
    family = Multinomial(Design.of_matrix(features), flips.astype(np.int32), ones(len(flips)), 2)
    null = family(_HELD)
    pull = math.copysign(min(margin, abs(null.gradient[2])), null.gradient[2])

    def tilted(slope: np.ndarray, point: Point | None = None) -> Point:
        value, gradient, information = point or family(np.array([0.0, 1.0, slope[0]]))
        return Point(value - pull * slope[0], gradient[2:] - pull, information[2:, 2:])

    fit = maximise(tilted, np.zeros(1), at=tilted(np.zeros(1), null))
    gain = fit.log_likelihood - null.log_likelihood
    root, wald = math.sqrt(2 * max(gain, 0.0)), abs(fit.coefficients[0]) * math.sqrt(fit.information[0, 0])
    if root < 0.02:  # r* divides zero by zero at the mean
        return math.log(2) + float(log_ndtr(-root))
    # Chernoff's bound takes over at the edge of the support, where it is exact and r* breaks down.
    corrected = root + math.log(max(wald, 1e-300) / root) / root
    return math.log(2) + min(float(log_ndtr(-corrected)), -gain)
