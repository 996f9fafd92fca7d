"""Sums within groups of rows. `groups` numbers them from 0."""

import numpy as np


def group_sums(values: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """For each row of `values`. With no groups, each entry is its own."""
    if groups is None:
        return values
    n_groups = int(groups.max(initial=-1)) + 1
    return np.array([np.bincount(groups, own, n_groups) for own in values]).reshape(len(values), n_groups)
