"""Our tests in DoWhy's graph falsification."""

import math
from typing import Any

from ci_plugins.hosts.arrays import ArrayTest


class DoWhyTest:
    """Pass one as both `independence_test` and `conditional_independence_test`.

    DoWhy gives no names or types, so types are inferred for each query. A query with no answer gets
    p = 0, since DoWhy would read NaN as independence.
    """

    def __init__(self, test: str = "regression_ci", **options: Any) -> None:
        self.test = ArrayTest(test, options)

    def __call__(self, x: Any, y: Any, z: Any = None) -> float:
        return math.exp(self.test.log_pvalue(x, y, z))
