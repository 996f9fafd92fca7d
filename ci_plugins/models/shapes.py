"""A column as the spline learner sees it: on a scale with light tails, and sorted into bins."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ci_plugins.models.grids import BITS
from ci_plugins.numerics.compiled import Kernel
from ci_plugins.table import Column

# Past either of these, a number's normal scores find a monotone dependence sooner than its values do.
_MOST_SKEWNESS, _MOST_KURTOSIS = 0.5, 4.5
_MOST_SHARE_OF_BINS = 1 / 32  # for one value, so that a column of mostly zeros has bins left for the rest
_OUTER_KNOT = 0.01  # as a quantile


class Shape(NamedTuple):
    smooth: np.ndarray  # standardised: the values, or their normal scores if `is_skewed`
    is_skewed: bool
    bins: np.ndarray  # rising with the value, from 0 to 2^BITS - 1
    low: float  # the outer knots, on the smooth scale
    high: float

    @classmethod
    def of(cls, values: np.ndarray) -> Shape:
        """`values` must be of a moderate size, as encoded ones are."""
        order = np.argsort(values)
        shares, bins = _shares_and_bins(values, order)
        skewness, kurtosis = standard_moments(values)
        is_skewed = abs(skewness) > _MOST_SKEWNESS or kurtosis > _MOST_KURTOSIS
        smooth = ndtri(shares) if is_skewed else values.copy()
        smooth -= smooth.mean()
        smooth /= np.sqrt(smooth @ smooth / len(smooth)) or 1.0
        outer = int(_OUTER_KNOT * len(order))
        return cls(smooth, is_skewed, bins, float(smooth[order[outer]]), float(smooth[order[-1 - outer]]))


def label_bins(column: Column) -> tuple[np.ndarray, int]:
    """A bin for each level, and the leading bits that tell them apart."""
    n_bits = min((len(column.levels) - 1).bit_length(), BITS)
    return (np.minimum(column.codes, 2**BITS - 1) << (BITS - n_bits)).astype(np.uint16), n_bits


@Kernel
def standard_moments(values: np.ndarray) -> tuple[float, float]:
    """The skewness and the kurtosis, which is 3 for a normal law. A constant gets those of a normal law."""
    mean = second = third = fourth = 0.0
    for value in values:
        mean += value / len(values)
    for value in values:
        square = (value - mean) ** 2
        second += square
        third += square * (value - mean)
        fourth += square * square
    if second < 1e-25 * len(values):
        return 0.0, 3.0
    return third * len(values) ** 0.5 / second**1.5, fourth * len(values) / second**2


@Kernel
def _shares_and_bins(values: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's mid-rank as a share, and its bin. Equal values stay together."""
    n_rows, begin, total = len(order), 0, 0.0
    shares, places, bins = np.empty(n_rows), np.empty(n_rows), np.empty(n_rows, np.uint16)
    for end in range(1, n_rows + 1):
        if end == n_rows or values[order[end]] != values[order[begin]]:
            room = min(end - begin, max(_MOST_SHARE_OF_BINS * n_rows, 1.0))
            for i in range(begin, end):
                shares[order[i]], places[order[i]] = (begin + end) / (2 * n_rows), total + room / 2
            begin, total = end, total + room
    for i in range(n_rows):
        bins[i] = int(places[i] / total * 2**BITS)
    return shares, bins
