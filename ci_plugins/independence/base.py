"""The base class of every test: frozen options, one hook, and the calls that users and causal-learn make."""

import math
import warnings
from collections.abc import Hashable
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from causallearn.utils.cit import CIT_Base, register_ci_test

from ci_plugins.errors import CIPluginsWarning, KeywordError, OptionError, check_whole, parameters_of, refuse_keywords
from ci_plugins.independence.accelerator import Accelerator
from ci_plugins.independence.cache import CacheInfo, CachePath
from ci_plugins.independence.identity import describe_class
from ci_plugins.independence.options import Options, recording_options
from ci_plugins.independence.query import Query
from ci_plugins.independence.result import CIResult
from ci_plugins.independence.runner import Runner
from ci_plugins.table import Finding, Key, Positions, Sample, Table, Types, diagnose

REGISTERED: dict[str, type[IndependenceTest]] = {}
_DEPTH_KEYWORDS = ("depth", "max_k", "max_depth")


def register[Test: IndependenceTest](test_class: type[Test]) -> type[Test]:
    """Make a test available by its `method` name, to causal-learn and to `discover`."""
    REGISTERED[test_class.method] = test_class
    return register_ci_test(test_class.method, test_class)


class IndependenceTest(CIT_Base):
    """A test of X ⟂ Y | Z on one table. A subclass sets `method` and implements `_answer`.

    The keywords of its constructor are its options. They enter the cache's keys, carry over to copies
    on other rows, and cannot be changed.
    """

    method: str
    arithmetic_version: ClassVar[int] = 4  # raise it whenever answers change, to retire cached ones
    gives_e_values: ClassVar[bool] = False  # in each result's `log_e_value`
    speaks_of_its_table: ClassVar[bool] = True  # and not of another population
    agrees_with_scores: ClassVar[bool] = (
        False  # it sees what a likelihood of the table sees, so a score may propose to it
    )
    takes_sampling: ClassVar[bool] = False  # its answers allow for the sample's clusters and weights
    is_thread_safe: ClassVar[bool] = True
    _why_no_sampling: ClassVar[str] = "it takes the rows to be a simple random sample. Use the default test."
    _built_with = Options({}, (), is_frozen=False)
    _options_in_settings: ClassVar[tuple[str, ...]] = ()  # those that `_settings` describes, query by query

    def __init_subclass__(cls) -> None:
        for claim in ("agrees_with_scores", "takes_sampling"):  # a parent's claim is void for another way to answer
            answers, declares = (next(own for own in cls.__mro__ if name in vars(own)) for name in ("_answer", claim))
            setattr(cls, claim, getattr(cls, claim) and issubclass(declares, answers))
        if cls.__init__ is not IndependenceTest.__init__ and not hasattr(cls.__init__, "records_options"):
            cls.__init__ = recording_options(cls.__init__)  # type: ignore[method-assign]

    def __init__(
        self,
        data: Any,
        *,
        types: Types = None,
        cache_path: CachePath = None,
        seed: int = 0,
        cluster: Key = None,
        sample_weight: Key = None,
        **unknown: Any,
    ) -> None:
        # CIT_Base.__init__ is skipped: it only sets up a JSON cache that confuses different tables.
        self._refuse(unknown)
        check_whole("seed", seed, 0)
        self.table = Table.of(data, types, cluster, sample_weight)
        if not self.takes_sampling:
            self.table.sampling.refuse(type(self).__name__, self._why_no_sampling)
        self.sample_size, self.num_features = self.table.n_rows, len(self.table)
        self.seed = int(seed)
        self.cache_path = cache_path
        self.warns = True
        self.runner = Runner(self, cache_path)

    def _answer(self, query: Query) -> CIResult:
        """Answer a query whose pair varies on the complete rows and is not determined by Z."""
        raise NotImplementedError

    def _answer_without_fit(self, query: Query) -> CIResult | None:
        """The answer to a query that never reaches `_answer`."""
        if self.table.columns[query.x].is_constant or self.table.columns[query.y].is_constant:
            return CIResult.unanswered("constant", query.n)
        weights = self.table.sampling.weights
        n_standing = math.inf if weights is None else np.count_nonzero(weights[query.sample.row_numbers])
        if query.geometry.has_too_few_rows or n_standing < query.geometry.rank_z + 4:
            return CIResult.unanswered("too_few_rows", query.n)
        return CIResult.unanswered("determined", query.n) if query.geometry.is_determined else None

    def _accelerator(self) -> Accelerator | None:
        """Shortcuts for a search."""
        return None

    def _settings(self, positions: Positions) -> bytes | None:
        """Bytes for what a query's answer depends on beyond the options, or None to keep it off the disk."""
        return b""

    def _options(self, rows: np.ndarray) -> dict[str, Any]:
        """The options that differ in a copy on these rows, such as one with a value for each row."""
        return {}

    def __call__(self, X: Key, Y: Key, condition_set: Any = None) -> float:
        """The p-value of X ⟂ Y | condition_set. It is NaN where the query has no answer."""
        return self.result(X, Y, condition_set).pvalue

    def result(self, X: Key, Y: Key, condition_set: Any = None) -> CIResult:
        """The p-value with its statistic, rows, status and calibration."""
        x, y, z = self.table.position(X), self.table.position(Y), set(self.table.positions(condition_set))
        if x == y or x in z or y in z:
            name = self.table.names[y if y in z else x]
            raise OptionError(f"Column {name!r} stands twice in the query. X, Y and the conditions must differ.")
        return self.runner.result([x, y, *z])

    @property
    def types(self) -> dict[Hashable, str]:
        return self.table.types

    def cache_info(self) -> CacheInfo:
        return CacheInfo(self.runner.cache.hits, self.runner.cache.misses)

    @staticmethod
    def validate_data(
        data: Any, types: Types = None, *, cluster: Key = None, sample_weight: Key = None
    ) -> list[Finding]:
        """List unusable columns, signs of clusters or weights, missing cells and so on, the gravest first."""
        return diagnose(data, types, cluster, sample_weight)

    def prepare_search(self, alpha: float) -> None:
        """Hear a search's alpha. The search then reports queries with no answer itself, at its end."""
        self.warns = False

    def on_rows(self, rows: np.ndarray) -> Self:
        """The same test on some of the rows, with a cache of its own in memory, and no warning."""
        return self._on_table(self.table.take(rows), self._options(rows))

    def _on_table(self, table: Table, options: dict[str, Any] | None = None) -> Self:
        seed: dict[str, Any] = {"seed": self.seed} if "seed" in self.keywords() else {}
        options = self._options(np.arange(table.n_rows)) if options is None else options
        copy = type(self)(table, **self._built_with.given | seed | options)
        copy.warns, copy.runner.corrects_missing = False, self.runner.corrects_missing
        return copy

    def _can_be_reweighted(self) -> bool:
        return self.takes_sampling and self.speaks_of_its_table

    @classmethod
    def keywords(cls) -> list[str]:
        """Its constructor's, and those of each parent that it passes the rest on to."""
        found: list[str] = []
        for own in (own for own in cls.__mro__ if "__init__" in vars(own)):
            parameters = list(parameters_of(vars(own)["__init__"]).values())[2:]
            found += [p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
            if own is IndependenceTest or all(p.kind is not p.VAR_KEYWORD for p in parameters):
                break
        return list(dict.fromkeys(found))

    def _identity(self, positions: Positions) -> bytes | None:
        """All that decides a query's answer."""
        if self._header is None or (settings := self._settings(positions)) is None:
            return None
        return b"%b %d %b%b" % (self._header, len(positions), Sample(self.table).fingerprint(positions), settings)

    @cached_property
    def _header(self) -> bytes | None:
        options = [(name, text) for name, text in self._built_with.described if name not in self._options_in_settings]
        if (code := describe_class(type(self))) is None or any(text is None for _, text in options):
            if code is None:
                warnings.warn(
                    f"The answers of {type(self).__name__} stay out of the cache's file, since its code cannot be "
                    "described. Define the class in a file, with only plain values as attributes.",
                    CIPluginsWarning,
                    stacklevel=2,
                )
            return None
        return repr((self.method, self.arithmetic_version, self.seed, code, options)).encode()

    def _refuse(self, unknown: dict[str, Any]) -> None:
        owner = type(self).__name__
        for keyword in unknown.keys() & _DEPTH_KEYWORDS:
            raise KeywordError(
                f"{owner} has no keyword {keyword!r}. The depth limit is max_k in causal-learn's pc, and "
                "max_depth in discover. In causal-learn's fci, depth limits only the first stage: to limit every "
                "stage, use discover(algorithm='fci', max_depth=...)."
            )
        if unknown:
            refuse_keywords(owner, unknown, self.keywords())

    def __setattr__(self, name: str, value: Any) -> None:
        if self._built_with.is_frozen and (name == "seed" or name in dict(self._built_with.described)):
            raise OptionError(f"A test's {name} cannot be changed, since its answers are cached. Build another test.")
        super().__setattr__(name, value)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self  # causal-learn copies its graph, and the test with it, several times
