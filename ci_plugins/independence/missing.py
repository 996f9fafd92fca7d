"""The correction for cells that are missing at random (Tu et al., 2019).

A query reads its complete rows. If being complete depends on other columns, those rows are a biased sample, in which
independent columns can look dependent. So a dependence is tested again, with each complete row weighted by the
inverse of its chance of being complete.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ci_plugins.errors import listing
from ci_plugins.independence.result import CIResult
from ci_plugins.independence.shift.weights import effective_size
from ci_plugins.models.completeness import Completeness, Support, support
from ci_plugins.models.imputation import completed
from ci_plugins.models.stepwise import Terms
from ci_plugins.numerics.lazy import lazy
from ci_plugins.numerics.store import FitStore
from ci_plugins.table import Finding, Positions, Sample, Table

_LEAST_SHARE, _LEAST_CELLS = 0.02, 10  # fewer missing cells bias nothing
_LEAST_FALL = 0.5  # weights that only add noise leave about the statistic that their effective rows should give
_MOST_THIN_SHARE, _LEAST_EFFECTIVE_SHARE = 0.03, 0.3
WEIGHTED = "with the complete rows weighted to stand for those with missing cells"


class MissingCorrection:
    """`on_table` builds the same test on another table."""

    def __init__(self, table: Table, on_table: Callable[[Table], Any]) -> None:
        self.table, self.on_table = table, on_table
        least = max(_LEAST_SHARE * table.n_rows, _LEAST_CELLS)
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

    def corrected(self, positions: Positions, plain: CIResult) -> CIResult:
        """The weighted answer, where it has clearly less evidence than the plain one."""
        if positions not in self._results:
            gaps = tuple(sorted(self.gappy.intersection(positions)))
            test = self._tests.get(gaps, lambda: self._weighted_test(gaps))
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
            others = [k for k in range(len(self._order)) if self._order[k] != j]
            self._causes[j] = [self._order[k] for k in self._model.predictors(self._flags((j,)), others)]
        return self._causes[j]

    @lazy
    def _order(self) -> list[int]:
        return [j for j in self.table.essence_order if not self.table.columns[j].is_constant]

    @lazy
    def _model(self) -> Completeness:
        sample = Sample(self.table)
        columns = [completed(self.table)[j] for j in self._order]
        return Completeness([Terms.of(column) for column in columns], sample.weights_or_ones, sample.clusters)

    def _flags(self, gaps: Positions) -> np.ndarray:
        return 1.0 * np.isin(np.arange(self.table.n_rows), Sample(self.table, gaps).row_numbers)

    def _support(self, gaps: Positions) -> Support:
        causes = sorted({self._order.index(k) for j in gaps for k in self.causes(j)})
        return self._supports.get(gaps, lambda: support(self._model.chances(self._flags(gaps), causes)))

    def _weighted_test(self, gaps: Positions) -> Any:
        weights = Sample(self.table).weights_or_ones / self._support(gaps).chances
        return self.on_table(self.table.sampled(replace(self.table.sampling, weights=weights)))


def _effective_share(sample: Sample) -> float:
    return effective_size(sample.weights_or_ones) / sample.n
