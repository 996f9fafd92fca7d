"""Find columns that are another column over again: a copy, a conversion or a grouping."""

from collections.abc import Sequence

import numpy as np

from ci_plugins.numerics.compiled import Kernel
from ci_plugins.table.column import Column

_FINE_ROUNDING = 0.9995  # the correlation above which a rounded copy stands for the original


def find_recodings(columns: Sequence[Column]) -> np.ndarray:
    """Entry [z, x] is true if z determines x, on the rows that have both.

    Labels determine any column that is constant within each of them. Numbers determine a monotone
    function of themselves, and labels that each cover one stretch of them.
    """
    cells = np.array([column.values for column in columns])
    n_levels = np.array([len(column.levels) for column in columns])
    found = np.zeros((len(columns), len(columns)), dtype=bool)
    for z, column in enumerate(columns):
        order = np.argsort(column.values)[: len(column.present)]
        _mark_functions_of(z, order, cells, n_levels, found[z])
    np.fill_diagonal(found, False)
    for z, x in np.argwhere(found & ~found.T & np.outer(n_levels == 0, n_levels == 0)):
        pair = np.array([columns[z].encoded, columns[x].encoded])
        pair = pair[:, ~np.isnan(pair).any(axis=0)]
        with np.errstate(invalid="ignore", divide="ignore"):
            found[x, z] = abs(np.corrcoef(pair)[0, 1]) > _FINE_ROUNDING
    return found


@Kernel
def _mark_functions_of(z: int, order: np.ndarray, cells: np.ndarray, n_levels: np.ndarray, found: np.ndarray) -> None:
    """Walk the rows in z's order. Nearly every other column is ruled out within a few rows."""
    for x in range(len(cells)):
        last_z, last_x = np.nan, np.nan
        rises, falls = 0, 0
        possible = True
        for row in order:
            value = cells[x, row]
            if np.isnan(value):
                continue
            if value != last_x and not np.isnan(last_x):
                rises += value > last_x
                falls += value < last_x
                wanders = rises + falls >= n_levels[x] if n_levels[x] else rises > 0 and falls > 0
                if cells[z, row] == last_z or (n_levels[z] == 0 and wanders):
                    possible = False
                    break
            last_z, last_x = cells[z, row], value
        found[x] = possible and rises + falls > 0
