"""From an estimate's row scores to its interval."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ci_plugins.effects.adjusted.estimators import Influence
from ci_plugins.inference.covariance import effective_units, score_covariance

MOST_THIN_SHARE = 0.1  # a model is trusted for this much of a population that an arm does not reach
_THIN_ERROR = 2.0  # in residual standard deviations: how far off it may be for the rest
_MOST_LEAN = 0.3  # so that an interval stretches by a third at most: a skewness is a rough figure
_FEW_EVENTS = 5
_PRIOR_ROWS = 10  # a small arm that varies less than all rows do borrows so many rows of their variance


class Estimate(NamedTuple):
    value: float
    variance: float
    dof: float
    slant: float = 0.0  # the variance grows by this much for each unit that the truth lies above the estimate
    allowance: float = 0.0  # for bias

    @classmethod
    def of(cls, found: Influence, clusters: np.ndarray | None, is_ratio: bool, is_share: bool) -> Estimate | None:
        """By the jackknife's residuals, which for a slope gives HC3. None if no row is left to judge the error by."""
        coefficients, is_used, span = found.coefficients, found.weights > 0, found.span
        n_spare: float = int(is_used.sum()) - (1 if span is None else span.rank)
        if n_spare < 1:
            return None
        residuals = found.residuals if span is None else span.held_out(found.residuals[None], clusters)[0]
        variance = score_covariance((coefficients * residuals + found.spread)[None], clusters=clusters).item()
        pooled = float(np.average(found.residuals**2, weights=found.weights**2) * is_used.sum() / n_spare)
        dof, cubes, standard = n_spare, 0.0, []
        if clusters is not None:
            dof = min(dof, effective_units(coefficients, clusters))
        sides = [is_used] if found.arm_weights is None else list(found.arm_weights > 0)
        parts = [_Side.of(coefficients[side], residuals[side], pooled, is_share) for side in sides]
        for side, part in zip(sides, parts):
            standard.append(residuals[side] / math.sqrt(np.mean(residuals[side] ** 2) + 1e-300))
            cubes += np.sum(coefficients[side] ** 3) * part.noise**1.5
        if found.arm_weights is not None:
            variance += sum(part.added for part in parts)
            if min(side.sum() for side in sides) < 2:
                return None
            dof = min(dof, variance**2 / (sum(part.variance**2 / part.dof for part in parts) + 1e-300))
        slant = 0.0 if is_ratio else float(cubes * np.mean(np.concatenate(standard) ** 3) / (variance + 1e-300))
        allowance = max(found.thin_share - MOST_THIN_SHARE, 0.0) * _THIN_ERROR * math.sqrt(pooled)
        return cls(found.value, variance, max(dof, 1.0), slant, allowance / (found.baseline if is_ratio else 1.0))

    @classmethod
    def pooled(cls, estimates: Sequence[Estimate]) -> Estimate:
        """Over imputations, by Rubin's rules."""
        mean, n = cls(*np.mean(estimates, axis=0).tolist()), len(estimates)
        if n == 1:
            return mean
        between = (1 + 1 / n) * float(np.var([own.value for own in estimates], ddof=1))
        total = mean.variance + between
        dof = total**2 / (mean.variance**2 / mean.dof + between**2 / (n - 1)) if total**2 > 0 else mean.dof
        return mean._replace(variance=total, dof=dof)

    def interval(self, alpha: float) -> tuple[float, float]:
        """Student's, stretched on the side where skewed outcomes make a sample understate its own variance."""
        t = float(stdtrit(self.dof, 1 - alpha / 2))
        half, lean = t * math.sqrt(self.variance), t * t * self.slant / 2
        lean = min(max(lean, -_MOST_LEAN * half), _MOST_LEAN * half)
        reach = math.hypot(half, lean)  # solves (x - value)² = t² (variance + slant (x - value)), as Wilson's does
        low, high = min(lean - reach, -half), max(lean + reach, half)
        return self.value + low - self.allowance, self.value + high + self.allowance


class _Side(NamedTuple):
    """One arm's part of the variance, of which `added` is borrowed. `noise` is for one row."""

    variance: float
    added: float
    noise: float
    dof: float

    @classmethod
    def of(cls, coefficients: np.ndarray, residuals: np.ndarray, pooled: float, is_share: bool) -> _Side:
        squares = float(coefficients @ coefficients) + 1e-300
        dof, own = max(effective_units(coefficients), 1.0), float(coefficients**2 @ residuals**2) / squares
        noise = own + max(pooled - own, 0.0) * _PRIOR_ROWS / (_PRIOR_ROWS + dof)
        if is_share and np.sum(np.abs(residuals) > 0.5) < _FEW_EVENTS:  # none in n rows allows about 3 / n
            noise = max(noise, 2.0 / (dof + 4))
        return cls(noise * squares, (noise - own) * squares, noise, dof)
