"""Random graphs and tables, for the benchmarks and the tests."""

import networkx as nx
import numpy as np
import pandas as pd


def random_dag(n_columns, degree, rng):
    """A boolean matrix with [i, j] for i -> j, in a random causal order."""
    upper = np.triu(rng.random((n_columns, n_columns)) < degree / (n_columns - 1), 1)
    order = rng.permutation(n_columns)
    return upper[np.ix_(order, order)]


def causal_order(dag):
    return list(nx.topological_sort(nx.DiGraph(dag)))


def draw_classes(logits, rng):
    return (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)


def signed(rng, low, high, size=None):
    return rng.uniform(low, high, size) * rng.choice([-1, 1], size)


def mixed_table(n_columns, n_rows, seed, label_share=0.5, degree=3, dag=None):
    """Linear Gaussian numbers, and multinomial-logit labels of 2 to 4 levels. Returns the DAG too."""
    rng = np.random.default_rng(seed)
    dag = random_dag(n_columns, degree, rng) if dag is None else dag
    levels = np.where(rng.permutation(n_columns) < label_share * n_columns, rng.integers(2, 5, n_columns), 0)
    cells = {}
    for j in causal_order(dag):
        signal = np.zeros((n_rows, max(levels[j], 1)))
        for i in np.flatnonzero(dag[:, j]):
            effect = rng.normal(size=(max(levels[i], 1), signal.shape[1]))
            if levels[j]:
                effect -= effect.mean(axis=1, keepdims=True)
            term = effect[cells[i]] if levels[i] else cells[i][:, None] * effect
            term = term - term.mean(axis=0)
            signal += rng.uniform(0.4, 0.8) * term / max(term.std(), 1e-9)
        cells[j] = draw_classes(signal, rng) if levels[j] else signal[:, 0] + rng.normal(size=n_rows)
    return pd.DataFrame({f"v{j}": cells[j] for j in range(n_columns)}), dag


def skeleton_f1(found, dag):
    found, true = np.asarray(found) != 0, dag | dag.T
    return 2 * (found & true).sum() / max(found.sum() + true.sum(), 1)


def public_table(folder, name):
    return pd.read_csv(f"{folder}/{name}.tsv", sep="\t", na_values="*")
