"""Turn `discover`'s `test` argument into a test on the table."""

import inspect
from collections.abc import Sequence
from typing import Any

from causallearn.utils import cit

from ci_plugins.errors import OptionError, check_choice, refuse_keywords
from ci_plugins.independence.base import REGISTERED, IndependenceTest
from ci_plugins.independence.cache import CachePath
from ci_plugins.independence.foreign import HOST_TESTS, ForeignTest
from ci_plugins.table import Table, Types, as_frame

AnyTest = IndependenceTest | ForeignTest


def choose_test(
    data: Any, /, test: Any, types: Types, cache_path: CachePath, seed: int, callers: Sequence[Any], **options: Any
) -> tuple[Table, AnyTest]:
    """`options` are the keywords that the functions `callers` did not know, meant for the test."""
    ours = REGISTERED.get(test) if isinstance(test, str) else None
    if options and (unknown := sorted(options.keys() - set(taken := ours.keywords() if ours else []))):
        known = [name for caller in callers for name in list(inspect.signature(caller).parameters)[1:-1]]
        refuse_keywords(f"{callers[0].__name__} with this test", unknown, known + taken)
    if ours:
        built = ours(data, types=types, cache_path=cache_path, seed=seed, **options)
        return built.table, built
    if isinstance(test, str):
        check_choice("test", test, [*REGISTERED, *HOST_TESTS, *cit._custom_ci_tests])
    elif isinstance(test, type) or not callable(test):
        raise OptionError(f"test must be a test's name or a ready instance, not {test!r}.")
    elif cache_path is not None:
        raise OptionError("cache_path does not reach a ready test. Give it to the test when you build it.")
    if isinstance(test, IndependenceTest):
        return _same_table(data, test, types), test
    table = Table.of(data, types)
    if getattr(test, "num_features", len(table)) != len(table):
        raise OptionError(f"The test was built on {test.num_features} columns, and the table has {len(table)}.")
    return table, ForeignTest(table, test, cache_path)


def _same_table(data: Any, test: IndependenceTest, types: Types) -> Table:
    """The table under the caller's names, once it is sure that the test holds the same cells."""
    if types is not None:
        raise OptionError("types does not reach a ready test. Give it to the test when you build it.")
    if as_frame(data).shape != (test.table.n_rows, len(test.table)):
        raise OptionError("The test was built on a table of another shape. Build it on the one that you pass.")
    table = Table.of(data, [column.kind for column in test.table.columns])
    for given, held in zip(table.columns, test.table.columns):
        if given.fingerprint != held.fingerprint:
            raise OptionError(f"Column {given.name!r} is not the one that the test was built on. Pass the same table.")
    return table
