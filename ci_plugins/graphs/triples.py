"""What is known of a skeleton's unshielded triples a - b - c. The orientation rules start from this."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

Given = tuple[int, ...]


class Collider(NamedTuple):
    a: int
    b: int
    c: int
    given: Given  # the set that separates a and c


class Triples(NamedTuple):
    """A triple that is neither a collider nor a non-collider is ambiguous, and orients nothing."""

    colliders: Iterable[Collider]  # the surest first
    is_non_collider: Callable[[int, int, int], bool]
    separator: Callable[[int, int], Given | None]
