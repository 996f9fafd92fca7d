"""causal-learn's own tests, and other `CIT_Base` instances, behind the interface that a search uses."""

from collections.abc import Hashable
from typing import Any

import numpy as np
from causallearn.utils.cit import CIT

from ci_plugins.errors import DataError, OptionError
from ci_plugins.independence.cache import Cache, CachePath, Positions
from ci_plugins.independence.result import CIResult
from ci_plugins.table import Column, Table
from ci_plugins.table.column import are_numbers

HOST_TESTS = ("fisherz", "mv_fisherz", "chisq", "gsq", "kci", "fastkci", "rcit")
_FOR_LABELS = ("chisq", "gsq")


class ForeignTest:
    """`test` is a name that causal-learn knows, or an instance built on the same columns."""

    def __init__(self, table: Table, test: Any, cache_path: CachePath = None) -> None:
        self.table = table
        self.by_name = isinstance(test, str)
        self.method: str = test if self.by_name else getattr(test, "method", type(test).__name__)
        self.cache = Cache(cache_path, self._identify)
        self.faults: dict[Hashable, str] = {}
        self.warns = False
        self._rank = np.argsort(table.content_order).tolist()
        self._place = self._rank if self.by_name else list(range(len(table)))
        self.host = test
        if self.by_name:
            data = np.column_stack([_numbers(table.columns[j], test) for j in table.content_order])
            with np.errstate(invalid="ignore", divide="ignore"):  # a constant column, which is never asked about
                self.host = CIT(data, test)

    def separates(self, queries: np.ndarray, alpha: float | np.ndarray) -> np.ndarray:
        return self.pvalues(queries) > alpha

    def pvalues(self, queries: np.ndarray) -> np.ndarray:
        return np.array([self.result(x, y, z).pvalue for x, y, *z in queries.tolist()])

    def rough_dependence(self, queries: np.ndarray) -> None:
        return None

    def result(self, x: int, y: int, z: Any = ()) -> CIResult:
        positions = (*sorted((x, y), key=self._rank.__getitem__), *sorted(z, key=self._rank.__getitem__))
        if (result := self.cache.result(positions)) is None:
            result = self._answer(positions)
            self.cache.keep(positions, result)
        return result

    def shared_fits(self, queries: np.ndarray) -> Any:
        """There are none."""

    def adopt_fits(self, fits: Any) -> None:
        """There are none."""

    def prepare_search(self, alpha: float) -> None:
        """There is nothing to prepare."""

    def on_rows(self, rows: np.ndarray) -> "ForeignTest":
        if not self.by_name:
            raise OptionError(f"A ready {self.method} instance cannot be rerun on other rows. Give the test by name.")
        return ForeignTest(self.table.take(rows), self.method)

    def _answer(self, positions: Positions) -> CIResult:
        table, (x, y, *z) = self.table, positions
        if self.by_name and (table.columns[x].is_constant or table.columns[y].is_constant):
            return CIResult.unanswered("constant", table.n_rows)
        if self.by_name and table.recodings[np.ix_(z, [x, y])].any():
            return CIResult.unanswered("determined", table.n_rows)
        try:
            pvalue = float(self.host(self._place[x], self._place[y], [self._place[j] for j in z]))
        except ValueError as error:
            raise DataError(
                f"The test {self.method!r} failed on the columns {[table.names[j] for j in positions]}: {error} "
                "Drop the redundant column, or use 'regression_ci'."
            ) from error
        with np.errstate(divide="ignore", invalid="ignore"):
            return CIResult(np.nan, pvalue, float(np.log(pvalue)), 0, table.n_rows, "ok", self.method)

    def _identify(self, positions: Positions) -> bytes | None:
        if self.method not in HOST_TESTS:  # another package's test may change without notice
            return None
        return b"".join([f"causal-learn {self.method} ".encode(), *(self.table[j].fingerprint for j in positions)])


def _numbers(column: Column, method: str) -> np.ndarray:
    """The column as the host's test takes it. What that test would misread is refused."""
    problem = None
    if len(column.missing_rows) and method in HOST_TESTS and method != "mv_fisherz":
        problem = "has missing cells"
    elif method in _FOR_LABELS and not column.is_label and column.n_distinct > 100:
        problem = "is continuous"
    elif (
        method in HOST_TESTS
        and method not in _FOR_LABELS
        and column.kind == "categorical"
        and not are_numbers(column.levels)
    ):
        problem = "holds unordered labels"
    if problem and not column.is_constant:
        raise DataError(f"Column {column.name!r} {problem}, which {method!r} cannot take. Use 'regression_ci'.")
    return np.zeros(len(column)) if column.is_constant else column.numbers()
