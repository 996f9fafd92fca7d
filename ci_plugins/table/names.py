"""The lookup of columns by name, position or pattern."""

from collections.abc import Hashable, Iterable, Mapping
from fnmatch import fnmatchcase
from typing import Any

import numpy as np

from ci_plugins.errors import OptionError, listing, suggestion

Key = Hashable


class Names:
    """Column names in order, for resolving what a user typed. Code that holds a position never comes here.

    A key is a name if the table has that name. Another integer is a position, unless all names are integers.
    Another text with `*` (any characters) or `?` (any one) is a pattern.
    """

    def __init__(self, names: Iterable[Hashable]) -> None:
        self.names = tuple(names)
        self._spellings = self.names  # what patterns are matched against
        self._takes_positions = not all(map(_is_integer, self.names))
        self._positions: dict[Hashable, int] = {j: j for j in range(len(self.names) * self._takes_positions)}
        self._positions.update((name, j) for j, name in enumerate(self.names))

    def answer_like(self, former: Names, renamed: Mapping[Hashable, Hashable]) -> None:
        """Let every name and position of `former` still mean its column, which may be `renamed` here."""
        own = {name: j for j, name in enumerate(self.names)}
        names = [renamed.get(name, name) for name in former.names]
        self._positions = {key: own[names[j]] for key, j in former._positions.items() if names[j] in own} | own
        self._spellings = tuple(name for name in dict.fromkeys(former._spellings + self.names) if self._has(name))

    def position(self, key: Key) -> int:
        """Of one column, for which no pattern will do."""
        if self._has(key):
            return self._positions[key]
        if self.is_pattern(key) and (matches := self._matches(str(key))):
            advice = f"One column is needed here, and not a pattern. Choose from {listing(matches)}."
        elif not _is_integer(key):
            advice = suggestion(key, self.names)
        elif self._takes_positions:
            advice = f"Positions go from 0 to {len(self.names) - 1}."
        else:
            advice = f"The columns are named {listing(self.names)}, so an integer is a name."
        raise OptionError(f"There is no column {key!r}. {advice}")

    def positions(self, keys: Any) -> list[int]:
        """The positions of several columns, of a single one, or of none. A pattern gives all that it matches."""
        return [j for key in self.listed(keys) for j in self._expanded(key)]

    def by_position[Value](self, entries: Iterable[tuple[Any, Value]], conflict: str) -> dict[int, Value]:
        """Each column's value, from (columns, value) entries. A name wins over a pattern, and that over a bare `*`.

        `conflict` ends the sentence "Column 'a' ...", for one that gets two values all the same.
        """
        by_name: dict[int, list[tuple[Key, Value]]] = {}
        by_pattern: dict[int, list[tuple[Key, Value]]] = {}
        by_star: dict[int, list[tuple[Key, Value]]] = {}
        for keys, value in entries:
            for key in self.listed(keys):
                claims = by_name if not self.is_pattern(key) else by_star if key == "*" else by_pattern
                for j in self._expanded(key):
                    claims.setdefault(j, []).append((key, value))
        found = by_star | by_pattern | by_name
        for j, ((first, value), *others) in found.items():
            for key in (key for key, other in others if other != value):
                cause = f" It matches both {first!r} and {key!r}." if self.is_pattern(key) else ""
                raise OptionError(f"Column {self.names[j]!r} {conflict}{cause}")
        return {j: claims[0][1] for j, claims in found.items()}

    def listed(self, keys: Any) -> list[Key]:
        """Several keys, a single one or none, as a list. A tuple that names a column is a single one."""
        if keys is None:
            return []
        return [keys] if isinstance(keys, str) or not hasattr(keys, "__iter__") or self._has(keys) else list(keys)

    def is_pattern(self, key: Key) -> bool:
        return isinstance(key, str) and key not in self._positions and ("*" in key or "?" in key)

    def _has(self, key: Any) -> bool:
        try:
            return key in self._positions
        except TypeError:
            return False

    def _expanded(self, key: Key) -> list[int]:
        if not self.is_pattern(key):
            return [self.position(key)]
        if not (matches := self._matches(str(key))):
            raise OptionError(f"The pattern {key!r} matches no column. {suggestion(key, self.names)}")
        return sorted({self._positions[name] for name in matches})

    def _matches(self, pattern: str) -> list[Hashable]:
        pattern = pattern.replace("[", "[[]")  # brackets are common in names, as in "dose [mg]"
        return [name for name in self._spellings if fnmatchcase(str(name), pattern)]


def _is_integer(key: object) -> bool:
    return isinstance(key, int | np.integer) and not isinstance(key, bool)
