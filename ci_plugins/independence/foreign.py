"""causal-learn's own tests, other `CIT_Base` instances and plain functions, as tests of ours."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from threading import Lock
from typing import Any

import joblib
import numpy as np
from causallearn.utils.cit import CIT

from ci_plugins.errors import DataError, OptionError, listing
from ci_plugins.independence.base import IndependenceTest
from ci_plugins.independence.query import Query
from ci_plugins.independence.result import CIResult
from ci_plugins.table import Column, Kind, Positions
from ci_plugins.table.column import are_numbers

HOST_TESTS = ("fisherz", "mv_fisherz", "chisq", "gsq", "kci", "fastkci", "rcit")
_FOR_LABELS = ("chisq", "gsq")
_RANDOM = ("kci", "fastkci", "rcit")
_SPARE_ROWS = 4  # what Fisher's z needs beyond its conditions

_global_generator = Lock()


class ForeignTest(IndependenceTest):
    """`host` is a name that causal-learn knows, or a function of positions that was built on the same columns."""

    is_thread_safe = False
    takes_sampling = True  # only if the host is one of ours, and has the clusters and weights itself

    def __init__(self, data: Any, host: Any, **common: Any) -> None:
        super().__init__(data, **common)
        self.by_name = isinstance(host, str)
        self.method = host if self.by_name else getattr(host, "method", type(host).__name__)
        if not isinstance(host, IndependenceTest):
            self.table.sampling.refuse(f"The test {self.method!r}", self._why_no_sampling)
        self._ask = host
        self._place: list[Any] = list(range(len(self.table)))
        if isinstance(host, IndependenceTest):  # it takes an integer for a name, where there is such a name
            self._place = list(host.table.names)
        elif self.by_name:
            order = self.table.content_order
            self._place = np.argsort(order).tolist()
            with np.errstate(invalid="ignore", divide="ignore"):  # a constant column, which is never asked about
                self._ask = CIT(np.column_stack([_numbers(self.table.columns[j], host) for j in order]), host)
        elif (width := getattr(host, "num_features", len(self.table))) != len(self.table):
            raise OptionError(f"The test was built on {width} columns, and the table has {len(self.table)}.")

    def _options(self, rows: np.ndarray) -> dict[str, Any]:
        if isinstance(self._ask, IndependenceTest):
            return {"host": self._ask.on_rows(rows)}
        if not self.by_name:
            raise OptionError(f"A ready {self.method} instance cannot be rerun on other rows. Give the test by name.")
        return {}

    def _can_be_reweighted(self) -> bool:
        return False

    def _settings(self, positions: Positions) -> bytes | None:
        return b"" if self.method in HOST_TESTS else None  # another package's test may change without notice

    def _answer_without_fit(self, query: Query) -> CIResult | None:
        if not self.by_name and self.method not in HOST_TESTS:  # it may be an oracle, which reads no cell
            return None
        table, pair = self.table, [query.x, query.y]
        if any(table.columns[j].is_constant for j in pair):
            return CIResult.unanswered("constant", query.n)
        if any(table.recodings[z, j] for z in query.z for j in pair):
            return CIResult.unanswered("determined", query.n)
        if query.sample.gaps and (
            query.n < len(query.z) + _SPARE_ROWS or any(query.column(j).is_constant for j in pair)
        ):
            return CIResult.unanswered("too_few_rows", query.n)
        return None

    def _answer(self, query: Query) -> CIResult:
        x, y, *z = (self._place[j] for j in query.positions)
        try:
            with _seeded(query.generator()) if self.method in _RANDOM else nullcontext():
                pvalue = float(self._ask(x, y, z))
        except ValueError as error:
            names = listing(self.table.names[j] for j in query.positions)
            raise DataError(
                f"The test {self.method!r} failed on the columns {names}: "
                f"{error} Drop the redundant column, or use the default test."
            ) from error
        log_pvalue = -math.inf if pvalue <= 0 else math.log(pvalue)
        return CIResult(np.nan, pvalue, log_pvalue, 0, query.n, "ok", self.method)


@contextmanager
def _seeded(generator: np.random.Generator) -> Iterator[None]:
    """The host's tests draw from numpy's global generator, some of them in workers that have their own."""
    with _global_generator, joblib.parallel_config("sequential"):
        state = np.random.get_state()  # noqa: NPY002
        np.random.seed(generator.integers(2**32))  # noqa: NPY002
        try:
            yield
        finally:
            np.random.set_state(state)  # noqa: NPY002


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
        and column.kind is Kind.CATEGORICAL
        and not are_numbers(column.levels)
    ):
        problem = "holds unordered labels"
    if problem and not column.is_constant:
        raise DataError(f"Column {column.name!r} {problem}, which {method!r} cannot take. Use the default test.")
    return np.zeros(len(column)) if column.is_constant else column.numbers()
