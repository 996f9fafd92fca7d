"""Designs for the CRT. Each gives a table of x, y and the conditions, and the keywords for the test."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit, softmax

import ci_plugins as cp
from benchmarks.designs import causal_order, draw_classes, random_dag
from benchmarks.nulls import pairing


def three_arms(z):
    return pd.DataFrame(softmax(np.outer(z["z"], [0, 1, -1]), axis=1), columns=["a", "b", "c"])


LAWS = {
    "Gaussian": lambda z: stats.norm(z["z"], 1 + 0.5 * np.abs(z["z"])),
    "binary": lambda z: stats.bernoulli(expit(z["z"])),
    "rare": lambda z: stats.bernoulli(expit(z["z"] - 3.5)),
    "three-level": three_arms,
    "Poisson": lambda z: stats.poisson(np.exp(0.5 * z["z"])),
    "gamma": lambda z: stats.gamma(2, scale=np.exp(0.3 * z["z"])),
}
OUTCOMES = {  # no model of ours is right for any of these
    "heavy-tailed": lambda z, rng: z**2 + rng.standard_t(1.5, len(z)),
    "skewed": lambda z, rng: np.exp(z + rng.normal(size=len(z))),
    "binary": lambda z, rng: (z**2 + rng.logistic(size=len(z)) > 2.5).astype(int),
    "categorical": lambda z, rng: np.array(list("pqr"))[draw_classes(np.outer(np.abs(z), [0, 1, -1]), rng)],
    "count": lambda z, rng: rng.negative_binomial(1, expit(-np.abs(z) - 1)),
}


def draw_from(distribution, frame, rng):
    law = distribution(frame)
    if isinstance(law, pd.DataFrame):
        return law.columns.to_numpy()[draw_classes(np.log(law.to_numpy()), rng)]
    return law.rvs(len(frame), random_state=rng)


def known(law, outcome, rng, n=150, stratified=False):
    frame = pd.DataFrame({"z": rng.integers(2, size=n) * 1.0 if stratified else rng.normal(size=n)})
    frame = frame.assign(x=draw_from(LAWS[law], frame, rng), y=OUTCOMES[outcome](frame.z.to_numpy(), rng))
    types = {"y": "count"} if outcome == "count" else None
    return frame[["x", "y", "z"]], {"laws": [cp.KnownLaw("x", ["z"], LAWS[law])], "types": types}


def trial_past_its_law(trouble, rng, n=500):
    """The known law is false here: Z holds an effect of x, or rows are lost according to x."""
    x = rng.integers(2, size=n)
    if trouble == "effect":
        z = 2 * x + rng.normal(size=n)
        frame = pd.DataFrame({"x": x, "y": z + rng.normal(size=n), "z": z})
    else:
        z = rng.normal(size=n)
        lost = rng.random(n) < expit(2 * (2 * x - 1) * z)
        frame = pd.DataFrame({"x": x, "y": np.where(lost, np.nan, z + z**3 / 2 + rng.normal(size=n)), "z": z})
    baseline = ["z"] * (trouble == "dropout")
    return frame, {"laws": [cp.KnownLaw("x", [], lambda z: stats.bernoulli(0.5), baseline)]}


def with_unlabeled(rng):
    frame, options = pairing("categorical", "continuous", rng, n=900)
    return frame.head(150), options | {"unlabeled": frame.tail(750).drop(columns="y")}


def heteroscedastic(rng, n=500):
    z = rng.normal(size=(n, 2))
    x, y = (z.sum(axis=1) + (0.3 + np.abs(z[:, 0])) * rng.normal(size=n) for _ in "xy")
    return table(x, y, z), {}


def table(x, y, z):
    return pd.DataFrame({"x": x, "y": y} | {f"z{j}": column for j, column in enumerate(z.T)})


def nonlinear(name, rng, n=1000, effect=0.0):
    """`effect` is the strength of x on y, with 1 chosen to give middling power."""
    z = rng.normal(size=(n, 5 if "five" in name else 2))
    a, b, total = z[:, 0], z[:, 1], z.sum(axis=1) / np.sqrt(z.shape[1])
    noise, other = rng.normal(size=(2, n))
    if name == "linear":
        x = a + b + noise
        return table(x, a - b / 2 + 0.1 * effect * x + other, z), {}
    if name == "square":
        x = np.sin(2 * a) + b / 2 + noise
        return table(x, np.sin(2 * a) + b**2 + 0.07 * effect * x**2 + other, z), {}
    if name == "wave":
        x = a * b + noise
        return table(x, a * b + 0.25 * effect * np.sin(2 * x) + other, z), {}
    if name == "spread":
        x = a**2 / 2 + noise
        return table(x, np.abs(a) + other * np.exp(0.12 * effect * noise), z), {}
    if name == "interaction":
        x = np.tanh(2 * a) + noise
        return table(x, np.cos(a) + np.tanh(b) + 0.13 * effect * x * b + other, z), {}
    if name == "post-nonlinear":
        x = np.tanh(total + noise / 2)
        return table(x, (total + other / 2 + 0.13 * effect * x) ** 3, z), {}
    if name == "binary cause":
        x = (a**2 - 1 + b + rng.logistic(size=n) > 0).astype(int)
        return table(x, a**2 + np.sin(b) + 0.25 * effect * x + other, z), {}
    if name == "categorical effect":
        z[:, 1] = b = rng.integers(3, size=n)
        x = np.abs(a) + (b == 1) + noise
        signal = np.abs(a) + (b == 1) - 1 + 0.2 * effect * (x - 1) ** 2
        return table(x, draw_classes(np.outer(signal, [0, 0.5, -0.5]), rng), z), {}
    if name == "five, additive":
        x = np.sin(z).sum(axis=1) + a * b / 2 + noise
        return table(x, np.tanh(z).sum(axis=1) + a * b / 2 + 0.25 * effect * np.abs(x) + other, z), {}
    x = 2 * np.tanh(1.5 * total) + noise
    return table(x, 2 * np.sin(total) + 0.3 * effect * np.tanh(x) + other, z), {}


NONLINEAR = (
    "linear",
    "square",
    "wave",
    "spread",
    "interaction",
    "post-nonlinear",
    "binary cause",
    "categorical effect",
    "five, additive",
    "five, one index",
)
KNOWN = {f"{law} X, {outcome} Y": partial(known, law, outcome) for law in LAWS for outcome in OUTCOMES} | {
    f"{law} X, binary Y and Z": partial(known, law, "binary", stratified=True) for law in ("binary", "rare")
}
FITTED = {
    "Z holds an effect of the treatment": partial(trial_past_its_law, "effect"),
    "dropout depends on the treatment": partial(trial_past_its_law, "dropout"),
    "X and Y heteroscedastic": heteroscedastic,
}


def nonlinear_graph(n_columns, n_rows, seed):
    rng = np.random.default_rng(seed)
    dag, cells = random_dag(n_columns, 2.5, rng), np.zeros((n_rows, n_columns))
    shapes = (np.square, np.tanh, np.abs, lambda v: np.sin(2 * v), lambda v: v)
    for j in causal_order(dag):
        terms = [shapes[rng.integers(len(shapes))](cells[:, i]) for i in np.flatnonzero(dag[:, j])]
        total = sum(rng.choice([-0.7, 0.7]) * stats.zscore(term) for term in terms) + rng.normal(size=n_rows)
        cells[:, j] = stats.zscore(total)
    return pd.DataFrame(cells).add_prefix("v"), dag
