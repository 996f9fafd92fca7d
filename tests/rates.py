"""Checks of a promised rate, which take as many runs as it needs to tell the promise from a stated failure.

Each is Wald's (1945) sequential test on the exact binomial likelihood ratio. By Ville's inequality, a method that keeps
its promise fails with a chance of at most `FALSE_ALARM`, and one as bad as `catches` passes with at most `MISS`.

The caller gives an endless stream, and chooses neither the seed nor the number of runs. Telling a level of 0.05 from
0.12 takes about 140 runs, and from 0.10 about 240. A design that always fails takes 8.

An item of a stream is one outcome, or a list of independent ones, as from several designs pooled. The verdict waits for
the end of a list. An outcome may also be a share between 0 and 1, for which the bounds hold too (Hoeffding, 1963).
"""

from typing import NamedTuple

import numpy as np
import pytest

import ci_plugins as cp
from benchmarks.nulls import dependent

FALSE_ALARM = 0.001
MISS = 0.02
WIDEST_GAP = 0.08  # between a promised level or coverage and the failure that its check catches


class TooFewRunsError(ValueError):
    """No AssertionError, so that an expected failure cannot hide it."""


class Rate(NamedTuple):
    observed: float
    runs: int


def assert_rate(outcomes, *, promised, catches, name="rate"):
    """The mean outcome is `promised` or better. `catches` is a failure to detect, and says which side is worse."""
    if not (0 < promised < 1 and 0 < catches < 1 and promised != catches):
        raise ValueError(f"promised={promised} and catches={catches} must differ, and lie between 0 and 1")
    for_event, for_none = np.log(catches / promised), np.log((1 - catches) / (1 - promised))
    events, n = 0.0, 0
    for item in outcomes:
        batch = np.ravel(item).astype(float)
        if not ((batch >= 0) & (batch <= 1)).all():
            raise ValueError(f"an outcome must lie between 0 and 1, but a run gave {item}")
        events, n = events + batch.sum(), n + len(batch)
        log_ratio = events * for_event + (n - events) * for_none
        assert log_ratio < -np.log(FALSE_ALARM), f"the {name} is {events / n:.3g} in {n} runs, not {promised}"
        if log_ratio <= np.log(MISS):
            return Rate(events / n, n)
    raise TooFewRunsError(f"{n} runs are too few to tell a {name} of {promised} from {catches}")


def assert_level(found, alpha=0.05, *, catches=0.12):
    """`found` are the p-values of true nulls. A query with no answer counts as a rejection."""
    if not alpha < catches <= min(alpha + WIDEST_GAP, 10 * alpha):
        raise ValueError(f"a check of the level {alpha} must catch a nearer failure than {catches}, and above it")
    return assert_rate((~(np.asarray(own) > alpha) for own in found), promised=alpha, catches=catches, name="level")


def assert_power(found, alpha=0.05, *, promised=0.9, catches=0.7):
    """`found` are the p-values of false nulls. A query with no answer counts as a miss."""
    if catches >= promised:
        raise ValueError(f"a power of {catches} is no failure where {promised} is promised")
    return assert_rate((np.asarray(own) <= alpha for own in found), promised=promised, catches=catches, name="power")


def assert_coverage(covered, *, promised=0.95, catches=0.87):
    if not 0 < round(promised - catches, 9) <= WIDEST_GAP:
        raise ValueError(f"a check of the coverage {promised} must catch a nearer failure than {catches}, and below it")
    return assert_rate(covered, promised=promised, catches=catches, name="coverage")


def runs(simulate):
    """`simulate(rng)`, again and again."""
    rng = np.random.default_rng(0)
    while True:
        yield simulate(rng)


def pvalues(make_test, *designs):
    """The p-values of x against y given all other columns, on a fresh table from each design in each run."""

    def pvalue(frame, options):
        return make_test(frame, **options)("x", "y", list(frame.columns[2:]))

    return runs(lambda rng: [pvalue(*design(rng)) for design in designs])


def answered(found):
    for own in found:
        assert not np.isnan(own).any(), "a query had no answer"
        yield own


def assert_level_and_power(make_test, design, alternative=None, *, catches=0.12):
    """The test answers, keeps its level on the design, and rejects once a dependence is added."""
    assert_level(answered(pvalues(make_test, design)), catches=catches)
    assert_power(pvalues(make_test, alternative or dependent(design)))


def assert_power_near(make_test, rival, design, *, loss=0.05, catches=0.15):
    """On the same tables, the test's power is at most `loss` under the rival's. The gap is rescaled to be a share."""
    pairs = zip(pvalues(make_test, design), pvalues(rival, design))
    shares = ((1 + (theirs <= 0.05) - (ours <= 0.05)) / 2 for [ours], [theirs] in pairs)
    assert_rate(shares, promised=(1 + loss) / 2, catches=(1 + catches) / 2, name="rescaled loss of power")


def assert_no_gross_break(make_test, design, alternative=None):
    """For the quick suite. In about a dozen runs it notices a level of 0.5 or a power of 0.3, and shows no promise."""
    rejected = (np.less_equal(own, 0.05) for own in answered(pvalues(make_test, design)))
    assert_rate(rejected, promised=0.05, catches=0.5, name="level")
    assert_power(pvalues(make_test, alternative or dependent(design)), catches=0.3)


def effect_sets(*designs, **options):
    """In each run, a confidence set and the true effect for each design, which gives a `Problem`."""

    def solve(frame, cause, effect, truth, own):
        return cp.effect_confidence_set(frame, cause, effect, progress=False, **own | options), truth

    return runs(lambda rng: [solve(*design(rng)) for design in designs])


def assert_coverage_and_width(*designs, widest, catches=0.87, **options):
    """The 95% sets cover, and not by being wide: their mean width is under `widest`."""
    widths = []

    def covered(solved):
        widths.extend(found.width for found, _ in solved)
        return [truth in found for found, truth in solved]

    assert_coverage(map(covered, effect_sets(*designs, **options)), catches=catches)
    assert np.mean(widths) < widest, f"the mean width is {np.mean(widths):.3g}"


def known_failure(reason):
    """The mark of a design on which the promise is broken today. Its test fails once the promise is kept."""
    return pytest.mark.xfail(raises=AssertionError, reason=reason, strict=True)
