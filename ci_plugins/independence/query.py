"""One canonical query, as a test's hook receives it."""

import numpy as np

from ci_plugins.regression.conditions import Conditions
from ci_plugins.regression.geometry import Geometry
from ci_plugins.regression.gram import Gram
from ci_plugins.table import Column, Positions, Sample


class Query:
    """Is column `x` independent of `y` given `z`? The pair and the set are in content order."""

    def __init__(self, gram: Gram, positions: Positions, seed: int, geometry: Geometry | None = None) -> None:
        self.table = gram.table
        self.positions = positions
        self.x, self.y, self.z = positions[0], positions[1], positions[2:]
        self._gram, self._seed, self._geometry = gram, seed, geometry
        self._sample: Sample | None = None

    @property
    def sample(self) -> Sample:
        """The complete rows."""
        if self._sample is None:
            self._sample = Sample(self.table, self.positions)
        return self._sample

    @property
    def n(self) -> int:
        return self.sample.n if self._geometry is None else int(self._geometry.n)

    @property
    def geometry(self) -> Geometry:
        if self._geometry is None:
            self._geometry = Geometry.of_one(self._gram.records(np.array([self.positions], np.int64)).item())
        return self._geometry

    @property
    def conditions(self) -> Conditions:
        return Conditions(self.sample, self.z, self.geometry.delicate > 0)

    def other(self, end: int) -> int:
        return self.y if end == self.x else self.x

    def column(self, position: int) -> Column:
        """A column on the complete rows."""
        return self.sample.column(position)

    def generator(self) -> np.random.Generator:
        return self.sample.generator(self._seed, self.positions)
