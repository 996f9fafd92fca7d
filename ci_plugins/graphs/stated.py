"""Read the pairs, roots and sinks that a user states, with their lists and patterns."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import product
from typing import Any, Protocol

import numpy as np

from ci_plugins.errors import OptionError

Columns = Iterable[Hashable] | Hashable  # a name, a pattern, or a list of them
Tiers = Sequence[Columns] | Mapping[Any, Columns] | None
Pairs = Iterable[tuple[Columns, Columns]] | None


class Names(Protocol):
    """The nodes' names, and the lookup of what a user typed."""

    names: tuple[Hashable, ...]

    def positions(self, keys: Any) -> list[int]: ...

    def by_position[Value](self, entries: Iterable[tuple[Any, Value]], conflict: str) -> dict[int, Value]: ...

    def listed(self, keys: Any) -> list[Hashable]: ...

    def is_pattern(self, key: Hashable) -> bool: ...


def read_roots_and_sinks(names: Names, roots: Columns, sinks: Columns) -> tuple[frozenset[int], frozenset[int]]:
    conflict = "is both a root and a sink, which leaves it no edge. Keep it in one of the two."
    is_root = names.by_position([(roots, True), (sinks, False)], conflict)
    return frozenset(j for j in is_root if is_root[j]), frozenset(j for j in is_root if not is_root[j])


def read_edges(names: Names, required: Pairs, forbidden: Pairs) -> tuple[np.ndarray, np.ndarray]:
    """The two matrices. An edge that is in both stays in the one that names it with fewer patterns, or else in both."""
    wanted, unwanted = _exactness(names, "required", required), _exactness(names, "forbidden", forbidden)
    return (wanted > 0) & (wanted >= unwanted), (unwanted > 0) & (unwanted >= wanted)


def key_pairs(names: Names, pair: Any, expectation: str) -> list[tuple[Hashable, Hashable]]:
    """Each cause with each effect, where either end may be a list."""
    if not isinstance(pair, list | tuple | np.ndarray) or len(pair) != 2 or any(end is None for end in pair):
        raise OptionError(f"{expectation} (cause, effect) pairs, but holds {pair!r}.")
    return list(product(names.listed(pair[0]), names.listed(pair[1])))


def _exactness(names: Names, option: str, pairs: Any) -> np.ndarray:
    """For each edge 0 if it is not stated, and otherwise 1 plus the number of its ends that go by name."""
    matrix = np.zeros((len(names.names),) * 2, dtype=np.int8)
    for pair in [] if pairs is None else names.listed(pairs):
        stated = key_pairs(names, pair, f"{option} must be a list of")
        for cause, effect in stated:
            causes, effects = names.positions([cause]), names.positions([effect])
            n_named = sum(not names.is_pattern(key) for key in (cause, effect))
            is_harmless = option == "forbidden" and cause != effect  # two indicators of one label
            if len(stated) == 1 and n_named == 2 and causes == effects and not is_harmless:
                raise OptionError(f"{option} joins {names.names[causes[0]]!r} to itself. Name two different columns.")
            block = np.ix_(causes, effects)
            matrix[block] = np.maximum(matrix[block], 1 + n_named)
    np.fill_diagonal(matrix, 0)
    return matrix
