"""What a user should know about a table before testing it."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from ci_plugins.errors import DataError, listing
from ci_plugins.table.column import Column
from ci_plugins.table.kinds import typed_column
from ci_plugins.table.names import Key, Names
from ci_plugins.table.near_copies import near_copies
from ci_plugins.table.sample import Sample
from ci_plugins.table.sampling import Sampling
from ci_plugins.table.sampling_signs import signs
from ci_plugins.table.spellings import respellings
from ci_plugins.table.table import Table, Types, as_frame, declared_kinds, role_names

RARE_LEVEL_ROWS = 5
_NEARLY_EMPTY_SHARE = 0.05
_NEARLY_EMPTY_ROWS = 10
MISSING_MARKS = ("?", "*", "-", ".", "", "na", "n/a", "nan", "null", "#n/a")
KINDS = (  # those that can make a result wrong come first
    *("error", "group", "weight", "serial", "seldom_seen", "missing_mark", "spelling"),
    *("duplicate", "determined", "derived", "folded", "constant", "nearly_empty", "missing", "rare_levels"),
)


@dataclass(frozen=True)
class Finding:
    """One remark on a table.

    `kind` is one of `KINDS`.
    """

    kind: str
    columns: tuple[Hashable, ...]
    message: str

    def __repr__(self) -> str:
        return self.message


def diagnose(data: Any, types: Types = None, cluster: Key = None, sample_weight: Key = None) -> list[Finding]:
    """List every finding at once, including the columns that a test would refuse."""
    frame = as_frame(data)
    names = Names(frame.columns)
    kinds = declared_kinds(names, types)
    roles = role_names(names, cluster, sample_weight)
    columns, errors = [], []
    for j, (name, cells) in enumerate(frame.items()):
        try:
            if name in roles:
                Sampling.of(frame[[name]], *roles)
            else:
                columns.append(typed_column(name, cells, kinds.get(j)))
        except DataError as error:
            errors.append(Finding("error", (name,), str(error)))
    return errors + (findings(Table(columns, sampling=Sampling(*roles))) if columns else [])


def findings(table: Table, further: Iterable[Finding] = ()) -> list[Finding]:
    """What matters most comes first."""
    found = [*further]
    found += [Finding(kind, tuple(table.names[j] for j in own), message) for kind, own, message in signs(table)]
    if gappy := sorted((table.columns[j] for j in table.incomplete), key=lambda own: (len(own.present), str(own.name))):
        shares = [f"{own.name!r} ({len(own.missing_rows):,})" for own in gappy]
        listed = ", ".join(shares[:5]) + (f" and {len(shares) - 5} more" if len(shares) > 5 else "")
        n_incomplete = table.n_rows - Sample(table, table.incomplete).n
        message = f"Cells are missing in {n_incomplete:,} of {table.n_rows:,} rows: {listed}."
        found.append(Finding("missing", tuple(own.name for own in gappy), message))
    for label in dict.fromkeys(table.indicators.values()):
        names = tuple(name for name, own in table.indicators.items() if own == label)
        message = f"The indicators {listing(names)} are folded into one label, {label!r}. Declare one to keep them."
        found.append(Finding("folded", names, message))
    found += [
        Finding(kind, (column.name,), f"Column {column.name!r} {remark}")
        for column in table.columns
        if column.name not in table.sampling.names
        for kind, remark in _remarks(column)
    ]
    for z, x in np.argwhere(table.recodings):
        pair = (table.names[z], table.names[x])
        if not table.recodings[x, z]:
            message = f"Column {pair[0]!r} determines {pair[1]!r}. Consider dropping one."
            found.append(Finding("determined", pair, message))
        elif z < x:
            message = f"Columns {pair[0]!r} and {pair[1]!r} are duplicates, up to units or coding. Drop one."
            found.append(Finding("duplicate", pair, message))
    for group in near_copies(table):
        names = tuple(table.names[j] for j in group)
        how = "are near copies" if len(names) == 2 else "determine one another, or nearly"
        message = f"Columns {listing(names)} {how}, so the data may not tell whose an edge is."
        found.append(Finding("derived", names, message))
    return sorted(found, key=lambda finding: KINDS.index(finding.kind))


def _remarks(column: Column) -> Iterator[tuple[str, str]]:
    n_present, gaps = len(column.present), len(column.missing_rows)
    if column.is_constant:
        yield "constant", f"is {'constant' if n_present else 'empty'}, so it gets no edge."
        return
    if n_present < gaps and n_present < max(_NEARLY_EMPTY_SHARE * len(column), _NEARLY_EMPTY_ROWS):
        yield (
            "nearly_empty",
            f"is nearly empty: {n_present} of {len(column):,} rows have a value. Consider dropping it.",
        )
    if not column.is_label:
        return
    if rare := [level for level, n in zip(column.levels, column.level_counts) if 0 < n < RARE_LEVEL_ROWS]:
        yield "rare_levels", f"has rare levels, under {RARE_LEVEL_ROWS} rows: {listing(rare)}. Merging adds power."
    if marks := [level for level in column.levels if str(level).strip().casefold() in MISSING_MARKS]:
        yield "missing_mark", f"has the level {marks[0]!r}. If that means missing, replace it with NaN."
    if usual := respellings(column.levels):
        respelt = dict.fromkeys(level for pair in usual.items() for level in reversed(pair))
        yield "spelling", f"has the levels {listing(respelt)}, which differ only in how they are typed."
