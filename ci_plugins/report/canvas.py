"""What all pictures share."""

import os
import re
from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.colors import to_hex, to_rgb

from ci_plugins.atomic import atomic_write

INK, MUTED, ACCENT, WARM = "#22303c", "#8a96a3", "#1f6fb2", "#c8553d"
PALE, SLATE = "#f3f5f8", "#5b6773"  # a background, and small print on it
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # a name with $ in it stays text
_LINE_CHARACTERS = 56  # about what fits across the narrowest axes
_UNPRINTABLE = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")

Path = str | os.PathLike[str] | None


def axes(ax: Any, width: float, height: float) -> Any:
    if ax is None:
        ax = plt.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def paler(colour: str, share: float) -> str:
    """Mixed with that share of white."""
    red, green, blue = (part + share * (1 - part) for part in to_rgb(colour))
    return to_hex((red, green, blue))


def printable(name: object) -> str:
    """With escapes for control characters, which would break an SVG file or reverse the text that follows."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(name))


def clipped(text: str, most: int) -> str:
    """On one line. A long text loses its middle, since names that begin alike often differ at the end."""
    text = printable(" ".join(text.split()))
    return text if len(text) <= most else f"{text[: most - most // 3 - 1]}…{text[-(most // 3) :]}"


def wrapped(text: str) -> str:
    """Break a title into lines. matplotlib's own `wrap=True` reads $...$ as mathematics, whatever `parse_math` says."""
    return fill(printable(text), _LINE_CHARACTERS)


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
