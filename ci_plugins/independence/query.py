"""One canonical query, as a test's hook receives it."""

from functools import cached_property
from typing import Any

import numpy as np

from ci_plugins.models.gram import Geometry
from ci_plugins.models.residuals import content_generator
from ci_plugins.table import Column, Table


class Query:
    """Is column `x` independent of `y` given `z`? The pair and the set are in content order."""

    def __init__(self, table: Table, positions: tuple[int, ...], geometry: Geometry, seed: int) -> None:
        self.table = table
        self.positions = positions
        self.x, self.y, self.z = positions[0], positions[1], positions[2:]
        self.geometry = geometry
        self.n = int(geometry.n)
        self.seed = seed

    @cached_property
    def gaps(self) -> tuple[int, ...]:
        return () if self.n == self.table.n_rows else self.table.gaps(self.positions)

    @cached_property
    def rows(self) -> np.ndarray | None:
        """The complete rows, or None if all are."""
        return self.table.complete_rows(self.gaps)

    def column(self, position: int) -> Column:
        """A column on the complete rows."""
        return self.table.columns[position].take(self.rows)

    def generator(self) -> np.random.Generator:
        return content_generator(self.seed, *(self.table.columns[j] for j in self.positions))


def too_few_rows(shape: Geometry) -> Any:
    spare = shape.n - shape.rank_z
    return (shape.levels_x < 2) | (shape.levels_y < 2) | (spare <= shape.rank_x) | (spare <= shape.rank_y) | (spare < 2)


def determined(shape: Geometry) -> Any:
    return (shape.recoded > 0) | (shape.rank_x == 0) | (shape.rank_y == 0)
