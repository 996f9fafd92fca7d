"""Draw how far apart two groups of rows are in each column, before and after weighting."""

from collections.abc import Sequence
from textwrap import shorten
from typing import Any

import pandas as pd

from ci_plugins.report.canvas import ACCENT, MUTED, PLAIN, Path, axes, finished, wrapped


def plot_balance(balance: pd.DataFrame, gap: str, effective_n: Sequence[float], path: Path, ax: Any) -> Any:
    rows = range(len(balance))
    ax = axes(ax, 6.4, 1.5 + 0.26 * len(balance))
    ax.axvspan(-0.1, 0.1, color="#f3f5f8")
    ax.axvline(0, color=MUTED, linewidth=0.6)
    ax.hlines(rows, balance.gap_before, balance.gap_after, color=MUTED, linewidth=0.6)
    ax.plot(balance.gap_before, rows, "o", color=MUTED, markerfacecolor="white", label="before")
    ax.plot(balance.gap_after, rows, "o", color=ACCENT, label="weighted")
    names = [f"{name} = {level}" if level != "" else str(name) for name, level in zip(balance.column, balance.level)]
    ax.set_yticks(rows, [shorten(name, 40, placeholder="…") for name in names], **PLAIN)
    ax.set(
        ylim=(max(len(balance), 1) - 0.5, -0.5),
    )
    ax.set_xlabel(wrapped(f"{gap}, in standard deviations"), **PLAIN)
    ax.set_title(f"effective n = {' and '.join(f'{n:,.0f}' for n in effective_n)}", loc="left", size=10)
    ax.legend(frameon=False, ncols=2, loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    return finished(ax, path)
