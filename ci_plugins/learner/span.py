"""Weighted least squares on a mean for each group and some features. The means are swept out, and never built."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.linalg.blas import dtrmm

from ci_plugins.learner.features import Feature, Known
from ci_plugins.learner.inputs import Levels
from ci_plugins.numerics.compiled import Kernel
from ci_plugins.numerics.groups import group_sums
from ci_plugins.numerics.projector import trusted_whitening


@dataclass(frozen=True, eq=False)
class Span:
    """`blocks` hold the `features` less their groups' means, and `whitening` makes orthonormal rows of those.

    Rows of weight 0 take no part, but are predicted.
    """

    groups: Levels
    weights: np.ndarray | None
    totals: np.ndarray  # each group's weight
    features: tuple[Feature, ...]
    blocks: tuple[np.ndarray, ...]
    whitening: np.ndarray

    @classmethod
    def of(cls, groups: Levels, features: Sequence[Feature], weights: np.ndarray | None) -> Span:
        """The features are of a size near 1. One that adds next to nothing to those before it is passed over."""
        totals = np.bincount(groups.codes.values, weights, groups.size).astype(float)
        span = cls(groups, weights, totals, (), (), np.empty((0, 0)))
        if not features:
            return span
        rows = span.swept([own.values for own in features])
        whitening = trusted_whitening(span.weighted(rows) @ rows.T, float(rows.shape[1]))
        return replace(span, features=tuple(features), blocks=(rows,), whitening=whitening)

    @property
    def rank(self) -> int:
        return self.groups.size + len(self.whitening)

    def weighted(self, rows: Any) -> np.ndarray:
        return rows if self.weights is None else rows * self.weights

    def swept(self, rows: np.ndarray | list[np.ndarray]) -> np.ndarray:
        """A copy, less each group's mean."""
        rows = np.array(rows, float)
        if self.groups.size == 1:
            rows -= self._means(rows)
        else:
            _subtract(rows, self._means(rows), self.groups.codes.values)
        return rows

    def overlaps(self, weighted: np.ndarray) -> np.ndarray:
        """The coordinates of some rows on the orthonormal basis."""
        if not self.blocks:
            return np.empty((len(weighted), 0))
        return np.concatenate([weighted @ block.T for block in self.blocks], axis=1) @ self.whitening.T

    def residuals(self, responses: np.ndarray) -> np.ndarray:
        left = self.swept(responses)
        return self.less(left, self.overlaps(self.weighted(left)) @ self.whitening)

    def less(self, rows: np.ndarray, slopes: np.ndarray) -> np.ndarray:
        """In place: take a combination of the swept features from each row."""
        for block in self.blocks:
            rows -= slopes[:, : len(block)] @ block
            slopes = slopes[:, len(block) :]
        return rows

    def extended(
        self, features: Sequence[Feature], swept: np.ndarray, overlaps: np.ndarray, whitening: np.ndarray
    ) -> Span:
        """`whitening` makes orthonormal rows of what the `overlaps` leave of the further features."""
        (rank, width), n_new = self.whitening.shape, len(features)
        whole = np.zeros((rank + n_new, width + n_new))
        whole[:rank, :width], whole[rank:, width:] = self.whitening, whitening
        whole[rank:, :width] = -whitening @ overlaps @ self.whitening
        return Span(self.groups, self.weights, self.totals, (*self.features, *features), (*self.blocks, swept), whole)

    def leading(self, count: int) -> Span:
        """With the first features alone, which must be of the first block."""
        whitening = self.whitening[~self.whitening[:, count:].any(axis=1), :count]
        blocks = (self.blocks[0][:count],) if count else ()
        return Span(self.groups, self.weights, self.totals, self.features[:count], blocks, whitening)

    def basis(self) -> np.ndarray:
        """Orthonormal under the weights, and orthogonal to the groups."""
        if not self.blocks:
            return np.empty((0, len(self.groups.codes.values)))
        whitening = np.zeros(
            (len(self.features),) * 2
        )  # triangular, with a row of 0 for a feature that was passed over
        whitening[np.flatnonzero(self.whitening.any(axis=0))] = self.whitening
        return dtrmm(1.0, whitening.T, np.concatenate(self.blocks).T, side=1, overwrite_b=1).T

    def fitted(self, responses: np.ndarray, values: np.ndarray) -> Feature:
        """The fit of the responses, as a feature. On these rows it has the given `values`."""
        return Feature(values, partial(_predicted, _Coefficients(self, responses)), self.groups.codes, *self.features)

    def design(self, known: Known) -> np.ndarray:
        """The same span as plain rows, of which the first is 1. An empty `known` stands for the fitted rows."""
        codes, *rows = (own.on(known) if known else own.values for own in (self.groups.codes, *self.features))
        return np.vstack([np.ones(len(codes)), codes == np.arange(1, self.groups.size)[:, None], *rows])

    def _means(self, rows: np.ndarray) -> np.ndarray:
        if self.groups.size == 1:
            return (rows.sum(axis=1) if self.weights is None else rows @ self.weights)[:, None] / self.totals
        return group_sums(self.weighted(rows), self.groups.codes.values) / np.maximum(self.totals, 1e-300)


@dataclass(eq=False)
class _Coefficients:
    """Worked out only when other rows are to be predicted."""

    span: Span
    responses: np.ndarray

    @cached_property
    def slopes(self) -> np.ndarray:
        span = self.span
        return span.overlaps(span.weighted(span.swept(np.atleast_2d(self.responses)))) @ span.whitening

    @cached_property
    def intercepts(self) -> np.ndarray:
        """For each group. Their mean serves one that is new, or has no weight."""
        span, left = self.span, np.atleast_2d(self.responses)
        if span.features:
            left = left - self.slopes @ np.array([own.values for own in span.features])
        means = span._means(left)
        overall = means @ span.totals[:, None] / span.totals.sum()
        return np.hstack([np.where(span.totals > 0, means, overall), overall])


def _predicted(fit: _Coefficients, codes: np.ndarray, *features: np.ndarray) -> np.ndarray:
    values = fit.intercepts.take(codes, axis=1) + (fit.slopes @ np.array(features) if features else 0.0)
    return values if fit.responses.ndim == 2 else values[0]


@Kernel
def _subtract(rows: np.ndarray, means: np.ndarray, groups: np.ndarray) -> None:
    for k in range(len(rows)):
        for i in range(len(groups)):
            rows[k, i] -= means[k, np.uint64(groups[i])]
