"""ModelXCRT: the conditional randomization test."""

import math
import warnings
from functools import cached_property
from typing import Any

import numpy as np

from ci_plugins.errors import CIPluginsWarning, OptionError
from ci_plugins.independence.accelerator import Accelerator, LinearRanking
from ci_plugins.independence.base import register
from ci_plugins.independence.crt_known import DEFAULT_DRAWS, distilled
from ci_plugins.independence.crt_statistic import Statistic, fitted_law, resample_statistic
from ci_plugins.independence.model_x import Known, ModelXTest
from ci_plugins.independence.pairings import curved_pairings, polynomials
from ci_plugins.independence.products import MOST_PRODUCTS, product_statistic, sign_flip_log_pvalue
from ci_plugins.independence.query import Query
from ci_plugins.independence.result import CIResult
from ci_plugins.models.fits import Fits
from ci_plugins.models.learner import Residuals
from ci_plugins.numerics.tails import chi2_log_tail
from ci_plugins.table import Sample


@register
class ModelXCRT(ModelXTest):
    """Test X ⟂ Y | Z by comparing a statistic with its law when X is drawn afresh given Z.

    With a known law of X the level is exact at any size, whatever Y does. With a fitted one it is
    asymptotic. After Candès, Fan, Janson and Lv (2018).

    laws: KnownLaw and JointGaussian objects. Each is used only for the queries where it is true.
    unlabeled: further rows, without the outcome, that help to fit laws.
    learner: "linear", "spline", a scikit-learn regressor, or a (regressor, classifier) pair.
    statistic: a function of the arrays (x, y, z) that is large under dependence.
    n_resamples: use this many Monte Carlo draws, even where there is a closed form.
    missing: "ignorable" declares that dropout does not depend on X, so known laws survive it.
    """

    method = "model_x_crt"

    def __init__(
        self,
        data: Any,
        *,
        laws: Any = None,
        unlabeled: Any = None,
        learner: Any = "linear",
        statistic: Statistic | None = None,
        n_resamples: int | None = None,
        missing: str = "informative",
        **common: Any,
    ) -> None:
        super().__init__(data, laws, unlabeled, learner, n_resamples, missing, **common)
        if statistic is not None and not callable(statistic):
            raise OptionError(f"statistic must be a function of the arrays (x, y, z), not {statistic!r}.")
        self.statistic = statistic

    def prepare_search(self, alpha: float) -> None:
        super().prepare_search(alpha)
        draws = self.n_resamples or (DEFAULT_DRAWS if self.statistic or self.known.laws else math.inf)
        if alpha < 1 / (draws + 1):
            warnings.warn(
                f"alpha = {alpha:g} is under the floor of a p-value from {draws} draws, so each query that draws "
                f"removes its edge. Pass n_resamples={math.ceil(10 / alpha)} or more.",
                CIPluginsWarning,
                stacklevel=3,
            )

    @cached_property
    def _fits(self) -> Fits:
        return Fits(self.table)

    @cached_property
    def _pooled_fits(self) -> Fits:
        return Fits(self.table.stacked(self.unlabeled))

    def _accelerator(self) -> Accelerator | None:
        return LinearRanking() if self.learner.is_linear and not self.statistic else None

    def _answer(self, query: Query) -> CIResult:
        if query.geometry.x.rank * query.geometry.y.rank > MOST_PRODUCTS:
            return CIResult.unanswered("too_many_levels", query.n)
        known = self.known.find(query.positions)
        if self.statistic:
            return self._by_statistic(query, known, self.statistic)
        return self._fitted_law(query) if known is None else self._known_law(query, known)

    def _by_statistic(self, query: Query, known: Known | None, statistic: Statistic) -> CIResult:
        n_draws = self.n_resamples or DEFAULT_DRAWS
        source = known or fitted_law(query, self.learner.residuals(self._fits, query.x, query.conditions))
        observed, log_pvalue = resample_statistic(query, source, statistic, n_draws)
        words = "known law, exact" if known else "fitted law, approximate"
        return CIResult.of(observed, log_pvalue, 0, query.n, f"{words}; your statistic, {n_draws:,} Monte Carlo draws")

    def _known_law(self, query: Query, known: Known) -> CIResult:
        weights, curved = (
            self.learner.residuals(self._fits, known.y, query.conditions).values,
            self.learner.seeks_curves,
        )
        if curved and not self.table.columns[known.y].is_label:
            spread = polynomials(self.learner, self._fits, known.y, query.conditions).of_residual[1]
            weights = np.vstack([weights, spread])
        statistic, log_pvalue, dof, how = distilled(known, weights, curved, self.n_resamples, query.generator)
        return CIResult.of(statistic, log_pvalue, dof, query.n, f"known law, exact; {how}")

    def _fitted_law(self, query: Query) -> CIResult:
        x, y = self._residuals(query.x, query), self._residuals(query.y, query)
        if not (x.converged and y.converged):
            return CIResult.unanswered("not_converged", query.n)
        leverage = self.learner.leverage(self._fits, query.conditions)
        if query.n - np.sum(leverage) < 1.5:
            return CIResult.unanswered("too_few_rows", query.n)
        pairings = [(x, y)]
        if self.learner.seeks_curves:
            pairings += curved_pairings(self.learner, self._fits, query, x, y)
        outcomes = []
        for one, other in pairings:
            statistic, dof = product_statistic(one, other, leverage)
            if self.n_resamples:
                log_pvalue = sign_flip_log_pvalue(one, other, self.n_resamples, query.generator())
            else:
                log_pvalue = chi2_log_tail(statistic, max(dof, 1))
            outcomes.append((log_pvalue, statistic, dof))
        log_pvalue, statistic, dof = min(outcomes)
        is_helped = any(len(self.unlabeled_rows(j, query)) for j in (query.x, query.y))
        words = "fitted law, with unlabeled rows, asymptotic; " if is_helped else "fitted law, asymptotic; "
        words += f"{self.n_resamples:,} Monte Carlo sign flips" if self.n_resamples else "chi-squared"
        if len(pairings) > 1:
            words += f", Bonferroni over {len(pairings)} pairings"
        return CIResult.of(statistic, log_pvalue + math.log(len(pairings)), dof, query.n, words)

    def _residuals(self, j: int, query: Query) -> Residuals:
        if not len(self.unlabeled_rows(j, query)):
            return self.learner.residuals(self._fits, j, query.conditions)
        pooled = Sample(self._pooled_fits.table, (j, *query.z))
        residuals = self.learner.residuals(self._pooled_fits, j, query.conditions._replace(sample=pooled))
        return residuals.take(np.searchsorted(pooled.row_numbers, query.sample.row_numbers))
