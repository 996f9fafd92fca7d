"""The default procedure: estimate the target's mean conditional covariance of X and Y given Z.

    θ = mean over the target of r (m - g)  +  mean over the source of w r (Y - m)

r is X's residual on Z in the target, m predicts Y from all shared columns, and g is m's regression on
Z in the target. θ stays centred if either the weights w or the prediction m is right.
"""

import numpy as np

from ci_plugins.independence.products import quadratic_form, row_products
from ci_plugins.independence.shift.populations import Sample
from ci_plugins.models.smoother import unfitted_share


def doubly_robust(sample: Sample, known_residuals: tuple[np.ndarray, np.ndarray] | None) -> tuple[float, int]:
    """A chi-squared statistic and its degrees of freedom. A known law gives r on the target and the source."""
    on_z, n_source, n_target = sample.on_z, len(sample.source), len(sample.target)
    x, outcome = sample.responses(sample.x, sample.source), sample.responses(sample.y, sample.source)
    if sample.anchored:
        x_target = sample.responses(sample.x, sample.target)
        r_target, r_source = known_residuals or (on_z.residuals(x_target), x - on_z.predictions(x_target))
        contrast, inflation = on_z.residuals(r_target), 1 / unfitted_share(on_z.leverage)
    else:  # the product of the weighted residuals is the outcome, and its mean is all that is wanted
        outcome = row_products(on_z.residuals(x), on_z.residuals(outcome))
        r_target = contrast = np.ones((1, n_target))
        r_source, inflation = np.ones((1, n_source)), np.ones(n_target)
    on_shared = sample.on_shared(outcome)

    coefficients = on_shared.coefficients_for(sample.weights * r_source / n_source, contrast / n_target)
    estimate = (coefficients @ outcome.T).ravel()

    predicted, errors = on_shared.predictions(outcome), on_shared.held_out_residuals(outcome)
    if not sample.anchored:
        errors /= np.sqrt(unfitted_share(on_z.leverage))
    in_target = row_products(r_target, on_z.residuals(predicted) if sample.anchored else predicted)
    in_target = (in_target - in_target.mean(axis=1, keepdims=True)) * np.sqrt(inflation) / n_target
    in_source, shared_part = row_products(coefficients, errors), in_target @ in_target.T
    statistic, dof = quadratic_form(estimate, shared_part + in_source @ in_source.T)
    # As in the plain CRT, a constant error variance caps it, for when a few rows carry the estimate.
    pooled = np.kron(coefficients @ coefficients.T, (errors * sample.weights) @ errors.T / n_source)
    return min(statistic, quadratic_form(estimate, shared_part + pooled)[0]), dof
