"""ModelXCRT: the conditional randomization test."""

import math
import warnings
from functools import cached_property
from typing import Any

import numpy as np

from ci_plugins.errors import CIPluginsWarning, OptionError
from ci_plugins.independence.base import register
from ci_plugins.independence.cache import Positions
from ci_plugins.independence.crt_known import DEFAULT_DRAWS, distilled
from ci_plugins.independence.crt_statistic import Statistic, fitted_law, resample_statistic
from ci_plugins.independence.model_x import ModelXTest
from ci_plugins.independence.products import MOST_PRODUCTS, product_statistic, row_products, sign_flip_log_pvalue
from ci_plugins.independence.query import Query
from ci_plugins.independence.result import CIResult
from ci_plugins.models.learners import Estimators
from ci_plugins.models.residuals import ResidualFits, Residuals
from ci_plugins.numerics.tails import chi2_log_tail

_MOST_MODIFIERS = 12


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
    def _fits(self) -> ResidualFits:
        return ResidualFits(self.table, self.learner, self.seed)

    @cached_property
    def _pooled_fits(self) -> ResidualFits:
        return ResidualFits(self.table.stacked(self.unlabeled), self.learner, self.seed)

    def _settings(self, positions: Positions) -> bytes | None:
        return None if self.statistic else super()._settings(positions)

    def _options(self, rows: np.ndarray) -> dict[str, Any]:
        return super()._options(rows) | {"statistic": self.statistic}

    def _answer(self, query: Query) -> CIResult:
        if query.geometry.rank_x * query.geometry.rank_y > MOST_PRODUCTS:
            return CIResult.unanswered("too_many_levels", query.n)
        known = self.known.find(query.positions)
        if self.statistic:
            source = known or fitted_law(query, self._fits.residuals(query.x, query.z, query.gaps))
            score, log_pvalue = resample_statistic(
                query, source, self.statistic, n_draws := self.n_resamples or DEFAULT_DRAWS
            )
            words = "known law, exact" if known else "fitted law, approximate"
            return CIResult.of(score, log_pvalue, 0, query.n, f"{words}; your statistic, {n_draws:,} Monte Carlo draws")
        if known is None:
            return self._fitted_law(query)
        weights, nonlinear = self._fits.residuals(known.y, query.z, query.gaps).values, self.learner == "spline"
        if nonlinear and not self.table.columns[known.y].is_label:
            weights = np.vstack([weights, self._fits.polynomials(known.y, query.z, query.gaps)[1][1]])
        statistic, log_pvalue, dof, how = distilled(known, weights, nonlinear, self.n_resamples, query.generator)
        return CIResult.of(statistic, log_pvalue, dof, query.n, f"known law, exact; {how}")

    def _residuals(self, j: int, query: Query) -> Residuals:
        if self.unlabeled is None or not len(self.unlabeled_rows(j, query.positions)):
            return self._fits.residuals(j, query.z, query.gaps)
        own = (j, *query.z)
        pooled = self._pooled_fits.residuals(j, query.z, tuple(sorted(own)))
        if query.rows is None:
            return pooled.take(slice(query.n))
        fitted_rows = self.table.complete_rows(own)
        return pooled.take(query.rows if fitted_rows is None else np.searchsorted(fitted_rows, query.rows))

    def _law_words(self, query: Query) -> str:
        helped = self.unlabeled is not None and any(
            len(self.unlabeled_rows(j, query.positions)) for j in query.positions[:2]
        )
        return f"fitted law{', with unlabeled rows' * helped}, asymptotic"

    def _fitted_law(self, query: Query) -> CIResult:
        x, y = self._residuals(query.x, query), self._residuals(query.y, query)
        leverage = 0.0 if isinstance(self.learner, Estimators) else self._fits.basis(query.z, query.gaps).leverage
        if query.n - np.sum(leverage) < 1.5:
            return CIResult.unanswered("too_few_rows", query.n)
        pairings = [(x, y), *(self._nonlinear_pairings(query, x, y) if self.learner == "spline" else ())]
        outcomes = []
        for one, other in pairings:
            statistic, dof = product_statistic(one, other, leverage)
            if self.n_resamples:
                log_pvalue = sign_flip_log_pvalue(one, other, self.n_resamples, query.generator())
            else:
                log_pvalue = chi2_log_tail(statistic, max(dof, 1))
            outcomes.append((log_pvalue, statistic, dof))
        log_pvalue, statistic, dof = min(outcomes)
        how = f"{self.n_resamples:,} Monte Carlo sign flips" if self.n_resamples else "chi-squared"
        how += f", Bonferroni over {len(pairings)} pairings" * (len(pairings) > 1)
        return CIResult.of(
            statistic, log_pvalue + math.log(len(pairings)), dof, query.n, f"{self._law_words(query)}; {how}"
        )

    def _nonlinear_pairings(self, query: Query, x: Residuals, y: Residuals) -> list[tuple[Residuals, Residuals]]:
        """Further products that vanish under the null.

        Each keeps one side that is well fitted. Polynomials of raw X with those of raw Y have none,
        and reject true nulls even on linear data.
        """
        pairings, of_residuals = [], []
        for j, other in ((query.x, y), (query.y, x)):
            if not self.table.columns[j].is_label:
                of_column, of_residual = map(Residuals, self._fits.polynomials(j, query.z, query.gaps))
                pairings.append((of_column, other))
                of_residuals.append(of_residual)
        if len(of_residuals) == 2:
            pairings.append((of_residuals[0], of_residuals[1]))
        if 0 < (query.geometry.rank_z - 1) * len(x.values) * len(y.values) <= _MOST_MODIFIERS:
            # An effect that changes sign with Z can average to nothing.
            modifiers = self._fits.design(query.z, query.gaps)[1:]
            pairings.append((Residuals(row_products(x.values, modifiers - modifiers.mean(axis=1, keepdims=True))), y))
        return pairings
