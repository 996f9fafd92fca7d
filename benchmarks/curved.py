"""Curved confounding, for the monitor under a fitted law and the shift test, and jumps, for the CRT."""

import numpy as np
import pandas as pd
from scipy.special import expit

import ci_plugins as cp
from benchmarks.crt_designs import table

CONFOUNDING = {
    "0.1 z²": lambda z: z[:, 0] + 0.1 * z[:, 0] ** 2,
    "a wave": lambda z: np.sin(2 * z[:, 0]),
    "a kink and a product": lambda z: np.abs(z[:, 0]) + z[:, 0] * z[:, 1] / 2,
    "a saturating sum of three": lambda z: 2 * np.tanh(z.sum(axis=1)),
}
RULES = {
    "a > 0.3": lambda a, b, c: a > 0.3,
    "three thresholds of a": lambda a, b, c: np.digitize(a, [-0.8, 0.3, 1.1]),
    "a > 0.3 and b < 0.5": lambda a, b, c: (a > 0.3) & (b < 0.5),
    "any of a, b and c > 1": lambda a, b, c: (a > 1) | (b > 1) | (c > 1),
    "b's slope where a > 0.3": lambda a, b, c: (a > 0.3) * b,
    "a + b > 0.3": lambda a, b, c: a + b > 0.3,
    "a ratio of two skewed columns > 1.3": lambda a, b, c: a - b > 2 * np.log(1.3),
}
SHIFTS = {  # the log of the density ratio, and the mean of the outcome
    "waves": (lambda v: 0.7 * np.sin(2 * v), lambda v: np.sin(2 * v)),
    "steps": (lambda v: 0.7 * np.tanh(3 * v), lambda v: np.tanh(3 * v) + v**2 / 4),
    "cubes": (lambda v: 0.8 * np.tanh(v**3 / 3), lambda v: v**3 / 4),
}


def confounded(name, rng, n, effect=0.0, is_binary=False):
    z = rng.normal(size=(n, 3 if "three" in name else 2))
    x = CONFOUNDING[name](z) + rng.normal(size=n)
    y = CONFOUNDING[name](z) + effect * x
    return table(x, rng.random(n) < expit(y) if is_binary else y + rng.normal(size=n), z), {}


def shared_jumps(name, rng, n):
    """x and y jump by three times their noise, under the same rule."""
    z = rng.normal(size=(n, 3))
    x, y = 3.0 * RULES[name](*z.T) + rng.normal(size=(2, n))
    return table(x, y, np.exp(z / 2) if "skewed" in name else z), {}


def monitored(frame, **options):
    return cp.SequentialTest("x", "y", list(frame)[2:], **options).update(frame)


def curved_shift(name, rng, n, effect=0.0):
    """y follows v. In the target x says nothing of v given z, but in the source it does, along a curve."""
    log_ratio, mean = SHIFTS[name]

    def draw(size):
        z, x, v = rng.normal(size=(3, size))
        return pd.DataFrame({"x": x + np.sin(2 * z), "z": z, "v": v + effect * x}), x

    target, (pool, noise) = draw(n)[0], draw(8 * n)
    chances = np.exp(-log_ratio(pool.v) * np.tanh(2 * noise))
    source = pool[rng.random(len(pool)) < chances / chances.max()].head(n)
    outcome = mean(source.v) + np.sin(2 * source.z) + rng.normal(size=n)
    return source.assign(y=outcome)[["x", "y", "z"]].assign(v=source.v), target
