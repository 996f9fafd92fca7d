"""Fold one-hot indicators back into the label that they stand for."""

from collections.abc import Hashable, Iterator
from os.path import commonprefix

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from ci_plugins.table.column import Kind
from ci_plugins.table.kinds import typed_column
from ci_plugins.table.table import Table

NO_LEVEL = "(none)"  # that of the rows where every indicator is 0, as after `drop_first`
_SEPARATORS = "_.=:-[ "
_LEAST_OVERLAP = 8  # rows that unrelated indicators would share, for sharing none to mean something


def folded(table: Table) -> Table:
    """Indicators have no causal order among them, so a search must see them as one column.

    Each indicator's name becomes a level of that column, and another name for it.
    """
    columns = dict(enumerate(table.columns))
    labels: dict[Hashable, Hashable] = {}
    for group in _groups(table):
        names = [table.names[j] for j in group]
        cells = np.array([_cells(table, j) for j in group])
        codes = np.where(cells.any(axis=0), cells.argmax(axis=0) + 1, 0)
        codes[table.columns[group[0]].missing_rows] = -1
        label = pd.Series(pd.Categorical.from_codes(codes, [NO_LEVEL, *names])).cat.remove_unused_categories()
        name: Hashable = _stem(names)
        if not name or name in table.names or name in labels.values():
            name = "|".join(map(str, names))
        labels.update(dict.fromkeys(names, name))
        columns = {j: column for j, column in columns.items() if j not in group[1:]}
        columns[group[0]] = typed_column(name, label, Kind.CATEGORICAL)
    declared = {place for place, j in enumerate(columns) if j in table.declared}
    return Table(list(columns.values()), declared, labels) if labels else table


def _groups(table: Table) -> Iterator[list[int]]:
    """Columns of 0 and 1 that are never 1 together: two or more with one stem, or three or more with any names."""
    free = [j for j, own in enumerate(table.columns) if set(own.levels) == {0, 1} and j not in table.declared]
    free.sort(key=lambda j: str(table.names[j]))
    by_stem: dict[str, list[int]] = {}
    for j in free:
        name = str(table.names[j])
        for end in (end for end, letter in enumerate(name) if end and letter in _SEPARATORS):
            by_stem.setdefault(name[:end], []).append(j)
    for stem in sorted(by_stem, key=len):
        if len(group := by_stem[stem]) > 1 and set(group) <= set(free) and _are_exclusive(table, group):
            free = [j for j in free if j not in group]
            yield group
    if len(free) > 2:
        cells = np.array([_cells(table, j) for j in free], np.float32)
        shared = cells @ cells.T
        by_chance = np.outer(shared.diagonal(), shared.diagonal()) / table.n_rows
        parts = connected_components((shared == 0) & (by_chance > _LEAST_OVERLAP / 2))[1]
        for part in np.flatnonzero(np.bincount(parts) > 2):
            if _are_exclusive(table, group := [free[k] for k in np.flatnonzero(parts == part)]):
                yield group


def _are_exclusive(table: Table, group: list[int]) -> bool:
    gaps = table.columns[group[0]].missing_rows
    if not all(np.array_equal(table.columns[j].missing_rows, gaps) for j in group):
        return False
    cells = np.delete(np.array([_cells(table, j) for j in group]), gaps, axis=1)
    in_rows, counts = cells.sum(axis=0), cells.sum(axis=1)
    by_chance = (counts.sum() ** 2 - counts @ counts) / (2 * len(in_rows))
    return bool(in_rows.max() == 1 and (in_rows.min() == 1 or by_chance > _LEAST_OVERLAP))


def _cells(table: Table, j: int) -> np.ndarray:
    return table.columns[j].values == table.columns[j].levels.index(1)


def _stem(names: list[Hashable]) -> str:
    shared = commonprefix([str(name) for name in names])
    return shared[: max(0, *map(shared.rfind, _SEPARATORS))].rstrip(_SEPARATORS)
