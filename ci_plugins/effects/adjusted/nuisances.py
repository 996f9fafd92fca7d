"""The models of the cause and of the outcome, given an adjustment set. Each covers all rows, seen or not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ci_plugins.effects.adjusted.study import Study
from ci_plugins.learner import flags
from ci_plugins.learner.fit import Fit
from ci_plugins.learner.inputs import Input
from ci_plugins.learner.options.estimators import Estimators
from ci_plugins.learner.selection import learned
from ci_plugins.numerics.projector import Projector
from ci_plugins.regression.features import design_matrix, standardised
from ci_plugins.table import Column, Kind, Sample

_ROWS_PER_MODIFIER = 10  # in the smaller arm. With fewer, only clear modifiers of the effect enter


class Partialled(NamedTuple):
    """What the set leaves of a numeric cause and of the outcome. `span` is a least-squares fit's, with the cause."""

    cause: np.ndarray
    outcome: np.ndarray
    span: Projector | None


class Arms(NamedTuple):
    """The chance of the second arm within the two, and the outcome's mean in each."""

    chances: np.ndarray
    means: np.ndarray
    span: Projector | None = None
    designs: Sequence[np.ndarray] = ()  # its features, with every row in the first arm, and in the second

    def coefficients(self, arm: int, target: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Of the outcomes, in the target's mean prediction plus the weighted residuals."""
        return (
            weights
            if self.span is None
            else self.span.carried(weights, self.span.transform @ (self.designs[arm] @ target))
        )


def partialled(study: Study, columns: list[Column], cause: np.ndarray, weights: np.ndarray) -> Partialled | None:
    """None if the set determines the cause."""
    if study.learner.needs_held_out_rows:
        left = (own - _cross_fitted(study, columns, own, 0, weights) for own in (cause, study.outcome))
        return Partialled(*left, None)  # type: ignore[call-arg]
    common = span_of(common_design(study, columns, cause, weights), weights)
    if (span := common.extended(cause[None])).rank == common.rank:
        return None
    return Partialled(*common.residuals(np.array([cause, study.outcome])), span)  # type: ignore[call-arg]


def arms(study: Study, columns: list[Column], treated: np.ndarray, weights: np.ndarray) -> Arms | None:
    """`weights` are 0 outside the two arms. None if the set determines the arm."""
    if study.learner.needs_held_out_rows:
        means = [_cross_fitted(study, columns, study.outcome, 0, weights * arm) for arm in (1 - treated, treated)]
        return Arms(np.clip(_cross_fitted(study, columns, treated, 2, weights), 0, 1), np.array(means))
    design = common_design(study, columns, treated, weights, is_flag=True)
    common = span_of(design, weights)
    if (span := common.extended(treated[None])).rank == common.rank:
        return None
    modifiers = _modifiers(linear_design(columns, len(treated)), treated, weights, study.clusters)
    span = span.extended(modifiers[1:] * treated)
    designs = [np.vstack([design, arm * modifiers]) for arm in (0, 1)]
    if not study.learner.is_linear:  # what the arms still differ in
        inputs = [Input(treated, Kind.BINARY, study.clusters), *study.inputs(columns)]
        start = Fit.start(inputs, len(treated), weights, study.clusters, most_units=0)
        if not (fit := learned(start, [span.residuals(study.outcome[None])])).is_start:
            span, cells = span.extended(fit.curves()), [own.cells.values for own in inputs[1:]]
            designs = [np.vstack([own, fit.curves([0 * treated + arm, *cells])]) for arm, own in enumerate(designs)]
    coefficients = span.coefficients(study.outcome[None])[0] @ span.transform
    return Arms(
        flags.chances(design, treated, weights), np.array([coefficients @ own for own in designs]), span, designs
    )


def common_design(
    study: Study, columns: list[Column], cause: np.ndarray, weights: np.ndarray, is_flag: bool = False
) -> np.ndarray:
    """The features of both models. For a flag, they are those that a logit needs."""
    if study.learner.is_linear:
        return linear_design(columns, len(cause))
    most_units = flags.n_rarer(cause, weights) if is_flag else len(cause)
    start = Fit.start(study.inputs(columns), len(cause), weights, study.clusters, most_units)
    response = cause - flags.chances(start.design(), cause, weights) if is_flag else cause
    return learned(start, list(standardised(np.array([response, study.outcome]))[:, None]), jointly=True).design()


def linear_design(columns: Sequence[Column], n_rows: int) -> np.ndarray:
    """A row of 1, and each feature that varies, standardised."""
    rows = design_matrix(columns, n_rows)[1:]
    return np.vstack([np.ones(n_rows), standardised(rows[np.ptp(rows, axis=1) > 0])])


def span_of(design: np.ndarray, weights: np.ndarray) -> Projector:
    return Projector.of(design[:1], weights).extended(design[1:])


def _modifiers(linear: np.ndarray, treated: np.ndarray, weights: np.ndarray, clusters: np.ndarray | None) -> np.ndarray:
    """1, and the features that get their own slope in each arm: those that vary in both, if both have the rows."""
    sides = [(weights > 0) & (treated == arm) for arm in (0, 1)]
    n_varying = [np.minimum(*_off_the_ends(linear[:, side])) for side in sides]
    able = np.append(0, np.flatnonzero(np.minimum(*n_varying) >= _ROWS_PER_MODIFIER))
    n_units = min(side.sum() if clusters is None else len(np.unique(clusters[side])) for side in sides)
    return linear[able] if n_units >= _ROWS_PER_MODIFIER * len(able) else linear[:1]


def _off_the_ends(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, its cells above its least one, and under its greatest."""
    low, high = rows.min(axis=1, keepdims=True), rows.max(axis=1, keepdims=True)
    return np.sum(rows > low, axis=1), np.sum(rows < high, axis=1)


def _cross_fitted(
    study: Study, columns: list[Column], response: np.ndarray, n_classes: int, weights: np.ndarray
) -> np.ndarray:
    assert isinstance(study.learner, Estimators)
    folds = Sample(study.table).folds(np.random.default_rng(study.seed))
    return study.learner.cross_fitted(linear_design(columns, len(response)), response, n_classes, folds, weights)[-1]
