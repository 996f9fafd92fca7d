"""The source and the target side by side, and what one query needs from them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ci_plugins.errors import DataError, listing
from ci_plugins.independence.shift.weights import Weights, check_weights, effective_size, find_weights
from ci_plugins.models.curves import quadratic_matrix
from ci_plugins.models.features import indicators, response_rows
from ci_plugins.numerics.extrapolation import Extrapolation
from ci_plugins.numerics.store import FitStore
from ci_plugins.table import Column, Positions, Sample, Table

_LEAST_ROWS = 10
_ROWS_PER_FEATURE = 4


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
        self.store: FitStore = FitStore()

    @cached_property
    def weights(self) -> Weights:
        return find_weights(self.given_weights, self.sample, self.shared, self.source, self.seed)

    def balance(self) -> pd.DataFrame:
        rows = []
        for column in (self.both.columns[j] for j in sorted(self.shared)):
            values = indicators(column.codes, len(column.levels)) if column.is_label else column.values[None]
            for level, cells in zip(column.levels or [""], values):
                unit = np.nanmax(np.abs(cells)) or 1.0
                source, target = cells[self.source] / unit, cells[self.target] / unit
                means = source.mean(), np.average(source, weights=self.weights.values), target.mean()
                spread = np.sqrt((source.var() + target.var()) / 2) or 1.0
                rows.append(
                    (column.name, level, *np.multiply(means, unit), *((mean - means[2]) / spread for mean in means[:2]))
                )
        return pd.DataFrame(
            rows, columns=["column", "level", "source", "weighted", "target", "gap_before", "gap_after"]
        )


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
    def z_features(self) -> tuple[np.ndarray, np.ndarray]:
        """On the standing rows, and on the source's."""
        if not self.anchored:
            features, _ = self._quadratic(self.z, self.source, self.n_standing)
            return features, features
        features, _ = self._quadratic(self.z, np.append(self.source, self.target), self.n_standing)
        return features[:, len(self.source) :], features[:, : len(self.source)]

    @cached_property
    def on_z(self) -> Extrapolation:
        """Regressions on Z in the target population, fitted on the standing rows and carried to the source's."""
        return self.populations.store.get(
            ("z", self.z, self.anchored, self.gaps),
            lambda: Extrapolation.of(*self.z_features, None if self.anchored else self.weights),
        )

    def on_shared(self, responses: np.ndarray) -> Extrapolation:
        """Regression on all shared columns in the source, linear or quadratic, whichever predicts better."""

        def both_kinds() -> tuple[Extrapolation, ...]:
            n_source, rows = len(self.source), np.append(self.source, self.target)
            features, n_linear = self._quadratic(self.populations.shared, rows, n_source)
            widths = sorted({n_linear, len(features)})
            return tuple(Extrapolation.of(*np.split(features[:width], [n_source], axis=1)) for width in widths)

        kinds = self.populations.store.get(("shared", self.gaps), both_kinds)
        return min(kinds, key=lambda kind: np.sum(kind.projector.held_out_residuals(responses) ** 2))

    def _quadratic(self, positions: Sequence[int], rows: np.ndarray, n_fitted: float) -> tuple[np.ndarray, int]:
        return quadratic_matrix(
            [self._column(j, rows) for j in positions], len(rows), int(n_fitted / _ROWS_PER_FEATURE)
        )

    def _column(self, j: int, rows: np.ndarray) -> Column:
        """On rising `rows`. If it has no others, what it has worked out before still serves."""
        column = self.both.columns[j]
        return column if len(rows) == len(column) else column.take(rows)
