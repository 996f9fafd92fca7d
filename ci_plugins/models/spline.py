"""The spline learner: least squares on splines and products of the conditions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ci_plugins.models.conditions import Conditions
from ci_plugins.models.curves import Splines
from ci_plugins.models.features import Untangling
from ci_plugins.models.fits import Fits
from ci_plugins.models.learner import Learner, Predict, Residuals
from ci_plugins.models.regression import Regression
from ci_plugins.models.shapes import Shape, standard_moments
from ci_plugins.models.smoother import Number, Smoother
from ci_plugins.table import Sample

_RAW_IS_CLOSER = 0.85  # in the share of the variance that the conditions leave
_LIGHT_TAILS = 9.0  # the kurtosis of an exponential law
_LEAST_PRECISION = 0.01


@dataclass(frozen=True)
class Spline(Learner):
    name = "spline"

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

    def contrasts(self, fits: Fits, j: int, given: Conditions) -> Residuals:
        """Independence is the same under any monotone recoding, so a skewed number may enter as its normal scores."""
        column = given.sample.column(j)
        if column.kind.is_unordered or len(column.levels) == 2:
            return self.residuals(fits, j, given)
        smoother, shape = self.smoother(fits, given), shape_of(fits, given.sample, j)
        observed = shape.smooth[None]
        if shape.is_skewed and given.z and not column.is_label:
            raw = column.encoded[None] / column.encoded.std()
            of_scores, of_raw = smoother.fit(np.vstack([observed, raw]), refines=False).residuals
            if (
                of_raw @ of_raw < _RAW_IS_CLOSER * (of_scores @ of_scores)
                and standard_moments(of_raw)[1] < _LIGHT_TAILS
            ):
                observed = raw  # the skew came from the conditions
        return Residuals(*smoother.fit(observed))

    def smoother(self, fits: Fits, given: Conditions) -> Smoother:
        return fits.bases.get(given.key, lambda: _smoother(fits, given))

    def _fit(self, fits: Fits, j: int, given: Conditions, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.smoother(fits, given).fit(observed)


SPLINE = Spline()


def shape_of(fits: Fits, sample: Sample, j: int) -> Shape:
    return fits.shapes.get((j, sample.gaps), lambda: Shape.of(sample.column(j).encoded))


def _smoother(fits: Fits, given: Conditions) -> Smoother:
    given = given._replace(z=tuple(sorted(given.z, key=lambda j: fits.table.columns[j].essence)))
    sample, columns = given.sample, given.sample.columns(given.z)
    numbers = [Number(own.encoded, shape_of(fits, sample, j)) for j, own in zip(given.z, columns) if not own.is_label]
    if given.delicate:
        matrix, is_number = given.matrix(), given.features.is_number
        if untangling := Untangling.fit(matrix, is_number):
            numbers = [Number(values, Shape.of(values)) for values in untangling(matrix)[1:][is_number]]
    return Smoother([column for column in columns if column.is_label], numbers, sample.n)
