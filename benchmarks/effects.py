"""Confidence sets for effects: the publication's table, the default method's coverage, and speed."""

from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import expit

import ci_plugins as cp
from benchmarks.designs import causal_order, mixed_table, random_dag, signed
from benchmarks.timing import best_time, duration, header, row
from ci_plugins.effects.equal_variance.orders import Orders
from ci_plugins.effects.estimand import Estimand
from ci_plugins.effects.intervals import merged
from ci_plugins.effects.resampled.estimates import adjusted
from ci_plugins.table import Table

METHODS = ("lrt", "lrt_heuristic", "split_lrt", "exact", "exact_pair")


def linear_table(weights, n_rows, rng, spreads=1.0):
    """The table, and the total effects with [i, j] for i on j."""
    totals = np.linalg.inv(np.eye(len(weights)) - weights)
    return pd.DataFrame((rng.normal(size=(n_rows, len(weights))) * spreads) @ totals), totals.round(12)


def equal_variance_design(beta, n_rows, has_effect, rng, n_columns=5):
    """Each edge is there with probability 1/2 and has the weight N(beta, 0.1²). The effect is of 0 on 1."""
    while True:
        weights = random_dag(n_columns, (n_columns - 1) / 2, rng) * rng.normal(beta, 0.1, (n_columns, n_columns))
        frame, totals = linear_table(weights, n_rows, rng)
        if (totals[0, 1] != 0) == has_effect:
            return frame, totals[0, 1]


def bootstrap(frame, rng, n_resamples=100):
    """Percentiles of the effect in the best equal-variance DAG, by BIC, over resamples of the rows."""
    cells, estimates, d = frame.to_numpy().T, [], frame.shape[1]
    for _ in range(n_resamples):
        orders, weights = Orders(cells[:, rng.integers(len(frame), size=len(frame))], [0] * d), np.zeros((d, d))
        for j, mask in orders.best_predecessors.items():
            sets = np.array([subset for subset in range(mask + 1) if subset & mask == subset])
            scores = (
                len(frame) * d * orders.variance(j, sets) / orders.head[-1] + np.log(len(frame)) * orders.sizes[sets]
            )
            parents = [k for k in range(d) if sets[scores.argmin()] >> k & 1]
            weights[parents, j] = np.linalg.solve(
                orders.covariance[np.ix_(parents, parents)], orders.covariance[parents, j]
            )
        estimates.append(np.linalg.inv(np.eye(d) - weights)[0, 1].round(12))
    return np.quantile(estimates, [0.025, 0.975])


def equal_variance_figures(method, beta, n_rows, has_effect, runs):
    """Coverage, mean width, and how often zero is in the set."""
    rng, other, figures = np.random.default_rng(0), np.random.default_rng(1), []
    for _ in range(runs):
        frame, truth = equal_variance_design(beta, n_rows, has_effect, rng)
        if method == "bootstrap":
            low, high = bootstrap(frame, other)
            figures.append((low <= truth <= high, high - low, low <= 0 <= high))
        else:
            found = cp.effect_confidence_set(frame, 0, 1, method)
            figures.append((truth in found, found.width, 0 in found))
    return np.mean(figures, axis=0)


def publication_table(runs=1000):
    header("β, rows", *(f"`{method}`" for method in METHODS), "bootstrap")
    for beta in (0.05, 0.1, 0.5):
        for n_rows in (100, 1000):
            cells = []
            for method in METHODS:
                covered, width, zero = equal_variance_figures(method, beta, n_rows, True, runs)
                zero_covered = equal_variance_figures(method, beta, n_rows, False, runs)[0]
                cells.append(f"{covered:.3f} / {zero_covered:.3f}, {width:.2f}, {zero:.2f}")
            row(
                f"{beta}, {n_rows:,}",
                *cells,
                "{:.2f}, {:.2f}, {:.2f}".format(*equal_variance_figures("bootstrap", beta, n_rows, True, runs // 5)),
            )


def unequal_design(strengths, degree, n_binary, has_effect, rng, n_columns=8, n_rows=500):
    """A table, a cause, an effect, the true effect and the causal order. Some of the pair may be binary."""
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
    return pd.DataFrame(simulate(n_rows, rng.integers(2**32))), cause, effect, truth, order


UNEQUAL = {
    "strong edges, degree 2": partial(unequal_design, (0.5, 1.0), 2, 0),
    "medium edges, degree 3": partial(unequal_design, (0.25, 0.7), 3, 0),
    "weak edges, degree 3": partial(unequal_design, (0.1, 0.3), 3, 0),
    "strong edges, degree 4": partial(unequal_design, (0.5, 1.0), 4, 0),
    "binary cause": partial(unequal_design, (0.4, 1.0), 3, 1),
    "binary cause and effect": partial(unequal_design, (0.4, 1.0), 3, 2),
}


def width_over_all_sets(frame, cause, effect):
    estimand, others = Estimand.of(Table.of(frame), cause, effect, None, None), set(frame) - {cause, effect}
    parts = [
        adjusted(estimand, frozenset(given), 0.05)
        for size in range(len(others) + 1)
        for given in combinations(others, size)
    ]
    lows, highs = merged(*np.transpose([(part.low, part.high) for part in parts]))
    return np.sum(highs - lows)


def resampled_figures(design, has_effect, runs, seed=0):
    rng, figures = np.random.default_rng(seed), []
    for _ in range(runs):
        frame, cause, effect, truth, order = design(has_effect, rng)
        found = cp.effect_confidence_set(frame, cause, effect, progress=False)
        figures.append(
            {"covered": truth in found, "naive": found.naive[0] <= truth <= found.naive[1], "width": found.width}
        )
        if has_effect:
            tiered = cp.effect_confidence_set(frame, cause, effect, tiers=order)
            figures[-1] |= {
                "union": width_over_all_sets(frame, cause, effect),
                "tiered": truth in tiered,
                "excludes": 0 not in tiered,
            }
    return pd.DataFrame(figures).mean()


def resampled_table(runs=300):
    header(
        "Design",
        "Coverage",
        "Naive",
        "Of a zero effect",
        "Width",
        "Width over all sets",
        "With tiers: coverage",
        "Zero excluded",
    )
    for name, design in UNEQUAL.items():
        found, zero = resampled_figures(design, True, runs), resampled_figures(design, False, runs // 3)
        row(name, found.covered, found.naive, zero.covered, found.width, found.union, found.tiered, found.excludes)


def speed():
    header("Method", "Table", "Time")
    rng = np.random.default_rng(0)
    sizes = [
        *((method, 5) for method in METHODS),
        *((method, 10) for method in METHODS),
        ("exact_pair", 14),
        ("exact", 22),
    ]
    for method, n_columns in sizes:  # weak edges are the slow case: few orders can be ruled out
        frame, _ = linear_table(random_dag(n_columns, 2, rng) * 0.1, 500, rng)
        row(
            f"`{method}`",
            f"{n_columns} × 500",
            duration(best_time(partial(cp.effect_confidence_set, frame, 0, 1, method))[0]),
        )
    frame, _ = linear_table(random_dag(20, 2, rng) * 0.1, 500, rng)
    row("`exact`, all pairs", "20 × 500", duration(best_time(partial(cp.effect_confidence_sets, frame, "exact"))[0]))
    for shape in ((10, 1000), (50, 5000)):
        for share, name in ((0, "Gaussian"), (0.5, "mixed")):
            frame = mixed_table(*shape, 1, share)[0]
            call = partial(cp.effect_confidence_set, frame, *frame.select_dtypes(float).columns[:2], progress=False)
            row("`resampled`", f"{name}, {shape[0]} × {shape[1]:,}", duration(best_time(call)[0]))


if __name__ == "__main__":
    for table in (speed, publication_table, resampled_table):
        table()
        print()
