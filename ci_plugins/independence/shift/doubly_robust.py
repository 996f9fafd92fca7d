"""The default procedure: estimate the target's mean conditional covariance of X and Y given Z.

    θ = mean over the target of r (m - g)  +  mean over the source of w r (Y - m)

r is X's residual on Z in the target, m predicts Y from all shared columns, and g is m's regression on
Z in the target. θ stays centred if either the weights w or the prediction m is right.
"""

import math
from typing import Any

import numpy as np

from ci_plugins.independence.shift.populations import ShiftQuery
from ci_plugins.inference.covariance import effective_units, quadratic_form, row_products, score_covariance
from ci_plugins.numerics.projector import unfitted_share
from ci_plugins.numerics.tails import chi2_log_tail, f_log_tail


def doubly_robust(
    shifted: ShiftQuery, known_residuals: tuple[np.ndarray, np.ndarray] | None
) -> tuple[float, int, float]:
    """A chi-squared statistic, its degrees of freedom and its log p-value, which is NaN if clusters are too few.

    A known law gives r on the target and the source.
    """
    on_z, n_source, n_target = shifted.on_z.projector, len(shifted.source), len(shifted.target)
    (x, x_target), (outcome, _) = shifted.responses(shifted.x), shifted.responses(shifted.y)
    if shifted.anchored:
        r_target, r_source = known_residuals or (on_z.residuals(x_target), x - shifted.on_z.predictions(x_target))
        contrast, on_shared = on_z.residuals(r_target), shifted.y_on_shared
    else:  # the product of the weighted residuals is the outcome, and its mean is all that is wanted
        ends = on_z.residuals(x), on_z.residuals(outcome)
        outcome, on_shared = row_products(*ends), shifted.products_on_shared(*ends)
        r_target = contrast = np.ones((1, n_target))
        r_source = np.ones((1, n_source))

    of_target = np.ones(n_target) if (sampled := shifted.sampled(shifted.target)) is None else sampled
    coefficients = on_shared.coefficients_for(shifted.weights * r_source / n_source, contrast * of_target / n_target)
    estimate = (coefficients @ outcome.T).ravel()

    clusters, fit = shifted.both.sampling.clusters, on_shared.projector
    in_source: Any = None if clusters is None else clusters[shifted.source]
    predicted, errors = on_shared.predictions(outcome), fit.held_out(fit.residuals(outcome), in_source)
    if shifted.anchored:
        values, leverage = row_products(r_target, on_z.residuals(predicted)), on_z.leverage
    else:
        values, leverage = predicted, np.zeros(n_target)
        errors /= np.sqrt(unfitted_share(on_z.leverage))
    scores = (values - values @ of_target[:, None] / n_target) * of_target / n_target
    from_target = score_covariance(scores, leverage=leverage)
    # As in the plain CRT, a constant error variance caps it, for when a few rows carry the estimate.
    pooled = np.kron(coefficients @ coefficients.T, (errors * shifted.weights) @ errors.T / n_source)
    cap = quadratic_form(estimate, from_target + pooled)[0]
    if clusters is None:
        statistic, dof = quadratic_form(estimate, from_target + score_covariance(coefficients, errors))
        return min(statistic, cap), dof, chi2_log_tail(min(statistic, cap), max(dof, 1))
    both = np.append(in_source, clusters[shifted.target])  # a cluster may have rows in both tables
    of_rows = np.hstack([row_products(coefficients, errors), scores / np.sqrt(unfitted_share(leverage))])
    statistic, dof = quadratic_form(estimate, score_covariance(of_rows, clusters=both))
    n_clusters = effective_units(np.linalg.norm(coefficients, axis=0), in_source)
    if shifted.anchored:
        n_clusters = min(
            n_clusters, effective_units(np.linalg.norm(r_target, axis=0) * of_target, clusters[shifted.target])
        )
    if dof >= len(np.unique(in_source)) - 1:
        return statistic, dof, math.nan
    spare = max(n_clusters - dof + 1, 1.0)  # as in Hotelling's test
    log_pvalue = f_log_tail(statistic / max(dof, 1) * spare / (spare + dof - 1 + 1e-9), max(dof, 1), spare)
    return statistic, dof, max(log_pvalue, chi2_log_tail(cap, max(dof, 1)))
