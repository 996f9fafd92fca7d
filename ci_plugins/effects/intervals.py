"""Unions of intervals."""

import numpy as np

Interval = tuple[float, float]


def merged(lows: np.ndarray, highs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The union, as the ends of sorted, disjoint intervals."""
    lows, highs = np.sort(lows), np.sort(highs)
    gaps = lows[1:] > highs[:-1]
    return np.append(lows[:1], lows[1:][gaps]), np.append(highs[:-1][gaps], highs[-1:])
