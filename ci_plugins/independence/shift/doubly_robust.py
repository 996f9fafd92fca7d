"""The default procedure: estimate the target's mean conditional covariance of X and Y given Z.

    θ = mean over the target of r (m - g)  +  mean over the source of w r (Y - m)

r is X's residual on Z in the target, m predicts Y from all shared columns, and g is m's regression on
Z in the target. θ stays centred if either the weights w or the prediction m is right.
"""

import numpy as np

from ci_plugins.independence.shift.populations import ShiftQuery
from ci_plugins.inference.covariance import covariance_of_mean, quadratic_form, row_products, score_covariance
from ci_plugins.numerics.projector import unfitted_share


def doubly_robust(shifted: ShiftQuery, known_residuals: tuple[np.ndarray, np.ndarray] | None) -> tuple[float, int]:
    """A chi-squared statistic and its degrees of freedom. A known law gives r on the target and the source."""
    on_z, n_source, n_target = shifted.on_z.projector, len(shifted.source), len(shifted.target)
    (x, x_target), (outcome, _) = shifted.responses(shifted.x), shifted.responses(shifted.y)
    if shifted.anchored:
        r_target, r_source = known_residuals or (on_z.residuals(x_target), x - shifted.on_z.predictions(x_target))
        contrast = on_z.residuals(r_target)
    else:  # the product of the weighted residuals is the outcome, and its mean is all that is wanted
        outcome = row_products(on_z.residuals(x), on_z.residuals(outcome))
        r_target = contrast = np.ones((1, n_target))
        r_source = np.ones((1, n_source))
    on_shared = shifted.on_shared(outcome)

    coefficients = on_shared.coefficients_for(shifted.weights * r_source / n_source, contrast / n_target)
    estimate = (coefficients @ outcome.T).ravel()

    predicted, errors = on_shared.predictions(outcome), on_shared.projector.held_out_residuals(outcome)
    if shifted.anchored:
        from_target = covariance_of_mean(row_products(r_target, on_z.residuals(predicted)), on_z.leverage)
    else:
        from_target = covariance_of_mean(predicted, leverage=0.0)
        errors /= np.sqrt(unfitted_share(on_z.leverage))
    statistic, dof = quadratic_form(estimate, from_target + score_covariance(coefficients, errors))
    # As in the plain CRT, a constant error variance caps it, for when a few rows carry the estimate.
    pooled = np.kron(coefficients @ coefficients.T, (errors * shifted.weights) @ errors.T / n_source)
    return min(statistic, quadratic_form(estimate, from_target + pooled)[0]), dof
