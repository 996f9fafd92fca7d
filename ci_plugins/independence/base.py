"""The base class of every test: names, checks, deletion of incomplete rows, seeding and the cache."""

import inspect
import math
import warnings
from collections.abc import Hashable
from functools import cached_property
from typing import Any, ClassVar, TypeVar

import numpy as np
from causallearn.utils.cit import CIT_Base, register_ci_test

from ci_plugins.errors import CIPluginsWarning, KeywordError, OptionError, check_whole, listing, refuse_keywords
from ci_plugins.independence.cache import Cache, CacheInfo, CachePath, Positions
from ci_plugins.independence.query import Query, determined, too_few_rows
from ci_plugins.independence.result import Bounds, CIResult
from ci_plugins.models.gram import Geometry, Gram
from ci_plugins.table import Finding, Key, Kind, Table, Types, diagnose

REGISTERED: dict[str, type["IndependenceTest"]] = {}
_DEPTH_KEYWORDS = ("depth", "max_k", "max_depth")

Test = TypeVar("Test", bound="IndependenceTest")


def register(test_class: type[Test]) -> type[Test]:
    """Make a test available by its `method` name, to causal-learn and to `discover`."""
    REGISTERED[test_class.method] = test_class
    return register_ci_test(test_class.method, test_class)


class IndependenceTest(CIT_Base):
    """A test of X ⟂ Y | Z on one table.

    A subclass sets `method` and implements `_answer`. If settings other than the seed change its
    answers, it also implements `_settings`. `_screen` and `_settle` are optional shortcuts for a search.
    """

    method: ClassVar[str]
    arithmetic_version: ClassVar[int] = 1  # raise it whenever answers change, to retire cached ones

    def __init__(
        self, data: Any, *, types: Types = None, cache_path: CachePath = None, seed: int = 0, **unknown: Any
    ) -> None:
        # CIT_Base.__init__ is skipped: it only sets up a JSON cache that confuses different tables.
        self._refuse(unknown)
        check_whole("seed", seed, 0)
        self.table = Table.of(data, types)
        self.sample_size, self.num_features = self.table.n_rows, len(self.table)
        self.seed = int(seed)
        self.cache_path = cache_path
        self.cache = Cache(cache_path, self._identify)
        self.faults: dict[Hashable, str] = {}  # the columns behind queries with no answer, and why
        self.warns = True
        self._rank: list[int] = np.argsort(self.table.content_order).tolist()
        self._constant = np.array([column.is_constant for column in self.table.columns])

    def _answer(self, query: Query) -> CIResult:
        """Answer a query whose pair varies on the complete rows and is not determined by Z."""
        raise NotImplementedError

    def _settings(self, positions: Positions) -> bytes | None:
        """Bytes for all else that this query's answer depends on, or None to keep it off the disk."""
        return b""

    def _screen(self, queries: np.ndarray, geometries: np.ndarray) -> tuple[Any, Any]:
        """For a batch, from the Gram matrix alone: lower bounds on the p-values, and where they are exact."""
        return 0.0, False

    def _settle(self, query: Query, log_alpha: float) -> CIResult | Bounds:
        """The answer, or any bound that puts its log p-value on one side of `log_alpha`."""
        return self._evaluate(query)

    def __call__(self, X: Key, Y: Key, condition_set: Any = None) -> float:
        """The p-value of X ⟂ Y | condition_set. It is NaN where the query has no answer."""
        return self.result(X, Y, condition_set).pvalue

    def result(self, X: Key, Y: Key, condition_set: Any = None) -> CIResult:
        """The p-value with its statistic, rows, status and calibration."""
        x, y, z = self.table.position(X), self.table.position(Y), set(self.table.positions(condition_set))
        if x == y or x in z or y in z:
            name = self.table.names[y if y in z else x]
            raise OptionError(f"Column {name!r} stands twice in the query. X, Y and the conditions must differ.")
        return self._result(self._canonical([x, y, *z]))

    @property
    def types(self) -> dict[Hashable, Kind]:
        return self.table.types

    def cache_info(self) -> CacheInfo:
        return CacheInfo(self.cache.hits, self.cache.misses)

    @staticmethod
    def validate_data(data: Any, types: Types = None) -> list[Finding]:
        """List constants, duplicates, rare levels, missing cells and unusable columns."""
        return diagnose(data, types)

    def separates(self, queries: np.ndarray, alpha: float | np.ndarray) -> np.ndarray:
        """For each row (x, y, *z) of positions, is the p-value above alpha?"""
        queries, alpha = np.ascontiguousarray(queries, np.int64), np.broadcast_to(alpha, len(queries))
        geometries = self._gram.geometries(queries)
        shape = Geometry(*geometries.T)
        regular = ~(too_few_rows(shape) | determined(shape) | self._constant[queries[:, :2]].any(axis=1))
        least, is_exact = np.zeros(len(queries)), np.zeros(len(queries), dtype=bool)
        chosen = slice(None) if regular.all() else regular
        least[chosen], is_exact[chosen] = self._screen(queries[chosen], geometries[chosen])
        separated = least > alpha
        for i in np.flatnonzero(~(is_exact | separated)).tolist():
            row, own = queries[i].tolist(), Geometry._make(geometries[i].tolist())
            positions = self._canonical(row)
            query = Query(self.table, positions, own if positions[0] == row[0] else own.swapped(), self.seed)
            separated[i] = (
                self._exceeds(query, math.log(alpha[i])) if regular[i] else self._result(positions).pvalue > alpha[i]
            )
        return separated

    def pvalues(self, queries: np.ndarray) -> np.ndarray:
        """The p-value for each row (x, y, *z) of positions."""
        return np.array([self._result(self._canonical(row)).pvalue for row in queries.tolist()])

    def rough_dependence(self, queries: np.ndarray) -> np.ndarray | None:
        """A quick linear z-score for each query, by which a search tries likely separators first."""
        shape = Geometry(*self._gram.geometries(np.ascontiguousarray(queries, np.int64)).T)
        dof = np.maximum(shape.rank_x * shape.rank_y, 1)
        scale = 2 / (9 * dof)  # Wilson and Hilferty's normal approximation to chi-squared
        score = (np.cbrt((shape.n - shape.rank_z) * shape.explained / dof) - 1 + scale) / np.sqrt(scale)
        return np.where(determined(shape), np.inf, score)

    def shared_fits(self, queries: np.ndarray) -> Any:
        """Small fits at hand that would spare another process work on these queries."""

    def adopt_fits(self, fits: Any) -> None:
        """Take what `shared_fits` gave in another process."""

    def prepare_search(self, alpha: float) -> None:
        """Hear a search's alpha. The search then reports queries with no answer itself, at its end."""
        self.warns = False

    def on_rows(self: Test, rows: np.ndarray) -> Test:
        """The same test on some of the rows, with a cache of its own in memory."""
        return type(self)(self.table.take(rows), seed=self.seed, **self._options(rows))

    def _options(self, rows: np.ndarray) -> dict[str, Any]:
        """The subclass's own keywords, for a test on these rows."""
        return {}

    def _exceeds(self, query: Query, log_alpha: float) -> bool:
        known = self.cache.known_bounds(query.positions)
        if known.low <= log_alpha < known.high:
            self.cache.keep(query.positions, self._settle(query, log_alpha))
            known = self.cache.known_bounds(query.positions)
        else:
            self.cache.hits += 1
        if math.isnan(known.low):
            self._report(query.positions, self.cache.results[query.positions].status)
        return known.low > log_alpha

    @cached_property
    def _gram(self) -> Gram:
        return Gram(self.table)

    def _canonical(self, positions: list[int]) -> Positions:
        x, y, *z = positions
        z.sort(key=self._rank.__getitem__)
        return (x, y, *z) if self._rank[x] < self._rank[y] else (y, x, *z)

    def _query(self, positions: Positions) -> Query:
        geometry = Geometry(*self._gram.geometries(np.array([positions], np.int64))[0].tolist())
        return Query(self.table, positions, geometry, self.seed)

    def _result(self, positions: Positions) -> CIResult:
        result = self.cache.result(positions)
        if result is None:
            result = self._evaluate(self._query(positions))
            self.cache.keep(positions, result)
        else:
            self.cache.hits += 1
        if result.status != "ok":
            self._report(positions, result.status)
        return result

    def _evaluate(self, query: Query) -> CIResult:
        if self._constant[query.x] or self._constant[query.y]:
            return CIResult.unanswered("constant", query.n)
        if too_few_rows(query.geometry):
            return CIResult.unanswered("too_few_rows", query.n)
        if determined(query.geometry):
            return CIResult.unanswered("determined", query.n)
        return self._answer(query)

    def _identify(self, positions: Positions) -> bytes | None:
        settings = self._settings(positions)
        if settings is None:
            return None
        header = f"{self.method} {self.arithmetic_version} {self.seed} {len(positions)} ".encode()
        return b"".join([header, *(self.table.columns[j].fingerprint for j in positions), settings])

    def _report(self, positions: Positions, status: str) -> None:
        """Note the columns at fault. The one warning also names those that later queries will trip on."""
        table = self.table
        culprits = [j for j in positions[:2] if self._constant[j]]
        if status == "determined":
            culprits = [j for x in positions[:2] for z in positions[2:] if table.recodings[z, x] for j in (x, z)]
        elif status == "too_few_rows":
            culprits = [j for j in positions if 2 * len(table.columns[j].missing_rows) > table.n_rows]
        self.faults.update((table.names[j], status) for j in culprits or positions)
        if self.warns:
            self.warns = False
            recoded = table.recodings.any(axis=0) | table.recodings.any(axis=1)
            foreseen = {table.names[j]: "determined" for j in np.flatnonzero(recoded)}
            foreseen |= {table.names[j]: "constant" for j in np.flatnonzero(self._constant)}
            warnings.warn(fault_summary(self.faults | foreseen), CIPluginsWarning, stacklevel=4)

    def _refuse(self, unknown: dict[str, Any]) -> None:
        owner = type(self).__name__
        for keyword in unknown.keys() & _DEPTH_KEYWORDS:
            raise KeywordError(
                f"{owner} has no keyword {keyword!r}. The depth limit is max_k in causal-learn's pc, "
                "depth in its fci, and max_depth in discover."
            )
        if unknown:
            refuse_keywords(owner, unknown, self.keywords())

    @classmethod
    def keywords(cls) -> list[str]:
        named = [name for name, p in inspect.signature(cls).parameters.items() if p.kind != p.VAR_KEYWORD]
        return list(dict.fromkeys([*named[1:], "types", "cache_path", "seed"]))

    def __deepcopy__(self: Test, memo: dict[int, Any]) -> Test:
        return self  # causal-learn copies its graph, and the test with it, several times


def fault_summary(faults: dict[Hashable, str]) -> str:
    groups = "; ".join(
        f"{status.replace('_', ' ')}: {listing((name for name in faults if faults[name] == status), 12)}"
        for status in sorted(set(faults.values()))
    )
    return (
        f"Some queries cannot be tested ({groups}). A constant gets no edge, and the other queries "
        "remove none. validate_data lists what to mend."
    )
