"""The entry points for effects."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import pandas as pd

from ci_plugins.effects.equal_variance.analysis import MOST_COLUMNS, EqualVariance
from ci_plugins.effects.resampled.analysis import Resampled
from ci_plugins.effects.resampled.estimates import Estimand
from ci_plugins.effects.result import EffectSet
from ci_plugins.errors import DataError, OptionError, check_choice, check_share, check_whole, checks_keywords
from ci_plugins.graphs.knowledge import Knowledge, Pairs, Tiers
from ci_plugins.independence.cache import CachePath
from ci_plugins.search.choice import choose_test
from ci_plugins.search.discovery import Discovery
from ci_plugins.search.run import Search
from ci_plugins.table import Key, Table, Types

_N_SEARCHES = 80


@dataclass(frozen=True)
class _Analysis:
    table: Table
    engine: Resampled | EqualVariance

    def effect(self, cause: Key, effect: Key, contrast: Any, outcome_level: Any, may_guess: bool = False) -> EffectSet:
        x, y = self.table.positions([cause, effect])
        if x == y:
            raise OptionError(f"The cause and the effect are the same column, {self.table.names[x]!r}. Name two.")
        estimand = Estimand.of(self.table, x, y, contrast, outcome_level, may_guess)
        return self.engine.effect(estimand) if isinstance(self.engine, Resampled) else self.engine.effect(x, y)


def effect_confidence_set(
    frame: Any,
    cause: Key,
    effect: Key,
    method: str = "resampled",
    level: float = 0.95,
    *,
    contrast: tuple[Any, Any] | None = None,
    outcome_level: Any = None,
    **options: Any,
) -> EffectSet:
    """The total effects of `cause` on `effect` that stay plausible once the graph's uncertainty is counted.

    method: "resampled" takes any columns. "exact", "exact_pair", "lrt", "lrt_heuristic" and
        "split_lrt" assume linear Gaussian relations with equal error variances.
    contrast: for a cause with levels, (a, b) asks for the mean under b less that under a.
    outcome_level: for an effect with levels, the one whose probability is meant.
    options: the keywords of `discover`, and `n_searches`.
    """
    return _prepare(frame, method, level, **options).effect(cause, effect, contrast, outcome_level)


def effect_confidence_sets(frame: Any, method: str = "resampled", level: float = 0.95, **options: Any) -> pd.DataFrame:
    """One row for each ordered pair of columns. The level holds for each row, not for all at once."""
    analysis = _prepare(frame, method, level, **options)
    sets = (analysis.effect(*pair, None, None, may_guess=True) for pair in permutations(range(len(analysis.table)), 2))
    fields = ["cause", "effect", "intervals", "zero_plausible", "width", "empty", "assumption_pvalue", "quantity"]
    return pd.DataFrame([[getattr(found, field) for field in fields] for found in sets], columns=fields)


@checks_keywords
def effect_after(
    found: Discovery,
    cause: Key,
    effect: Key,
    method: str,
    level: float = 0.95,
    contrast: tuple[Any, Any] | None = None,
    outcome_level: Any = None,
    n_searches: int = _N_SEARCHES,
    n_jobs: int | None = None,
    seed: int | None = None,
) -> EffectSet:
    """`Discovery.effect`."""
    n_jobs, seed = found.n_jobs if n_jobs is None else n_jobs, found.seed if seed is None else seed

    def resampled() -> Resampled:
        return Resampled(found.search, found.test, found.graph, level, n_searches, n_jobs, seed, found.progress)

    return _analysis(found.table, found.search, method, level, seed, resampled).effect(
        cause, effect, contrast, outcome_level
    )


def _prepare(
    frame: Any,
    method: str,
    level: float,
    algorithm: str = "pc",
    test: Any = "regression_ci",
    alpha: float = 0.01,
    types: Types = None,
    tiers: Tiers = None,
    required: Pairs = None,
    forbidden: Pairs = None,
    max_depth: int | None = None,
    cache_path: CachePath = None,
    n_searches: int = _N_SEARCHES,
    n_jobs: int = 1,
    seed: int = 0,
    progress: bool = True,
    **test_options: Any,
) -> _Analysis:
    callers = effect_confidence_set, _prepare
    table, chosen = choose_test(frame, test, types, cache_path, seed, callers, **test_options)
    search = Search.on(table, Knowledge.of(table, tiers, required, forbidden), algorithm, alpha, max_depth)
    return _analysis(
        table,
        search,
        method,
        level,
        seed,
        lambda: Resampled(search, chosen, None, level, n_searches, n_jobs, seed, progress),
    )


def _analysis(
    table: Table, search: Search, method: str, level: float, seed: int, resampled: Callable[[], Resampled]
) -> _Analysis:
    check_choice("method", method, ["resampled", *MOST_COLUMNS])
    check_share("level", level)
    check_whole("seed", seed, 0)
    if len(table) < 2:
        raise DataError("The table has one column, and an effect needs two.")
    if method == "resampled":
        return _Analysis(table, resampled())
    if search.algorithm == "fci":
        raise OptionError(
            f"method={method!r} assumes no hidden causes, unlike algorithm='fci'. Use method='resampled'."
        )
    return _Analysis(table, EqualVariance(table, search.knowledge, method, level, seed))
