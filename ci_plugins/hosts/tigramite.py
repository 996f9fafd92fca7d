"""Our tests in tigramite's PCMCI."""

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from tigramite.independence_tests.independence_tests_base import CondIndTest

from ci_plugins.errors import CIPluginsWarning, listing
from ci_plugins.hosts.arrays import ArrayQuery, ArrayTest
from ci_plugins.numerics.projector import Projector
from ci_plugins.regression.features import design_matrix, response_rows
from ci_plugins.search.plan import DEFAULT_TEST
from ci_plugins.table import Column

Node = tuple[int, int]  # a series, and a lag that is 0 or negative

_LEAST_UNEXPLAINED = 1e-12  # keeps the score finite, and blind to rounding, where the parents fit exactly


class TigramiteTest(CondIndTest):
    """Pass one as `cond_ind_test`. The dependence measure is -log p, which compares across types.

    A variable is categorical or continuous as the data frame's `data_type` says, and inferred without one.

    PCMCI draws a link wherever its last p-value is small, so a query with no answer gets p = 1. But two
    copies of a cause would then erase each other's links, so such a query is first asked again without
    the conditions that merely copy X or Y.
    """

    def __init__(
        self, test: str = DEFAULT_TEST, *, mask_type: str | None = None, verbosity: int = 0, **options: Any
    ) -> None:
        self.test = ArrayTest(test, options)
        self.two_sided = self.residual_based = False
        self._warned_of: set[str] = set()
        super().__init__(mask_type=mask_type, verbosity=verbosity)

    @property
    def measure(self) -> str:
        return self.test.test_class.method

    def get_dependence_measure(self, array: np.ndarray, xyz: np.ndarray, data_type: np.ndarray | None = None) -> float:
        """The measure on bare arrays, whose variables count as simultaneous."""
        names = [f"{'xyz'[role]}[{np.count_nonzero(xyz[:j] == role)}]" for j, role in enumerate(xyz)]
        return self._dependence(_query(names, array, xyz, data_type), dict.fromkeys(names, 0))

    def _get_dependence_measure_recycle(
        self,
        X: list[Node],
        Y: list[Node],
        Z: list[Node],
        xyz: np.ndarray,
        array: np.ndarray,
        data_type: np.ndarray | None = None,
    ) -> float:
        """The measure within a search. tigramite has no public hook that says which lag each row of `array` is."""
        nodes = [*X, *Y, *Z]
        names = self._names(nodes)
        lags = {name: lag for name, (_, lag) in zip(names, nodes)}
        return self._dependence(_query(names, array, xyz, data_type), lags)

    def get_analytic_significance(self, value: float, T: int, dim: int, xyz: np.ndarray) -> float:
        return math.exp(-value)

    def get_model_selection_criterion(self, j: int, parents: list[Node], tau_max: int = 0) -> float:
        """The score by which tigramite chooses among several `pc_alpha`: AIC, as for its own ParCorr."""
        array, xyz, (_, target, conditions), data_type = self.dataframe.construct_array(
            X=[(j, 0)], Y=[(j, 0)], Z=parents, tau_max=tau_max, mask_type=self.mask_type, return_cleaned_xyz=True
        )
        kept = xyz > 0  # tigramite wants an X, which only repeats Y
        names = self._names([*target, *conditions])
        query = _query(names, array[kept], xyz[kept], None if data_type is None else data_type[kept])
        columns = self.test.build(query).table.columns
        return _least_squares_aic(columns[: len(target)], columns[len(target) :])

    def _names(self, nodes: Sequence[Node]) -> list[str]:
        series = [str(name) for name in self.dataframe.var_names]
        if self.dataframe.has_vector_data:  # the names are then the vectors', and the nodes are their components
            series = [f"column {j}" for j in range(self.dataframe.Ndata)]
        elif len(set(series)) < len(series):
            series = [f"{name} #{j}" for j, name in enumerate(series)]
        names = [f"{series[j]}(t{lag or ''})" for j, lag in nodes]
        # The same variable may stand in both X and Y.
        return [name + "'" * names[:k].count(name) for k, name in enumerate(names)]

    def _dependence(self, query: ArrayQuery, lags: Mapping[str, int]) -> float:
        log_pvalue = self.test.log_pvalue(query, quietly=True)
        if math.isnan(log_pvalue) and (copies := self._copies(query, lags)):
            condition, end = next(iter(copies.items()))
            self._warn_once(
                "copies",
                f"{condition!r} is a copy of {end!r}, up to units or coding. Such copies are not conditioned on, "
                "so they share their links, and a cyclic series has its links at every lag. Drop a duplicated series.",
            )
            rest = [name for name in query.z if name not in copies]
            log_pvalue = self.test.log_pvalue(query._replace(z=rest), quietly=True)
        if math.isnan(log_pvalue):
            self._warn_once(
                "no answer",
                f"{listing(query.x)} cannot be tested against {listing(query.y)} given "
                f"{listing(query.z) or 'nothing'}: the conditions determine one of them, or the rows are too few. "
                "Such queries add no link. If you expect one, drop derived series, merge levels or lower tau_max.",
            )
            return 0.0
        return -log_pvalue

    def _copies(self, query: ArrayQuery, lags: Mapping[str, int]) -> dict[str, str]:
        """The conditions that copy X or Y, each with the one that it copies.

        An earlier copy of a present value is not among them. It is the whole cause of that value, as
        yesterday's weekday is of today's, and without it other series would seem to cause the weekday.
        """
        findings = self.test.test_class.validate_data(query.frame, query.types)
        duplicates = [set(finding.columns) for finding in findings if finding.kind == "duplicate"]
        return {
            condition: end
            for condition in query.z
            for end in query.x + query.y
            if any({condition, end} <= group for group in duplicates) and not lags[condition] < lags[end] == 0
        }

    def _warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned_of:
            self._warned_of.add(topic)
            warnings.warn(message, CIPluginsWarning, stacklevel=2)


def _least_squares_aic(responses: Sequence[Column], predictors: Sequence[Column]) -> float:
    """AIC of a linear model of numbers and labels' indicators, less that of their means alone."""
    n_rows, rows = len(responses[0]), np.vstack([response_rows(response) for response in responses])
    outcomes = Projector.of(np.ones((1, n_rows))).added_by(rows)  # so that units do not matter
    projector = Projector.of(design_matrix(predictors, n_rows))
    residuals = projector.residuals(outcomes)
    unexplained = np.maximum(np.linalg.eigvalsh(residuals @ residuals.T), _LEAST_UNEXPLAINED)
    return float(n_rows * np.log(unexplained).sum() + 2 * (projector.rank - 1) * len(outcomes))


def _query(names: list[str], array: np.ndarray, xyz: np.ndarray, data_type: np.ndarray | None) -> ArrayQuery:
    """tigramite's arrays have a row for each variable, and `xyz` gives its role as 0, 1 or 2."""
    x, y, z = ([name for name, own in zip(names, xyz) if own == role] for role in range(3))
    types = {}
    if data_type is not None:
        types = {name: "categorical" if marks.all() else "continuous" for name, marks in zip(names, data_type)}
    return ArrayQuery(pd.DataFrame(array.T, columns=names), x, y, z, types)
