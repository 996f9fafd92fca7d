"""Read tiers: groups of columns in order, by name or by number, or else a rank for each column."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from ci_plugins.errors import OptionError
from ci_plugins.graphs.stated import Names, Tiers

_FORMS = "Give every column a rank, as in {'age': 0, 'bp': 1}, or every tier a list, as in {'first': ['age']}."


def read_tiers(names: Names, tiers: Tiers) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each column's tier or NaN, and the tiers' names if they have any."""
    titles: list[Any] = []
    if isinstance(tiers, Mapping) and any(_rank(names, value) is not None for value in tiers.values()):
        entries = _ranked(names, tiers)
    elif isinstance(tiers, Mapping):
        titles = _in_order(list(tiers))
        entries = [(tiers[title], number) for number, title in enumerate(titles)]
    elif tiers is None or isinstance(tiers, list | tuple | np.ndarray):
        entries = [(members, number) for number, members in enumerate(() if tiers is None else tiers)]
    else:
        raise OptionError(f"tiers must be a list or a dict of lists of columns, earliest first, not {tiers!r}.")
    numbers = names.by_position(entries, "is in two tiers. Keep it in one.")
    return np.array([numbers.get(j, np.nan) for j in range(len(names.names))], dtype=float), tuple(map(str, titles))


def _in_order(titles: list[Any]) -> list[Any]:
    """Numbers go by size, and any other names as they were written."""
    numbers = {title: number for title in titles if (number := _number(title)) is not None}
    return sorted(titles, key=numbers.__getitem__) if len(numbers) == len(titles) else titles


def _ranked(names: Names, tiers: Mapping[Any, Any]) -> list[tuple[Any, int]]:
    """Each column with the number of its tier, from its rank."""
    if all(isinstance(key, Real) for key in tiers):
        raise OptionError(
            "tiers maps numbers to numbers, and either could be the columns. Give each tier a list of its columns, "
            "as in [[0, 2], [1]]."
        )
    ranks = {}
    for key, value in tiers.items():
        if (rank := _rank(names, value)) is None:
            raise OptionError(f"tiers holds ranks, but gives {key!r} {value!r}, which is none. {_FORMS}")
        try:
            names.positions(key)
        except OptionError as error:
            raise OptionError(f"tiers gives {key!r} the rank {rank:g}. {error} {_FORMS}") from None
        ranks[key] = rank
    numbers = {rank: number for number, rank in enumerate(sorted(set(ranks.values())))}
    return [(key, numbers[rank]) for key, rank in ranks.items()]


def _rank(names: Names, value: Any) -> float | None:
    """A bare number, or a text that spells one and names no column. The command line puts that text in a list."""
    if isinstance(value, list) and len(value) == 1 and isinstance(value[0], str):
        value = value[0]
    return None if isinstance(value, str) and value in names.names else _number(value)


def _number(value: Any) -> float | None:
    try:
        number = float(value) if isinstance(value, Real | str | np.bool_) else math.nan
    except ValueError:
        return None
    return number if math.isfinite(number) else None
