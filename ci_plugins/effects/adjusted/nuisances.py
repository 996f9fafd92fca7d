"""The models of the cause and of the outcome, given an adjustment set. Each covers all rows, seen or not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ci_plugins.effects.adjusted.study import Study
from ci_plugins.models.estimators import Estimators
from ci_plugins.models.stepwise import Stepwise, Terms, linear_features
from ci_plugins.numerics.projector import Projector
from ci_plugins.table import Sample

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


def partialled(study: Study, terms: list[Terms], cause: np.ndarray, weights: np.ndarray) -> Partialled | None:
    """None if the set determines the cause."""
    if study.learner.needs_held_out_rows:
        left = (own - _cross_fitted(study, terms, own, 0, weights) for own in (cause, study.outcome))
        return Partialled(*left, None)  # type: ignore[call-arg]
    model = Stepwise(terms, weights, study.clusters)
    model.grow(cause, False, study.outcome)
    span = model.span.extended(cause[None])
    if span.rank == model.span.rank:
        return None
    return Partialled(*model.span.residuals(np.array([cause, study.outcome])), span)  # type: ignore[call-arg]


def arms(study: Study, terms: list[Terms], treated: np.ndarray, weights: np.ndarray) -> Arms | None:
    """`weights` are 0 outside the two arms. None if the set determines the arm."""
    if study.learner.needs_held_out_rows:
        means = [_cross_fitted(study, terms, study.outcome, 0, weights * arm) for arm in (1 - treated, treated)]
        return Arms(np.clip(_cross_fitted(study, terms, treated, 2, weights), 0, 1), np.array(means))
    model = Stepwise(terms, weights, study.clusters)
    model.grow(treated, True, study.outcome)
    chances, common, rank = model.chances(treated), model.features, model.span.rank
    model.span = model.span.extended(treated[None])
    if model.span.rank == rank:
        return None
    modifiers = _modifiers(model, common, treated, study.outcome)
    coefficients = model.span.coefficients(study.outcome[None])[0] @ model.span.transform
    designs = [np.vstack([common, arm * modifiers]) for arm in (0, 1)]
    return Arms(chances, np.array([coefficients @ design for design in designs]), model.span, designs)


def _modifiers(model: Stepwise, features: np.ndarray, treated: np.ndarray, outcome: np.ndarray) -> np.ndarray:
    """Let features that vary in both arms have their own slope in each. Return those, after the intercept.

    A curve can run wild where one arm has no rows, so it gets its own slope only if that is clearly needed.
    """
    sides = [(model.weights > 0) & (treated == arm) for arm in (0, 1)]
    n_varying = [np.minimum(*_off_the_ends(features[:, side])) for side in sides]
    able = 1 + np.flatnonzero(np.minimum(*n_varying)[1:] >= _ROWS_PER_MODIFIER)
    units, chosen = np.arange(len(treated)) if model.clusters is None else model.clusters, [0]
    linear = able[able < model.n_linear]
    if min(len(np.unique(units[side])) for side in sides) >= _ROWS_PER_MODIFIER * (len(linear) + 1):
        model.span, able = model.span.extended(features[linear] * treated), able[len(linear) :]
        chosen += linear.tolist()
    products = model.span.residuals(features[able] * treated)
    scores = model.span.residuals(outcome[None]) * model.weights
    strengths = (products @ scores[0]) ** 2 / (products**2 @ scores[0] ** 2 + 1e-300)
    for k in np.argsort(-strengths.round(6), kind="stable")[: min(np.sum(strengths > 4), 8)]:
        if model.take(features[[able[k]]] * treated, scores, len(able)):
            chosen.append(able[k])
            scores = model.span.residuals(outcome[None]) * model.weights
    return features[chosen]


def _off_the_ends(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row, its cells above its least one, and under its greatest."""
    low, high = rows.min(axis=1, keepdims=True), rows.max(axis=1, keepdims=True)
    return np.sum(rows > low, axis=1), np.sum(rows < high, axis=1)


def _cross_fitted(
    study: Study, terms: list[Terms], response: np.ndarray, n_classes: int, weights: np.ndarray
) -> np.ndarray:
    assert isinstance(study.learner, Estimators)
    folds = Sample(study.table).folds(np.random.default_rng(study.seed))
    return study.learner.cross_fitted(linear_features(terms, len(response)), response, n_classes, folds, weights)[-1]
