"""Our tests in tigramite's PCMCI."""

import math
from typing import Any

import numpy as np
from tigramite.independence_tests.independence_tests_base import CondIndTest

from ci_plugins.hosts.arrays import ArrayTest


class TigramiteTest(CondIndTest):
    """Pass one as `cond_ind_test`. The dependence measure is -log p, which compares across types.

    A variable is categorical or continuous as the data frame's `data_type` says, and inferred without
    one. A query with no answer gets p = 0, since tigramite would read NaN as independence.
    """

    def __init__(
        self, test: str = "regression_ci", *, mask_type: str | None = None, verbosity: int = 0, **options: Any
    ) -> None:
        self.test = ArrayTest(test, options)
        self.two_sided = self.residual_based = False
        super().__init__(mask_type=mask_type, verbosity=verbosity)

    @property
    def measure(self) -> str:
        return self.test.test_class.method

    def get_dependence_measure(self, array: np.ndarray, xyz: np.ndarray, data_type: np.ndarray | None = None) -> float:
        roles = [np.flatnonzero(xyz == role) for role in range(3)]
        types = (
            None
            if data_type is None
            else ["categorical" if data_type[j].all() else "continuous" for j in np.concatenate(roles)]
        )
        x, y, z = (array[rows].T for rows in roles)
        return -self.test.log_pvalue(x, y, z, types)

    def get_analytic_significance(self, value: float, T: int, dim: int, xyz: np.ndarray) -> float:
        return math.exp(-value)
