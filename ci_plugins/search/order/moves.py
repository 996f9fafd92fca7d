"""The search over orders, after BOSS (Andrews et al., 2023) and FLOP.

Each column takes its best parents among the earlier ones, by greedy adding and dropping. One column at
a time goes through every place by swaps with its neighbour, and stays where the total score was best.
"""

from typing import NamedTuple

import numpy as np

from ci_plugins.numerics.compiled import Kernel
from ci_plugins.search.order.local_score import Scores, score_of, toggled_score

MOST_PARENTS = 100
GAIN = 1e-4  # less is rounding, as between equivalent graphs


class Rules(NamedTuple):
    """Entry [child, parent] of each matrix."""

    allowed: np.ndarray
    required: np.ndarray
    follows: np.ndarray  # the child must come later
    no_collider: np.ndarray  # rows (child, a, b): a and b may not both be its parents


class State(NamedTuple):
    order: np.ndarray
    families: np.ndarray  # for each column: the number of its parents, its family's key, and the parents, sorted
    values: np.ndarray  # its score

    def copy(self) -> State:
        return State(self.order.copy(), self.families.copy(), self.values.copy())

    def parents(self, child: int) -> np.ndarray:
        return self.families[child, 2 : 2 + self.families[child, 0]]


@Kernel.inner
def _toggle(family: np.ndarray, parent: int, tag: int) -> None:
    end, at = 2 + family[0], 2
    while at < end and family[at] < parent:
        at += 1
    if at < end and family[at] == parent:
        for k in range(at, end - 1):
            family[k] = family[k + 1]
        family[0] -= 1
    else:
        for k in range(end, at, -1):
            family[k] = family[k - 1]
        family[at], family[0] = parent, family[0] + 1
    family[1] ^= tag


@Kernel
def _has(family: np.ndarray, parent: int) -> bool:
    found = False
    for k in range(2, 2 + family[0]):
        found |= family[k] == parent
    return found


@Kernel.inner
def _may_join(no_collider: np.ndarray, child: int, family: np.ndarray, parent: int) -> bool:
    for k in range(len(no_collider)):
        if no_collider[k, 0] == child and no_collider[k, 1] == parent and _has(family, no_collider[k, 2]):
            return False
    return family[0] < family.size - 2


@Kernel
def reselect(scores: Scores, rules: Rules, state: State, place: int, leaving: int) -> None:
    """From the parents of the column at `place`, less `leaving`, make the best change until none gains."""
    (order, families, own_values), (keys, values, tags) = state, (scores.keys, scores.values, scores.tags)
    (allowed, required, _, no_collider), child, mask = rules, order[place], len(keys) - 1
    family = families[child]
    if leaving >= 0:
        _toggle(family, leaving, tags[0, leaving])
    value = score_of(scores, child, family[2 : 2 + family[0]])
    while True:
        best, chosen = value, -1
        for k in range(place):
            other = order[k]
            if not allowed[child, other] or required[child, other]:
                continue
            key = family[1] ^ tags[0, other]
            if keys[key & mask] == key:
                trial = values[key & mask]
            else:
                trial = toggled_score(scores, child, family[2 : 2 + family[0]], key, other)
            if trial > best + GAIN and (_has(family, other) or _may_join(no_collider, child, family, other)):
                best, chosen = trial, other
        if chosen < 0:
            break
        _toggle(family, chosen, tags[0, chosen])
        value = best
    own_values[child] = value


@Kernel.inner
def _slide(
    scores: Scores, rules: Rules, state: State, start: int, goal: int, kept: State, changed: np.ndarray
) -> tuple[float, int]:
    """Swap the column at `start` towards `goal` while the rules let it. Return the best gain, and its place.

    A swap changes parents only if one leaves, or the newcomer helps. `kept` gets the families as they were.
    """
    (order, families, own_values), (keys, values, tags) = state, (scores.keys, scores.values, scores.tags)
    (allowed, _, follows, _), (_, old_families, old_values), mask = rules, kept, len(keys) - 1
    step, total, best, best_place = 1 if goal > start else -1, 0.0, 0.0, start
    for place in range(start, goal, step):
        first = min(place, place + step)
        earlier, later = order[first], order[first + 1]
        if follows[later, earlier]:
            break
        order[first], order[first + 1] = later, earlier
        for side in range(2):
            child, other = (later, earlier) if side == 0 else (earlier, later)
            if not allowed[child, other]:
                continue
            if side == 0:
                changes = _has(families[child], other)
            else:
                key = families[child, 1] ^ tags[0, other]
                if keys[key & mask] == key:
                    changes = values[key & mask] > own_values[child] + GAIN
                else:
                    parents = families[child, 2 : 2 + families[child, 0]]
                    changes = toggled_score(scores, child, parents, key, other) > own_values[child] + GAIN
            if changes:
                if not changed[child]:
                    changed[child], old_values[child] = True, own_values[child]
                    for k in range(2 + families[child, 0]):
                        old_families[child, k] = families[child, k]
                total -= own_values[child]
                reselect(scores, rules, state, first + side, other if side == 0 else np.int64(-1))
                total += own_values[child]
        if total > best + GAIN:
            best, best_place = total, place + step
    return best, best_place


@Kernel
def climb(scores: Scores, rules: Rules, state: State, waiting: np.ndarray, shoves: np.ndarray) -> None:
    """Slide the column of each row (column, place) of `shoves`. Then move `waiting` columns to their best places.

    A column waits again whenever a move changes its family, or one that it is part of.
    """
    (order, families, values), size = state, len(waiting)
    kept, changed = State(order.copy(), np.empty_like(families), values.copy()), np.zeros(size, np.bool_)
    turn, n_idle = -len(shoves), 0
    while n_idle < size:
        column, goal = (shoves[turn, 0], shoves[turn, 1]) if turn < 0 else (turn % size, -1)
        turn, n_idle = turn + 1, n_idle + 1
        if goal < 0 and not waiting[column]:
            continue
        start, best, waiting[column], n_idle = 0, 0.0, goal >= 0, 0
        for place in range(size):
            kept.order[place] = order[place]
            start = place if order[place] == column else start
        for side in range(2 if goal < 0 else 0):
            gain, place = _slide(scores, rules, state, start, side * (size - 1), kept, changed)
            if gain > best + GAIN:
                best, goal = gain, place
            for j in range(size):
                order[j] = kept.order[j]
                if changed[j]:
                    changed[j], values[j] = False, kept.values[j]
                    for k in range(2 + kept.families[j, 0]):
                        families[j, k] = kept.families[j, k]
        if goal >= 0:
            _slide(scores, rules, state, start, goal, kept, changed)
            for j in range(size):
                if changed[j]:
                    changed[j], waiting[j] = False, True
                    for k in range(families[j, 0]):
                        waiting[families[j, 2 + k]] = True
                    for k in range(kept.families[j, 0]):
                        waiting[kept.families[j, 2 + k]] = True
