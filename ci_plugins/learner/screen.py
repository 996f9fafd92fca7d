"""Find the terms worth an exact look, from sums of the residuals over bins.

A term is a parent times a line, a hat or a step along an axis, or times a table with an entry for each level. Hats and
windows round a step are local, so the fit so far has taken up little of them, and their raw sums rank them well.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ci_plugins.learner.features import Feature, Step, hat, lookup
from ci_plugins.learner.inputs import Axis, Levels
from ci_plugins.numerics.compiled import Kernel

_STEP, _HAT, _LINE = range(3)
_STRETCHES = 4  # of an axis, each of which offers its best hat
_NEAR = 2  # bins on each side, among whose rows a cut is placed


class Term(NamedTuple):
    """The product of its `factors`, of which none stands for 1. `levels` are those of a table, which is the last."""

    factors: tuple[Feature, ...]
    levels: Levels | None = None


class Residuals(NamedTuple):
    """`scores` are whitened residuals times weights. `variances` are theirs, halfway from the model's to each row's."""

    scores: np.ndarray
    variances: np.ndarray


class Sums(NamedTuple):
    """Over the bins of some axes: [bin, response, parent] and [bin, parent]."""

    scores: np.ndarray
    variances: np.ndarray

    @classmethod
    def of(cls, residuals: Residuals, parents: np.ndarray, bins: Sequence[np.ndarray], sizes: Sequence[int]) -> Sums:
        starts = np.cumsum([0, *sizes])
        sums = np.zeros((starts[-1], len(residuals.scores) + 1, len(parents)))
        _add_to_bins(*residuals, parents, np.array(bins), starts, sums.reshape(len(sums), -1))
        return cls(sums[:, :-1], sums[:, -1])

    def part(self, bins: slice) -> Sums:
        return Sums(self.scores[bins], self.variances[bins])


def product_gains(residuals: Residuals, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For each row of `first` times each of `second`."""
    sums = first @ (second * residuals.scores[:, None]).reshape(-1, second.shape[1]).T
    sums = sums.reshape(len(first), -1, len(second))
    return np.einsum("ikj,ikj->ij", sums, sums) / ((first * first) @ (second * second * residuals.variances).T + 1e-9)


def shape_gains(sums: Sums, n_axes: int) -> tuple[np.ndarray, np.ndarray]:
    """As [axis, parent, stretch]: the best hat's gain and its number. Two more have the best step's, and the line's."""
    size, n_parents = len(sums.scores) // n_axes, sums.variances.shape[1]
    shapes, squares, places = _shapes(size)
    totals = (shapes @ sums.scores.reshape(n_axes, size, -1)).reshape(n_axes, len(shapes), -1, n_parents)
    gains = np.einsum("askp,askp->asp", totals, totals) / (squares @ sums.variances.reshape(n_axes, size, -1) + 1)
    gains, n_hats = gains.round(6).swapaxes(1, 2), np.count_nonzero(places[:, 2] == _HAT)
    hats, steps = gains[..., :n_hats].reshape(n_axes, n_parents, _STRETCHES, -1), gains[..., None, n_hats:-1]
    numbers = [hats.argmax(axis=3) + np.arange(0, n_hats, n_hats // _STRETCHES), steps.argmax(axis=3) + n_hats]
    numbers.append(np.full_like(numbers[1], -1))
    return np.concatenate([hats.max(axis=3), steps.max(axis=3), gains[..., -1:]], axis=2), np.concatenate(
        numbers, axis=2
    )


def shaped(
    residuals: Residuals, parent: tuple[Feature, ...], values: np.ndarray, axis: Axis, number: int
) -> Iterator[Term]:
    """The terms that a shape stands for. `values` are the parent's. Within one, either side of a step may count."""
    at, reach, shape = _shapes(len(axis.knots))[2][number].tolist()
    if shape == _LINE:
        yield Term((*parent, axis.feature))
        return
    if shape == _HAT:
        low = axis.knots[max(at - reach, 0)] if at else -np.inf
        high = axis.knots[min(at + reach, len(axis.knots) - 1)] if at < len(axis.knots) - 1 else np.inf
        yield Term((*parent, hat(axis.feature, low, axis.knots[at], high)))
        return
    reach = max(reach // 2, _NEAR)
    rows = np.flatnonzero((np.abs(axis.bins - (at - 0.5)) < reach) & (values != 0))
    own = values[rows]
    sums = np.array([own * own * residuals.variances[rows], *(residuals.scores[:, rows] * own)])
    if (cut := best_cut(axis.feature.values[rows], sums)) is not None:
        for is_above in (True, False) if parent else (True,):
            yield Term((*parent, Step(axis.feature, cut, is_above).feature()))


def best_cut(places: np.ndarray, sums: np.ndarray) -> float | None:
    """Where a step best splits some rows' scores, given a row of their variances and then the scores."""
    order = np.argsort(places)
    places, running = places[order], np.cumsum(sums[:, order], axis=1)
    if not len(ends := np.flatnonzero(np.diff(places) > 1e-7)):
        return None
    below, whole = running[:, ends], running[:, -1:] + 1e-300
    shares = below[0] / whole[0]
    gains = np.sum((below[1:] - shares * whole[1:]) ** 2, axis=0) / (shares * (1 - shares) * whole[0] + 1e-9)
    best = ends[gains.round(6).argmax()]
    return float(places[best] + places[best + 1]) / 2


def level_gains(sums: Sums) -> tuple[np.ndarray, np.ndarray]:
    """For one label, as [response, parent]: the gain of an entry for each level. Also each parent's count of levels."""
    gains = np.einsum("lkp,lkp,lp->kp", sums.scores, sums.scores, 1 / (sums.variances + 1e-9))
    return gains, np.count_nonzero(sums.variances > 1e-9, axis=0)


def tabled(parent: tuple[Feature, ...], levels: Levels, scores: np.ndarray, squares: np.ndarray) -> Term:
    """Each level's own slope on the parent, from its sums of the parent's products with the scores, and with itself."""
    return Term((*parent, lookup(scores / np.maximum(squares, 1e-9), levels.codes)), levels)


@cache
def _shapes(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights on the bins, their squares, and for each shape its bin, its reach and its sort."""
    reaches = [1 << k for k in range(size.bit_length() - 1)]
    places = []
    for start in range(0, size, length := size // _STRETCHES):
        for reach in reaches:
            stride = min(max(reach // 2, 1), length)
            places += [
                (at + (stride - 1) * (2 * at >= size), reach, _HAT) for at in range(start, start + length, stride)
            ]
    places += [(at, reach, _STEP) for reach in reaches[:-1] for at in range(1, size, max(reach // 2, 1))]
    (at, reach, shape), bins = np.array(places).T[:, :, None], np.arange(size)
    windows = np.sign(bins - at + 0.5) * (np.abs(bins - at + 0.5) < reach)
    shapes = np.where(shape == _HAT, np.maximum(1 - np.abs(bins - at) / reach, 0.0), windows)
    shapes = np.vstack([shapes, ndtri((bins + 0.5) / size)])
    return shapes, shapes**2, np.array([*places, (0, 0, _LINE)])


@Kernel
def _add_to_bins(
    scores: np.ndarray,
    variances: np.ndarray,
    parents: np.ndarray,
    bins: np.ndarray,
    starts: np.ndarray,
    sums: np.ndarray,
) -> None:
    """One pass over the rows serves every parent, response and axis."""
    n_parents, width = np.uint64(len(parents)), np.uint64(sums.shape[1])
    own, row = np.empty(n_parents), np.empty(width)
    for i in range(len(variances)):
        last = width - n_parents
        for p in range(n_parents):
            own[p] = parents[p, i]
            row[last + p] = own[p] * own[p] * variances[i]
        for k in range(len(scores)):
            at, score = np.uint64(k) * n_parents, scores[k, i]
            for p in range(n_parents):
                row[at + p] = own[p] * score
        for a in range(len(bins)):
            place = np.uint64(starts[a] + bins[a, i])
            for m in range(width):
                sums[place, m] += row[m]
