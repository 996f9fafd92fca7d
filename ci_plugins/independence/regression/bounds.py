"""RegressionCI's two directions, and the bounds that spare it fits. Each says why it is safe."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import chdtrc, fdtrc

from ci_plugins.independence.accelerator import LinearRanking
from ci_plugins.independence.query import Query
from ci_plugins.independence.regression.direction import (
    Calibration,
    Direction,
    gaussian_direction,
    partial_f,
    score_factor,
)
from ci_plugins.independence.regression.tails import TailCheck
from ci_plugins.independence.result import Bounds, CIResult
from ci_plugins.numerics.tails import chi2_enough
from ci_plugins.regression.families import Multinomial
from ci_plugins.regression.fits import Fits
from ci_plugins.regression.geometry import Geometry
from ci_plugins.table import Kind

# A fit's variance is taken one small Newton step before its end. This times √n covers the difference.
_VARIANCE_SLACK = 0.01


def weaker_direction(fits: Fits, tails: TailCheck, query: Query) -> CIResult:
    """The regression with less evidence, so that one right model keeps the level."""
    first, *others = _responses(query)
    weaker = _direction(fits, query, first, -math.inf)
    for response in others:
        has_answer = weaker.status == "ok"
        result = _direction(fits, query, response, weaker.log_pvalue if has_answer else -math.inf)
        if not has_answer or result.log_pvalue > weaker.log_pvalue:
            weaker = result
    if tails.may_apply_to(query) and (robust := tails.result(query)) and robust.log_pvalue > weaker.log_pvalue:
        return robust
    return weaker


class RegressionShortcuts(LinearRanking):
    def __init__(self, fits: Fits, tails: TailCheck) -> None:
        self.fits, self.tails = fits, tails
        self._is_continuous = np.array([column.kind is Kind.CONTINUOUS for column in fits.table.columns])
        self._is_unordered = np.array([column.kind.is_unordered for column in fits.table.columns])

    def screen(self, queries: np.ndarray, geometry: Geometry) -> tuple[np.ndarray, np.ndarray]:
        """The larger p-value counts, so the Gaussian direction's is a lower bound."""
        n_gaussian = self._is_continuous[queries[:, :2]].sum(axis=1)
        pvalues, is_exact = (
            np.zeros(len(queries)),
            (n_gaussian == 2) & ~self.tails.may_apply(queries[:, :2], geometry.n),
        )
        if (chosen := n_gaussian > 0).any():
            statistic, dof, residual_dof = partial_f(geometry.take(chosen))
            pvalues[chosen] = fdtrc(dof, residual_dof, statistic)
        if queries.shape[1] == 2 and (chosen := self._is_unordered[queries].all(axis=1)).any():
            pvalues[chosen] = _two_way_pvalues(geometry.take(chosen))
            is_exact |= chosen
        return pvalues, is_exact

    def settle(self, query: Query, log_alpha: float) -> CIResult | Bounds | None:
        highest, responses, has_long_tails = -math.inf, list(_responses(query)), self.tails.may_apply_to(query)
        for response in responses:
            result = _direction(self.fits, query, response, log_alpha)
            if result.log_pvalue > log_alpha:  # if every other direction fell short, this is the answer
                return result if response == responses[-1] and not has_long_tails else Bounds(low=result.log_pvalue)
            if result.status == "ok":
                highest = max(highest, result.log_pvalue)
        if highest == -math.inf:
            return None
        if has_long_tails and (robust := self.tails.result(query)):
            if robust.log_pvalue > log_alpha:
                return robust
            highest = max(highest, robust.log_pvalue)
        return Bounds(high=highest)

    def share_from_gram(self, pairs: np.ndarray) -> float:
        return float(
            np.mean(self._is_continuous[pairs].all(axis=1) & ~self.tails.may_apply(pairs, self.fits.table.n_rows))
        )

    def shared_fits(self, queries: np.ndarray) -> Any:
        return self.fits.at_hand(queries[~self._is_continuous[queries[:, :2]].all(axis=1)])

    def adopt_fits(self, fits: Any) -> None:
        self.fits.adopt(fits)


def _responses(query: Query) -> Iterator[int | None]:
    """The directions, cheapest first. None is the Gaussian one, which serves two numbers alike."""
    columns = query.table.columns
    fitted = [j for j in (query.x, query.y) if columns[j].kind is not Kind.CONTINUOUS]
    if len(fitted) < 2:
        yield None
    yield from sorted(fitted, key=lambda j: len(columns[j].levels))


def _direction(fits: Fits, query: Query, response: int | None, floor: float) -> CIResult:
    """A direction's result. If its log p-value is below `floor`, an upper bound below the floor may stand for it."""
    if response is None:
        return gaussian_direction(query.geometry)
    direction = Direction(fits, query, response)
    enough = chi2_enough(floor, direction.dof)
    if enough < math.inf and direction.kind.is_unordered and not (direction.is_two_way or direction.is_too_large):
        (uses_ratio, uses_score), factor = direction.calibration, score_factor(direction.geometry)
        for ratio, score in _lower_bounds(direction):
            if (ratio > enough or not uses_ratio) and (score * factor > enough or not uses_score):
                return direction.calibrated(ratio, score)
    return direction.result(enough)


def _lower_bounds(direction: Direction) -> Iterator[tuple[float, float]]:
    """Bounds on the likelihood ratio and the score of a multinomial response, cheapest first."""
    geometry, given = direction.geometry, direction.given
    # By Böhning's bound on the information, each statistic is at least twice the squared length of the
    # residuals Y - P within what X adds to Z. The fitted P shares Y's linear part in Z, so only its
    # curved part can take away from Y's own length there.
    if not given.z or (len(given.z) == 1 and given.sample.table.columns[given.z[0]].is_label):  # P is linear
        yield 2 * geometry.y.reached, 2 * geometry.y.reached
    if direction.fault() is not None or given.delicate:
        return
    # The square of the curved part is Y's linear residual sum less the model's variance.
    variance = direction.null.total_variance - _VARIANCE_SLACK * math.sqrt(geometry.n)
    curved = math.sqrt(max(geometry.y.spread - variance, 0.0))
    bound = 2 * max(math.sqrt(geometry.y.reached) - curved, 0.0) ** 2
    yield bound, bound
    if direction.matched is not None:
        # The table of observed and expected counts bounds both. Its G² is at most the gain of one
        # step of proportional fitting, and its X² overstates the information, which Z only lowers.
        yield direction.matched.g_squared, direction.matched.x_squared
    elif isinstance(family := direction.family, Multinomial):  # Böhning's bound again, with the true residuals
        slopes = family.gradient(family.padded(direction.null.coefficients))[-1]
        bound = 2 * float(slopes @ slopes + slopes.sum() ** 2) / geometry.x.spread
        yield bound, bound


def _two_way_pvalues(geometry: Geometry) -> np.ndarray:
    """With no Z, both directions between two labels have the same statistics, G² and Pearson's X²."""
    of_y, of_x = Calibration.of(geometry), Calibration.of(geometry.swapped())
    ratio = np.where(of_x.uses_ratio | of_y.uses_ratio, geometry.g_squared, np.inf)
    pearson = geometry.n * geometry.explained * score_factor(geometry)
    score = np.where(of_x.uses_score | of_y.uses_score, pearson, np.inf)
    return chdtrc(geometry.x.rank * geometry.y.rank, np.maximum(np.minimum(ratio, score), 0))
