import numpy as np


def at_most(rate, runs):
    """The largest observed share that a true `rate` explains: three standard errors above it."""
    return rate + 3 * np.sqrt(rate * (1 - rate) / runs)
