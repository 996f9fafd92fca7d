"""Products beyond that of the two residuals, which vanish under the null too and reveal curved dependence."""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from ci_plugins.independence.query import Query
from ci_plugins.inference.covariance import row_products
from ci_plugins.models.conditions import Conditions
from ci_plugins.models.fits import Fits
from ci_plugins.models.learner import Learner, Residuals

_MOST_MODIFIERS = 12


class Polynomials(NamedTuple):
    """Residuals of three polynomials in a number's rank, and of two in its residual's rank."""

    of_column: np.ndarray
    of_residual: np.ndarray


def polynomials(learner: Learner, fits: Fits, j: int, given: Conditions) -> Polynomials:
    def compute() -> Polynomials:
        of_column = _legendre(given.sample.column(j).values)
        of_residual = _legendre(learner.residuals(fits, j, given).values[0])[:2]
        left = learner.projector(fits, given).residuals(np.vstack([of_column, of_residual]))
        return Polynomials(left[:3], left[3:])

    return fits.on_rows.get(("polynomials", j, given.key), compute)


def curved_pairings(
    learner: Learner, fits: Fits, query: Query, x: Residuals, y: Residuals
) -> list[tuple[Residuals, Residuals]]:
    """Each keeps one side that is well fitted.

    Polynomials of raw X with those of raw Y have none, and reject true nulls even on linear data.
    """
    pairings, of_residuals = [], []
    for j, other in ((query.x, y), (query.y, x)):
        if not query.table.columns[j].is_label:
            of_column, of_residual = map(Residuals, polynomials(learner, fits, j, query.conditions))
            pairings.append((of_column, other))
            of_residuals.append(of_residual)
    if len(of_residuals) == 2:
        pairings.append((of_residuals[0], of_residuals[1]))
    if 0 < (query.geometry.rank_z - 1) * len(x.values) * len(y.values) <= _MOST_MODIFIERS:
        # An effect that changes sign with Z can average to nothing.
        modifiers = query.conditions.matrix()[1:]
        pairings.append((Residuals(row_products(x.values, modifiers - modifiers.mean(axis=1, keepdims=True))), y))
    return pairings


def _legendre(values: np.ndarray) -> np.ndarray:
    uniform = (2 * rankdata(values) - 1) / len(values) - 1
    return np.polynomial.legendre.legvander(uniform, 3).T[1:]
