"""The keywords of a search, declared once for `discover`, the effects and the command line."""

import inspect
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import pandas as pd
from causallearn.utils import cit

from ci_plugins.errors import CIPluginsWarning, OptionError, check_choice, check_whole, parameters_of, refuse_keywords
from ci_plugins.graphs.knowledge import Knowledge
from ci_plugins.graphs.stated import Columns, Pairs, Tiers
from ci_plugins.independence.base import REGISTERED, IndependenceTest
from ci_plugins.independence.cache import CachePath
from ci_plugins.independence.faults import fault_summary
from ci_plugins.independence.foreign import HOST_TESTS, ForeignTest
from ci_plugins.search.order.proposal import scoring_order
from ci_plugins.search.run import Search
from ci_plugins.search.workers import Workers, check_n_jobs
from ci_plugins.table import Key, Table, Types, as_frame
from ci_plugins.table.alignment import aligned
from ci_plugins.table.indicators import folded

DEFAULT_TEST = "model_x_crt"


class Plan:
    """A table with its test and its search, all checked before any work. `discover` describes the keywords."""

    def __init__(
        self,
        frame: Any,
        algorithm: str | None = None,
        test: Any = DEFAULT_TEST,
        alpha: float = 0.01,
        types: Types = None,
        tiers: Tiers = None,
        required: Pairs = None,
        forbidden: Pairs = None,
        max_depth: int | None = None,
        cache_path: CachePath = None,
        n_jobs: int = 1,
        seed: int = 0,
        progress: bool = True,
        *,
        cluster: Key = None,
        sample_weight: Key = None,
        correct_missing: bool = True,
        roots: Columns = None,
        sinks: Columns = None,
        **test_options: Any,
    ) -> None:
        check_n_jobs(n_jobs)
        check_whole("seed", seed, 0)
        self.n_jobs, self.seed, self.progress = n_jobs, seed, progress
        self.corrects_missing = bool(correct_missing)
        required = list(required) if isinstance(required, Iterator) else required  # it is read twice
        if isinstance(test, IndependenceTest):
            if cluster is not None or sample_weight is not None:
                raise OptionError(_TOO_LATE.format("sample_weight" if cluster is None else "cluster"))
            self.table, self.test = _same_table(frame, test, types, cache_path), test
        else:
            if cluster is not None or sample_weight is not None:
                frame, test_options = _without_roles(
                    frame, Table.of(frame, types, cluster, sample_weight), test_options
                )
            if algorithm != "pc" and _reads_one_table(test, test_options):
                frame = Table.of(frame, types)
                frame = folded(frame, Knowledge.of(frame, tiers, required).tells_apart)
            self.test = _built(frame, test, types=types, cache_path=cache_path, seed=seed, **test_options)
            self.table = self.test.table
        own = type(self.test)
        if (own.__call__, own.result) != (IndependenceTest.__call__, IndependenceTest.result):
            self.test = ForeignTest(self.test.table, self.test)  # its runner would go round what it overrides
        knowledge = Knowledge.of(self.table, tiers, required, forbidden, roots, sinks)
        suits_scores = self.test.agrees_with_scores
        if algorithm == "order" and not self.test.speaks_of_its_table:
            raise OptionError("algorithm='order' scores the source, so it cannot find the target's graph. Use 'pc'.")
        algorithm = ("order" if suits_scores else "pc") if algorithm is None else algorithm
        uses_scores = algorithm == "order" or (algorithm == "fci" and suits_scores)
        order = scoring_order(self.table) if uses_scores else self.table.content_order
        self.search = Search(self.table.names, order, knowledge, algorithm, alpha, max_depth, uses_scores)

    @contextmanager
    def workers(self, n_jobs: int | None = None) -> Iterator[Workers]:
        """The test, ready for a search. What it learns reaches the disk even if the search is interrupted."""
        self.test.prepare_search(self.search.alpha)
        self.test.runner.corrects_missing = self.corrects_missing
        try:
            with Workers(self.test.runner, self.n_jobs if n_jobs is None else n_jobs) as workers:
                yield workers
        finally:
            self.test.runner.cache.flush()

    def seed_or(self, seed: int | None) -> int:
        """The plan's seed, unless a later call gives its own."""
        check_whole("seed", chosen := self.seed if seed is None else seed, 0)
        return chosen

    def warn_of_faults(self) -> None:
        if faults := self.test.runner.faults:
            warnings.warn(fault_summary(faults, self.table.names), CIPluginsWarning, stacklevel=3)


def keywords_of(function: Callable[..., Any]) -> list[str]:
    """Those after the table."""
    parameters = list(parameters_of(function).values())[1:]
    return [parameter.name for parameter in parameters if parameter.kind is not parameter.VAR_KEYWORD]


_SIGNATURE = inspect.signature(Plan)
KEYWORDS = keywords_of(Plan)


def plan_for(caller: str, own: Collection[str], /, *arguments: Any, **keywords: Any) -> Plan:
    """A plan, or an error for an unknown keyword that names the `caller` and knows of its `own` keywords."""
    if keywords.keys() - KEYWORDS:
        test = _SIGNATURE.bind(*arguments, **keywords).arguments.get("test", DEFAULT_TEST)
        taken = [*KEYWORDS, *(REGISTERED[test].keywords() if isinstance(test, str) and test in REGISTERED else ())]
        refuse_keywords(f"{caller} with this test", sorted(keywords.keys() - {"frame", *taken}), [*own, *taken])
    return Plan(*arguments, **keywords)


def takes_keyword(test: Any, keyword: str) -> bool:
    """Of a test that is given by name, or None for the default."""
    test = test or DEFAULT_TEST
    return isinstance(test, str) and test in REGISTERED and keyword in REGISTERED[test].keywords()


def _without_roles(frame: Any, table: Table, options: dict[str, Any]) -> tuple[Table, dict[str, Any]]:
    """The table of the nodes. Options that are matched to the frame's rows or columns are matched to it first."""
    options = dict(options)
    for name in {"target", "unlabeled"} & {name for name, value in options.items() if value is not None}:
        options[name] = table.coded_alike(options[name], name).of_nodes()
    if "weights" in options and isinstance(frame, pd.DataFrame):
        options["weights"] = aligned(options["weights"], frame.index, "weights")
    return table.of_nodes(), options


def _reads_one_table(test: Any, options: Collection[str]) -> bool:
    """Laws and other rows name the indicators themselves, which must then stay."""
    is_ours = isinstance(test, str) and test in REGISTERED and REGISTERED[test].agrees_with_scores
    return is_ours and not {"laws", "unlabeled"} & set(options)


def _built(frame: Any, test: Any, **options: Any) -> IndependenceTest:
    if isinstance(test, str):
        # causal-learn has no public list of the tests that other packages have registered.
        check_choice("test", test, [*REGISTERED, *HOST_TESTS, *cit._custom_ci_tests])
        if test in REGISTERED:
            return REGISTERED[test](frame, **options)
    elif isinstance(test, type) or not callable(test):
        raise OptionError(f"test must be a test's name or a ready instance, not {test!r}.")
    elif options["cache_path"] is not None:
        raise OptionError(_TOO_LATE.format("cache_path"))
    return ForeignTest(frame, test, **options)


_TOO_LATE = "{} does not reach a ready test. Give it to the test when you build it."


def _same_table(frame: Any, test: IndependenceTest, types: Types, cache_path: CachePath) -> Table:
    """The table under the caller's names, once it is sure that the test holds the same cells."""
    if types is not None or cache_path is not None:
        raise OptionError(_TOO_LATE.format("cache_path" if types is None else "types"))
    if as_frame(frame).shape != (test.table.n_rows, len(test.table)):
        raise OptionError("The test was built on a table of another shape. Build it on the one that you pass.")
    roles = (test.table.sampling.cluster, test.table.sampling.sample_weight)
    keys = (None if name is None else as_frame(frame).columns[test.table.names.index(name)] for name in roles)
    table = Table.of(frame, [column.kind for column in test.table.columns], *keys)
    for given, held in zip(table.columns, test.table.columns):
        if given.fingerprint != held.fingerprint:
            raise OptionError(f"Column {given.name!r} is not the one that the test was built on. Pass the same table.")
    return table
