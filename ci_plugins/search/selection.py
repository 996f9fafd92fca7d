"""The edges that stand at a false discovery rate.

Every pair of columns is a hypothesis: counting only the edges that the same data picked would void the guarantee.
"""

import numpy as np
from scipy.stats import false_discovery_control

from ci_plugins.search.plan import Plan
from ci_plugins.search.record import Pair, SearchRecord, ordered


def selected(plan: Plan, record: SearchRecord, edges: list[Pair], fdr: float) -> np.ndarray:
    """e-BH where the test gives e-values, and Benjamini–Yekutieli otherwise."""
    if not edges:
        return np.zeros(0, dtype=bool)
    if plan.test.gives_e_values and plan.search.algorithm != "order":  # e-BH is Benjamini–Hochberg on the reciprocals
        pvalues, method = np.exp(-np.maximum(_least_log_e_values(plan, edges), 0.0)), "bh"
    else:
        pvalues, method = np.array([record.nearest[ordered(*edge)].pvalue for edge in edges]), "by"
    everyone = np.ones(len(plan.table) * (len(plan.table) - 1) // 2)
    everyone[: len(edges)] = np.nan_to_num(pvalues, nan=1.0)
    return false_discovery_control(everyone, method=method)[: len(edges)] <= fdr


def _least_log_e_values(plan: Plan, edges: list[Pair]) -> np.ndarray:
    """Over the sets that failed to separate each edge. The search is retraced from the cache to list them."""
    least, order, runner = np.full(len(edges), np.nan), np.array(plan.search.order), plan.test.runner
    with plan.workers(1) as workers, plan.search.skeleton(workers, plan.table) as skeleton:
        for owners, queries in skeleton.tried(np.sort(np.argsort(order)[np.array(edges)], axis=1)):
            found = [runner.result(query).log_e_value for query in order[queries].tolist()]
            np.fmin.at(least, owners, np.array(found, dtype=float))
    return least
