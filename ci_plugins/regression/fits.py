"""The likelihood of one column of a table given others, with each fit started from the next smaller one."""

from functools import partial
from typing import Any

import numpy as np

from ci_plugins.numerics.store import FitStore
from ci_plugins.regression.conditions import Conditions
from ci_plugins.regression.design import distinct_rows
from ci_plugins.regression.families import FAMILIES, Family, Multinomial
from ci_plugins.regression.margins import match_margins
from ci_plugins.regression.model import Regression
from ci_plugins.table import Sample, Table


def likelihood(j: int, given: Conditions) -> Family:
    """The model for column j's type."""
    sample, columns = given.sample, given.sample.table.columns
    target = columns[j]
    rows, weights = sample.rows, sample.weights
    if weights is None:
        rows, weights = distinct_rows([*(columns[k] for k in given.z), target], rows)
    design = given.design(rows, len(weights))
    values = target.codes if target.is_label else target.values
    values = values if rows is None else values[rows]
    if not target.is_label:  # the test does not depend on the unit, and the solver's tolerance does
        counts = sample.column(j).values
        return FAMILIES[target.kind](design, values * counts.mean() / counts.var(), weights)
    n_classes = len(target.levels)
    if sample.gaps or not target.level_counts.all():
        present = np.bincount(values) > 0
        values, n_classes = (np.cumsum(present, dtype=np.int32) - 1)[values], int(present.sum())
    return (FAMILIES[target.kind] if n_classes > 2 else Multinomial)(design, values, weights, n_classes)


def matched_levels(family: Family, given: Conditions) -> int:
    """The levels of the last predictor, where a step of proportional fitting can take it in. Otherwise 0."""
    applies = isinstance(family, Multinomial) and given.z and not given.delicate
    return len(given.sample.table.columns[given.z[-1]].levels) if applies else 0


class Fits:
    """What has been fitted on one table, for all the queries that need it.

    A table whose weights were corrected for missing cells takes the learner's terms from its `origin`.
    """

    def __init__(self, table: Table, origin: Fits | None = None) -> None:
        self.table, self.origin = table, origin
        self.latest: FitStore = FitStore(0)
        # These are as long as the table. Each store has a least size, and room for a few entries on a long one.
        self.bases: FitStore = FitStore(8 << 20)
        self.ends: FitStore = FitStore(max(48 << 20, 200 * table.n_rows))
        self._regressions: FitStore[Regression] = FitStore(64 << 20)

    def regression(self, j: int, given: Conditions) -> Regression:
        """It starts from the fit without its last predictor, so its digits do not depend on what ran before."""
        return self._regressions.get((j, *given.key), lambda: self._fit(j, given))

    def at_hand(self, queries: np.ndarray) -> dict[Any, Regression]:
        """The regressions already made that the rows (x, y, *z) would use, or start from."""
        keys: set[Any] = set()
        for row in queries.tolist():
            sample = Sample(self.table, row)
            for end in range(2, len(row) + 1):
                keys.update((j, *Conditions(sample, tuple(row[2:end])).key) for j in row[:2])
        return {key: fit for key in keys if (fit := self._regressions.peek(key))}

    def adopt(self, fits: dict[Any, Regression]) -> None:
        for key in fits:
            self._regressions.get(key, partial(fits.__getitem__, key))

    def _fit(self, j: int, given: Conditions) -> Regression:
        family = likelihood(j, given)
        if not given.z:
            return Regression.of(family, family.marginal())
        start = family.padded(self.regression(j, given.without_last()).coefficients)
        if n_levels := matched_levels(family, given):
            start = match_margins(family, start, n_levels).coefficients
        return Regression.of(family, start)
