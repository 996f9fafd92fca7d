"""What all pictures share."""

import os
from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt

from ci_plugins.atomic import atomic_write

INK, MUTED, ACCENT, WARM = "#22303c", "#8a96a3", "#1f6fb2", "#c8553d"
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # a name with $ in it stays text
_LINE_CHARACTERS = 56  # about what fits across the narrowest axes

Path = str | os.PathLike[str] | None


def axes(ax: Any, width: float, height: float) -> Any:
    if ax is None:
        ax = plt.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def wrapped(text: str) -> str:
    """Break a title into lines. matplotlib's own `wrap=True` reads $...$ as mathematics, whatever `parse_math` says."""
    return fill(text, _LINE_CHARACTERS)


def finished(ax: Any, path: Path) -> Any:
    dpi = min(200, 6000 / max(ax.figure.get_size_inches()))
    if isinstance(path, str | os.PathLike):
        stem, ending = os.path.splitext(path)
        ending = ending[1:] or plt.rcParams["savefig.format"]
        with atomic_write(f"{stem}.{ending}") as file:
            ax.figure.savefig(file, format=ending, dpi=dpi)
    elif path is not None:  # an open file
        ax.figure.savefig(path, dpi=dpi)
    return ax
