"""The covariance of a sum of row scores, and the chi-squared statistic that follows from it.

Scores are the rows of a matrix, with one column for each row of the table.
"""

from collections.abc import Iterator

import numpy as np

from ci_plugins.numerics.projector import unfitted_share

_NO_VARIANCE = 1e-9  # of the largest eigenvalue
_CELLS_PER_CHUNK = 1 << 21


def score_covariance(
    scores: np.ndarray, times: np.ndarray | None = None, leverage: np.ndarray | float = 0.0
) -> np.ndarray:
    """The sum of each row's outer product: the sandwich's filling, which allows any heteroscedasticity.

    With `times`, a row's scores are all products of the two, made chunk by chunk. A fit shrinks the
    variance of its own rows' residuals by 1 - `leverage`, which is undone.
    """
    n_rows, size = scores.shape[1], len(scores) * (1 if times is None else len(times))
    inflated = scores / np.sqrt(unfitted_share(leverage))
    covariance = np.zeros((size, size))
    for rows in row_chunks(n_rows, size):
        chunk = inflated[:, rows] if times is None else row_products(inflated[:, rows], times[:, rows])
        covariance += chunk @ chunk.T
    return covariance


def covariance_of_mean(values: np.ndarray, leverage: np.ndarray | float | None = None) -> np.ndarray:
    """The same for the mean of some rows. Unless a `leverage` is given, only that mean was fitted to them."""
    n_rows = values.shape[1]
    centred = values - values.mean(axis=1, keepdims=True)
    return score_covariance(centred / n_rows, leverage=1 / n_rows if leverage is None else leverage)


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


def row_chunks(n_rows: int, cells_per_row: int) -> Iterator[slice]:
    step = max(_CELLS_PER_CHUNK // max(cells_per_row, 1), 1)
    return (slice(begin, begin + step) for begin in range(0, n_rows, step))
