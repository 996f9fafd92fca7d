"""Rows that sum up the others. They are known by numbers and layout, since their labels may be any word."""

from collections import Counter
from math import comb

import numpy as np
import pandas as pd

from ci_plugins.errors import DataError
from ci_plugins.table.formats.dialect import USUAL_MARKS
from ci_plugins.table.notation import decimals

_STATISTICS = ("sum", "mean", "SD", "SD", "variance", "count", "median", "minimum", "maximum")
_N_BLENDS = 5  # the first ones. A row of data often equals the others, above all at the end of a sorted table
_LAST_ROWS, _PEERS, _LEAST_PEERS = 10, 200, 20  # the rows that may be summaries, and those that show what is usual
_MOST_COLUMNS, _FIRST_ROWS = 60, 5_000  # which are evidence enough
_RARE = 1e-4  # the chance that a row of data looks as much like a summary
_MARK = 20  # times that chance will do for a row whose label or gaps set it apart
_OR_DATA = "If they are data, pass --skip-footer 0."


def refuse_summaries(file: str, text: pd.DataFrame, columns: list[pd.Series], n_left_out: int) -> None:
    """Try each end for the data, and take the last under which the most rows are statistics of them.

    `columns` hold the numbers among the cells of `text`.
    """
    near, numbers = text.iloc[-_PEERS - _LAST_ROWS :, :_MOST_COLUMNS].to_numpy(), np.array(columns[:_MOST_COLUMNS])
    numbers[np.isinf(numbers)] = np.nan
    values = numbers[is_numeric := np.isfinite(numbers).mean(axis=1) > 0.1]
    is_gap = np.array([[cell in USUAL_MARKS for cell in row] for row in near])
    is_label = ~is_gap & np.isnan(numbers.T[-len(near) :])
    is_known = is_label & np.transpose([pd.Index(cells, object).duplicated() for cells in near.T])
    is_odd = (is_label & ~is_known).any(axis=1) | (is_gap[:, ~is_numeric].any(axis=1) & ~is_known.any(axis=1))
    found: dict[int, str] = {}
    for end in range(-1, max(-_LAST_ROWS - 1, 2 - len(text)), -1) if len(values) else ():
        if not (suspects := [i for i in range(end, 0) if is_odd[i] or not is_known[i].any()]):
            continue
        statistics, peers = np.array([_statistics(above) for above in values[:, :end]]), values[:, :end][:, -_PEERS:]
        odd_share = (is_odd[:end].sum() + 1) / (len(near) + end + 1)  # of rows with a new label, or gaps for labels
        chances = {i: _chances(values[:, i], statistics, peers, odd_share if is_odd[i] else 1) for i in suspects}
        rows = {i: _STATISTICS[chance.argmin()] for i, chance in chances.items() if chance.min() < _RARE}
        if len(rows) > len(found) and 2 * sum(i in rows or is_odd[i] for i in suspects) > -end:
            found, data_end = rows, end
    lines = ", ".join(f"line {text.index[i]} holds the {statistic}" for i, statistic in found.items())
    if n_rows := -data_end if found else _n_set_apart(near, is_label, is_gap, text.index[-len(near) :]):
        sign = f"sum up the others: {lines}" if found else "are set apart by their labels, their gaps or a blank row"
        raise DataError(
            f"The last rows of {file} {sign}. Pass --skip-footer {n_rows + n_left_out} to leave out those from line "
            f"{text.index[-n_rows]}. {_OR_DATA}"
        )


def _n_set_apart(cells: np.ndarray, is_label: np.ndarray, is_gap: np.ndarray, lines: pd.Index) -> int:
    """Last rows with two of three signs that no row above has: a lone label, a gap, and a blank row before them."""
    is_lone = is_label & ~np.transpose([pd.Index(column, object).duplicated(keep=False) for column in cells.T])
    signs = is_lone, is_gap, (lines.to_numpy() - lines[0] > np.arange(len(lines)))[:, None]
    sizes = range(min(_LAST_ROWS, len(lines) - _LEAST_PEERS), 0, -1)
    shown = {n: [(sign[-n:] & ~sign[:-n].any(axis=0)).any(axis=1) for sign in signs] for n in sizes}
    return next((n for n in sizes if np.sum(shown[n], axis=0).min() > 1), 0)


def _statistics(column: np.ndarray) -> list[float]:
    if (n := len(x := np.sort(column[np.abs(column) < 1e100]))) < 3:
        return [np.nan] * len(_STATISTICS)
    return [x.sum(), x.mean(), x.std(), x.std(ddof=1), x.var(ddof=1), n, np.median(x), x[0], x[-1]]


def _chances(row: np.ndarray, statistics: np.ndarray, peers: np.ndarray, label_chance: float) -> np.ndarray:
    """For each statistic that most of a row's numbers equal to their last digit, how often a row of data would."""
    margin = 0.51 * 0.1 ** np.array([decimals(x) for x in np.nan_to_num(row)]) + 1e-9 * np.abs(row)
    chances, n_numbers, is_marked = np.ones(len(_STATISTICS)), np.isfinite(row).sum(), label_chance < 0.1
    for k, statistic in enumerate(statistics.T):
        n_equal = (equal := np.abs(row - statistic) <= margin).sum()
        if 2 * n_equal > n_numbers and (n_equal > 1 or (is_marked and _STATISTICS[k] != "count")):
            # A peer counts by how near it comes. Columns may go together, so whole rows that are equal count too.
            nearness = margin[equal] / np.maximum(np.abs(peers[equal].T - statistic[equal]), margin[equal])
            shares = (np.nansum(nearness, axis=0) + _RARE) / (np.isfinite(nearness).sum(axis=0) + _RARE)
            twins = (nearness == 1).all(axis=1).mean()
            if is_marked or k < _N_BLENDS or n_equal == n_numbers:
                chances[k] = max(shares.prod(), twins) * comb(n_numbers, n_equal) * label_chance
    return chances / _MARK if is_marked else chances


def refuse_totals(file: str, frame: pd.DataFrame) -> None:
    """In any place, sums and subtotals leap above the rows before them or the smaller ones, and add up as those do.

    One sum may be rounded. Several columns must agree, unless the sum is exact and of many different values.
    """
    votes: Counter[tuple] = Counter()
    enough = 2 + frame.shape[1] // 20
    for name, cells in frame.select_dtypes(["integer", "floating"], exclude="timedelta").items():
        sizes, runs = np.abs(cells.to_numpy(float, na_value=0.0)), {}
        rising, first = np.sort(sizes), sizes[:_FIRST_ROWS]  # the sum of more rows stands out by its size
        ordinary = rising[~(np.count_nonzero(sizes) // 3)] if len(sizes) else 0  # under a third of the rows are totals
        for x, highest in ((first, np.maximum.accumulate(first)), (rising, rising)):
            for i in (i for i in np.flatnonzero(x[1:] / 2 > highest[:-1]) + 1 if ordinary < x[i] / 2 < 1e100):
                if (n_distinct := np.count_nonzero(np.unique(x[:i]))) > 2:
                    misfits = np.abs(x[i:][np.minimum.accumulate(x[i:]) > highest[i - 1]].cumsum() / x[:i].sum() - 1)
                    if (is_exact := misfits.min() < 1e-9) or misfits[0] < 1e-3:
                        runs[i, int(misfits.argmin())] = x[i], is_exact and n_distinct >= 20
        votes.update(runs.keys())
        for total in (total for run, (total, is_sure) in runs.items() if is_sure or votes[run] >= enough):
            raise DataError(
                f"Data row {(sizes == total).argmax() + 1:,} of {file} sums up others, with {total:g} in {name!r}. "
                f"Delete the rows of totals, or if they come last, pass --skip-footer with their number. {_OR_DATA}"
            )
