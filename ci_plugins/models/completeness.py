"""The chance that a row is seen, whose inverse lets the rows that are seen stand for all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from ci_plugins.models.stepwise import Stepwise, Terms
from ci_plugins.numerics.groups import group_sums

_FALSE_COLUMNS = 0.05  # the number that chance may let into a model
_MOST_PREDICTORS = 8
_CONTROLS_PER_CASE, _LEAST_CONTROLS = 4, 2000


class Support(NamedTuple):
    chances: np.ndarray  # kept off zero
    is_thin: np.ndarray  # the rows with the lowest chances, among all of which not even one is expected to be seen


def support(chances: np.ndarray, expected: np.ndarray | None = None) -> Support:
    """No weight can speak for the thin rows, so theirs is that of the next row. `expected` defaults to the chances."""
    order = np.argsort(chances)
    counts = np.cumsum((chances if expected is None else expected)[order])
    floor = max(float(chances[order[min(int(np.searchsorted(counts, 1.0)), len(order) - 1)]]), 1e-300)
    return Support(np.maximum(chances, floor), chances < floor / 2)


def telling_rows(flags: np.ndarray, lots: np.ndarray) -> np.ndarray | None:
    """The rows with the rarer flag, and by lot enough of the others. None if that would leave out few.

    As in a case-control study, the same columns go with the flag there, and nearly as clearly.
    """
    is_rare = flags == (flags.mean() < 0.5)
    share = max(_CONTROLS_PER_CASE * is_rare.sum(), _LEAST_CONTROLS) / np.count_nonzero(~is_rare)
    return np.flatnonzero(is_rare | (lots < share)) if share < 0.5 else None


class Completeness:
    """Logits of flags on some columns, which go by their places in `terms`."""

    def __init__(self, terms: Sequence[Terms], weights: np.ndarray, clusters: np.ndarray | None) -> None:
        self.terms, self.weights, self.clusters = terms, weights, clusters
        blocks = [np.vstack([own.linear, own.curves[:2]]) for own in terms]
        self._owner = np.repeat(np.arange(len(terms)), [len(block) for block in blocks])
        self._rows = np.vstack([np.empty((0, len(weights))), *blocks])

    def predictors(self, flags: np.ndarray, among: Sequence[int]) -> list[int]:
        """Those that clearly go with the flags, strongest first. Each is judged beside those before it."""
        chosen: list[int] = []
        left, rows = flags - np.average(flags, weights=self.weights), self._rows
        sizes, bar = np.bincount(self._owner, minlength=len(self.terms)), min(_FALSE_COLUMNS / max(len(among), 1), 0.01)
        while len(chosen) < _MOST_PREDICTORS and (open_ones := [k for k in among if k not in chosen and sizes[k]]):
            scores, squares = left * self.weights, rows**2
            robust = (
                squares @ scores**2
                if self.clusters is None
                else np.sum(group_sums(rows * scores, self.clusters) ** 2, axis=1)
            )
            variances = np.maximum(robust, squares.mean(axis=1) * (scores @ scores))  # for a rare level
            statistics = np.bincount(self._owner, (rows @ scores) ** 2 / (variances + 1e-6), len(sizes))
            best = max(open_ones, key=lambda k: round(float((statistics[k] - sizes[k]) / np.sqrt(sizes[k])), 6))
            if chdtrc(sizes[best], statistics[best]) > bar:
                break
            chosen.append(best)
            model = self._model(flags, chosen)
            left, rows = flags - model.chances(flags), model.span.residuals(self._rows)
        return chosen

    def chances(self, flags: np.ndarray, predictors: Sequence[int] | None = None) -> np.ndarray:
        """By default on those of all the columns that clearly matter."""
        chosen = self.predictors(flags, range(len(self.terms))) if predictors is None else predictors
        if not chosen:
            return np.full(len(flags), np.average(flags, weights=self.weights))
        return self._model(flags, chosen).chances(flags)

    def _model(self, flags: np.ndarray, chosen: Sequence[int]) -> Stepwise:
        model = Stepwise([self.terms[k] for k in chosen], self.weights, self.clusters)
        model.grow(flags, is_flag=True)
        return model
