"""A forest plot: the confidence set, the naive interval, and the structures behind the set."""

import math
from typing import Any

import numpy as np

from ci_plugins.effects.intervals import Interval
from ci_plugins.effects.record import EffectRecord
from ci_plugins.report.canvas import ACCENT, MUTED, PLAIN, SLATE, WARM, Path, axes, clipped, finished, wrapped
from ci_plugins.report.effect import interval_text, names_text, part_texts, telling_parts

_MOST_STRUCTURES = 10


def plot_effect(effect: EffectRecord, path: Path, ax: Any) -> Any:
    lone_zero = [(effect.null, effect.null)] if effect.has_lone_zero else []
    title = f"{100 * effect.level:g}% confidence set" + (" (empty)" if effect.empty else "")
    rows = [(title, effect.intervals + lone_zero, effect.estimate, ACCENT, 4.0)]
    if effect.naive is not None:
        rows.append(("naive interval", [effect.naive], math.nan, WARM, 2.5))
    parts = telling_parts(effect, _MOST_STRUCTURES)
    for part, words in zip(parts, part_texts(effect, parts)):
        share = "" if math.isnan(part.share) else f" ({part.share:.0%})"
        rows.append((clipped(words, 54) + share, [part.interval], part.estimate, MUTED, 1.3))
    ends = [effect.null, *(end for row in rows for interval in row[1] for end in interval if math.isfinite(end))]
    margin = 0.08 * (max(ends) - min(ends)) or 1.0
    limits = min(ends) - margin, max(ends) + margin

    below = wrapped(effect.quantity)
    above = "" if effect.adjustment is None else wrapped(f"main set: {names_text(effect.adjustment)}")
    width = 5.8 + 0.065 * max(len(row[0]) for row in rows)
    ax = axes(ax, width, 0.8 + 0.34 * len(rows) + 0.15 * len(f"{above}\n{below}".splitlines()))
    ax.axvline(effect.null, color=MUTED, linewidth=0.6, linestyle=":")
    for place, (_, intervals, estimate, colour, width) in enumerate(rows):
        for low, high in intervals:
            style = {
                "color": colour,
                "linewidth": width,
                "solid_capstyle": "butt",
                "markersize": 3 + width,
                "clip_on": False,
            }
            ax.plot(np.clip([low, high], *limits), [place] * 2, marker="o" if low == high else "", **style)
            for end, limit, marker in zip((low, high), limits, "<>"):
                ax.plot([limit] * math.isinf(end), [place] * math.isinf(end), marker, **style)
        ax.plot(estimate, place, "o", color=colour, markersize=3 + 1.2 * width)
        ax.text(
            1.03, place, _ends_text(intervals), transform=ax.get_yaxis_transform(), va="center", size=8.5, color=SLATE
        )
    ax.set_yticks(range(len(rows)), [row[0] for row in rows], size=9, **PLAIN)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.set(xlim=limits, ylim=(len(rows) - 0.5, -0.7))
    ax.set_xlabel(below, size=9, **PLAIN)
    ax.set_title(above, loc="left", size=9, **PLAIN)
    return finished(ax, path)


def _ends_text(intervals: list[Interval]) -> str:
    lines = "\nor ".join(interval_text(*interval) for interval in intervals[:2])
    return f"{lines} or more" if len(intervals) > 2 else lines
