"""Sums within groups of rows. `groups` numbers them from 0."""

import numpy as np

from ci_plugins.numerics.compiled import Kernel


def group_sums(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """For each row of `values`. With no groups, each entry is its own."""
    if groups is None:
        return values
    n_groups = int(groups.max()) + 1 if len(groups) else 0
    return _sums(np.ascontiguousarray(values, float), groups.astype(np.intp, copy=False), n_groups)


@Kernel
def _sums(values: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
    sums = np.zeros((len(values), n_groups))
    for k in range(len(values)):
        for i in range(len(groups)):
            sums[k, groups[i]] += values[k, i]
    return sums


def effective_size(weights: np.ndarray) -> float:
    """The rows of equal weight that would be as precise."""
    return float(weights.sum() ** 2 / (weights @ weights + 1e-300))
