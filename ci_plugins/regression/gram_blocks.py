"""The compiled loop behind `Gram`: gather a query's block, take out its incomplete rows, and eliminate Z.

A block's terms are Z's labels, Z's numbers, X and Y, after the intercept. `offsets` says where each begins.
The loop never decides a close call on rank. It marks the query `delicate`, for the projector.
"""

from typing import Any

import numpy as np

from ci_plugins.numerics.compiled import Kernel
from ci_plugins.numerics.projector import TRUSTED_PIVOT

NOTHING = 1e-32  # stands for a residual of zero, so that the F statistic stays finite
_ROUNDING = 1e-13  # for each row: what is left of a pivot that is exactly zero


@Kernel
def fill_geometries(
    queries: np.ndarray,
    products: np.ndarray,
    starts: np.ndarray,
    n_levels: np.ndarray,
    cells: np.ndarray,
    gaps: np.ndarray,
    gap_starts: np.ndarray,
    recodings: np.ndarray,
    records: np.ndarray,
) -> bool:
    """Fill in one record for each query, and say whether any is delicate."""
    n_terms, largest, any_delicate = queries.shape[1], 1, False
    for q in range(len(queries)):
        size = 1
        for t in range(n_terms):
            size += max(n_levels[queries[q, t]], 1)
        largest = max(largest, size)
    block, floats = np.empty((largest, 2 * largest)), np.empty((3, largest + 1))
    whole = np.empty((3, largest + 1), np.int64)
    trusted, vanished, value, terms, offsets, place = floats[0], floats[1], floats[2], whole[0], whole[1], whole[2]
    for q in range(len(queries)):
        record, x, y = records[q], queries[q, 0], queries[q, 1]
        placed, recoded = 0, False
        for wants_labels in (True, False):
            for t in range(2, n_terms):
                z = queries[q, t]
                if (n_levels[z] > 0) == wants_labels:
                    terms[placed] = z
                    placed += 1
                    recoded |= recodings[z, x] or recodings[z, y]
        terms[placed], terms[placed + 1] = x, y

        size, place[0], trusted[0], vanished[0] = 1, 0, 0.5, 0.5
        for t in range(n_terms):
            column, offsets[t] = terms[t], size
            may_vanish = n_levels[column] > 0  # one indicator of each label always does
            for u in range(min(t, n_terms - 2)):  # and so does a number that a label in Z fixes
                may_vanish |= n_levels[terms[u]] > 0 and recodings[terms[u], column]
            for j in range(starts[column], starts[column] + max(n_levels[column], 1)):
                place[size], trusted[size] = j, TRUSTED_PIVOT * products[j, j]
                vanished[size] = _ROUNDING * products[0, 0] if may_vanish else -np.inf
                size += 1
        offsets[n_terms] = size
        for i in range(size):
            for j in range(size):
                block[i, j] = products[place[i], place[j]]
        if len(gaps):
            _remove_incomplete_rows(block, terms[:n_terms], offsets, n_levels, cells, gaps, gap_starts, place, value)

        at_x, at_y = offsets[n_terms - 2], offsets[n_terms - 1]
        two_labels = n_levels[x] > 0 and n_levels[y] > 0
        record["n"], record["recoded"] = block[0, 0], recoded
        _count_levels(block, at_x, n_levels[x], record["x"])
        _count_levels(block, at_y, n_levels[y], record["y"])
        record["g_squared"] = _g_squared(block, at_x, at_y, size) if two_labels and n_terms == 2 else 0.0
        in_doubt = _project(block, at_x, at_y, size, trusted, vanished, record)
        if (n_levels[x] and recodings[x, y]) or (n_levels[y] and recodings[y, x]):
            record["unexplained"] = NOTHING
        elif record["unexplained"] < TRUSTED_PIVOT and not two_labels:
            in_doubt = True
        delicate = in_doubt and record["n"] > 0 and not recoded
        record["delicate"] = delicate
        any_delicate |= delicate
    return any_delicate


@Kernel.inner
def _remove_incomplete_rows(
    block: np.ndarray,
    terms: np.ndarray,
    offsets: np.ndarray,
    n_levels: np.ndarray,
    cells: np.ndarray,
    gaps: np.ndarray,
    gap_starts: np.ndarray,
    place: np.ndarray,
    value: np.ndarray,
) -> None:
    """`place` and `value` are room for one row's features that are not zero."""
    for t in range(len(terms)):
        for gap in range(gap_starts[terms[t]], gap_starts[terms[t] + 1]):
            filled, place[0], value[0] = 1, 0, 1.0
            for u in range(len(terms)):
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


@Kernel.inner
def _count_levels(block: np.ndarray, at: int, n_levels: int, side: Any) -> None:
    levels, rarest = 0, block[0, 0]
    for j in range(at, at + n_levels):
        if block[j, j] > 0:
            levels, rarest = levels + 1, min(rarest, block[j, j])
    side["levels"], side["rarest"] = levels if n_levels else 2, rarest


@Kernel.inner
def _g_squared(block: np.ndarray, at_x: int, at_y: int, size: int) -> float:
    total = 0.0
    for i in range(at_x, at_y):
        for j in range(at_y, size):
            if block[i, j] > 0:
                total += 2 * block[i, j] * np.log(block[i, j] * block[0, 0] / (block[i, i] * block[j, j]))
    return total


@Kernel.inner
def _project(
    block: np.ndarray, at_x: int, at_y: int, size: int, trusted: np.ndarray, vanished: np.ndarray, record: Any
) -> bool:
    """Eliminate Z, whiten X and Y, and sum up what they share. Say whether rounding leaves a rank in doubt."""
    x, y = record["x"], record["y"]
    record["rank_z"], doubt_z = _eliminate(block, size, np.int64(0), at_x, size, trusted, vanished)
    x["spread"] = y["spread"] = 0.0
    for i in range(at_x, at_y):
        x["spread"] += block[i, i]
    for j in range(at_y, size):
        y["spread"] += block[j, j]
    x["rank"], doubt_x = _eliminate(block, size, at_x, at_y, at_y, trusted, vanished)
    for i in range(at_x, at_y):
        for j in range(at_y, size):
            block[j, size + i - at_x] = block[i, j]  # already whitened on X's side; Y's follows
    y["rank"], doubt_y = _eliminate(block, size + at_y - at_x, at_y, size, size, trusted, vanished)
    explained = reached_x = reached_y = 0.0
    for i in range(at_x, at_y):
        for j in range(at_y, size):
            if block[i, i] > 0:
                reached_y += block[i, j] ** 2 / block[i, i]
            if block[j, j] > 0:
                reached_x += block[j, i] ** 2 / block[j, j]
            if block[i, i] > 0 and block[j, j] > 0:
                explained += block[j, size + i - at_x] ** 2 / (block[i, i] * block[j, j])
    x["reached"], y["reached"] = reached_x, reached_y
    record["explained"], record["unexplained"] = explained, 1 - explained
    return doubt_z or doubt_x or doubt_y


@Kernel.inner
def _eliminate(
    block: np.ndarray, width: int, begin: int, end: int, until: int, trusted: np.ndarray, vanished: np.ndarray
) -> tuple[int, bool]:
    """Eliminate the pivots begin..end from the rows before `until`, and zero those that are too small to trust.

    Return the rank, and whether such a pivot may yet be more than rounding.
    """
    rank, in_doubt = 0, False
    for j in range(begin, end):
        pivot = block[j, j]
        if pivot <= max(trusted[j], vanished[j]):
            in_doubt |= pivot > vanished[j] and trusted[j] > 0
            block[j, j] = 0.0
            continue
        rank += 1
        for i in range(j + 1, until):
            factor = block[i, j] / pivot
            if factor != 0.0:
                for k in range(width):
                    block[i, k] -= factor * block[j, k]
    return rank, in_doubt
