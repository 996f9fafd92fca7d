"""One direction of RegressionCI: does a predictor improve the regression of a response on Z?

Given a `floor`, a direction may stop as soon as it has shown that its log p-value is below it. The
log p-value that it returns is then an upper bound, and is itself below the floor.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ci_plugins.independence.query import Query
from ci_plugins.models.families import Family, Multinomial, Poisson
from ci_plugins.models.gram import Geometry, orthonormal
from ci_plugins.models.margins import match_margins
from ci_plugins.models.nested import Fitted, NestedFits
from ci_plugins.numerics.newton import maximise, solve_information
from ci_plugins.numerics.tails import chi2_enough, chi2_log_tail, f_log_tail

MOST_COEFFICIENTS = 5000
_PERFECT_FIT = -1e-4  # a log-likelihood above this means that Z separates the classes completely
_TOLERATED_INFLATION = 1.2  # of the F statistic; it would take a level of 0.05 to 0.074
_MODELS = {"binary": "logistic", "categorical": "multinomial logistic", "ordinal": "proportional-odds"}


class Evidence(NamedTuple):
    log_pvalue: float
    statistic: float
    dof: float
    calibration: str


def partial_f(shape: Geometry) -> tuple[Any, Any, Any]:
    """The F statistic of a Gaussian response on the other of the pair, and its degrees of freedom."""
    dof = shape.rank_x * shape.rank_y  # the response's own rank is 1
    residual_dof = shape.n - shape.rank_z - dof
    return shape.explained / shape.unexplained * residual_dof / dof, dof, residual_dof


def calibrations(shape: Geometry) -> tuple[Any, Any]:
    """Whether to use the likelihood ratio, and whether the score, for a label Y. With both, the smaller counts.

    The ratio is too eager when coefficients are many for the rows, and the score when a level is very rare.
    """
    rarest_cell = shape.rarest_y * shape.rarest_x / shape.n
    sparse = (shape.rarest_y < 10 * (shape.rank_z + shape.rank_x)) | (rarest_cell < 5)
    return (sparse ^ True) | (rarest_cell < 1), sparse


def score_factor(shape: Geometry) -> Any:
    return (shape.n - shape.rank_z) / shape.n


def gaussian_evidence(shape: Geometry) -> Evidence:
    statistic, dof, residual_dof = partial_f(shape)
    return Evidence(f_log_tail(statistic, dof, residual_dof), statistic, dof, "F test in a Gaussian model")


def fitted_evidence(fits: NestedFits, query: Query, response: int, floor: float) -> Evidence | str:
    """The evidence from a label or a count as the response, or the status that says why there is none."""
    shape = query.geometry if response == query.y else query.geometry.swapped()
    predictor = query.x + query.y - response
    kind, n_levels = query.table.columns[response].kind, len(query.table.columns[predictor].levels)
    # One logit for each level but the first, less those that Z settles outright, as a region does for its towns.
    n_logits = shape.rank_y if kind == "categorical" else 1
    dof = shape.rank_x * n_logits
    if kind in ("binary", "categorical") and n_levels and not query.z:  # a two-way table needs no fit
        return _calibrated(shape, dof, kind, shape.g_squared, shape.n * shape.explained)
    if (shape.rank_z + shape.rank_x) * n_logits > MOST_COEFFICIENTS:
        return "too_many_levels"
    enough = chi2_enough(floor, dof)
    can_bound = kind in ("binary", "categorical") and 2 * shape.reached_y * score_factor(shape) > enough
    is_saturated = not query.z or (len(query.z) == 1 and query.table.columns[query.z[0]].is_label)
    if can_bound and is_saturated:
        return _calibrated(shape, dof, kind, 2 * shape.reached_y, 2 * shape.reached_y)  # P has no curved part
    null = fits.fit(response, query.z, query.gaps)
    if null.log_likelihood > _PERFECT_FIT and kind != "count":
        return "determined"
    if (
        can_bound
        and (bound := _linear_bound(shape, null.variance - 0.01 * math.sqrt(shape.n))) * score_factor(shape) > enough
    ):
        return _calibrated(shape, dof, kind, bound, bound)
    family = fits.family(response, (*query.z, predictor), query.gaps)
    if isinstance(family, Poisson):
        return _quasi_poisson(family, null, shape)
    return _calibrated(shape, dof, kind, *_ratio_and_score(family, null, shape, n_levels, enough))


def _linear_bound(shape: Geometry, variance: float) -> float:
    """A lower bound on both statistics of a multinomial response, with no pass over the rows.

    By Böhning's bound, each is at least twice the squared length of the residuals Y - P within what
    X adds to Z. The fitted P shares Y's linear part in Z, so only its curved part can take away from
    Y's own length there. The square of that part is Y's linear residual sum less the model's `variance`.
    """
    return 2 * max(math.sqrt(shape.reached_y) - math.sqrt(max(shape.spread_y - variance, 0.0)), 0.0) ** 2


def _ratio_and_score(
    family: Family, null: Fitted, shape: Geometry, n_levels: int, enough: float
) -> tuple[float, float]:
    """Each statistic that the calibration needs, or a lower bound on it that is past `enough`."""
    uses_ratio, uses_score = calibrations(shape)
    at_null = start = family.padded(null.coefficients)
    ratio = score = 0.0
    if isinstance(family, Multinomial) and n_levels:
        # The table of observed and expected counts bounds both. Its G² is at most the gain of one
        # step of proportional fitting, and its X² overstates the information, which Z only lowers.
        start, ratio, score = match_margins(family, at_null, n_levels)
    elif isinstance(family, Multinomial) and enough < math.inf:
        # Böhning's matrix lies above the information everywhere, so it too bounds both.
        slopes = family.gradient(at_null)[-1]
        ratio = score = 2 * float(slopes @ slopes + slopes.sum() ** 2) / shape.spread_x
    point = None
    if uses_score and score * score_factor(shape) <= enough:
        point = family(at_null)
        score = float(point.gradient @ solve_information(point.information, point.gradient))
    if uses_score:  # only the smaller of the two counts
        enough = min(enough, score * score_factor(shape))
    if uses_ratio and ratio <= enough:
        fit = maximise(family, start, null.log_likelihood + enough / 2, point if start is at_null else None)
        ratio = 2 * (fit.log_likelihood - null.log_likelihood)
    return ratio, score


def _calibrated(shape: Geometry, dof: float, kind: str, ratio: float, score: float) -> Evidence:
    uses_ratio, uses_score = calibrations(shape)
    statistic = max(min(ratio if uses_ratio else math.inf, score * score_factor(shape) if uses_score else math.inf), 0)
    if uses_ratio and uses_score:
        words = "the larger p-value of the score and deviance tests, for a very rare level,"
    else:
        words = "likelihood ratio" if uses_ratio else "score test, for sparse cells,"
    return Evidence(chi2_log_tail(statistic, dof), statistic, dof, f"{words} in a {_MODELS[kind]} model")


def _quasi_poisson(family: Poisson, null: Fitted, shape: Geometry) -> Evidence:
    fit = maximise(family, family.padded(null.coefficients))
    residual_dof = shape.n - shape.rank_z - shape.rank_x
    mean = family.predict(fit.coefficients, family.design.matrix)[0]
    squares = (family.response - mean) ** 2 / mean
    dispersion = max(float(family.weights @ squares) / residual_dof, 1e-12)
    statistic = max(2 * (fit.log_likelihood - null.log_likelihood), 0.0) / shape.rank_x / dispersion
    inflation, words = _dispersion_inflation(family, null, squares), "F test in a quasi-Poisson model"
    if inflation > _TOLERATED_INFLATION:
        words += f", divided by {inflation:.2f} because the dispersion grows with the mean"
    else:
        inflation = 1.0
    return Evidence(f_log_tail(statistic / inflation, shape.rank_x, residual_dof), statistic, shape.rank_x, words)


def _dispersion_inflation(family: Poisson, null: Fitted, squares: np.ndarray) -> float:
    """The dispersion in the rows that inform about the predictor, over the dispersion in all rows.

    Quasi-Poisson takes the two to be equal. In negative binomial counts the dispersion is linear in
    the mean, and the rows with large means count most.
    """
    features, weights, n_null = family.design.matrix, family.weights, len(null.coefficients)
    mean = family.predict(null.coefficients, features[:n_null])[0]
    centred = mean - np.average(mean, weights=weights)
    if np.ptp(mean) < 1e-9 * mean.max() or not squares.any():
        return 1.0
    scaled = features * np.sqrt(weights * mean)
    leverage = np.sum(orthonormal(scaled[n_null:], orthonormal(scaled[:n_null])) ** 2, axis=0)
    slope = (weights * centred) @ squares / ((weights * centred) @ centred)
    return 1 + slope * (leverage @ centred) / max(leverage.sum(), 1.0) / np.average(squares, weights=weights)
