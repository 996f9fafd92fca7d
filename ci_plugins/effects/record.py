"""A confidence set for a causal effect, as plain data."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from ci_plugins.effects.intervals import Interval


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

    @property
    def is_zero(self) -> bool:
        return self.adjustment is None and self.estimate == 0

    @property
    def interval(self) -> Interval:
        return self.low, self.high

    def describe(self) -> str:
        if self.adjustment is None:
            return self.note
        words = f"adjusting for {', '.join(map(str, self.adjustment)) or 'nothing'}"
        return f"{words} ({self.note})" if self.note else words


@dataclass(frozen=True, eq=False, repr=False)
class EffectRecord:
    """The fields of an `EffectSet`."""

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
    def width(self) -> float:
        return float(sum(high - low for low, high in self.intervals))

    @property
    def empty(self) -> bool:
        """No effect is plausible, which means that the data reject the method's assumptions."""
        return not self.intervals and not self.zero_plausible

    def __contains__(self, value: float) -> bool:
        return bool(value == 0 and self.zero_plausible) or any(low <= value <= high for low, high in self.intervals)

    @property
    def has_lone_zero(self) -> bool:
        """Zero is plausible, and in no interval."""
        return self.zero_plausible and not any(low <= 0 <= high for low, high in self.intervals)
