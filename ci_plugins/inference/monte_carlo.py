"""Monte Carlo p-values, from draws made in chunks of bounded memory."""

import math
from collections.abc import Callable, Iterator

import numpy as np

_CELLS_PER_CHUNK = 1 << 18
_TIE = 1e-9  # sums of the same numbers in another order count as equal


def chunks(n_draws: int, cells_per_draw: int) -> Iterator[int]:
    size = max(_CELLS_PER_CHUNK // cells_per_draw, 1)
    return (min(size, n_draws - begin) for begin in range(0, n_draws, size))


def drawn(draw: Callable[[int], np.ndarray], n_draws: int, cells_per_draw: int) -> np.ndarray:
    return np.concatenate([draw(size) for size in chunks(n_draws, cells_per_draw)])


def log_pvalue(observed: float, draws: np.ndarray) -> float:
    """(1 + the draws that are at least as large) / (1 + the draws)."""
    slack = _TIE * abs(observed) if math.isfinite(observed) else 0.0
    return math.log((1 + np.count_nonzero(draws >= observed - slack)) / (1 + len(draws)))


def extremeness(sums: np.ndarray) -> np.ndarray:
    """How far out each row of `sums` lies among them all, the observed one included.

    It treats all rows alike, so the test stays exact. One column is ranked by its smaller tail, as
    the closed forms are, and several by their Mahalanobis distance.
    """
    if sums.shape[1] > 1:
        centred = sums - sums.mean(axis=0)
        basis, lengths, _ = np.linalg.svd(centred, full_matrices=False)
        return np.sum(basis[:, lengths > 1e-7 * lengths[0]] ** 2, axis=1)
    values, ordered = sums[:, 0], np.sort(sums[:, 0])
    slack = _TIE * max(-ordered[0], ordered[-1], 1e-300)
    below = np.searchsorted(ordered, values + slack, side="right")
    above = len(values) - np.searchsorted(ordered, values - slack, side="left")
    return np.abs(values) / slack * _TIE / 2 - np.minimum(below, above)  # size breaks a tie between the tails
