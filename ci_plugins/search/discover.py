"""From a table to a graph, in one call."""

import warnings
from typing import Any

from ci_plugins.errors import CIPluginsWarning
from ci_plugins.graphs.knowledge import Knowledge, Pairs, Tiers
from ci_plugins.independence.base import fault_summary
from ci_plugins.independence.cache import CachePath
from ci_plugins.search.choice import choose_test
from ci_plugins.search.discovery import Discovery
from ci_plugins.search.evidence import EdgeEvidence
from ci_plugins.search.run import Search
from ci_plugins.search.workers import Workers
from ci_plugins.table import Types


def discover(
    frame: Any,
    algorithm: str = "pc",
    test: Any = "regression_ci",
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
    **test_options: Any,
) -> Discovery:
    """Search for the causal graph of a DataFrame or an array.

    algorithm: "pc", or "fci" where hidden common causes are possible.
    test: a registered name, causal-learn's own included, or a ready instance. Further keywords,
        such as `laws` or `learner`, go to a test that is given by name.
    tiers: lists of columns, earliest first. A later tier never causes an earlier one.
    required, forbidden: (cause, effect) pairs.
    max_depth: the largest conditioning set, in every stage.
    cache_path: an SQLite file, from which an interrupted search resumes.
    n_jobs: worker processes, as in joblib. The graph does not depend on it.
    """
    table, chosen = choose_test(frame, test, types, cache_path, seed, [discover], **test_options)
    search = Search.on(table, Knowledge.of(table, tiers, required, forbidden), algorithm, alpha, max_depth)
    chosen.prepare_search(alpha)
    try:
        with Workers(chosen, n_jobs) as workers:
            graph, skeleton = search.run(workers, progress)
    finally:
        chosen.cache.flush()
    if chosen.faults:
        warnings.warn(fault_summary(chosen.faults), CIPluginsWarning, stacklevel=2)
    return Discovery(table, search, chosen, graph, EdgeEvidence(skeleton, chosen), seed, n_jobs, progress)
