"""csPCR and its control-variate version (Xu, Huang, Hong, Li and Liu, 2024).

Each source row's score is ranked among those of counterfeits of X, drawn from X's law in the target.
Under the null the weighted rows spread evenly over the labels that the ranks fall into.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ci_plugins.independence.crt.own_statistic import without_nan
from ci_plugins.independence.shift.populations import ShiftQuery
from ci_plugins.inference.covariance import covariance_of_mean
from ci_plugins.inference.monte_carlo import chunks
from ci_plugins.laws.rows import FiniteLaw, RowLaw, ShuffledLaw
from ci_plugins.numerics.extrapolation import Extrapolation
from ci_plugins.numerics.tails import chi2_mixture_log_tail
from ci_plugins.regression.features import indicators
from ci_plugins.regression.model import Regression

Score = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class LawOnRows(NamedTuple):
    """Some rows of both tables, with the target's law of X in each, and X's values under it."""

    rows: np.ndarray
    law: RowLaw | ShuffledLaw
    values: np.ndarray


class Ranking(NamedTuple):
    n_labels: int
    ranks_per_label: int
    score: Score | None
    surrogate: int | None


def fitted_laws(shifted: ShiftQuery) -> tuple[LawOnRows, LawOnRows]:
    """X's law in the target: on the rows that stand for it, and on the source's."""
    column, both_rows = shifted.both.columns[shifted.x], (shifted.standing, shifted.source)
    values = column.values[shifted.standing]
    if column.is_label:
        weights = None if shifted.anchored else shifted.weights
        model = Regression.ridge(shifted.on_z.fitted, values, len(column.levels), 0.1, weights)
        laws: list[RowLaw | ShuffledLaw] = [
            FiniteLaw(column.levels, model(features)) for features in (shifted.on_z.fitted, shifted.on_z.others)
        ]
    else:
        noise = shifted.on_z.projector.held_out_residuals(values[None])[0]
        if not shifted.anchored:  # the weighted quantiles of the residuals
            order = np.argsort(noise)
            noise = noise[order][np.searchsorted(np.cumsum(shifted.weights[order])[:-1], np.arange(len(noise)) + 0.5)]
        centres = values - shifted.on_z.projector.residuals(values[None])[0], shifted.on_z.predictions(values[None])[0]
        laws = [ShuffledLaw(centre, noise) for centre in centres]
    first, second = (LawOnRows(rows, law, column.values[rows]) for rows, law in zip(both_rows, laws))
    return first, second


def cspcr(
    shifted: ShiftQuery,
    known_laws: tuple[LawOnRows, LawOnRows] | None,
    ranking: Ranking,
    enhanced: bool,
    generator: np.random.Generator,
) -> tuple[float, float]:
    """U / n and its log p-value. Each pair of indicators of X and Y gets labels of its own, tested jointly."""
    weights, n_source = shifted.weights, len(shifted.source)
    target, source = known_laws or fitted_laws(shifted)
    outcome = shifted.responses(shifted.y)[0]
    on_z = Extrapolation(shifted.on_z.others, shifted.on_z.fitted, weights)
    if ranking.score:
        outcome = shifted.both.columns[shifted.y].take(shifted.source).numbers()[None]

    def centred(in_source: np.ndarray, in_target: np.ndarray | float = 0.0) -> tuple[np.ndarray, Any]:
        """The default score is x times Y's residual on Z. The plain x * y would see only Y's sign."""
        if ranking.score:
            return in_source, in_target
        return on_z.projector.residuals(in_source), in_target - on_z.predictions(in_source)

    stand_ins = [centred(*_surrogate(shifted, outcome, ranking.surrogate))] if enhanced else []
    labels, *controls = _labels(
        shifted, source, [centred(outcome)[0], *(own for own, _ in stand_ins)], ranking, generator
    )
    terms, from_target = weights * (labels - 1 / ranking.n_labels), np.zeros((len(labels), len(labels)))
    if shifted.anchored and not known_laws:  # a law fitted on the target is as uncertain as a second sample of its size
        from_target = covariance_of_mean(labels) * n_source / len(shifted.target)
    if enhanced:
        [in_target] = _labels(shifted, target, [stand_ins[0][1]], ranking, generator)
        control = weights * (controls[0] - in_target.mean(axis=1, keepdims=True))
        mean_error = covariance_of_mean(in_target)
        covariances = np.mean((terms - terms.mean(axis=1, keepdims=True)) * control, axis=1)
        gamma = covariances / np.maximum(control.var(axis=1) + n_source * np.diag(mean_error), 1e-12)
        terms -= gamma[:, None] * control
        from_target += np.outer(gamma, gamma) * mean_error
    statistic = n_source * float(np.sum(terms.mean(axis=1) ** 2))
    covariance = n_source * (covariance_of_mean(terms) + from_target)
    return statistic, chi2_mixture_log_tail(statistic, np.linalg.eigvalsh(covariance))


def _surrogate(shifted: ShiftQuery, outcome: np.ndarray, named: int | None) -> tuple[np.ndarray, np.ndarray]:
    """What stands in for Y on the source's rows and the target's: a column, or Y's cross-fitted prediction."""
    if named is not None:
        values = np.tile(shifted.both.columns[named].numbers(), (len(outcome), 1))
        return values[:, shifted.source], values[:, shifted.target]
    on_shared = shifted.on_shared(outcome)
    return outcome - on_shared.projector.held_out_residuals(outcome), on_shared.predictions(outcome)


def _labels(
    shifted: ShiftQuery, at: LawOnRows, outcomes: list[np.ndarray], ranking: Ranking, generator: np.random.Generator
) -> list[np.ndarray]:
    """For each set of outcomes the indicators of each row's label, all from the same counterfeits."""
    n_rows, law = len(at.rows), at.law
    columns = shifted.both.columns
    conditions = sorted(shifted.z) if ranking.score else []
    z = np.reshape([columns[j].take(at.rows).numbers() for j in conditions], (len(conditions), n_rows)).T

    def scores(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Components by draws by rows. A rank sees only the sign of y."""
        if ranking.score:
            x = columns[shifted.x].level_numbers(law.levels)[x.astype(int)] if isinstance(law, FiniteLaw) else x
            return without_nan(
                [[ranking.score(draw, y[0], z) for draw in x]], "score", columns[shifted.x], columns[shifted.y]
            )
        features = [x == k for k in range(1, max(len(law.levels), 2))] if isinstance(law, FiniteLaw) else [x]
        signs = np.sign(y) * (np.abs(y) > 1e-7 * np.abs(y).mean())  # a row that is fitted exactly has none
        return np.array([feature * own for feature in features for own in signs])

    observed = [scores(at.values[None], y) for y in outcomes]
    below, tied = ([np.zeros((len(own), n_rows)) for own in observed] for _ in range(2))
    for size in chunks(ranking.n_labels * ranking.ranks_per_label - 1, observed[0].size):
        counterfeits = law.sample(generator, size)
        for j, y in enumerate(outcomes):
            drawn = scores(counterfeits, y)
            below[j] += np.count_nonzero(drawn < observed[j], axis=1)
            tied[j] += np.count_nonzero(drawn == observed[j], axis=1)
    tie_break = generator.random(observed[0][:, 0].shape)
    labels = [(low + np.floor(tie_break * (ties + 1))) // ranking.ranks_per_label for low, ties in zip(below, tied)]
    return [np.vstack([indicators(component, ranking.n_labels) for component in label]) for label in labels]
