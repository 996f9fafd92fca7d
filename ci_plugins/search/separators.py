"""Among a pair's conditioning sets, find the first that separates it, or the one that comes nearest."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ci_plugins.search.candidates import Batch
from ci_plugins.search.inquiry import Inquiry

Pair = tuple[int, int]


class Attempt(NamedTuple):
    pvalue: float
    given: tuple[int, ...]


def ranked(owners: np.ndarray, rough: np.ndarray | None) -> np.ndarray:
    """Each query's place among its pair's, likely separators first."""
    order = np.argsort(owners, kind="stable") if rough is None else np.lexsort((rough, owners))
    places = np.empty(len(owners), np.intp)
    places[order] = np.arange(len(owners)) - np.searchsorted(owners[order], owners[order])
    return places


def first_separators(inquiry: Inquiry, batches: Iterable[Batch], n_pairs: int, size: int) -> np.ndarray:
    """For each pair a row with its separating set and a last entry of 1, or of 0 if it has none."""
    found = np.zeros((n_pairs, size + 1), np.intp)
    for owners, queries in batches:
        places = ranked(owners, inquiry.rough_dependence(queries)) if size else np.zeros(len(owners), np.intp)
        low, high = 0, 1
        while len(chosen := np.flatnonzero((places >= low) & (places < high) & (found[owners, -1] == 0))):
            winners = chosen[inquiry.separates(queries[chosen])]
            winners = winners[np.argsort(places[winners], kind="stable")]
            winners = winners[np.unique(owners[winners], return_index=True)[1]]
            found[owners[winners], :-1], found[owners[winners], -1] = queries[winners, 2:], 1
            low, high = high, 4 * high
    return found


def nearest_separators(inquiry: Inquiry, batches: Iterable[Batch], n_pairs: int) -> list[Attempt]:
    """For each pair the set with the largest p-value, or NaN if no query has an answer.

    Only the likeliest set is worked out exactly at first. The rest need only be shown to fall short.
    """
    best = [Attempt(np.nan, ())] * n_pairs
    for owners, queries in batches:
        places = ranked(owners, inquiry.rough_dependence(queries))
        for chosen in (np.flatnonzero(places == 0), np.flatnonzero(places > 0)):
            bars = np.array([attempt.pvalue for attempt in best])[owners[chosen]]
            contenders = np.isnan(bars)
            raised = np.maximum(bars[~contenders], 1e-300)
            contenders[~contenders] = inquiry.separates(queries[chosen[~contenders]], raised)
            chosen = chosen[contenders]
            for i, pvalue in zip(chosen.tolist(), inquiry.pvalues(queries[chosen]).tolist()):
                if pvalue >= 0 and not pvalue <= best[owners[i]].pvalue:
                    best[owners[i]] = Attempt(pvalue, tuple(queries[i, 2:].tolist()))
    return best
