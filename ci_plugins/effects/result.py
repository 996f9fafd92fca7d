"""A confidence set for a causal effect, and what it says in words."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from html import escape
from importlib import import_module
from os import PathLike
from textwrap import fill
from typing import Any, NamedTuple

import pandas as pd

from ci_plugins.effects.intervals import Interval

_MOST_PRINTED = 6


class Structure(NamedTuple):
    """One way that the columns may be related. `adjustment` is None where it needs or allows none."""

    adjustment: tuple[Hashable, ...] | None
    estimate: float
    low: float
    high: float
    share: float = math.nan  # of the searches in which it came up
    note: str = ""

    @classmethod
    def zero(cls, note: str, share: float = math.nan) -> Structure:
        return cls(None, 0.0, 0.0, 0.0, share, note)

    def describe(self) -> str:
        if self.adjustment is None:
            return self.note
        return f"adjusting for {', '.join(map(str, self.adjustment)) or 'nothing'}{f' ({self.note})' * bool(self.note)}"


@dataclass(frozen=True, eq=False, repr=False)
class EffectSet:
    """The total effects of `cause` on `effect` that the data leave plausible.

    The set is `intervals`, plus zero if `zero_plausible`. `naive` is the interval that trusts the one
    best graph, for comparison. `assumption_pvalue` tests equal variances, where they are assumed.
    """

    cause: Hashable
    effect: Hashable
    method: str
    level: float
    intervals: list[Interval]
    zero_plausible: bool
    naive: Interval | None
    parts: list[Structure]
    quantity: str
    assumptions: str
    advice: str = ""
    assumption_pvalue: float | None = None

    def __post_init__(self) -> None:
        covers_zero = any(low <= 0 <= high for low, high in self.intervals)
        object.__setattr__(self, "zero_plausible", bool(self.zero_plausible or covers_zero))
        if covers_zero:  # no knowledge of directions would then exclude zero
            object.__setattr__(self, "advice", "")

    @property
    def structures(self) -> pd.DataFrame:
        """The adjustment sets behind the result, with their estimates and how often each came up."""
        return pd.DataFrame(self.parts, columns=Structure._fields)

    @property
    def width(self) -> float:
        return float(sum(high - low for low, high in self.intervals))

    @property
    def empty(self) -> bool:
        """No effect is plausible, which means that the data reject the method's assumptions."""
        return not self.intervals and not self.zero_plausible

    def __contains__(self, value: float) -> bool:
        return bool(value == 0 and self.zero_plausible) or any(low <= value <= high for low, high in self.intervals)

    def plot(self, path: str | PathLike[str] | None = None, *, ax: Any = None) -> Any:
        """A forest plot of the set, the naive interval and the structures. Returns matplotlib's Axes."""
        return import_module("ci_plugins.report.forest").plot_effect(self, path, ax)

    def _set_text(self) -> str:
        pieces = [_interval_text(*interval) for interval in self.intervals[:_MOST_PRINTED]]
        pieces += ["further intervals"] * (len(self.intervals) > _MOST_PRINTED)
        lone_zero = self.zero_plausible and not any(low <= 0 <= high for low, high in self.intervals)
        return " or ".join(["exactly 0"] * lone_zero + pieces) or "empty"

    def _conclusion(self) -> str:
        if self.empty:
            return "The set is empty: the data reject the assumptions. Use method='resampled'."
        if not self.intervals:
            return f"No plausible structure gives {self.cause} an effect on {self.effect}."
        if math.isinf(self.width):
            return (
                "Zero is plausible, and so is any other value: some plausible structure does not identify the effect."
            )
        if self.zero_plausible:
            return f"Zero is plausible, so the data do not show an effect. {self.advice}".strip()
        signs = {"positive" if low > 0 else "negative" for low, _ in self.intervals}
        return f"Zero is not plausible: the effect is {' or '.join(sorted(signs))}."

    def __repr__(self) -> str:
        head = f"Effect of {self.cause} on {self.effect}, {100 * self.level:g}% confidence set ({self.method}): "
        head += self._set_text()
        paragraphs = [self._conclusion(), f"The effect is {self.quantity}.", f"Assumed: {self.assumptions}"]
        if self.naive is not None:
            paragraphs.append(f"The naive interval, which trusts the one best graph, is {_interval_text(*self.naive)}.")
        lines = [head, *(fill(text, 100, initial_indent="  ", subsequent_indent="    ") for text in paragraphs)]
        lines += ["  Structures:"] * bool(self.parts)
        for part in self.parts[:_MOST_PRINTED]:
            share = "" if math.isnan(part.share) else f"{part.share:4.0%} of searches: "
            lines.append(f"    {share}{_interval_text(part.low, part.high)}, {part.describe()}")
        if len(self.parts) > _MOST_PRINTED:
            lines.append(f"    and {len(self.parts) - _MOST_PRINTED} more, in .structures")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def _interval_text(low: float, high: float) -> str:
    if low == high == 0:
        return "exactly 0"
    size = max(abs(low), abs(high))
    digits = 3 + (max(int(math.log10(size / (high - low))), 0) if 0 < high - low < math.inf else 0)
    return f"[{low:.{digits}g}, {high:.{digits}g}]"
