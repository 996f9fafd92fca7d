"""The one way from a query to a test's hook: canonical order, the cache, batches and faults."""

import math
import warnings
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np

from ci_plugins.errors import CIPluginsWarning
from ci_plugins.independence.accelerator import Accelerator, linear_dependence
from ci_plugins.independence.cache import Cache, CachePath
from ci_plugins.independence.faults import Faults, culprits, fault_summary, foreseen
from ci_plugins.independence.missing import MissingCorrection
from ci_plugins.independence.query import Query
from ci_plugins.independence.result import CIResult
from ci_plugins.regression.geometry import Geometry
from ci_plugins.regression.gram import Gram
from ci_plugins.table import Positions, Sample, Table

# Work is counted in rows read, of which about 20 million take a second.
_WORK_FROM_GRAM = 30
_WORK_OF_A_CALL = 1000
_FEW_ROWS = 100
_WORTH_CORRECTING = 0.2  # as a p-value


class Hooks(Protocol):
    """What the runner needs of a test."""

    table: Table
    seed: int
    warns: bool
    is_thread_safe: ClassVar[bool]

    def _answer(self, query: Query) -> CIResult: ...

    def _answer_without_fit(self, query: Query) -> CIResult | None: ...

    def _accelerator(self) -> Accelerator | None: ...

    def _identity(self, positions: Positions) -> bytes | None: ...

    def on_rows(self, rows: np.ndarray) -> Any: ...

    def _on_table(self, table: Table) -> Any: ...

    def _can_be_reweighted(self) -> bool: ...


class Runner:
    """All columns go by position here. Each row of `queries` is (x, y, *z)."""

    def __init__(self, test: Hooks, cache_path: CachePath) -> None:
        self.test = test
        self.table = test.table
        self.cache = Cache(cache_path, test._identity)
        self.faults: Faults = {}
        self.corrects_missing = True  # in a search
        self._gram = Gram(self.table)
        self._rank: list[int] = np.argsort(self.table.content_order).tolist()

    def result(self, query: list[int]) -> CIResult:
        positions = self.canonical(query)
        result = self.cache.result(positions)
        if result is None:
            result = self._evaluate(self.query(positions))
            self.cache.keep(positions, result)
        else:
            self.cache.hits += 1
        if result.status != "ok" and not self._has_a_role(positions):
            self._report(positions, result.status)
        return result

    def search_result(self, query: list[int]) -> CIResult:
        """The result that a search goes by: corrected, where missing cells may have made a dependence."""
        result, positions = self.result(query), self.canonical(query)
        if self.correction is None or not result.pvalue <= _WORTH_CORRECTING or not self.correction.applies(positions):
            return result
        return self.correction.corrected(positions, result)

    @property
    def correction(self) -> MissingCorrection | None:
        return self._correction if self.corrects_missing else None

    @cached_property
    def _correction(self) -> MissingCorrection | None:
        applies = self.table.incomplete and self.test._can_be_reweighted()
        return MissingCorrection(self.table, self.test._on_table) if applies else None

    def _has_a_role(self, positions: Positions) -> bool:
        """The columns of clusters and weights are constants here, on purpose."""
        return any(self.table.names[j] in self.table.sampling.names for j in positions[:2])

    def pvalues(self, queries: np.ndarray) -> np.ndarray:
        """For a search, to which a query on a sliver of its pair's rows says nothing."""
        cases = zip(queries.tolist(), self._are_slivers(queries).tolist())
        return np.array([math.nan if is_sliver else self.search_result(row).pvalue for row, is_sliver in cases])

    def separates(self, queries: np.ndarray, alpha: float | np.ndarray) -> np.ndarray:
        """Is each p-value above alpha?"""
        if self.accelerator is None:
            return self.pvalues(queries) > alpha
        queries, alpha = np.ascontiguousarray(queries, np.int64), np.broadcast_to(alpha, len(queries))
        records = self._gram.records(queries)
        geometry = Geometry.of_batch(records)
        regular = ~(geometry.has_too_few_rows | geometry.is_determined | self._is_constant[queries[:, :2]].any(axis=1))
        regular &= ~self._are_slivers(queries)
        least, is_exact = np.zeros(len(queries)), np.zeros(len(queries), dtype=bool)
        least[regular], is_exact[regular] = self.accelerator.screen(queries[regular], geometry.take(regular))
        separated = least > alpha
        gappy = list(self.correction.gappy) if self.correction else []
        has_gaps: Any = np.isin(queries, gappy).any(axis=1) if gappy else np.zeros(len(queries), dtype=bool)
        still_open = np.flatnonzero(regular & ~separated & (has_gaps | ~is_exact))
        still_open = still_open[np.lexsort(queries[still_open].T)]  # queries with one set share fits
        if not regular.all():
            separated[~regular] = self.pvalues(queries[~regular]) > alpha[~regular]
        cases = zip(*(part[still_open].tolist() for part in (queries, records, alpha, is_exact, has_gaps)))
        separated[still_open] = [
            (not is_screened and self._exceeds(row, Geometry.of_one(record), math.log(bar)))
            or (is_gappy and self._exceeds_once_corrected(row, bar))
            for row, record, bar, is_screened, is_gappy in cases
        ]
        return separated

    def faults_of(self, queries: np.ndarray) -> dict[int, str]:
        """Among queries that were asked, those that got no answer, with their status."""
        found = (self.cache.results.get(self.canonical(row)) for row in queries.tolist() if self.faults)
        return {i: result.status for i, result in enumerate(found) if result and math.isnan(result.pvalue)}

    def rough_dependence(self, queries: np.ndarray) -> np.ndarray | None:
        """A quick z-score for each query, by which a search tries likely separators first."""
        if self.accelerator is None or not self.accelerator.ranks_linearly:
            return None
        scores = linear_dependence(Geometry.of_batch(self._gram.records(np.ascontiguousarray(queries, np.int64))))
        return np.where(self._are_slivers(queries), np.inf, scores)

    def work_per_query(self, pairs: np.ndarray, is_ranking: bool) -> float:
        """On average, for queries about these pairs. It depends on neither the machine nor the cache."""
        share = 0.0
        if self.accelerator is not None:
            share = 1.0 if is_ranking and self.accelerator.ranks_linearly else self.accelerator.share_from_gram(pairs)
        return share * _WORK_FROM_GRAM + (1 - share) * (_WORK_OF_A_CALL + self.table.n_rows)

    def shared_fits(self, queries: np.ndarray) -> Any:
        if self.accelerator is None:
            return None
        ordered = np.take(self.table.content_order, np.sort(np.take(self._rank, queries[:, 2:]), axis=1))
        return self.accelerator.shared_fits(np.hstack([queries[:, :2], ordered]))

    def adopt_fits(self, fits: Any) -> None:
        if self.accelerator is not None:
            self.accelerator.adopt_fits(fits)

    def query(self, positions: Positions, geometry: Geometry | None = None) -> Query:
        return Query(self._gram, positions, self.test.seed, geometry)

    @property
    def least_pvalue(self) -> float:
        return (self.accelerator or Accelerator).least_pvalue

    def canonical(self, query: list[int]) -> Positions:
        x, y, *z = query
        if roles := self.table.sampling.names:
            z = [j for j in z if self.table.names[j] not in roles]
        z.sort(key=self._rank.__getitem__)
        return (x, y, *z) if self._rank[x] < self._rank[y] else (y, x, *z)

    @cached_property
    def accelerator(self) -> Accelerator | None:
        """A parent's shortcuts are void for a subclass that answers in its own way."""
        for own in map(vars, type(self.test).__mro__):
            if "_accelerator" in own:
                return self.test._accelerator()
            if "_answer" in own or "_answer_without_fit" in own:
                break
        return None

    @cached_property
    def _is_constant(self) -> np.ndarray:
        return np.array([column.is_constant for column in self.table.columns])

    def _are_slivers(self, queries: np.ndarray) -> np.ndarray:
        """Do missing conditions leave so few rows that even a strong edge would go unseen?"""
        found = np.zeros(len(queries), dtype=bool)
        if self.table.incomplete and queries.shape[1] > 2:
            missing = np.array([len(column.missing_rows) for column in self.table.columns])[queries]
            for i in np.flatnonzero(missing[:, 2:].any(axis=1) & (self.table.n_rows - missing.sum(axis=1) < _FEW_ROWS)):
                of_pair, of_query = (Sample(self.table, queries[i, :end].tolist()).n for end in (2, None))
                found[i] = of_query < min(_FEW_ROWS, of_pair / 4)
        return found

    def _exceeds(self, row: list[int], geometry: Geometry, log_alpha: float) -> bool:
        assert self.accelerator is not None
        positions = self.canonical(row)
        known = self.cache.known_bounds(positions)
        if known.low <= log_alpha < known.high:
            geometry = geometry if positions[0] == row[0] else geometry.swapped()
            query = self.query(positions, geometry)
            self.cache.keep(positions, self.accelerator.settle(query, log_alpha) or self._evaluate(query))
            known = self.cache.known_bounds(positions)
        else:
            self.cache.hits += 1
        if math.isnan(known.low):
            self._report(positions, self.cache.results[positions].status)
        return known.low > log_alpha

    def _exceeds_once_corrected(self, row: list[int], alpha: float) -> bool:
        assert self.correction is not None
        return self.correction.may_separate(self.canonical(row), alpha) and self.search_result(row).pvalue > alpha

    def _evaluate(self, query: Query) -> CIResult:
        result = self.test._answer_without_fit(query) or self.test._answer(query)
        if result.status == "ok" and math.isnan(result.pvalue):
            return CIResult.unanswered("no_pvalue", result.n_used)
        return result

    def _report(self, positions: Positions, status: str) -> None:
        """Note the columns at fault, and warn once."""
        self.faults.update(culprits(self.table, positions, status))
        if self.test.warns:
            self.test.warns = False
            summary = fault_summary(self.faults | foreseen(self.table), self.table.names)
            warnings.warn(summary, CIPluginsWarning, stacklevel=5)
