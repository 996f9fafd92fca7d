"""Signs that the rows are not a simple random sample: a group's identifier, a weight, or an order in time."""

import re
from collections.abc import Iterator

import numpy as np
from scipy.special import fdtrc

from ci_plugins.errors import listing
from ci_plugins.table.column import Column, Kind, are_numbers
from ci_plugins.table.table import Table

_LEAST_GROUPS = 15
_LEAST_BETWEEN, _MOST_PVALUE = 0.05, 1e-8
_MOST_COLUMNS, _MOST_ROWS, _LEAST_ROWS = 50, 5000, 50  # that are looked at
_SURE_WEIGHT = re.compile(
    r".*(wgt|wght|[_. ]ipw).*|ipw|wt(mec|int|fin|ss|fa).*|"
    r"(p|per|hh|f|fin|final|s|svy|samp.*|survey|design|pop)[_. ]?(wt|weights?)"
)
_PERHAPS_WEIGHT = re.compile(r"wts?|weights?")
_GROUP = re.compile(
    r"(^|[_. ])id$|^(school|site|cent(er|re)|clinic|hospital|patient|subject|household|district|group|cluster|psu)"
    r"[_. ]?(id|code|no)?$"
)
_LARGEST_GROUP = 0.3  # of the rows
_LEAST_SERIAL = 0.3  # about the correlation of neighbours


def signs(table: Table) -> Iterator[tuple[str, tuple[int, ...], str]]:
    """Each as a kind of finding, its columns and its message."""
    varying = [j for j, column in enumerate(table.columns) if not column.is_constant]
    scales = [j for j in varying if table.columns[j].kind is not Kind.CATEGORICAL]
    scales = sorted(scales, key=lambda j: str(table.names[j]))[:_MOST_COLUMNS]
    for j in varying:
        column = table.columns[j]
        if table.sampling.sample_weight is None and _is_weight(column):
            remedy = f"pass sample_weight={column.name!r} (command line: --sample-weight)"
            yield "weight", (j,), f"Column {column.name!r} looks like a sampling weight. If it is, {remedy}."
        elif table.sampling.cluster is None and _is_group(column, [table.columns[k] for k in scales if k != j]):
            remedy = f"pass cluster={column.name!r} (command line: --cluster), or p-values may be far too small"
            yield (
                "group",
                (j,),
                f"Column {column.name!r} looks like a group's identifier. If rows came in groups, {remedy}.",
            )
    if table.sampling.cluster is None and (serial := _serial(table, scales)):
        yield (
            "serial",
            tuple(serial),
            f"Rows follow their neighbours in {listing((table.names[j] for j in serial), 3)}, as in a time series, so "
            "p-values may be far too small. Pass blocks of time, such as months, as cluster=, or use tigramite.",
        )


def _is_weight(column: Column) -> bool:
    if column.is_label and not are_numbers(column.levels) or len(column.missing_rows):
        return False
    name, values = str(column.name).casefold(), column.numbers()
    if values.min() < 0 or values.max() > 1e100:
        return False
    has_mean_one = abs(values.mean() - 1) < 1e-5 and values.min() > 0
    is_uneven = values.std() > 0.5 * values.mean() or abs(values.mean() - 1) < 0.1
    is_uneven = is_uneven and bool(np.any(values.round(1) != values))  # unlike the weights of bodies
    return bool(has_mean_one or _SURE_WEIGHT.fullmatch(name) or (_PERHAPS_WEIGHT.fullmatch(name) and is_uneven))


def _is_group(column: Column, others: list[Column]) -> bool:
    """Its values repeat, and other columns' means jump about from one to the next, as they do not along an amount."""
    if not column.is_label and not (np.all(column.present[:50] % 1 == 0) and np.all(column.present % 1 == 0)):
        return False
    if not _LEAST_GROUPS <= column.n_distinct <= len(column.present) / 1.8:
        return False
    if column.level_counts.max() > _LARGEST_GROUP * len(column.present):
        return False
    places = np.unique(column.values, return_inverse=True)[1]
    needed = 0 if _GROUP.search(str(column.name).casefold()) else max(len(others) / 3, 1)
    return sum(_jumps(column, places, other) for other in others) >= needed


def _jumps(column: Column, places: np.ndarray, other: Column) -> bool:
    is_present = ~np.isnan(column.values) & ~np.isnan(other.values)
    groups, values = places[is_present], np.clip(other.encoded[is_present], -4, 4)
    sizes = np.bincount(groups)
    n_groups, means = np.count_nonzero(sizes), np.bincount(groups, values) / np.maximum(sizes, 1)
    if n_groups < _LEAST_GROUPS or len(values) < n_groups + _LEAST_GROUPS:
        return False
    noise = float(np.sum((values - means[groups]) ** 2)) / (len(values) - n_groups) + 1e-100
    means, sizes = means[sizes > 0], sizes[sizes > 0]
    precisions = 1 / (1 / sizes[1:] + 1 / sizes[:-1])
    jumps = float(np.mean(precisions * np.diff(means) ** 2))  # like a mean square between groups, free of any trend
    between = float(sizes @ (means - values.mean()) ** 2) / (n_groups - 1)
    is_rough = jumps > between / 4 and (jumps - noise) / (2 * precisions.mean()) > _LEAST_BETWEEN * values.var()
    return bool(is_rough and fdtrc(2 * n_groups / 3, len(values) - n_groups, jumps / noise) < _MOST_PVALUE)


def _serial(table: Table, positions: list[int]) -> list[int]:
    """Rows two apart differ more than neighbours do. Sorting gives independent rows a trend, but not that."""
    if table.n_rows < _LEAST_ROWS:
        return []
    cells = {j: np.nan_to_num(table.columns[j].encoded[:_MOST_ROWS]) for j in positions}
    found, bar = [], max(_LEAST_SERIAL, 9 / np.sqrt(min(table.n_rows, _MOST_ROWS)))
    for j, values in cells.items():
        near, far = (np.abs(values[lag:] - values[:-lag]) for lag in (1, 2))
        steps = np.sign(np.diff(values))[near > 0]
        # A column that the rows were sorted by, or a function of one, seldom changes or seldom turns.
        wanders = len(steps) > 0.3 * len(near) and np.mean(steps[1:] != steps[:-1]) > 0.15
        is_serial = wanders and (far.mean() / near.mean()) ** 2 - 1 > bar
        if is_serial and abs(np.corrcoef(np.argsort(values), np.arange(len(values)))[0, 1]) < 0.98:
            found.append(j)
    return found
