"""Draw a monitor's evidence against its threshold."""

import math
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from ci_plugins.report.canvas import ACCENT, MUTED, PLAIN, WARM, Path, axes, finished, wrapped


def plot_evidence(
    question: str, log_e_path: np.ndarray, alpha: float, stopped_at: int | None, path: Path, ax: Any
) -> Any:
    ax = axes(ax, 6.4, 3.6)
    decades, threshold = np.append(0.0, log_e_path) / math.log(10), -math.log10(alpha)
    ax.axhline(0, color=MUTED, linewidth=0.6)
    ax.plot(decades, color=ACCENT, linewidth=1.3, label="e-value")
    ax.axhline(threshold, color=WARM, linestyle="--", linewidth=1, label=f"threshold, 1/α = {1 / alpha:g}")
    if stopped_at:
        ax.plot(
            stopped_at,
            decades[stopped_at],
            "o",
            color=WARM,
            label=f"reached at row {stopped_at:,}",
        )
    ax.yaxis.set_major_locator(MaxNLocator(6, integer=True))  # logs by hand: an e-value can exceed any float
    ax.yaxis.set_major_formatter(lambda value, _: f"$10^{{{value:g}}}$")
    ax.set(xlabel="rows", ylabel="evidence against independence")
    ax.set_title(wrapped(question), loc="left", **PLAIN)
    ax.legend(frameon=False)
    return finished(ax, path)
