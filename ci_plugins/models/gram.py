"""Least squares for any query, from sub-blocks of one Gram matrix, at a cost free of the rows."""

from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import qr

from ci_plugins.models.design import Design
from ci_plugins.numerics.compiled import Kernel
from ci_plugins.table import Table

_CELLS_PER_CHUNK = 1 << 21
_LOST_DIGITS = 1e-7  # a pivot this small, against the whole column, is worked out again by QR
_NOTHING = 1e-32  # stands for a residual of zero, so that the F statistic stays finite
_COLLINEAR = 1e-10  # on the length of a residual, against the length of its column


class Geometry(NamedTuple):
    """How X and Y lie once Z is projected out, on the complete rows. Fields are floats or arrays."""

    n: Any
    rank_z: Any  # the intercept included
    rank_x: Any  # what X adds to that
    rank_y: Any
    levels_x: Any  # the levels in these rows; for a number, 2 if it varies and 1 if not
    levels_y: Any
    rarest_x: Any  # the rows of the rarest level; n for a number
    rarest_y: Any
    spread_x: Any  # the residual sum of squares, over all of a label's indicators
    spread_y: Any
    reached_x: Any  # the part of that which the other of the pair explains
    reached_y: Any
    explained: Any  # the sum of squared canonical correlations: the partial R² if either is a number
    unexplained: Any  # 1 - explained, without the cancellation
    g_squared: Any  # the likelihood ratio of the two-way table, for two labels and no Z
    recoded: Any  # one column of Z determines X or Y
    imprecise: Any

    def swapped(self) -> "Geometry":
        """With X and Y exchanged."""
        return Geometry._make(_SWAP(self))


_SWAP = itemgetter(
    *(Geometry._fields.index(name.replace("_x", "_Y").replace("_y", "_x").lower()) for name in Geometry._fields)
)


class Gram:
    """The products of all columns, with an indicator for every level and zero for a missing cell."""

    def __init__(self, table: Table) -> None:
        self.table = table
        columns = table.columns
        n_levels = np.array([len(column.levels) for column in columns])
        widths = np.maximum(n_levels, 1)[table.content_order]
        starts = np.empty(len(columns), np.int64)
        starts[table.content_order] = 1 + np.cumsum(widths) - widths
        gaps = [column.missing_rows for column in columns]
        gap_starts = np.cumsum([0, *map(len, gaps)])
        # The kernel reads single cells only to take incomplete rows out again.
        cells = np.array([column.encoded for column in columns]).T.copy() if gap_starts[-1] else np.empty((0, 0))
        products = self._products(starts, 1 + int(widths.sum()))
        self._arrays = (products, starts, n_levels, cells, np.concatenate(gaps), gap_starts, table.recodings)

    def _products(self, starts: np.ndarray, width: int) -> np.ndarray:
        products = np.zeros((width, width))
        size = max(_CELLS_PER_CHUNK // width, 1024)
        for begin in range(0, self.table.n_rows, size):
            chunk = np.ones((width, min(size, self.table.n_rows - begin)))
            for start, column in zip(starts, self.table.columns):
                cells = column.encoded[begin : begin + size]
                if column.levels:
                    chunk[start : start + len(column.levels)] = cells == np.arange(len(column.levels))[:, None]
                else:
                    chunk[start] = np.where(np.isnan(cells), 0.0, cells)
            products += chunk @ chunk.T
        return products

    def geometries(self, queries: np.ndarray) -> np.ndarray:
        """One row of `Geometry` fields for each row (x, y, *z) of `queries`."""
        found = np.empty((len(queries), len(Geometry._fields)))
        if _project(queries, *self._arrays, found):
            for i in np.flatnonzero(found[:, -1]):
                found[i] = self._by_qr(queries[i], Geometry(*found[i]))
        return found

    def _by_qr(self, query: np.ndarray, rough: Geometry) -> Geometry:
        rows = self.table.complete_rows(query)
        x, y, *z = (self.table.columns[j].take(rows) for j in query)
        basis = orthonormal(Design.of(z, len(x)).matrix)
        terms = [Design.of([column], len(x)).matrix[1:] for column in (x, y)]
        basis_x, basis_y = (orthonormal(term, basis) for term in terms)
        smaller, larger = sorted((basis_x, basis_y), key=len)
        overlap = smaller @ larger.T
        return rough._replace(
            rank_z=len(basis),
            rank_x=len(basis_x),
            rank_y=len(basis_y),
            levels_x=rough.levels_x if x.is_label else 2 - x.is_constant,
            levels_y=rough.levels_y if y.is_label else 2 - y.is_constant,
            spread_x=np.inf,  # unknown in the table's own scale, so no bound may rest on it
            spread_y=np.inf,
            reached_x=0.0,
            reached_y=0.0,
            explained=np.sum(overlap**2),
            unexplained=max(np.sum((smaller - overlap @ larger) ** 2), _NOTHING),
        )


def orthonormal(features: np.ndarray, against: np.ndarray | None = None) -> np.ndarray:
    """Orthonormal rows that span what `features` add to the orthonormal rows `against`."""
    lengths = np.linalg.norm(features, axis=1)
    residuals = features[lengths > 0] / lengths[lengths > 0, None]
    if not len(residuals):
        return residuals
    if against is not None:
        for _ in range(2):  # the second pass removes what rounding left of the first
            residuals = residuals - (residuals @ against.T) @ against
    basis, triangle, _ = qr(residuals.T, mode="economic", pivoting=True, check_finite=False)
    return basis.T[: np.count_nonzero(np.abs(np.diag(triangle)) > _COLLINEAR)]


@Kernel
def _sweep(block: np.ndarray, size: int, begin: int, end: int, until: int, scale: np.ndarray) -> tuple[int, bool]:
    """Eliminate the pivots begin..end from the rows before `until`, and zero those with nothing left.

    Return the rank, and whether rounding leaves it in doubt. `scale` is negative for a pivot that
    may be zero as a matter of course, such as an indicator's.
    """
    rank, doubt = 0, False
    for j in range(begin, end):
        pivot = block[j, j]
        if pivot <= (_LOST_DIGITS * scale[j] if scale[j] >= 0 else -1e-10 * scale[j]):
            doubt |= scale[j] > 0
            block[j, j] = 0.0
            continue
        rank += 1
        for i in range(j + 1, until):
            factor = block[i, j] / pivot
            if factor != 0.0:
                for k in range(size):
                    block[i, k] -= factor * block[j, k]
    return rank, doubt


@Kernel
def _project(
    queries: np.ndarray,
    products: np.ndarray,
    starts: np.ndarray,
    n_levels: np.ndarray,
    cells: np.ndarray,
    gaps: np.ndarray,
    gap_starts: np.ndarray,
    recodings: np.ndarray,
    found: np.ndarray,
) -> bool:
    """Fill in one `Geometry` for each query, and say whether any is imprecise."""
    n_terms, largest, any_doubt = queries.shape[1], 1, False
    for q in range(len(queries)):
        size = 1
        for t in range(n_terms):
            size += max(n_levels[queries[q, t]], 1)
        largest = max(largest, size)
    block, floats = np.empty((largest, 2 * largest)), np.empty((2, largest + 1))
    whole = np.empty((4, largest + 1), np.int64)
    scale, value, feature, terms, offsets, place = floats[0], floats[1], whole[0], whole[1], whole[2], whole[3]
    for q in range(len(queries)):
        # The block's order is the intercept, Z, X, Y.
        size, feature[0], scale[0], recoded = 1, 0, -products[0, 0], False
        for t in range(n_terms):
            column = terms[t] = queries[q, (t + 2) % n_terms]
            offsets[t] = size
            if t < n_terms - 2:
                recoded |= recodings[column, queries[q, 0]] or recodings[column, queries[q, 1]]
            may_vanish = n_levels[column] > 0
            for u in range(min(t, n_terms - 2)):  # a number that an earlier label fixes leaves exactly nothing
                may_vanish |= n_levels[terms[u]] > 0 and recodings[terms[u], column]
            for j in range(starts[column], starts[column] + max(n_levels[column], 1)):
                feature[size] = j
                scale[size] = -max(products[j, j], 1.0) if may_vanish else products[j, j]
                size += 1
        offsets[n_terms] = size
        at_x, at_y = offsets[n_terms - 2], offsets[n_terms - 1]
        for i in range(size):
            for j in range(size):
                block[i, j] = products[feature[i], feature[j]]

        for t in range(n_terms):
            for gap in range(gap_starts[terms[t]], gap_starts[terms[t] + 1]):
                filled, place[0], value[0] = 1, 0, 1.0
                for u in range(n_terms):
                    cell = cells[gaps[gap], terms[u]]
                    if not np.isnan(cell):
                        place[filled] = offsets[u] + (int(cell) if n_levels[terms[u]] else 0)
                        value[filled] = 1.0 if n_levels[terms[u]] else cell
                        filled += 1
                    elif u < t:  # the row went out with an earlier column
                        filled = 0
                        break
                for i in range(filled):
                    for j in range(filled):
                        block[place[i], place[j]] -= value[i] * value[j]

        n = found[q, 0] = block[0, 0]
        for side in range(2):
            t, levels, rarest = n_terms - 2 + side, 0, n
            for j in range(offsets[t], offsets[t] + n_levels[terms[t]]):
                if block[j, j] > 0:
                    levels, rarest = levels + 1, min(rarest, block[j, j])
            found[q, 4 + side], found[q, 6 + side] = levels if n_levels[terms[t]] else 2, rarest
        x, y = queries[q, 0], queries[q, 1]
        two_labels, g_squared = n_levels[x] > 0 and n_levels[y] > 0, 0.0
        for i in range(at_x, at_y if two_labels and n_terms == 2 else 0):
            for j in range(at_y, size):
                if block[i, j] > 0:
                    g_squared += 2 * block[i, j] * np.log(block[i, j] * n / (block[i, i] * block[j, j]))

        found[q, 1], doubt = _sweep(block, size, np.int64(0), at_x, size, scale)
        spread_x = spread_y = 0.0
        for i in range(at_x, size):
            spread_x += block[i, i] * (i < at_y)
            spread_y += block[i, i] * (i >= at_y)
        found[q, 2], doubt_x = _sweep(block, size, at_x, at_y, at_y, scale)
        for i in range(at_x, at_y):
            for j in range(at_y, size):
                block[j, size + i - at_x] = block[i, j]  # already whitened on X's side; Y's follows
        found[q, 3], doubt_y = _sweep(block, size + at_y - at_x, at_y, size, size, scale)
        explained = reached_x = reached_y = 0.0
        for i in range(at_x, at_y):
            for j in range(at_y, size):
                if block[i, i] > 0:
                    reached_y += block[i, j] ** 2 / block[i, i]
                if block[j, j] > 0:
                    reached_x += block[j, i] ** 2 / block[j, j]
                if block[i, i] > 0 and block[j, j] > 0:
                    explained += block[j, size + i - at_x] ** 2 / (block[i, i] * block[j, j])
        unexplained = 1 - explained
        if (n_levels[x] and recodings[x, y]) or (n_levels[y] and recodings[y, x]):
            unexplained = _NOTHING
        elif unexplained < _LOST_DIGITS and not two_labels:
            doubt = True
        doubt = n > 0 and not recoded and (doubt or doubt_x or doubt_y)
        any_doubt |= doubt
        found[q, 8], found[q, 9], found[q, 10], found[q, 11] = spread_x, spread_y, reached_x, reached_y
        found[q, 12], found[q, 13], found[q, 14] = explained, unexplained, g_squared
        found[q, 15], found[q, 16] = recoded, doubt
    return any_doubt
