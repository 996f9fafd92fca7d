"""Decide which unshielded triples a - b - c are colliders, by the largest p-value (Ramsey, 2016)."""

from collections import defaultdict
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ci_plugins.search.candidates import Pools, count_sets
from ci_plugins.search.inquiry import Inquiry
from ci_plugins.search.separators import Pair, ranked
from ci_plugins.search.skeleton import Skeleton

_SHORTLIST = 8

Scored = tuple[float, tuple[int, ...]]  # a z-score of dependence, and the conditioning set


class Collider(NamedTuple):
    a: int
    b: int
    c: int
    given: tuple[int, ...]
    margin: float  # by how much the best set without b beats the best with it


class Triples:
    """Colliders, strongest first, and non-colliders. Any other unshielded triple is ambiguous.

    Each pair's ends are conditioned on every subset of either one's final neighbours. The set that
    leaves least dependence, among those that separate them, decides. With `trust_skeleton`, the set
    that removed the edge stands in where there is none, as FCI needs.
    """

    def __init__(self, skeleton: Skeleton, trust_skeleton: bool = False) -> None:
        self.skeleton = skeleton
        self.colliders: list[Collider] = []
        self.separators: dict[Pair, tuple[int, ...]] = {}
        self._non_colliders: set[tuple[int, int, int]] = set()
        middles = unshielded_triples(skeleton)
        for (a, c), shortlist in zip(middles, _separating_shortlists(skeleton, list(middles))):
            if not shortlist and trust_skeleton and (given := skeleton.separator(a, c)) is not None:
                shortlist = [(0.0, given)]
            for b in middles[a, c] if shortlist else ():
                self._decide(a, b, c, shortlist)
        self.colliders.sort(key=lambda collider: -collider.margin)

    def is_non_collider(self, a: int, b: int, c: int) -> bool:
        return (min(a, c), b, max(a, c)) in self._non_colliders

    def _decide(self, a: int, b: int, c: int, shortlist: list[Scored]) -> None:
        (best, given), *others = shortlist
        self.separators[a, c] = given
        margin = min((score for score, rival in others if (b in rival) != (b in given)), default=np.inf) - best
        if margin > 0 and b in given:
            self._non_colliders.add((a, b, c))
        elif margin > 0:
            self.colliders.append(Collider(a, b, c, given, margin))


def unshielded_triples(skeleton: Skeleton) -> dict[Pair, list[int]]:
    middles = defaultdict(list)
    for b, around in enumerate(skeleton.neighbours()):
        for a, c in combinations(around, 2):
            if not skeleton.adjacent[a, c]:
                middles[a, c].append(b)
    return middles


def _separating_shortlists(skeleton: Skeleton, ends: list[Pair]) -> list[list[Scored]]:
    """For each pair its most promising sets, from the first that truly separates it onwards."""
    inquiry, pairs = skeleton.inquiry, np.array(ends, np.intp).reshape(-1, 2)
    pools = Pools.neighbours(skeleton.adjacent, skeleton.knowledge)
    pool_sizes = pools.sizes(pairs)
    sizes = range(len(pool_sizes))[: None if skeleton.max_depth is None else skeleton.max_depth + 1]
    shortlists: list[list[Scored]] = [[] for _ in ends]
    for size in sizes:
        inquiry.forecast(pool_sizes, size, skeleton.max_depth, skeleton.hub)
        inquiry.begin(f"Colliders, depth {size}", count_sets(pool_sizes, size))
        for owners, queries in pools.batches(pairs, size):
            scores = _dependence(inquiry, queries)
            best = ranked(owners, scores) < _SHORTLIST
            for owner, score, given in zip(owners[best].tolist(), scores[best].tolist(), queries[best, 2:].tolist()):
                shortlists[owner].append((score, tuple(given)))
    shortlists = [sorted(shortlist) for shortlist in shortlists]
    waiting = list(range(len(ends)))
    for _ in range(_SHORTLIST):
        waiting = [i for i in waiting if shortlists[i]]
        separated = inquiry.separates_each([(*ends[i], *shortlists[i][0][1]) for i in waiting])
        waiting = [i for i, done in zip(waiting, separated) if not done]
        for i in waiting:
            del shortlists[i][0]
    for i in waiting:
        shortlists[i] = []
    return shortlists


def _dependence(inquiry: Inquiry, queries: np.ndarray) -> np.ndarray:
    """The test's quick z-score, which ranks sets as its p-value would, or else the p-value's own."""
    scores = inquiry.rough_dependence(queries)
    if scores is None:
        scores = -ndtri(np.clip(inquiry.pvalues(queries), 1e-300, 1 - 1e-9))
    return np.nan_to_num(scores, nan=1e9, posinf=1e9)
