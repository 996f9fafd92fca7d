"""Fold one-hot indicators back into the label that they stand for."""

from collections.abc import Callable, Hashable, Iterator
from itertools import takewhile

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from ci_plugins.table.column import Column, Kind
from ci_plugins.table.kinds import typed_column
from ci_plugins.table.table import Table

NO_LEVEL = "(none)"  # that of the rows where every indicator is 0, as after `drop_first`
_SEPARATORS = "_.=:-[ "
_LEAST_OVERLAP = 8  # rows that unrelated indicators would share, for sharing none to mean something
_LEAST_OVERLAP_OF_A_STEM = 3
_VERBS = ("is", "was", "has", "had", "got", "did", "does", "can", "ever", "any", "no", "flag")  # stems of plain flags


def folded(table: Table, are_told_apart: Callable[[list[int]], bool]) -> Table:
    """Indicators have no causal order among them, so a search must see them as one column.

    Each indicator's name becomes a level of that column, and another name for it.
    """
    columns = dict(enumerate(table.columns))
    labels: dict[Hashable, Hashable] = {}
    for group in _groups(table):
        if are_told_apart(group) or any(j in table.declared for j in group):
            continue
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
    if not labels:
        return table
    result = Table(list(columns.values()), declared, labels, table.sampling)
    result.answer_like(table, labels)
    return result


def _groups(table: Table) -> Iterator[list[int]]:
    """Columns of 0 and 1 that are never 1 together: two or more with one stem, or three or more with any names."""
    free = [j for j, own in enumerate(table.columns) if _set_level(own) is not None]
    free.sort(key=lambda j: str(table.names[j]))
    by_stem: dict[str, list[int]] = {}
    for j in free:
        name = str(table.names[j])
        stems = {name[:end] for end, letter in enumerate(name) if end and (letter in _SEPARATORS or letter.isdigit())}
        for stem in stems:
            by_stem.setdefault(stem, []).append(j)
    for stem in sorted(by_stem, key=lambda stem: (len(stem), stem)):
        group, is_verb = by_stem[stem], stem.casefold() in _VERBS
        least_overlap = (np.inf if len(group) == 2 else _LEAST_OVERLAP) if is_verb else _LEAST_OVERLAP_OF_A_STEM
        if len(group) > 1 and set(group) <= set(free) and _are_exclusive(table, group, least_overlap):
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


def _are_exclusive(table: Table, group: list[int], least_overlap: float = _LEAST_OVERLAP) -> bool:
    gaps = table.columns[group[0]].missing_rows
    if not all(np.array_equal(table.columns[j].missing_rows, gaps) for j in group):
        return False
    cells = np.delete(np.array([_cells(table, j) for j in group]), gaps, axis=1)
    in_rows, counts = cells.sum(axis=0), cells.sum(axis=1)
    by_chance = (counts.sum() ** 2 - counts @ counts) / (2 * len(in_rows))
    return bool(in_rows.max() == 1 and (in_rows.min() == 1 or by_chance > least_overlap))


def _cells(table: Table, j: int) -> np.ndarray:
    return table.columns[j].values == _set_level(table.columns[j])


def _set_level(column: Column) -> int | None:
    """The code of 1 or true, if the other level is 0 or false."""
    words = [str(level).casefold() for level in column.levels]
    pairs = ("0", "1"), ("0.0", "1.0"), ("false", "true")
    return next((words.index(pair[1]) for pair in pairs if set(words) == set(pair)), None)


def _stem(names: list[Hashable]) -> str:
    shared = "".join(first for first, *_ in takewhile(lambda letters: len(set(letters)) == 1, zip(*map(str, names))))
    return shared[: max(0, *map(shared.rfind, _SEPARATORS))].rstrip(_SEPARATORS)
