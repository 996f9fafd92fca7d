"""Who descends from whom, kept up to date as edges are directed. A set of nodes is the bits of an integer."""

from collections.abc import Iterator

import numpy as np


class Ancestry:
    """Each node counts among its own ancestors and descendants. `tier` is NaN for a free node."""

    def __init__(self, tier: np.ndarray) -> None:
        self.ancestors = [1 << j for j in range(len(tier))]
        self.descendants = self.ancestors.copy()
        self._latest_above: list[float] = np.where(np.isnan(tier), -np.inf, tier).tolist()
        self._earliest_below: list[float] = np.where(np.isnan(tier), np.inf, tier).tolist()

    def permits(self, a: int, b: int) -> bool:
        """Would a -> b keep the graph free of cycles, and of directed paths back through the tiers?"""
        return not self.descendants[b] >> a & 1 and self._latest_above[a] <= self._earliest_below[b]

    def add(self, a: int, b: int) -> None:
        above, below = self.ancestors[a], self.descendants[b]
        gain_descendants, gain_ancestors = above & ~self.ancestors[b], below & ~self.descendants[a]
        for j in _members(gain_descendants):
            self.descendants[j] |= below
            self._earliest_below[j] = min(self._earliest_below[j], self._earliest_below[b])
        for j in _members(gain_ancestors):
            self.ancestors[j] |= above
            self._latest_above[j] = max(self._latest_above[j], self._latest_above[a])


def _members(bits: int) -> Iterator[int]:
    while bits:
        yield (highest := bits.bit_length() - 1)
        bits ^= 1 << highest
