"""The law of X in each row of a table, as objects that sample.

A value of X is a float: the number itself, or for a `FiniteLaw` the position of its level.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import ndtri

Rows = np.ndarray | slice

_ROUNDING = 1e-9  # 4.1 - 0.1 misses 4 by 4e-16, and values that a user means to differ do so by far more
_COUNT_PARAMETERS = ("n", "M", "N")  # scipy's names for numbers of trials, which numpy takes only as integers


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
        if isinstance(self.family, RandomVariableFamily):
            return self.family.is_discrete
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
            if isinstance(self.family, stats.rv_discrete):
                return self.family.logpmf(self._unshifted(values), **self._shapes)
            if isinstance(self.family, stats.rv_histogram):
                values = self._inside_last_bin(values)
            return self.family.logpdf(values, **self.parameters)

    def quantile(self, uniforms: np.ndarray) -> np.ndarray:
        uniforms = np.maximum(uniforms, 1e-300)
        if self.is_gaussian:
            return self.centre + self.parameters["scale"] * ndtri(uniforms)
        return self.family.ppf(uniforms, **self.parameters)

    def sample(self, generator: np.random.Generator, n_draws: int) -> np.ndarray:
        size = n_draws, len(next(iter(self.parameters.values())))
        if isinstance(self.family, stats.rv_discrete):
            # scipy would add loc and then cut the sum to an integer.
            draws = self.family.rvs(size=size, random_state=generator, **self._shapes) + self.parameters["loc"]
        else:
            draws = self.family.rvs(size=size, random_state=generator, **self.parameters)
        return np.asarray(draws, dtype=float)

    def normal_scores(self, values: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
        """The values made standard normal. `uniforms` spread a discrete value over its jump."""
        if self.is_gaussian:
            return (values - self.centre) / self.parameters["scale"]
        if isinstance(self.family, stats.rv_discrete):
            share = self.family.cdf(self._unshifted(values), **self._shapes)
        else:
            share = self.family.cdf(values, **self.parameters)
        if self.is_discrete:
            share = share - uniforms * np.exp(self.log_density(values))
        return ndtri(np.clip(share, 1e-15, 1 - 1e-15))

    @cached_property
    def fingerprint(self) -> bytes | None:
        """None unless the family's name and the parameters say all there is to the law."""
        name = str(self.family.name)
        stock = getattr(stats, name, None)
        if type(self.family) is not type(stock) or stock is stats.levy_stable:  # whose meaning is a setting
            return None
        return _digest((name, *self.parameters), np.array(list(self.parameters.values())))

    @cached_property
    def _shapes(self) -> dict[str, np.ndarray]:
        """A discrete family's parameters other than loc."""
        shapes = {name: values for name, values in self.parameters.items() if name != "loc"}
        for name in shapes.keys() & _COUNT_PARAMETERS:
            if (shapes[name] % 1 == 0).all():
                shapes[name] = shapes[name].astype(np.int64)
        return shapes

    def _unshifted(self, values: np.ndarray) -> np.ndarray:
        """A discrete family's values less loc, put back on its support where rounding moved them off."""
        unshifted = values - self.parameters["loc"]
        listed = getattr(self.family, "xk", None)  # the support of rv_discrete(values=...), in order
        if listed is None:
            nearest, step = np.round(unshifted), 1.0
        else:
            nearest = listed[np.searchsorted((listed[:-1] + listed[1:]) / 2, unshifted)]
            step = np.diff(listed).min(initial=1)
        return np.where(np.abs(unshifted - nearest) <= _ROUNDING * step, nearest, unshifted)

    def _inside_last_bin(self, values: np.ndarray) -> np.ndarray:
        """numpy counts a value on a histogram's upper edge in the last bin, but scipy gives it no density."""
        lower, upper = self.family.support(**self.parameters)
        return np.where(values == upper, upper - _ROUNDING * (upper - lower), values)


@dataclass(frozen=True, eq=False)
class RandomVariableFamily:
    """One of scipy's random variables, such as `stats.Uniform(a=0, b=1)`, as a classic family.

    Its one parameter is `row`, which picks from `by_row`: the variable's parameters that differ among rows.
    """

    variable: Any
    by_row: dict[str, np.ndarray]
    name = "random variable"

    @property
    def is_discrete(self) -> bool:
        return any(base.__name__ == "DiscreteDistribution" for base in type(self.variable).__mro__)

    def support(self, row: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._on(row).support()

    def mean(self, row: np.ndarray) -> np.ndarray:
        return np.full(len(row), self._on(row).mean())

    def logpdf(self, values: np.ndarray, row: np.ndarray) -> np.ndarray:
        return self._on(row).logpmf(values) if self.is_discrete else self._on(row).logpdf(values)

    def cdf(self, values: np.ndarray, row: np.ndarray) -> np.ndarray:
        return self._on(row).cdf(values)

    def ppf(self, shares: np.ndarray, row: np.ndarray) -> np.ndarray:
        return self._on(row).icdf(shares) + np.zeros(len(row))

    def rvs(self, size: tuple[int, int], random_state: np.random.Generator, row: np.ndarray) -> np.ndarray:
        # scipy appends the shape of the parameters to the one asked for.
        return self._on(row).sample(size[:1] if self.by_row else size, rng=random_state)

    def _on(self, row: np.ndarray) -> Any:
        if not self.by_row:
            return self.variable
        # scipy has no public way to take some of a variable's elements, nor to reach the variable within another.
        variable = _without_cache(self.variable)
        variable._update_parameters(**{name: values[row] for name, values in self.by_row.items()})
        return variable


@dataclass(frozen=True, eq=False)
class ShuffledLaw:
    """A fitted law of a number: its fitted mean, plus a residual drawn from all rows."""

    centre: np.ndarray
    residuals: np.ndarray

    def sample(self, generator: np.random.Generator, n_draws: int) -> np.ndarray:
        return self.centre + generator.choice(self.residuals, (n_draws, len(self.centre)))


RowLaw = FiniteLaw | ScipyLaw


def _without_cache(variable: Any) -> Any:
    """A copy. A transformed variable keeps its moments in the one within, where they would be those of other rows."""
    fresh = object.__new__(type(variable))  # copy() would make the standard normal of any stats.Normal
    vars(fresh).update(vars(variable))
    fresh.reset_cache()
    if hasattr(fresh, "_dist"):
        fresh._dist = _without_cache(fresh._dist)
    return fresh


def _digest(description: object, numbers: np.ndarray) -> bytes:
    return sha256(repr(description).encode() + numbers.tobytes()).digest()
