"""Confidence sets for effects: the publication's table, the default method's coverage, and speed.

Any arguments are the names of the functions to run.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd

import ci_plugins as cp
from benchmarks.designs import mixed_table, random_dag
from benchmarks.effect_designs import FURTHER, MISLEADING, RANDOM, linear_table
from benchmarks.timing import best_time, duration, header, row
from ci_plugins.effects.equal_variance.orders import Orders

METHODS = ("lrt", "lrt_heuristic", "split_lrt", "exact", "exact_pair")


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


def figures(design, runs, seed=0, **options):
    rng, found = np.random.default_rng(seed), []
    for _ in range(runs):
        frame, cause, effect, truth, own = design(rng)
        result = cp.effect_confidence_set(frame, cause, effect, progress=False, **own | options)
        low, high = result.naive or (np.nan, np.nan)
        width = result.width if np.isfinite(result.width) else np.nan
        found.append((truth in result, low <= truth <= high, width, not result.zero_plausible, np.isnan(width)))
    return pd.DataFrame(found, columns=["covered", "naive", "width", "excludes", "unbounded"]).mean()


def random_graphs(runs=500):
    header("Design", "Coverage", "Naive", "Width", "Zero excluded", "With tiers: coverage", "Width", "Zero excluded")
    for name, design in RANDOM.items():
        n_runs = runs // 5 if "20" in name else runs
        found, tiered = figures(design, n_runs), figures(partial(design, with_tiers=True), runs)
        row(name, *found[["covered", "naive", "width", "excludes"]], *tiered[["covered", "width", "excludes"]])


def hard_cases(runs=500, designs=MISLEADING | FURTHER):
    header("Design", "Coverage", "Width", "The whole line")
    for name, design in designs.items():
        row(name, *figures(design, runs)[["covered", "width", "unbounded"]])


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
    for shape in ((10, 1000), (50, 5000), (200, 1000)):
        for share, name in ((0, "Gaussian"), (0.5, "mixed")):
            frame = mixed_table(*shape, 1, share)[0]
            call = partial(cp.effect_confidence_set, frame, *frame.select_dtypes(float).columns[:2], progress=False)
            row("`resampled`", f"{name}, {shape[0]} × {shape[1]:,}", duration(best_time(call)[0]))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for table in (speed, publication_table, random_graphs, hard_cases):
        if table.__name__ in (sys.argv[1:] or [table.__name__]):
            table()
            print()
