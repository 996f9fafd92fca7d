"""The spline learner, whose features grow with the rows for as long as they clearly gain."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ci_plugins.models.clustering import MOSTLY, Clustering, between_share
from ci_plugins.models.conditions import Conditions
from ci_plugins.models.curves import TOP_TIER, Curves, gains_clearly
from ci_plugins.models.features import Untangling, indicators, response_rows
from ci_plugins.models.fits import Fits
from ci_plugins.models.learner import Learner, Predict, Residuals
from ci_plugins.models.linear import Linear
from ci_plugins.models.regression import Regression
from ci_plugins.models.sampled_smoother import SampledSmoother
from ci_plugins.models.shapes import Shape, standard_moments
from ci_plugins.models.smoother import Fit, Number, Smoother
from ci_plugins.models.steps import without_steps
from ci_plugins.table import Sample

_RAW_IS_CLOSER = 0.85  # in the share of the variance that the conditions leave
_LIGHT_TAILS = 9.0  # the kurtosis of an exponential law
_LEAST_PRECISION = 0.01
_GROWTH = 1.25
_CLUSTERS_PER_CURVE, _CURVES_PER_NUMBER = 8, 10
_LOOK_AHEAD = 4  # tiers


@dataclass(frozen=True)
class _Curved:
    """A fit that predicts other rows. Curves may run wild beyond their own, so they keep to the response's range."""

    linear: Regression
    curves: Curves | None
    model: Regression
    bounds: tuple[float, float]
    tier: int
    checked_at: int  # the rows when a higher tier was last tried

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self.model(features) if self.curves is None else np.clip(self.model(self.curves(features)), *self.bounds)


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
        """It keeps the `previous` fit's tier, and looks for a higher one each time the rows have grown by a quarter."""
        n_rows = features.shape[1]
        tier, checked_at = (previous.tier, previous.checked_at) if isinstance(previous, _Curved) else (0, 0)
        start = previous.linear if isinstance(previous, _Curved) else None
        linear = Linear().predictor(features, owner, response, n_classes, precision, start)
        assert isinstance(linear, Regression)
        slopes = linear.coefficients.reshape(len(features), -1)[:, -1] if n_classes != 1 else None
        bounds = (0.0, 1.0) if n_classes else (response.min(), response.max())

        def fit(curves: Curves | None, expanded: np.ndarray) -> _Curved:
            model = linear
            if curves is not None:
                of_curves = np.full(len(expanded) - len(features), max(precision.max(), _LEAST_PRECISION))
                model = Regression.ridge(expanded, response, n_classes, np.append(precision, of_curves))
            return _Curved(linear, curves, model, bounds, tier, checked_at)

        curves = Curves(features, owner, tier, slopes) if tier else None
        present = curves(features) if curves else features
        if n_rows < _GROWTH * checked_at or n_classes == 1 or not owner:
            return fit(curves, present)
        checked_at, observed = n_rows, indicators(response, n_classes)[1:] if n_classes else response[None]
        fitted = fit(curves, present)
        for higher in range(tier + 1, TOP_TIER + 1):
            if not (curves := Curves(features, owner, higher, slopes)).fits(n_rows):
                break
            further = curves(features)
            if gains_clearly(
                present, further[len(features) :], observed - fitted.model(present)[-len(observed) :], n_classes > 0
            ):
                tier, present = higher, further
                fitted = fit(curves, present)
            elif higher >= tier + _LOOK_AHEAD:
                break
        return fitted

    def contrasts(self, fits: Fits, j: int, given: Conditions) -> Residuals:
        observed, fit = fits.unweighted((j, given.key), lambda: _recoded_fit(fits, j, given))
        fit, column = self.smoother(fits, given).adjusted(fit), fits.table.columns[j]
        shares = observed - fit.residuals if column.is_unordered_or_binary else None
        return Residuals(fit.residuals, fit.leverage, shares, roughness=fit.roughness)

    def smoother(self, fits: Fits, given: Conditions) -> SampledSmoother:
        def build() -> SampledSmoother:
            return SampledSmoother(fits.unweighted(given.key, lambda: _smoother(fits, given)), given.sample)

        return fits.bases.get(given.key, build)

    def _fit(self, fits: Fits, j: int, given: Conditions, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fit = self.smoother(fits, given).fit(observed)
        return fit.residuals, fit.leverage


SPLINE = Spline()


def shape_of(fits: Fits, sample: Sample, j: int) -> Shape:
    return fits.shapes.get((j, sample.gaps), lambda: Shape.of(sample.column(j).encoded))


def _recoded_fit(fits: Fits, j: int, given: Conditions) -> tuple[np.ndarray, Fit]:
    smoother = SPLINE.smoother(fits, given).smoother
    observed = _recoded(fits, j, given, smoother)
    return observed, smoother.fit(without_steps(smoother, observed, given.is_rich))


def _recoded(fits: Fits, j: int, given: Conditions, smoother: Smoother) -> np.ndarray:
    """Independence is the same under any monotone recoding, so a skewed number may enter as its normal scores."""
    column = given.sample.column(j)
    if column.is_unordered_or_binary:
        return response_rows(column)
    shape = shape_of(fits, given.sample, j)
    if shape.is_skewed and given.z and not column.is_label:
        raw = column.encoded / column.encoded.std()
        of_scores, of_raw = smoother.fit(np.array([shape.smooth, raw]), refines=False).residuals
        if of_raw @ of_raw < _RAW_IS_CLOSER * (of_scores @ of_scores) and standard_moments(of_raw)[1] < _LIGHT_TAILS:
            return raw[None]  # the skew came from the conditions
    return shape.smooth[None]


def _smoother(fits: Fits, given: Conditions) -> Smoother:
    given = given._replace(z=tuple(sorted(given.z, key=lambda j: fits.table.columns[j].essence)))
    sample, coarse = given.sample, _coarse(fits, given)
    # Among few clusters, curves in the coarse conditions would fit each cluster.
    straight = coarse if sample.n_units < _CLUSTERS_PER_CURVE * _CURVES_PER_NUMBER * len(coarse) else []
    bent = sorted((j for j in given.z if j not in straight), key=lambda j: not sample.column(j).is_label)
    labels = [column for column in sample.columns(bent) if column.is_label]
    numbers = [Number(sample.column(j).encoded, shape_of(fits, sample, j)) for j in bent[len(labels) :]]
    lines = [row for j in straight for row in response_rows(sample.column(j))]
    if sample.n_units >= _CLUSTERS_PER_CURVE * 2 * len(lines):
        lines += [shape_of(fits, sample, j).smooth ** 2 for j in straight if not sample.column(j).is_label]

    def built(further: list[Number]) -> Smoother:
        clustering = None
        if coarse and sample.clusters is not None:
            places = [k for k in range(len(bent) + len(further)) if k >= len(bent) or bent[k] in coarse]
            values = [column.encoded for column in sample.columns(coarse) if not column.is_label]
            clustering = Clustering(sample.clusters, sample.n_units, places, values)
        return Smoother(labels, numbers + further, sample.n, given.is_rich, lines=lines, clustering=clustering)

    smoother = built([])
    if given.delicate or smoother.is_tangled:  # a small difference of columns then counts as a number of its own
        matrix, is_number = given.matrix(), given.features.is_number
        if untangling := Untangling.fit(matrix, is_number):
            differences = untangling(matrix)[untangling.transform.diagonal() != 1]
            return built([Number(values, Shape.of(values)) for values in differences])
    return smoother


def _coarse(fits: Fits, given: Conditions) -> list[int]:
    """The conditions that vary mostly between clusters."""
    sample, clusters = given.sample, given.sample.clusters
    if clusters is None:
        return []
    return [
        j
        for j in given.z
        if fits.shapes.get(("between", j, sample.gaps), partial(between_share, sample.column(j), clusters)) > MOSTLY
    ]
