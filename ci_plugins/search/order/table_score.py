"""The score of a label given other labels, from their table of counts: the better of BDeu and an additive logit."""

import math

import numpy as np

from ci_plugins.numerics.compiled import Kernel
from ci_plugins.search.order.gram_score import edge_price
from ci_plugins.search.order.scoring import Labels, Prices

MOST_CASES = 1 << 18  # combinations of the parents' levels
_MOST_CELLS_BY_BITS = 200
_MOST_CELLS_FOR_LOGIT = 800
_MOST_SWEEPS = 12
_PRIOR_ROWS = 1.0
_EDGE_SHARE = 0.5  # BDeu has a price of its own for each parent, so it pays only this much of an edge's


@Kernel.inner
def table_score(
    child: int, parents: np.ndarray, labels: Labels, prices: Prices, slots: np.ndarray
) -> tuple[float, bool]:
    """The score, and whether the table was small enough for the logit. `slots` is room for the cases, all -1."""
    firsts = labels.firsts
    n_classes, n_cases, price = firsts[child + 1] - firsts[child], 1, 0.0
    for parent in parents:
        n_levels = firsts[parent + 1] - firsts[parent]
        n_cases = min(n_cases * n_levels, MOST_CASES + 1)
        price += edge_price(float((n_levels - 1) * (n_classes - 1)), prices, 1.0)
    if n_cases > MOST_CASES:
        return -np.inf, False
    if n_cases * n_classes <= _MOST_CELLS_BY_BITS:
        counts, cases = _counts_by_bits(child, parents, labels, n_cases)
    else:
        counts, cases = _counts_by_rows(child, parents, labels, n_cases, slots)
    totals = np.zeros((1, n_classes))
    for s in range(len(counts)):
        for c in range(n_classes):
            totals[0, c] += counts[s, c]
    score = 2 * (_log_bdeu(counts, n_cases) - _log_bdeu(totals, np.int64(1))) - _EDGE_SHARE * prices.edge * len(parents)
    if counts.size > _MOST_CELLS_FOR_LOGIT and len(parents) > 1:
        return score, False
    null = _log_likelihood(totals, totals)
    saturated = 2 * (_log_likelihood(counts, counts) - null) - price
    if saturated > score:  # otherwise no logit can win
        fitted = counts if len(parents) == 1 else _additive_fit(counts, cases, totals, parents, firsts)
        score = max(score, 2 * (_log_likelihood(counts, fitted) - null) - price)
    return score, True


@Kernel.inner
def _counts_by_bits(child: int, parents: np.ndarray, labels: Labels, n_cases: int) -> tuple[np.ndarray, np.ndarray]:
    """The counts of the cases that occur, by class, and those cases. The first parent's level is the lowest digit."""
    bits, firsts = labels.bits, labels.firsts
    n_classes, n_words, n_filled = firsts[child + 1] - firsts[child], bits.shape[1], 0
    counts, cases = np.empty((n_cases, n_classes)), np.empty(n_cases, np.int64)
    masks = np.empty((len(parents) + 1, n_words), np.uint64)  # the rows that match the parents from each one on
    for w in range(n_words):
        masks[len(parents), w] = ~np.uint64(0)
    for case in range(n_cases):
        stride = n_cases
        for k in range(len(parents) - 1, -1, -1):
            n_levels = firsts[parents[k] + 1] - firsts[parents[k]]
            stride //= n_levels
            if case % stride == 0:
                row = firsts[parents[k]] + case // stride % n_levels
                for w in range(n_words):
                    masks[k, w] = masks[k + 1, w] & bits[row, w]
        total = 0
        for c in range(n_classes):
            count, row = 0, firsts[child] + c
            for w in range(n_words):
                count += _bit_count(masks[0, w] & bits[row, w])
            counts[n_filled, c], total = count, total + count
        cases[n_filled] = case
        n_filled += total > 0
    return counts[:n_filled], cases[:n_filled]


@Kernel.inner
def _bit_count(word: np.uint64) -> np.int64:
    """The compiler knows this idiom, and uses the processor's own instruction."""
    word -= (word >> np.uint64(1)) & np.uint64(0x5555555555555555)
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56))


@Kernel.inner
def _counts_by_rows(
    child: int, parents: np.ndarray, labels: Labels, n_cases: int, slots: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    codes, firsts = labels.codes, labels.firsts
    n_rows, n_filled = codes.shape[1], 0
    of_rows, cases = np.zeros(n_rows, np.uint32), np.empty(min(n_cases, n_rows), np.int64)
    for k in range(len(parents) - 1, -1, -1):
        base, own = np.uint32(firsts[parents[k] + 1] - firsts[parents[k]]), codes[parents[k]]
        for i in range(n_rows):
            of_rows[i] = of_rows[i] * base + own[i]
    counts, classes = np.zeros((len(cases), firsts[child + 1] - firsts[child])), codes[child]
    for i in range(n_rows):
        slot = slots[of_rows[i]]
        if slot < 0:
            slot = slots[of_rows[i]] = n_filled
            cases[n_filled], n_filled = of_rows[i], n_filled + 1
        counts[np.uint32(slot), classes[i]] += 1
    for s in range(n_filled):
        slots[cases[s]] = -1
    return counts[:n_filled], cases[:n_filled]


@Kernel.inner
def _log_bdeu(counts: np.ndarray, n_cases: int) -> float:
    of_case = _PRIOR_ROWS / n_cases
    of_cell = of_case / counts.shape[1]
    empty_case, empty_cell, total = math.lgamma(of_case), math.lgamma(of_cell), 0.0
    first_in_case, first_in_cell = math.log(of_case), math.log(of_cell)  # most cells of a large table hold one row
    for s in range(len(counts)):
        size = 0.0
        for c in range(counts.shape[1]):
            if counts[s, c] > 0:
                size += counts[s, c]
                total += first_in_cell if counts[s, c] == 1 else math.lgamma(of_cell + counts[s, c]) - empty_cell
        total -= first_in_case if size == 1 else math.lgamma(of_case + size) - empty_case
    return total


@Kernel.inner
def _log_likelihood(counts: np.ndarray, fitted: np.ndarray) -> float:
    total = 0.0
    for s in range(len(counts)):
        size = 0.0
        for c in range(counts.shape[1]):
            size += fitted[s, c]
        for c in range(counts.shape[1]):
            if counts[s, c] > 0:
                total += counts[s, c] * math.log(max(fitted[s, c], 1e-300) / size)
    return total


@Kernel.inner
def _additive_fit(
    counts: np.ndarray, cases: np.ndarray, totals: np.ndarray, parents: np.ndarray, firsts: np.ndarray
) -> np.ndarray:
    """By proportional fitting: match each parent's table with the child in turn, and each case's rows."""
    (n_filled, n_classes), n_cells, stride = counts.shape, 0, 1
    cells = np.empty((len(parents), n_filled), np.uint32)  # for each parent and case, its row of the margins
    for k in range(len(parents)):
        n_levels = firsts[parents[k] + 1] - firsts[parents[k]]
        for s in range(n_filled):
            cells[k, s] = n_cells + cases[s] // stride % n_levels
        n_cells, stride = n_cells + n_levels, stride * n_levels
    observed, expected = np.zeros((n_cells, n_classes)), np.empty((n_cells, n_classes))
    fitted, sizes = np.empty((n_filled, n_classes)), np.zeros(n_filled)
    for s in range(n_filled):
        for c in range(n_classes):
            sizes[s] += counts[s, c]
            fitted[s, c] = totals[0, c]
            for k in range(len(parents)):
                observed[cells[k, s], c] += counts[s, c]
    for _ in range(_MOST_SWEEPS):
        gap = 0.0
        for k in range(len(parents)):
            for m in range(n_cells):
                for c in range(n_classes):
                    expected[m, c] = 0.0
            for s in range(n_filled):
                size = 1e-300
                for c in range(n_classes):
                    size += fitted[s, c]
                scale = sizes[s] / size
                for c in range(n_classes):
                    fitted[s, c] *= scale
                    expected[cells[k, s], c] += fitted[s, c]
            for m in range(n_cells):
                for c in range(n_classes):
                    if expected[m, c] > 0:
                        gap += (observed[m, c] - expected[m, c]) ** 2 / expected[m, c]
                        expected[m, c] = observed[m, c] / expected[m, c]
            for s in range(n_filled):
                for c in range(n_classes):
                    fitted[s, c] *= expected[cells[k, s], c]
        if gap < 0.3:  # about the deviance that this sweep gained
            break
    return fitted
