"""The spline learner: least squares on splines and products of the conditions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ci_plugins.models.conditions import Conditions
from ci_plugins.models.curves import Splines
from ci_plugins.models.fits import Fits
from ci_plugins.models.learner import Learner, Predict
from ci_plugins.models.regression import Regression
from ci_plugins.numerics.projector import Projector
from ci_plugins.numerics.tails import chi2_log_tail

_LOG_CLEARLY = np.log(0.01)
_LEAST_PRECISION = 0.01


@dataclass(frozen=True)
class Spline(Learner):
    name = "spline"
    seeks_curves = True

    def predictor(
        self,
        features: np.ndarray,
        owner: Sequence[int],
        response: np.ndarray,
        n_classes: int,
        precision: np.ndarray,
        previous: Predict | None = None,
    ) -> Predict:
        expand = Splines(features, owner)
        expanded = expand(features)
        of_curves = np.full(len(expanded) - len(features), max(precision.max(), _LEAST_PRECISION))
        model = Regression.ridge(expanded, response, n_classes, np.append(precision, of_curves))
        return lambda new: model(expand(new))

    def _features(self, given: Conditions) -> np.ndarray:
        linear = given.matrix()
        return Splines(linear, given.features.owner)(linear)

    def _fitted(self, fits: Fits, j: int, given: Conditions, observed: np.ndarray) -> np.ndarray:
        projector = self.projector(fits, given)
        if given.features.is_number.sum() > 1 and given.sample.n >= 3 * projector.rank + 100:
            projector = _with_indices(projector, observed, given.matrix())
        return observed - projector.residuals(observed)


def _with_indices(projector: Projector, observed: np.ndarray, linear: np.ndarray) -> Projector:
    """Add splines of two linear indices of Z, where that clearly helps.

    A function of a sum of many columns is beyond additive splines and low-order products. The indices
    are the directions in which the column has most slope and most curvature.
    """
    white = Projector.of(linear[:1]).added_by(linear[1:])
    if len(white) < 2:
        return projector
    centred = observed - observed.mean(axis=1, keepdims=True)
    directions, _, slopes = np.linalg.svd(centred @ white.T, full_matrices=False)
    leading = directions[:, 0] @ centred
    curvatures, bends = np.linalg.eigh((white * (leading - (leading @ white.T) @ white)) @ white.T)
    for direction in (slopes[0], bends[:, np.abs(curvatures).argmax()]):
        index = np.vstack([linear[0], direction @ white])
        index[1] *= np.copysign(1.0, np.sum(index[1] ** 3))  # a direction's sign is arbitrary, and would move the knots
        wider = projector.extended(Splines(index, [0])(index)[2:])
        residuals, added = projector.residuals(observed), wider.basis[projector.rank :]
        share_gained = np.sum((residuals @ added.T) ** 2) / max(np.sum(residuals**2), 1e-300)
        if len(added) and chi2_log_tail(share_gained * (linear.shape[1] - projector.rank), len(added)) < _LOG_CLEARLY:
            projector = wider
    return projector
