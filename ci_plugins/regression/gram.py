"""Least squares for any query, from sub-blocks of one Gram matrix, at a cost free of the rows."""

from functools import cached_property

import numpy as np

from ci_plugins.numerics.projector import Projector
from ci_plugins.regression.features import Features, design_matrix, response_rows
from ci_plugins.regression.geometry import RECORD, Geometry, Side
from ci_plugins.regression.gram_blocks import NOTHING, fill_geometries
from ci_plugins.table import Column, Sample, Table

_CELLS_PER_CHUNK = 1 << 21


class Gram:
    """The products of all columns, with an indicator for every level and zero for a missing cell."""

    def __init__(self, table: Table) -> None:
        self.table = table

    @cached_property
    def _arrays(self) -> tuple[np.ndarray, ...]:
        if "gram" not in self.table.derived:
            self.table.derived["gram"] = self._built()
        return self.table.derived["gram"]

    def _built(self) -> tuple[np.ndarray, ...]:
        table, columns, order = self.table, self.table.columns, self.table.content_order
        n_levels = np.array([len(column.levels) for column in columns])
        widths = np.maximum(n_levels, 1)[order]
        starts = np.empty(len(columns), np.int64)
        starts[order] = 1 + np.cumsum(widths) - widths
        gaps = [column.missing_rows for column in columns]
        gap_starts = np.cumsum([0, *map(len, gaps)])
        # The kernel reads single cells only to take incomplete rows out again.
        cells = np.array([column.encoded for column in columns]).T.copy() if gap_starts[-1] else np.empty((0, 0))
        products = _products([columns[j] for j in order])
        return products, starts, n_levels, cells, np.concatenate(gaps), gap_starts, table.recodings

    def records(self, queries: np.ndarray) -> np.ndarray:
        """A `Geometry` record for each row (x, y, *z) of `queries`."""
        records = np.empty(len(queries), RECORD)
        if fill_geometries(queries, *self._arrays, records):
            for i in np.flatnonzero(records["delicate"]):
                records[i] = self._from_rows(queries[i].tolist(), Geometry.of_one(records[i].item()))
        return records

    def _from_rows(self, query: list[int], rough: Geometry) -> Geometry:
        sample = Sample(self.table, query)
        x, y, *z = sample.columns(query)
        on_z = Projector.of(design_matrix(z, sample.n))
        basis_x, basis_y = (on_z.added_by(response_rows(column)) for column in (x, y))
        smaller, larger = sorted((basis_x, basis_y), key=len)
        overlap = smaller @ larger.T
        return rough._replace(
            x=_exact_side(rough.x, x, len(basis_x)),
            y=_exact_side(rough.y, y, len(basis_y)),
            rank_z=on_z.rank,
            explained=np.sum(overlap**2),
            unexplained=max(np.sum((smaller - overlap @ larger) ** 2), NOTHING),
        )


def _exact_side(rough: Side, column: Column, rank: int) -> Side:
    """The spread is unknown in the table's own scale, so no bound may rest on it."""
    levels = rough.levels if column.is_label else 1 if column.is_constant else 2
    return rough._replace(rank=rank, levels=levels, spread=np.inf, reached=0.0)


def _products(columns: list[Column]) -> np.ndarray:
    features, n_rows = Features.of(columns, first_level=0), len(columns[0])
    width = 1 + len(features.owner)
    products, size = np.zeros((width, width)), max(_CELLS_PER_CHUNK // width, 1024)
    for begin in range(0, n_rows, size):
        chunk = features([column.encoded[begin : begin + size] for column in columns], min(size, n_rows - begin))
        chunk[np.isnan(chunk)] = 0.0
        products += chunk @ chunk.T
    return products
