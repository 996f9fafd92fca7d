"""The source and the target side by side, and what one query needs from them."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ci_plugins.errors import DataError, listing
from ci_plugins.independence.shift.weights import Weights, check_weights, effective_size, find_weights
from ci_plugins.models.ridge import indicators
from ci_plugins.models.smoother import Smoother, quadratic_features
from ci_plugins.numerics.store import FitStore
from ci_plugins.table import Table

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
        complete = self.both.complete_rows(self.shared)
        complete = np.arange(self.both.n_rows) if complete is None else complete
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
        shared = [self.both.columns[j] for j in self.shared]
        return find_weights(self.given_weights, shared, self.source, self.target, self.seed)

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


class Sample:
    """One query's rows. Y is missing from the target. If X and Z are not, the query is `anchored` there."""

    def __init__(self, populations: Populations, x: int, y: int, z: tuple[int, ...], gaps: tuple[int, ...]) -> None:
        self.populations, self.both = populations, populations.both
        self.x, self.y, self.z, self.gaps = x, y, z, gaps
        kept = np.ones(len(populations.source), dtype=bool)
        for j in gaps:
            kept &= ~np.isnan(self.both.columns[j].values[populations.source])
        self.source, self.target = populations.source[kept], populations.target
        weights = populations.weights.values[kept]
        self.weights = weights / weights.mean() if weights.any() else weights
        self.anchored = {x, *z} <= set(populations.shared)

    def responses(self, j: int, rows: np.ndarray) -> np.ndarray:
        """A number, or the indicators of a label's levels but the first."""
        column = self.both.columns[j]
        return indicators(column.codes[rows], len(column.levels))[1:] if column.is_label else column.encoded[None, rows]

    @cached_property
    def z_features(self) -> tuple[np.ndarray, np.ndarray]:
        """On the rows that stand for the target, and on the source's."""
        standing = self.target if self.anchored else self.source
        size = len(standing) if self.anchored else effective_size(self.weights)
        columns = [self.both.columns[j] for j in self.z]
        features, _ = quadratic_features(
            columns, np.concatenate([standing, self.source]), int(size / _ROWS_PER_FEATURE)
        )
        return features[:, : len(standing)], features[:, len(standing) :]

    @cached_property
    def on_z(self) -> Smoother:
        """Regressions on Z in the target population: on its own rows, or else on the weighted source."""
        return self.populations.store.get(
            ("z", self.z, self.anchored, self.gaps),
            lambda: Smoother.of(*self.z_features, 1.0 if self.anchored else self.weights),
        )

    def on_shared(self, responses: np.ndarray) -> Smoother:
        """Regression on all shared columns in the source, linear or quadratic, whichever predicts better."""

        def both_kinds() -> tuple[Smoother, ...]:
            shared, n_source = [self.both.columns[j] for j in self.populations.shared], len(self.source)
            features, n_linear = quadratic_features(
                shared, np.append(self.source, self.target), n_source // _ROWS_PER_FEATURE
            )
            widths = sorted({n_linear, len(features)})
            return tuple(Smoother.of(features[:width, :n_source], features[:width, n_source:]) for width in widths)

        kinds = self.populations.store.get(("shared", self.gaps), both_kinds)
        return min(kinds, key=lambda smoother: np.sum(smoother.held_out_residuals(responses) ** 2))
