"""Draw a discovered graph: named boxes, every mark of a PAG, and tiers as layers."""

from collections.abc import Hashable, Sequence
from textwrap import fill
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Circle, FancyBboxPatch, Polygon
from matplotlib.textpath import text_to_path

from ci_plugins.graphs.marked import ARROW, CIRCLE, MarkedGraph
from ci_plugins.report.canvas import ACCENT, INK, MUTED, PLAIN, WARM, Path, axes, finished
from ci_plugins.report.layout import place, route

_FONT = 10.0
_MARGIN = 14.0


def plot_graph(names: Sequence[Hashable], marked: MarkedGraph, tier: np.ndarray, path: Path, ax: Any) -> Any:
    marks = marked.marks
    edges = [(a, b) for a, b in marked.ends() if a < b]
    graph = nx.empty_graph(len(marks))
    graph.add_edges_from(edges)
    labels = [fill(str(name), 18, max_lines=5, placeholder="…") for name in names]
    sizes = np.array([_box_size(label) for label in labels])
    layer = None if np.isnan(tier).all() else np.nan_to_num(tier, nan=np.inf)
    centres = place(graph, sizes, layer)
    routes = [route(a, b, centres, sizes) for a, b in edges]

    corners = np.vstack([centres - sizes / 2, centres + sizes / 2, *routes])
    low, high = corners.min(axis=0) - _MARGIN, corners.max(axis=0) + _MARGIN
    low[0] -= 0 if layer is None else 44
    own_figure = ax is None
    ax = axes(ax, *(high - low) / 72)
    if own_figure:
        ax.figure.set_layout_engine("none")
        ax.set_position([0, 0, 1, 1])
    scale = float(min(ax.get_position().size * ax.figure.get_size_inches() * 72 / (high - low)))
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set_axis_off()

    for number in () if layer is None else np.unique(layer):
        rims = centres[layer == number, 1] + np.outer([-0.5, 0.5], sizes[layer == number, 1])
        ax.axhspan(rims.min() - 10, rims.max() + 10, color="#f3f5f8", linewidth=0, zorder=0)
        title = f"tier {number + 1:.0f}" if np.isfinite(number) else "no tier"
        ax.text(low[0] + 6, (rims.min() + rims.max()) / 2, title, color=MUTED, va="center", size=9 * scale)
    colours = [WARM if marks[a][b] == marks[b][a] == ARROW else INK for a, b in edges]
    ax.add_collection(LineCollection(routes, colors=colours, linewidths=0.9 * scale, zorder=1))
    for (a, b), points, colour in zip(edges, routes, colours):
        _draw_mark(ax, marks[a][b], points, colour, scale)
        _draw_mark(ax, marks[b][a], points[::-1], colour, scale)
    for label, centre, size, around in zip(labels, centres, sizes, marks):
        style: dict[str, Any] = {
            "facecolor": "white",
            "edgecolor": ACCENT if around else MUTED,
            "linewidth": scale,
            "zorder": 2,
        }
        ax.add_artist(
            FancyBboxPatch(centre - size / 2, size[0], size[1], boxstyle="round,pad=0,rounding_size=5", **style)
        )
        ax.text(*centre, label, ha="center", va="center", size=_FONT * scale, color=INK, zorder=4, **PLAIN)
    return finished(ax, path)


def _box_size(label: str) -> tuple[float, float]:
    lines, font = label.split("\n"), FontProperties(size=_FONT)
    width = max(text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] for line in lines)
    return max(width + 14, 26), 1.2 * _FONT * len(lines) + 9


def _draw_mark(ax: Any, mark: int, points: np.ndarray, colour: str, scale: float) -> None:
    """The mark at the last of the points."""
    tip = points[-1]
    back = points[max(len(points) - 5, 0)] - tip
    back /= max(np.linalg.norm(back), 1e-9)
    if mark == ARROW:
        side = 3.2 * back[::-1] * [1, -1]
        ax.add_artist(Polygon([tip, tip + 9 * back + side, tip + 9 * back - side], color=colour, linewidth=0, zorder=3))
    elif mark == CIRCLE:
        ax.add_artist(
            Circle(tip + 2.8 * back, 2.8, facecolor="white", edgecolor=colour, linewidth=0.9 * scale, zorder=3)
        )
