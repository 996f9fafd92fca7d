"""The sign and strength of one column's relation to another, given some further ones.

The strength is a partial correlation, widened to all types: the root mean square of the m largest partial canonical
correlations, where m counts the straight-line terms of the column that has fewer. Between two numbers on a line
that is |r|, between a label and a number the correlation ratio, and between two labels Cramér's V.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np
from sklearn.isotonic import isotonic_regression

from ci_plugins.models.grids import BITS
from ci_plugins.models.shapes import Shape
from ci_plugins.models.stepwise import Stepwise, Terms
from ci_plugins.numerics.b_splines import b_splines
from ci_plugins.numerics.groups import group_sums
from ci_plugins.numerics.projector import Projector
from ci_plugins.table import Column, Kind

_CURVE_BLOCKS = (2, 8)  # a number's leading curves that may enter together
_N_KNOTS, _LEAST_FINE_GAIN = 32, 0.05  # for a fast wave, and the share of the residuals that it must explain
_AGAINST = 1.25  # standard errors. One wild cell can make up about 1
_MOST_PRODUCTS = 30  # of two columns
_STRICTNESS = 20  # beside the bar for an adjustment set, where a needless curve is harmless. Here it may cost a sign.
_LEAST_SPARE_ROWS = 3
_LEAST_CHI_SQUARE = 4.0  # a slope within two standard errors of zero has no sign
_LEAST_MONOTONE = 0.85  # of a curve's variance: a J keeps its sign, and a lopsided U does not
_LEAST_OWN = 0.4  # of what a column explains, beside its products. A slope that is 0 in half of the rows has 0.5.


class Association(NamedTuple):
    sign: str = ""  # "+", "-", or "" where the relation has none
    strength: float = math.nan


class Variable(NamedTuple):
    """A column's terms. If it `is_ordered`, its one linear term rises with it."""

    terms: Terms
    is_ordered: bool
    bins: np.ndarray | None = None  # of a number, by rank
    raw: np.ndarray | None = None  # of a skewed number

    @classmethod
    def of(cls, column: Column) -> Variable:
        """An ordered label enters by its ranks, and a skewed number by its normal scores, which outliers spare."""
        if column.kind.is_unordered and len(column.levels) != 2:
            return cls(Terms.of(column), False)
        if column.kind.is_unordered:
            values = 1.0 * (column.codes == column.levels.index(column.ordered_levels[1]))
            terms = Terms.of(Column(column.name, Kind.CONTINUOUS, values), bends=False)
            return cls(terms._replace(factors=terms.linear), True)
        shape = Shape.of(column.encoded)
        terms = Terms.of(Column(column.name, Kind.CONTINUOUS, shape.smooth))
        terms = Terms(terms.linear, terms.linear, terms.curves[: _CURVE_BLOCKS[-1]].copy())
        return cls(terms, True, shape.bins.astype(int) * _N_KNOTS >> BITS, column.encoded if shape.is_skewed else None)

    def fine_curves(self, left: np.ndarray) -> np.ndarray:
        """Splines on many knots, if the residuals `left` still clearly change along this number."""
        line = self.terms.linear
        if self.bins is not None and len(line):
            counts = np.bincount(self.bins)
            gain = np.sum(group_sums(left, self.bins) ** 2 / np.maximum(counts, 1)) / (np.sum(left**2) + 1e-300)
            if gain > _LEAST_FINE_GAIN + 2 * _N_KNOTS / len(self.bins):
                return b_splines(line, _N_KNOTS)
        return line[:0]


class ParentFit:
    """Least squares of a column on its `parents`, with each curve and each product of two that clearly gains."""

    def __init__(
        self, child: Variable, parents: Sequence[Variable], weights: np.ndarray, clusters: np.ndarray | None
    ) -> None:
        self.child, self.parents, self.weights = child, parents, weights
        self.effective_rows = weights.sum() ** 2 / (weights @ weights)
        model = Stepwise([parent.terms for parent in parents], weights, clusters)
        owners = [(), *((k,) for k, parent in enumerate(parents) for _ in parent.terms.linear)]
        left = model.span.residuals(child.terms.linear)
        n_tried = _STRICTNESS * len(left) * len(parents) * (len(_CURVE_BLOCKS) + len(parents))
        # Each of the fine curves is judged by what is left when its turn comes.
        fine = (((k,), parent.fine_curves(left)) for k, parent in enumerate(parents))
        for owner, block in chain(self._further_blocks(), fine) if len(left) else ():
            if len(block) and model.take(block, left * weights, n_tried):
                owners += [owner] * len(block)
                left = model.span.residuals(left)
        self.features, self.span, self.owners = model.features, model.span, owners
        # On a basis that spans them all, a few coordinates stand for the rows in each parent's own sums.
        self.whole = model.span.extended(child.terms.linear)
        self.short_features, self.short_child = map(self.whole.coefficients, (model.features, child.terms.linear))

    def association(self, k: int) -> Association:
        """Of parent k, given the others. It is blank where nothing is left of either column, or of the rows."""
        parent, is_other = self.parents[k], np.array([k not in owner for owner in self.owners])
        others = Projector.of(self.short_features[is_other])
        of_parent, of_child = others.added_by(self.short_features[~is_other]), others.added_by(self.short_child)
        n_spare = self.effective_rows * (1 - others.rank / np.count_nonzero(self.weights))
        n_shared = min(len(parent.terms.linear), len(of_parent), len(of_child))
        if not n_shared or n_spare < max(len(of_parent), len(of_child)) + _LEAST_SPARE_ROWS:
            return Association()
        correlations = np.linalg.svd(of_parent @ of_child.T, compute_uv=False)
        share = float(np.mean(correlations[:n_shared] ** 2))
        # Each term beyond the first explains 1 / n by chance, which would flatter a label of many levels.
        by_chance = (max(len(of_parent), len(of_child)) - 1) / n_spare
        strength = math.sqrt(np.clip((share - by_chance) / (1 - by_chance), 0, 1))
        has_sign = parent.is_ordered and self.child.is_ordered and n_spare * share >= _LEAST_CHI_SQUARE
        return Association(self._sign(k, others) if has_sign else "", strength)

    def _further_blocks(self) -> Iterator[tuple[tuple[int, ...], np.ndarray]]:
        """Each with the parents that it is made of."""
        for size, before in zip(_CURVE_BLOCKS, (-1, *_CURVE_BLOCKS)):
            for k, parent in enumerate(self.parents):
                if len(parent.terms.curves) > before:
                    yield (k,), parent.terms.curves[:size]
        for (j, one), (k, other) in combinations(enumerate(parent.terms.factors for parent in self.parents), 2):
            if len(one) * len(other) <= _MOST_PRODUCTS:
                yield (j, k), (one[:, None] * other).reshape(-1, len(self.weights))

    def _sign(self, k: int, others: Projector) -> str:
        """That of the parent's own curve, if it runs one way and its products do not outweigh it."""
        coefficients = self.span.coefficients(self.child.terms.linear[0]) @ self.span.transform
        is_own = np.array([owner == (k,) for owner in self.owners])
        fits = np.array([coefficients * is_own, coefficients]) @ self.short_features
        own, whole = others.residuals(fits)
        if own @ own < _LEAST_OWN * (whole @ whole) or self._mean_disagrees(own @ self.whole.basis):
            return ""
        if is_own.sum() == 1:
            return "+" if coefficients[is_own][0] > 0 else "-"
        curve, rows = coefficients[is_own] @ self.features[is_own], np.flatnonzero(self.weights)
        rows = rows[np.argsort(self.parents[k].terms.linear[0, rows])]
        return _direction(curve[rows], self.weights[rows])

    def _mean_disagrees(self, direction: np.ndarray) -> bool:
        """Does a skewed child's mean go against the `direction` in which its ranks rise?"""
        if self.child.raw is None:
            return False
        scores = self.weights * direction
        spread = np.linalg.norm(scores * self.span.residuals(self.child.raw))
        return bool(scores @ self.child.raw < -_AGAINST * spread)


def _direction(curve: np.ndarray, weights: np.ndarray) -> str:
    curve = curve - np.average(curve, weights=weights)
    for sign, rises in (("+", True), ("-", False)):
        monotone = isotonic_regression(curve, sample_weight=weights, increasing=rises)
        if weights @ monotone**2 >= _LEAST_MONOTONE * (weights @ curve**2):
            return sign
    return ""
