"""Move the boxes of a graph, one at a time, to where its edges cross least. Lengths are in points."""

import numpy as np

_MOST_WORK = 400_000  # sweeps times boxes times edges
_MOST_SWEEPS = 24
_N_TRIED = 40  # places for a box in a sweep
# Costs, beside that of a crossing between two edges of weight 1:
_THROUGH_A_BOX = 2.5
_SHARP_ANGLE = 1.0
_SHARP = np.cos(np.radians(12))


def untangle(
    centres: np.ndarray,
    sizes: np.ndarray,
    weights: np.ndarray,
    room: np.ndarray,
    length: float,
    bounds: np.ndarray | None = None,
) -> None:
    """In place. `weights` is a symmetric matrix, 0 for no edge. A heavy edge is kept short, and clear of others.

    Two centres stay their `room` apart, across or up, and `length` is that of a usual edge. `bounds` holds
    the lowest centre of each box, and then the highest.
    """
    ends = np.argwhere(np.triu(weights))
    generator = np.random.default_rng(0)
    n_sweeps = min(_MOST_SWEEPS, _MOST_WORK // (len(centres) * len(ends)))
    for reach in np.geomspace(2.0 * length, 0.25 * length, n_sweeps):
        for node in range(len(centres)):
            is_other = np.arange(len(centres)) != node
            spots = centres[node] + reach * generator.normal(size=(_N_TRIED, 2))
            spots = spots if bounds is None else np.clip(spots, *bounds[:, node])
            is_free = (np.abs(spots[:, None] - centres[is_other]) > room[node, is_other]).any(axis=2).all(axis=1)
            spots = np.vstack([centres[node], spots[is_free]])
            costs = _costs(node, spots, centres, sizes, weights, ends[(ends != node).all(axis=1)], length)
            centres[node] = spots[np.argmin(costs)]


def _costs(
    node: int,
    spots: np.ndarray,
    centres: np.ndarray,
    sizes: np.ndarray,
    weights: np.ndarray,
    ends: np.ndarray,
    length: float,
) -> np.ndarray:
    """Of the node at each spot. `ends` are those of the edges that it has no part in. Points become complex numbers."""
    here, points = spots @ [1, 1j], centres @ [1, 1j]
    around = np.flatnonzero(weights[node])
    own, theirs = weights[node, around], weights[ends[:, 0], ends[:, 1]]
    first, second = points[ends.T]
    start, end = here[:, None, None], points[around][:, None]

    crosses = (_side(start, end, first) * _side(start, end, second) < 0) & (
        _side(first, second, start) * _side(first, second, end) < 0
    )
    is_bystander = (np.arange(len(points)) != around[:, None]) & (np.arange(len(points)) != node)
    n_through = (_passes(start, end, points, sizes) & is_bystander).sum(axis=(1, 2))
    n_through += _passes(first, second, here[:, None], sizes[node]).sum(axis=1)
    spokes = points[around] - here[:, None]
    headings = spokes / np.abs(spokes)
    n_sharp = ((headings[:, :, None] * headings[:, None].conj()).real > _SHARP).sum(axis=(1, 2)) / 2
    stretch = (np.abs(spokes) / length) ** 2 @ own**2
    return crosses @ theirs @ own + _THROUGH_A_BOX * n_through + _SHARP_ANGLE * n_sharp + 0.3 * stretch


def _side(start: np.ndarray, end: np.ndarray, point: np.ndarray) -> np.ndarray:
    """Positive if the point is to the left of the line: its distance, times the line's length."""
    along, to_point = end - start, point - start
    return along.real * to_point.imag - along.imag * to_point.real


def _passes(start: np.ndarray, end: np.ndarray, centre: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Does the line from start to end go through the box, or graze it?"""
    along, (half_width, half_height) = end - start, (size / 2 + 7).T
    is_close = np.abs(_side(start, end, centre)) < half_width * np.abs(along.imag) + half_height * np.abs(along.real)
    return is_close & (np.abs(centre - (start + end) / 2) < np.abs(along) / 2)
