"""Where the nodes of a graph go, and how its edges bend around them. Lengths are in points."""

import networkx as nx
import numpy as np

from ci_plugins.report.untangle import untangle

_GAP = np.array([16.0, 26.0])
_CLEAR = np.array([50.0, 36.0])  # between two boxes: room for an edge's marks and its number
_ROOM_PER_EDGE = 5.0  # around a box with many
_LAYER_GAP = 62.0
_MOST_FOR_STRESS = 300
_FEW_EDGES = 25  # so few read best in evenly spaced layers
_TIP_ROOM = 8.0
_LONG_EDGE = 480.0  # a longer one bends no further out than this one would
_BEND_COST = 3.0  # beside 1 for two tips in one spot, or for a hundredth of an edge inside a box


def place(graph: nx.Graph, sizes: np.ndarray, layer: np.ndarray | None) -> np.ndarray:
    """Centres for boxes of these sizes: in layers from the top down, or else by graph distance.

    Each edge has a `weight` of about 1, and a heavier one is kept shorter.
    """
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
        spots = spots or nx.kamada_kawai_layout(graph, dist=dict(nx.shortest_path_length(graph, weight=_span)))
        centres = np.array([spots[node] for node in nodes])
        centres -= centres.mean(axis=0)
        centres = centres @ np.linalg.svd(centres, full_matrices=False)[2].T  # the long axis lies flat
        ends = np.searchsorted(nodes, np.array(graph.edges))
        length = np.median(np.linalg.norm(centres[ends[:, 0]] - centres[ends[:, 1]], axis=1))
        crowding = np.sqrt(max(len(ends) / len(nodes), 1.0))
        spacing = (sizes.mean(axis=0) + 52) * crowding
        centres *= spacing / max(length, 1e-3)
        room = _room(graph, nodes, sizes)
        _push_apart(centres, room)
        untangle(centres, sizes, nx.to_numpy_array(graph, nodes), room, spacing.mean())
    return centres - (centres - sizes / 2).min(axis=0)


def _room(graph: nx.Graph, nodes: list[int], sizes: np.ndarray) -> np.ndarray:
    """How far apart each two centres should be, across or up."""
    padded = sizes + _ROOM_PER_EDGE * np.clip([[graph.degree[node] - 3] for node in nodes], 0, 20)
    return (padded[:, None] + padded) / 2 + _CLEAR


def _span(a: int, b: int, edge: dict[str, float]) -> float:
    return 1 / edge["weight"]


def _push_apart(centres: np.ndarray, room: np.ndarray) -> None:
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
        widths = sizes[order, 0] + 58
        centres[order, 0] = np.cumsum(widths) - widths / 2 - widths.sum() / 2
    centres[:, 0] *= np.clip(graph.number_of_edges() / len(sizes) / 1.5, 1, 3)  # room for many edges to pass
    if graph.number_of_edges() > _FEW_EDGES:
        _untangle_layers(graph, centres, sizes, layer)
    return centres


def _untangle_layers(graph: nx.Graph, centres: np.ndarray, sizes: np.ndarray, layer: np.ndarray) -> None:
    """A band was laid out without its edges to the others. Now each box may move, within its own layer."""
    bounds = np.array([[end(centres[layer == number], axis=0) for number in layer] for end in (np.min, np.max)])
    bounds[:, :, 0] = 1.15 * np.array([[centres[:, 0].min()], [centres[:, 0].max()]])
    ends, nodes = np.array(graph.edges), list(range(len(sizes)))
    length = np.median(np.linalg.norm(centres[ends[:, 0]] - centres[ends[:, 1]], axis=1))
    untangle(centres, sizes, nx.to_numpy_array(graph, nodes), _room(graph, nodes, sizes), length, bounds)


def routes(pairs: list[tuple[int, int]], centres: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    """Points along each edge. The earlier edges have the first choice of where to meet a box."""
    taken = [np.empty((0, 2)) for _ in centres]
    found = []
    for a, b in pairs:
        found.append(points := _route(a, b, centres, sizes, np.vstack([taken[a], taken[b]])))
        taken[a], taken[b] = np.vstack([taken[a], points[0]]), np.vstack([taken[b], points[-1]])
    return found


def _route(a: int, b: int, centres: np.ndarray, sizes: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """The straightest arc from box a to box b that keeps clear of the other boxes, and of the `taken` tips."""
    start, end = centres[a], centres[b]
    along, normal = np.linspace(0, 1, 200)[:, None], (end - start)[::-1] * [1, -1]
    normal = normal * min(1.0, _LONG_EDGE / np.linalg.norm(normal))
    others = np.flatnonzero(np.linalg.norm(centres - (start + end) / 2, axis=1) < np.linalg.norm(end - start) + 60)
    others = others[(others != a) & (others != b)]
    best, least = np.empty((0, 2)), np.inf
    for bend in (0, 0.06, -0.06, 0.12, -0.12, 0.18, -0.18, 0.25, -0.25, 0.33, -0.33):
        if _BEND_COST * abs(bend) >= least:
            break
        points = start + along * (end - start) + 4 * along * (1 - along) * bend * normal
        hits = (np.abs(points[::2, None] - centres[others]) < sizes[others] / 2 + 5).all(axis=2).sum()
        outside = (np.abs(points[:, None] - centres[[a, b]]) > sizes[[a, b]] / 2 + 1).any(axis=2).all(axis=1)
        points = points[outside] if outside.sum() > 1 else points
        crowding = np.maximum(1 - np.linalg.norm(points[[0, -1], None] - taken, axis=2) / _TIP_ROOM, 0).sum()
        if (cost := hits + crowding + _BEND_COST * abs(bend)) < least:
            best, least = points, cost
    return best
