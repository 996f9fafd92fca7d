"""Tables with a known effect. Each design takes a generator, and gives a `Problem`."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.designs import causal_order, draw_classes, random_dag, signed


class Problem(NamedTuple):
    frame: pd.DataFrame
    cause: object
    effect: object
    truth: float
    options: dict


def linear_table(weights, n_rows, rng, spreads=1.0):
    """The table, and the total effects with [i, j] for i on j."""
    totals = np.linalg.inv(np.eye(len(weights)) - weights)
    return pd.DataFrame((rng.normal(size=(n_rows, len(weights))) * spreads) @ totals), totals.round(12)


def random_graph(strengths, degree, n_binary, rng, has_effect=True, with_tiers=False, n_columns=8, n_rows=500):
    """Unequal variances. The cause, or both ends, may be binary. The tiers give the full causal order."""
    while True:
        dag = random_dag(n_columns, degree, rng)
        weights, spreads = dag * signed(rng, *strengths, dag.shape), rng.uniform(0.5, 1.5, n_columns)
        cause, effect = rng.choice(n_columns, 2, replace=False).tolist()
        if (linear_table(weights, 1, rng)[1][cause, effect] != 0) == has_effect:
            break
    order, binary = causal_order(dag), [cause, effect][:n_binary]

    def simulate(n, seed, setting=None):
        own, cells = np.random.default_rng(seed), np.zeros((n, n_columns))
        for j in order:
            signal = cells @ weights[:, j]
            cells[:, j] = (
                own.random(n) < expit(1.5 * signal) if j in binary else signal + spreads[j] * own.normal(size=n)
            )
            cells[:, j] = setting if j == cause and setting is not None else cells[:, j]
        return cells

    n_truth = 100_000 if n_binary == 2 else 2
    truth = np.mean(simulate(n_truth, 0, 1)[:, effect] - simulate(n_truth, 0, 0)[:, effect]) * has_effect
    frame = pd.DataFrame(simulate(n_rows, rng.integers(2**32)))
    return Problem(frame, cause, effect, truth, {"tiers": order} if with_tiers else {})


RANDOM = {
    "strong edges, degree 2": partial(random_graph, (0.5, 1.0), 2, 0),
    "medium edges, degree 3": partial(random_graph, (0.25, 0.7), 3, 0),
    "weak edges, degree 3": partial(random_graph, (0.1, 0.3), 3, 0),
    "strong edges, degree 4": partial(random_graph, (0.5, 1.0), 4, 0),
    "binary cause": partial(random_graph, (0.4, 1.0), 3, 1),
    "binary cause and effect": partial(random_graph, (0.4, 1.0), 3, 2),
    "20 × 2,000, degree 4": partial(random_graph, (0.5, 1.0), 4, 0, n_columns=20, n_rows=2000),
}


def problem(x, y, z, truth, with_tiers=True, **options):
    frame = pd.DataFrame(np.column_stack([z]).astype(float)).add_prefix("z")
    tiers = {"tiers": [list(frame), ["x"], ["y"]]} if with_tiers else {}
    return Problem(frame.assign(x=x, y=y), "x", "y", truth, tiers | options)


def flags(rng, logits):
    return 1 * (rng.random(np.shape(logits)) < expit(logits))


def weak_confounders(rng, n=500):
    z = rng.normal(size=(n, 25))
    x = 0.1 * z.sum(axis=1) + rng.normal(size=n)
    return problem(x, 0.5 * x + 0.1 * z.sum(axis=1) + rng.normal(size=n), z, 0.5, with_tiers=False)


def weak_mediators(rng, n=500):
    x = rng.normal(size=n)
    z = 0.1 * x[:, None] + rng.normal(size=(n, 25))
    return problem(x, 0.5 * x + 0.1 * z.sum(axis=1) + rng.normal(size=n), z, 0.75, with_tiers=False)


def squared_confounder(rng, n=1000, with_tiers=True):
    z = rng.normal(size=n)
    return problem(0.5 * z**2 + rng.normal(size=n), 0.5 * z**2 + rng.normal(size=n), z, 0.0, with_tiers)


def product_of_flags(rng, n=1000):
    z = rng.integers(2, size=(n, 6))
    both = 2.0 * (z[:, 0] == z[:, 1])
    x = flags(rng, both - 1)
    return problem(x, x + both + rng.normal(size=n), z, 1.0)


def missing_outcomes(rng, n=1000):
    z = rng.normal(size=n)
    x = flags(rng, 0.5 * z)
    y = x * (1 + z) + z + rng.normal(size=n)
    return problem(x, np.where(flags(rng, 1.5 * z - 1), np.nan, y), z, 1.0)


def missing_confounder(rng, n=1000, bend=np.positive):
    z = rng.normal(size=n)
    x = flags(rng, bend(z))
    y = x + bend(z) + rng.normal(size=n)
    return problem(x, y, np.where(flags(rng, y - 1.5), np.nan, z), 1.0)


def few_treated(rng, n=500):
    z = rng.normal(size=n)
    x = flags(rng, 0.7 * z - 3.15)
    return problem(x, np.exp(x + 0.5 * z + 1.5 * rng.normal(size=n)), z, np.exp(1.25) * np.expm1(1))


def hidden_cause(rng, n=1000, strength=0.2):
    z, hidden = rng.normal(size=(n, 2)), rng.normal(size=n)
    x = strength * z.sum(axis=1) + 0.6 * hidden + rng.normal(size=n)
    return problem(x, 0.8 * x + 0.6 * hidden * (strength < 0.5) + rng.normal(size=n), z, 0.8, algorithm="fci")


MISLEADING = {
    "25 weak confounders": weak_confounders,
    "25 weak mediators": weak_mediators,
    "a confounder that acts through z²": squared_confounder,
    "the same, with no tiers": partial(squared_confounder, with_tiers=False),
    "a product of two flags": product_of_flags,
    "a third of the outcomes missing": missing_outcomes,
    "a confounder missing by the outcome": missing_confounder,
    "5% treated, a lognormal outcome": few_treated,
    "FCI, a hidden cause and weak instruments": hidden_cause,
    "FCI, strong instruments and no hidden cause": partial(hidden_cause, strength=0.8),
}


def wave_among_many(rng, n=1000):
    z = rng.normal(size=(n, 15))
    shared = np.sin(2 * z[:, 0]) + z[:, 1] * z[:, 2] / 2 + np.abs(z[:, 3])
    x = flags(rng, shared - 1)
    return problem(x, x + shared + z[:, 4] + rng.normal(size=n), z, 1.0)


def saturating_sum(rng, n=1000):
    z = rng.normal(size=(n, 6))
    shared = 2 * np.tanh(z.sum(axis=1) / 1.5)
    x = shared + rng.normal(size=n)
    return problem(x, 0.3 * x + shared + rng.standard_t(4, n), z, 0.3)


def on_the_treated(rng, n=2000):
    z = np.column_stack([rng.integers(2, size=n), rng.lognormal(size=n)])
    x = flags(rng, 2 * z[:, 0] - 3)
    truth = 1 + 2 * expit(-1) / (expit(-1) + expit(-3))
    return problem(x, x * (1 + 2 * z[:, 0]) + np.log(z[:, 1]) + rng.normal(size=n), z, truth, population="treated")


def risk_ratio(rng, n=1000):
    z = rng.uniform(-1, 1, (n, 3))
    x = flags(rng, z.sum(axis=1))
    return problem(x, 1 * (rng.random(n) < 0.06 * 2**x * np.exp(z[:, 0])), z, 2.0, scale="ratio")


def three_arms_with_gaps(rng, n=1000):
    z = rng.normal(size=(n, 2))
    x = draw_classes(z[:, :1] * [0, 0.7, -0.7], rng)
    y = (x == 1) * (1 + z[:, 0]) + z.sum(axis=1) + rng.normal(size=n)
    return problem(np.where(flags(rng, y / 2 - 2), np.nan, x), y, z, 1.0, contrast=(0, 1))


def kang_schafer(rng, n=1000):
    """Kang and Schafer (2007): only warped mixtures of the confounders are seen."""
    a, b, c, d = rng.normal(size=(4, n))
    seen = np.column_stack([np.exp(a / 2), b / (1 + np.exp(a)), (a * c / 25 + 0.6) ** 3, (b + d + 20) ** 2])
    return problem(
        flags(rng, b / 2 - a - c / 4 - d / 10), 27.4 * a + 13.7 * (b + c + d) + rng.normal(size=n), seen, 0.0
    )


def thin_overlap(rng, n=500):
    z = rng.normal(size=n)
    x = flags(rng, 2 * z - 1)
    return problem(x, z + x * z**2 / 2 + rng.normal(size=n), z, 0.5)


def threshold(rng, n=1000):
    z = rng.normal(size=n)
    return problem(1.5 * (z > 0.3) + rng.normal(size=n), 2 * (z > 0.3) + rng.normal(size=n), z, 0.0)


FURTHER = {
    "a wave, a product and a kink among 15": wave_among_many,
    "a saturating sum of six": saturating_sum,
    "the effect on the treated": on_the_treated,
    "a ratio of risks": risk_ratio,
    "three arms, missing by the outcome": three_arms_with_gaps,
    "a U-shaped confounder missing by the outcome": partial(missing_confounder, bend=lambda z: z**2 - 1),
    "a confounder that acts through a threshold": threshold,
    "a curved effect where one arm is thin": thin_overlap,
    "Kang and Schafer's design": kang_schafer,
}
