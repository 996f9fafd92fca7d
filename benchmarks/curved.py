"""Curved shifts, for the shift test."""

import numpy as np
import pandas as pd

SHIFTS = {  # the log of the density ratio, and the mean of the outcome
    "waves": (lambda v: 0.7 * np.sin(2 * v), lambda v: np.sin(2 * v)),
    "steps": (lambda v: 0.7 * np.tanh(3 * v), lambda v: np.tanh(3 * v) + v**2 / 4),
    "cubes": (lambda v: 0.8 * np.tanh(v**3 / 3), lambda v: v**3 / 4),
}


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
