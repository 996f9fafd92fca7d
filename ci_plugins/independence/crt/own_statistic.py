"""The CRT with a statistic of the user's own."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ci_plugins.errors import OptionError, listing
from ci_plugins.independence.model_x import Known
from ci_plugins.independence.query import Query
from ci_plugins.inference import monte_carlo
from ci_plugins.laws.rows import FiniteLaw, ShuffledLaw
from ci_plugins.learner.options.base import Residuals
from ci_plugins.table import Column

Statistic = Callable[[np.ndarray, np.ndarray, np.ndarray], float]


class FittedLaw(NamedTuple):
    x: int
    y: int
    law: FiniteLaw | ShuffledLaw
    values: np.ndarray


def fitted_law(query: Query, residuals: Residuals) -> FittedLaw:
    column = query.column(query.x)
    if (probabilities := residuals.probabilities) is not None:
        return FittedLaw(query.x, query.y, FiniteLaw(column.levels, probabilities), column.values)
    noise = residuals.values[0] * column.unit
    return FittedLaw(query.x, query.y, ShuffledLaw(column.values - noise, noise), column.values)


def resample_statistic(
    query: Query, source: Known | FittedLaw, statistic: Statistic, n_draws: int
) -> tuple[float, float]:
    """The statistic and its log p-value. Z's columns come in the order of their names."""
    generator, law, names = query.generator(), source.law, query.table.names
    conditions = sorted(query.z, key=lambda j: (str(type(names[j])), names[j]))
    x, y = query.column(source.x), query.column(source.y)
    y_numbers, z = y.numbers(), np.reshape([query.column(j).numbers() for j in conditions], (-1, query.n)).T

    def scores(samples: np.ndarray) -> np.ndarray:
        samples = x.level_numbers(law.levels)[samples.astype(int)] if isinstance(law, FiniteLaw) else samples
        return without_nan([float(statistic(sample, y_numbers, z)) for sample in samples], "statistic", x, y)

    [observed] = scores(source.values[None].copy())
    draws = monte_carlo.drawn(lambda size: scores(law.sample(generator, size)), n_draws, query.n)
    return observed, monte_carlo.log_pvalue(observed, draws)


def without_nan(values: list, option: str, *pair: Column) -> np.ndarray:
    """What a function of the user's returned."""
    numbers = np.array(values, dtype=float)
    if np.isnan(numbers).any():
        raise OptionError(
            f"Your {option} returned NaN for the columns {listing(column.name for column in pair)}. "
            "It must give a number for every draw of x, even a constant one."
        )
    return numbers
