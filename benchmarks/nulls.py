"""Tables in which x and y are independent given the other columns, and how a test's level and power are counted."""

from functools import partial
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from benchmarks.designs import draw_classes

KINDS = ("continuous", "binary", "categorical", "ordinal", "count")


def draw(kind, signal, rng):
    """A column whose model of that kind is right, given a linear signal."""
    n = len(signal)
    if kind == "continuous":
        return signal + rng.normal(size=n)
    if kind == "binary":
        return (signal + rng.logistic(size=n) > 0).astype(int)
    if kind == "categorical":
        return draw_classes(np.outer(signal, [0, 0.7, -0.7]), rng)
    if kind == "ordinal":
        return np.digitize(signal + rng.logistic(size=n), [-1.2, 0, 1.2])
    return rng.poisson(np.exp(0.5 + 0.4 * signal))


def pairing(kind_x, kind_y, rng, n=300, effect=0.0):
    z, group = rng.normal(size=n), rng.integers(3, size=n)
    x = draw(kind_x, 0.7 * z + 0.4 * (group - 1), rng)
    y = draw(kind_y, 0.6 * z - 0.5 * (group == 1) + effect * (x - x.mean()) / x.std(), rng)
    return pd.DataFrame({"x": x, "y": y, "z": z, "group": group}), {"types": {"x": kind_x, "y": kind_y}}


def labels(n, shares, rng):
    """Independent labels x, y and perhaps z. A whole number stands for that many even levels."""
    shares = [np.full(s, 1 / s) if isinstance(s, int) else np.array(s) for s in shares]
    cells = {name: rng.choice(len(p), n, p=p / p.sum()) for name, p in zip("xyz", shares)}
    return pd.DataFrame(cells), {"types": dict.fromkeys(cells, "categorical")}


def label_and_number(n, shares, rng, noise="normal"):
    frame, _ = labels(n, [shares], rng)
    z = rng.normal(size=n)
    return frame.assign(y=z + getattr(rng, noise)(size=n), z=z), {"types": {"x": "categorical"}}


def overdispersed(other, rng, n=300):
    z = rng.normal(size=n)
    x, y = (rng.negative_binomial(1, 1 / (1 + np.exp(1 + 0.5 * z))) for _ in range(2))
    y = y if other == "count" else draw(other, z, rng)
    return pd.DataFrame({"x": x, "y": y, "z": z}), {"types": {"x": "count", "y": other}}


def one_model_right(right, wrong, rng, n=500):
    z = rng.normal(size=n)
    return pd.DataFrame({"x": draw(right, 1.5 * z, rng), "y": draw(wrong, z**3 / 2 + z**2, rng), "z": z}), {
        "types": {"x": right, "y": wrong}
    }


def ordinal_with_rare_ends(rng, n=150):
    z = rng.normal(size=n)
    x, y = (np.digitize(z + rng.logistic(size=n), [-4, -1, 0, 1, 4]) for _ in range(2))
    return pd.DataFrame({"x": x, "y": y, "z": z}), {"types": {"x": "ordinal", "y": "ordinal"}}


WELL_FILLED = {f"{a} × {b}, 300 rows": partial(pairing, a, b) for a, b in combinations_with_replacement(KINDS, 2)}
AWKWARD = {
    "2 × 2, 60 rows": partial(labels, 60, [2, 2]),
    "2 × 2 given 2 levels, 60 rows": partial(labels, 60, [2, 2, 2]),
    "3 × 3 given 5 levels, 100 rows": partial(labels, 100, [3, 3, 5]),
    "30 × 5 levels, 300 rows": partial(labels, 300, [30, 5]),
    "30 × 5 given 3 levels, 300 rows": partial(labels, 300, [30, 5, 3]),
    "25 levels × continuous, 200 rows": partial(label_and_number, 200, 25),
    "levels of about 3 rows on both sides, 300 rows": partial(labels, 300, [[60, 38, 1, 1], [70, 29, 1], 2]),
    "levels of about 3 rows × skewed continuous, 300 rows": partial(
        label_and_number, 300, [60, 38, 1, 1], noise="exponential"
    ),
    "ordinals with rare ends, 150 rows": ordinal_with_rare_ends,
    "overdispersed count × continuous": partial(overdispersed, "continuous"),
    "overdispersed count × binary": partial(overdispersed, "binary"),
    "two overdispersed counts": partial(overdispersed, "count"),
    "only the logistic model right": partial(one_model_right, "binary", "continuous"),
    "only the multinomial model right": partial(one_model_right, "categorical", "continuous"),
    "only the Gaussian model right": partial(one_model_right, "continuous", "binary"),
}


def dependent(design, share=0.75):
    """The same design with a dependence added: in a share of the rows, y is dealt out again in the order of x.

    Every column keeps its values, and x its law given the conditions.
    """

    def alternative(rng):
        frame, options = design(rng)
        x, y = frame.x.to_numpy(), frame.y.to_numpy().copy()
        rows = np.flatnonzero((rng.random(len(frame)) < share) & pd.notna(y))
        y[rows[np.argsort(x[rows], kind="stable")]] = np.sort(y[rows])
        return frame.assign(y=y), options

    return alternative


def level(found, alpha=0.05):
    """The share of a true null's p-values that reject it. A query with no answer (NaN) counts as a rejection."""
    return np.mean(~(np.asarray(found) > alpha))


def power(found, alpha=0.05):
    """The share of a false null's p-values that reject it. A query with no answer (NaN) counts as a miss."""
    return np.mean(np.asarray(found) <= alpha)


def pvalues(make_test, design, runs, seed=0):
    """The p-values of x against y given all other columns, on fresh tables."""
    rng = np.random.default_rng(seed)
    found = []
    for _ in range(runs):
        frame, options = design(rng)
        found.append(make_test(frame, **options)("x", "y", list(frame.columns[2:])))
    return np.array(found)
