"""Is the mean product of two sets of residuals zero? (Shah and Peters, 2020.)

Both sets are whitened, and the statistic is the total of their squared sums of products. It gets two
p-values, and the larger counts. One takes its variance from the products themselves, which allows any
heteroscedasticity. The other takes it from the models, for when the rows that matter are too few to show it.

Where both sides are skewed, as two rare flags are, a sum is nearer to a Poisson count than to a normal
variable, with jumps of the product of the two sides' third moments. Its square then gives way to its
Poisson deviance, and the variance loses the part that the sum itself accounts for.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ci_plugins.inference import monte_carlo
from ci_plugins.inference.clustered import jackknife_test
from ci_plugins.inference.covariance import cluster_sums, row_products, score_covariance
from ci_plugins.numerics.compiled import Kernel
from ci_plugins.numerics.groups import group_sums
from ci_plugins.numerics.projector import trusted_whitening, unfitted_share
from ci_plugins.numerics.tails import chi2_log_tail, matched_log_tail

LEAST_OF_MODEL = 0.85  # the products' own variance is often this far under the models' by chance, and may then stand
_MOST_FOR_FULL_COVARIANCE = 36  # products; past that only its diagonal and its norm are worked out
_N_PROBES = 6
# A deviance's p-value is twice its long tail, though the short one is all but empty. Adding this about halves it.
_FOR_ONE_TAIL = 1.15
_SKEW_MARGIN = 2.0  # a sample that lacks the large products, and so rejects, also understates their skewness
_LEAST_CLUSTERS = 5  # that carry a residual. A table needs more, since a query may lose some
_NOTHING_LEFT = 1e-9  # with the trusted pivot, a variance of 1e-16 for each row


class Outcome(NamedTuple):
    log_pvalue: float
    statistic: float  # on the scale of chi-squared
    dof: int


class Contrasts:
    """Whitened residuals: orthonormal rows. `probabilities` are a label's, for the levels that the rows stand for.

    With `clusters`, a row's leverage is that of its cluster. Where rows have weights, `low_weight` is among the least.
    """

    def __init__(
        self,
        residuals: np.ndarray,
        leverage: np.ndarray,
        probabilities: np.ndarray | None = None,
        clusters: np.ndarray | None = None,
        low_weight: float | None = None,
    ) -> None:
        self.clusters, self.low_weight = clusters, low_weight
        self._whitening, self.rows, self.jumps, self.spent = _whitened(np.ascontiguousarray(residuals), leverage)
        self.leverage, self.probabilities = leverage, probabilities
        if clusters is not None:
            self.spent = float(np.sum(leverage / np.bincount(clusters)[clusters]))
        self.nbytes = leverage.nbytes + residuals.nbytes * (1 if probabilities is None else 2)

    def alike(self, rows: np.ndarray, leverage: np.ndarray) -> Contrasts:
        """Other residuals on the same sample."""
        return Contrasts(rows, leverage, clusters=self.clusters, low_weight=self.low_weight)

    @cached_property
    def shares(self) -> np.ndarray:
        """Each cluster's part of the sum of squares."""
        squares = group_sums(np.einsum("ij,ij->j", self.rows, self.rows)[None], self.clusters)[0]
        return squares / (squares.sum() + 1e-300)

    def bears(self, other: Contrasts) -> bool:
        """Are there more clusters than products?"""
        if self.clusters is None:
            return True
        return int(np.count_nonzero(self.shares > 1e-20)) >= max(len(self.rows) * len(other.rows) + 2, _LEAST_CLUSTERS)

    @cached_property
    def spread(self) -> np.ndarray:
        """Each row's expected squared length under a label's model, as a share of all rows'."""
        assert self.probabilities is not None
        shares = np.clip(self.probabilities, 0.0, 1.0)
        means = self._whitening @ shares
        lengths = np.maximum(np.sum(self._whitening**2, axis=0) @ shares - np.einsum("ij,ij->j", means, means), 1e-30)
        return lengths / lengths.sum()


class Pairing:
    def __init__(self, x: Contrasts, y: Contrasts) -> None:
        self.x, self.y = x, y = (x, y) if len(x.rows) <= len(y.rows) else (y, x)
        self.dof, n_rows = len(x.rows) * len(y.rows), len(x.leverage)
        self.leverage = (x if x.spent < y.spent else y).leverage  # a product falls short only by the lesser
        # Each sum's variance under the models. Each side's is constant, unless both are labels.
        self.variance = 1 / max(n_rows - min(x.spent, y.spent), 1.0)
        if x.probabilities is not None and y.probabilities is not None:
            self.variance *= max(n_rows * float(x.spread @ y.spread), 1e-9)
        self.sums = x.rows @ y.rows.T
        self.total = _total(self.sums, x.jumps, y.jumps, self.variance)

    def outcome(self) -> Outcome:
        return max(self.robust(), self.under_models()) if self.dof else Outcome(0.0, 0.0, 0)

    def under_models(self) -> Outcome:
        """With weights, the products may lie in the lightest rows, such as the cases of a case-control study."""
        statistic = self.total / (LEAST_OF_MODEL * self.variance * (self.x.low_weight or 1.0))
        return Outcome(chi2_log_tail(statistic, max(self.dof, 1)), statistic, self.dof)

    def robust(self) -> Outcome:
        x, y = self.x, self.y
        if x.clusters is not None:
            sums = cluster_sums(x.rows, y.rows, self.leverage, x.clusters)
            leverage = np.bincount(x.clusters, self.leverage) / np.bincount(x.clusters)
            log_pvalue, ratio = jackknife_test(sums, self.total, (x.shares + y.shares) / 2, leverage)
            return Outcome(log_pvalue, ratio * self.dof, self.dof)
        if self.dof == 1:
            own = self.sums.item()
            variance = score_covariance(x.rows, y.rows, self.leverage).item() - own * own / len(self.leverage)
            statistic = self.total / max(variance - self._own_part().item(), 1e-300)
            return Outcome(chi2_log_tail(statistic, 1), statistic, 1)
        mean, variance, skew_dof = self._moments()
        return Outcome(matched_log_tail(self.total, mean, variance, skew_dof), self.total / mean * self.dof, self.dof)

    def by_sign_flips(self, n_draws: int, generator: np.random.Generator) -> Outcome:
        """Resample by flipping the signs of one side's residuals, which keeps each row's or cluster's own variance."""
        products = group_sums(row_products(self.x.rows, self.y.rows), self.x.clusters).T
        observed = float(np.sum(self.sums**2))

        def draw(size: int) -> np.ndarray:
            return np.sum((generator.choice([-1.0, 1.0], (size, len(products))) @ products) ** 2, axis=1)

        log_pvalue = monte_carlo.log_pvalue(observed, monte_carlo.drawn(draw, n_draws, len(products)))
        return Outcome(log_pvalue, observed * self.dof / max(np.sum(products**2), 1e-300), self.dof)

    def _own_part(self) -> np.ndarray:
        """What each sum itself adds to its products' variance. Weights skew a product though neither side is skewed."""
        x, y = self.x.rows, self.y.rows
        part = np.outer(self.x.jumps, self.y.jumps) * self.sums
        if self.x.low_weight is None:
            return part
        x2, y2 = x * x, y * y
        return np.minimum(part, _SKEW_MARGIN * (x2 * x) @ (y2 * y).T / (x2 @ y2.T + 1e-300) * self.sums)

    def _moments(self) -> tuple[float, float, float]:
        """The total's mean and variance, and the degrees of freedom of a chi-squared that is as skewed.

        With V the products' covariance, the mean is tr V. The variance is 2 tr V², less each row's part with itself.
        """
        x, y = self.x.rows / np.sqrt(unfitted_share(self.leverage)), self.y.rows
        jumps, x2, y2 = np.outer(self.x.jumps, self.y.jumps), x * x, y * y
        diagonal, fourth = x2 @ y2.T, (x2 * x2) @ (y2 * y2).T
        variances = np.maximum(diagonal - self._own_part() - self.sums**2 / x.shape[1], 1e-6 * self.variance)
        with_itself = fourth - 2 * jumps * ((x2 * x) @ (y2 * y).T) + jumps**2 * diagonal
        lengths = x2.sum(axis=0) * y2.sum(axis=0)
        if self.dof <= _MOST_FOR_FULL_COVARIANCE:
            covariance = score_covariance(x, y)
            off_diagonal = np.sum(covariance**2) - np.sum(diagonal**2)
        else:
            off_diagonal = _probed_off_diagonal(x, y, diagonal)
        off_diagonal = max(off_diagonal - lengths @ lengths + fourth.sum(), 0.0)
        mean, squares = float(variances.sum()), float(np.sum(variances**2))
        second = max(squares - with_itself.sum() + off_diagonal, mean**2 / self.dof)
        unevenness = mean * np.sum(variances**3) / squares**2  # 1 where all variances are equal
        return mean, 2 * second, max(mean**2 / second / unevenness**2, 1.0)


def _probed_off_diagonal(x: np.ndarray, y: np.ndarray, diagonal: np.ndarray) -> float:
    """The sum of the covariance's squares off its diagonal, from its products with a few fixed vectors of signs."""
    total = 0.0
    for probe in np.random.default_rng(0).choice([-1.0, 1.0], (_N_PROBES, len(x), len(y))):
        total += np.sum(((x * np.einsum("ij,ij->j", x, probe @ y)) @ y.T - diagonal * probe) ** 2)
    return total / _N_PROBES


@Kernel
def _whitened(residuals: np.ndarray, leverage: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The map to orthonormal rows, those rows, their sums of cubes, and the leverage's sum."""
    n_rows, spent = len(leverage), 0.0
    whitening = trusted_whitening(np.dot(residuals, residuals.T), _NOTHING_LEFT * n_rows)
    rows, cubes = np.dot(whitening, residuals), np.zeros(len(whitening))
    for k in range(len(rows)):
        total = 0.0
        for i in range(n_rows):
            total += rows[k, i] * rows[k, i] * rows[k, i]
        cubes[k] = total
    for i in range(n_rows):
        spent += leverage[i]
    return whitening, rows, cubes, spent


@Kernel
def _total(sums: np.ndarray, x_jumps: np.ndarray, y_jumps: np.ndarray, variance: float) -> float:
    """Of the squares, or of the Poisson deviances on the same scale if that is less."""
    squares = deviance = 0.0
    for j in range(len(x_jumps)):
        for k in range(len(y_jumps)):
            square, excess = sums[j, k] ** 2, sums[j, k] * x_jumps[j] * y_jumps[k] / variance  # over the mean count
            excess = max(excess, 1e-12 - 1)
            shrinkage = 1.0 if abs(excess) < 1e-5 else 2 * ((1 + excess) * math.log1p(excess) - excess) / excess**2
            squares, deviance = squares + square, deviance + shrinkage * square
    return min(squares, deviance + _FOR_ONE_TAIL * variance)
