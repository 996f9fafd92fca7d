"""What all pictures share."""

from os import PathLike
from typing import Any

import matplotlib.pyplot as plt

INK, MUTED, ACCENT, WARM = "#22303c", "#8a96a3", "#1f6fb2", "#c8553d"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # a name with $ in it stays text

Path = str | PathLike[str] | None


def axes(ax: Any, width: float, height: float) -> Any:
    if ax is None:
        ax = plt.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def finished(ax: Any, path: Path) -> Any:
    if path is not None:
        ax.figure.savefig(path, dpi=min(200, 6000 / max(ax.figure.get_size_inches())))
    return ax
