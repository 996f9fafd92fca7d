"""From a table to a graph, in one call."""

import inspect
from collections.abc import Callable
from typing import Any

from ci_plugins.api.discovery import Discovery
from ci_plugins.search.plan import Plan, plan_for
from ci_plugins.table.diagnosis import findings


def _signed_like[**Keywords](declaration: Callable[Keywords, Plan]) -> Callable[[Any], Callable[Keywords, Discovery]]:
    """Show the declaration's keywords to `help`, editors and type checkers."""

    def sign(function: Any) -> Any:
        function.__signature__ = inspect.signature(declaration).replace(return_annotation=Discovery)
        return function

    return sign


@_signed_like(Plan)
def discover(*arguments: Any, **keywords: Any) -> Discovery:
    """Search for the causal graph of a DataFrame or an array.

    algorithm: "order", "pc", or "fci" where hidden common causes are possible. The default is "order",
        and "pc" for e_value, shift_crt and tests from elsewhere.
    test: a registered name, causal-learn's own included, or a ready instance. Further keywords,
        such as `laws` or `learner`, go to a test that is given by name.
    tiers: lists of columns, earliest first, or a dict of them by name. A later tier never causes an earlier one.
    required, forbidden: (cause, effect) pairs. Either end may be a list.
    roots, sinks: columns that no other column causes, and columns that cause no other.
        In all of these a pattern such as "lab_*" stands for the columns that it matches.
    max_depth: the largest conditioning set, in every stage of PC and FCI. It does not limit a column's
        parents in the order search.
    cache_path: an SQLite file, from which an interrupted search resumes.
    cluster, sample_weight: the columns that hold each row's cluster and sampling weight. They are no nodes.
    correct_missing: retest a dependence with weights, where missing cells may have made it.
    n_jobs: worker processes, as in joblib. The graph does not depend on it.
    """
    plan = plan_for("discover", (), *arguments, **keywords)
    with plan.workers() as workers:
        record = plan.search.run(workers, plan.progress)
    plan.warn_of_faults()
    correction = plan.test.runner.correction
    return Discovery(plan, record, findings(plan.table, correction.findings() if correction else ()))
