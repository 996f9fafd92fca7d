"""Features in the compact form that the likelihoods read: repeated rows once, and large labels as codes."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from math import prod

import numpy as np
import pandas as pd

from ci_plugins.numerics.compiled import Kernel
from ci_plugins.regression.features import Features
from ci_plugins.table import Column

_MOST_DENSE_LEVELS = 5
_LEAST_ROWS_TO_COLLAPSE = 1000
_MOST_CELLS_PER_ROW = 4096  # beyond this many possible cells for each row, rows hardly ever repeat


@lru_cache(maxsize=4)
def ones(n_rows: int) -> np.ndarray:
    """A shared array, which callers must not write to."""
    return np.ones(n_rows)


class Design:
    """Predictors on some rows, one feature to a row of the matrix.

    Labels with many levels stay as codes in `sparse`, which holds the feature that is 1, or -1 for
    none. All other features are in `dense`, and `dense_features` gives their places.
    """

    def __init__(self, dense: np.ndarray, dense_features: np.ndarray, sparse: np.ndarray, width: int) -> None:
        self.dense = dense
        self.dense_features = dense_features
        self.sparse = sparse
        self.width = width

    @classmethod
    def of(cls, columns: Sequence[Column], n_rows: int, rows: np.ndarray | None = None) -> Design:
        """Build the design on `rows`, which are `n_rows` in number and have no missing cell."""
        dense, cells, codes, places, width = [], [], [], [0], 1
        for column in columns:
            n_features = len(column.levels) - 1 if column.is_label else 1
            own = column.codes if column.is_label else column.encoded
            own = own if rows is None else own[rows]
            if len(column.levels) > _MOST_DENSE_LEVELS:
                codes.append(np.where(own > 0, own + np.int32(width - 1), np.int32(-1)))
            else:
                dense.append(column)
                cells.append(own)
                places += range(width, width + n_features)
            width += n_features
        sparse = np.array(codes) if codes else np.empty((0, n_rows), np.int32)
        return cls(Features.of(dense)(cells, n_rows), np.array(places), sparse, width)

    @classmethod
    def of_matrix(cls, matrix: np.ndarray) -> Design:
        """Wrap ready features, of which the first is the intercept."""
        no_codes = np.empty((0, matrix.shape[1]), np.int32)
        return cls(np.ascontiguousarray(matrix), np.arange(len(matrix)), no_codes, len(matrix))

    @cached_property
    def matrix(self) -> np.ndarray:
        if not len(self.sparse):
            return self.dense
        matrix = np.zeros((self.width + 1, self.dense.shape[1]))  # the code -1 lands in a spare row
        matrix[self.dense_features] = self.dense
        matrix[self.sparse, np.arange(matrix.shape[1])] = 1.0
        return matrix[:-1]


def distinct_rows(columns: Sequence[Column], rows: np.ndarray | None) -> tuple[np.ndarray | None, np.ndarray]:
    """Collapse repeated rows where that pays: one row for each distinct cell, and the cell's count."""
    n_rows = len(columns[0]) if rows is None else len(rows)
    sizes = [column.n_distinct for column in columns] if n_rows >= _LEAST_ROWS_TO_COLLAPSE else [n_rows]
    n_cells = prod(sizes)
    if 2 * max(sizes) > n_rows or n_cells > _MOST_CELLS_PER_ROW * n_rows:
        return rows, ones(n_rows)
    cell = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        _append_digit(cell, column.codes, column.n_distinct)
    if rows is not None:
        cell = cell[rows]
    if n_cells > 4 * n_rows:
        cell, n_cells = pd.factorize(cell)[0], n_rows
    examples, counts = _tally(cell, n_cells)
    return examples if rows is None else rows[examples], counts


@Kernel
def _append_digit(numbers: np.ndarray, digits: np.ndarray, base: int) -> None:
    for i in range(len(numbers)):
        numbers[i] = numbers[i] * base + digits[i]


@Kernel
def _tally(cell: np.ndarray, n_cells: int) -> tuple[np.ndarray, np.ndarray]:
    """For each cell that has rows, one of them and their number."""
    examples, counts, n_filled = np.empty(n_cells, np.intp), np.zeros(n_cells), 0
    for i in range(len(cell)):
        examples[cell[i]] = i
        counts[cell[i]] += 1
    for k in range(n_cells):
        if counts[k]:
            examples[n_filled], counts[n_filled] = examples[k], counts[k]
            n_filled += 1
    return examples[:n_filled], counts[:n_filled]
