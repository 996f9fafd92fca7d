"""The tables on which searches are compared, each with its true DAG."""

from functools import partial

import networkx as nx
import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.designs import causal_order, draw_classes, mixed_table, random_dag, signed
from benchmarks.networks import network_table

BENDS = (np.tanh, np.abs, np.square, lambda v: np.sin(1.5 * v), lambda v: np.maximum(v, 0))
NOISES = (
    lambda rng, n: rng.uniform(-1.7, 1.7, n),
    lambda rng, n: rng.laplace(0, 0.7, n),
    lambda rng, n: rng.gamma(4, 0.5, n),
)


def gaussian_table(n_columns, degree, n_rows, seed):
    rng = np.random.default_rng(seed)
    dag = random_dag(n_columns, degree, rng)
    noise = rng.normal(size=(n_rows, n_columns)) * rng.uniform(0.7, 1.4, n_columns)
    cells = noise @ np.linalg.inv(np.eye(n_columns) - dag * signed(rng, 0.25, 1.0, dag.shape))
    return pd.DataFrame(stats.zscore(cells)).add_prefix("v"), dag


def curved_table(n_columns, degree, n_rows, seed):
    """A third are labels. Half of the links are bent, no noise is Gaussian, and half of the numbers are skewed."""
    rng = np.random.default_rng(seed)
    dag = random_dag(n_columns, degree, rng)
    levels, cells = np.where(rng.permutation(n_columns) < n_columns / 3, rng.integers(2, 5, n_columns), 0), {}
    for j in causal_order(dag):
        signal = np.zeros((n_rows, max(levels[j], 1)))
        for i in np.flatnonzero(dag[:, j]):
            effect = rng.normal(size=(max(levels[i], 1), signal.shape[1]))
            effect -= effect.mean(axis=1, keepdims=True) if levels[j] else 0
            bend = BENDS[rng.integers(len(BENDS))] if rng.random() < 0.5 else np.positive
            term = effect[cells[i]] if levels[i] else bend(cells[i])[:, None] * effect
            term = term - term.mean(axis=0)
            signal += rng.uniform(0.4, 0.8) * term / max(term.std(), 1e-9)
        noise = NOISES[rng.integers(len(NOISES))](rng, n_rows)
        cells[j] = draw_classes(signal, rng) if levels[j] else stats.zscore(signal[:, 0] + noise)
    recorded = [np.exp(0.7 * cells[j]) if not levels[j] and rng.random() < 0.5 else cells[j] for j in range(n_columns)]
    return pd.DataFrame({f"v{j}": own for j, own in enumerate(recorded)}), dag


def additive_table(n_columns, label_share, n_rows, seed):
    return mixed_table(n_columns, n_rows, seed, label_share)


DISCRETE = ("child", "insurance", "alarm", "hepar2", "hailfinder", "win95pts")
DESIGNS = {  # each with its two sizes
    **{name: (partial(network_table, name), (2000, 10_000)) for name in DISCRETE},
    **{name: (partial(network_table, name), (1000, 5000)) for name in ("ecoli70", "magic-niab")},
    "Gaussian, degree 8": (partial(gaussian_table, 40, 8), (2000, 10_000)),
    "additive labels": (partial(additive_table, 30, 1.0), (2000, 10_000)),
    "linear mixed": (partial(additive_table, 50, 0.5), (2000, 10_000)),
    "curved, degree 3": (partial(curved_table, 30, 3), (5000, 30_000)),
    "curved, degree 6": (partial(curved_table, 30, 6), (5000, 30_000)),
}


def cpdag(dag):
    """As a matrix with [i, j] for an arrow i -> j, and both ways for an open edge (Chickering, 1995)."""
    place, compelled = {j: k for k, j in enumerate(nx.topological_sort(nx.DiGraph(dag)))}, np.zeros_like(dag)
    for child in sorted(place, key=place.get):
        if dag[:, child].any():
            last = max(np.flatnonzero(dag[:, child]), key=place.get)
            others = dag[:, child] & (np.arange(len(dag)) != last)
            is_forced = (compelled[:, last] & ~dag[:, child]).any() or (others & ~dag[:, last]).any()
            compelled[:, child] = dag[:, child] if is_forced else compelled[:, last]
    return dag | (dag & ~compelled).T


def errors(found, dag):
    """The pairs whose edge differs from the true CPDAG's. `found` is laid out as `cpdag` gives it."""
    wrong = found != cpdag(dag)
    return int(np.triu(wrong | wrong.T).sum())


def arrows(discovery):
    marks = discovery.graph.matrix()
    return (marks != 0) & (marks != 1)
