"""The confidence sets under equal error variances, on the publication's design."""

from functools import partial

import pytest

from benchmarks.effect_designs import Problem
from benchmarks.effects import METHODS, equal_variance_design, equal_variance_figures
from tests.rates import assert_coverage, assert_rate, effect_sets

pytestmark = pytest.mark.calibration


def design(beta, n_rows, has_effect, rng):
    frame, truth = equal_variance_design(beta, n_rows, has_effect, rng)
    return Problem(frame, 0, 1, truth, {})


def assert_covers(method, *settings):
    solved = effect_sets(partial(design, *settings), method=method)
    assert_coverage((truth in found for [(found, truth)] in solved), catches=0.90)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("beta", "has_effect"), [(0.1, True), (0.5, False)])
def test_coverage(method, beta, has_effect):
    assert_covers(method, beta, 100, has_effect)


@pytest.mark.parametrize(
    ("method", "width", "has_zero"),
    [
        ("lrt", 0.19, 0.04),
        ("lrt_heuristic", 0.24, 0.07),
        ("split_lrt", 0.69, 0.63),
        ("exact", 0.16, 0.06),
        ("exact_pair", 0.29, 0.29),
    ],
)
def test_coverage_with_the_manual_s_width_and_power(method, width, has_zero):
    assert_covers(method, 0.5, 1000, True)
    assert equal_variance_figures(method, 0.5, 1000, True, 200)[1] == pytest.approx(width, rel=0.2)
    holds_zero = (0 in found for [(found, _)] in effect_sets(partial(design, 0.5, 1000, True), method=method))
    assert_rate(holds_zero, promised=has_zero, catches=has_zero + 0.1, name="share that holds zero")


def test_exact_holds_on_a_few_rows_and_is_narrower_than_lrt():
    assert_covers("exact", 0.5, 7, True)
    exact, ratio = (equal_variance_figures(method, 0.1, 100, True, 200)[1] for method in ("exact", "lrt"))
    assert 0 < exact < 0.9 * ratio
