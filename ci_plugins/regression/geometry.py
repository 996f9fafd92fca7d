"""How X and Y lie once Z is projected out, on a query's complete rows.

Each field is a float for one query, or an array for a batch.
"""

from typing import Any, NamedTuple

import numpy as np

_new = tuple.__new__  # a record is made for every query, and this is thrice as quick as the constructor


class Side(NamedTuple):
    """One end of the pair."""

    rank: Any  # what it adds to Z
    levels: Any  # the levels in these rows; for a number, 2 if it varies and 1 if not
    rarest: Any  # the rows of the rarest level; n for a number
    spread: Any  # the residual sum of squares, over all of a label's indicators
    reached: Any  # the part of that which the other end explains


class Geometry(NamedTuple):
    x: Side
    y: Side
    n: Any
    rank_z: Any  # the intercept included
    explained: Any  # the sum of squared canonical correlations: the partial R² if either is a number
    unexplained: Any  # 1 - explained, without the cancellation
    g_squared: Any  # the likelihood ratio of the two-way table, for two labels and no Z
    recoded: Any  # one column of Z determines X or Y
    delicate: Any  # the Gram matrix lost too many digits, and the rows were used

    @classmethod
    def of_one(cls, record: tuple[Any, ...]) -> Geometry:
        """From a `RECORD` that numpy has turned into a tuple."""
        return _new(cls, (_new(Side, record[0]), _new(Side, record[1]), *record[2:]))

    @classmethod
    def of_batch(cls, records: np.ndarray) -> Geometry:
        x, y = (Side(*(records[end][name] for name in Side._fields)) for end in "xy")
        return cls(x, y, *(records[name] for name in cls._fields[2:]))

    def take(self, chosen: np.ndarray) -> Geometry:
        """Those of a batch where `chosen` is true."""
        if chosen.all():
            return self
        x, y = (Side(*(field[chosen] for field in side)) for side in (self.x, self.y))
        return Geometry(x, y, *(field[chosen] for field in self[2:]))

    def swapped(self) -> Geometry:
        return _new(Geometry, (self.y, self.x, *self[2:]))

    @property
    def has_too_few_rows(self) -> Any:
        spare = self.n - self.rank_z
        is_flat = (self.x.levels < 2) | (self.y.levels < 2)
        return is_flat | (spare <= self.x.rank) | (spare <= self.y.rank) | (spare < 2)

    @property
    def is_determined(self) -> Any:
        return (self.recoded > 0) | (self.x.rank == 0) | (self.y.rank == 0)


_SIDE = np.dtype([(name, float) for name in Side._fields])
RECORD = np.dtype([(name, _SIDE if name in ("x", "y") else float) for name in Geometry._fields])
