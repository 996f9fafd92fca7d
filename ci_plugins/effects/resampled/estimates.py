"""The effect after adjusting for a set of columns, with its interval."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ci_plugins.effects.estimand import Estimand
from ci_plugins.effects.record import Structure
from ci_plugins.inference.covariance import covariance_of_mean, score_covariance
from ci_plugins.models.features import design_matrix
from ci_plugins.models.regression import Regression
from ci_plugins.numerics.extrapolation import Extrapolation
from ci_plugins.numerics.projector import Projector
from ci_plugins.table import Column, Sample

_LEAST_PROPENSITY = 0.01
_MOST_UNMATCHED = 0.2


class Estimate(NamedTuple):
    value: float
    error: float
    dof: float
    bias: float = 0.0  # the most that unmatched rows could add


def adjusted(estimand: Estimand, given: frozenset[int], alpha: float) -> Structure:
    """A set under which the rows say nothing of the effect gives the whole line."""
    table, cause, effect = estimand.table, estimand.cause, estimand.effect
    positions = [cause, effect, *(j for j in table.content_order if j in given)]
    x, y, *z = Sample(table, positions).columns(positions)
    names, found = tuple(table.names[j] for j in sorted(given)), None
    if not x.is_constant and not table.recodings[list(given), cause].any():
        outcome = y.numbers() if estimand.outcome_level is None else 1.0 * (y.values == estimand.outcome_level)
        unit = float(np.abs(outcome).max()) or 1.0
        outcome = (outcome / unit - np.mean(outcome / unit))[None]
        found = _slope(x, outcome, z) if estimand.contrast is None else _difference(x, outcome, z, estimand.contrast)
    if found is None:
        return Structure(names, math.nan, -math.inf, math.inf, note="too few rows vary in the cause, given these")
    half_width = float(stdtrit(found.dof, 1 - alpha / 2)) * found.error + found.bias
    return Structure(names, unit * found.value, unit * (found.value - half_width), unit * (found.value + half_width))


def _slope(x: Column, outcome: np.ndarray, z: list[Column]) -> Estimate | None:
    """The cause's coefficient, with the heteroscedasticity-robust error HC3."""
    on_z = Projector.of(design_matrix(z, len(x)))
    on_both = on_z.extended(x.encoded[None])
    left, dof = on_both.basis[on_z.rank :], len(x) - on_both.rank
    if dof < 1 or not len(left):
        return None
    coefficients = left / (left @ on_z.residuals(x.encoded[None]).T)
    variance = score_covariance(coefficients, on_both.held_out_residuals(outcome)).item()
    return Estimate((coefficients @ on_z.residuals(outcome).T).item() / x.unit, math.sqrt(variance) / x.unit, dof)


def _difference(x: Column, outcome: np.ndarray, z: list[Column], contrast: tuple[int, int]) -> Estimate | None:
    """Augmented inverse-probability weighting, with a logistic propensity and a linear outcome in each arm."""
    design, n_rows = design_matrix(z, len(x)), len(x)
    arms = [x.values == code for code in contrast]
    # Rows at a level of Z that an arm lacks have no match. Their effect could be anything in range.
    unmatched = np.zeros(n_rows, dtype=bool)
    for column in (column for column in z if column.is_label):
        for arm in arms:
            unmatched |= ~np.isin(column.codes, column.codes[arm])
    if unmatched.mean() > _MOST_UNMATCHED or not all(arm.any() for arm in arms):
        return None
    classes = np.where(arms[0], 0, np.where(arms[1], 1, 2))
    propensities = Regression.ridge(design, classes, classes.max() + 1, 0.01)(design)
    estimate, variances, dofs, gaps = 0.0, [], [], np.zeros(n_rows)
    for sign, arm, propensity in zip((-1, 1), arms, propensities):
        model, weights = Extrapolation.of(design[:, arm], design), 1 / np.maximum(propensity[arm], _LEAST_PROPENSITY)
        # The arm's mean is linear in its outcomes, so the error includes that of the outcome model.
        coefficients = model.coefficients_for(weights[None] / weights.sum(), np.full((1, n_rows), 1 / n_rows))[0]
        estimate += sign * float(coefficients @ outcome[0, arm])
        robust = score_covariance(coefficients[None], model.projector.held_out_residuals(outcome[:, arm])).item()
        variances.append(max(robust, coefficients @ coefficients * outcome.var() / arm.sum()))
        dofs.append(min(arm.sum() - model.projector.rank, np.sum(coefficients**2) ** 2 / np.sum(coefficients**4)))
        gaps += sign * model.predictions(outcome[:, arm])[0]
    if min(dofs) < 1:
        return None
    variance = sum(variances) + covariance_of_mean(gaps[None], leverage=0.0).item()
    dof = variance**2 / sum(own**2 / dof for own, dof in zip(variances, dofs)) if variance > 0 else 1.0
    return Estimate(estimate, math.sqrt(variance), dof, float(unmatched.mean() * np.ptp(outcome)))
