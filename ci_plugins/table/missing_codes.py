"""Numbers such as -999 that stand for a missing cell."""

from collections.abc import Hashable

import numpy as np

from ci_plugins.errors import DataError, listing

# What surveys and statistics packages write for refused, unknown and not applicable: 99, 998, 7777 and the like.
_UNSIGNED = {
    int(digits)
    for length in range(2, 11)
    for digits in ("7" * length, "8" * length, *("9" * (length - 1) + last for last in "56789"))
}
_CODES = np.array(sorted({*_UNSIGNED, *(-code for code in _UNSIGNED), -7, -8, -9, -999.9, -99.9, -99.99, 999.9}))
_CODE_SET = frozenset(_CODES.tolist())
_ALL_NINES = [10**length - 1 for length in range(2, 11)]
_LEAST_ORDINARY_ROWS = 10
# Beyond the other values by this many times their range. A value that is only capped, like an income
# of 99,999 among others of up to 40,000, is nearer.
_FAR = 3.0


def refuse_missing_codes(name: Hashable, numbers: np.ndarray, accepted: np.ndarray | tuple[()] = ()) -> None:
    """Refuse a usual code that lies far from all other values, or is negative where none of them is.

    `accepted` holds the column's values in other rows, which have passed.
    """
    if not len(numbers) or _CODE_SET.isdisjoint([numbers.min(), numbers.max()]):
        return
    numbers = np.append(numbers, accepted)
    is_usual = np.isin(numbers, _CODES)
    others = numbers[~is_usual]
    if len(others) < _LEAST_ORDINARY_ROWS or (low := others.min()) == (high := others.max()):
        return
    values, counts = np.unique(numbers[is_usual], return_counts=True)
    gap = np.maximum(low - values, values - high)
    is_apart = (gap > _FAR * (high - low)) | ((values < 0) & (low >= 0))
    is_code = is_apart & ((counts > 1) | np.isin(np.abs(values), _ALL_NINES))  # a lone 88 may be a true outlier
    if is_code.any():
        codes = [int(code) if code.is_integer() else code for code in values[is_code].tolist()]
        raise DataError(
            f"Column {name!r} holds {listing(codes)} ({counts[is_code].sum()} rows), while its other values go from "
            f"{low:g} to {high:g}. If that is a code for missing, replace it with NaN (command line: "
            f"{' '.join(f'--missing={code}' for code in codes)}). If it is a true value, declare the column "
            "'continuous'."
        )
