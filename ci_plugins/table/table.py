"""A table of typed columns."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ci_plugins.errors import DataError, OptionError, listing
from ci_plugins.table.column import Column, Kind, sorted_levels
from ci_plugins.table.frames import as_frame
from ci_plugins.table.kinds import parse_kind, typed_column, typed_columns
from ci_plugins.table.missing_codes import refuse_missing_codes
from ci_plugins.table.names import Key, Names
from ci_plugins.table.recodings import find_recodings
from ci_plugins.table.sampling import Sampling

Types = Sequence[str | None] | Mapping[Any, str] | None

MOST_DESIGN_COLUMNS = 10_000


class Table(Names):
    """Typed columns of one length. `declared` holds the positions of those whose type the user gave.

    `indicators` gives, for each indicator that was folded into a label, that label's name.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        declared: Collection[int] = (),
        indicators: Mapping[Hashable, Hashable] | None = None,
        sampling: Sampling | None = None,
    ) -> None:
        super().__init__(column.name for column in columns)
        self.indicators = dict(indicators or {})
        self.columns = tuple(columns)
        self.declared = declared
        self.sampling = sampling or Sampling()
        self.n_rows = len(columns[0])
        self.derived: dict[str, Any] = {}  # from the cells alone, and so shared with a copy that is `sampled` otherwise

    @classmethod
    def of(cls, data: Any, types: Types = None, cluster: Key = None, sample_weight: Key = None) -> Table:
        """The columns of clusters and weights keep their places, as constants."""
        if isinstance(data, Table):
            return data
        frame = as_frame(data)
        if 0 in frame.shape:
            raise DataError(f"The table is empty: it has {frame.shape[0]} rows and {frame.shape[1]} columns.")
        _check_width(frame.shape[1])
        names = Names(frame.columns)
        roles = role_names(names, cluster, sample_weight)
        sampling = Sampling.of(frame, *roles)
        kinds = {j: kind for j, kind in declared_kinds(names, types).items() if names.names[j] not in sampling.names}
        frame = _blanked(frame, sampling)
        columns = typed_columns(frame, kinds)
        _check_width(sum(len(column.levels) or 1 for column in columns))
        return cls(columns, set(kinds), sampling=sampling)

    def position(self, key: Key) -> int:
        if isinstance(key, str) and key in self.sampling.names and key not in self.names:
            raise OptionError(
                f"Column {key!r} holds the clusters or the weights, and so is no node. Leave it out here."
            )
        return super().position(key)

    def __len__(self) -> int:
        return len(self.columns)

    def __getitem__(self, key: Key) -> Column:
        return self.columns[self.position(key)]

    @property
    def types(self) -> dict[Hashable, str]:
        return {column.name: column.kind.value for column in self.columns}

    @cached_property
    def content_order(self) -> list[int]:
        """Positions in an order that moving columns about does not change. Ties are broken in it."""
        return sorted(range(len(self)), key=lambda j: (self.columns[j].fingerprint, str(self.names[j])))

    @cached_property
    def essence_order(self) -> list[int]:
        """The same, in an order that sorting the rows does not change either."""
        return sorted(range(len(self)), key=lambda j: (self.columns[j].essence, str(self.names[j])))

    @cached_property
    def incomplete(self) -> frozenset[int]:
        """The positions of the columns that have missing cells."""
        return frozenset(j for j, column in enumerate(self.columns) if len(column.missing_rows))

    @cached_property
    def recodings(self) -> np.ndarray:
        """Entry [z, x] says that column x is a copy, a conversion or a grouping of column z."""
        return find_recodings(self.columns)

    def coded_alike(self, data: Any, role: str) -> Table:
        """Other rows under this table's columns and codes. A column that they lack is all missing.

        Levels that only they have come after this table's own.
        """
        if isinstance(data, Table):
            return data
        frame = as_frame(data, role)
        if isinstance(data, np.ndarray) or self.names == tuple(range(len(self))):
            if frame.shape[1] != len(self):
                raise DataError(
                    f"{role} has {frame.shape[1]} columns, and the table has {len(self)}. Without names the two "
                    "must be equally wide, with NaN in the columns that it lacks."
                )
            frame = frame.set_axis(pd.Index(self.names, tupleize_cols=False), axis=1)
        respelt = {str(name).strip().casefold(): name for name in frame.columns if name not in self.names}
        for name in self.names:
            if name not in frame.columns and (other := respelt.get(str(name).strip().casefold())) is not None:
                raise DataError(f"{role} has the column {other!r} where the table has {name!r}. Spell them alike.")
        absent = pd.Series(np.full(len(frame), np.nan))
        sampling = Sampling.of(frame, self.sampling.cluster, self.sampling.sample_weight)
        frame = _blanked(frame, sampling)
        other = Table(
            [_coded_like(column, frame.get(column.name, absent)) for column in self.columns], sampling=sampling
        )
        if not any(len(column.present) for column in other.columns):
            raise DataError(f"{role} has no shared column with the table, whose columns are {listing(self.names)}.")
        for j, column in enumerate(other.columns):
            if not column.is_label and j not in self.declared:
                refuse_missing_codes(column.name, column.present, self.columns[j].present)
        return other

    def stacked(self, other: Table) -> Table:
        """This table's rows, and then those of one that is coded alike."""
        pairs = zip(self.columns, other.columns)
        columns = [replace(lower, values=np.concatenate([upper.values, lower.values])) for upper, lower in pairs]
        return Table(columns, sampling=self.sampling.stacked(self.n_rows, other.sampling, other.n_rows))

    def take(self, rows: np.ndarray | None) -> Table:
        if rows is None:
            return self
        return Table([column.take(rows) for column in self.columns], sampling=self.sampling.take(rows))

    def sampled(self, sampling: Sampling) -> Table:
        """The same cells, drawn in another way."""
        table = copy(self)
        table.sampling = sampling
        return table

    def of_nodes(self) -> Table:
        """Without the columns of clusters and weights."""
        if not self.sampling.names:
            return self
        kept = [j for j, name in enumerate(self.names) if name not in self.sampling.names]
        if not kept:
            raise DataError("The table has no column but those of its clusters and weights.")
        declared = {place for place, j in enumerate(kept) if j in self.declared}
        table = Table([self.columns[j] for j in kept], declared, self.indicators, self.sampling)
        table.answer_like(self, {})
        return table


def role_names(names: Names, cluster: Key, sample_weight: Key) -> tuple[Hashable, Hashable]:
    for option, key in (("cluster", cluster), ("sample_weight", sample_weight)):
        if isinstance(key, list | np.ndarray | pd.Series | pd.Index):
            raise OptionError(f"{option} names one column of the table. Add these values as a column, and name that.")
    first, second = (None if key is None else names.names[names.position(key)] for key in (cluster, sample_weight))
    if first is not None and first == second:
        raise OptionError(f"Column {first!r} is both the cluster and the weight. Name two columns.")
    return first, second


def _blanked(frame: pd.DataFrame, sampling: Sampling) -> pd.DataFrame:
    frame = frame.copy(deep=False) if sampling.names else frame
    for name in sampling.names:
        frame[name] = 0.0
    return frame


def declared_kinds(names: Names, types: Any) -> dict[int, Kind]:
    if types is None:
        return {}
    if isinstance(types, str) or not hasattr(types, "__len__"):
        raise OptionError(f"types must be a list with one type for each column, or a dict, not {types!r}.")
    if not hasattr(types, "items"):
        if len(types) != len(names.names):
            raise OptionError(
                f"types lists {len(types)} types for {len(names.names)} columns. Give one for each column, "
                "or a dict for some. causal-learn's cdnod appends the domain as a last column: declare that "
                "'categorical', or 'continuous' if it is a time."
            )
        by_position = dict(enumerate(types))
    else:
        by_position = names.by_position(types.items(), "is given two types. Declare it by its own name.")
    return {j: parse_kind(names.names[j], kind) for j, kind in by_position.items() if kind is not None}


def _coded_like(model: Column, cells: pd.Series) -> Column:
    if not model.is_label:
        return typed_column(model.name, cells, model.kind)
    own = typed_column(model.name, cells, Kind.CATEGORICAL)
    code = {level: code for code, level in enumerate(dict.fromkeys(model.levels + own.levels))}
    values = np.array([*(code[level] for level in own.levels), np.nan], dtype=float)[own.codes]
    if len(code) == len(model.levels):
        return replace(model, values=values)
    return Column(model.name, Kind.CATEGORICAL, values, tuple(code), sorted_levels(list(code)))


def _check_width(width: int) -> None:
    if width > MOST_DESIGN_COLUMNS:
        raise DataError(
            f"The table has {width:,} columns, counting each level of a label as one, and the limit is "
            f"{MOST_DESIGN_COLUMNS:,}. Select the columns that matter first."
        )
