"""The distilled CRT under a known law (Liu, Katsevich, Janson and Ramdas, 2022).

T sums the products of X's residuals under its law with weights that depend on Y and Z alone. Its law
follows from X's, so the level holds however poor those weights are.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ci_plugins.independence.model_x import Known
from ci_plugins.inference import monte_carlo
from ci_plugins.inference.covariance import quadratic_form
from ci_plugins.inference.saddlepoint import saddlepoint_log_pvalue
from ci_plugins.laws.rows import FiniteLaw, ScipyLaw
from ci_plugins.numerics.tails import chi2_log_tail

DEFAULT_DRAWS = 1999
_LUMPY_DRAWS = 19_999
_FEW_VALUES = 32
_DOMINANT_SHARE = 0.25  # of T's variance, in one row
_FAR_TAIL = np.log(1e-3)


class Outcome(NamedTuple):
    statistic: float
    log_pvalue: float
    dof: int
    how: str


def distilled(
    known: Known,
    weights: np.ndarray,
    nonlinear: bool,
    n_draws: int | None,
    generator: Callable[[], np.random.Generator],
) -> Outcome:
    law = known.law
    if n_draws is None and isinstance(law, ScipyLaw) and law.is_gaussian and not nonlinear:
        scaled = weights * law.parameters["scale"]
        scaled /= law.parameters["scale"].max()
        statistic, dof = quadratic_form(
            scaled @ ((known.values - law.centre) / law.parameters["scale"]), scaled @ scaled.T
        )
        return Outcome(statistic, chi2_log_tail(statistic, max(dof, 1)), dof, "closed form")
    if n_draws is None and isinstance(law, FiniteLaw) and len(law.levels) == 2 and len(weights) == 1:
        return _binary(known, law.probabilities[1], weights[0], generator)
    return _resampled(known, weights, nonlinear, n_draws or DEFAULT_DRAWS, generator())


def _binary(
    known: Known, chances: np.ndarray, weights: np.ndarray, generator: Callable[[], np.random.Generator]
) -> Outcome:
    """The saddlepoint smooths T's law, which is too eager where that has lumps. Draws then take over."""
    variances = chances * (1 - chances) * weights * weights
    total = variances.sum()
    if total <= 1e-20:
        return Outcome(0.0, 0.0, 1, "closed form")
    statistic = float(weights @ (known.values - chances)) ** 2 / total
    margin = 0.0
    if variances.max() > _DOMINANT_SHARE * total or _takes_few_values(weights):
        outcome = _resampled(known, weights[None], False, _LUMPY_DRAWS, generator())
        if outcome.log_pvalue > _FAR_TAIL:
            return outcome
        margin = float(np.abs(weights).max()) / 2  # beyond the draws' reach, half a step keeps it safe
    log_pvalue = saddlepoint_log_pvalue(known.values, chances, weights, margin)
    return Outcome(statistic, min(log_pvalue, _FAR_TAIL) if margin else log_pvalue, 1, "saddlepoint")


def _takes_few_values(weights: np.ndarray) -> bool:
    head = weights[: 2 * _FEW_VALUES]  # a quick look settles it for continuous weights
    return len(set(head.round(9).tolist())) <= _FEW_VALUES and len(np.unique(weights.round(9))) <= _FEW_VALUES


def _resampled(
    known: Known, weights: np.ndarray, nonlinear: bool, n_draws: int, generator: np.random.Generator
) -> Outcome:
    law, n_rows = known.law, len(known.values)
    features = _features(known, nonlinear)

    def sums(values: np.ndarray) -> np.ndarray:
        return np.hstack([feature @ weights.T for feature in features(values)])

    if isinstance(law, FiniteLaw) and _takes_few_values(weights[0]):
        kinds, counts = np.unique(np.vstack([weights, law.probabilities]).round(12), axis=1, return_counts=True)
        shares = (kinds[len(weights) :] / kinds[len(weights) :].sum(axis=0)).T

        def draw(size: int) -> np.ndarray:  # rows that are alike are drawn together
            totals = generator.multinomial(counts, shares, (size, len(counts))) - counts[:, None] * shares
            return np.einsum("mgk,dg->mkd", totals[:, :, 1:], kinds[: len(weights)]).reshape(size, -1)

        draws = monte_carlo.drawn(draw, n_draws, kinds.size)
    else:
        draws = monte_carlo.drawn(lambda size: sums(law.sample(generator, size)), n_draws, n_rows)
    pooled = np.vstack([sums(known.values[None]), draws])
    statistic, dof = quadratic_form(pooled[0] - draws.mean(axis=0), np.atleast_2d(np.cov(pooled.T)))
    extremeness = monte_carlo.extremeness(pooled)
    return Outcome(
        statistic, monte_carlo.log_pvalue(extremeness[0], extremeness[1:]), dof, f"{n_draws:,} Monte Carlo draws"
    )


def _features(known: Known, nonlinear: bool) -> Callable[[np.ndarray], list[np.ndarray]]:
    """Functions of X, chosen from its law and never from its observed values."""
    law = known.law
    if isinstance(law, FiniteLaw):
        return lambda values: [(values == k) - law.probabilities[k] for k in range(1, max(len(law.levels), 2))]
    deciles = law.quantile(np.array([[0.1], [0.9]]))
    unit = float(np.mean(deciles[1] - deciles[0])) or 1.0
    if not nonlinear:
        return lambda values: [(values - law.centre) / unit]
    middle, spread = deciles.mean(), float(np.ptp(np.quantile(deciles, [0.2, 0.8]))) or 1.0

    def bent(values: np.ndarray) -> list[np.ndarray]:
        bounded = np.tanh((values - middle) / spread)
        return [(values - law.centre) / unit, bounded * bounded, bounded * bounded * bounded]

    return bent
