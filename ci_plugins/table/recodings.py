"""Find columns that are another column over again: a copy, a conversion or a grouping."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaln

from ci_plugins.numerics.compiled import Kernel
from ci_plugins.table.column import Column

_FINE_ROUNDING = 0.9995  # the correlation above which a rounded copy stands for the original
_LOG_COINCIDENCE = math.log(1e-4)  # a pattern that unrelated columns show more often than this proves nothing
_LEAST_SHARED_ROWS = 8  # on fewer, no pattern is that rare


def find_recodings(columns: Sequence[Column]) -> np.ndarray:
    """Entry [z, x] is true if z determines x, on the rows that have both, and not by coincidence.

    Labels determine any column that is constant within each of them. Numbers determine a monotone
    function of themselves, and labels that each cover one stretch of them.
    """
    cells = np.array([column.values for column in columns])
    n_levels = np.array([len(column.levels) for column in columns])
    least_shared = min(_LEAST_SHARED_ROWS, len(columns[0]))
    fits = np.zeros((len(columns), len(columns)), dtype=bool)
    for z, column in enumerate(columns):
        order = np.argsort(column.values)[: len(column.present)]
        _mark_functions_of(z, order, cells, n_levels, least_shared, fits[z])
    np.fill_diagonal(fits, False)
    found = np.zeros_like(fits)
    for z, x in np.argwhere(fits).tolist():
        shared = np.flatnonzero(~np.isnan(cells[[z, x]]).any(axis=0))
        source, image = columns[z].take(shared), columns[x].take(shared)
        is_whole_copy = fits[x, z] and len(shared) == len(columns[z])
        if is_whole_copy or _log_chance(source, image) < _LOG_COINCIDENCE:
            found[z, x] = True
            if not (source.is_label or image.is_label):
                found[x, z] |= abs(np.corrcoef(source.encoded, image.encoded)[0, 1]) > _FINE_ROUNDING
    return found


def _log_chance(source: Column, image: Column) -> float:
    """Roughly, how often a shuffle of `image` would be such a function of `source`."""
    counts = image.level_counts[image.level_counts > 0]
    if source.is_label:  # each level's first row is free, and all its others must match that one
        firsts = np.unique(source.codes, return_index=True)[1]
        log_shares = np.log(image.level_counts[image.codes] / len(image))
        return float(log_shares.sum() - log_shares[firsts].sum())
    log_orders_of_values = gammaln(len(counts) + 1) if image.is_label else math.log(2)
    return float(log_orders_of_values + gammaln(counts + 1).sum() - gammaln(len(image) + 1))


@Kernel
def _mark_functions_of(
    z: int, order: np.ndarray, cells: np.ndarray, n_levels: np.ndarray, least_shared: int, found: np.ndarray
) -> None:
    """Walk the rows in z's order. Nearly every other column is ruled out within a few rows."""
    seen_in = np.full(max(n_levels.max(), 1), -1)  # for each level, the last column x that had it
    for x in range(len(cells)):
        last_z, last_x = np.nan, np.nan
        shared, rises, falls = 0, 0, 0
        possible = True
        for row in order:
            value = cells[x, row]
            if np.isnan(value):
                continue
            shared += 1
            if value != last_x:
                rises += value > last_x
                falls += value < last_x
                wanders = rises > 0 and falls > 0
                if n_levels[x]:
                    wanders = seen_in[int(value)] == x
                    seen_in[int(value)] = x
                if cells[z, row] == last_z or (n_levels[z] == 0 and wanders):
                    possible = False
                    break
            last_z, last_x = cells[z, row], value
        found[x] = possible and rises + falls > 0 and shared >= least_shared
