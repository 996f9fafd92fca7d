"""Enumerate conditioning sets for many pairs at once, in batches of bounded size."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, combinations, islice
from math import comb

import numpy as np

from ci_plugins.graphs.knowledge import Knowledge

_BATCH = 1 << 18
_PAIRS_AT_ONCE = 4096

Batch = tuple[np.ndarray, np.ndarray]  # for each query its pair's index, and the rows (x, y, *z)


@dataclass(frozen=True)
class Pools:
    """The columns that a pair's conditioning sets are drawn from, one pool for each end.

    `members` maps pairs to a boolean array of pools by pairs by columns. Its first `n_spent` pools
    are not drawn from: their subsets were tested before, and are left out.
    """

    members: Callable[[np.ndarray], np.ndarray]
    n_spent: int = 0

    @classmethod
    def neighbours(cls, adjacent: np.ndarray, knowledge: Knowledge) -> Pools:
        return cls(_Neighbours(adjacent.copy(), knowledge))

    def sizes(self, pairs: np.ndarray) -> np.ndarray:
        """How many pools have no member, one member, and so on."""
        parts = [self.members(part)[self.n_spent :].sum(axis=2).ravel() for _, part in _in_parts(pairs)]
        return np.bincount(np.concatenate(parts)) if parts else np.zeros(0, int)

    def batches(self, pairs: np.ndarray, size: int) -> Iterator[Batch]:
        """Every set of `size` columns from either pool of each pair, once."""
        held: list[Batch] = []
        n_held = 0
        for piece in self._pieces(pairs, size):
            held.append(piece)
            n_held += len(piece[0])
            if n_held >= _BATCH:
                yield _joined(held, pairs)
                held, n_held = [], 0
        if n_held:
            yield _joined(held, pairs)

    def _pieces(self, pairs: np.ndarray, size: int) -> Iterator[Batch]:
        if size == 0:
            for begin in () if self.n_spent else range(0, len(pairs), _BATCH):
                owners = np.arange(begin, min(begin + _BATCH, len(pairs)))
                yield owners, np.empty((len(owners), 0), np.intp)
            return
        for begin, part in _in_parts(pairs):
            members = self.members(part)
            counts = members.sum(axis=2)
            counts[: self.n_spent] = 0
            for count in np.unique(counts[counts >= size]).tolist():
                sides, owners = np.nonzero(counts == count)
                columns = np.nonzero(members[sides, owners])[1].reshape(len(owners), count)
                for picks in _picks(count, size):
                    step = max(_BATCH // len(picks), 1)
                    for chosen in (slice(at, at + step) for at in range(0, len(owners), step)):
                        sets = columns[chosen][:, picks]
                        fresh = np.ones(sets.shape[:2], dtype=bool)
                        for earlier in range(len(members) - 1):
                            inside = members[earlier][owners[chosen, None, None], sets].all(axis=2)
                            fresh &= ~inside | (sides[chosen, None] <= earlier)
                        yield begin + owners[chosen][np.nonzero(fresh)[0]], sets[fresh]


@dataclass(frozen=True)
class _Neighbours:
    adjacent: np.ndarray
    knowledge: Knowledge

    def __call__(self, pairs: np.ndarray) -> np.ndarray:
        return self.adjacent[pairs.T] & self.knowledge.conditionable(pairs)


def count_sets(pool_sizes: np.ndarray, size: int) -> int:
    return sum(n_pools * comb(members, size) for members, n_pools in enumerate(pool_sizes.tolist()) if n_pools)


def _in_parts(pairs: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    return ((begin, pairs[begin : begin + _PAIRS_AT_ONCE]) for begin in range(0, len(pairs), _PAIRS_AT_ONCE))


def _joined(pieces: list[Batch], pairs: np.ndarray) -> Batch:
    owners, sets = map(np.concatenate, zip(*pieces))
    return owners, np.hstack([pairs[owners], sets])


def _picks(count: int, size: int) -> Iterator[np.ndarray]:
    if comb(count, size) <= 4096:
        yield _few_picks(count, size)
        return
    remaining = combinations(range(count), size)
    while len(block := np.fromiter(chain.from_iterable(islice(remaining, _BATCH)), np.intp)):
        yield block.reshape(-1, size)


@lru_cache(maxsize=256)
def _few_picks(count: int, size: int) -> np.ndarray:
    return np.array(list(combinations(range(count), size)))
