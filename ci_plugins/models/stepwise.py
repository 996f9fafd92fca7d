"""Curves and products for a fit on many columns, each taken where it clearly explains some response.

The tests' smoother takes its curves all together, which suits a few conditions. An adjustment set may hold
hundreds. A term that either the cause or the outcome needs goes into both models (Belloni, Chernozhukov and
Hansen, 2014), so one that is left out is faint in both, and its bias is their product.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from ci_plugins.models.features import response_rows
from ci_plugins.models.regression import Regression
from ci_plugins.models.shapes import Shape
from ci_plugins.models.smoother import natural_splines
from ci_plugins.models.steps import best_cuts
from ci_plugins.numerics.groups import group_sums
from ci_plugins.numerics.projector import Projector, trusted_basis
from ci_plugins.table import Column

_SPLINES = ((3, 0), (7, 300), (15, 3000))  # nested sets of splines, each with the rows that it needs
_BLOCKS = np.array([1, 2, 4, 8, 17])  # a number's leading curves that may enter together
_LEAST_ROWS_IN_PRODUCTS = 10  # of a level
_MOST_SQUARES = 40  # that are tried in products
_PLACES_OF_A_STEP = 300  # a wide margin for the search over thresholds
_LEFT_OF_A_STEP = 0.3  # of its variance, about, once the line is fitted
_LEAST_SHARE_OF_A_STEP = 0.03  # of the rows, on each side
_MOST_FACTORS = 400
_FALSE_TERMS = 0.2  # the number that chance may let in, in each round
_MOST_PVALUE = 0.02
_N_CHECKED = 8  # candidates in a round
_MOST_ROUNDS = 6
_ROWS_PER_FEATURE = 5
_PRECISION = 0.1  # of a logit's standardised coefficients: enough to keep a separated fit finite


class Terms(NamedTuple):
    """One column's features, each of mean 0 and variance 1."""

    linear: np.ndarray
    factors: np.ndarray  # of products
    curves: np.ndarray  # orthogonal, the smoothest first
    order: np.ndarray | None = None  # of a number's rows

    @classmethod
    def of(cls, column: Column, bends: bool = True) -> Terms:
        rows, n_rows = response_rows(column), len(column)
        varies = np.ptp(rows, axis=1) > 0
        linear = standardised(rows[varies])
        if not (bends and len(linear)):
            return cls(linear, linear[:0], linear[:0])
        if column.is_label:
            return cls(linear, linear[column.level_counts[1:][varies] >= _LEAST_ROWS_IN_PRODUCTS], linear[:0])
        shape = Shape.of(column.encoded)
        factors = np.vstack([linear, shape.smooth]) if shape.is_skewed else linear
        splines = [_splines(shape.smooth, shape.low, shape.high, n) for n, least in _SPLINES if n_rows >= least]
        basis = trusted_basis(np.vstack([np.ones(n_rows), factors, shape.smooth**2, *splines]))[0]
        return cls(linear, factors, basis[2:] * np.sqrt(n_rows), np.argsort(linear[0]))

    def times(self, row: np.ndarray) -> Terms:
        return Terms(standardised(self.linear * row), self.linear[:0], self.linear[:0])


def standardised(rows: np.ndarray) -> np.ndarray:
    rows = rows - rows.mean(axis=1, keepdims=True)
    return rows / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows) / rows.shape[1]), 1e-150)[:, None]


def linear_features(terms: Sequence[Terms], n_rows: int) -> np.ndarray:
    return np.vstack([np.ones(n_rows), *(own.linear for own in terms)])


class Stepwise:
    """Features, with their span under the rows' `weights`. A row of weight 0 takes no part, but is predicted."""

    def __init__(self, terms: Sequence[Terms], weights: np.ndarray, clusters: np.ndarray | None) -> None:
        self.terms, self.weights, self.clusters = terms, weights, clusters
        self.features = linear_features(terms, len(weights))
        self.span = Projector.of(self.features[:1], weights).extended(self.features[1:])
        self.n_linear, self.n_rows = len(self.features), int(np.count_nonzero(weights))
        self._logit: Regression | None = None

    def chances(self, flags: np.ndarray) -> np.ndarray:
        """Of a flag, by a logit on the present features."""
        if self._logit is None or self._logit.coefficients.size < len(self.features):
            start = np.zeros(len(self.features))
            if self._logit is not None:
                start[: self._logit.coefficients.size] = self._logit.coefficients
            precision = np.append(1e-6, np.full(len(start) - 1, self._precision(flags)))
            weights = (
                self.weights * self.weights.sum() / (self.weights @ self.weights)
            )  # they sum to the effective rows
            self._logit = Regression.ridge(self.features, flags, 2, precision, weights, start)
        return self._logit(self.features)[1]

    def _precision(self, flags: np.ndarray) -> float:
        """Under ten rows of the rarer kind for each feature, a logit would separate them by chance, and is shrunk."""
        n_flagged, width = np.count_nonzero(flags * self.weights), len(self.features) - 1
        return max(width / 4 - min(n_flagged, self.n_rows - n_flagged) / 40, _PRECISION)

    def grow(self, cause: np.ndarray, is_flag: bool, outcome: np.ndarray | None = None) -> None:
        """Add what explains the `cause`, or the `outcome` beside it."""
        if not any(len(own.factors) for own in self.terms):
            return
        factors = np.vstack([own.factors for own in self.terms])[:_MOST_FACTORS]
        of_cause = cause - self.chances(cause) if is_flag else cause
        responses = np.array([of_cause] if outcome is None else [of_cause, cause, outcome])
        left = self.span.residuals(responses)
        fitted = responses - left
        if is_flag:
            fitted[0] = np.log(np.clip(cause - of_cause, 1e-9, 1) / np.clip(1 - cause + of_cause, 1e-9, 1))
        has_index = len(self.terms) > 1 and self.n_linear * 10 <= self.n_rows
        indices = standardised(fitted[::2]) if has_index else fitted[:0]
        along = [standardised(_splines(index, -2.2, 2.2, 5)) for index in indices]
        for _ in range(_MOST_ROUNDS):
            n_before = len(self.features)
            candidates, n_tried = self._screened(self._scores(left), factors, along)
            for block in candidates:
                if self.take(block, self._scores(left), n_tried):
                    left = self.span.residuals(left)
            if len(self.features) == n_before:
                return

    def take(self, block: np.ndarray, scores: np.ndarray, n_tried: int) -> bool:
        """Add a block if there is room, and it clearly explains some row of `scores`: residuals times weights."""
        if (self.span.rank + len(block)) * _ROWS_PER_FEATURE > self.n_rows + _ROWS_PER_FEATURE * self.n_linear / 2:
            return False
        wider = self.span.extended(block)
        added = wider.basis[self.span.rank :]
        variances = np.array([np.sum(group_sums(added * own, self.clusters) ** 2, axis=1) for own in scores])
        statistic = np.sum((scores @ added.T) ** 2 / (variances + 1e-300), axis=1).max()
        if is_taken := len(added) > 0 and chdtrc(len(added), statistic) < _bar(n_tried):
            self.features, self.span = np.vstack([self.features, block]), wider
        return bool(is_taken)

    def _scores(self, left: np.ndarray) -> np.ndarray:
        if len(left) == 1:
            return left * self.weights
        weighted = left[1] * self.weights
        slope = weighted @ left[2] / (weighted @ left[1] + 1e-300)
        return np.array([left[0], left[2] - slope * left[1]]) * self.weights

    def _screened(
        self, scores: np.ndarray, factors: np.ndarray, along: list[np.ndarray]
    ) -> tuple[Iterator[np.ndarray], int]:
        """The likeliest blocks, by their products with the scores alone, and the number that were looked at."""
        curved = [own.curves for own in self.terms if len(own.curves)]
        blocks = [*along, *([np.array([own[0] for own in curved])] if len(curved) > 2 else [])]
        pvalues = [chdtrc(len(block), _squares(scores, block).sum(axis=1).max()) for block in blocks]
        for own in curved:
            sizes = np.minimum(_BLOCKS, len(own))
            totals = np.cumsum(_squares(scores, own), axis=1)[:, sizes - 1].max(axis=0)
            size = sizes[np.argmax(totals - 3 * sizes)]
            blocks.append(own[:size])
            pvalues.append(chdtrc(sizes, totals).min())
        steps = [_step(own, scores[-1]) for own in self.terms if own.order is not None]
        for statistic, row in sorted(steps, key=lambda step: -round(step[0], 6))[:2]:
            blocks.append(standardised(row[None]))
            pvalues.append(_PLACES_OF_A_STEP * chdtrc(1, statistic / _LEFT_OF_A_STEP))
        squares = [own[:1] for own in curved[:_MOST_SQUARES]]
        partners = np.vstack([factors, *squares, self.features[self.n_linear :][-20:]])
        of_products = np.max([_squares(partners * own, factors) for own in scores], axis=0)
        of_products[: len(factors)] = np.triu(of_products[: len(factors)], 1)
        best = np.argsort(-of_products.ravel().round(6), kind="stable")[:_N_CHECKED]
        for j, k in zip(*np.unravel_index(best, of_products.shape)):
            blocks.append(standardised(partners[[j]] * factors[k]))
            pvalues.append(chdtrc(1, of_products[j, k]))
        n_tried = 3 * len(curved) + len(along) + of_products.size // 2 + 1
        order = np.argsort(pvalues, kind="stable")[:_N_CHECKED]
        return (blocks[k] for k in order if pvalues[k] < 3 * _bar(n_tried)), n_tried


def _step(terms: Terms, scores: np.ndarray) -> tuple[float, np.ndarray]:
    """The threshold in a number that best splits the scores, with its squared z-score."""
    assert terms.order is not None
    least_rows, ones = int(_LEAST_SHARE_OF_A_STEP * len(scores)) + 1, np.ones((1, len(scores)))
    statistic, cut = best_cuts(terms.linear, terms.order[None], ones, scores, least_rows, len(scores))
    return statistic.item(), 1.0 * (terms.linear[0] > cut.item())


def _bar(n_tried: int) -> float:
    return min(_FALSE_TERMS / n_tried, _MOST_PVALUE)


def _squares(scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The squared z-score of each score's sum of products with each row."""
    return (scores @ rows.T) ** 2 / ((scores * scores) @ (rows * rows).T + 1e-300)


def _splines(values: np.ndarray, low: float, high: float, n_splines: int) -> np.ndarray:
    rows = np.empty((n_splines, len(values)))
    natural_splines(np.ascontiguousarray(values), low, high, rows)
    return rows
