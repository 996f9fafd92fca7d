"""The checks themselves, on coins whose rate is known."""

from itertools import islice, repeat

import numpy as np
import pytest
from scipy import stats

from tests.rates import FALSE_ALARM, MISS, TooFewRunsError, assert_coverage, assert_level, assert_power, assert_rate

pytestmark = pytest.mark.calibration


def passes(check, stream):
    try:
        check(stream)
    except AssertionError:
        return False
    return True


@pytest.mark.parametrize(
    ("check", "draw", "promised", "failure"),
    [
        (assert_level, lambda events: 1.0 - events, 0.05, 0.12),
        (assert_power, lambda events: 1.0 - events, 0.9, 0.7),
        (assert_coverage, lambda events: events, 0.95, 0.87),
    ],
    ids=["level", "power", "coverage"],
)
def test_a_kept_promise_passes_and_the_failure_fails(check, draw, promised, failure, rng):
    kept, broken = (
        sum(passes(check, draw(rng.random((1000, 5)) < rate)) for _ in range(500)) for rate in (promised, failure)
    )
    assert 500 - kept <= stats.binom.isf(0.001, 500, FALSE_ALARM)
    assert broken <= stats.binom.isf(0.001, 500, MISS)


def test_a_certain_failure_stops_early_and_no_answer_is_one():
    for pvalue in (0.0, np.nan):
        with pytest.raises(AssertionError, match="the level is 1 in 8 runs"):
            assert_level(repeat(pvalue))
    with pytest.raises(AssertionError, match="the power is 0"):
        assert_power(repeat(np.nan))


def test_too_few_runs_and_lax_checks_are_refused():
    with pytest.raises(TooFewRunsError, match="20 runs are too few"):
        assert_coverage(islice(repeat(True), 20))
    with pytest.raises(ValueError, match="nearer failure"):
        assert_coverage(repeat(True), catches=0.76)
    with pytest.raises(ValueError, match="nearer failure"):
        assert_level(repeat(1.0), catches=0.134)
    with pytest.raises(ValueError, match="between 0 and 1"):
        assert_rate(repeat(np.nan), promised=0.1, catches=0.2)
