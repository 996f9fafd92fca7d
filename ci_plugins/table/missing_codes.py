"""Numbers such as -999, or a column's mean, that stand for a missing cell."""

from collections.abc import Hashable

import numpy as np

from ci_plugins.errors import DataError, listing
from ci_plugins.table.notation import decimals

# What surveys, instruments and statistics packages write for refused, unknown and not applicable.
_NINES = [10**length - 1 for length in range(2, 11)]
_ALL_NINES = [*_NINES, *(float(f"{nines}.{decimals}") for nines in _NINES[:4] for decimals in (9, 99))]
_UNSIGNED = [*_ALL_NINES, *(nines - k for nines in _NINES for k in (1, 2, 3, 4, nines // 9, nines // 9 * 2))]
_CODES = {*_UNSIGNED, *(-code for code in _UNSIGNED), -7, -8, -9, -(2**15), 2**15 - 1, -(2**31), 2**31 - 1}
_AS_STORED = {float(np.float32(code)): code for code in _CODES if abs(code) < 1e6} | {code: code for code in _CODES}
_LEAST_ORDINARY_ROWS = 10
_GLANCE = 256  # rows; a code that fills one row in a hundred nearly always shows in them
# How many times their range a code lies beyond the other values. Where those have a long tail, a nearer
# one may be a true value that was capped, like an income of 99,999.
_FAR, _FAR_PAST_A_LONG_TAIL = 3.0, 30.0
_LONG_TAIL = 5.0  # the range, over that of the middle 80%
_LEAST_FILLED_ROWS, _LEAST_FILLED_SHARE = 5, 0.02
_LEAST_STEPS = 5  # of a value's last digit in a standard deviation, for it to be no coincidence that it is the mean
_SPIKE = 4  # how many times as common as any other value one must be, to stand out


def refuse_missing_codes(name: Hashable, numbers: np.ndarray, accepted: np.ndarray | tuple[()] = ()) -> None:
    """Refuse a usual code that lies far from the other values, or is negative where none of them is.

    `accepted` holds the column's values in other rows, which have passed.
    """
    glance = [numbers.min(), numbers.max(), *numbers[:: len(numbers) // _GLANCE + 1].tolist()] if len(numbers) else []
    if _AS_STORED.keys().isdisjoint(glance):
        return
    values, counts = np.unique(np.append(numbers, accepted), return_counts=True)
    is_usual = np.array([value in _AS_STORED for value in values.tolist()])
    others = values[~is_usual].repeat(counts[~is_usual])
    found = {
        _AS_STORED[value]: count
        for value, count in zip(values[is_usual].tolist(), counts[is_usual].tolist())
        if _stands_apart(_AS_STORED[value], count, others)
    }
    if found:
        codes = ",".join(map(str, found))
        raise DataError(
            f"Column {name!r} holds {listing(found)} ({sum(found.values())} rows), far from its other values. If that "
            f"is a code for missing, replace it with NaN (command line: --missing '{name}={codes}'). "
            "If it is a true value, declare the column 'continuous'."
        )


def refuse_filled_cells(name: Hashable, numbers: np.ndarray) -> None:
    """Refuse a value that many rows share, if it is the mean or the median of the others.

    Such rows say nothing of the column, so dependence passes through it in them, as if there were an edge past it.
    """
    glance = numbers[:: len(numbers) // (8 * _GLANCE) + 1]
    if np.unique_counts(glance).counts.max(initial=0) < _LEAST_FILLED_ROWS or np.abs(numbers).max() > 1e100:
        return
    values, counts = np.unique(numbers, return_counts=True)
    for j in sorted({int(counts.argmax()), int(np.abs(values - numbers.mean()).argmin())}):
        if 0 < j < len(values) - 1 and counts[j] >= max(_LEAST_FILLED_ROWS, _LEAST_FILLED_SHARE * len(numbers)):
            value = float(values[j])
            if centre := _filling(value, counts[j], numbers[numbers != value]):
                raise DataError(
                    f"Column {name!r} holds {value:g} in {counts[j]:,} rows, the {centre} of its other values. "
                    "If missing cells were filled with it, they would give false edges: replace it with NaN (command "
                    f"line: --missing '{name}={value!r}'). If it is a true value, declare the column 'continuous'."
                )


def _filling(value: float, count: int, others: np.ndarray) -> str | None:
    """What statistic of the `others` the value is, if that can be no coincidence."""
    if len(others) < _LEAST_ORDINARY_ROWS:
        return None
    distinct, other_counts = np.unique_counts(others)
    below, above = distinct[distinct < value][-1], distinct[distinct > value][0]
    stands_out = count >= _SPIKE * other_counts.max()
    gap, spread = abs(value - others.mean()), others.std()
    is_midway = abs(others.min() + others.max() - 2 * value) < 1e-6 * spread  # as in a balanced design
    is_a_step = abs(below + above - 2 * value) < 1e-6 * spread  # of a scale, such as the mean of seven ratings
    if gap < 1e-6 * spread and not is_midway and (stands_out or (decimals(value) > 6 and not is_a_step)):
        return "mean"
    unit = 0.1 ** decimals(value)
    if value % 1 and not (others % 1).any() and not is_midway and gap <= unit / 2:  # as 3.27 among ratings
        return "mean"
    # True values heap on round numbers, such as no change or 40 hours, and on one of a few, such as 12 school years.
    if not stands_out or value % 5 == 0 or spread < _LEAST_STEPS * unit or len(other_counts) < _LEAST_ORDINARY_ROWS:
        return None
    if gap <= unit / 2:
        return "mean"
    # Fine values that recur belong to groups, such as a state's income, and the largest group may well be a middle one.
    if np.median(other_counts) > 2 and len(distinct) * 0.1 ** min(decimals(below), decimals(above)) < spread:
        return None
    if decimals(value) > 2 and gap <= 3 * spread / np.sqrt(len(others)):  # rows may have been left out since
        return "mean"
    n_ties = (others == others[np.abs(others - value).argmin()]).sum()  # about as many true values may equal it
    return "median" if abs(np.sign(others - value).sum()) <= n_ties else None


def _stands_apart(code: float, count: int, others: np.ndarray) -> bool:
    """`others` is sorted."""
    if len(others) < _LEAST_ORDINARY_ROWS or (count == 1 and abs(code) not in _ALL_NINES):  # a lone 88 may be true
        return False
    n_strays = min(count // 10, len(others) // 100)  # a few mistyped cells must not hide many codes
    low, high = others[n_strays], others[-1 - n_strays]
    if low == high:
        return False
    middle = others[-1 - len(others) // 10] - others[len(others) // 10]
    far = _FAR if high - low < _LONG_TAIL * middle else _FAR_PAST_A_LONG_TAIL
    return bool(code < 0 <= low or max(low - code, code - high) > far * (high - low))
