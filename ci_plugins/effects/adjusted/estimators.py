"""Doubly robust estimates (Chernozhukov et al., 2018), as a sum over the rows.

An estimate's error is that of the sum of `coefficients` times `residuals`, plus `spread`.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ci_plugins.effects.adjusted.nuisances import arms, partialled
from ci_plugins.effects.adjusted.study import Study
from ci_plugins.missing.completeness import Completeness, support
from ci_plugins.numerics.projector import Projector
from ci_plugins.table import Column
from ci_plugins.table.sampling import LEAST_IN_USE


class Influence(NamedTuple):
    """On the scale of the study's outcome for each unit of the encoded cause, or that of the log of a ratio."""

    value: float
    coefficients: np.ndarray
    residuals: np.ndarray
    span: Projector | None  # of the fit that left them, unless they are held out already
    weights: np.ndarray  # of the rows in that fit
    thin_share: float  # of the population, for which only the outcome's model speaks
    spread: np.ndarray | float = 0.0  # from each row's own effect
    arm_weights: np.ndarray | None = None  # which make each arm stand for the population
    baseline: float = np.nan  # the mean under the first arm


def influence(study: Study, given: Collection[int], imputation: int) -> Influence | None:
    """None where the rows say nothing of the effect."""
    table, seen = study.table, study.cause.values[study.is_seen]
    if len(seen) < 3 or seen.min() == seen.max() or table.recodings[list(given), study.estimand.cause].any():
        return None
    is_used = study.is_seen & (study.base_weights > 0)
    if is_used.sum() < 3 or (study.clusters is not None and len(np.unique(study.clusters[is_used])) < LEAST_IN_USE):
        return None
    columns = study.columns(given, imputation)
    return _slope(study, columns) if study.estimand.contrast is None else _difference(study, columns)


def _slope(study: Study, columns: list[Column]) -> Influence | None:
    """The partially linear estimator: the outcome's residual on the cause's."""
    weights = study.weights
    if (left := partialled(study, columns, np.nan_to_num(study.cause.encoded), weights)) is None:
        return None
    coefficients = weights * left.cause / (weights @ left.cause**2)
    slope = float(coefficients @ left.outcome)
    thin_share = float(np.average(study.seen.is_thin, weights=study.base_weights))
    residuals = (left.outcome - slope * left.cause) * study.is_seen
    return Influence(slope, coefficients, residuals, left.span, weights, thin_share)


def _difference(study: Study, columns: list[Column]) -> Influence | None:
    """Augmented inverse-probability weighting: each arm's mean prediction, plus its weighted residuals."""
    estimand, base = study.estimand, study.base_weights
    members = np.array([study.cause.values == code for code in estimand.contrast or ()])
    treated, in_arms = 1.0 * members[1], members[0] | members[1]
    weights = study.weights * in_arms
    if not (members @ weights).all() or (fit := arms(study, columns, treated, weights)) is None:
        return None
    of_either = np.ones(len(base))
    if not in_arms[study.is_seen].all():  # the cause has further levels
        of_either = Completeness(study.inputs(columns), study.weights, study.clusters).chances(
            1.0 * in_arms, range(len(columns))
        )
    chances = np.maximum(of_either * np.array([1 - fit.chances, fit.chances]), 1e-12)
    # `target` weights the rows of the population, and `tilt` is its expectation given the set.
    if estimand.population == "all":
        target, tilt = study.weights if study.required else base, np.ones(len(base))
    elif estimand.population == "treated":
        target, tilt = treated * (weights if len(study.cause.missing_rows) or study.required else base), chances[1]
    else:  # Li, Morgan and Zaslavsky (2018)
        target, tilt = weights * (treated - fit.chances) ** 2, chances.prod(axis=0) / chances.sum(axis=0)
    target = target / target.sum()
    supports = [support(own / tilt, own * study.seen.chances) for own in chances]
    arm_weights = weights * members / np.array([own.chances for own in supports])
    arm_weights /= arm_weights.sum(axis=1, keepdims=True)
    residuals = (study.outcome - np.where(members[1], fit.means[1], fit.means[0])) * (weights > 0)
    predicted = fit.means @ target
    means = study.origin + predicted + arm_weights @ residuals
    if estimand.scale == "ratio" and not (means > 1e-12).all():
        return None
    value, gradient = np.diff(means), np.array([-1.0, 1.0])
    if estimand.scale == "ratio":
        value, gradient = np.diff(np.log(means)), gradient / means
    coefficients = gradient @ np.array([fit.coefficients(arm, target, arm_weights[arm]) for arm in (0, 1)])
    spread = target * (gradient @ (fit.means - (means - study.origin)[:, None]))
    thin_share = float(target @ (supports[0].is_thin | supports[1].is_thin | study.seen.is_thin))
    return Influence(
        value.item(), coefficients, residuals, fit.span, weights, thin_share, spread, arm_weights, float(means[0])
    )
