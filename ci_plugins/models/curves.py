"""Steps that add curves to linear features: splines with products, or plain squares and products."""

from collections.abc import Sequence
from itertools import combinations, combinations_with_replacement, islice

import numpy as np
from scipy.interpolate import BSpline

from ci_plugins.models.features import Features, design_matrix
from ci_plugins.table import Column

_ROWS_PER_FEATURE = 8
_MOST_PRODUCTS = 80
_MOST_QUADRATIC_TERMS = 250
_MOST_KNOTS = 13
_HIGHEST_DEGREE = 5
_CLIP = 3.5  # standard deviations; higher powers of an outlier would serve that row alone


class Splines:
    """Learn the knots from some rows of a design, and expand any rows of it.

    `owner` gives the column behind each feature after the intercept. The design's own features stay,
    so a linear truth is fitted exactly. The expansion grows with the rows, up to a limit.
    """

    def __init__(self, features: np.ndarray, owner: Sequence[int]) -> None:
        n_rows = features.shape[1]
        self.mean, self.sd = features[1:].mean(axis=1, keepdims=True), features[1:].std(axis=1, keepdims=True)
        self.sd[self.sd == 0] = 1.0
        ordered = np.sort(features[1:], axis=1)
        smooth = [j for j, row in enumerate(ordered) if np.count_nonzero(np.diff(row)) > 1]
        budget = n_rows // _ROWS_PER_FEATURE
        n_knots = min(round(2 * n_rows**0.2), _MOST_KNOTS, max(budget // max(2 * len(smooth), 1) - 2, 2))
        self.splines = []
        for j in smooth:
            knots = np.unique(ordered[j, np.linspace(0, n_rows - 1, n_knots).astype(int)])
            padded = np.concatenate([knots[:1].repeat(3), knots, knots[-1:].repeat(3)])
            self.splines.append((j, BSpline.construct_fast(padded, np.eye(len(knots) + 2)[:, 1:].copy(), 3)))
        room = max(min(budget - len(smooth) * (n_knots + 1) - len(features), _MOST_PRODUCTS), 0)
        self.products: list[tuple[int, ...]] = []
        for degree in range(2, _HIGHEST_DEGREE + 1):  # a degree enters whole or not at all, but for pairs
            terms = (
                term
                for term in combinations_with_replacement(range(len(owner)), degree)
                if _is_interaction(term, owner, smooth)
            )
            added = list(islice(terms, room + 1))
            if len(added) > room:
                self.products += added[:room] if degree == 2 else []
                break
            self.products += added
            room -= len(added)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        standard = (features[1:] - self.mean) / self.sd
        clipped = np.clip(standard, -_CLIP, _CLIP)
        splines = [spline(np.clip(features[1 + j], spline.t[0], spline.t[-1])).T for j, spline in self.splines]
        products = np.empty((len(self.products), features.shape[1]))
        for row, term in zip(products, self.products):
            np.prod((standard if len(term) == 2 else clipped)[list(term)], axis=0, out=row)
        return np.concatenate([features, *splines, products])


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
