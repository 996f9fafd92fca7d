"""csPCR and its control-variate version (Xu, Huang, Hong, Li and Liu, 2024).

Each source row's score is ranked among those of counterfeits of X, drawn from X's law in the target.
Under the null the weighted rows spread evenly over the labels that the ranks fall into.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ci_plugins.independence.shift.populations import Sample
from ci_plugins.inference.monte_carlo import chunks
from ci_plugins.models.ridge import Ridge, indicators
from ci_plugins.models.row_laws import FiniteLaw, RowLaw, ShuffledLaw
from ci_plugins.models.smoother import Smoother
from ci_plugins.numerics.tails import chi2_mixture_log_tail
from ci_plugins.table.column import level_numbers

Score = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


class Rows(NamedTuple):
    """Some rows of both tables, with the target's law of X in each, and X's values under it."""

    rows: np.ndarray
    law: RowLaw | ShuffledLaw
    values: np.ndarray


class Settings(NamedTuple):
    n_labels: int
    ranks_per_label: int
    score: Score | None
    surrogate: int | None


def fitted_laws(sample: Sample) -> tuple[Rows, Rows]:
    """X's law in the target: on the rows that stand for it, and on the source's."""
    column, both_rows = (
        sample.both.columns[sample.x],
        (sample.target if sample.anchored else sample.source, sample.source),
    )
    values = column.values[both_rows[0]]
    if column.is_label:
        weights = None if sample.anchored else sample.weights
        model = Ridge.fit(sample.z_features[0], values, len(column.levels), 0.1, weights)
        laws: list[RowLaw | ShuffledLaw] = [FiniteLaw(column.levels, model(features)) for features in sample.z_features]
    else:
        noise = sample.on_z.held_out_residuals(values[None])[0]
        if not sample.anchored:  # the weighted quantiles of the residuals
            order = np.argsort(noise)
            noise = noise[order][np.searchsorted(np.cumsum(sample.weights[order])[:-1], np.arange(len(noise)) + 0.5)]
        centres = values - sample.on_z.residuals(values[None])[0], sample.on_z.predictions(values[None])[0]
        laws = [ShuffledLaw(centre, noise) for centre in centres]
    first, second = (Rows(rows, law, column.values[rows]) for rows, law in zip(both_rows, laws))
    return first, second


def cspcr(
    sample: Sample,
    known_laws: tuple[Rows, Rows] | None,
    settings: Settings,
    enhanced: bool,
    generator: np.random.Generator,
) -> tuple[float, float]:
    """U / n and its log p-value. Each pair of indicators of X and Y gets labels of its own, tested jointly."""
    weights, n_source = sample.weights, len(sample.source)
    target, source = known_laws or fitted_laws(sample)
    outcome = sample.responses(sample.y, sample.source)
    on_z = Smoother.of(sample.z_features[1], sample.z_features[0], weights)
    if settings.score:
        outcome = sample.both.columns[sample.y].take(sample.source).numbers()[None]

    def centred(in_source: np.ndarray, in_target: np.ndarray | float = 0.0) -> tuple[np.ndarray, Any]:
        """The default score is x times Y's residual on Z. The plain x * y would see only Y's sign."""
        return (
            (in_source, in_target)
            if settings.score
            else (on_z.residuals(in_source), in_target - on_z.predictions(in_source))
        )

    stand_ins = [centred(*_surrogate(sample, outcome, settings.surrogate))] if enhanced else []
    labels, *controls = _labels(
        sample, source, [centred(outcome)[0], *(own for own, _ in stand_ins)], settings, generator
    )
    terms, size_ratio = weights * (labels - 1 / settings.n_labels), n_source / len(sample.target)
    # A law fitted on the target's rows is as uncertain as a second sample of that size.
    from_target = np.cov(labels) * size_ratio * (sample.anchored and not known_laws)
    if enhanced:
        [in_target] = _labels(sample, target, [stand_ins[0][1]], settings, generator)
        control = weights * (controls[0] - in_target.mean(axis=1, keepdims=True))
        mean_error = np.cov(in_target) * size_ratio
        covariances = np.mean((terms - terms.mean(axis=1, keepdims=True)) * control, axis=1)
        gamma = covariances / np.maximum(control.var(axis=1) + np.diag(mean_error), 1e-12)
        terms -= gamma[:, None] * control
        from_target += np.outer(gamma, gamma) * mean_error
    statistic = n_source * float(np.sum(terms.mean(axis=1) ** 2))
    return statistic, chi2_mixture_log_tail(statistic, np.linalg.eigvalsh(np.cov(terms) + from_target))


def _surrogate(sample: Sample, outcome: np.ndarray, named: int | None) -> tuple[np.ndarray, np.ndarray]:
    """What stands in for Y on the source's rows and the target's: a column, or Y's cross-fitted prediction."""
    if named is not None:
        values = np.tile(sample.both.columns[named].numbers(), (len(outcome), 1))
        return values[:, sample.source], values[:, sample.target]
    on_shared = sample.on_shared(outcome)
    return outcome - on_shared.held_out_residuals(outcome), on_shared.predictions(outcome)


def _labels(
    sample: Sample, at: Rows, outcomes: list[np.ndarray], settings: Settings, generator: np.random.Generator
) -> list[np.ndarray]:
    """For each set of outcomes the indicators of each row's label, all from the same counterfeits."""
    n_rows, law = len(at.rows), at.law
    z = (
        np.reshape([sample.both.columns[j].take(at.rows).numbers() for j in sorted(sample.z)], (-1, n_rows)).T
        if settings.score
        else None
    )

    def scores(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Components by draws by rows. A rank sees only the sign of y."""
        if settings.score and z is not None:
            x = level_numbers(law.levels)[x.astype(int)] if isinstance(law, FiniteLaw) else x
            return np.array([[settings.score(draw, y[0], z) for draw in x]], dtype=float)
        features = [x == k for k in range(1, max(len(law.levels), 2))] if isinstance(law, FiniteLaw) else [x]
        return np.array([feature * np.sign(component) for feature in features for component in y])

    observed = [scores(at.values[None], y) for y in outcomes]
    below, tied = ([np.zeros((len(own), n_rows)) for own in observed] for _ in range(2))
    for size in chunks(settings.n_labels * settings.ranks_per_label - 1, observed[0].size):
        counterfeits = law.sample(generator, size)
        for j, y in enumerate(outcomes):
            drawn = scores(counterfeits, y)
            below[j] += np.count_nonzero(drawn < observed[j], axis=1)
            tied[j] += np.count_nonzero(drawn == observed[j], axis=1)
    tie_break = generator.random(observed[0][:, 0].shape)
    labels = [(low + np.floor(tie_break * (ties + 1))) // settings.ranks_per_label for low, ties in zip(below, tied)]
    return [np.vstack([indicators(component, settings.n_labels) for component in label]) for label in labels]
