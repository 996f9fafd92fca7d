"""Cells that are missing because they cannot exist, as the pregnancies of men."""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ci_plugins.table.table import Table

_LEAST_ROWS = 10
_LOG_CHANCE = math.log(1e-8)


class Inapplicable(NamedTuple):
    """The column has no cell in the `rows` where the column `label` has one of these `levels`."""

    rows: np.ndarray
    label: int
    levels: tuple[object, ...]


def inapplicable(table: Table, j: int, ignored: Collection[int] = ()) -> Inapplicable | None:
    """By the label that accounts for the most rows, where their being all missing is far beyond chance."""
    column, found = table.columns[j], None
    if not 0 < len(column.missing_rows) < len(column):
        return None
    least = max(_LEAST_ROWS, _LOG_CHANCE / math.log(len(column.missing_rows) / len(column)))
    for k in table.essence_order:
        label = table.columns[k]
        if label.is_label and k != j and k not in ignored:
            n_missing = np.bincount(label.codes[column.missing_rows] + 1, minlength=len(label.levels) + 1)[1:]
            codes = np.flatnonzero((n_missing == label.level_counts) & (n_missing >= least))
            if n_missing[codes].sum() > (0 if found is None else found.rows.sum()):
                found = Inapplicable(np.isin(label.codes, codes), k, tuple(label.levels[code] for code in codes))
    return found
