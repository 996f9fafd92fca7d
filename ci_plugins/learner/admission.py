"""The one rule that admits a term.

Its gain is a score statistic over all responses, whose variance is the larger of the model's and the rows' own. The
k-th term's p-value, times the number of its like that were tried, must be under k / 10, as in Benjamini and Hochberg's
rule. So a linear table gets next to no terms, and a rough one gets fainter terms as it goes on.
"""

import math
from functools import lru_cache

import numpy as np
from scipy.special import chdtri

from ci_plugins.numerics.compiled import Kernel
from ci_plugins.numerics.groups import group_sums

_FALSE_TERMS = 0.1
_FEW = 8  # clusters, which are set aside since so few tell their own variance poorly


@lru_cache(maxsize=4096)
def bar(dof: int, n_tried: int) -> float:
    """The gain that a first term needs."""
    return float(chdtri(max(dof, 1), _FALSE_TERMS / n_tried))


def relief(n_terms: int) -> float:
    """How much lower the bar is after so many. A chi-squared tail falls as exp(-gain / 2)."""
    return 2 * math.log(n_terms + 1)


def clustered_noise(
    added: np.ndarray, scores: np.ndarray, weights: np.ndarray | None, clusters: np.ndarray, n_spent: int
) -> np.ndarray:
    """For what each candidate adds, and each response: the variance of its sum, over that among independent rows.

    The model gives each cluster a shift. The clusters' own sums are taken less the term's effect, or else a term
    could gain no more than the few clusters that it touches.
    """
    weights = np.ones(len(clusters)) if weights is None else weights
    totals, lengths = np.bincount(clusters, weights), group_sums(added * added * weights, clusters)
    length, n_clusters = lengths.sum(axis=1) + 1e-300, np.count_nonzero(totals)
    n_pairs = max(float(totals @ totals - weights @ weights), 1e-9) * max(1 - (n_spent + _FEW) / int(n_clusters), 0.1)
    spread = np.sum(group_sums(added * weights, clusters) ** 2, axis=1) / length
    noise = np.empty((len(added), len(scores)))
    for k, own in enumerate(scores):
        shared = max(np.sum(np.bincount(clusters, own) ** 2) - own @ own, 0.0) / n_pairs
        sums = group_sums(added * own, clusters)
        sums -= lengths * (sums.sum(axis=1) / length)[:, None]
        noise[:, k] = np.maximum(1 + shared * (spread - 1), np.sum(sums * sums, axis=1) / length)
    return noise


@Kernel
def admitted(
    gram: np.ndarray,
    floors: np.ndarray,
    sums: np.ndarray,
    noise: np.ndarray,
    bars: np.ndarray,
    room: int,
    n_before: int,
) -> tuple[np.ndarray, np.ndarray, float]:
    """The candidates that the rule admits, best first, the map from those to orthonormal rows, and the widest margin.

    `gram` and `sums` hold their products with each other and with the scores, once the fit so far is taken out.
    """
    size, n_chosen, clearest = len(gram), 0, -np.inf
    chosen, recipes, added = np.empty(size, np.int64), np.zeros((size, size)), np.zeros((size, size))
    for c in range(size):
        recipes[c, c] = 1.0
    while n_chosen < min(room, size):
        best, most = -1, -2 * math.log(n_before + n_chosen + 1.0)  # the relief
        for c in range(size):
            if gram[c, c] > floors[c]:
                margin = -bars[c]
                for k in range(sums.shape[1]):
                    margin += sums[c, k] ** 2 / gram[c, c] / noise[c, k]
                if margin > most + 1e-6 * (1 + abs(most)):
                    best, most = c, margin
        if best < 0:
            break
        chosen[n_chosen], pivot, clearest = best, gram[best, best], max(clearest, most)
        for m in range(size):
            added[n_chosen, m] = recipes[best, m] / math.sqrt(pivot)
        for c in range(size):
            if c != best:
                slope = gram[c, best] / pivot
                for m in range(size):
                    gram[c, m] -= slope * gram[best, m]
                    recipes[c, m] -= slope * recipes[best, m]
                for k in range(sums.shape[1]):
                    sums[c, k] -= slope * sums[best, k]
        gram[best, best], n_chosen = 0.0, n_chosen + 1
    whitening = np.empty((n_chosen, n_chosen))
    for j in range(n_chosen):
        for m in range(n_chosen):
            whitening[j, m] = added[j, chosen[m]]
    return chosen[:n_chosen], whitening, clearest
