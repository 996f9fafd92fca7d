"""The lookup of columns by name or position."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np

from ci_plugins.errors import OptionError, listing, suggestion

Key = Hashable


class Names:
    """Column names in order, for resolving what a user typed. Code that holds a position never comes here.

    A key is a name if the table has that name. Another integer is a position, unless all names are integers.
    """

    def __init__(self, names: Iterable[Hashable]) -> None:
        self.names = tuple(names)
        self._takes_positions = not all(map(_is_integer, self.names))
        self._positions: dict[Hashable, int] = {j: j for j in range(len(self.names) * self._takes_positions)}
        self._positions.update((name, j) for j, name in enumerate(self.names))

    def answer_like(self, former: "Names", renamed: Mapping[Hashable, Hashable]) -> None:
        """Let every name and position of `former` still mean its column, which may be `renamed` here."""
        own = {name: j for j, name in enumerate(self.names)}
        names = [renamed.get(name, name) for name in former.names]
        self._positions = {key: own[names[j]] for key, j in former._positions.items() if names[j] in own} | own

    def position(self, key: Key) -> int:
        try:
            return self._positions[key]
        except (KeyError, TypeError):
            if not _is_integer(key):
                advice = suggestion(key, self.names)
            elif self._takes_positions:
                advice = f"Positions go from 0 to {len(self.names) - 1}."
            else:
                advice = f"The columns are named {listing(self.names)}, so an integer is a name."
            raise OptionError(f"There is no column {key!r}. {advice}") from None

    def positions(self, keys: Any) -> list[int]:
        """The positions of several columns, of a single one, or of none."""
        if keys is None:
            return []
        if isinstance(keys, str) or not hasattr(keys, "__iter__"):
            return [self.position(keys)]
        return [self.position(key) for key in keys]


def _is_integer(key: object) -> bool:
    return isinstance(key, int | np.integer) and not isinstance(key, bool)
