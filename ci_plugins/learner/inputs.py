"""A condition as the learner sees it: as a number, as a label, or as both."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ci_plugins.learner.features import Feature, combination, standardised
from ci_plugins.numerics.groups import group_sums
from ci_plugins.numerics.projector import Projector
from ci_plugins.numerics.store import FitStore
from ci_plugins.table import Column, Kind, Sample

# Past either of these, a number's normal scores find a monotone dependence sooner than its values do.
_MOST_SKEWNESS, _MOST_KURTOSIS = 0.5, 4.5
MOST_SQUARE = 6.0  # of a standardised number, so that no row dominates
_OUTER_KNOT = 0.01  # as a quantile
_COMMON_LEVELS = 3  # of a label, which enter products
_MOSTLY = 0.4  # of a column's variance
_COLLINEAR = 0.3  # a number's residual spread over its own, as at a correlation of 0.95


class Axis(NamedTuple):
    """A number, sorted into bins that hold equally many of its distinct values. `knots` has one value from each."""

    feature: Feature
    bins: np.ndarray
    knots: np.ndarray

    @classmethod
    def of(cls, feature: Feature) -> Axis:
        return cls.ranked(feature, *np.unique(feature.values.astype(np.float32), return_inverse=True))

    @classmethod
    def ranked(cls, feature: Feature, distinct: np.ndarray, ranks: np.ndarray) -> Axis:
        size = n_bins(len(ranks))
        places = np.arange(1, 2 * size, 2) * len(distinct) // (2 * size)
        places[[0, -1]] = 0, -1
        bins = np.arange(1, 2 * len(distinct), 2) * size // (2 * len(distinct))
        return cls(feature, bins.take(ranks), distinct[places].astype(float))


def n_bins(n_rows: int) -> int:
    return 16 if n_rows < 500 else 32 if n_rows < 5000 else 64


class Levels(NamedTuple):
    """Codes from 0. On other rows, a level that is new gets the code `size`."""

    codes: Feature
    size: int

    @classmethod
    def of(cls, cells: Feature, distinct: np.ndarray, ranks: np.ndarray) -> Levels:
        return cls(Feature(ranks, partial(_codes, distinct), cells), len(distinct))

    def crossed(self, other: Levels) -> Levels:
        """The combinations that occur."""
        cells = Feature.of(partial(_cells, other.size + 1), self.codes, other.codes)
        occurs = np.bincount(cells.values) > 0
        return Levels.of(cells, np.flatnonzero(occurs), (np.cumsum(occurs) - 1).take(cells.values))

    def indicator(self, code: int) -> Feature:
        return Feature.of(partial(_is_level, code), self.codes)


class Input:
    """One condition. A label has `levels`, and so has a number whose values repeat. An ordinal label is a number too.

    A number's `line` is standardised, and has light tails: it holds normal scores if the number `is_skewed`.
    `n_units` counts the rows, or the clusters if the condition varies mostly between those.
    """

    def __init__(self, cells: np.ndarray, kind: Kind, clusters: np.ndarray | None = None) -> None:
        self.cells, self.is_label, self.n_units = Feature(cells), kind.is_label, len(cells)
        self._distinct, self._ranks, self._counts = np.unique(cells, return_inverse=True, return_counts=True)
        self.is_number = not kind.is_unordered and len(self._distinct) > 2
        repeats = self.is_label or 2 * len(self._distinct) <= len(cells)
        self.levels = Levels.of(self.cells, self._distinct, self._ranks) if repeats else None
        if clusters is not None and between_share(np.array([own.values for own in self.lines]), clusters) > _MOSTLY:
            self.n_units = int(np.count_nonzero(np.bincount(clusters)))
            if self.is_number and not self.is_label and 2 * len(self._distinct) > self.n_units:
                self.levels = None  # its values repeat only within clusters
        self.nbytes = 8 * cells.nbytes

    @classmethod
    def of(cls, column: Column, clusters: np.ndarray | None = None) -> Input:
        return cls(column.encoded, column.kind, clusters)

    @cached_property
    def raw(self) -> Feature:
        """The number itself, standardised."""
        return standardised(self.cells)

    @cached_property
    def is_skewed(self) -> bool:
        skewness, kurtosis = standard_moments(self.raw.values)
        return abs(skewness) > _MOST_SKEWNESS or kurtosis > _MOST_KURTOSIS

    @cached_property
    def rank_curves(self) -> np.ndarray:
        """A U and a wave in the rank."""
        centred = 2 * self._mid_ranks - 1
        curves = np.minimum(ndtri(self._mid_ranks) ** 2, MOST_SQUARE), centred * (10 * centred * centred - 6)
        return np.take(curves, self._ranks, axis=1)

    @cached_property
    def line(self) -> Feature:
        if not self.is_skewed:
            return self.raw
        scores = ndtri(self._mid_ranks)
        return standardised(Feature(scores.take(self._ranks), partial(_between, self._distinct, scores), self.cells))

    @cached_property
    def axis(self) -> Axis:
        distinct = np.empty(len(self._distinct))
        distinct[self._ranks] = self.line.values
        return Axis.ranked(self.line, distinct, self._ranks)

    @cached_property
    def flags(self) -> list[Feature]:
        """The commonest levels of what is only a label, and never all of them."""
        if self.is_number or self.levels is None:
            return []
        commonest = np.argsort(-self._counts, kind="stable")[: min(self.levels.size - 1, _COMMON_LEVELS)]
        return [self.levels.indicator(code) for code in commonest.tolist()]

    @cached_property
    def lines(self) -> list[Feature]:
        """What it brings to products, standardised."""
        return [self.line] if self.is_number or self.levels is None else [standardised(own) for own in self.flags]

    def curves(self, count: int) -> list[Feature]:
        """A square, and then natural cubic splines on even knots."""
        count = min(count, len(self._distinct) - 2)
        if count not in self._curves:
            low, high = self.outer_knots
            knots = np.linspace(low, high, count + 1)[1:-1].tolist()
            rules: list[Callable] = [
                np.square,
                *(partial(natural_spline, knot, (high - low) / count) for knot in knots),
            ]
            self._curves[count] = [Feature.of(rule, self.line) for rule in rules[:count]]
        return self._curves[count]

    @cached_property
    def _curves(self) -> dict[int, list[Feature]]:
        return {}

    @cached_property
    def outer_knots(self) -> tuple[float, float]:
        outer = int(_OUTER_KNOT * len(self._ranks))
        low, high = np.partition(self.line.values, [outer, -1 - outer])[[outer, -1 - outer]]
        return (low, high) if low < high else (self.line.values.min(), self.line.values.max())

    @cached_property
    def _mid_ranks(self) -> np.ndarray:
        return (np.cumsum(self._counts) - self._counts / 2) / len(self._ranks)


def input_of(sample: Sample, j: int) -> Input:
    """A table's column on a sample's rows. It is kept for all that is fitted on that table."""
    table = sample.table
    store = table.derived.setdefault("inputs", FitStore(256 << 20, least=4))
    return store.get((j, sample.gaps), lambda: Input.of(sample.column(j), sample.clusters))


def small_differences(numbers: Sequence[Input]) -> list[Input]:
    """What each number adds to those before it, where that is little, as the end of a visit adds to its start."""
    if len(numbers) < 2:
        return []
    lines = np.array([own.raw.values for own in numbers])
    gram = lines @ lines.T / lines.shape[1]
    spreads, found = np.linalg.cholesky(gram + 1e-9 * np.eye(len(gram))).diagonal(), []
    for j in np.flatnonzero(spreads < _COLLINEAR).tolist():
        earlier = Projector.of(lines[:j])
        if (wider := earlier.extended(lines[j : j + 1])).rank > earlier.rank:
            difference = combination(wider.transform[-1], [own.raw for own in numbers[: j + 1]])
            found.append(Input(difference.values, Kind.CONTINUOUS))
            found[-1].cells.rule, found[-1].cells.inputs = difference.rule, difference.inputs
            found[-1].levels, found[-1].n_units = None, numbers[j].n_units
    return found


def between_share(rows: np.ndarray, clusters: np.ndarray) -> float:
    """The share of the variance that lies between clusters, beyond what chance puts there."""
    sizes, rows = np.bincount(clusters), rows.reshape(-1, len(clusters))
    n_clusters, rows = np.count_nonzero(sizes), rows - rows.mean(axis=1, keepdims=True)
    total = float(np.einsum("ij,ij->", rows, rows))
    if not total > 0 or n_clusters >= len(clusters):
        return 0.0
    within = total - float(np.sum(group_sums(rows, clusters) ** 2 / np.maximum(sizes, 1)))
    return max(1 - within / (len(clusters) - n_clusters) / (total / (len(clusters) - 1)), 0.0)


def standard_moments(values: np.ndarray) -> tuple[float, float]:
    """The skewness and the kurtosis, which is 3 for a normal law. A constant gets those of a normal law."""
    centred = values - values.mean()
    squares = centred * centred
    if (variance := squares.mean()) < 1e-25:
        return 0.0, 3.0
    return squares @ centred / len(values) / variance**1.5, squares @ squares / len(values) / variance**2


def natural_spline(knot: float, step: float, values: np.ndarray) -> np.ndarray:
    """Its second derivative is a triangle that ends a `step` from the knot."""
    distances = np.abs(values - knot)
    near = np.maximum(step - distances, 0.0)
    return distances + near * near * near / (3 * step * step)


def _between(points: np.ndarray, heights: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.interp(values, points, heights)


def _codes(distinct: np.ndarray, cells: np.ndarray) -> np.ndarray:
    places = np.searchsorted(distinct, cells)
    return np.where(distinct.take(places, mode="clip") == cells, places, len(distinct))


def _cells(base: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first * base + second


def _is_level(code: int, codes: np.ndarray) -> np.ndarray:
    return (codes == code).astype(float)
