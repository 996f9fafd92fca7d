import numpy as np

from benchmarks.nulls import dependent, level, power, pvalues


def at_most(rate, runs):
    """The largest observed share that a true `rate` explains: three standard errors above it."""
    return rate + 3 * np.sqrt(rate * (1 - rate) / runs)


def at_least(rate, runs):
    """The smallest observed share that a true `rate` explains."""
    return 1 - at_most(1 - rate, runs)


def assert_level_and_power(make_test, design, runs, alternative=None, power_runs=10):
    """The test keeps its level on the design, and rejects once a dependence is added. Gives the null's p-values."""
    found = pvalues(make_test, design, runs)
    assert not np.isnan(found).any(), "a query had no answer"
    assert level(found) <= at_most(0.05, runs), f"the level is {level(found)}"
    detected = power(pvalues(make_test, alternative or dependent(design), power_runs))
    assert detected >= 0.9, f"the power is {detected}"
    return found
