"""Where the nodes of a graph go, and how its edges bend around them. Lengths are in points."""

import networkx as nx
import numpy as np

_GAP = np.array([16.0, 26.0])
_LAYER_GAP = 62.0
_MOST_FOR_STRESS = 300


def place(graph: nx.Graph, sizes: np.ndarray, layer: np.ndarray | None) -> np.ndarray:
    """Centres for boxes of these sizes: in layers from the top down, or else by graph distance."""
    if layer is not None:
        return _layered(graph, sizes, layer)
    parts = sorted(map(sorted, nx.connected_components(graph)), key=len, reverse=True)
    centres = np.zeros((len(sizes), 2))
    for part in parts:
        centres[part] = _by_distance(graph.subgraph(part), part, sizes[part])
    extents = [(centres[part] + sizes[part] / 2).max(axis=0) + _GAP for part in parts]
    width = max(max(extent[0] for extent in extents), 1.3 * np.sqrt(sum(map(np.prod, extents))))
    x = top = height = 0.0
    for part, extent in zip(parts, extents):  # the parts go on shelves, largest first
        if x + extent[0] > width + 1:
            x, top, height = 0.0, top - height, 0.0
        centres[part] += [x, top - extent[1]]
        x, height = x + extent[0], max(height, extent[1])
    return centres


def _by_distance(graph: nx.Graph, nodes: list[int], sizes: np.ndarray) -> np.ndarray:
    centres = np.zeros((len(nodes), 2))
    if len(nodes) > 1:
        spots = nx.spectral_layout(graph) if len(nodes) > _MOST_FOR_STRESS else None
        spots = spots or nx.kamada_kawai_layout(graph)
        centres = np.array([spots[node] for node in nodes])
        centres -= centres.mean(axis=0)
        centres = centres @ np.linalg.svd(centres, full_matrices=False)[2].T  # the long axis lies flat
        ends = np.searchsorted(nodes, np.array(graph.edges))
        length = np.median(np.linalg.norm(centres[ends[:, 0]] - centres[ends[:, 1]], axis=1))
        crowding = np.sqrt(max(len(ends) / len(nodes), 1.0))
        centres *= (sizes.mean(axis=0) + 48) * crowding / max(length, 1e-3)
        _push_apart(centres, sizes)
    return centres - (centres - sizes / 2).min(axis=0)


def _push_apart(centres: np.ndarray, sizes: np.ndarray) -> None:
    room = (sizes[:, None] + sizes) / 2 + _GAP + min(0.3 * len(sizes), 30)  # more edges pass in a large graph
    centres += np.random.default_rng(0).normal(scale=0.1, size=centres.shape)  # no two in one spot
    for _ in range(400):
        offsets = centres[:, None] - centres
        overlap = np.maximum(1 - np.abs(offsets / room).max(axis=2), 0)
        np.fill_diagonal(overlap, 0)
        if overlap.max() < 0.02:
            return
        away = offsets / np.maximum(np.abs(offsets / room).max(axis=2, keepdims=True), 1e-9)
        centres += 0.4 * (overlap[:, :, None] * away).sum(axis=1)


def _layered(graph: nx.Graph, sizes: np.ndarray, layer: np.ndarray) -> np.ndarray:
    """A crowded layer, or one with many edges inside it, gets a layout of its own as a band."""
    centres = np.zeros((len(sizes), 2))
    rows, top = [], 0.0
    for number in np.unique(layer):
        members = np.flatnonzero(layer == number)
        inner = graph.subgraph(members.tolist())
        if len(members) > 14 or inner.number_of_edges() > len(members):
            band = place(nx.convert_node_labels_to_integers(inner, ordering="sorted"), sizes[members], None)
            centres[members] = band - (band.max(axis=0) + band.min(axis=0)) / 2
        else:
            rows.append(members)
        centres[members, 1] += top - (centres[members, 1] + sizes[members, 1] / 2).max()
        top = (centres[members, 1] - sizes[members, 1] / 2).min() - _LAYER_GAP
    for members in (rows + rows[::-1]) * 4:  # each node moves towards its neighbours, to uncross edges
        pull = [centres[[node, *graph[node]], 0].mean() for node in members.tolist()]
        order = members[np.argsort(pull, kind="stable")]
        widths = sizes[order, 0] + 42
        centres[order, 0] = np.cumsum(widths) - widths / 2 - widths.sum() / 2
    centres[:, 0] *= np.clip(graph.number_of_edges() / len(sizes) / 1.5, 1, 3)  # room for many edges to pass
    return centres


def route(a: int, b: int, centres: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Points along the straightest arc from box a to box b that keeps clear of the other boxes."""
    start, end = centres[a], centres[b]
    along, normal = np.linspace(0, 1, 200)[:, None], (end - start)[::-1] * [1, -1]
    others = np.flatnonzero(np.linalg.norm(centres - (start + end) / 2, axis=1) < np.linalg.norm(end - start) + 60)
    others = others[(others != a) & (others != b)]
    best, fewest = np.empty((0, 2)), np.inf
    for bend in (0, 0.06, -0.06, 0.12, -0.12, 0.18, -0.18, 0.25, -0.25, 0.33, -0.33):
        points = start + along * (end - start) + 4 * along * (1 - along) * bend * normal
        hits = (np.abs(points[::2, None] - centres[others]) < sizes[others] / 2 + 5).all(axis=2).sum()
        if hits < fewest:
            best, fewest = points, hits
        if not hits:
            break
    outside = (np.abs(best[:, None] - centres[[a, b]]) > sizes[[a, b]] / 2 + 1).any(axis=2).all(axis=1)
    return best[outside] if outside.sum() > 1 else best
