"""Among a pair's conditioning sets, find the first that separates it, or the one that comes nearest."""

from collections.abc import Callable, Iterable

import numpy as np

from ci_plugins.search.candidates import Batch
from ci_plugins.search.inquiry import Inquiry
from ci_plugins.search.record import Attempt


def ranked(owners: np.ndarray, rough: np.ndarray | None) -> np.ndarray:
    """Each query's place among its pair's, likely separators first."""
    order = np.argsort(owners, kind="stable") if rough is None else np.lexsort((rough, owners))
    places = np.empty(len(owners), np.intp)
    places[order] = np.arange(len(owners)) - np.searchsorted(owners[order], owners[order])
    return places


def _places(inquiry: Inquiry, owners: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """The same, with -1 for a query that is not to be tried."""
    places = ranked(owners, rough := inquiry.rough_dependence(queries))
    return places if rough is None else np.where(places < inquiry.most_tries, places, -1)


def first_separators(inquiry: Inquiry, batches: Iterable[Batch], n_pairs: int, size: int) -> np.ndarray:
    """For each pair a row with its separating set and a last entry of 1, or of 0 if it has none."""
    found = np.zeros((n_pairs, size + 1), np.intp)
    for owners, queries in batches:
        places = _places(inquiry, owners, queries) if size else np.zeros(len(owners), np.intp)
        low, high = 0, 1
        while len(chosen := np.flatnonzero((places >= low) & (places < high) & (found[owners, -1] == 0))):
            winners = chosen[inquiry.separates(queries[chosen])]
            winners = winners[np.argsort(places[winners], kind="stable")]
            winners = winners[np.unique(owners[winners], return_index=True)[1]]
            found[owners[winners], :-1], found[owners[winners], -1] = queries[winners, 2:], 1
            low, high = high, 4 * high
    return found


def nearest_separators(
    inquiry: Inquiry, batches: Callable[[], Iterable[Batch]], n_pairs: int, least_pvalue: float
) -> list[Attempt]:
    """For each pair the set with the largest p-value, or NaN if no query has an answer.

    Only the likeliest set is worked out exactly at first. The rest need only be shown to fall short of
    it, or of `least_pvalue`.
    """
    best = np.full(n_pairs, np.nan)
    sets: list[tuple[int, ...]] = [()] * n_pairs

    def challenge(owners: np.ndarray, queries: np.ndarray) -> None:
        contends = np.isnan(best[owners])
        contends[~contends] = inquiry.separates(queries[~contends], np.maximum(best[owners[~contends]], least_pvalue))
        owners, queries = owners[contends], queries[contends]
        for owner, pvalue, query in zip(owners.tolist(), inquiry.pvalues(queries).tolist(), queries.tolist()):
            if pvalue >= 0 and not pvalue <= best[owner]:
                best[owner], sets[owner] = pvalue, tuple(query[2:])

    for owners, queries in _likeliest(inquiry, batches(), n_pairs):
        challenge(owners, queries)
    for owners, queries in batches():
        places = _places(inquiry, owners, queries)
        for chosen in (places == 0, places > 0):
            challenge(owners[chosen], queries[chosen])
    return [Attempt(pvalue, given) for pvalue, given in zip(best.tolist(), sets)]


def _likeliest(inquiry: Inquiry, batches: Iterable[Batch], n_pairs: int) -> list[Batch]:
    """Each pair's query with the least rough dependence, if the test can tell."""
    least, leaders = np.full(n_pairs, np.inf), []
    for owners, queries in batches:
        if (rough := inquiry.rough_dependence(queries)) is None:
            return []
        first = ranked(owners, rough) == 0
        np.fmin.at(least, owners[first], rough[first])
        leaders.append((owners[first], queries[first], rough[first]))
    return [(owners[rough == least[owners]], queries[rough == least[owners]]) for owners, queries, rough in leaders]
