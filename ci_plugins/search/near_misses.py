"""The absent edges that came closest to staying."""

import math
from collections.abc import Mapping

import numpy as np

from ci_plugins.graphs.triples import Given
from ci_plugins.search.inquiry import Inquiry
from ci_plugins.search.record import Attempt, NearMiss, Pair, ordered

N_NEAR_MISSES = 10
_MOST_RIVALS = 20
_CLOSE = 0.2  # a larger p-value is no near miss, unless alpha is large too


def near_misses(inquiry: Inquiry, separators: Mapping[Pair, Given]) -> list[NearMiss]:
    """Those with the least p-values, and then the pairs that each removed the other's edge."""
    pairs, rivals = list(separators), _rivals(separators)
    queries = [(*pair, *given) for pair, given in separators.items()]
    rough, lengths = np.zeros(len(pairs)), np.array([len(query) for query in queries], int)
    for length in np.flatnonzero(np.bincount(lengths)):
        chosen = np.flatnonzero(lengths == length)
        scores = inquiry.rough_dependence(np.array([queries[i] for i in chosen]))
        rough[chosen] = np.inf if scores is None else scores
    n_asked = max(3 * N_NEAR_MISSES, int(np.isinf(rough).sum()))
    asked = sorted({*np.argsort(-rough.round(6), kind="stable")[:n_asked].tolist(), *map(pairs.index, rivals)})
    found = [
        NearMiss(pairs[i], Attempt(pvalue, separators[pairs[i]]), rivals.get(pairs[i]))
        for i, pvalue in zip(asked, inquiry.pvalues_of([queries[i] for i in asked]))
        if not math.isnan(pvalue)
    ]
    found.sort(key=lambda miss: miss.attempt.pvalue)
    close = max(_CLOSE, 2 * inquiry.alpha)
    return [
        miss
        for k, miss in enumerate(found)
        if miss.rival is not None or (k < N_NEAR_MISSES and miss.attempt.pvalue < close)
    ]


def _rivals(separators: Mapping[Pair, Given]) -> dict[Pair, int]:
    """a - c went given b, and b - c given a, with the rest of the set the same. One of the two edges may be real."""
    found: dict[Pair, int] = {}
    for pair, given in separators.items():
        for a, c in (pair, pair[::-1]):
            for b in given:
                if len(found) < _MOST_RIVALS and set(separators.get(ordered(b, c), ())) == {a, *given} - {b}:
                    found[pair] = b
    return found
