"""The sign and strength of one column's relation to another, given some further ones.

The strength is a partial correlation, widened to all types: the root mean square of the m largest partial canonical
correlations, where m counts the straight-line terms of the column that has fewer. Between two numbers on a line
that is |r|, between a label and a number the correlation ratio, and between two labels Cramér's V.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.isotonic import isotonic_regression

from ci_plugins.learner.fit import Fit
from ci_plugins.learner.inputs import Input
from ci_plugins.learner.selection import learned
from ci_plugins.numerics.groups import effective_size
from ci_plugins.numerics.projector import Projector
from ci_plugins.regression.features import response_rows
from ci_plugins.table import Column, Kind

_AGAINST = 1.25  # standard errors. One wild cell can make up about 1
_LEAST_SPARE_ROWS = 3
_LEAST_CHI_SQUARE = 4.0  # a slope within two standard errors of zero has no sign
_LEAST_MONOTONE = 0.85  # of a curve's variance: a J keeps its sign, and a lopsided U does not
_LEAST_OWN = 0.4  # of what a column explains, beside its products. A slope that is 0 in half of the rows has 0.5.


class Association(NamedTuple):
    sign: str = ""  # "+", "-", or "" where the relation has none
    strength: float = math.nan


class Variable(NamedTuple):
    """A column's standardised `linear` terms. If it `is_ordered`, there is one, which rises with it."""

    input: Input
    linear: np.ndarray
    is_ordered: bool
    raw: np.ndarray | None = None  # of a skewed number

    @classmethod
    def of(cls, column: Column, clusters: np.ndarray | None) -> Variable:
        """An ordered label enters by its ranks, and a skewed number by its normal scores, which outliers spare."""
        if column.kind.is_unordered and len(column.levels) != 2:
            rows = response_rows(column)
            return cls(Input.of(column, clusters), rows[np.ptp(rows, axis=1) > 0], False)
        if column.kind.is_unordered:
            flag = Input(1.0 * (column.codes == column.levels.index(column.ordered_levels[1])), Kind.BINARY, clusters)
            return cls(flag, flag.raw.values[None][: int(not column.is_constant)], True)
        number = Input(column.encoded, Kind.CONTINUOUS)
        line, raw = number.line.values, column.encoded if number.is_skewed else None
        scores = Input(line, Kind.CONTINUOUS, clusters)
        scores.is_skewed = False
        return cls(scores, line[None][: int(not column.is_constant)], True, raw)


class ParentFit:
    """Least squares of a column on its `parents`, with the learner's terms, each owned by the parents that make it."""

    def __init__(
        self, child: Variable, parents: Sequence[Variable], weights: np.ndarray, clusters: np.ndarray | None
    ) -> None:
        self.child, self.parents, self.weights, self.effective_rows = child, parents, weights, effective_size(weights)
        start = Fit.start([own.input for own in parents], len(weights), weights, clusters)
        fit = learned(replace(start, mixes_inputs=False), [child.linear]) if len(child.linear) else start
        linear = Projector.of(lines := np.vstack([np.ones(len(weights)), *(own.linear for own in parents)]), weights)
        terms, n_units = (
            fit.bends,
            min(self.effective_rows, *(own.n_units for own in fit.inputs)),
        )
        terms = [terms[k] for k in _needed(linear, fit.curves(), child.linear, n_units)]
        self.owners = [(), *((k,) for k, parent in enumerate(parents) for _ in parent.linear)]
        self.owners += [tuple(k for k, own in enumerate(fit.inputs) if own.cells in term.sources()) for term in terms]
        self.features = np.vstack([lines, *(own.values for own in terms)])
        self.span = Projector.of(self.features, weights)
        # On a basis that spans them all, a few coordinates stand for the rows in each parent's own sums.
        self.whole = self.span.extended(child.linear)
        self.short_features, self.short_child = map(self.whole.coefficients, (self.features, child.linear))

    def association(self, k: int) -> Association:
        """Of parent k, given the others. It is blank where nothing is left of either column, or of the rows."""
        parent, is_other = self.parents[k], np.array([k not in owner for owner in self.owners])
        others = Projector.of(self.short_features[is_other])
        of_parent, of_child = others.added_by(self.short_features[~is_other]), others.added_by(self.short_child)
        n_spare = self.effective_rows * (1 - others.rank / np.count_nonzero(self.weights))
        n_shared = min(len(parent.linear), len(of_parent), len(of_child))
        if not n_shared or n_spare < max(len(of_parent), len(of_child)) + _LEAST_SPARE_ROWS:
            return Association()
        correlations = np.linalg.svd(of_parent @ of_child.T, compute_uv=False)
        share = float(np.mean(correlations[:n_shared] ** 2))
        # Each term beyond the first explains 1 / n by chance, which would flatter a label of many levels.
        by_chance = (max(len(of_parent), len(of_child)) - 1) / n_spare
        strength = math.sqrt(np.clip((share - by_chance) / (1 - by_chance), 0, 1))
        has_sign = parent.is_ordered and self.child.is_ordered and n_spare * share >= _LEAST_CHI_SQUARE
        return Association(self._sign(k, others) if has_sign else "", strength)

    def _sign(self, k: int, others: Projector) -> str:
        """That of the parent's own curve, if it runs one way and its products do not outweigh it."""
        coefficients = self.span.coefficients(self.child.linear[0]) @ self.span.transform
        is_own = np.array([owner == (k,) for owner in self.owners])
        fits = np.array([coefficients * is_own, coefficients]) @ self.short_features
        own, whole = others.residuals(fits)
        if own @ own < _LEAST_OWN * (whole @ whole) or self._mean_disagrees(own @ self.whole.basis):
            return ""
        if is_own.sum() == 1:
            return "+" if coefficients[is_own][0] > 0 else "-"
        curve, rows = coefficients[is_own] @ self.features[is_own], np.flatnonzero(self.weights)
        rows = rows[np.argsort(self.parents[k].linear[0, rows])]
        return _direction(curve[rows], self.weights[rows])

    def _mean_disagrees(self, direction: np.ndarray) -> bool:
        """Does a skewed child's mean go against the `direction` in which its ranks rise?"""
        if self.child.raw is None:
            return False
        scores = self.weights * direction
        spread = np.linalg.norm(scores * self.span.residuals(self.child.raw))
        return bool(scores @ self.child.raw < -_AGAINST * spread)


def _needed(linear: Projector, terms: np.ndarray, child: np.ndarray, n_units: float) -> list[int]:
    """The terms that are left by dropping the weakest, while it gains under twice the price that BIC sets.

    A needless term is harmless to a test. Here it would lend its parent strength, or cost it its sign.
    """
    if not len(terms) or not len(child := linear.added_by(child)):
        return []
    rows = np.vstack([linear.residuals(terms), child])
    gram, kept = (rows * linear.weights) @ rows.T, list(range(len(terms)))
    gram += np.diag(1e-8 * gram.diagonal() + 1e-9)
    while kept:
        inverse, across = np.linalg.inv(gram[np.ix_(kept, kept)]), gram[kept, len(terms) :]
        slopes = inverse @ across
        left = (1 + 1e-9) * np.eye(len(child)) - across.T @ slopes  # whole, so the order of the levels does not matter
        gains = n_units * np.sum(slopes * np.linalg.solve(left, slopes.T).T, axis=1) / inverse.diagonal() - len(child)
        if gains.min() > 2 * math.log(n_units):
            break
        del kept[gains.round(4).argmin()]
    return kept


def _direction(curve: np.ndarray, weights: np.ndarray) -> str:
    curve = curve - np.average(curve, weights=weights)
    for sign, rises in (("+", True), ("-", False)):
        monotone = isotonic_regression(curve, sample_weight=weights, increasing=rises)
        if weights @ monotone**2 >= _LEAST_MONOTONE * (weights @ curve**2):
            return sign
    return ""
