"""What the user knows beforehand: tiers, and required and forbidden edges."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import networkx as nx
import numpy as np

from ci_plugins.errors import OptionError
from ci_plugins.graphs.marked import Reason

Tiers = Sequence[Sequence[Hashable] | Hashable] | None
Pairs = Iterable[tuple[Hashable, Hashable]] | None


class Names(Protocol):
    """The nodes' names, and the lookup of what a user typed."""

    names: tuple[Hashable, ...]

    def positions(self, keys: Any) -> list[int]: ...


@dataclass(frozen=True, eq=False)
class Knowledge:
    """By position. `tier` is NaN for a free column, and entry [i, j] of a matrix is about i -> j."""

    tier: np.ndarray
    required: np.ndarray
    forbidden: np.ndarray

    @classmethod
    def of(cls, names: Names, tiers: Tiers = None, required: Pairs = None, forbidden: Pairs = None) -> Knowledge:
        known = cls(
            _tier_of(names, tiers), _matrix(names, "required", required), _matrix(names, "forbidden", forbidden)
        )
        known._check(names)
        return known

    @cached_property
    def later(self) -> np.ndarray:
        """Entry [i, j] says that i is in a later tier than j."""
        return self.tier[:, None] > self.tier

    @cached_property
    def barred(self) -> np.ndarray:
        return self.later | self.forbidden

    def tells_apart(self, group: list[int]) -> bool:
        """Does it put one of these columns before another?"""
        return bool((self.later | self.required)[np.ix_(group, group)].any())

    def why_barred(self, a: int, b: int) -> Reason:
        return Reason("{} is in a later tier" if self.later[a, b] else "{} --> {} is forbidden", (a, b))

    def reordered(self, order: np.ndarray) -> Knowledge:
        both = np.ix_(order, order)
        return Knowledge(self.tier[order], self.required[both], self.forbidden[both])

    def conditionable(self, pairs: np.ndarray) -> np.ndarray:
        """For each pair, the columns that are not later than both ends, and are not the ends."""
        allowed = ~(self.tier > self.tier[pairs].max(axis=1, keepdims=True))
        np.put_along_axis(allowed, pairs, False, axis=1)
        return allowed

    def _check(self, names: Names) -> None:
        def arrow(path: Iterable[int]) -> str:
            return " -> ".join(repr(names.names[j]) for j in path)

        for edge in np.argwhere(self.required & self.forbidden):
            raise OptionError(f"The edge {arrow(edge)} is both required and forbidden. Remove one of the two.")
        if not self.required.any():
            return
        graph = nx.DiGraph(np.argwhere(self.required).tolist())
        for cycle in nx.simple_cycles(graph):
            raise OptionError(f"The required edges form the cycle {arrow([*cycle, cycle[0]])}. Remove one of them.")
        for source, paths in nx.all_pairs_shortest_path(graph):
            for target, path in paths.items():
                if self.later[source, target]:
                    raise OptionError(
                        f"{arrow(path)} is required, but goes from a later tier to an earlier one. "
                        "Change the tiers or the required edges."
                    )


def _tier_of(names: Names, tiers: Tiers) -> np.ndarray:
    tier = np.full(len(names.names), np.nan)
    if tiers is not None and not isinstance(tiers, list | tuple | np.ndarray):
        raise OptionError(f"tiers must be a list of lists of columns, earliest first, not {tiers!r}.")
    for number, members in enumerate(() if tiers is None else tiers):
        for j in names.positions(members):
            if tier[j] < number:
                raise OptionError(f"Column {names.names[j]!r} is in two tiers. Keep it in one.")
            tier[j] = number
    return tier


def _matrix(names: Names, option: str, pairs: Any) -> np.ndarray:
    matrix = np.zeros((len(names.names),) * 2, dtype=bool)
    for pair in () if pairs is None else pairs:
        if not isinstance(pair, list | tuple | np.ndarray) or len(pair) != 2:
            raise OptionError(f"{option} must be a list of (cause, effect) pairs, but holds {pair!r}.")
        i, j = names.positions(pair)
        if i == j and option == "forbidden" and pair[0] != pair[1]:  # two indicators of one label
            continue
        if i == j:
            raise OptionError(f"{option} joins {names.names[i]!r} to itself. Name two different columns.")
        matrix[i, j] = True
    return matrix
