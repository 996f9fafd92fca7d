"""The source and the target side by side, and what one query needs from them."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ci_plugins.errors import DataError, listing
from ci_plugins.independence.shift.weights import Weights, check_weights, find_weights
from ci_plugins.inference.covariance import row_products
from ci_plugins.learner.fit import Fit
from ci_plugins.learner.inputs import Input
from ci_plugins.learner.selection import learned
from ci_plugins.numerics.extrapolation import Extrapolation
from ci_plugins.numerics.groups import effective_size
from ci_plugins.numerics.store import FitStore
from ci_plugins.regression.balance import balance
from ci_plugins.regression.features import response_rows
from ci_plugins.table import Column, Positions, Sample, Table

_LEAST_ROWS = 10
_ROWS_PER_PRODUCT = 30


class Populations:
    """`both` holds the source's rows and then the target's. Only rows complete in the shared columns count."""

    def __init__(self, source: Table, target: Table, weights: Any, seed: int) -> None:
        self.shared = [j for j in source.content_order if len(target.columns[j].present)]
        for own, other in ((source.columns[j], target.columns[j]) for j in self.shared):
            counts = np.append(own.level_counts, np.zeros(len(other.levels) - len(own.levels))) if own.is_label else ()
            if unseen := [level for level, n, m in zip(other.levels, counts, other.level_counts) if m and not n]:
                raise DataError(
                    f"Column {own.name!r} has the level {listing(unseen)} only in the target, so no source row can "
                    "stand for it. Merge it with another level, drop those rows, or declare the column 'continuous'."
                )
        self.both = source.stacked(target)
        self.sample = Sample(self.both, self.shared)
        complete = self.sample.row_numbers
        self.source, self.target = np.split(complete, [np.searchsorted(complete, source.n_rows)])
        if min(len(self.source), len(self.target)) < _LEAST_ROWS:
            raise DataError(
                f"Only {len(self.source)} source rows and {len(self.target)} target rows are complete in the shared "
                f"columns, and each needs {_LEAST_ROWS}. Drop the emptiest columns from the target."
            )
        self.given_weights = check_weights(weights, source.n_rows)
        self.seed = seed
        self.store: FitStore = FitStore(least=2)

    @cached_property
    def weights(self) -> Weights:
        return find_weights(self.given_weights, self.sample, self.shared, self.source, self.seed)

    def balance(self) -> pd.DataFrame:
        before = np.zeros((2, self.both.n_rows))
        for side, rows in enumerate((self.source, self.target)):
            before[side, rows] = Sample(self.both).weights_or_ones[rows]
        after = before.copy()
        after[0, self.source] = self.weights.values
        found = balance((self.both.columns[j] for j in sorted(self.shared)), before, after)
        found = found.rename(columns={"first": "source", "first_weighted": "weighted", "second": "target"})
        return found[["column", "level", "source", "weighted", "target", "gap_before", "gap_after"]]


class ShiftQuery:
    """One query's rows. Y is missing from the target. If X and Z are not, the query is `anchored` there."""

    def __init__(self, populations: Populations, x: int, y: int, z: Positions, in_source: Sample) -> None:
        self.populations, self.both = populations, populations.both
        self.x, self.y, self.z, self.gaps = x, y, z, in_source.gaps
        kept = slice(None) if in_source.rows is None else np.isin(populations.source, in_source.rows)
        self.source, self.target = populations.source[kept], populations.target
        weights = populations.weights.values[kept]
        self.weights = weights / weights.mean() if weights.any() else weights
        self.anchored = {x, *z} <= set(populations.shared)

    def sampled(self, rows: np.ndarray) -> np.ndarray | None:
        """The sampling weights of the source's rows or the target's, with mean 1."""
        weights = self.both.sampling.weights
        return None if weights is None else weights[rows] / weights[rows].mean()

    @property
    def standing(self) -> np.ndarray:
        """The rows that stand for the target: its own, or else the weighted source's."""
        return self.target if self.anchored else self.source

    @property
    def n_standing(self) -> float:
        return len(self.target) if self.anchored else effective_size(self.weights)

    def responses(self, j: int) -> tuple[np.ndarray, np.ndarray]:
        """A number, or a label's indicators, on the source's rows and, if it has the column, on the target's."""
        rows = np.append(self.source, self.target) if j in self.populations.shared else self.source
        values = response_rows(self._column(j, rows))
        return values[:, : len(self.source)], values[:, len(self.source) :]

    @cached_property
    def on_z(self) -> Extrapolation:
        """Regressions on Z in the target population, fitted on the standing rows and carried to the source's."""
        (x, x_target), (y, _) = self.responses(self.x), self.responses(self.y)
        if not self.anchored:
            return self._regression(self.z, self.source, self.source, self.weights, [x, y])
        ends = [x_target, self.y_on_shared.predictions(y)]
        return self._regression(self.z, self.target, self.source, self.sampled(self.target), ends)

    @property
    def y_on_shared(self) -> Extrapolation:
        """The same for all queries on Y."""
        return self.populations.store.get((self.y, self.gaps), lambda: self.on_shared(self.responses(self.y)[0]))

    def on_shared(self, *ends: np.ndarray) -> Extrapolation:
        """Regression on all shared columns in the source. No curve is free there, since it must reach the target."""
        shared, weights = self.populations.shared, self.sampled(self.source)
        return self._regression(shared, self.source, self.target, weights, ends, most_units=0)

    def products_on_shared(self, x: np.ndarray, y: np.ndarray) -> Extrapolation:
        """The mean of a product is the product of the means, plus a covariance that is as a rule far smoother.

        That is taken as linear: a product has long tails, and terms chosen on it hide the errors of a few rows.
        """
        base, (first, second) = self.on_shared(), map(self.on_shared, (x, y))
        if len(x) * len(y) * _ROWS_PER_PRODUCT > len(self.source):
            return base
        fitted = row_products(x - first.projector.residuals(x), y - second.projector.residuals(y))
        others = row_products(first.predictions(x), second.predictions(y))
        return Extrapolation(np.vstack([base.fitted, fitted]), np.vstack([base.others, others]), base.projector.weights)

    def _regression(
        self,
        positions: Sequence[int],
        rows: np.ndarray,
        others: np.ndarray,
        weights: np.ndarray | None,
        ends: Sequence[np.ndarray],
        most_units: float = math.inf,
    ) -> Extrapolation:
        both, clusters = np.union1d(rows, others), self.both.sampling.clusters
        clusters = None if clusters is None else clusters[rows]
        columns = [self._column(j, both) for j in positions]
        cells = np.reshape([own.encoded for own in columns], (len(columns), len(both)))
        fitted, further = (cells[:, np.searchsorted(both, own)] for own in (rows, others))
        inputs = [Input(own, column.kind, clusters) for own, column in zip(fitted, columns)]
        start = Fit.start(inputs, len(rows), weights, clusters, most_units)
        fit = learned(start, ends) if ends else start
        return Extrapolation(design := fit.design(), design if others is rows else fit.design(further), weights)

    def _column(self, j: int, rows: np.ndarray) -> Column:
        """On rising `rows`. If it has no others, what it has worked out before still serves."""
        column = self.both.columns[j]
        return column if len(rows) == len(column) else column.take(rows)
