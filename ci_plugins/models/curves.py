"""Curves for a fit that must predict other rows: those of a stream, or of another population.

They come in tiers, and a fit climbs a tier only where that clearly gains. So its bias keeps shrinking
as the rows grow, and linear data pay next to nothing.
"""

from collections.abc import Sequence
from itertools import combinations, combinations_with_replacement, islice

import numpy as np
from scipy.interpolate import BSpline

from ci_plugins.models.features import Features, design_matrix
from ci_plugins.models.grids import is_clear_gain
from ci_plugins.numerics.projector import trusted_basis
from ci_plugins.table import Column

# The knots for each number, the highest degree of a product, and the most products. The first tier
# above the linear one has only the splines along an index.
_TIERS = ((0, 0, 0), (0, 0, 0), (0, 2, 200), (4, 2, 200), (7, 3, 200), (13, 5, 200), (25, 7, 200))
QUADRATIC_TIER = 2
PAIRS_TIER = 4  # from here on, splines may also run along each sum and difference of two numbers
_MOST_PAIRED = 4
_LEAST_INDEX_KNOTS = 6
TOP_TIER = len(_TIERS) - 1
_ROWS_PER_FEATURE = 4
_MOST_QUADRATIC_TERMS = 250
_CLIP = 3.5  # standard deviations; higher powers of an outlier would serve that row alone
_CLEAR = 2.8  # as a normal score


class Curves:
    """A step that learns its knots from some rows of standardised features, and adds a tier's curves to any rows.

    `owner` gives the column behind each feature after the intercept. `slopes` add splines along that
    index, for a function of a sum of many columns.
    """

    def __init__(
        self,
        features: np.ndarray,
        owner: Sequence[int],
        tier: int,
        slopes: np.ndarray | None = None,
        with_pairs: bool = True,
    ) -> None:
        (n_knots, degree, most), rows = _TIERS[tier], features[1:]
        self.low, self.high = rows.min(axis=1, keepdims=True), rows.max(axis=1, keepdims=True)
        smooth = np.flatnonzero(((rows > self.low) & (rows < self.high)).any(axis=1)).tolist()
        self.directions = np.eye(len(features))[[1 + j for j in smooth] if n_knots else []]
        if with_pairs and tier >= PAIRS_TIER and len(smooth) <= _MOST_PAIRED:
            pairs = [one + sign * other for one, other in combinations(self.directions, 2) for sign in (-1, 1)]
            self.directions = np.vstack([self.directions, *pairs])
        self.splines = [_spline_basis(values, n_knots) for values in self.directions @ features]
        if slopes is not None and owner:
            self.directions = np.vstack([self.directions, slopes])
            self.splines.append(_spline_basis(slopes @ features, max(n_knots, _LEAST_INDEX_KNOTS)))
        self.products = [(j, j) for j in smooth if degree] + _interactions(owner, smooth, degree, most)
        self.width = len(features) + len(self.products) + sum(spline.c.shape[1] for spline in self.splines)

    def fits(self, n_rows: float) -> bool:
        return self.width * _ROWS_PER_FEATURE <= n_rows

    def __call__(self, features: np.ndarray) -> np.ndarray:
        expanded, at = np.empty((self.width, features.shape[1])), len(features)
        expanded[:at] = features
        clipped = np.minimum(np.maximum(features[1:], -_CLIP), _CLIP)
        for term in self.products:
            factors = features[1:] if len(term) == 2 else clipped
            np.multiply(factors[term[0]], factors[term[1]], out=expanded[at])
            for j in term[2:]:
                expanded[at] *= factors[j]
            at += 1
        for spline, values in zip(self.splines, self.directions @ features):
            expanded[at : at + spline.c.shape[1]] = spline(np.clip(values, spline.t[0], spline.t[-1])).T
            at += spline.c.shape[1]
        return expanded


def gains_clearly(present: np.ndarray, further: np.ndarray, residuals: np.ndarray) -> bool:
    """Would the features `further` explain more than chance does of the residuals of a fit on `present`?"""
    basis, n_present, _ = trusted_basis(np.concatenate([present, further]), len(present))
    explained = np.sum((residuals @ basis[n_present:].T) ** 2, axis=1) / (np.sum(residuals**2, axis=1) + 1e-300)
    return is_clear(explained, len(basis) - n_present, residuals.shape[1] - n_present)


def is_clear(explained: np.ndarray, n_added: int, n_spare: float) -> bool:
    """From the share of each response's residual variance that so many added features explain."""
    return n_added > 0 and is_clear_gain(float(n_spare * explained.sum()), float(n_added * len(explained)), _CLEAR)


def _spline_basis(values: np.ndarray, n_knots: int) -> BSpline:
    """Cubic B-splines, with knots halfway between even steps and quantiles: tails get some, and so do crowds."""
    ordered = np.sort(values)
    quantiles = ordered[np.linspace(0, len(values) - 1, n_knots).astype(int)]
    knots = (quantiles + np.linspace(quantiles[0], quantiles[-1], n_knots)) / 2
    if ordered[-1] - ordered[0] > 4 * _CLIP * np.mean(
        np.abs(values - values.mean())
    ):  # even steps would all be in a tail
        knots = np.unique(quantiles)
    knots[-1] += 1e-9
    padded = np.concatenate([knots[:1].repeat(3), knots, knots[-1:].repeat(3)])
    return BSpline.construct_fast(padded, np.eye(len(knots) + 2)[:, 1:].copy(), 3)


def _interactions(owner: Sequence[int], smooth: list[int], highest: int, room: int) -> list[tuple[int, ...]]:
    """A degree enters whole or not at all, but for pairs."""
    found: list[tuple[int, ...]] = []
    for degree in range(2, highest + 1):
        terms = combinations_with_replacement(range(len(owner)), degree)
        added = list(islice((term for term in terms if _is_interaction(term, owner, smooth)), room - len(found) + 1))
        if len(found) + len(added) > room:
            return found or added[:room]
        found += added
    return found


def quadratic_matrix(columns: Sequence[Column], n_rows: int, most: int) -> tuple[np.ndarray, int]:
    """The linear features followed by squares and products, and the number of linear ones.

    Where all products would exceed `most` features only the squares are added, and failing that none.
    """
    features, linear = Features.of(columns), design_matrix(columns, n_rows)
    owner, room = features.owner, min(most - len(linear), _MOST_QUADRATIC_TERMS)
    pairs = [(j, j) for j in np.flatnonzero(features.is_number).tolist()]
    if len(columns) ** 2 <= 3 * room:  # otherwise the products cannot fit, and listing them is slow
        crossed = [(j, k) for j, k in combinations(range(len(owner)), 2) if owner[j] != owner[k]]
        pairs += crossed if len(pairs) + len(crossed) <= room else []
    pairs = pairs if len(pairs) <= room else []
    matrix = np.empty((len(linear) + len(pairs), n_rows))
    matrix[: len(linear)] = linear
    for row, (j, k) in zip(matrix[len(linear) :], pairs):
        np.multiply(linear[1 + j], linear[1 + k], out=row)
    return matrix, len(linear)


def _is_interaction(term: tuple[int, ...], owner: Sequence[int], smooth: list[int]) -> bool:
    """It joins several columns, and takes at most one indicator from each label."""
    labels = [owner[j] for j in term if j not in smooth]
    return len({owner[j] for j in term}) > 1 and len(labels) == len(set(labels))
