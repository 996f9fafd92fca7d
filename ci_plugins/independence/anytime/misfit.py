"""What the errors of two fits may add to the mean product of their residuals, which a bet must not take for evidence.

A test on a table judges a fit by its own rows. A bet uses it on later ones, from when few rows have shaped it.
"""

import math
from collections.abc import Iterable

import numpy as np

from ci_plugins.numerics.groups import group_sums

_GAIN_PER_TERM = 5.0  # each term that was admitted stands for about one more that is still just under its bar
_UNSEEN_ROWS = 70  # on so few, a fit may lack a term and show no sign of it
_MOST_CODES = 1000
_SURE = 3.0  # standard errors


def share_of_misfit(x: np.ndarray, y: np.ndarray, n_terms: float, whole_numbers: Iterable[np.ndarray]) -> float:
    """Of the mean product of two sets of residuals, from fits with `n_terms` beyond their first ones.

    A condition among the `whole_numbers` may be a code, each of whose values has a level of its own. Two rows with one
    value then go together as much as a row does with itself, and all may be misfit until the rows show otherwise.
    """
    n_rows, total = x.shape[1], float(np.sum(x * y))
    if not (mean := total / n_rows) > 0:
        return 1.0
    spread = math.sqrt(np.sum((x @ x.T) * (y @ y.T))) / n_rows
    misfit = spread * _GAIN_PER_TERM * (n_terms + _UNSEEN_ROWS / n_rows) / n_rows
    for cells in whole_numbers:
        codes = np.unique(cells, return_inverse=True)[1]
        if (n_pairs := np.sum(np.bincount(codes) ** 2) - n_rows) * _MOST_CODES >= n_rows**2:
            between = (np.sum(group_sums(x, codes) * group_sums(y, codes)) - total) / n_pairs
            if mean - between < _SURE * (error := spread / math.sqrt(n_pairs)):
                return 1.0
            misfit += max(between - error, 0.0)
    return min(misfit / mean, 1.0)
