"""One direction of RegressionCI: does a predictor improve the regression of a response on Z?"""

import math
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ci_plugins.independence.query import Query
from ci_plugins.independence.result import CIResult
from ci_plugins.numerics.newton import Point, maximise, solve_information
from ci_plugins.numerics.projector import Projector
from ci_plugins.numerics.tails import chi2_log_tail, f_log_tail
from ci_plugins.regression.families import Family
from ci_plugins.regression.fits import Fits, likelihood, matched_levels
from ci_plugins.regression.geometry import Geometry
from ci_plugins.regression.margins import Matched, match_margins
from ci_plugins.regression.model import Regression
from ci_plugins.table import Kind

MOST_COEFFICIENTS = 5000
_PERFECT_FIT = -1e-4  # a log-likelihood above this means that Z separates the classes completely
_SEPARATED = 0.15  # of the deviance without Z
_TOLERATED_INFLATION = 1.2  # of the F statistic; it would take a level of 0.05 to 0.074
_ROWS_PER_COEFFICIENT = 10  # in the rarest class: the usual rule for logistic regression
_MODELS = {Kind.BINARY: "logistic", Kind.CATEGORICAL: "multinomial logistic", Kind.ORDINAL: "proportional-odds"}


class Calibration(NamedTuple):
    """Which statistics count for a label Y. With both, the smaller does."""

    uses_ratio: Any
    uses_score: Any

    @classmethod
    def of(cls, geometry: Geometry) -> Calibration:
        """The ratio is too eager when coefficients are many for the rows, and the score when a level is very rare."""
        rarest_cell = geometry.y.rarest * geometry.x.rarest / geometry.n
        rows_needed = _ROWS_PER_COEFFICIENT * (geometry.rank_z + geometry.x.rank)
        is_well_filled = (geometry.y.rarest >= rows_needed) & (rarest_cell >= 5)
        is_sparse = (geometry.y.rarest < rows_needed) | (rarest_cell < 5)
        is_lumpy = (rarest_cell < 1) | (rarest_cell**2 * geometry.x.rank * geometry.y.rank < 5**2)
        return cls(is_well_filled | is_lumpy, is_sparse)

    @property
    def words(self) -> str:
        if self.uses_ratio and self.uses_score:
            return "the larger p-value of the score and deviance tests, for a very rare level,"
        return "likelihood ratio" if self.uses_ratio else "score test, for sparse cells,"


def score_factor(geometry: Geometry) -> Any:
    return (geometry.n - geometry.rank_z) / geometry.n


def partial_f(geometry: Geometry) -> tuple[Any, Any, Any]:
    """The F statistic of a Gaussian response on the other of the pair, and its degrees of freedom."""
    dof = geometry.x.rank * geometry.y.rank  # the response's own rank is 1
    residual_dof = geometry.n - geometry.rank_z - dof
    return geometry.explained / geometry.unexplained * residual_dof / dof, dof, residual_dof


def gaussian_direction(geometry: Geometry) -> CIResult:
    statistic, dof, residual_dof = partial_f(geometry)
    log_pvalue = f_log_tail(statistic, dof, residual_dof)
    return CIResult.of(statistic, log_pvalue, dof, geometry.n, "F test in a Gaussian model")


class Direction:
    """A label or a count as the response, which the geometry calls Y."""

    def __init__(self, fits: Fits, query: Query, response: int) -> None:
        self.fits, self.response, self.n = fits, response, query.n
        self.geometry = geometry = query.geometry if response == query.y else query.geometry.swapped()
        self.kind = query.table.columns[response].kind
        self.given = query.conditions
        self.with_predictor = self.given.plus(query.other(response))
        # One logit for each level but the first, less those that Z settles outright, as a region does for its towns.
        n_logits = geometry.y.rank if self.kind is Kind.CATEGORICAL else 1
        self.dof = geometry.x.rank * n_logits
        self.is_too_large = (geometry.rank_z + geometry.x.rank) * n_logits > MOST_COEFFICIENTS
        self.is_two_way = not query.z and self.kind.is_unordered and query.table.columns[query.other(response)].is_label
        self.calibration = Calibration.of(geometry)
        self._at_null: Point | None = None

    def result(self, enough: float = math.inf) -> CIResult:
        """A climb may stop once the statistic is past `enough`, and the p-value is then an upper bound."""
        if self.is_two_way:  # it needs no fit
            return self.calibrated(self.geometry.g_squared, self.n * self.geometry.explained)
        if (status := self.fault()) is not None:
            return CIResult.unanswered(status, self.n)
        if self.kind is Kind.COUNT:
            return self._quasi_poisson()
        score = self.score() if self.calibration.uses_score else math.inf
        # Only the smaller of the two counts, so the ratio need not be followed past the score.
        ratio = (
            self.ratio(min(enough, score * score_factor(self.geometry))) if self.calibration.uses_ratio else math.inf
        )
        return self.calibrated(ratio, score)

    def fault(self) -> str | None:
        """Why this direction has no evidence to give, if so."""
        if self.is_too_large:
            return "too_many_levels"
        if self.kind.is_label and self._is_separated():
            return "determined"
        return None if self.null.converged else "not_converged"

    def _is_separated(self) -> bool:
        """Does Z leave so little of the classes unexplained that the predictor has nothing to show?

        Short of a perfect fit, that is said only of the end with more levels, so that one direction remains.
        """
        if self.null.log_likelihood > _PERFECT_FIT:
            return True
        if self.geometry.y.rank <= self.geometry.x.rank or not self.given.z:
            return False
        alone = self.fits.regression(self.response, self.given._replace(z=()))
        return self.null.log_likelihood > _SEPARATED * alone.log_likelihood

    @cached_property
    def null(self) -> Regression:
        return self.fits.regression(self.response, self.given)

    @cached_property
    def family(self) -> Family:
        """The likelihood with the predictor."""
        return likelihood(self.response, self.with_predictor)

    @cached_property
    def matched(self) -> Matched | None:
        """The null fit after one step of proportional fitting, where the predictor is a label too."""
        n_levels = matched_levels(self.family, self.with_predictor)
        return match_margins(self.family, self.family.padded(self.null.coefficients), n_levels) if n_levels else None

    def score(self) -> float:
        """Rao's statistic."""
        self._at_null = point = self.family(self.family.padded(self.null.coefficients))
        return float(point.gradient @ solve_information(point.information, point.gradient))

    def ratio(self, enough: float) -> float:
        """Twice the log-likelihood that the predictor gains, or NaN if the fit does not converge."""
        target = self.null.log_likelihood + enough / 2
        if self.matched is None:
            summit = maximise(self.family, self.family.padded(self.null.coefficients), target, self._at_null)
        elif self.matched.g_squared > enough:
            return self.matched.g_squared
        else:
            summit = maximise(self.family, self.matched.coefficients, target)
        return 2 * (summit.log_likelihood - self.null.log_likelihood) if summit.converged else math.nan

    def calibrated(self, ratio: float, score: float) -> CIResult:
        uses_ratio, uses_score = self.calibration
        ratio, score = (
            ratio if uses_ratio else math.inf,
            score * score_factor(self.geometry) if uses_score else math.inf,
        )
        if math.isnan(ratio + score):
            return CIResult.unanswered("not_converged", self.n)
        statistic, words = max(min(ratio, score), 0), f"{self.calibration.words} in a {_MODELS[self.kind]} model"
        return CIResult.of(statistic, chi2_log_tail(statistic, self.dof), self.dof, self.n, words)

    def _quasi_poisson(self) -> CIResult:
        family = self.family
        full = Regression.of(family, family.padded(self.null.coefficients))
        if not full.converged:
            return CIResult.unanswered("not_converged", self.n)
        residual_dof = self.n - self.geometry.rank_z - self.dof
        mean = full(family.design.matrix)[0]
        squares = (family.response - mean) ** 2 / mean
        dispersion = max(float(family.weights @ squares) / residual_dof, 1e-12)
        statistic = max(2 * (full.log_likelihood - self.null.log_likelihood), 0.0) / self.dof / dispersion
        inflation, words = _dispersion_inflation(family, self.null, squares), "F test in a quasi-Poisson model"
        if inflation > _TOLERATED_INFLATION:
            words += f", divided by {inflation:.2f} because the dispersion grows with the mean"
        else:
            inflation = 1.0
        return CIResult.of(
            statistic, f_log_tail(statistic / inflation, self.dof, residual_dof), self.dof, self.n, words
        )


def _dispersion_inflation(family: Family, null: Regression, squares: np.ndarray) -> float:
    """The dispersion in the rows that inform about the predictor, over the dispersion in all rows.

    Quasi-Poisson takes the two to be equal. In negative binomial counts the dispersion is linear in
    the mean, and the rows with large means count most.
    """
    features, weights, n_null = family.design.matrix, family.weights, len(null.coefficients)
    mean = null(features[:n_null])[0]
    centred = mean - np.average(mean, weights=weights)
    if np.ptp(mean) < 1e-9 * mean.max() or not squares.any():
        return 1.0
    scaled = features * np.sqrt(weights * mean)
    leverage = np.sum(Projector.of(scaled[:n_null]).added_by(scaled[n_null:]) ** 2, axis=0)
    slope = (weights * centred) @ squares / ((weights * centred) @ centred)
    return 1 + slope * (leverage @ centred) / max(leverage.sum(), 1.0) / np.average(squares, weights=weights)
