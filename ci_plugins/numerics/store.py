"""Fits that many queries share, in a store of bounded size."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from dataclasses import is_dataclass
from threading import Lock
from typing import Any

_BYTES_PER_ENTRY = 400


class FitStore[Value]:
    """Keep the `least` most recently used values, and more up to a number of bytes. A copy starts empty."""

    def __init__(self, most_bytes: int = 128 << 20, least: int = 1) -> None:
        self.most_bytes, self.least = most_bytes, least
        self._entries: OrderedDict[Hashable, tuple[Value, int]] = OrderedDict()
        self._bytes = 0
        self._lock = Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.most_bytes, self.least)

    def peek(self, key: Hashable) -> Value | None:
        entry = self._entries.get(key)
        return None if entry is None else entry[0]

    def get(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        try:  # each of these two steps is atomic
            self._entries.move_to_end(key)
            return self._entries[key][0]
        except KeyError:
            pass
        value = compute()  # outside the lock: two threads may then make one fit, but neither waits
        size = _BYTES_PER_ENTRY + _size(value)
        with self._lock:
            self._bytes += 0 if key in self._entries else size
            self._entries[key] = value, size
            while self._bytes > self.most_bytes and len(self._entries) > self.least:
                self._bytes -= self._entries.popitem(last=False)[1][1]
        return value


def _size(value: object) -> int:
    """The bytes of an array, or of those in a record. A record may state its own `nbytes`."""
    if (size := getattr(value, "nbytes", None)) is not None:
        return size
    if is_dataclass(value) or isinstance(value, dict):
        value = tuple((value if isinstance(value, dict) else vars(value)).values())
    return sum(map(_size, value)) if isinstance(value, tuple) else 0
