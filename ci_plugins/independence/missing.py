"""The correction for cells that are missing at random (Tu et al., 2019).

A query reads its complete rows. If being complete depends on other columns, those rows are a biased sample, in which
independent columns can look dependent. So a dependence is tested again, with each complete row weighted by the
inverse of its chance of being complete.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ci_plugins.errors import listing
from ci_plugins.independence.result import CIResult
from ci_plugins.learner.inputs import Input
from ci_plugins.missing.completeness import Completeness, Support, support, telling_rows
from ci_plugins.missing.imputation import completed
from ci_plugins.numerics.groups import effective_size
from ci_plugins.numerics.store import FitStore
from ci_plugins.table import Finding, Positions, Sample, Table

# A missing row moves a z-score by about 2 over the root of all rows at most. So few such rows bias nothing.
_LEAST_CELLS, _LEAST_CELLS_PER_ROOT = 10, 0.45
_LEAST_FALL = 0.5  # weights that only add noise leave about the statistic that their effective rows should give
_MOST_THIN_SHARE, _LEAST_EFFECTIVE_SHARE = 0.03, 0.3
WEIGHTED = "with the complete rows weighted to stand for those with missing cells"


class MissingCorrection:
    """`on_table` builds the same test on another table."""

    def __init__(self, table: Table, on_table: Callable[[Table], Any]) -> None:
        self.table, self.on_table = table, on_table
        least = max(_LEAST_CELLS_PER_ROOT * table.n_rows**0.5, _LEAST_CELLS)
        self.gappy = {
            j for j in table.incomplete if least <= len(table.columns[j].missing_rows) <= table.n_rows - least
        }
        self._causes: dict[int, list[int]] = {}
        self._supports: FitStore[Support] = FitStore(64 << 20)
        self._tests: FitStore = FitStore(1)  # the latest alone, with its fits
        self._results: dict[Positions, CIResult] = {}

    def applies(self, positions: Positions) -> bool:
        """Selection on the conditions and one end leaves the pair independent, if it was."""
        causes = {k for j in self.gappy.intersection(positions) for k in self.causes(j)} - set(positions[2:])
        return bool(causes - set(positions[:2])) or len(causes) == 2

    def may_separate(self, positions: Positions, alpha: float) -> bool:
        """A corrected p-value is the plain one or the weighted one, and the weighted test may know a shortcut."""
        return self.applies(positions) and self._weighted(positions).runner.separates(np.array([positions]), alpha)[0]

    def corrected(self, positions: Positions, plain: CIResult) -> CIResult:
        """The weighted answer, where it has clearly less evidence than the plain one."""
        if positions not in self._results:
            test = self._weighted(positions)
            weighted = test.runner.result(list(positions))
            share = _effective_share(Sample(test.table, positions)) / _effective_share(Sample(self.table, positions))
            has_fallen = weighted.statistic - weighted.dof < _LEAST_FALL * share * (plain.statistic - plain.dof)
            is_weaker = weighted.log_pvalue > plain.log_pvalue and has_fallen
            self._results[positions] = replace(weighted, calibration=WEIGHTED) if is_weaker else plain
        return self._results[positions]

    def findings(self) -> Iterator[Finding]:
        """The columns whose missing cells no weights can make up for."""
        for j in sorted(self.gappy):
            if causes := self.causes(j):
                chances, is_thin = self._support((j,))
                weights = np.delete(1 / chances, self.table.columns[j].missing_rows)
                is_uneven = effective_size(weights) < _LEAST_EFFECTIVE_SHARE * len(weights)
                if is_thin.mean() > _MOST_THIN_SHARE or is_uneven:
                    name, names = self.table.names[j], sorted((self.table.names[k] for k in causes), key=str)
                    message = (
                        f"Column {name!r} is almost always missing at some values of {listing(names, 3)}. No weighting "
                        "makes up for that, so its edges may be false. Keep to the rows where it can be seen."
                    )
                    yield Finding("seldom_seen", (name,), message)

    def causes(self, j: int) -> list[int]:
        """The columns that clearly go with column j's being missing."""
        if j not in self._causes:
            others, flags = [k for k in range(len(self._order)) if self._order[k] != j], self._flags((j,))
            rows = telling_rows(flags, self._lots)
            model = self._model if rows is None else self._model_on(rows)
            self._causes[j] = [self._order[k] for k in model.predictors(flags if rows is None else flags[rows], others)]
        return self._causes[j]

    @cached_property
    def _order(self) -> list[int]:
        return [j for j in self.table.essence_order if not self.table.columns[j].is_constant]

    @cached_property
    def _model(self) -> Completeness:
        return self._model_on(None)

    @cached_property
    def _lots(self) -> np.ndarray:
        return Sample(self.table).uniforms([2])[0]

    def _model_on(self, rows: np.ndarray | None) -> Completeness:
        sample = Sample(self.table if rows is None else self.table.take(rows))
        inputs = [Input.of(completed(self.table)[j].take(rows), sample.clusters) for j in self._order]
        return Completeness(inputs, sample.weights_or_ones, sample.clusters)

    def _flags(self, gaps: Positions) -> np.ndarray:
        return 1.0 * np.isin(np.arange(self.table.n_rows), Sample(self.table, gaps).row_numbers)

    def _telling(self, positions: Positions) -> Positions:
        """The columns with gaps, less any that lacks only rows that another lacks. They decide the weights."""
        lacking: dict[int, np.ndarray] = {}
        gaps = [j for j in self._order if j in self.gappy and j in positions]
        for j in sorted(gaps, key=lambda j: -len(self.table.columns[j].missing_rows)):
            column = self.table.columns[j]
            if not any(is_lacking[column.missing_rows].all() for is_lacking in lacking.values()):
                lacking[j] = np.isnan(column.values)
        return tuple(lacking)

    def _support(self, gaps: Positions) -> Support:
        causes = sorted({self._order.index(k) for j in gaps for k in self.causes(j)})
        return self._supports.get(gaps, lambda: support(self._model.chances(self._flags(gaps), causes)))

    def _weighted(self, positions: Positions) -> Any:
        def build() -> Any:
            weights = Sample(self.table).weights_or_ones / self._support(gaps).chances
            test = self.on_table(self.table.sampled(replace(self.table.sampling, weights=weights)))
            test.runner.corrects_missing = False
            return test

        gaps = self._telling(positions)
        return self._tests.get(gaps, build)


def _effective_share(sample: Sample) -> float:
    return effective_size(sample.weights_or_ones) / sample.n
