"""The chance that a row is seen, whose inverse lets the rows that are seen stand for all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from ci_plugins.learner.fit import Fit
from ci_plugins.learner.flags import chances, n_rarer
from ci_plugins.learner.inputs import Input
from ci_plugins.learner.selection import learned
from ci_plugins.numerics.groups import group_sums
from ci_plugins.numerics.projector import Projector, trusted_basis

_FALSE_COLUMNS = 0.05  # the number that chance may let into a model
_MOST_PREDICTORS = 8
_CONTROLS_PER_CASE, _LEAST_CONTROLS = 4, 2000


class Support(NamedTuple):
    chances: np.ndarray  # kept off zero
    is_thin: np.ndarray  # the rows with the lowest chances, among all of which not even one is expected to be seen


def support(shares: np.ndarray, expected: np.ndarray | None = None) -> Support:
    """No weight can speak for the thin rows, so theirs is that of the next row. `expected` defaults to the chances."""
    order = np.argsort(shares)
    counts = np.cumsum((shares if expected is None else expected)[order])
    floor = max(float(shares[order[min(int(np.searchsorted(counts, 1.0)), len(order) - 1)]]), 1e-300)
    return Support(np.maximum(shares, floor), shares < floor / 2)


def telling_rows(flags: np.ndarray, lots: np.ndarray) -> np.ndarray | None:
    """The rows with the rarer flag, and by lot enough of the others. None if that would leave out few.

    As in a case-control study, the same columns go with the flag there, and nearly as clearly.
    """
    is_rare = flags == (flags.mean() < 0.5)
    share = max(_CONTROLS_PER_CASE * is_rare.sum(), _LEAST_CONTROLS) / np.count_nonzero(~is_rare)
    return np.flatnonzero(is_rare | (lots < share)) if share < 0.5 else None


class Completeness:
    """Logits of flags on some columns, which go by their places in `inputs`."""

    def __init__(self, inputs: Sequence[Input], weights: np.ndarray, clusters: np.ndarray | None) -> None:
        self.inputs, self.weights, self.clusters = inputs, weights, clusters
        blocks = [_leading_rows(own) for own in inputs]
        self._owner = np.repeat(np.arange(len(inputs)), [len(block) for block in blocks])
        self._rows = np.vstack([np.empty((0, len(weights))), *blocks])

    def predictors(self, flags: np.ndarray, among: Sequence[int]) -> list[int]:
        """Those that clearly go with the flags, strongest first. Each is judged beside those before it."""
        chosen: list[int] = []
        left, rows = flags - np.average(flags, weights=self.weights), self._rows
        sizes, bar = (
            np.bincount(self._owner, minlength=len(self.inputs)),
            min(_FALSE_COLUMNS / max(len(among), 1), 0.01),
        )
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
            design = self._design(flags, chosen)
            left, rows = (
                flags - chances(design, flags, self.weights),
                Projector.of(design, self.weights).residuals(self._rows),
            )
        return chosen

    def chances(self, flags: np.ndarray, predictors: Sequence[int] | None = None) -> np.ndarray:
        """By default on those of all the columns that clearly matter."""
        chosen = self.predictors(flags, range(len(self.inputs))) if predictors is None else predictors
        if not chosen:
            return np.full(len(flags), np.average(flags, weights=self.weights))
        return chances(self._design(flags, chosen), flags, self.weights)

    def _design(self, flags: np.ndarray, chosen: Sequence[int]) -> np.ndarray:
        inputs = [self.inputs[k] for k in chosen]
        start = Fit.start(inputs, len(flags), self.weights, self.clusters, n_rarer(flags, self.weights))
        return learned(start, [(flags - chances(start.design(), flags, self.weights))[None]]).design()


def _leading_rows(column: Input) -> np.ndarray:
    """A label's indicators, or a number's line and two curves: uncorrelated, and of variance 1."""
    if column.is_label and column.levels is not None:
        features = [column.levels.indicator(code) for code in range(1, column.levels.size)]
    else:
        features = [column.line, *column.curves(2)]
    n_rows = len(column.cells.values)
    return trusted_basis(np.array([np.ones(n_rows), *(own.values for own in features)]))[1:] * np.sqrt(n_rows)
