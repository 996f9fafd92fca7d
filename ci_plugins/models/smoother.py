"""The spline learner's fit on one set of conditions: a smooth part, and then grids where they clearly help.

The smooth part has a mean for each group of the labels, and for the numbers linear terms, natural
cubic splines and products.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import combinations, combinations_with_replacement, islice, product
from typing import NamedTuple

import numpy as np

from ci_plugins.models.clustering import Clustering
from ci_plugins.models.features import TANGLED, indicators
from ci_plugins.models.grids import Grids, index_depth, is_clear_gain, project_out, refine
from ci_plugins.models.shapes import Shape, label_bins
from ci_plugins.numerics.compiled import Kernel
from ci_plugins.numerics.groups import group_sums
from ci_plugins.numerics.projector import trusted_basis
from ci_plugins.table import Column

_ROWS_PER_GROUP = 40  # with so many, the labels' every combination gets its own mean
_CLUSTERS_PER_CELL = 8  # of the groups and grids on conditions that vary mostly between clusters
_SPLINES = (0, 4, 4, 4, 3, 2)  # for each of so many numbers, beside its line and its square. The grids do the rest
_MOST_PRODUCTS = 300
_MOST_RICH = 250
MOST_CELLS = 80_000_000  # features times rows
_MOST_LEVELS_IN_PRODUCTS = 6
_LEAST_TO_SHARE_A_PASS = 4  # rows, below which a matrix product is the slower
_FREE_SHARE = 0.01  # curves that spend less of the rows than this cost no power, and always stay
_HINT_OF_CURVES = 0.7  # otherwise they stay if their gain's normal score is past this


class Number(NamedTuple):
    """A condition's values, standardised, and its shape."""

    raw: np.ndarray
    shape: Shape


class Fit(NamedTuple):
    residuals: np.ndarray
    leverage: np.ndarray
    n_used: int  # rows of the basis
    roughness: float = 0.0  # the variance that the grids took out, over what is left


class Smoother:
    """One that `is_rich` has many more curves, for when the grids show that the usual ones fall short.

    `lines` are further features, which get no curves.
    """

    def __init__(
        self,
        labels: Sequence[Column],
        numbers: Sequence[Number],
        n_rows: int,
        is_rich: bool = False,
        rows_per_feature: int = 6,
        lines: Sequence[np.ndarray] = (),
        clustering: Clustering | None = None,
    ) -> None:
        self.labels, self.numbers, self.n_rows, self.clustering = labels, numbers, n_rows, clustering
        self._coarse_room = 0.0 if clustering is None else clustering.n_clusters / _CLUSTERS_PER_CELL
        has_coarse_labels = clustering is not None and any(place < len(labels) for place in clustering.places)
        most_groups = min(n_rows / _ROWS_PER_GROUP, self._coarse_room if has_coarse_labels else n_rows)
        self.groups, self.group_shares, ungrouped = _groups(labels, n_rows, most_groups)
        self._has_all_labels = not ungrouped
        self._has_index = len(labels) + len(numbers) > 1 and not lines  # a grid along the fit would bend them
        small = [label for label in labels if len(label.levels) <= _MOST_LEVELS_IN_PRODUCTS]
        # A skewed number keeps its own line too: normal scores lose a small difference between two columns.
        linear = [*lines, *(number.raw for number in numbers if number.shape.is_skewed)]
        linear += [row for label in ungrouped for row in indicators(label.codes, len(label.levels))[1:]]
        factors = [number.shape.smooth for number in numbers]
        factors += [row for label in small for row in indicators(label.codes, len(label.levels))[1:]]
        self._factors = factors
        n_linear = len(linear) + len(numbers)
        room = min(n_rows // rows_per_feature - len(self.group_shares), MOST_CELLS // n_rows) - n_linear
        products, n_splines = _curves(len(numbers), len(factors), min(room, 1000))
        knots = np.array([(number.shape.low, number.shape.high) for number in numbers]).reshape(-1, 2)
        rows = np.array(linear + factors).reshape(-1, n_rows)
        features = _features(rows, len(linear), knots, products, n_splines, self.groups, self.group_shares)
        if is_rich and (room := min(room, _MOST_RICH) - len(features) + n_linear) > 0:
            further = np.array(list(islice(_further_curves(labels, numbers, n_rows), room))).reshape(-1, n_rows)
            for row in further:
                project_out(row, features[:0], self.groups, self.group_shares)
            features = np.concatenate([features, further])
        self.basis, self.n_linear, least_share = trusted_basis(features, n_linear)
        self.is_tangled = len(numbers) > 0 and least_share < TANGLED**2
        self._leverages: dict[int, np.ndarray] = {}
        self.nbytes = n_rows * (8 * len(self.basis) + 24 + 4 * min(len(labels) + len(numbers), 6) ** 2)

    def fit(self, observed: np.ndarray, refines: bool = True, keeps_curves: bool = False) -> Fit:
        """Of responses that are each about 1 in size, or are indicators."""
        linear, curved, is_worth_it = _smooth_fit(observed, self.basis, self.n_linear, self.groups, self.group_shares)
        residuals, n_used = (curved, len(self.basis)) if is_worth_it or keeps_curves else (linear, self.n_linear)
        if n_used not in self._leverages:
            self._leverages[n_used] = _leverage(self.basis[:n_used], self.groups, self.group_shares)
        leverage = self._leverages[n_used]
        if refines and (self.numbers or not self._has_all_labels):
            depth = index_depth(self.n_rows) if self._has_index else 0
            smooth = (self.basis[:n_used], self.groups, self.group_shares)
            between = np.array([self.design_effect(row) for row in residuals]), self._coarse_room
            leverage, roughness = refine(residuals, observed, linear, smooth, self._grids, depth, between, leverage)
            return Fit(residuals, leverage, n_used, roughness)
        return Fit(residuals, leverage, n_used)

    def unfitted_squares(self, rows: np.ndarray) -> np.ndarray:
        """Each row's residual sum of squares on the whole smooth part, at half the cost of a fit."""
        fitted = group_sums(rows, self.groups) ** 2 @ self.group_shares + np.sum((rows @ self.basis.T) ** 2, axis=1)
        return np.einsum("ij,ij->i", rows, rows) - fitted

    def design_effect(self, residuals: np.ndarray) -> float:
        """How many times as much a sum over whole clusters varies as one over independent rows."""
        if self.clustering is None:
            return 1.0
        sums = np.bincount(self.clustering.clusters, residuals)
        return max(float(sums @ sums / (residuals @ residuals + 1e-300)), 1.0)

    @cached_property
    def modifiers(self) -> np.ndarray:
        """Each number, and each level of a label that has few, as rows of mean 0 and length 1."""
        rows = np.array(self._factors).reshape(-1, self.n_rows)
        rows -= rows.mean(axis=1, keepdims=True)
        lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
        return rows[lengths > 0] / lengths[lengths > 0, None]

    @cached_property
    def _grids(self) -> tuple[np.ndarray, ...]:
        of_labels = [label_bins(label) for label in self.labels]
        bins = np.array([own for own, _ in of_labels] + [number.shape.bins for number in self.numbers])
        coarse = self.clustering.places if self.clustering else []
        return tuple(Grids.of(bins, tuple([n_bits for _, n_bits in of_labels]), self._has_all_labels, coarse))


def _further_curves(labels: Sequence[Column], numbers: Sequence[Number], n_rows: int) -> Iterator[np.ndarray]:
    """The likeliest first: cubic products, each level's slope, bends along sums and differences, and higher terms."""
    smooth = [np.clip(number.shape.smooth, -4, 4) for number in numbers]

    def products(degree: int) -> Iterator[np.ndarray]:
        return (np.prod(term, axis=0) for term in combinations_with_replacement(smooth, degree))

    def splines(values: np.ndarray, n_splines: int) -> np.ndarray:
        rows = np.empty((n_splines, n_rows))
        natural_splines(values / (values.std() or 1.0), -2.2, 2.2, rows)
        return rows

    yield from products(3) if len(smooth) <= 8 else ()
    for label, values in product(labels, smooth):
        if len(label.levels) > _MOST_LEVELS_IN_PRODUCTS:
            yield from (values * (label.codes == code) for code in np.flatnonzero(label.level_counts > 2))
    for (one, other), sign in product(combinations(smooth, 2), (-1, 1)):
        yield from splines(one + sign * other, 5)
    for values in smooth:
        yield from splines(values, 11)
    yield from products(4) if len(smooth) <= 4 else ()


def _groups(labels: Sequence[Column], n_rows: int, most: float) -> tuple[np.ndarray, np.ndarray, list[Column]]:
    """Each row's group, 1 over each group's rows, and the labels that the groups leave out."""
    if not labels:
        return np.zeros(n_rows, np.uint32), np.array([1 / n_rows]), []
    largest, *others = sorted(labels, key=lambda label: -len(label.levels))
    cells = np.zeros(n_rows, np.uint32)
    groups, shares = _combined(cells, 1, largest.codes, len(largest.levels))
    left_out = []
    for label in others:
        finer = _combined(groups, len(shares), label.codes, len(label.levels))
        if len(finer[1]) <= max(most, len(shares) + len(label.levels) - 1):
            groups, shares = finer
        else:
            left_out.append(label)
    return groups, shares, left_out


@Kernel
def _combined(groups: np.ndarray, n_groups: int, codes: np.ndarray, n_levels: int) -> tuple[np.ndarray, np.ndarray]:
    number, finer = np.full(n_groups * n_levels, -1, np.int32), np.empty(len(groups), np.uint32)
    shares, n_filled = np.zeros(min(n_groups * n_levels, len(groups))), 0
    for i in range(len(groups)):
        cell = groups[i] * n_levels + codes[i]
        if number[cell] < 0:
            number[cell], n_filled = n_filled, n_filled + 1
        finer[i] = number[cell]
        shares[number[cell]] += 1
    for group in range(n_filled):
        shares[group] = 1 / shares[group]
    return finer, shares[:n_filled]


@lru_cache(maxsize=4096)
def _curves(n_numbers: int, n_factors: int, room: int) -> tuple[np.ndarray, int]:
    """The pairs of factors to multiply, and the splines for each number. Squares get room first, and products last."""
    squares = [(j, j) for j in range(n_numbers)] if n_numbers <= room else []
    n_splines = min(max((room - len(squares)) // max(2 * n_numbers, 1), 0), _SPLINES[min(n_numbers, 5)])
    room = min(room - len(squares) - n_splines * n_numbers, _MOST_PRODUCTS)
    crossed = [(j, k) for j, k in combinations_with_replacement(range(n_factors), 2) if j < min(k, n_numbers)]
    of_numbers = [(j, k) for j, k in crossed if k < n_numbers]
    products = crossed if len(crossed) <= room else of_numbers if len(of_numbers) <= room else []
    return np.array(squares + products, np.int64).reshape(-1, 2), n_splines


@Kernel
def _features(
    rows: np.ndarray,
    first_factor: int,
    knots: np.ndarray,
    products: np.ndarray,
    n_splines: int,
    groups: np.ndarray,
    group_shares: np.ndarray,
) -> np.ndarray:
    """The linear rows, the products and the splines, each less its groups' means. Numbers lead the factors."""
    n_numbers, n_rows = len(knots), rows.shape[1]
    at = first_factor + n_numbers
    features = np.empty((at + len(products) + n_numbers * n_splines, n_rows))
    for k in range(at):
        for i in range(n_rows):
            features[k, i] = rows[k, i]
    for k in range(len(products)):
        one, other, out = rows[first_factor + products[k, 0]], rows[first_factor + products[k, 1]], features[at + k]
        for i in range(n_rows):
            out[i] = one[i] * other[i]
    at += len(products)
    for j in range(n_numbers):
        begin = at + j * n_splines
        natural_splines(rows[first_factor + j], knots[j, 0], knots[j, 1], features[begin : begin + n_splines])
    for k in range(len(features)):
        project_out(features[k], features[:0], groups, group_shares)
    return features


@Kernel
def natural_splines(values: np.ndarray, low: float, high: float, out: np.ndarray) -> None:
    """Fill the rows of `out`. Each one's second derivative is a triangle on three even knots, and 0 beyond."""
    step = max(high - low, 1e-9) / (len(out) + 1)
    for k in range(len(out)):
        middle = low + (k + 1) * step
        for i in range(len(values)):
            distance = abs(values[i] - middle)
            out[k, i] = distance + max(step - distance, 0.0) ** 3 / (3 * step * step)


@Kernel
def _smooth_fit(
    observed: np.ndarray, basis: np.ndarray, n_linear: int, groups: np.ndarray, group_shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray, bool]:
    """The residuals on the linear rows of the basis and on all, and whether the curves are worth their rows."""
    linear, n_rows, gain = observed.copy(), observed.shape[1], 0.0
    _project_all(linear, basis[:n_linear], groups, group_shares)
    curved, n_curves = linear.copy(), len(basis) - n_linear
    _project_all(curved, basis[n_linear:], groups, group_shares[:0])
    if n_curves < _FREE_SHARE * n_rows:
        return linear, curved, True
    for k in range(len(linear)):
        before, after = 1e-300, 0.0
        for i in range(n_rows):
            before += linear[k, i] ** 2
            after += curved[k, i] ** 2
        gain += (1 - after / before) * (n_rows - n_linear - len(group_shares))
    return linear, curved, is_clear_gain(gain, float(n_curves * len(linear)), _HINT_OF_CURVES)


@Kernel.inner
def _project_all(rows: np.ndarray, basis: np.ndarray, groups: np.ndarray, group_shares: np.ndarray) -> None:
    """In place. Many rows share one pass over the basis."""
    n_alone = len(basis) if min(len(rows), len(basis)) < _LEAST_TO_SHARE_A_PASS else 0
    for k in range(len(rows)):
        project_out(rows[k], basis[:n_alone], groups, group_shares)
    if n_alone < len(basis):
        fitted = np.dot(np.dot(rows, basis.T), basis)
        for k in range(len(rows)):
            for i in range(rows.shape[1]):
                rows[k, i] -= fitted[k, i]


@Kernel
def _leverage(basis: np.ndarray, groups: np.ndarray, group_shares: np.ndarray) -> np.ndarray:
    leverage = np.empty(len(groups))
    for i in range(len(groups)):
        leverage[i] = group_shares[groups[i]]
    for k in range(len(basis)):
        for i in range(len(groups)):
            leverage[i] += basis[k, i] * basis[k, i]
    return leverage
