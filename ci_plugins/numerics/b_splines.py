"""Cubic B-splines along several directions at once. scipy's are several times slower on a stream's small fits."""

import numpy as np

from ci_plugins.numerics.compiled import Kernel

_FAR_TAIL = 14.0  # a range of so many mean deviations would put all even steps in a tail


def b_splines(along: np.ndarray, n_knots: int) -> np.ndarray:
    """On the very rows that place the knots."""
    counts, knots = np.full(len(along), n_knots), np.empty((len(along), n_knots + 6))
    place_knots(np.sort(along), counts, knots)
    splines = np.zeros((counts.sum() + len(counts), along.shape[1]))
    fill_b_splines(along, counts, knots, splines)
    return splines


@Kernel
def place_knots(ordered: np.ndarray, counts: np.ndarray, knots: np.ndarray) -> None:
    """Fill in `counts` knots for each row of sorted values, or fewer, with the outer ones four times over.

    They lie halfway between even steps and quantiles: tails get some, and so do crowds.
    """
    for k in range(len(ordered)):
        values, own, n_steps = ordered[k], knots[k], counts[k] - 1
        mean = deviation = 0.0
        for value in values:
            mean += value / len(values)
        for value in values:
            deviation += abs(value - mean) / len(values)
        reach, at = values[-1] - values[0], 3
        for step in range(n_steps + 1):
            quantile = values[step * (len(values) - 1) // n_steps]
            if reach <= _FAR_TAIL * deviation:
                own[at], at = (quantile + values[0] + reach * step / n_steps) / 2, at + 1
            elif not step or quantile > own[at - 1]:
                own[at], at = quantile, at + 1
        own[at - 1] += 1e-9
        for extra in range(3):
            own[extra], own[at + extra] = own[3], own[at - 1]
        counts[k] = at - 3


@Kernel
def fill_b_splines(along: np.ndarray, counts: np.ndarray, knots: np.ndarray, out: np.ndarray) -> None:
    """By de Boor's recursion, into zeros. Beyond the outer knots each spline is constant.

    A direction takes `counts` + 1 rows, since the intercept stands for its first spline.
    """
    first, heights = 0, np.empty(4)
    for k in range(len(along)):
        own, last = knots[k], counts[k] + 2
        for i in range(along.shape[1]):
            value, at = min(max(along[k, i], own[0]), own[last]), 3
            for inner in range(4, last):
                at += own[inner] <= value
            heights[0] = 1.0
            for degree in range(1, 4):
                carried = 0.0
                for r in range(degree):
                    low, high = own[at + r + 1 - degree], own[at + r + 1]
                    share = heights[r] / max(high - low, 1e-300)
                    heights[r], carried = carried + (high - value) * share, (value - low) * share
                heights[degree] = carried
            for r in range(4):
                if at + r > 3:
                    out[first + at + r - 4, i] = heights[r]
        first += counts[k] + 1
