"""A smoother on rows that have weights or clusters. The smoother itself reads no weights, and so serves any."""

from functools import cached_property

import numpy as np

from ci_plugins.models.clustering import cluster_leverage
from ci_plugins.models.smoother import Fit, Smoother
from ci_plugins.numerics.groups import group_sums
from ci_plugins.numerics.projector import trusted_whitening
from ci_plugins.table import Sample


class SampledSmoother:
    def __init__(self, smoother: Smoother, sample: Sample) -> None:
        self.smoother, self.weights, self.clusters = smoother, sample.weights, sample.clusters
        self.nbytes = smoother.nbytes

    def fit(self, observed: np.ndarray, refines: bool = True) -> Fit:
        return self.adjusted(self.smoother.fit(observed, refines))

    def adjusted(self, fit: Fit) -> Fit:
        """Weights refit the smooth part, which turns the sample's means into the population's."""
        if self.weights is not None:
            basis, groups = self.smoother.basis, self.smoother.groups
            totals, means, inverse = self._under_weights
            weighted = fit.residuals * self.weights
            sums = group_sums(weighted, groups)
            slopes = (weighted @ basis.T - sums @ means.T) @ inverse
            residuals = fit.residuals + (slopes @ means - sums / totals).take(groups, axis=1)
            residuals -= slopes @ basis
            leverage = np.minimum(fit.leverage * self.weights, np.maximum(fit.leverage, 0.5))
            fit = fit._replace(residuals=residuals, leverage=leverage)
        if self.clusters is not None:
            fit = fit._replace(leverage=np.maximum(fit.leverage, self._cluster_leverages[fit.n_used]))
        return fit

    @cached_property
    def _under_weights(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each group's weight, the basis' weighted mean in it, and the inverse Gram matrix of what is left."""
        assert self.weights is not None
        groups, root = self.smoother.groups, np.sqrt(self.weights)
        totals, scaled = np.maximum(np.bincount(groups, self.weights), 1e-300), self.smoother.basis * root
        gram = scaled @ scaled.T
        scaled *= root
        means = group_sums(scaled, groups) / totals
        whitening = trusted_whitening(gram - means * totals @ means.T, 1.0, 0)[0]
        return totals, means, whitening.T @ whitening

    @cached_property
    def _cluster_leverages(self) -> dict[int, np.ndarray]:
        """With the linear part of the basis, and with all of it."""
        assert self.clusters is not None
        basis, n_linear, shares = self.smoother.basis, self.smoother.n_linear, self.smoother.group_shares
        cells, counts = np.unique(self.clusters * len(shares) + self.smoother.groups, return_counts=True)
        clusters, groups = np.divmod(cells, len(shares))
        of_groups = np.bincount(clusters, counts**2 * shares[groups]) / np.bincount(self.clusters)
        linear = of_groups[self.clusters] + cluster_leverage(basis[:n_linear], None, self.clusters)
        return {n_linear: linear, len(basis): linear + cluster_leverage(basis[n_linear:], None, self.clusters)}
