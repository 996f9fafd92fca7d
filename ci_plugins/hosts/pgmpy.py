"""Our tests in pgmpy's searches and in its metrics of a graph."""

import math
from collections.abc import Hashable, Iterable
from typing import Any

from ci_plugins.errors import OptionError, listing
from ci_plugins.independence.base import IndependenceTest


class PgmpyTest:
    """Wrap a test that was built on the same DataFrame or array, and pass it as `ci_test`.

    After each query, pgmpy reads `statistic_`, `p_value_` and `effect_size_`, which is -log p. A query
    with no answer gets p = 0, so that it separates nothing and loses every comparison among sets.
    """

    def __init__(self, test: IndependenceTest) -> None:
        self.test = test
        self._names = set(test.types)
        self._of_array = {f"x{j}": name for j, name in enumerate(test.types)}  # as fit(array) names the columns
        self._clashes = [label for label, name in self._of_array.items() if label in self._names and label != name]

    def __call__(
        self, X: Hashable, Y: Hashable, Z: Iterable[Hashable] = (), significance_level: float = 0.05, **host: Any
    ) -> bool | tuple[float, float]:
        """True for independence. pgmpy.estimators.ExpertInLoop asks for the figures instead, by boolean=False."""
        if not host.get("boolean", True):
            return self.run_test(X, Y, Z)
        return self.is_independent(X, Y, Z, significance_level)

    def is_independent(
        self, X: Hashable, Y: Hashable, Z: Iterable[Hashable] = (), significance_level: float = 0.05
    ) -> bool:
        _, pvalue = self.run_test(X, Y, Z)  # not self.p_value_, which another of pgmpy's threads may have set
        return pvalue > significance_level

    def run_test(self, X: Hashable, Y: Hashable, Z: Iterable[Hashable] = ()) -> tuple[float, float]:
        """The statistic and the p-value."""
        result = self.test.result(self._column(X), self._column(Y), [self._column(label) for label in Z])
        if math.isnan(result.pvalue):
            statistic, pvalue, effect_size = math.inf, 0.0, math.inf
        else:
            statistic, pvalue, effect_size = result.statistic, result.pvalue, -result.log_pvalue
        self.statistic_, self.p_value_, self.effect_size_ = statistic, pvalue, effect_size
        return statistic, pvalue

    def _column(self, label: Hashable) -> Hashable:
        if label in self._names or label not in self._of_array:
            return label
        if self._clashes:
            raise OptionError(
                f"There is no column {label!r}. pgmpy calls an array's columns x0, x1 and so on, but the test's "
                f"table has {listing(self._clashes)} in other places. Give fit the test's own DataFrame."
            )
        return self._of_array[str(label)]
