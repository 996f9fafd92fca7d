"""A set of predictors on the rows in use."""

import math
from typing import NamedTuple

import numpy as np

from ci_plugins.numerics.projector import Projector
from ci_plugins.regression.design import Design
from ci_plugins.regression.features import Features, design_matrix
from ci_plugins.table import Positions, Sample


class Conditions(NamedTuple):
    """The columns `z` on a sample.

    They are `delicate` if they are nearly collinear there, or nearly constant beside the table's other
    rows. Newton's method would then pass over what they hold, and gets an orthonormal basis in their place.
    """

    sample: Sample
    z: Positions
    delicate: bool = False

    @property
    def key(self) -> tuple[Positions, Positions, bool]:
        return self.z, self.sample.gaps, self.delicate

    @property
    def features(self) -> Features:
        return Features.of([self.sample.table.columns[j] for j in self.z])

    def matrix(self) -> np.ndarray:
        """The linear features, standardised on the rows in use."""
        return design_matrix(self.sample.columns(self.z), self.sample.n)

    def design(self, rows: np.ndarray | None, n_rows: int) -> Design:
        """For a likelihood, on some of the table's rows. The design of a shorter `z` is the start of this one."""
        columns = [self.sample.table.columns[j] for j in self.z]
        if not self.delicate:
            return Design.of(columns, n_rows, rows)
        projector = Projector.of(np.ones((1, n_rows)))
        for column in columns:
            projector = projector.extended(design_matrix([column.take(rows)], n_rows)[1:])
        return Design.of_matrix(projector.basis * math.sqrt(n_rows))

    def plus(self, j: int) -> Conditions:
        return Conditions(self.sample, (*self.z, j), self.delicate)

    def without_last(self) -> Conditions:
        return Conditions(self.sample, self.z[:-1], self.delicate)
