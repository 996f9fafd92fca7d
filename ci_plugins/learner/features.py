"""A feature is a function of the conditions. It knows its values on the fitted rows, and how to get them on others."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ci_plugins.numerics.compiled import Kernel

type Known = dict[Feature, np.ndarray]  # on other rows. It starts with the conditions' cells


class Feature:
    __slots__ = ("inputs", "rule", "values")

    def __init__(self, values: np.ndarray, rule: Callable[..., np.ndarray] = np.asarray, *inputs: Feature) -> None:
        self.values, self.rule, self.inputs = values, rule, inputs

    @classmethod
    def of(cls, rule: Callable[..., np.ndarray], *inputs: Feature) -> Feature:
        return cls(rule(*[own.values for own in inputs]), rule, *inputs)

    def on(self, known: Known) -> np.ndarray:
        if self not in known:
            known[self] = self.rule(*[own.on(known) for own in self.inputs])
        return known[self]

    def sources(self) -> set[Feature]:
        """Itself, and all that it is made from."""
        found, waiting = {self}, [self]
        while waiting:
            waiting += (new := set(waiting.pop().inputs) - found)
            found |= new
        return found


@dataclass(frozen=True)
class Step:
    """1 on one side of a cut along an axis, and 0 on the other."""

    axis: Feature
    cut: float
    is_above: bool

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return (values > self.cut if self.is_above else values <= self.cut).astype(float)

    def feature(self) -> Feature:
        return Feature.of(self, self.axis)


def product(factors: Sequence[Feature]) -> Feature:
    return factors[0] if len(factors) == 1 else Feature.of(_multiplied, *factors)


def hat(axis: Feature, low: float, peak: float, high: float) -> Feature:
    """It rises from 0 to 1 and falls back, in straight lines. An end at infinity makes it a ramp."""
    return Feature.of(partial(_hat, peak, 1 / max(peak - low, 1e-9), 1 / max(high - peak, 1e-9)), axis)


def combination(slopes: np.ndarray, features: Sequence[Feature]) -> Feature:
    return Feature.of(partial(_combined, slopes), *features)


def lookup(table: np.ndarray, codes: Feature) -> Feature:
    """The table's entry for each code, and 0 for a level that is new."""
    return Feature.of(np.append(table, 0.0).take, codes)


def standardised(feature: Feature) -> Feature:
    centre = feature.values.mean()
    centred = feature.values - centre
    spread = math.sqrt(centred @ centred / len(centred))
    spread = spread if spread > 1e-12 * abs(centre) else 1.0  # or else it is a constant, but for rounding
    return Feature(centred / spread, partial(_scaled, centre, spread), feature)


def _scaled(centre: float, spread: float, values: np.ndarray) -> np.ndarray:
    return (values - centre) / spread


def _multiplied(first: np.ndarray, *others: np.ndarray) -> np.ndarray:
    return math.prod(others, start=first)


def _combined(slopes: np.ndarray, *rows: np.ndarray) -> np.ndarray:
    return slopes @ np.array(rows)


@Kernel
def _hat(peak: float, rise: float, fall: float, values: np.ndarray) -> np.ndarray:
    heights = np.empty(len(values))
    for i in range(len(values)):
        heights[i] = max(1 + min((values[i] - peak) * rise, (peak - values[i]) * fall), 0.0)
    return heights
