"""The finite-sample methods: a test of each structure, and a t interval under those that pass.

A fifth of alpha goes to the structure and the rest to the interval.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import fdtri, stdtrit

from ci_plugins.effects.equal_variance.orders import Orders, condition_on_first

STRUCTURE_SHARE = 0.2


class Pieces(NamedTuple):
    """An interval for each plausible set of predecessors of the cause, and whether the effect may be one."""

    sets: np.ndarray
    centres: np.ndarray
    half_widths: np.ndarray
    effect_first: bool


def exact_sets(orders: Orders, cause: int, alpha: float) -> np.ndarray:
    """The cause's predecessors in the orders whose T is within the pivot's quantile."""
    return np.flatnonzero(orders.least_totals(cause) <= orders.pivot_bound(STRUCTURE_SHARE * alpha))


def exact_pair_sets(orders: Orders, cause: int, effect: int, alpha: float) -> np.ndarray:
    """The cause's predecessors wherever an F test finds the two error variances equal."""
    earlier = later = np.zeros(1, np.int64)  # each other column precedes both, only the later one, or neither
    for bit in (1 << j for j in range(orders.n_columns) if j not in (cause, effect)):
        earlier, later = (
            np.concatenate([earlier, earlier, earlier | bit]),
            np.concatenate([later, later | bit, later | bit]),
        )
    dof = orders.n_rows - 1 - np.arange(orders.n_columns)
    low, high = (
        fdtri(dof[:, None], dof, share) for share in (STRUCTURE_SHARE * alpha / 2, 1 - STRUCTURE_SHARE * alpha / 2)
    )
    found = []
    for first, second in ((cause, effect), (effect, cause)):
        sets = earlier, later | 1 << first
        sizes = orders.sizes[sets[0]], orders.sizes[sets[1]]
        ratio = orders.variance(first, sets[0]) / dof[sizes[0]] / (orders.variance(second, sets[1]) / dof[sizes[1]])
        plausible = (low[sizes] <= ratio) & (ratio <= high[sizes])
        for j, own in zip((first, second), sets):
            plausible &= orders.admits(j, own) & np.isfinite(orders.head[own])
        found.append(sets[first != cause][plausible])
    return np.unique(np.concatenate(found))


def t_intervals(orders: Orders, sets: np.ndarray, cause: int, effect: int, alpha: float) -> Pieces:
    """The cause's coefficient given each set. Sets that begin alike share their arithmetic."""
    holds_effect = sets >> effect & 1 == 1
    others = [j for j in range(orders.n_columns) if j not in (cause, effect)]
    wanted = np.zeros(len(orders.sizes), dtype=bool)
    wanted[sets[~holds_effect]] = True
    # Does some wanted set agree with this one up to column j?
    leads_on: dict[int, Any] = {orders.n_columns - 1: wanted}
    for j in range(orders.n_columns - 1, 0, -1):
        leads_on[j - 1] = leads_on[j].reshape(2, -1).any(axis=0)
    layout = [*others, cause, effect]
    reached = np.flatnonzero([wanted.any()])
    matrices = orders.covariance[np.ix_(layout, layout)][:, :, None][:, :, reached]
    for j in others:
        without, within = leads_on[j][reached], leads_on[j][reached | 1 << j]
        matrices = np.concatenate(
            [matrices[1:, 1:].compress(without, axis=2), condition_on_first(matrices.compress(within, axis=2))], axis=2
        )
        reached = np.append(reached[without], reached[within] | 1 << j)
    slopes = matrices[0, 1] / matrices[0, 0]
    dof = orders.n_rows - 2 - np.arange(orders.n_columns - 1)
    factors = (stdtrit(dof, 1 - alpha / 2) / np.sqrt(dof))[orders.sizes[reached]]
    half_widths = factors * np.sqrt(np.maximum(matrices[1, 1] / matrices[0, 0] - slopes**2, 0))
    return Pieces(reached, slopes, half_widths, bool(holds_effect.any()))
