"""Paint the drawing of a graph with matplotlib, with its legend below."""

from typing import Any

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, FancyBboxPatch, Polygon

from ci_plugins.report.canvas import INK, MUTED, PALE, PLAIN, SLATE, Path, axes, finished, paler
from ci_plugins.report.drawing import (
    CIRCLE_RADIUS,
    FONT,
    MARGIN,
    SMALL_FONT,
    Box,
    Drawing,
    Line,
    sample_line,
    text_size,
)
from ci_plugins.report.strokes import Key

_LEAST_WIDTH = 380.0
_KEY_FONT, _KEY_HEIGHT, _SAMPLE = 8.5, 15.0, 28.0
_USUAL_WIDTH = 640.0  # a wider picture is seen from further off, so its legend grows
_FAINT = 0.7


def plot_graph(drawing: Drawing, path: Path, ax: Any) -> Any:
    low, high = drawing.low.copy(), drawing.high.copy()
    high[0] = max(high[0], low[0] + _LEAST_WIDTH) if drawing.legend else high[0]
    zoom = max((high[0] - low[0]) / _USUAL_WIDTH, 1.0) ** 0.7
    spots = low + [MARGIN, 0] + zoom * _legend_spots(drawing.legend, (high[0] - low[0] - MARGIN) / zoom)
    low[1] = spots[:, 1].min() - MARGIN * zoom if len(spots) else low[1]

    own_figure = ax is None
    ax = axes(ax, *(high - low) / 72)
    if own_figure:
        ax.figure.set_layout_engine("none")
        ax.set_position([0, 0, 1, 1])
    scale = float(min(ax.get_position().size * ax.figure.get_size_inches() * 72 / (high - low)))
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), aspect="equal")
    ax.set_axis_off()

    for title, bottom, top in drawing.bands:
        ax.axhspan(bottom, top, color=PALE, linewidth=0, zorder=0)
        ax.text(low[0] + 6, (bottom + top) / 2, title, color=SLATE, va="center", size=9 * scale, gid="tier", **PLAIN)
    for line in drawing.lines:
        _paint_line(ax, line, scale, "edge")
    for box in drawing.boxes:
        _paint_box(ax, box, scale)
    for key, spot in zip(drawing.legend, spots):
        if key.fill:
            size = zoom * np.array([_SAMPLE, 10])
            _paint_box(ax, Box("", spot + [size[0] / 2, 0], size, key.fill, True), scale)
        else:
            _paint_line(ax, sample_line(key, spot, zoom * _SAMPLE), scale, "key")
        left, font = spot[0] + zoom * (_SAMPLE + 5), _KEY_FONT * zoom * scale
        ax.text(left, spot[1], key.words, color=INK, va="center", size=font, gid="key", **PLAIN)
    return finished(ax, path)


def _legend_spots(legend: list[Key], width: float) -> np.ndarray:
    """The left end of each entry, in as few rows as fit the width. They read down, and then across."""
    widths = [text_size(key.words, _KEY_FONT)[0] + _SAMPLE + 20 for key in legend]
    for n_rows in range(min(3, len(legend)) or 1, len(legend) + 2):
        lefts = np.cumsum([0, *(max(widths[k : k + n_rows]) for k in range(0, len(legend), n_rows))])
        if lefts[-1] <= width:
            break
    return np.array([(lefts[k // n_rows], -_KEY_HEIGHT * (k % n_rows + 0.8)) for k in range(len(legend))]).reshape(
        -1, 2
    )


def _paint_line(ax: Any, line: Line, scale: float, gid: str) -> None:
    def shade(colour: str) -> str:
        return paler(colour, _FAINT) if line.is_faint else colour

    colour, width, dashes = line.stroke
    depth = 0.5 if line.is_faint else 1 + width / 10  # a strong edge lies over a weak one
    pattern = (0, [length / width for length in dashes]) if dashes else "-"  # matplotlib counts in line widths
    style: dict[str, Any] = {"linewidth": width * scale, "linestyle": pattern, "solid_capstyle": "butt"}
    ax.add_artist(Line2D(*line.points.T, color=shade(colour), zorder=depth, gid=gid, **style))
    style = {"edgecolor": shade(colour), "linewidth": 0.8 * scale, "zorder": depth + 1, "gid": gid}
    for corners, fill in line.heads:
        ax.add_artist(Polygon(corners, facecolor=shade(fill), **style))
    for centre in line.circles:
        ax.add_artist(Circle(tuple(centre), CIRCLE_RADIUS, facecolor="white", **style))
    if line.number_at is not None:
        backing = {"boxstyle": "round,pad=0.15", "facecolor": "white", "linewidth": 0}
        style = {"ha": "center", "va": "center", "size": SMALL_FONT * scale, "bbox": backing, "zorder": 3}
        ax.text(*line.number_at, line.number, color=INK, gid="number", **style, **PLAIN)


def _paint_box(ax: Any, box: Box, scale: float) -> None:
    style: dict[str, Any] = {"facecolor": box.fill, "edgecolor": INK if box.is_joined else MUTED, "zorder": 4}
    corner, shape = box.centre - box.size / 2, "round,pad=0,rounding_size=5"
    ax.add_artist(FancyBboxPatch(corner, box.size[0], box.size[1], boxstyle=shape, linewidth=0.8 * scale, **style))
    if box.text:
        style = {"ha": "center", "va": "center", "size": FONT * scale, "zorder": 5, "gid": "name"}
        ax.text(*box.centre, box.text, color=INK if box.is_joined else SLATE, **style, **PLAIN)
