"""Test the independences that a given DAG implies, and correct for their number."""

import math
from collections.abc import Hashable
from typing import NamedTuple

import networkx as nx
import numpy as np

from ci_plugins.graphs.implied import implied_independences
from ci_plugins.numerics.threads import one_blas_thread
from ci_plugins.search.inquiry import Inquiry
from ci_plugins.search.plan import Plan
from ci_plugins.search.progress import progress_bar


class Implication(NamedTuple):
    """The test of one implied independence. Its p-values are NaN unless `status` is "ok"."""

    source: Hashable
    target: Hashable
    given: tuple[Hashable, ...]
    pvalue: float
    adjusted: float
    n_used: int
    status: str
    log_pvalue: float


def tested_implications(plan: Plan, dag: nx.DiGraph) -> list[Implication]:
    """The strongest evidence against the graph comes first, and the queries with no answer last."""
    names, alpha = plan.table.names, plan.search.alpha
    queries = implied_independences(dag, plan.table.content_order)
    with plan.workers() as workers, one_blas_thread(), progress_bar(unit=" tests", disable=not plan.progress) as bar:
        plan.test.prepare_search(
            alpha / max(len(queries), 1)
        )  # a test that draws says if its p-values cannot get there
        inquiry = Inquiry(workers, range(len(names)), names, alpha, bar if plan.progress else None)
        inquiry.begin("Implied independences", len(queries))
        pvalues = inquiry.pvalues_of(queries)
        found = [_implication(plan, query, pvalue) for query, pvalue in zip(queries, pvalues)]
    found.sort(key=lambda own: (own.log_pvalue if own.status == "ok" else math.inf, str(own.source), str(own.target)))
    adjusted = _holm(np.array([own.pvalue for own in found if own.status == "ok"])).tolist()
    return [own._replace(adjusted=value) for own, value in zip(found, adjusted)] + found[len(adjusted) :]


def _implication(plan: Plan, query: tuple[int, ...], pvalue: float) -> Implication:
    """A constant has p = 1, and a sliver of a pair's rows a large one. Neither speaks for the graph."""
    source, target = sorted((plan.table.names[j] for j in query[:2]), key=str)
    given = tuple(sorted((plan.table.names[j] for j in query[2:]), key=str))
    result = plan.test.runner.search_result(list(query))
    status = "too_few_rows" if result.status == "ok" and math.isnan(pvalue) else result.status
    pvalue, log_pvalue = (result.pvalue, result.log_pvalue) if status == "ok" else (math.nan, math.nan)
    return Implication(source, target, given, pvalue, math.nan, result.n_used, status, log_pvalue)


def _holm(ascending: np.ndarray) -> np.ndarray:
    """Holm's (1979) adjusted p-values, which hold however the tests depend on each other."""
    return np.minimum(np.maximum.accumulate(ascending * np.arange(len(ascending), 0, -1)), 1.0)
