"""The law of X in each row of a table, as objects that sample.

A value of X is a float: the number itself, or for a `FiniteLaw` the position of its level.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtri

Rows = np.ndarray | slice


@dataclass(frozen=True, eq=False)
class FiniteLaw:
    """Probabilities of a few levels, as levels by rows."""

    levels: tuple[Any, ...]
    probabilities: np.ndarray

    def take(self, rows: Rows) -> FiniteLaw:
        return replace(self, probabilities=self.probabilities[:, rows])

    def log_density(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.probabilities[values.astype(np.intp), np.arange(len(values))])

    def quantile(self, uniforms: np.ndarray) -> np.ndarray:
        values = np.zeros(uniforms.shape)
        for bound in np.cumsum(self.probabilities[:-1], axis=0):
            values += uniforms >= bound
        return values

    def sample(self, generator: np.random.Generator, n_draws: int) -> np.ndarray:
        return self.quantile(generator.random((n_draws, self.probabilities.shape[1])))

    @cached_property
    def fingerprint(self) -> bytes | None:
        return _digest(self.levels, self.probabilities)


@dataclass(frozen=True, eq=False)
class ScipyLaw:
    """A scipy distribution with one value of each parameter for each row."""

    family: Any
    parameters: dict[str, np.ndarray]

    @classmethod
    def normal(cls, mean: np.ndarray, sd: float) -> ScipyLaw:
        return cls(stats.norm, {"loc": mean, "scale": np.full(len(mean), sd)})

    @property
    def is_gaussian(self) -> bool:
        return type(self.family) is type(stats.norm)

    @property
    def is_discrete(self) -> bool:
        return isinstance(self.family, stats.rv_discrete)

    @cached_property
    def centre(self) -> np.ndarray:
        """The mean, or the median where there is none."""
        if self.is_gaussian:
            return self.parameters["loc"]
        mean = self.family.mean(**self.parameters)
        return mean if np.isfinite(mean).all() else np.where(np.isfinite(mean), mean, self.quantile(np.array(0.5)))

    def take(self, rows: Rows) -> ScipyLaw:
        return replace(self, parameters={name: values[rows] for name, values in self.parameters.items()})

    def log_density(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return (self.family.logpmf if self.is_discrete else self.family.logpdf)(values, **self.parameters)

    def quantile(self, uniforms: np.ndarray) -> np.ndarray:
        uniforms = np.maximum(uniforms, 1e-300)
        if self.is_gaussian:
            return self.centre + self.parameters["scale"] * ndtri(uniforms)
        return self.family.ppf(uniforms, **self.parameters)

    def sample(self, generator: np.random.Generator, n_draws: int) -> np.ndarray:
        size = n_draws, len(self.parameters["loc"])
        return np.asarray(self.family.rvs(size=size, random_state=generator, **self.parameters), dtype=float)

    def normal_scores(self, values: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        """The values made standard normal. `uniforms` spread a discrete value over its jump."""
        if self.is_gaussian:
            return (values - self.centre) / self.parameters["scale"]
        share = self.family.cdf(values, **self.parameters)
        if self.is_discrete:
            share = share - uniforms * np.exp(self.log_density(values))
        return ndtri(np.clip(share, 1e-15, 1 - 1e-15))

    @cached_property
    def fingerprint(self) -> bytes | None:
        """None for a family of the user's own, whose name says nothing of what it does."""
        name = str(self.family.name)
        if type(self.family) is not type(getattr(stats, name, None)):
            return None
        return _digest((name, *self.parameters), np.array(list(self.parameters.values())))


@dataclass(frozen=True, eq=False)
class ShuffledLaw:
    """A fitted law of a number: its fitted mean, plus a residual drawn from all rows."""

    centre: np.ndarray
    residuals: np.ndarray

    def sample(self, generator: np.random.Generator, n_draws: int) -> np.ndarray:
        return self.centre + generator.choice(self.residuals, (n_draws, len(self.centre)))


RowLaw = FiniteLaw | ScipyLaw


def _digest(description: object, numbers: np.ndarray) -> bytes:
    return sha256(repr(description).encode() + numbers.tobytes()).digest()
