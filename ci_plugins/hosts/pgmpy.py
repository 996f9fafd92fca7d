"""Our tests in pgmpy's PC."""

import math
from collections.abc import Hashable, Iterable
from typing import Any

from ci_plugins.independence.base import IndependenceTest


class PgmpyTest:
    """Wrap a test that was built on the same DataFrame, and pass it as `ci_test`."""

    def __init__(self, test: IndependenceTest) -> None:
        self.test = test
        self._position = {name: j for j, name in enumerate(test.table.names)}

    def __call__(
        self, X: Hashable, Y: Hashable, Z: Iterable[Hashable] = (), significance_level: float = 0.05, **host: Any
    ) -> bool:
        """True for independence. pgmpy always means a label, even by an integer."""
        x, y, *z = (self._position.get(name, name) for name in (X, Y, *Z))
        result = self.test.result(x, y, z)
        # pgmpy's rules for colliders read these. A query with no answer must lose every comparison.
        answered = not math.isnan(result.pvalue)
        self.p_value_ = result.pvalue if answered else 0.0
        self.effect_size_ = -result.log_pvalue if answered else math.inf
        return self.p_value_ > significance_level
