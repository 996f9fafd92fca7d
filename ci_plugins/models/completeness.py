"""The chance that a row is seen, whose inverse lets the rows that are seen stand for all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from ci_plugins.models.stepwise import Stepwise, Terms

_FALSE_COLUMNS = 0.1  # the number that chance may let into the model, in each pass
_MOST_PVALUE = 0.02


class Support(NamedTuple):
    chances: np.ndarray  # kept off zero
    is_thin: np.ndarray  # the rows with the lowest chances, among all of which not even one is expected to be seen


def support(chances: np.ndarray, expected: np.ndarray | None = None) -> Support:
    """No weight can speak for the thin rows, so theirs is that of the next row. `expected` defaults to the chances."""
    order = np.argsort(chances)
    counts = np.cumsum((chances if expected is None else expected)[order])
    floor = max(float(chances[order[min(int(np.searchsorted(counts, 1.0)), len(order) - 1)]]), 1e-300)
    return Support(np.maximum(chances, floor), chances < floor / 2)


def chances_of(flags: np.ndarray, terms: Sequence[Terms], weights: np.ndarray) -> np.ndarray | None:
    """A logit on the columns that clearly go with the flags, or None if none does."""
    chosen: list[int] = []
    model, left = None, flags - np.average(flags, weights=weights)
    for _ in range(3):  # a column may show only beside the others
        pvalues = [_pvalue(own, left * weights, model) if k not in chosen else 1.0 for k, own in enumerate(terms)]
        if not (
            more := np.flatnonzero(np.array(pvalues) < min(_FALSE_COLUMNS / max(len(terms), 1), _MOST_PVALUE))
        ).size:
            break
        chosen += more.tolist()
        model = Stepwise([terms[k] for k in chosen], weights, None)
        model.grow(flags, is_flag=True)
        left = flags - model.chances(flags)
    return None if model is None else model.chances(flags)


def _pvalue(terms: Terms, scores: np.ndarray, model: Stepwise | None) -> float:
    rows = np.vstack([terms.linear, terms.curves[:2]])
    rows = rows if model is None else model.span.residuals(rows)
    variances = np.maximum(rows**2 @ scores**2, np.mean(rows**2, axis=1) * (scores @ scores))  # for a rare level
    return float(chdtrc(max(len(rows), 1), np.sum((rows @ scores) ** 2 / (variances + 1e-9))))
