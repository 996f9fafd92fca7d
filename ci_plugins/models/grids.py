"""Grids over the conditions, whose cell means catch what a smooth fit has missed.

A grid halves its cells again and again, so one pass over the rows judges every depth. It is stored as
a binary heap: cell c of depth d is entry 2^d + c. A row's key is its entry at the greatest depth.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ci_plugins.numerics.compiled import Kernel

BITS = 10  # of a column's bins
_ROWS_PER_CELL = 4  # the fewest, on average
_MOST_FOR_PAIRS = 6  # conditions
_MOST_DEPTH = 16
_CLEAR_GAIN = 2.4  # as a normal score: noise alone passes it in about one grid of fifty
_WORTH_A_CELL = 1.15  # times the noise. Bias, not variance, breaks the level, so this is well under the usual 2
_INDEX_REACH = 3.2  # standard deviations
_MOST_SPENT = 1 / 3  # coefficients for each row
_LEAST_EVENTS = 5.0  # a rarer level has nothing for a grid to find
_EXACT_FIT = 1e-20  # as a variance


class Grids(NamedTuple):
    keys: np.ndarray  # grids by rows
    depths: np.ndarray
    shares: np.ndarray  # grids by heap entries: 1 over the cell's rows, or 0 if it has none
    n_cells: np.ndarray  # grids by depths: the cells that have rows
    is_coarse: np.ndarray  # it has a condition that varies mostly between clusters

    @classmethod
    def of(
        cls, bins: np.ndarray, label_bits: tuple[int, ...], has_all_labels: bool, coarse: Sequence[int] = ()
    ) -> Grids:
        """One for each number, each pair, and all the conditions together. The labels come first in `bins`."""
        depth = index_depth(bins.shape[1])
        splits = _splits(label_bits, len(bins) - len(label_bits), has_all_labels, depth)
        is_coarse = np.isin(splits, coarse).any(axis=1) if coarse else np.zeros(len(splits), dtype=bool)
        keys, depths, shares, n_cells = _laid_out(bins, splits)
        return cls(keys, depths, shares, n_cells, np.asarray(is_coarse))


def index_depth(n_rows: int) -> int:
    return min(max(n_rows // _ROWS_PER_CELL, 2).bit_length() - 1, _MOST_DEPTH - 3)


@lru_cache(maxsize=1024)
def _splits(label_bits: tuple[int, ...], n_numbers: int, has_all_labels: bool, depth: int) -> np.ndarray:
    """For each grid the column that each halving goes by, padded with -1: its labels, then its numbers in turn."""
    n_labels, everyone = len(label_bits), range(len(label_bits) + n_numbers)
    sets: list[tuple[int, ...]] = [(j,) for j in everyone[n_labels:]]
    sets += combinations(everyone, 2) if len(everyone) <= _MOST_FOR_PAIRS else []
    sets += [tuple(everyone)] if len(everyone) > 2 else []
    sets = [own for own in sets if own[-1] >= n_labels or not has_all_labels]
    splits = np.full((len(sets), _MOST_DEPTH), -1)
    for row, own in zip(splits, sets):
        by_labels = [j for j in own if j < n_labels for _ in range(label_bits[j])]
        by_numbers = [j for _ in range(BITS) for j in own if j >= n_labels]
        steps = (by_labels + by_numbers)[: depth + min(len(by_labels), 3)]  # labels leave many cells empty
        row[: len(steps)] = steps
    return splits


@Kernel
def _laid_out(bins: np.ndarray, splits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    n_grids, n_rows, deepest = len(splits), bins.shape[1], 0
    keys, depths = np.empty((n_grids, n_rows), np.uint32), np.zeros(n_grids, np.int64)
    for g in range(n_grids):
        for column in splits[g]:
            depths[g] += column >= 0
        deepest = max(deepest, depths[g])
    shares, n_cells = np.zeros((n_grids, 2 << deepest)), np.zeros((n_grids, deepest + 1))
    for g in range(n_grids):
        key, depth = keys[g], depths[g]
        for i in range(n_rows):
            key[i] = 1
        for d in range(depth):
            bit = BITS - 1
            for earlier in range(d):
                bit -= splits[g, earlier] == splits[g, d]
            own, shift = bins[splits[g, d]], np.uint32(bit)
            for i in range(n_rows):
                key[i] = np.uint32(key[i] + key[i]) | np.uint32(np.uint32(own[i] >> shift) & np.uint32(1))
        count_cells(key, depth, shares[g], n_cells[g])
    return keys, depths, shares, n_cells


@Kernel.inner
def index_keys(index: np.ndarray, depth: int, key: np.ndarray) -> None:
    """A grid of even steps along an index, such as a fit's own values."""
    n_rows, mean, square = len(index), 0.0, 1e-300
    for i in range(n_rows):
        mean += index[i] / n_rows
    for i in range(n_rows):
        square += (index[i] - mean) ** 2 / n_rows
    size = 1 << depth
    per_unit = size / (2 * _INDEX_REACH * math.sqrt(square))
    for i in range(n_rows):
        key[i] = size + np.int32(min(max((index[i] - mean) * per_unit + size / 2 + 0.37, 0.0), size - 1.0))


@Kernel.inner
def count_cells(key: np.ndarray, depth: int, shares: np.ndarray, n_cells: np.ndarray) -> None:
    """Fill in one grid's `shares` and `n_cells`."""
    for entry in range(2 << depth):
        shares[entry] = 0.0
    for i in range(len(key)):
        shares[key[i]] += 1.0
    for entry in range((1 << depth) - 1, 0, -1):
        shares[entry] = shares[2 * entry] + shares[2 * entry + 1]
    for d in range(depth + 1):
        filled, level = 0.0, shares[1 << d : 2 << d]
        for cell in range(len(level)):
            filled += level[cell] > 0
            level[cell] = (level[cell] > 0) / max(level[cell], 1.0)
        n_cells[d] = filled


@Kernel
def is_clear_gain(gain: float, dof: float, normal_score: float) -> bool:
    """By Wilson and Hilferty's normal approximation to chi-squared."""
    return gain > dof * (1 - 2 / (9 * dof) + normal_score * math.sqrt(2 / (9 * dof))) ** 3


@Kernel
def correct(
    left: np.ndarray,
    key: np.ndarray,
    depth: int,
    shares: np.ndarray,
    n_cells: np.ndarray,
    used: int,
    noise: float,
    most_cells: float,
    sums: np.ndarray,
) -> int:
    """Take cell means out of the residuals `left`, at the depth `used` so far or a greater one that clearly gains.

    `noise` is their variance, and `sums` is room for a heap. Return the depth.
    """
    for entry in range(1 << depth, 2 << depth):
        sums[entry] = 0.0
    for i in range(len(key)):
        sums[key[i]] += left[i]
    for entry in range((1 << depth) - 1, 0, -1):
        sums[entry] = sums[2 * entry] + sums[2 * entry + 1]
    is_clear, best, chosen, gain_so_far = False, 0.0, used, 0.0
    for d in range(used, depth + 1):
        if n_cells[d] > len(key) / _ROWS_PER_CELL or n_cells[d] - n_cells[used] > most_cells:
            break
        gain, level, share = 0.0, sums[1 << d : 2 << d], shares[1 << d : 2 << d]
        for cell in range(len(level)):
            gain += level[cell] * level[cell] * share[cell] / noise
        gain_so_far = gain if d == used else gain_so_far
        gain, dof = gain - gain_so_far, n_cells[d] - n_cells[used]
        if dof > 0:
            is_clear |= is_clear_gain(gain, dof, _CLEAR_GAIN)
            if gain - _WORTH_A_CELL * dof > best:
                best, chosen = gain - _WORTH_A_CELL * dof, d
    chosen = chosen if is_clear else used
    for i in range(len(key) if chosen else 0):
        entry = key[i] >> (depth - chosen)
        left[i] -= sums[entry] * shares[entry]
    return chosen


@Kernel
def refine(
    residuals: np.ndarray,
    observed: np.ndarray,
    linear: np.ndarray,
    smooth: tuple[np.ndarray, np.ndarray, np.ndarray],
    grids: tuple[np.ndarray, ...],
    depth_of_index: int,
    between: tuple[np.ndarray, float],
    leverage: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Correct each row of a smooth fit's residuals in place. `linear` holds those of its linear part.

    A coarse grid's cells hold whole clusters. `between` gives each row's design effect, by which its noise is larger
    there, and the most such cells. Otherwise they would fit every cluster, and hide all dependence between them.

    Return the leverage with the cells' mean share, and the most variance taken out of a row, over what is left.
    """
    leverage, roughness = leverage.copy(), 0.0
    for k in range(len(residuals)):
        if _variance(observed[k], observed.shape[1] - 1.0) >= _LEAST_EVENTS:
            before = _variance(residuals[k], 0.0)
            own, weight = (between[0][k], between[1]), 1 / len(residuals)
            _refine_one(residuals[k], observed[k], linear[k], smooth, grids, depth_of_index, own, leverage, weight)
            roughness = max(roughness, before / (_variance(residuals[k], 0.0) + _EXACT_FIT) - 1)
    return leverage, roughness


@Kernel.inner
def _refine_one(
    left: np.ndarray,
    observed: np.ndarray,
    linear: np.ndarray,
    smooth: tuple[np.ndarray, np.ndarray, np.ndarray],
    grids: tuple[np.ndarray, ...],
    depth_of_index: int,
    between: tuple[float, float],
    leverage: np.ndarray,
    weight: float,
) -> None:
    """Correct the residuals `left` of a smooth fit until no grid gains, and add `weight` times the cells' leverage.

    With a `depth_of_index`, two more grids run along the fit and its linear part. They catch a
    function of a sum of many columns.
    """
    (keys, depths, shares, n_cells, are_coarse), (design_effect, coarse_room) = grids, between
    has_coarse = coarse_room > 0
    basis, n_rows, n_indices = smooth[0], len(left), 2 if depth_of_index else 0
    own_keys, own_shares = np.empty((n_indices, n_rows), np.uint32), np.empty((n_indices, 2 << depth_of_index))
    own_cells, index = np.empty((n_indices, depth_of_index + 1)), np.empty(n_rows)
    for g in range(n_indices):
        for i in range(n_rows):
            index[i] = observed[i] - (left[i] if g else linear[i])
        index_keys(index, depth_of_index, own_keys[g])
        count_cells(own_keys[g], depth_of_index, own_shares[g], own_cells[g])
    used, sums = np.zeros(n_indices + len(keys), np.int64), np.empty(max(shares.shape[1], 2 << depth_of_index))
    spent, noise = float(len(basis) + len(smooth[2])), _variance(left, len(basis) + len(smooth[2]))
    for is_last in (False, False, False, True):
        has_grown = False
        for g in range(len(used)):
            k = g - n_indices
            key, depth = (own_keys[g], depth_of_index) if k < 0 else (keys[k], depths[k])
            share, cells = (own_shares[g], own_cells[g]) if k < 0 else (shares[k], n_cells[k])
            room = 0.0 if is_last or noise < _EXACT_FIT else _MOST_SPENT * n_rows - spent
            is_coarse = has_coarse if k < 0 else are_coarse[k]
            room, scale = (min(room, coarse_room), design_effect) if is_coarse else (room, 1.0)
            chosen = correct(left, key, depth, share, cells, used[g], scale * max(noise, _EXACT_FIT), room, sums)
            if chosen > used[g]:
                for i in range(n_rows):
                    leverage[i] += weight * (share[key[i] >> (depth - chosen)] - share[key[i] >> (depth - used[g])])
                spent += cells[chosen] - cells[used[g]]
                coarse_room -= is_coarse * (cells[chosen] - cells[used[g]])
                used[g], has_grown, noise = chosen, True, _variance(left, spent)
        if not has_grown:
            break
        project_out(left, basis, smooth[1], smooth[2])


@Kernel
def _variance(left: np.ndarray, spent: float) -> float:
    total = 0.0
    for value in left:
        total += value * value
    return total / max(len(left) - spent, 1.0)


@Kernel
def project_out(values: np.ndarray, basis: np.ndarray, groups: np.ndarray, group_shares: np.ndarray) -> None:
    """In place: take out the groups' means, and then the orthonormal rows `basis`, whose group means are zero."""
    n_rows = len(values)
    if len(group_shares) == 1:
        mean = 0.0
        for i in range(n_rows):
            mean += values[i] * group_shares[0]
        for i in range(n_rows):
            values[i] -= mean
    elif len(group_shares):
        means = np.zeros(len(group_shares))
        for i in range(n_rows):
            means[groups[i]] += values[i]
        for i in range(n_rows):
            values[i] -= means[groups[i]] * group_shares[groups[i]]
    for k in range(len(basis)):
        row, slope = basis[k], 0.0
        for i in range(n_rows):
            slope += row[i] * values[i]
        for i in range(n_rows):
            values[i] -= slope * row[i]
