"""A graph as boxes, lines and a legend, for the figure and the report to paint. Lengths are in points, and y is up."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import permutations
from textwrap import fill
from typing import NamedTuple

import networkx as nx
import numpy as np
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from ci_plugins.graphs.marked import reach
from ci_plugins.report.canvas import INK, printable
from ci_plugins.report.layout import place, routes
from ci_plugins.report.strokes import COLOUR_KEYS, KINDS, NEAR_MISS, SKY, YELLOW, Key, Look, Stroke

FONT, SMALL_FONT, LINE_HEIGHT = 10.0, 7.5, 1.2
MARGIN, CIRCLE_RADIUS = 14.0, 3.0
_MOST_NUMBERED = 40  # edges. Among more, the numbers hide the lines.
NUMBER_SIZE = np.array([27.0, 10.0])
_CAUSE, _EFFECT = Key("cause", fill=YELLOW), Key("effect", fill=SKY)
_SHAKY = Key("arrowhead in under 50%", kind="--|")


class Edge(NamedTuple):
    """`kind` is as in the table of edges, but that `|` stands for a hollow arrowhead."""

    source: int
    target: int
    kind: str
    look: Look


class Box(NamedTuple):
    text: str
    centre: np.ndarray
    size: np.ndarray
    fill: str
    is_joined: bool


class Line(NamedTuple):
    points: np.ndarray  # they stop inside an arrowhead, which a thick line would blunt
    stroke: Stroke
    heads: list[tuple[np.ndarray, str]]  # each with its corners, the tip first, and its fill
    circles: list[np.ndarray]
    is_faint: bool = False
    number: str = ""
    number_at: np.ndarray | None = None

    @classmethod
    def along(cls, points: np.ndarray, stroke: Stroke, kind: str) -> Line:
        heads, circles = [], []
        for mark in (kind[0], kind[-1]):  # each in turn is at the last point
            points = points[::-1]
            tip, length = points[-1], 2 * CIRCLE_RADIUS if mark == "o" else 6.5 + 1.5 * stroke.width
            if mark == "-":
                continue
            rest = points[: max(np.count_nonzero(np.linalg.norm(points - tip, axis=1) > length), 1)]
            back = (rest[-1] - tip) / max(np.linalg.norm(rest[-1] - tip), 1e-9)
            points = np.vstack([rest, tip + 0.9 * length * back])
            if mark == "o":
                circles.append(tip + CIRCLE_RADIUS * back)
            else:
                base, side = tip + length * back, 0.38 * length * back[::-1] * [1, -1]
                heads.append((np.array([tip, base + side, base - side]), "white" if mark == "|" else stroke.colour))
        return cls(points, stroke, heads, circles)


class Band(NamedTuple):
    title: str
    bottom: float
    top: float


class Drawing(NamedTuple):
    boxes: list[Box]
    lines: list[Line]  # in the order of the edges, and then of the near misses
    bands: list[Band]
    legend: list[Key]
    low: np.ndarray
    high: np.ndarray


def draw(
    labels: Sequence[str],
    edges: Sequence[Edge],
    weights: Sequence[float],
    tier: np.ndarray,
    tier_names: Sequence[str] = (),
    near_misses: Sequence[tuple[int, int]] = (),
    highlight: tuple[int, int] | None = None,
    keys: Sequence[Key] = (),
) -> Drawing:
    """`weights`, from 0 to 1, say which edges to keep short. `keys` join the legend."""
    texts = [_broken(label, 18) for label in labels]
    sizes = np.array([np.maximum(text_size(text, FONT) + [14, 9], [26, 0]) for text in texts])
    graph = nx.empty_graph(len(texts))
    graph.add_weighted_edges_from((edge.source, edge.target, 0.5 + 2 * min(w, 0.5)) for edge, w in zip(edges, weights))
    layer = None if np.isnan(tier).all() else np.nan_to_num(tier, nan=np.inf)
    centres = place(graph, sizes, layer)
    paths = routes([*(edge[:2] for edge in edges), *near_misses], centres, sizes)

    is_lit = [True] * len(edges) if highlight is None else _on_a_path(edges, *highlight)
    lines = [
        Line.along(points, edge.look.stroke, edge.kind)._replace(is_faint=not lit)
        for edge, points, lit in zip(edges, paths, is_lit)
    ]
    lines += [Line.along(points, NEAR_MISS.stroke, "---") for points in paths[len(edges) :]]
    if sum(is_lit) <= _MOST_NUMBERED:
        _add_numbers(lines, [edge.look.number if lit else "" for edge, lit in zip(edges, is_lit)])
    fills = dict(zip(highlight or (), (_CAUSE.fill, _EFFECT.fill)))
    boxes = [Box(texts[j], centres[j], sizes[j], fills.get(j, "white"), bool(graph[j])) for j in graph]
    bands = [] if layer is None else list(_bands(layer, tier_names, centres, sizes))

    legend = [key for key in COLOUR_KEYS if any(edge.look.key == key for edge in edges)]
    legend += [*keys, *_mark_keys(edges), *([NEAR_MISS] if near_misses else [])]
    if highlight is not None:
        legend += [_CAUSE, _EFFECT, Key("faint: on no path from cause to effect", Stroke("#c4c4c4"))]
    corners = np.vstack([centres - sizes / 2, centres + sizes / 2, *paths])
    low, high = corners.min(axis=0) - MARGIN, corners.max(axis=0) + MARGIN
    low[0] -= max((text_size(band.title, FONT)[0] + MARGIN / 2 for band in bands), default=0)
    return Drawing(boxes, lines, bands, legend, low, high)


def sample_line(key: Key, start: np.ndarray, length: float) -> Line:
    """For the legend."""
    return Line.along(np.linspace(start, start + [length, 0], 30), key.stroke, key.kind)


def text_size(text: str, font_size: float) -> np.ndarray:
    lines, font = text.split("\n"), FontProperties(size=font_size)
    with any_script():
        width = max(text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in lines)
    return np.array([width, LINE_HEIGHT * font_size * len(lines)])


@contextmanager
def any_script() -> Iterator[None]:
    """For text that matplotlib only measures. A letter that its font lacks counts as a wide one."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _broken(label: str, width: int) -> str:
    return fill(printable(label), width, max_lines=5, placeholder="…")


def _mark_keys(edges: Sequence[Edge]) -> list[Key]:
    kinds = {edge.kind.replace("|-", "<-").replace("|", ">") for edge in edges}
    keys = [Key(words, Stroke(INK, 1.0), kind) for kind, words in KINDS.items() if kind in kinds]
    return [*keys, _SHAKY] if any("|" in edge.kind for edge in edges) else keys


def _bands(layer: np.ndarray, names: Sequence[str], centres: np.ndarray, sizes: np.ndarray) -> Iterator[Band]:
    for number in np.unique(layer):
        rims = centres[layer == number, 1] + np.outer([-0.5, 0.5], sizes[layer == number, 1])
        title = "no tier" if np.isinf(number) else names[int(number)] if names else f"tier {number + 1:.0f}"
        yield Band(_broken(title, 14), rims.min() - 10, rims.max() + 10)


def _on_a_path(edges: Sequence[Edge], cause: int, effect: int) -> list[bool]:
    """For each edge, whether it may lie on a path from the cause to the effect that goes against no arrowhead."""
    arcs = nx.empty_graph([cause, effect], nx.DiGraph)
    for a, b, kind, _ in edges:
        arcs.add_edges_from(arc for arc, mark in zip(permutations((a, b)), kind[::2]) if mark in "-o")
    arcs.remove_edges_from([*arcs.in_edges(cause), *arcs.out_edges(effect)])
    between = nx.Graph(arcs.subgraph(reach([cause], arcs.successors) & reach([effect], arcs.predecessors)))
    usable = {frozenset(pair) for pair in between.edges}
    between.add_edge(cause, effect)  # it closes each path to a cycle, and leaves a dead end outside the cycles' block
    block = next(block for block in nx.biconnected_components(between) if {cause, effect} <= block)
    return [(pair := frozenset(edge[:2])) in usable and pair <= block for edge in edges]


def _add_numbers(lines: list[Line], numbers: list[str]) -> None:
    """Each goes near the middle of its line, where it covers no other number and least of the other lines."""
    placed = np.empty((0, 2))
    for k, number in enumerate(numbers):
        if number:
            points = lines[k].points
            spots = points[(np.array([0.5, 0.42, 0.58, 0.34, 0.66, 0.26, 0.74]) * len(points)).astype(int)]
            others = np.vstack([placed, *(line.points for line in lines if line is not lines[k] and not line.is_faint)])
            on_lines = (np.abs(spots[:, None] - others) < NUMBER_SIZE / 2 + 2).all(axis=2).any(axis=1)
            on_numbers = (np.abs(spots[:, None] - placed) < NUMBER_SIZE).all(axis=2).any(axis=1)
            spot = spots[np.argmin(on_lines + 2 * on_numbers)]
            lines[k], placed = lines[k]._replace(number=number, number_at=spot), np.vstack([placed, spot])
