"""The CRT under a fitted law: which functions of X are paired with which of Y, and each pairing's share of alpha.

Every pairing keeps one side that is well fitted. Polynomials of raw X with those of raw Y have none, and
reject true nulls even on linear data.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ci_plugins.inference.products import LEAST_OF_MODEL, Contrasts, Outcome, Pairing
from ci_plugins.models.conditions import Conditions
from ci_plugins.models.fits import Fits
from ci_plugins.models.grids import BITS
from ci_plugins.models.learner import Residuals
from ci_plugins.models.smoother import Fit
from ci_plugins.models.spline import SPLINE, shape_of
from ci_plugins.numerics.compiled import Kernel
from ci_plugins.numerics.tails import chi2_log_tail
from ci_plugins.table import Sample

# Most of alpha goes to the plain product, so that linear data lose little. The others share the rest.
LOG_PLAIN = math.log(0.88)
PLAIN = "the plain product"
_BENDS = (("a U shape", 3.0), ("a wave", 1.6), ("a change of spread", 0.6))  # in the order of a number's bent rows
_BOTH_SPREADS, _MODIFIED = 0.3, 6.5
_MOST_MODIFIED = 400  # products
LOG_SETTLED = math.log(1e-10)  # the plain product's p-value below which the others are not looked at
_LOG_WORTH_A_CHECK = math.log(0.2)
_ROUGHNESS_OF_BENDS = 0.05
_MOST_LEFT = 2.0  # the misfit that two fits' grids leave, over what they took out, multiplied
_MOST_GAIN_FROM_SCALE = 1.5  # what a modified product's own variance can add to its statistic, as a rule

_MOST_SQUARE = 6.0  # of a standardised number, so that no row dominates
_SHARES = (np.arange(2**BITS) + 0.5) / 2**BITS
_CURVES = np.array(
    [np.minimum(ndtri(_SHARES) ** 2, _MOST_SQUARE), 4 * np.polynomial.legendre.legval(2 * _SHARES - 1, [0, 0, 0, 1])]
)


Judge = Callable[[Pairing], Outcome]


class Candidate(NamedTuple):
    name: str
    parts: float  # of the alpha that the plain product leaves
    statistic: float  # at least the one under the models
    dof: int
    pairing: Callable[[bool], Pairing]  # with or without grids


def as_contrasts(residuals: Residuals, sample: Sample) -> Contrasts:
    values, weights = _weighted(residuals.values, sample), sample.weights
    low_weight = None if weights is None else min(float(np.quantile(weights[weights > 0], 0.02)), 1.0)
    return Contrasts(
        values, residuals.leverage, residuals.fitted_shares, residuals.roughness, sample.clusters, low_weight
    )


def _weighted(residuals: np.ndarray, sample: Sample) -> np.ndarray:
    """Each side takes the root of the row's weight, so that their product has the whole."""
    return residuals if sample.weights is None else residuals * np.sqrt(sample.weights)


def may_be_misfit(outcome: Outcome, name: str, x: Contrasts, y: Contrasts) -> bool:
    """Could what the grids left of a rough fit account for this dependence? A bent row is as a rule fitted worse."""
    shared = x.roughness * y.roughness if name == PLAIN else _ROUGHNESS_OF_BENDS * max(x.roughness, y.roughness)
    return outcome.log_pvalue < _LOG_WORTH_A_CHECK and outcome.statistic - outcome.dof < _MOST_LEFT * shared * len(
        x.leverage
    )


def bent(fits: Fits, j: int, given: Conditions, plain: Contrasts, refines: bool) -> Fit | None:
    """Residuals of two curves in a number's rank, and of the size of its own residual, each of length 1 or 0.

    None for a label without an order, whose indicators already hold every function of it.
    """
    column = fits.table.columns[j]
    if column.is_unordered_or_binary:
        return None

    def compute() -> Fit:
        sample, line = given.sample, plain.rows[0]
        line = line if sample.weights is None else line / np.sqrt(sample.weights + 1e-300)
        fit = SPLINE.smoother(fits, given).fit(_bends(shape_of(fits, sample, j).bins, _CURVES, line), refines)
        fit = fit._replace(residuals=_weighted(fit.residuals, sample))
        _make_unit_beside(fit.residuals, plain.rows[0])
        return fit

    return fits.ends.get(("bent", j, given.key, refines), compute)


class CurvedPairings:
    """All pairings of one query. `judge` gives a pairing's p-value, which is never under the models' own."""

    def __init__(
        self, fits: Fits, pair: tuple[int, int], given: Conditions, x: Contrasts, y: Contrasts, judge: Judge
    ) -> None:
        self.fits, self.pair, self.given, self.plain, self.judge = fits, pair, given, (x, y), judge

    def outcome(self, log_enough: float = -math.inf) -> tuple[Outcome, str]:
        """The pairing with the least p-value over its share of alpha, or the plain one if that is `log_enough`."""
        plain = self.judge(Pairing(*self.plain))
        best, name = plain._replace(log_pvalue=plain.log_pvalue - LOG_PLAIN), PLAIN
        if best.log_pvalue <= max(log_enough, LOG_SETTLED):
            return best, name
        others = [*self._bent_candidates(), *self._modified_candidates()]
        if not others:
            return plain, name
        log_share_of_a_part = math.log(-math.expm1(LOG_PLAIN) / sum(other.parts for other in others))
        for other in sorted(others, key=lambda other: -other.statistic):
            log_share = log_share_of_a_part + math.log(other.parts)
            bar = min(best.log_pvalue, 0.0) + log_share
            if other.statistic <= other.dof or chi2_log_tail(other.statistic, other.dof) >= bar:
                continue
            outcome = self.judge(other.pairing(False))
            if outcome.log_pvalue < min(bar, _LOG_WORTH_A_CHECK + log_share):  # only now do the grids matter
                outcome = max(outcome, self.judge(other.pairing(True)))
            if outcome.log_pvalue < bar:
                best, name = outcome._replace(log_pvalue=outcome.log_pvalue - log_share), other.name
        return best, name

    def _bent_candidates(self) -> Iterator[Candidate]:
        fitted = [self._bent(end, refines=False) for end in (0, 1)]
        scale = self.given.sample.n / LEAST_OF_MODEL
        for end, fit in enumerate(fitted):
            if fit is not None:
                other = self.plain[1 - end]
                totals = _totals(fit.residuals, other.rows).tolist()
                for row, (name, parts) in enumerate(_BENDS):
                    yield Candidate(
                        name, parts, scale * totals[row], len(other.rows), partial(self._one_bent, end, row)
                    )
        if fitted[0] is not None and fitted[1] is not None:
            total = float(fitted[0].residuals[-1] @ fitted[1].residuals[-1]) ** 2
            yield Candidate("spreads that go together", _BOTH_SPREADS, scale * total, 1, self._both_spreads)

    def _modified_candidates(self) -> Iterator[Candidate]:
        """An effect that changes sign with a condition can average to nothing."""
        if not self.given.z:
            return
        x, y = self.plain
        modifiers, dof = SPLINE.smoother(self.fits, self.given).smoother.modifiers, len(x.rows) * len(y.rows)
        if 0 < len(modifiers) * dof <= _MOST_MODIFIED:
            scale = _MOST_GAIN_FROM_SCALE * self.given.sample.n**2 / LEAST_OF_MODEL
            for modifier, total in zip(modifiers, _modified_totals(x.rows, y.rows, modifiers).tolist()):
                pairing = partial(self._modified, modifier)
                yield Candidate(
                    "an effect that varies with a condition", _MODIFIED / len(modifiers), scale * total, dof, pairing
                )

    def _bent(self, end: int, refines: bool) -> Fit | None:
        return bent(self.fits, self.pair[end], self.given, self.plain[end], refines)

    def _bent_row(self, end: int, row: int, refines: bool) -> Contrasts:
        fit = self._bent(end, refines)
        assert fit is not None
        return self.plain[end].alike(fit.residuals[row][None], fit.leverage)

    def _one_bent(self, end: int, row: int, refines: bool) -> Pairing:
        return Pairing(self._bent_row(end, row, refines), self.plain[1 - end])

    def _both_spreads(self, refines: bool) -> Pairing:
        return Pairing(self._bent_row(0, -1, refines), self._bent_row(1, -1, refines))

    def _modified(self, modifier: np.ndarray, refines: bool) -> Pairing:
        """The modifier scales the side that it shrinks less, which keeps the models' variance from being too small."""
        x, y = self.plain
        if np.sum((x.rows * modifier) ** 2) / len(x.rows) < np.sum((y.rows * modifier) ** 2) / len(y.rows):
            x, y = y, x
        return Pairing(x.alike(x.rows * modifier * len(modifier), x.leverage), y)


@Kernel
def _bends(bins: np.ndarray, curves: np.ndarray, line: np.ndarray) -> np.ndarray:
    observed = np.empty((3, len(line)))
    for i in range(len(line)):
        observed[0, i], observed[1, i] = curves[0, bins[i]], curves[1, bins[i]]
        observed[2, i] = min(line[i] * line[i] * len(line), _MOST_SQUARE)
    return observed


@Kernel
def _make_unit_beside(rows: np.ndarray, line: np.ndarray) -> None:
    """In place: take out the unit vector `line`, and scale to length 1, or to 0 if next to nothing is left."""
    for k in range(len(rows)):
        row, overlap, squares = rows[k], 0.0, 0.0
        for i in range(len(line)):
            overlap += row[i] * line[i]
        for i in range(len(line)):
            row[i] -= overlap * line[i]
            squares += row[i] * row[i]
        scale = squares**-0.5 if squares > 1e-6 * len(line) else 0.0
        for i in range(len(line)):
            row[i] *= scale


@Kernel
def _totals(rows: np.ndarray, others: np.ndarray) -> np.ndarray:
    """For each row, the sum of its squared products with the others."""
    totals = np.zeros(len(rows))
    for k in range(len(rows)):
        for m in range(len(others)):
            product = 0.0
            for i in range(rows.shape[1]):
                product += rows[k, i] * others[m, i]
            totals[k] += product * product
    return totals


@Kernel
def _modified_totals(x: np.ndarray, y: np.ndarray, modifiers: np.ndarray) -> np.ndarray:
    totals, products = np.zeros(len(modifiers)), np.empty((len(y), x.shape[1]))
    for k in range(len(x)):
        for m in range(len(y)):
            for i in range(x.shape[1]):
                products[m, i] = x[k, i] * y[m, i]
        more = _totals(modifiers, products)
        for c in range(len(totals)):
            totals[c] += more[c]
    return totals
