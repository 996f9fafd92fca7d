"""Regressions of one column of a table on others, each started from the next smaller one."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ci_plugins.models.design import Design, distinct_rows
from ci_plugins.models.families import FAMILIES, Family, Multinomial
from ci_plugins.models.margins import match_margins
from ci_plugins.numerics.newton import maximise
from ci_plugins.numerics.store import FitStore
from ci_plugins.table import Table


class Fitted(NamedTuple):
    coefficients: np.ndarray
    log_likelihood: float
    variance: float  # of a multinomial model: the sum of p (1 - p) over rows and classes


class NestedFits:
    """Fits by response, predictors and rows in use.

    A fit starts from the fit without its last predictor, never from whatever ran before it, so its
    digits do not depend on the order of the queries.
    """

    def __init__(self, table: Table) -> None:
        self.table = table
        self._fits: FitStore[Fitted] = FitStore(64 << 20)
        self._rows: FitStore[np.ndarray | None] = FitStore(64 << 20)

    def family(self, response: int, predictors: tuple[int, ...], gaps: tuple[int, ...]) -> Family:
        """The likelihood on the rows where the columns `gaps` are all present."""
        target = self.table.columns[response]
        columns = [self.table.columns[j] for j in predictors]
        complete = self._rows.get(gaps, lambda: self.table.complete_rows(gaps)) if gaps else None
        rows, weights = distinct_rows([*columns, target], complete)
        design = Design.of(columns, len(weights), rows)
        values = target.codes if target.is_label else target.values
        values = values if rows is None else values[rows]
        if not target.is_label:  # the test does not depend on the unit, and the solver's tolerance does
            return FAMILIES[target.kind](design, values * target.present.mean() / target.present.var(), weights)
        n_classes = len(target.levels)
        if gaps or not target.level_counts.all():
            present = np.bincount(values) > 0
            values, n_classes = (np.cumsum(present, dtype=np.int32) - 1)[values], int(present.sum())
        return FAMILIES[target.kind if n_classes > 2 else "binary"](design, values, weights, n_classes)

    def fit(self, response: int, predictors: tuple[int, ...], gaps: tuple[int, ...]) -> Fitted:
        return self._fits.get((response, predictors, gaps), lambda: self._fit(response, predictors, gaps))

    def at_hand(self, queries: np.ndarray) -> dict[Any, Fitted]:
        """The fits already made that the rows (x, y, *z) would use, or start from."""
        keys: set[Any] = set()
        for row in queries.tolist():
            gaps = self.table.gaps(row)
            keys.update((j, tuple(row[2:end]), gaps) for j in row[:2] for end in range(2, len(row) + 1))
        return {key: fit for key in keys if (fit := self._fits.peek(key))}

    def adopt(self, fits: dict[Any, Fitted]) -> None:
        for key in fits:
            self._fits.get(key, partial(fits.__getitem__, key))

    def _fit(self, response: int, predictors: tuple[int, ...], gaps: tuple[int, ...]) -> Fitted:
        family = self.family(response, predictors, gaps)
        start = (
            family.padded(self.fit(response, predictors[:-1], gaps).coefficients) if predictors else family.marginal()
        )
        if not isinstance(family, Multinomial):
            return Fitted(*maximise(family, start)[:2], 0.0)
        if predictors and (n_levels := len(self.table.columns[predictors[-1]].levels)):
            start = match_margins(family, start, n_levels).coefficients
        coefficients, log_likelihood, information = maximise(family, start)
        intercepts = information[: family.n_classes - 1, : family.n_classes - 1].tolist()
        return Fitted(coefficients, log_likelihood, sum(row[k] + sum(row) for k, row in enumerate(intercepts)))
