"""The shift-corrected CRT: its level in the target, each time beside the power."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp
from benchmarks import curved, shift
from tests.rates import assert_level, assert_power, assert_power_near, runs

pytestmark = pytest.mark.calibration
POWERS = {  # the manual's at β = 1, and a loss to catch
    "csPCR, the publication's score": (0.37, 0.15),
    "csPCR": (0.76, 0.5),
    "csPCR, enhanced by V": (0.98, 0.85),
    "csPCR, enhanced": (0.98, 0.85),
    "doubly robust": (0.98, 0.85),
    "every default": (0.98, 0.85),
}


def publication(name, beta, is_null):
    return runs(lambda rng: shift.TESTS[name](*shift.publication(beta, is_null, rng))("x", "y", shift.Z))


def own(name, effect, **more):
    def pvalue(rng):
        source, target, options = shift.own(name, rng, effect)
        return cp.ShiftCorrectedCRT(source, target, **options, **more)("x", "y", ["z", "group"])

    return runs(pvalue)


@pytest.mark.parametrize("name", POWERS)
def test_the_publication_s_design(name):
    promised, catches = POWERS[name]
    assert_level(publication(name, 1, True), catches=0.10)
    assert_power(publication(name, 1, False), promised=promised, catches=catches)


def test_the_plain_crt_fails_there():
    """It finds the source's own dependence."""
    assert_power(publication("plain CRT on the source", 1, True), promised=0.7, catches=0.4)


@pytest.mark.parametrize(
    ("name", "promised", "catches"),
    [("csPCR", 0.48, 0.2), ("csPCR, enhanced", 0.83, 0.6), ("every default", 0.92, 0.8)],
)
def test_each_refinement_adds_power_for_a_weak_effect(name, promised, catches):
    assert_power(publication(name, 0.2, False), promised=promised, catches=catches)


def test_no_power_is_lost_without_a_shift():
    def design(rng):
        source, target = (shift.population("", True, n, 0.17, rng) for n in (500, 2000))
        return source.drop(columns="v"), {"whole": source, "target": target.drop(columns="y")}

    def corrected(frame, whole, target):
        return cp.ShiftCorrectedCRT(whole, target)

    assert_power_near(corrected, lambda frame, **_: cp.ModelXCRT(frame, learner="linear"), design)


@pytest.mark.parametrize("name", shift.OWN)
def test_other_designs(name):
    assert_level(own(name, 0), catches=0.10)
    assert_power(own(name, 0.8))


@pytest.mark.parametrize("procedure", ["cspcr", "cspcr_enhanced"])
def test_cspcr_allows_for_a_law_fitted_on_a_small_target(procedure):
    assert_level(own("a target of 80 rows", 0, procedure=procedure), catches=0.10)
    assert_power(own("a target of 80 rows", 1.5, procedure=procedure), promised=0.8, catches=0.55)


def test_control_variates_lower_the_variance(rng):
    """Under the null, the mean of the statistic is the total variance of the label sums."""
    tables = [shift.publication(1, True, rng) for _ in range(80)]
    plain, *enhanced = (
        np.mean([shift.TESTS[name](*table).result("x", "y", shift.Z).statistic for table in tables])
        for name in ("csPCR", "csPCR, enhanced", "csPCR, enhanced by V")
    )
    assert all(0 < mean < plain for mean in enhanced)


def test_curved_shifts():
    def pooled(rng, effect=0.0):
        tables = (curved.curved_shift(name, rng, 5000, effect) for name in curved.SHIFTS)
        return [cp.ShiftCorrectedCRT(*pair)("x", "y", ["z"]) for pair in tables]

    assert_level(runs(pooled))
    assert_power(runs(partial(pooled, effect=0.6)), 0.01)


def bent_pvalue(rng, effect=0.0):
    """Both columns follow a bend along a difference of the conditions."""

    def population(mean):
        a, b, v, x, y = rng.normal(size=(5, 5000))
        bend = 2 * abs(a - b)
        return pd.DataFrame({"a": a + mean, "b": b + mean, "v": v, "x": x + bend, "y": y + bend + effect * x})

    return cp.ShiftCorrectedCRT(population(0), population(0.3).drop(columns="y"))("x", "y", ["a", "b"])


def test_the_level_under_a_bend():
    assert_level(runs(bent_pvalue))


@pytest.mark.parametrize("effect", [0.3, 1.0])
def test_the_power_under_a_bend(effect):
    assert_power(runs(partial(bent_pvalue, effect=effect)))


def test_curves_that_chase_a_few_rows_cost_no_power():
    """The target lacks the condition, so the outcome to predict is a product of residuals, with uneven noise."""

    def population(rng, mean, n):
        a, b, c = rng.normal(size=(3, n))
        return pd.DataFrame({"x": a + mean, "y": b + a / 2, "z": c - a / 2, "v": rng.normal(size=n)})

    def pvalue(rng):
        source, target = population(rng, 0, 1000), population(rng, 0.4, 3000)
        return cp.ShiftCorrectedCRT(source, target.drop(columns="z"))("x", "y", ["z"])

    assert_power(runs(pvalue), 1e-4, promised=0.98, catches=0.85)
