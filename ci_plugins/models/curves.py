"""Curves for a fit that must predict other rows: those of a stream, or of another population.

They come in tiers, and a fit climbs a tier only where that clearly gains. So its bias keeps shrinking
as the rows grow, and linear data pay next to nothing.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations, combinations_with_replacement, islice

import numpy as np

from ci_plugins.models.features import Features, design_matrix
from ci_plugins.models.grids import is_clear_gain
from ci_plugins.numerics.b_splines import fill_b_splines, place_knots
from ci_plugins.numerics.compiled import Kernel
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
        (n_knots, degree, most), smooth = _TIERS[tier], tuple(np.flatnonzero(_is_number(features[1:])).tolist())
        self.products = _products(tuple(owner), smooth, degree, most)
        self.directions = _directions(len(features), smooth if n_knots else (), with_pairs and tier >= PAIRS_TIER)
        counts = [n_knots] * len(self.directions)
        if slopes is not None and owner:
            self.directions = np.concatenate([self.directions, slopes[None]])
            counts.append(max(n_knots, _LEAST_INDEX_KNOTS))
        self.counts, self.knots = np.array(counts, np.int64), np.empty((len(counts), max(counts, default=0) + 6))
        place_knots(np.sort(self.directions @ features), self.counts, self.knots)
        self.width = len(features) + len(self.products) + sum(self.counts.tolist()) + len(counts)

    def fits(self, n_rows: float) -> bool:
        return self.width * _ROWS_PER_FEATURE <= n_rows

    def __call__(self, features: np.ndarray) -> np.ndarray:
        expanded = np.zeros((self.width, features.shape[1]))
        expanded[: len(features)] = features
        _fill_products(expanded, len(features), self.products)
        splines = expanded[len(features) + len(self.products) :]
        fill_b_splines(self.directions @ features, self.counts, self.knots, splines)
        return expanded


def has_pairs(features: np.ndarray) -> bool:
    """Would `with_pairs` add anything?"""
    return 2 <= int(_is_number(features[1:]).sum()) <= _MOST_PAIRED


def _is_number(rows: np.ndarray) -> np.ndarray:
    """Does each row have more than two values?"""
    return ((rows > rows.min(axis=1, keepdims=True)) & (rows < rows.max(axis=1, keepdims=True))).any(axis=1)


@lru_cache(maxsize=1024)
def _directions(width: int, smooth: tuple[int, ...], with_pairs: bool) -> np.ndarray:
    own = np.eye(width)[[1 + j for j in smooth]]
    pairs = combinations(own, 2) if with_pairs and len(smooth) <= _MOST_PAIRED else ()
    return np.vstack([own, *(one + sign * other for one, other in pairs for sign in (-1, 1))])


@lru_cache(maxsize=1024)
def _products(owner: tuple[int, ...], smooth: tuple[int, ...], degree: int, most: int) -> np.ndarray:
    """The features to multiply, by their rows, padded with the intercept's."""
    terms = [(j, j) for j in smooth if degree] + _interactions(owner, smooth, degree, most)
    padded = [[1 + j for j in term] + [0] * (degree + 1 - len(term)) for term in terms]
    return np.array(padded, np.int64).reshape(len(terms), degree + 1)


@Kernel
def _fill_products(expanded: np.ndarray, at: int, products: np.ndarray) -> None:
    for k in range(len(products)):
        out, reach = expanded[at + k], _CLIP if products[k, 2] else np.inf
        for i in range(len(out)):
            out[i] = 1.0
        for j in products[k]:
            row = expanded[j]
            for i in range(len(out) if j else 0):
                out[i] *= min(max(row[i], -reach), reach)


def gains_clearly(present: np.ndarray, further: np.ndarray, residuals: np.ndarray, is_uneven: bool = False) -> bool:
    """Would the features `further` explain more than chance does of the residuals of a fit on `present`?

    Where the noise `is_uneven`, as a rare level's is, each feature is judged by the noise in its own rows too.
    """
    basis, n_present, _ = trusted_basis(np.concatenate([present, further]), len(present))
    added, squares = basis[n_present:], residuals**2
    totals = squares.sum(axis=1, keepdims=True) + 1e-300
    totals = np.maximum(totals, squares @ (added * added).T * residuals.shape[1]) if is_uneven else totals
    explained = np.sum((residuals @ added.T) ** 2 / totals, axis=1)
    return is_clear(explained, len(basis) - n_present, residuals.shape[1] - n_present)


def is_clear(explained: np.ndarray, n_added: int, n_spare: float) -> bool:
    """From the share of each response's residual variance that so many added features explain."""
    return n_added > 0 and is_clear_gain(float(n_spare * explained.sum()), float(n_added * len(explained)), _CLEAR)


def _interactions(owner: Sequence[int], smooth: Sequence[int], highest: int, room: int) -> list[tuple[int, ...]]:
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


def _is_interaction(term: tuple[int, ...], owner: Sequence[int], smooth: Sequence[int]) -> bool:
    """It joins several columns, and takes at most one indicator from each label."""
    labels = [owner[j] for j in term if j not in smooth]
    return len({owner[j] for j in term}) > 1 and len(labels) == len(set(labels))
