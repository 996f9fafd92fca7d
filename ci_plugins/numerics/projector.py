"""Least squares, and the rank rule. Features and responses are the rows of a matrix.

A feature adds a direction if what is left of it, given the others, is over 1e-10 of its own length and
above the rounding error of the subtraction. So the small difference of two large columns still counts.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpstrf, dtrtri

from ci_plugins.numerics.compiled import Kernel

# A Gram matrix squares the condition number. A pivot under this share of its diagonal has lost too
# many digits to be used, and its feature is taken from the rows again.
TRUSTED_PIVOT = 1e-7
_LEAST_SHARE_LEFT = 1e-10
_ROUNDING = 1e-14  # of the terms that were subtracted
LEAST_UNFITTED = 0.02
_MOST_FITTED = 1 - 1e-8  # a feature that only one cluster has would make its block singular


@dataclass(frozen=True, eq=False)
class Projector:
    """The span of some features, as a basis that is orthonormal under the rows' `weights`."""

    basis: np.ndarray
    transform: np.ndarray  # from the features to the basis
    redundant: np.ndarray  # the combinations of features that vanish on these rows
    lengths: np.ndarray  # of the features
    weights: np.ndarray | None

    @classmethod
    def of(cls, features: np.ndarray, weights: np.ndarray | None = None) -> Projector:
        nothing = np.empty((0, 0))
        return cls(features[:0], nothing, nothing, np.empty(0), weights).extended(features)

    @property
    def rank(self) -> int:
        return len(self.basis)

    @cached_property
    def leverage(self) -> np.ndarray:
        return np.einsum("ij,ij->j", self._weighted(self.basis), self.basis)

    def extended(self, features: np.ndarray) -> Projector:
        """With further features. The new basis begins with the present one.

        Each round whitens the features whose pivots can be trusted, and passes on the others' residuals.
        """
        n_old, n_new = len(self.lengths), len(features)
        lengths = np.append(self.lengths, np.sqrt(self._squares(features)))
        basis, transform, redundant = self.basis, _widened(self.transform, n_new), _widened(self.redundant, n_new)
        left, recipe, own_length = features, np.eye(n_new, n_old + n_new, n_old), lengths[n_old:]
        while len(left):
            for _ in range(2 if len(basis) else 0):  # the second pass removes what rounding left of the first
                overlap = self._weighted(left) @ basis.T
                left, recipe = left - overlap @ basis, recipe - overlap @ transform
            gram = self._weighted(left) @ left.T
            floor = _LEAST_SHARE_LEFT * own_length + _ROUNDING * (np.abs(recipe) @ lengths)
            counts = np.sqrt(gram.diagonal()) > floor
            whitening, waits = _pivoted_whitening(gram, counts)
            added = whitening @ left
            basis = np.concatenate([basis, added]) if len(basis) else added
            transform = np.concatenate([transform, whitening @ recipe])
            redundant = np.concatenate([redundant, recipe[~counts]])
            left, recipe, own_length = left[waits], recipe[waits], own_length[waits]
        return Projector(basis, transform, redundant, lengths, self.weights)

    def added_by(self, features: np.ndarray) -> np.ndarray:
        """Orthonormal rows that span what `features` add."""
        return self.extended(features).basis[self.rank :]

    @cached_property
    def onward(self) -> np.ndarray:
        """From other rows' features to the basis there. Where that is open, the smallest coefficients decide."""
        unit = np.where(self.lengths > 0, self.lengths, 1.0)
        scaled, open_directions = self.transform * unit, np.linalg.qr((self.redundant * unit).T)[0]
        return (scaled - scaled @ open_directions @ open_directions.T) / unit

    def coefficients(self, responses: np.ndarray) -> np.ndarray:
        """On the basis."""
        return self._weighted(responses) @ self.basis.T

    def residuals(self, responses: np.ndarray) -> np.ndarray:
        return responses - self.coefficients(responses) @ self.basis

    def carried(self, weights: np.ndarray, of_basis: np.ndarray) -> np.ndarray:
        """Each response's coefficient in `weights` times the residuals, plus `of_basis` times the fit's coefficients.

        Without the fit's own part, the variance of such an estimate is too small wherever the weights are wrong.
        """
        return weights + self._weighted((of_basis - weights @ self.basis.T) @ self.basis)

    def held_out_residuals(self, responses: np.ndarray) -> np.ndarray:
        return self.held_out(self.residuals(responses))

    def held_out(self, residuals: np.ndarray, clusters: np.ndarray | None = None) -> np.ndarray:
        """Each row's residual from the fit without that row, or without its cluster."""
        if clusters is None:
            return residuals / unfitted_share(self.leverage)
        return held_out_by_cluster(residuals, self.basis, self._weighted(self.basis), clusters)

    def _weighted(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.weights is None else rows * self.weights

    def _squares(self, rows: np.ndarray) -> np.ndarray:
        return np.einsum("ij,ij->i", self._weighted(rows), rows)


def trusted_basis(features: np.ndarray) -> np.ndarray:
    """Orthonormal rows, in the order of some features of size about 1, without what would need a second round."""
    return trusted_whitening(features @ features.T, float(features.shape[1])) @ features


@Kernel
def trusted_whitening(gram: np.ndarray, size: float) -> np.ndarray:
    """Gram-Schmidt on the products. `size` is a sum of squares against which a pivot is judged too."""
    width, rank = len(gram), 0
    whitening, overlaps = np.zeros((width, width)), np.empty(width)
    for j in range(width):
        pivot = gram[j, j]
        for k in range(rank):
            overlap = 0.0
            for i in range(j):
                overlap += whitening[k, i] * gram[j, i]
            overlaps[k] = overlap
            pivot -= overlap * overlap
        if pivot > TRUSTED_PIVOT * max(gram[j, j], size / 2):
            whitening[rank, j] = scale = pivot**-0.5
            for k in range(rank):
                for i in range(j):
                    whitening[rank, i] -= scale * overlaps[k] * whitening[k, i]
            rank += 1
    return whitening[:rank]


def held_out_by_cluster(
    residuals: np.ndarray, basis: np.ndarray, weighted_basis: np.ndarray, clusters: np.ndarray
) -> np.ndarray:
    """Solve (I - H) x = residuals on each cluster's own block of the hat matrix H. Clusters of one size go together."""
    sizes, found = np.bincount(clusters)[clusters], np.empty_like(residuals)
    order = np.lexsort((clusters, sizes))
    for same in np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1):
        rows = same.reshape(-1, sizes[same[0]])
        own, weighted, left = basis.T[rows], weighted_basis.T[rows].swapaxes(1, 2), residuals.T[rows]
        if rows.shape[1] <= len(basis):
            solved = np.linalg.solve(np.eye(rows.shape[1]) - _MOST_FITTED * own @ weighted, left)
        else:  # by Woodbury's identity, which needs the smaller matrix
            inner = np.eye(len(basis)) / _MOST_FITTED - weighted @ own
            solved = left + own @ np.linalg.solve(inner, weighted @ left)
        found.T[rows] = solved
    return found


def unfitted_share(leverage: np.ndarray | float) -> np.ndarray:
    """1 - leverage, kept off zero: a row that is fitted exactly must not blow up a correction."""
    return np.maximum(1 - leverage, LEAST_UNFITTED)


def _pivoted_whitening(gram: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By pivoted Cholesky: the map to orthonormal rows, and the features that it leaves for a later round."""
    candidates = np.flatnonzero(counts)
    if not len(candidates):
        return np.zeros((0, len(gram))), candidates
    scale = gram.diagonal()[candidates] ** -0.5
    correlation = gram[candidates][:, candidates] * scale * scale[:, None]
    factor, pivots, rank, _ = dpstrf(correlation, tol=TRUSTED_PIVOT, lower=1)
    trusted, waiting = pivots[:rank] - 1, pivots[rank:] - 1
    whitening = np.zeros((rank, len(gram)))
    whitening[:, candidates[trusted]] = np.tril(dtrtri(factor[:rank, :rank], lower=1)[0]) * scale[trusted]
    return whitening, candidates[waiting]


def _widened(matrix: np.ndarray, n_columns: int) -> np.ndarray:
    return np.concatenate([matrix, np.zeros((len(matrix), n_columns))], axis=1)
