"""Columns with long tails, many zeros or rare levels."""

from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from scipy import stats


def _uneven(n_levels, power):
    bounds = np.cumsum(np.arange(1.0, n_levels + 1) ** -power)
    return lambda shares: pd.Categorical(np.searchsorted(bounds / bounds[-1], shares))


NUMBERS = {  # each is a rising function of a uniform column
    "lognormal": lambda shares: np.exp(2 * stats.norm.ppf(shares)),
    "Pareto": lambda shares: 1 / (1 - shares),
    "Cauchy": lambda shares: np.tan(np.pi * (shares - 0.5)),
    "mostly zero": lambda shares: np.where(shares > 0.9, -np.log((1 - shares) / 0.1), 0.0),
    "mildly skewed": lambda shares: np.exp(0.4 * stats.norm.ppf(shares)),
}
COLUMNS = NUMBERS | {
    "rare flag": lambda shares: shares > 0.97,
    "8 levels": _uneven(8, 2),
    "20 levels": _uneven(20, 1),
    "20 even levels": _uneven(20, 0),
    "50 levels": _uneven(50, 1),
}
PAIRINGS = list(combinations_with_replacement(COLUMNS, 2))


def skewed_pair(first, second, rng, n=300, correlation=0.0):
    """x and y, joined by a Gaussian copula."""
    x, noise = rng.normal(size=(2, n))
    y = correlation * x + np.sqrt(1 - correlation**2) * noise
    return pd.DataFrame({"x": COLUMNS[first](stats.norm.cdf(x)), "y": COLUMNS[second](stats.norm.cdf(y))}), {}


def independent_table(sorts, n_rows, rng):
    return pd.DataFrame({j: COLUMNS[sort](rng.random(n_rows)) for j, sort in enumerate(sorts)})


def independent_pvalues(make_test, first, second, n_rows, n_columns, rng):
    """Between each of `n_columns` columns of one sort and each of as many of the other."""
    test = make_test(independent_table([first] * n_columns + [second] * n_columns, n_rows, rng))
    return np.array([test(x, n_columns + y) for x in range(n_columns) for y in range(n_columns)])


def spearman(frame):
    return lambda *query: stats.spearmanr(frame.x, frame.y).pvalue
