"""The covariance of a sum of row scores, and the chi-squared statistic that follows from it.

Scores are the rows of a matrix, with one column for each row of the table.
"""

import numpy as np

from ci_plugins.numerics.compiled import Kernel
from ci_plugins.numerics.groups import group_sums
from ci_plugins.numerics.projector import LEAST_UNFITTED, unfitted_share

_NO_VARIANCE = 1e-9  # of the largest eigenvalue
_ROWS_PER_CHUNK = 504  # they stay in the processor's cache
_NO_FACTOR = np.empty((0, 0))


def score_covariance(
    scores: np.ndarray,
    times: np.ndarray | None = None,
    leverage: np.ndarray | float = 0.0,
    clusters: np.ndarray | None = None,
) -> np.ndarray:
    """The sum of each row's outer product: the sandwich's filling, which allows any heteroscedasticity.

    With `times`, a row's scores are all products of the two, made chunk by chunk. A fit shrinks the
    variance of its own rows' residuals by 1 - `leverage`, which is undone. Rows of one cluster are summed first.
    """
    if clusters is not None:
        return score_covariance(cluster_sums(scores, times, leverage, clusters))
    scores, times = np.ascontiguousarray(scores), _NO_FACTOR if times is None else np.ascontiguousarray(times)
    return _covariance(
        scores, times, leverage if isinstance(leverage, np.ndarray) else np.full(scores.shape[1], leverage)
    )


def cluster_sums(
    scores: np.ndarray, times: np.ndarray | None, leverage: np.ndarray | float, clusters: np.ndarray
) -> np.ndarray:
    scores = scores / np.sqrt(unfitted_share(leverage))
    return (
        group_sums(scores, clusters)
        if times is None
        else np.vstack([group_sums(times * own, clusters) for own in scores])
    )


@Kernel
def _covariance(scores: np.ndarray, times: np.ndarray, leverage: np.ndarray) -> np.ndarray:
    size, n_rows = len(scores) * max(len(times), 1), scores.shape[1]
    covariance = np.zeros((size, size))
    for begin in range(0, n_rows, _ROWS_PER_CHUNK):
        chunk = _inflated_products(scores, times, leverage, begin, min(begin + _ROWS_PER_CHUNK, n_rows))
        for j in range(size):
            for k in range(j + 1):
                total = 0.0
                for i in range(chunk.shape[1]):
                    total += chunk[j, i] * chunk[k, i]
                covariance[k, j] = covariance[j, k] = covariance[j, k] + total
    return covariance


@Kernel.inner
def _inflated_products(scores: np.ndarray, times: np.ndarray, leverage: np.ndarray, begin: int, end: int) -> np.ndarray:
    n_times = max(len(times), 1)
    products, inflation, own = np.empty((len(scores) * n_times, end - begin)), np.empty(end - begin), leverage[begin:]
    for i in range(end - begin):
        inflation[i] = 1 / np.sqrt(max(1 - own[i], LEAST_UNFITTED))
    for j in range(len(scores)):
        for k in range(n_times):
            first, out = scores[j, begin:], products[j * n_times + k]
            for i in range(end - begin):
                out[i] = first[i] * inflation[i]
            for i in range(end - begin if len(times) else 0):
                out[i] *= times[k, begin + i]
    return products


def covariance_of_mean(values: np.ndarray, leverage: np.ndarray | float | None = None) -> np.ndarray:
    """The same for the mean of some rows. Unless a `leverage` is given, only that mean was fitted to them."""
    n_rows = values.shape[1]
    centred = values - values.mean(axis=1, keepdims=True)
    return score_covariance(centred / n_rows, leverage=1 / n_rows if leverage is None else leverage)


def effective_units(coefficients: np.ndarray, clusters: np.ndarray | None = None) -> float:
    """The rows or clusters of equal say that would tell a weighted sum's variance as well (Satterthwaite, 1946)."""
    squares = group_sums(coefficients[None] ** 2, clusters)[0]
    return float(squares.sum() ** 2 / (squares @ squares + 1e-300))


def quadratic_form(sums: np.ndarray, covariance: np.ndarray) -> tuple[float, int]:
    """The squared Mahalanobis length, and the rank that it is taken over."""
    if len(sums) == 1:
        variance = float(covariance[0, 0])
        return (float(sums[0]) ** 2 / variance, 1) if variance > 1e-30 else (0.0, 0)
    values, vectors = np.linalg.eigh(covariance)
    kept = values > max(_NO_VARIANCE * values[-1], 1e-30)
    return float(np.sum((sums @ vectors[:, kept]) ** 2 / values[kept])), int(kept.sum())


def row_products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first[:, None] * second).reshape(-1, first.shape[1])
