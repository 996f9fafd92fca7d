"""The doubly robust test under a fitted law: is the mean product of X's and Y's residuals zero?

The two fitting errors enter only as their product (Shah and Peters, 2020).
"""

import numpy as np

from ci_plugins.inference import monte_carlo
from ci_plugins.models.residuals import Residuals
from ci_plugins.models.smoother import unfitted_share

MOST_PRODUCTS = 2000
_NO_VARIANCE = 1e-9
_CELLS_PER_CHUNK = 1 << 21


def quadratic_form(sums: np.ndarray, covariance: np.ndarray) -> tuple[float, int]:
    """The squared Mahalanobis length, and the rank that it is taken over."""
    if len(sums) == 1:
        variance = float(covariance[0, 0])
        return (float(sums[0]) ** 2 / variance, 1) if variance > 1e-30 else (0.0, 0)
    values, vectors = np.linalg.eigh(covariance)
    kept = values > max(_NO_VARIANCE * values[-1], 1e-30)
    return float(np.sum((sums @ vectors[:, kept]) ** 2 / values[kept])), int(kept.sum())


def row_products(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first[:, None] * second).reshape(-1, first.shape[1])


def product_statistic(x: Residuals, y: Residuals, leverage: np.ndarray | float) -> tuple[float, int]:
    """A chi-squared statistic and its degrees of freedom.

    Its variance comes from the products themselves, and so allows any heteroscedasticity. But that
    is far too small while a rare large product has not yet occurred, as between two rare levels, so
    the statistic is also capped by the one under the models' own variances.
    """
    n_rows, size = x.values.shape[1], len(x.values) * len(y.values)
    inflation = np.broadcast_to(1 / unfitted_share(leverage), n_rows)
    sums, observed = (x.values @ y.values.T).ravel(), np.zeros((size, size))
    step = max(_CELLS_PER_CHUNK // size, 1)
    for rows in (slice(begin, begin + step) for begin in range(0, n_rows, step)):
        products = row_products(x.values[:, rows], y.values[:, rows]) * np.sqrt(inflation[rows])
        observed += products @ products.T
    statistic, dof = quadratic_form(sums, observed)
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
        step = max(_CELLS_PER_CHUNK // (size_x**2 + size_y**2), 1)
        parts = (slice(begin, begin + step) for begin in range(0, n_rows, step))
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
