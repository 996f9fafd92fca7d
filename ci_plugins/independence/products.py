"""The doubly robust test under a fitted law: is the mean product of X's and Y's residuals zero?

The two fitting errors enter only as their product (Shah and Peters, 2020).
"""

import numpy as np

from ci_plugins.inference import monte_carlo
from ci_plugins.inference.covariance import quadratic_form, row_chunks, row_products, score_covariance
from ci_plugins.models.learner import Residuals

MOST_PRODUCTS = 2000


def product_statistic(x: Residuals, y: Residuals, leverage: np.ndarray | float) -> tuple[float, int]:
    """A chi-squared statistic and its degrees of freedom.

    Its variance comes from the products themselves, and so allows any heteroscedasticity. But that
    is far too small while a rare large product has not yet occurred, as between two rare levels, so
    the statistic is also capped by the one under the models' own variances.
    """
    sums = (x.values @ y.values.T).ravel()
    statistic, dof = quadratic_form(sums, score_covariance(x.values, y.values, leverage))
    return min(statistic, quadratic_form(sums, _model_covariance(x, y))[0]), dof


def sign_flip_log_pvalue(x: Residuals, y: Residuals, n_draws: int, generator: np.random.Generator) -> float:
    """Resample by flipping the signs of X's residuals, which keeps each row's own variance."""
    products = row_products(x.values, y.values).T
    draws = monte_carlo.drawn(
        lambda size: generator.choice([-1.0, 1.0], (size, len(products))) @ products, n_draws, len(products)
    )
    extremeness = monte_carlo.extremeness(np.vstack([products.sum(axis=0), draws]))
    return monte_carlo.log_pvalue(extremeness[0], extremeness[1:])


def _model_covariance(x: Residuals, y: Residuals) -> np.ndarray:
    """The sum over rows of Var(X | Z) ⊗ Var(Y | Z), with a constant variance unless both are labels."""
    n_rows, (size_x, size_y) = x.values.shape[1], (len(x.values), len(y.values))
    if not (_has_indicators(x) and _has_indicators(y)):
        blocks = np.multiply.outer(x.values @ x.values.T, y.values @ y.values.T / n_rows)
    else:
        parts = row_chunks(n_rows, size_x**2 + size_y**2)
        blocks = sum(_multinomial_variances(x, rows) @ _multinomial_variances(y, rows).T for rows in parts)
    return np.reshape(blocks, (size_x, size_x, size_y, size_y)).transpose(0, 2, 1, 3).reshape(size_x * size_y, -1)


def _has_indicators(residuals: Residuals) -> bool:
    return residuals.probabilities is not None and len(residuals.probabilities) == len(residuals.values) + 1


def _multinomial_variances(residuals: Residuals, rows: slice) -> np.ndarray:
    assert residuals.probabilities is not None
    shares = residuals.probabilities[1:, rows]
    variances = -row_products(shares, shares)
    variances[:: len(shares) + 1] += shares
    return variances
