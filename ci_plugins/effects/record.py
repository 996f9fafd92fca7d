"""A confidence set for a causal effect, as plain data."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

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
    def zero(cls, note: str, null: float = 0.0) -> Structure:
        return cls(None, null, null, null, note=note)

    @property
    def is_zero(self) -> bool:
        return self.adjustment is None and self.low == self.high

    @property
    def interval(self) -> Interval:
        return self.low, self.high


class Overlap(NamedTuple):
    """How well each arm stands for the population. A pair has the first arm of the contrast first."""

    is_poor: bool
    unsupported: float  # the share of the population that is unlike every row of one arm
    rows: tuple[int, ...]
    effective_rows: tuple[float, ...]  # the rows of equal weight that would be as precise


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity:
    """Shares of residual variance that a hidden confounder must explain, of both the cause and the outcome.

    `measured` has those of each adjusted column, strongest first, and the estimate if a hidden one were as strong.
    """

    to_remove_estimate: float
    to_reach_zero: float  # with the interval
    measured: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class EffectRecord:
    """The fields of an `EffectSet`. On the ratio scale, "zero" stands for no effect, which is a ratio of 1."""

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
    estimate: float = math.nan
    n_used: int = 0
    rows: str = ""  # in words: the population, and what was done about missing cells
    overlap: Overlap | None = None
    cautions: tuple[str, ...] = ()
    adjustment: tuple[Hashable, ...] | None = None  # behind `estimate`
    null: float = 0.0

    def __post_init__(self) -> None:
        covers_zero = any(low <= self.null <= high for low, high in self.intervals)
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
        return bool(value == self.null and self.zero_plausible) or any(
            low <= value <= high for low, high in self.intervals
        )

    @property
    def has_lone_zero(self) -> bool:
        """Zero is plausible, and in no interval."""
        return self.zero_plausible and not any(low <= self.null <= high for low, high in self.intervals)
