"""Draw how far apart two groups of rows are in each column, before and after weighting."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ci_plugins.report.canvas import ACCENT, MUTED, PALE, PLAIN, Path, axes, clipped, finished, wrapped


def plot_balance(balance: pd.DataFrame, gap: str, effective_n: Sequence[float], path: Path, ax: Any) -> Any:
    rows = range(len(balance))
    levels = zip(balance.column, balance.level)
    names = [clipped(f"{name} = {level}" if level != "" else str(name), 40) for name, level in levels]
    ax = axes(ax, 5.2 + 0.08 * max(map(len, names), default=0), 1.5 + 0.24 * len(balance))
    ax.axvspan(-0.1, 0.1, color=PALE)
    ax.axvline(0, color=MUTED, linewidth=0.6)
    ax.hlines(rows, balance.gap_before, balance.gap_after, color=MUTED, linewidth=0.6)
    ax.plot(balance.gap_before, rows, "o", color=MUTED, markerfacecolor="white", label="before")
    ax.plot(balance.gap_after, rows, "o", color=ACCENT, label="weighted")
    ax.set_yticks(rows, names, size=9, **PLAIN)
    ax.set(ylim=(max(len(balance), 1) - 0.5, -0.5))
    ax.set_xlabel(wrapped(f"{gap}, in standard deviations"), size=9, **PLAIN)
    ax.set_title(f"effective n = {' and '.join(f'{n:,.0f}' for n in effective_n)}", loc="left", size=9)
    spacing = {"borderaxespad": 0, "handletextpad": 0, "columnspacing": 0.6}
    ax.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1), fontsize=9, **spacing)
    return finished(ax, path)
