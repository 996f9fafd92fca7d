"""Find numbers that others give almost exactly: a rounded total, another unit, a copy with a typo."""

from collections.abc import Iterator

import numpy as np
from scipy.stats import rankdata

from ci_plugins.table.table import Table

_MOST_ROWS = 2000
_ROWS_PER_COLUMN = 4  # with fewer, any column is nearly a sum of the others
_MOST_LEFT = 0.002  # of a column's variance
_LEAST_LOSS = 3  # leaving out a member multiplies what is left by this much
_AGREEING_SHARE = 0.97


def near_copies(table: Table) -> Iterator[tuple[int, ...]]:
    """Groups of positions, among the numbers that are present in most rows. Exact copies are `Table.recodings`."""
    is_copy = np.tril(table.recodings & table.recodings.T).any(axis=1)
    numbers = [
        j
        for j, own in enumerate(table.columns)
        if not (own.is_label or is_copy[j]) and len(own.missing_rows) < 0.1 * table.n_rows
    ]
    if len(numbers) < 2:
        return
    cells = np.array([table.columns[j].encoded[:: table.n_rows // _MOST_ROWS + 1] for j in numbers])
    cells = cells[:, ~np.isnan(cells).any(axis=0)]
    if cells.shape[1] < _ROWS_PER_COLUMN * len(numbers) + 10 or (varies := np.ptp(cells, axis=1) > 1e-6).sum() < 2:
        return
    cells, positions = cells[varies], np.array(numbers)[varies]
    for group in sorted({*_sums(cells), *_twins(cells)}):
        members = tuple(positions[list(group)].tolist())
        if len(members) > 2 or not (table.recodings[members] or table.recodings[members[::-1]]):
            yield members


def _sums(cells: np.ndarray) -> Iterator[tuple[int, ...]]:
    """For each column that the others nearly give, those that it cannot do without."""
    precision = np.linalg.inv(np.corrcoef(cells) + _MOST_LEFT / 100 * np.eye(len(cells)))
    own = precision.diagonal()
    needed = precision**2 / np.outer(own, own) > 1 - 1 / _LEAST_LOSS
    for j in np.flatnonzero(own > 1 / _MOST_LEFT):
        if len(group := np.flatnonzero(needed[j])) > 1:
            yield tuple(group.tolist())


def _twins(cells: np.ndarray) -> Iterator[tuple[int, ...]]:
    """Pairs whose ranks agree in nearly every row, which a few typos do not change."""
    ranks = rankdata(cells, axis=1) / cells.shape[1]
    for a, b in np.argwhere(np.triu(np.corrcoef(ranks) > 0.95, 1)).tolist():
        if np.mean(np.abs(ranks[a] - ranks[b]) < 0.015) > _AGREEING_SHARE:
            yield a, b
