"""The CRT under a fitted law: which functions of X are paired with which of Y, and each pairing's share of alpha.

Every pairing keeps one side that is well fitted. Polynomials of raw X with those of raw Y have none, and
reject true nulls even on linear data.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from ci_plugins.inference.products import LEAST_OF_MODEL, Contrasts, Outcome, Pairing
from ci_plugins.learner.fit import Fit
from ci_plugins.learner.inputs import MOST_SQUARE, input_of
from ci_plugins.learner.options.base import Residuals
from ci_plugins.learner.selection import learned
from ci_plugins.numerics.groups import group_sums
from ci_plugins.numerics.tails import chi2_log_tail
from ci_plugins.regression.conditions import Conditions
from ci_plugins.regression.features import indicators
from ci_plugins.regression.fits import Fits
from ci_plugins.table import Column, Sample

# Most of alpha goes to the plain product, so that linear data lose little. The others share the rest.
LOG_PLAIN = math.log(0.88)
PLAIN = "the plain product"
_BENDS = (("a U shape", 3.0), ("a wave", 1.6), ("a change of spread", 0.6))  # in the order of a number's bent rows
_BOTH_SPREADS, _MODIFIED = 0.3, ("an effect that varies with a condition", 6.5)
_TREND, _CODES = ("a trend", 10.0), ("a level for each value", 1.0)
_MOST_CODES, _ROWS_PER_CODE = 300, 5
_MOST_MODIFIED = 400  # products
BEYOND_DOUBT = 8.0  # a z-score that is safely past the next line
LOG_SETTLED = math.log(1e-10)  # the plain product's p-value below which the others are not looked at
_LOG_WORTH_A_CHECK = math.log(0.2)
_MOST_GAIN_FROM_SCALE = 1.5  # what a modified product's own variance can add to its statistic, as a rule


Judge = Callable[[Pairing], Outcome]


class Candidate(NamedTuple):
    name: str
    parts: float  # of the alpha that the plain product leaves
    statistic: float  # at least the one under the models
    dof: int
    pairing: Callable[[], Pairing]
    refitted: Callable[[], Pairing] | None = None  # with the terms that its bends need


def as_contrasts(residuals: Residuals, sample: Sample) -> Contrasts:
    values, weights = _weighted(residuals.values, sample), sample.weights
    low_weight = None if weights is None else min(float(np.quantile(weights[weights > 0], 0.02)), 1.0)
    return Contrasts(values, residuals.leverage, residuals.fitted_shares, sample.clusters, low_weight)


def _weighted(residuals: np.ndarray, sample: Sample) -> np.ndarray:
    """Each side takes the root of the row's weight, so that their product has the whole."""
    return residuals if sample.weights is None else residuals * np.sqrt(sample.weights)


def _unweighted(rows: np.ndarray, sample: Sample) -> np.ndarray:
    """From rows of length 1 back to residuals of variance 1."""
    return rows * np.sqrt(sample.n / (1.0 if sample.weights is None else sample.weights + 1e-300))


def shared[Value](fits: Fits, fit: Fit, key: Hashable, compute: Callable[[], Value]) -> Value:
    """What rests on a fit with no terms of its own serves every query with those conditions."""
    return fits.ends.get(key, compute) if fit.is_start else compute()


class Bends(NamedTuple):
    """Two curves in a number's rank, and the size of its own residual. `left` are their residuals, of length 1 or 0."""

    observed: np.ndarray
    left: np.ndarray

    @classmethod
    def of(cls, fit: Fit, sample: Sample, j: int, plain: Contrasts) -> Bends:
        number, line = input_of(sample, j), plain.rows[0]
        observed = np.array([*number.rank_curves, np.minimum(_unweighted(line, sample) ** 2, MOST_SQUARE)])
        return cls(observed, _beside(fit, sample, observed, line))


def _beside(fit: Fit, sample: Sample, observed: np.ndarray, line: np.ndarray) -> np.ndarray:
    """Residuals, less the unit vector `line`, and scaled to length 1, or to 0 if next to nothing is left."""
    left = _weighted(fit.residuals(observed), sample)
    left -= (left @ line)[:, None] * line
    squares = np.einsum("ij,ij->i", left, left)
    left *= ((squares > 1e-6 * len(line)) / np.sqrt(squares + 1e-300))[:, None]
    return left


class CurvedPairings:
    """All pairings of one query. `judge` gives a pairing's p-value, which is never under the models' own."""

    def __init__(
        self, fits: Fits, fit: Fit, pair: tuple[int, int], given: Conditions, plain: Sequence[Contrasts], judge: Judge
    ) -> None:
        self.fits, self.fit, self.pair, self.given, self.plain, self.judge = fits, fit, pair, given, plain, judge

    def outcome(self, log_enough: float = -math.inf) -> tuple[Outcome, str]:
        """The pairing with the least p-value over its share of alpha, or the plain one if that is `log_enough`."""
        plain = self.judge(Pairing(*self.plain))
        best, name = plain._replace(log_pvalue=plain.log_pvalue - LOG_PLAIN), PLAIN
        if best.log_pvalue <= max(log_enough, LOG_SETTLED):
            return best, name
        others = [
            *self._bent_candidates(),
            *self._modified_candidates(),
            *self._trend_candidates(),
            *self._code_candidates(),
        ]
        if not others:
            return plain, name
        log_share_of_a_part = math.log(-math.expm1(LOG_PLAIN) / sum(other.parts for other in others))
        for other in sorted(others, key=lambda other: -other.statistic):
            log_share = log_share_of_a_part + math.log(other.parts)
            bar = min(best.log_pvalue, 0.0) + log_share
            if other.statistic <= other.dof or chi2_log_tail(other.statistic, other.dof) >= bar:
                continue
            if (outcome := self.judge(other.pairing())).log_pvalue < min(bar, _LOG_WORTH_A_CHECK + log_share):
                outcome = max(outcome, self.judge(other.refitted())) if other.refitted else outcome
            if outcome.log_pvalue < bar:
                best, name = outcome._replace(log_pvalue=outcome.log_pvalue - log_share), other.name
            if best.log_pvalue <= LOG_SETTLED:
                break
        return best, name

    def _bent_candidates(self) -> Iterator[Candidate]:
        scale = self.given.sample.n / LEAST_OF_MODEL
        for end, bends in self._bends.items():
            other = self.plain[1 - end].rows
            for row, total in enumerate(np.sum((bends.left @ other.T) ** 2, axis=1).tolist()):
                yield Candidate(*_BENDS[row], scale * total, len(other), *self._with_bends({end: row}))
        if len(self._bends) == 2:
            total = float(self._bends[0].left[-1] @ self._bends[1].left[-1]) ** 2
            yield Candidate(
                "spreads that go together", _BOTH_SPREADS, scale * total, 1, *self._with_bends({0: -1, 1: -1})
            )

    def _modified_candidates(self) -> Iterator[Candidate]:
        """An effect that changes sign with a condition can average to nothing."""
        (x, y), lines = self.plain, self.fit.lines
        if 0 < len(lines) * (dof := len(x.rows) * len(y.rows)) <= _MOST_MODIFIED:
            modifiers = np.array([own.values for own in lines])
            totals = sum(np.sum(((modifiers * own) @ y.rows.T) ** 2, axis=1) for own in x.rows)
            scale = _MOST_GAIN_FROM_SCALE * self.given.sample.n / LEAST_OF_MODEL
            for modifier, total in zip(modifiers, np.ravel(totals).tolist()):
                pairing = partial(self._modified, modifier)
                yield Candidate(_MODIFIED[0], _MODIFIED[1] / len(lines), scale * total, dof, pairing)

    def _trend_candidates(self) -> Iterator[Candidate]:
        """Whole numbers that were taken for labels may be a scale, whose trend spends one degree of freedom."""
        sample, sides = self.given.sample, list(self.plain)
        for end, j in enumerate(self.pair):
            if (column := sample.column(j)).may_be_scale:
                sides[end] = shared(self.fits, self.fit, ("trend", j, self.given.key), partial(self._trend, column))
        if sides != list(self.plain):
            total = float(np.sum((sides[0].rows @ sides[1].rows.T) ** 2))
            dof = len(sides[0].rows) * len(sides[1].rows)
            yield Candidate(*_TREND, total * sample.n / LEAST_OF_MODEL, dof, partial(Pairing, *sides))

    def _code_candidates(self) -> Iterator[Candidate]:
        """Whole numbers that were taken for a number may be codes, each with a level of its own."""
        sample = self.given.sample
        for end, j in enumerate(self.pair):
            column, other = sample.column(j), self.plain[1 - end]
            levels = None if column.is_label else input_of(sample, j).levels
            if levels is None or levels.size * max(len(other.rows), 1) > min(_MOST_CODES, sample.n / _ROWS_PER_CODE):
                continue
            if not (column.values % 1).any():
                codes = levels.codes.values
                total = float(np.sum(group_sums(other.rows, codes) ** 2 / np.bincount(codes)))
                pairing = partial(self._coded, codes, other)
                dof = (levels.size - 1) * len(other.rows)
                yield Candidate(*_CODES, total * sample.n / LEAST_OF_MODEL, dof, pairing)

    def _trend(self, column: Column) -> Contrasts:
        return self._of(np.argsort(np.argsort(column.levels)).take(column.codes)[None].astype(float))

    def _coded(self, codes: np.ndarray, other: Contrasts) -> Pairing:
        return Pairing(self._of(indicators(codes.astype(float), codes.max() + 1)[1:]), other)

    def _of(self, observed: np.ndarray) -> Contrasts:
        return self.plain[0].alike(_weighted(self.fit.residuals(observed), self.given.sample), self.fit.leverage)

    @cached_property
    def _bends(self) -> dict[int, Bends]:
        """None for a label without an order, whose indicators already hold every function of it."""
        return {
            end: shared(
                self.fits,
                self.fit,
                ("bent", j, self.given.key),
                partial(Bends.of, self.fit, self.given.sample, j, plain),
            )
            for end, (j, plain) in enumerate(zip(self.pair, self.plain))
            if not self.fits.table.columns[j].is_unordered_or_binary
        }

    def _with_bends(self, rows: dict[int, int]) -> tuple[Callable[[], Pairing], Callable[[], Pairing]]:
        return partial(self._bent, rows, False), partial(self._bent, rows, True)

    def _bent(self, rows: dict[int, int], with_own_terms: bool) -> Pairing:
        """`rows` picks a bend for one end or both. Its own terms are sought only once it looks dependent."""
        sides, fit = list(self.plain), self.fit
        observed = {end: self._bends[end].observed[row][None] for end, row in rows.items()}
        if with_own_terms:
            ends = [observed.get(end, _unweighted(sides[end].rows, self.given.sample)) for end in (0, 1)]
            fit = learned(fit, ends, beyond_doubt=BEYOND_DOUBT)
        for end, row in rows.items():
            left = self._bends[end].left[row][None]
            if fit is not self.fit:
                left = _beside(fit, self.given.sample, observed[end], sides[end].rows[0])
            sides[end] = sides[end].alike(left * math.sqrt(len(left[0])), fit.leverage)
        return Pairing(*sides)

    def _modified(self, modifier: np.ndarray) -> Pairing:
        """The modifier scales the side that it shrinks less, which keeps the models' variance from being too small."""
        x, y = self.plain
        if np.sum((x.rows * modifier) ** 2) / len(x.rows) < np.sum((y.rows * modifier) ** 2) / len(y.rows):
            x, y = y, x
        return Pairing(x.alike(x.rows * modifier * math.sqrt(len(modifier)), x.leverage), y)
