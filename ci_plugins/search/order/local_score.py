"""The score of any column given any parents, remembered."""

from typing import NamedTuple

import numpy as np

from ci_plugins.learner.inputs import between_share
from ci_plugins.numerics.compiled import Kernel
from ci_plugins.regression.features import response_rows
from ci_plugins.search.order.gram_score import gram_score
from ci_plugins.search.order.scoring import Labels, Prices, Terms, labels_of, terms_of
from ci_plugins.search.order.table_score import MOST_CASES, table_score
from ci_plugins.table import Table

_MOST_TERMS = 1500  # in one regression


class Scores(NamedTuple):
    """A family's key is the exclusive or of its members' `tags`. A later key may take an earlier one's place."""

    terms: Terms
    labels: Labels
    prices: Prices
    tags: np.ndarray  # as a parent, and as the child
    keys: np.ndarray
    values: np.ndarray
    room: np.ndarray
    slots: np.ndarray

    @classmethod
    def of(cls, table: Table, alpha: float) -> Scores:
        """The columns have no missing cell, and the labels among them come first."""
        columns = table.columns
        terms, labels = terms_of(columns), labels_of(columns)
        size, width = 1 << min(int(150 * len(columns) ** 2).bit_length(), 22), min(len(terms.gram) + 1, _MOST_TERMS)
        tags = np.random.default_rng(0).integers(1, 2**63, (2, len(columns)))
        memory = np.zeros(size, np.int64), np.empty(size)
        rooms = np.empty((3, width, width)), np.full(MOST_CASES if len(labels.codes) else 0, -1, np.int32)
        prices = Prices.of(len(columns[0]), len(columns), alpha).times(_design_effect(table))
        return cls(terms, labels, prices, tags, *memory, *rooms)


def _design_effect(table: Table) -> float:
    """How many times more chance explains of two typical columns than it would among independent rows."""
    if (clusters := table.sampling.clusters) is None:
        return 1.0
    sizes, share = (
        np.bincount(clusters),
        np.median([between_share(response_rows(column), clusters) for column in table.columns]),
    )
    return float(1 + (sizes @ sizes / len(clusters) - 1) * share**2)


@Kernel.inner
def toggled_score(scores: Scores, child: int, parents: np.ndarray, key: int, toggled: int) -> float:
    """Work out and remember the score with `toggled` added to the sorted `parents`, or taken out. -1 is neither."""
    family, size, n_labels, is_placed = np.empty(len(parents) + 1, np.int64), 0, 0, toggled < 0
    for parent in parents:
        if not is_placed and toggled < parent:
            family[size], size, is_placed = toggled, size + 1, True
        if parent == toggled:
            is_placed = True
        else:
            family[size], size = parent, size + 1
    if not is_placed:
        family[size], size = toggled, size + 1
    label_key = scores.tags[1, child]
    while n_labels < size and family[n_labels] < len(scores.labels.codes):
        label_key ^= scores.tags[0, family[n_labels]]
        n_labels += 1
    if size == 0:
        score = 0.0
    elif child >= len(scores.labels.codes) or n_labels == 0:
        deviance, price, _ = gram_score(child, family[:size], np.int64(0), scores.terms, scores.prices, scores.room)
        score = deviance - price
    else:
        score = _given_labels(scores, child, family[:n_labels], label_key)
        if n_labels < size:
            # The Gram matrix overrates labels that are close, and a useless number must not gain by that.
            deviance, price, of_labels = gram_score(
                child, family[:size], n_labels, scores.terms, scores.prices, scores.room
            )
            score = deviance - price + min(score - of_labels, 0.0)
    place = key & (len(scores.keys) - 1)
    scores.keys[place], scores.values[place] = key, score
    return score


@Kernel.inner
def _given_labels(scores: Scores, child: int, parents: np.ndarray, key: int) -> float:
    place = key & (len(scores.keys) - 1)
    if scores.keys[place] == key:
        return scores.values[place]
    score, has_logit = table_score(child, parents, scores.labels, scores.prices, scores.slots)
    if not has_logit:  # the Gram matrix stands in for it, less what it overrates each parent by
        deviance, price, _ = gram_score(child, parents, np.int64(0), scores.terms, scores.prices, scores.room)
        for k in range(len(parents)):
            own, cost, _ = gram_score(child, parents[k : k + 1], np.int64(0), scores.terms, scores.prices, scores.room)
            exact, _ = table_score(child, parents[k : k + 1], scores.labels, scores.prices, scores.slots)
            deviance -= max(own - cost - exact, 0.0)
        score = max(score, deviance - price)
    scores.keys[place], scores.values[place] = key, score
    return score


@Kernel
def score_of(scores: Scores, child: int, parents: np.ndarray) -> float:
    key = scores.tags[1, child]
    for parent in parents:
        key ^= scores.tags[0, parent]
    place = key & (len(scores.keys) - 1)
    return (
        scores.values[place] if scores.keys[place] == key else toggled_score(scores, child, parents, key, np.int64(-1))
    )


@Kernel
def gains(scores: Scores, child: int, parents: np.ndarray, others: np.ndarray) -> np.ndarray:
    """What the child's score would gain if each of the `others` joined its sorted `parents`, or left them."""
    key, found, mask = scores.tags[1, child], np.empty(len(others)), len(scores.keys) - 1
    keys, values, tags = scores.keys, scores.values, scores.tags
    for parent in parents:
        key ^= tags[0, parent]
    present = score_of(scores, child, parents)
    for i in range(len(others)):
        own = key ^ tags[0, others[i]]
        score = values[own & mask] if keys[own & mask] == own else toggled_score(scores, child, parents, own, others[i])
        found[i] = score - present
    return found
