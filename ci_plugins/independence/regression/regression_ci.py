"""RegressionCI: nested regressions in both directions, for columns of mixed types."""

from dataclasses import replace
from functools import cached_property

from ci_plugins.independence.accelerator import Accelerator, LinearRanking
from ci_plugins.independence.base import IndependenceTest, register
from ci_plugins.independence.crt.crt import ModelXCRT
from ci_plugins.independence.query import Query
from ci_plugins.independence.regression.bounds import RegressionShortcuts, weaker_direction
from ci_plugins.independence.regression.tails import TailCheck
from ci_plugins.independence.result import CIResult
from ci_plugins.regression.fits import Fits


@register
class RegressionCI(IndependenceTest):
    """Test X ⟂ Y | Z by whether X improves a regression of Y on Z, and Y one of X on Z.

    The response's type picks the model: Gaussian, logistic, multinomial, proportional odds or
    quasi-Poisson. The larger of the two p-values is reported, so the level holds if either model is
    right. After Tsagris, Borboudakis, Lagani and Tsamardinos (2018).

    Takes a DataFrame or an array, and the keywords `types`, `cluster`, `sample_weight`, `cache_path` and `seed`.
    """

    method = "regression_ci"
    agrees_with_scores = True
    takes_sampling = True

    @cached_property
    def _fits(self) -> Fits:
        return Fits(self.table)

    @cached_property
    def _tails(self) -> TailCheck:
        return TailCheck(self._fits)

    def _answer(self, query: Query) -> CIResult:
        if self.table.sampling.is_simple:
            return weaker_direction(self._fits, self._tails, query)
        result = self._by_scores._answer(query)
        return replace(result, calibration=result.calibration.replace("fitted law,", "score test,"))

    @cached_property
    def _by_scores(self) -> ModelXCRT:
        """A likelihood ratio needs independent rows of equal weight. The score test is the linear CRT's statistic."""
        return ModelXCRT(self.table, learner="linear")

    def _accelerator(self) -> Accelerator:
        return RegressionShortcuts(self._fits, self._tails) if self.table.sampling.is_simple else LinearRanking()
