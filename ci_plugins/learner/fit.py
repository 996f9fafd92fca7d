"""A least-squares fit on some conditions, and the features that every such fit starts with."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ci_plugins.learner.features import Feature, Known, product
from ci_plugins.learner.inputs import Input, Levels, small_differences
from ci_plugins.learner.span import Span
from ci_plugins.numerics.groups import effective_size, group_sums

type Cells = Sequence[np.ndarray] | np.ndarray  # a row for each input

_UNITS_PER_FREE_FEATURE = 30  # so few cost about 0.01 in power, and need not earn their place
_MOST_DENSE_WORK = 1e9  # of least squares on a table's every level. Past it, a design has only its combinations
_MOST_CURVES, _MOST_FREE_CURVES = 4, 24  # for one number, and for all


@dataclass(frozen=True, eq=False)
class Fit:
    """`numbers` are those among the inputs, and their small differences. `smooth` are the features of no step or hat.

    Each of the `tables` is a parent's factors and some levels, and stands for a slope in each level. The span holds
    only those combinations of its slopes that the responses needed.
    """

    inputs: Sequence[Input]
    numbers: Sequence[Input]
    span: Span
    n_linear: int  # its first features
    clusters: np.ndarray | None
    smooth: Sequence[Feature]
    is_saturated: bool  # every combination of the conditions has its own mean
    is_start: bool = True
    mixes_inputs: bool = True  # an axis may be a sum of them
    tables: tuple[tuple[tuple[Feature, ...], Levels], ...] = ()

    @classmethod
    def start(
        cls,
        inputs: Sequence[Input],
        n_rows: int,
        weights: np.ndarray | None = None,
        clusters: np.ndarray | None = None,
        most_units: float = math.inf,
        crosses: bool = False,
    ) -> Fit:
        """Each label's means, and each number's line with a few curves, as far as they are free.

        `most_units` lowers the rows that count towards that, as for a rare flag. A fit that `crosses` also has a mean
        for each combination of levels, which may be too many for its `design`.
        """
        most_units = min(most_units, n_rows if weights is None else effective_size(weights))
        groups, others = _groups(inputs, n_rows, most_units if crosses else 0)
        numbers = [own for own in others if own.is_number]
        numbers += small_differences([own for own in numbers if not own.is_label])
        smooth: list[Feature] = []
        features: list[Feature] = []
        for own in dict.fromkeys([*others, *numbers]):
            if own.is_label and own.levels is not None:
                features += [own.levels.indicator(code) for code in range(1, own.levels.size)]
            else:  # a skewed number keeps its own line too, which a sum or a ratio of columns may need
                smooth += dict.fromkeys([own.raw, own.line])
        features += smooth
        n_linear, bent = len(features), [own for own in numbers if not own.is_label]
        for own in bent:
            room = min(min(own.n_units, most_units) // _UNITS_PER_FREE_FEATURE, _MOST_FREE_CURVES)
            features += (curves := own.curves(min(int(room) // len(bent), _MOST_CURVES)))
            smooth += curves[:1]
        numbers += [own for own in inputs if own.is_number and own not in others]
        return cls(inputs, numbers, Span.of(groups, features, weights), n_linear, clusters, smooth, not others)

    @property
    def n_rows(self) -> int:
        return len(self.span.groups.codes.values)

    @property
    def nbytes(self) -> int:
        return 8 * self.n_rows * (2 * len(self.span.features) + 4)

    def weighted(self, weights: np.ndarray | None) -> Fit:
        """The same terms under other weights."""
        return replace(self, span=Span.of(self.span.groups, self.span.features, weights))

    def residuals(self, responses: np.ndarray) -> np.ndarray:
        left = self.span.residuals(responses)
        for parent, codes, squares in self._tables:
            left -= parent * (group_sums(left * self.span.weighted(parent), codes) / squares).take(codes, axis=1)
        return left

    @cached_property
    def leverage(self) -> np.ndarray:
        """With clusters, how much of a shift of the row's whole cluster the fit takes up, if that is more."""
        span, basis = self.span, self.span.basis()
        parts = [(np.ones(self.n_rows), span.groups.codes.values, np.maximum(span.totals, 1e-300)), *self._tables]
        own = np.einsum("ij,ij->j", basis, basis) + sum(parent**2 / squares[codes] for parent, codes, squares in parts)
        leverage = np.minimum(span.weighted(own), 1.0)
        if (clusters := self.clusters) is None:
            return leverage
        taken = np.sum(group_sums(span.weighted(basis), clusters) ** 2, axis=0)
        for parent, codes, squares in parts:
            cells, places = np.unique(clusters * len(squares) + codes, return_inverse=True)
            sums = np.bincount(places, span.weighted(parent))
            taken += np.bincount(cells // len(squares), sums**2 / squares[cells % len(squares)])
        shares = taken / np.maximum(np.bincount(clusters, span.weights), 1e-300)
        return np.clip(shares[clusters], leverage, 1.0)

    @cached_property
    def lines(self) -> list[Feature]:
        """Each number, and the commonest levels of each label, standardised."""
        return [line for own in dict.fromkeys([*self.numbers, *self.inputs]) for line in own.lines]

    @cached_property
    def bends(self) -> list[Feature]:
        """The features that a linear model lacks."""
        scores = [own.line for own in self.numbers if own.is_skewed and not own.is_label]
        return [*scores, *self.span.features[self.n_linear :]]

    def curves(self, cells: Cells | None = None) -> np.ndarray:
        """The `bends`: on the fitted rows, or from the inputs' cells on others."""
        known = {} if cells is None else self._known(cells)
        return np.array([own.on(known) if known else own.values for own in self.bends])

    def design(self, cells: Cells | None = None) -> np.ndarray:
        """Rows that span the fit, with 1 first: on the fitted rows, or from the inputs' cells on others."""
        known = {} if cells is None else self._known(cells)
        parts = [self.span.design(known)]
        for factors, levels in (own for own in self.tables if own[1].size ** 2 * self.n_rows <= _MOST_DENSE_WORK):
            codes, *rows = (own.on(known) if known else own.values for own in (levels.codes, *factors))
            parts.append(np.prod(rows, axis=0) * (codes == np.arange(levels.size)[:, None]))
        return np.concatenate(parts)

    def _known(self, cells: Cells) -> Known:
        known = {own.cells: values for own, values in zip(self.inputs, cells)}
        if self.span.groups.size == 1:
            known[self.span.groups.codes] = np.zeros(np.shape(cells)[-1], np.intp)
        return known

    @cached_property
    def _tables(self) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Each one's parent, its codes, and each level's weighted sum of the parent's squares."""
        found = []
        for factors, levels in self.tables:
            parent, codes = product(factors).values if factors else np.ones(self.n_rows), levels.codes.values
            found.append((parent, codes, np.bincount(codes, self.span.weighted(parent**2)) + 1e-9))
        return found


def _groups(inputs: Sequence[Input], n_rows: int, n_units: float) -> tuple[Levels, list[Input]]:
    """The largest label, crossed with whatever else has levels for as long as the means are free. Also the rest."""
    groups, others = Levels(Feature(np.zeros(n_rows, np.intp)), 1), list(inputs)
    for own in sorted(inputs, key=lambda own: (not own.is_label, -own.levels.size if own.levels else 0)):
        if own.levels is None:
            continue
        most = min(n_units, own.n_units) / _UNITS_PER_FREE_FEATURE
        if own.is_label and (n_units or groups.size == 1):  # its indicators would spend as many
            most = max(most, groups.size + own.levels.size - 1)
        if own.levels.size > most:
            continue
        if (finer := groups.crossed(own.levels) if groups.size > 1 else own.levels).size <= most:
            groups, n_units = finer, min(n_units, own.n_units)
            others.remove(own)
    return groups, others
