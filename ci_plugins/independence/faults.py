"""Which columns lie behind the queries that have no answer."""

from collections.abc import Hashable, Sequence

import numpy as np

from ci_plugins.errors import listing
from ci_plugins.table import Positions, Table

Faults = dict[int, str]  # from a column's position to a status


def culprits(table: Table, positions: Positions, status: str) -> Faults:
    found: Sequence[int] = [j for j in positions[:2] if table.columns[j].is_constant]
    if status == "determined":
        found = [j for x in positions[:2] for z in positions[2:] if table.recodings[z, x] for j in (x, z)]
    elif status == "too_few_rows":
        found = [j for j in positions if 2 * len(table.columns[j].missing_rows) > table.n_rows]
    return dict.fromkeys(found or positions, status)


def foreseen(table: Table) -> Faults:
    """The columns that later queries will trip on."""
    recoded = np.flatnonzero(table.recodings.any(axis=0) | table.recodings.any(axis=1)).tolist()
    constant = [
        j for j, column in enumerate(table.columns) if column.is_constant and column.name not in table.sampling.names
    ]
    return dict.fromkeys(recoded, "determined") | dict.fromkeys(constant, "constant")


def fault_summary(faults: Faults, names: Sequence[Hashable]) -> str:
    groups = "; ".join(
        f"{status.replace('_', ' ')}: {listing((names[j] for j in sorted(faults) if faults[j] == status), 12)}"
        for status in sorted(set(faults.values()))
    )
    return f"Some queries cannot be tested ({groups}), and so separate nothing. validate_data lists what to mend."
