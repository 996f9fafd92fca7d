"""ModelXCRT: the conditional randomization test."""

import math
import warnings
from functools import cached_property
from typing import Any, Self

import numpy as np

from ci_plugins.errors import CIPluginsWarning, OptionError
from ci_plugins.independence.accelerator import Accelerator
from ci_plugins.independence.base import register
from ci_plugins.independence.crt.known_law import DEFAULT_DRAWS, distilled
from ci_plugins.independence.crt.own_statistic import Statistic, fitted_law, resample_statistic
from ci_plugins.independence.crt.pairings import BEYOND_DOUBT, Bends, CurvedPairings, as_contrasts, shared
from ci_plugins.independence.crt.shortcuts import CRTShortcuts
from ci_plugins.independence.model_x import Known, ModelXTest
from ci_plugins.independence.query import Query
from ci_plugins.independence.result import CIResult
from ci_plugins.inference.products import Contrasts, Outcome, Pairing
from ci_plugins.learner.fit import Fit
from ci_plugins.learner.options.spline import SPLINE, Spline
from ci_plugins.regression.conditions import Conditions
from ci_plugins.regression.fits import Fits
from ci_plugins.table import Positions, Sample, Table

_MOST_PRODUCTS = 10_000


@register
class ModelXCRT(ModelXTest):
    """Test X ⟂ Y | Z by comparing a statistic with its law when X is drawn afresh given Z.

    With a known law of X the level is exact at any size, whatever Y does. With a fitted one it is
    asymptotic. After Candès, Fan, Janson and Lv (2018).

    laws: KnownLaw and JointGaussian objects. Each is used only for the queries where it is true.
    unlabeled: further rows, without the outcome, that help to fit laws.
    learner: "linear", "spline", a scikit-learn regressor, or a (regressor, classifier) pair.
        By default a fitted law gets splines, and a known one the linear learner with its closed forms.
    statistic: a function of the arrays (x, y, z) that is large under dependence.
    n_resamples: use this many Monte Carlo draws, even where there is a closed form.
    missing: "ignorable" declares that dropout does not depend on X, so known laws survive it.
    """

    method = "model_x_crt"
    arithmetic_version = 5
    agrees_with_scores = True
    takes_sampling = True

    def __init__(
        self,
        data: Any,
        *,
        laws: Any = None,
        unlabeled: Any = None,
        learner: Any = None,
        statistic: Statistic | None = None,
        n_resamples: int | None = None,
        missing: str = "informative",
        **common: Any,
    ) -> None:
        super().__init__(data, laws, unlabeled, learner, n_resamples, missing, **common)
        if statistic is not None and not callable(statistic):
            raise OptionError(f"statistic must be a function of the arrays (x, y, z), not {statistic!r}.")
        self.statistic = statistic
        if self.known.laws or statistic:
            self.table.sampling.refuse(
                "A known law" if self.known.laws else "Your own statistic",
                "X is then drawn afresh row by row, which is not how these rows came about. Leave it out.",
            )

    def _can_be_reweighted(self) -> bool:
        return self.takes_sampling and not (self.known.laws or self.statistic) and self.unlabeled is None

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

    def _on_table(self, table: Table, options: dict[str, Any] | None = None) -> Self:
        copy = super()._on_table(table, options)
        if table.columns is self.table.columns:
            copy._fits = Fits(table, origin=self._fits)
        return copy

    def _settings(self, positions: Positions) -> bytes | None:
        settings = super()._settings(positions)
        return settings and settings + bytes(self.table.columns[j].may_be_scale for j in positions[:2])

    def _accelerator(self) -> Accelerator | None:
        return None if self.learner.needs_held_out_rows or self.statistic else CRTShortcuts(self)

    def _answer(self, query: Query) -> CIResult:
        return self.answer_up_to(query, -math.inf)

    def answer_up_to(self, query: Query, log_enough: float) -> CIResult:
        """A log p-value of at most `log_enough` may be only an upper bound."""
        if query.geometry.x.rank * query.geometry.y.rank > _MOST_PRODUCTS:
            return CIResult.unanswered("too_many_levels", query.n)
        known = self.known.find(query.positions)
        if self.statistic:
            return self._by_statistic(query, known, self.statistic)
        return self._fitted_law(query, query.conditions, log_enough) if known is None else self._known_law(query, known)

    def _by_statistic(self, query: Query, known: Known | None, statistic: Statistic) -> CIResult:
        n_draws = self.n_resamples or DEFAULT_DRAWS
        source = known or fitted_law(query, self.learner.residuals(self._fits, query.x, query.conditions))
        observed, log_pvalue = resample_statistic(query, source, statistic, n_draws)
        words = "known law, exact" if known else "fitted law, approximate"
        return CIResult.of(observed, log_pvalue, 0, query.n, f"{words}; your statistic, {n_draws:,} Monte Carlo draws")

    def _known_law(self, query: Query, known: Known) -> CIResult:
        learner, fits, given = self.learner_with_a_law, self._fits, query.conditions
        is_curved = isinstance(learner, Spline)

        def of_y() -> np.ndarray:
            """The fit never sees X."""
            if not is_curved:
                return learner.contrasts(fits, known.y, given).values
            residuals = SPLINE.contrasts_on(fit := SPLINE.fit(fits, (known.y,), given), fits, known.y, given)
            if residuals.fitted_shares is not None or not len((plain := as_contrasts(residuals, query.sample)).rows):
                return residuals.values
            spread = Bends.of(fit, query.sample, known.y, plain).left[-1]
            return np.vstack([plain.rows, spread]) * math.sqrt(query.n)

        weights = fits.ends.get(("weights", known.y, given.key), of_y)
        statistic, log_pvalue, dof, how = distilled(known, weights, is_curved, self.n_resamples, query.generator)
        return CIResult.of(statistic, log_pvalue, dof, query.n, f"known law, exact; {how}")

    def _fitted_law(self, query: Query, given: Conditions, log_enough: float) -> CIResult:
        columns = self.table.columns
        pair = (query.x, query.y) if columns[query.x].essence <= columns[query.y].essence else (query.y, query.x)
        fit = SPLINE.fit(self._fits, pair, given, BEYOND_DOUBT) if isinstance(self.learner, Spline) else None
        x, y = (self._contrasts(j, query, given, fit) for j in pair)
        if x is None or y is None:
            return CIResult.unanswered("not_converged", query.n)
        if query.n - max(x.spent, y.spent) < 1.5:
            return CIResult.unanswered("too_few_rows", query.n)
        if not (len(x.rows) and len(y.rows)):
            return CIResult.unanswered("determined", query.n)
        if not x.bears(y):
            return CIResult.unanswered("too_few_clusters", query.n)

        def judge(pairing: Pairing) -> Outcome:
            if not self.n_resamples:
                return pairing.outcome()
            return max(pairing.by_sign_flips(self.n_resamples, query.generator()), pairing.under_models())

        is_helped = self.unlabeled is not None and any(len(self.unlabeled_rows(j, query)) for j in (query.x, query.y))
        words = "fitted law, with unlabeled rows, asymptotic; " if is_helped else "fitted law, asymptotic; "
        words += f"{self.n_resamples:,} Monte Carlo sign flips" if self.n_resamples else "chi-squared"
        if not self.n_resamples and query.sample.clusters is not None:
            words = words.replace("chi-squared", f"jackknife over {query.sample.n_units:,} clusters")
        words += "" if query.sample.weights is None else ", weighted"
        if fit is not None:
            outcome, name = CurvedPairings(self._fits, fit, pair, given, (x, y), judge).outcome(log_enough)
            words += f", with splines; most evidence from {name}"
        else:
            outcome = judge(Pairing(x, y))
        return CIResult.of(outcome.statistic, outcome.log_pvalue, outcome.dof, query.n, words)

    def _contrasts(self, j: int, query: Query, given: Conditions, fit: Fit | None) -> Contrasts | None:
        """None if the fit did not converge. `fit` is the spline learner's, for both ends."""
        is_helped = self.unlabeled is not None and len(self.unlabeled_rows(j, query)) > 0

        def compute() -> Contrasts | None:
            if is_helped:
                pooled = Sample(self._pooled_fits.table, (j, *query.z))
                residuals = self.learner.contrasts(self._pooled_fits, j, given._replace(sample=pooled))
                residuals = residuals.take(np.searchsorted(pooled.row_numbers, query.sample.row_numbers))
            elif fit is None:
                residuals = self.learner.contrasts(self._fits, j, given)
            else:
                residuals = SPLINE.contrasts_on(fit, self._fits, j, given)
            return as_contrasts(residuals, query.sample) if residuals.converged else None

        key = j, given.key
        return self._fits.ends.get(key, compute) if fit is None or is_helped else shared(self._fits, fit, key, compute)
