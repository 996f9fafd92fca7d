"""What is left of a column once a learner has predicted it from others: the fitted law of X given Z."""

from hashlib import sha256
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from ci_plugins.models.design import Design, owners
from ci_plugins.models.gram import orthonormal
from ci_plugins.models.learners import Estimators, Learner, folds
from ci_plugins.models.nested import NestedFits
from ci_plugins.models.ridge import indicators
from ci_plugins.models.smoother import whitening
from ci_plugins.models.splines import SplineFeatures
from ci_plugins.numerics.store import FitStore
from ci_plugins.numerics.tails import chi2_log_tail
from ci_plugins.table import Column, Table

Positions = tuple[int, ...]
_CLEARLY = np.log(0.01)


class Basis(NamedTuple):
    """Orthonormal rows that span the features of Z."""

    rows: np.ndarray
    leverage: np.ndarray

    def residuals(self, features: np.ndarray) -> np.ndarray:
        return features - (features @ self.rows.T) @ self.rows


class Residuals(NamedTuple):
    """One row for a number or an ordinal, and one for each level but the first of another label."""

    values: np.ndarray
    probabilities: np.ndarray | None = None  # a label's, for all of its levels

    def take(self, rows: np.ndarray | slice) -> "Residuals":
        return Residuals(self.values[:, rows], None if self.probabilities is None else self.probabilities[:, rows])


class ResidualFits:
    """Each fit of a column on a set is made once, and serves every query that needs it.

    `gaps` names the columns whose missing cells decide the rows in use.
    """

    def __init__(self, table: Table, learner: Learner, seed: int) -> None:
        self.table = table
        self.learner = learner
        self.seed = seed
        self._nested = NestedFits(table)
        self._store: FitStore = FitStore()

    def design(self, z: Positions, gaps: Positions) -> np.ndarray:
        rows = self.table.complete_rows(gaps)
        n_rows = self.table.n_rows if rows is None else len(rows)
        return Design.of([self.table.columns[j] for j in z], n_rows, rows).matrix

    def basis(self, z: Positions, gaps: Positions) -> Basis:
        def compute() -> Basis:
            features = self.design(z, gaps)
            if self.learner == "spline":
                rows = _span(SplineFeatures(features, owners([self.table.columns[j] for j in z]))(features))
            else:
                rows = orthonormal(features)
            return Basis(rows, np.einsum("ij,ij->j", rows, rows))

        return self._store.get(("basis", z, gaps), compute)

    def residuals(self, j: int, z: Positions, gaps: Positions) -> Residuals:
        return self._store.get(("residuals", j, z, gaps), lambda: self._fit(j, z, gaps))

    def polynomials(self, j: int, z: Positions, gaps: Positions) -> tuple[np.ndarray, np.ndarray]:
        """Residuals of three polynomials in a number's rank, and of two in its residual's rank."""

        def compute() -> tuple[np.ndarray, np.ndarray]:
            own = _legendre(self._column(j, gaps).values)
            left = self.basis(z, gaps).residuals(np.vstack([own, _legendre(self.residuals(j, z, gaps).values[0])[:2]]))
            return left[:3], left[3:]

        return self._store.get(("polynomials", j, z, gaps), compute)

    def _column(self, j: int, gaps: Positions) -> Column:
        return self.table.columns[j].take(self.table.complete_rows(gaps))

    def _fit(self, j: int, z: Positions, gaps: Positions) -> Residuals:
        column = self._column(j, gaps)
        n_levels = len(column.levels)
        observed = indicators(column.codes, n_levels) if n_levels else column.encoded[None]
        if isinstance(self.learner, Estimators):
            fitted = self._cross_fitted(self.learner, column, z, gaps)
        elif self.learner == "spline" and sum(not self.table.columns[k].is_label for k in z) > 1:
            fitted = observed - _past_indices(observed, self.design(z, gaps), self.basis(z, gaps))
        elif self.learner == "spline" or column.kind == "continuous":
            fitted = observed - self.basis(z, gaps).residuals(observed)
        else:
            family = self._nested.family(j, z, gaps)
            fitted = family.predict(self._nested.fit(j, z, gaps).coefficients, self.design(z, gaps))
            if n_levels:  # the model leaves out levels that these rows lack
                fitted = np.eye(n_levels)[:, column.level_counts > 0] @ fitted
            else:  # the model has the counts in a unit of its own
                fitted *= column.values.mean() / fitted.mean()
                return Residuals((column.values - fitted) / column.values.std() * column.encoded.std())
        if not n_levels:
            return Residuals(observed - fitted)
        scores = (
            np.arange(n_levels)[None] if column.kind == "ordinal" and self.learner == "linear" else np.eye(n_levels)[1:]
        )
        return Residuals(scores @ (observed - fitted), as_probabilities(fitted))

    def _cross_fitted(self, learner: Estimators, column: Column, z: Positions, gaps: Positions) -> np.ndarray:
        features, fitted = self.design(z, gaps), np.empty((len(column.levels) or 1, len(column)))
        for held in folds(len(column), content_generator(self.seed, column, *(self.table.columns[j] for j in z))):
            predict = learner.fit(features[:, ~held], column.encoded[~held], len(column.levels))
            fitted[:, held] = predict(features[:, held])
        return fitted


def as_probabilities(fitted: np.ndarray) -> np.ndarray:
    """Least squares and regressors can leave the range from 0 to 1."""
    clipped = np.maximum(fitted, 1e-12)
    return clipped / clipped.sum(axis=0)


def content_generator(seed: int, *columns: Column) -> np.random.Generator:
    """Random numbers that depend on the seed and the columns' content, and on nothing else."""
    digest = sha256(b"".join(column.fingerprint for column in columns)).digest()
    return np.random.default_rng([seed, int.from_bytes(digest[:16], "little")])


def _past_indices(observed: np.ndarray, design: np.ndarray, basis: Basis) -> np.ndarray:
    """Residuals on the basis and, where that clearly helps, on splines of two linear indices of Z.

    A function of a sum of many columns is beyond additive splines and low-order products. The indices
    are the directions in which the column has most slope and most curvature.
    """
    residuals, n_rows = basis.residuals(observed), design.shape[1]
    if n_rows < 3 * len(basis.rows) + 100:
        return residuals
    white = _span(design[1:] - design[1:].mean(axis=1, keepdims=True))
    if len(white) < 2:
        return residuals
    centred = observed - observed.mean(axis=1, keepdims=True)
    directions, _, slopes = np.linalg.svd(centred @ white.T, full_matrices=False)
    leading = directions[:, 0] @ centred
    curvatures, bends = np.linalg.eigh((white * (leading - (leading @ white.T) @ white)) @ white.T)
    for direction in (slopes[0], bends[:, np.abs(curvatures).argmax()]):
        index = np.vstack([design[0], direction @ white])
        added = _span(basis.residuals(SplineFeatures(index, [0])(index)[2:]), n_rows)
        gain = residuals @ added.T
        statistic = np.sum(gain**2) / max(np.sum(residuals**2), 1e-300) * (n_rows - len(basis.rows))
        if len(added) and chi2_log_tail(statistic, len(added)) < _CLEARLY:
            residuals, basis = residuals - gain @ added, basis._replace(rows=np.vstack([basis.rows, added]))
    return residuals


def _span(features: np.ndarray, size: float | None = None) -> np.ndarray:
    return whitening(features, size) @ features


def _legendre(values: np.ndarray) -> np.ndarray:
    uniform = (2 * rankdata(values) - 1) / len(values) - 1
    return np.polynomial.legendre.legvander(uniform, 3).T[1:]
