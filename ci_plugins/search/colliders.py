"""Decide which unshielded triples a - b - c are colliders, by the largest p-value (Ramsey, 2016).

Each pair's ends are conditioned on every subset of either one's final neighbours. The set that leaves
least dependence, among those that separate them, decides. Wide tables have millions of triples, so
all of it is done on arrays, where a set is a row padded with -1.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ci_plugins.graphs.triples import Collider, Given, Triples
from ci_plugins.search.candidates import Pools, count_sets
from ci_plugins.search.inquiry import Inquiry
from ci_plugins.search.separators import ranked
from ci_plugins.search.skeleton import Skeleton

_SHORTLIST = 8
_AT_ONCE = 1 << 16


class _Shortlists(NamedTuple):
    """Promising sets, sorted by pair and then by score. Pair i has the entries from `begin[i]` to `end[i]`."""

    scores: np.ndarray  # z-scores of dependence
    sets: np.ndarray
    begin: np.ndarray
    end: np.ndarray


def judge_triples(skeleton: Skeleton, trust_skeleton: bool = False) -> Triples:
    """With `trust_skeleton`, the set that removed an edge stands in where no other separates, as FCI needs."""
    pairs, owners, middles = unshielded_triples(skeleton)
    lists = _shortlists(skeleton, pairs)
    _skip_to_separating(skeleton.inquiry, pairs, lists)
    if trust_skeleton:
        lists = _with_the_skeleton_s_sets(skeleton, pairs, lists)
    has_set = lists.begin[owners] < lists.end[owners]
    owners, middles = owners[has_set], middles[has_set]
    in_best, margins = _margins(lists, owners, middles)
    chosen = (margins > 0) & in_best
    non_colliders = set(zip(*(part.tolist() for part in (*pairs[owners[chosen]].T, middles[chosen]))))
    chosen = np.flatnonzero((margins > 0) & ~in_best)
    chosen = chosen[np.argsort(-margins[chosen], kind="stable")]

    def separator(a: int, c: int) -> Given | None:
        for i in np.flatnonzero((pairs[:, 0] == a) & (pairs[:, 1] == c) & (lists.begin < lists.end)):
            return _unpadded(lists.sets[lists.begin[i]].tolist())
        return skeleton.separator(a, c)

    colliders = _Colliders(pairs[owners[chosen]], middles[chosen], lists.sets[lists.begin[owners[chosen]]])
    return Triples(colliders, lambda a, b, c: (min(a, c), max(a, c), b) in non_colliders, separator)


def unshielded_triples(skeleton: Skeleton) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs (a, c) that have one, and for each triple its pair's index and its middle b."""
    apart, size = np.triu(~skeleton.adjacent & ~skeleton.untested, 1), len(skeleton.adjacent)
    found = []
    for row in skeleton.adjacent:
        around = np.flatnonzero(row)
        first, second = np.nonzero(apart[around[:, None], around])
        found.append(around[first] * size + around[second])
    middles = np.repeat(np.arange(size), [len(codes) for codes in found])
    codes, firsts, owners = np.unique(np.concatenate(found), return_index=True, return_inverse=True)
    order = np.argsort(firsts[owners], kind="stable")
    return np.column_stack(np.divmod(codes, size)), owners[order], middles[order]


class _Colliders:
    """Made as they are read."""

    def __init__(self, ends: np.ndarray, middles: np.ndarray, sets: np.ndarray) -> None:
        self._arrays = ends[:, 0], middles, ends[:, 1], sets

    def __iter__(self) -> Iterator[Collider]:
        for at in range(0, len(self._arrays[0]), _AT_ONCE):
            for a, b, c, given in zip(*(array[at : at + _AT_ONCE].tolist() for array in self._arrays)):
                yield Collider(a, b, c, _unpadded(given))


def _shortlists(skeleton: Skeleton, pairs: np.ndarray) -> _Shortlists:
    inquiry, pools = skeleton.inquiry, Pools.neighbours(skeleton.adjacent, skeleton.knowledge)
    pool_sizes = np.array([len(pairs)]) if skeleton.max_depth == 0 else pools.sizes(pairs)
    sizes = range(len(pool_sizes))[: None if skeleton.max_depth is None else skeleton.max_depth + 1]
    sizes = sizes[: next((size for size in sizes if skeleton.is_too_deep(pool_sizes, size)), None)]
    width = max(sizes, default=0)
    parts = [(np.empty(0, np.intp), np.empty(0), np.empty((0, width), np.intp))]
    for size in sizes:
        skeleton.forecast(pairs, pool_sizes, size, is_ranking=True)
        inquiry.begin(f"Colliders, depth {size}", count_sets(pool_sizes, size))
        for owners, queries in pools.batches(pairs, size):
            scores = _dependence(inquiry, queries)
            best = ranked(owners, scores) < _SHORTLIST
            parts.append((owners[best], scores[best], _padded(queries[best, 2:], width)))
    owners, scores, sets = map(np.concatenate, zip(*parts))
    order, counts = np.lexsort((*sets.T[::-1], scores, owners)), np.bincount(owners, minlength=len(pairs))
    return _Shortlists(scores[order], sets[order], np.cumsum(counts) - counts, np.cumsum(counts))


def _skip_to_separating(inquiry: Inquiry, pairs: np.ndarray, lists: _Shortlists) -> None:
    """Begin each list at the first set that truly separates its pair, or empty it if the first few all fail."""
    waiting = np.arange(len(pairs))
    for _ in range(_SHORTLIST):
        waiting = waiting[lists.begin[waiting] < lists.end[waiting]]
        waiting = waiting[~inquiry.separates_padded(np.hstack([pairs[waiting], lists.sets[lists.begin[waiting]]]))]
        lists.begin[waiting] += 1
    lists.begin[waiting] = lists.end[waiting]


def _with_the_skeleton_s_sets(skeleton: Skeleton, pairs: np.ndarray, lists: _Shortlists) -> _Shortlists:
    lacking = np.flatnonzero(lists.begin == lists.end).tolist()
    found = {i: given for i in lacking if (given := skeleton.separator(*pairs[i].tolist())) is not None}
    width = max([lists.sets.shape[1], *map(len, found.values())])
    added = np.full((len(found), width), -1)
    for row, (i, given) in enumerate(found.items()):
        added[row, : len(given)] = given
        lists.begin[i], lists.end[i] = len(lists.scores) + row, len(lists.scores) + row + 1
    scores, sets = np.append(lists.scores, np.zeros(len(found))), np.vstack([_padded(lists.sets, width), added])
    return lists._replace(scores=scores, sets=sets)


def _margins(lists: _Shortlists, owners: np.ndarray, middles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each triple: is its middle in the best set, and by how much does that beat the best that says otherwise?"""
    best = lists.begin[owners]
    in_best = (lists.sets[best] == middles[:, None]).any(axis=1)
    margins, waiting, rival = np.full(len(owners), np.inf), np.arange(len(owners)), best + 1
    while len(waiting := waiting[rival[waiting] < lists.end[owners[waiting]]]):
        disagrees = (lists.sets[rival[waiting]] == middles[waiting, None]).any(axis=1) != in_best[waiting]
        settled, waiting = waiting[disagrees], waiting[~disagrees]
        margins[settled] = lists.scores[rival[settled]] - lists.scores[best[settled]]
        rival[waiting] += 1
    return in_best, margins


def _dependence(inquiry: Inquiry, queries: np.ndarray) -> np.ndarray:
    """The test's quick z-score, which ranks sets as its p-value would, or else the p-value's own."""
    scores = inquiry.rough_dependence(queries)
    if scores is None:
        scores = -ndtri(np.clip(inquiry.pvalues(queries), 1e-300, 1 - 1e-9))
    return np.nan_to_num(scores, nan=1e9, posinf=1e9)


def _padded(sets: np.ndarray, width: int) -> np.ndarray:
    return np.hstack([sets, np.full((len(sets), width - sets.shape[1]), -1)])


def _unpadded(given: list[int]) -> Given:
    return tuple(given[: len(given) - given.count(-1)])
