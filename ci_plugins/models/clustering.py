"""What clusters mean for a fit: a feature that is alike within them spends a cluster, and not a row."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ci_plugins.models.features import response_rows
from ci_plugins.numerics.groups import group_sums
from ci_plugins.table import Column

MOSTLY = 0.4  # of a column's variance


class Clustering(NamedTuple):
    """For a smoother with conditions that are *coarse*: they vary mostly between the clusters."""

    clusters: np.ndarray
    n_clusters: int
    places: list[int]  # of the coarse ones among its labels and then its numbers
    numbers: list[np.ndarray]  # the values of the coarse numbers, even of those that get only a line


def between_share(column: Column, clusters: np.ndarray) -> float:
    """The share of the variance that lies between clusters, beyond what chance puts there."""
    rows, sizes = response_rows(column), np.bincount(clusters)
    n_clusters = np.count_nonzero(sizes)
    rows -= rows.mean(axis=1, keepdims=True)
    total = float(np.einsum("ij,ij->", rows, rows))
    if not total > 0 or n_clusters >= len(clusters):
        return 0.0
    within = total - float(np.sum(group_sums(rows, clusters) ** 2 / np.maximum(sizes, 1)))
    return max(1 - within / (len(clusters) - n_clusters) / (total / (len(clusters) - 1)), 0.0)


def n_independent(columns: Iterable[Column], n_rows: int, clusters: np.ndarray | None) -> int:
    """What a curved fit on these columns can draw on: the rows, or the clusters if one varies mostly between them."""
    if clusters is not None and any(between_share(column, clusters) > MOSTLY for column in columns):
        return len(np.unique(clusters))
    return n_rows


def cluster_leverage(basis: np.ndarray, weights: np.ndarray | None, clusters: Any) -> np.ndarray:
    """For each row, how much of a shift of its whole cluster a fit takes up. `basis` is orthonormal under `weights`."""
    sums = group_sums(basis if weights is None else basis * weights, clusters)
    return (np.einsum("ij,ij->j", sums, sums) / np.maximum(np.bincount(clusters, weights), 1e-300))[clusters]
