"""The coverage of the default confidence sets, each time beside their width."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

from benchmarks.effect_designs import FURTHER, MISLEADING, RANDOM, Problem, flags, problem
from tests.rates import assert_coverage, assert_coverage_and_width, assert_rate, effect_sets, known_failure

pytestmark = pytest.mark.calibration
DESIGNS = MISLEADING | FURTHER


@pytest.mark.parametrize(
    ("name", "widest"),
    [
        ("a confounder that acts through z²", 0.15),
        ("a product of two flags", 0.35),
        ("a third of the outcomes missing", 0.6),
        ("a confounder missing by the outcome", 0.6),
        ("5% treated, a lognormal outcome", 30),
        ("a wave, a product and a kink among 15", 0.45),
        ("a confounder that acts through a threshold", 0.15),
        ("a saturating sum of six", 0.22),
        ("a U-shaped confounder missing by the outcome", 0.8),
        ("the effect on the treated", 0.4),
        ("a ratio of risks", 2.5),
        ("three arms, missing by the outcome", 0.6),
    ],
)
def test_one_adjustment_set(name, widest):
    assert_coverage_and_width(DESIGNS[name], widest=widest, catches=0.89)


@known_failure("the outcome's model is trusted where one arm has hardly a row")
def test_a_curved_effect_where_one_arm_is_thin():
    assert_coverage_and_width(DESIGNS["a curved effect where one arm is thin"], widest=2, catches=0.89)


def test_coverage_and_power_with_tiers():
    design = partial(RANDOM["medium edges, degree 3"], with_tiers=True)
    assert_coverage_and_width(design, widest=0.3, catches=0.90)
    covered = (truth in found for [(found, truth)] in effect_sets(design))
    assert_rate(covered, promised=0.95, catches=0.99, name="coverage")  # and no more than it says
    excluded = (not found.zero_plausible for [(found, _)] in effect_sets(design))
    assert_rate(excluded, promised=0.9, catches=0.75, name="power")


@pytest.mark.parametrize(
    ("name", "widest"), [("weak edges, degree 3", 0.25), ("strong edges, degree 4", 0.4), ("binary cause", 0.7)]
)
def test_other_graphs_with_tiers(name, widest):
    assert_coverage_and_width(partial(RANDOM[name], with_tiers=True), widest=widest, catches=0.89)


@pytest.mark.parametrize(
    ("design", "widest"),
    [(RANDOM["binary cause"], 2), (DESIGNS["the same, with no tiers"], 0.4)],
    ids=["a binary cause", "a squared confounder"],
)
def test_a_search_with_every_default(design, widest):
    assert_coverage_and_width(design, widest=widest)


@pytest.mark.parametrize(
    ("name", "algorithm", "widest"), [("strong edges, degree 4", "order", 1.5), ("weak edges, degree 3", "pc", 0.3)]
)
def test_a_search_where_the_naive_interval_fails(name, algorithm, widest):
    options = {"algorithm": algorithm, "test": "regression_ci"}
    assert_coverage_and_width(RANDOM[name], widest=widest, **options)
    intervals = ((found.naive or (0, 0), truth) for [(found, truth)] in effect_sets(RANDOM[name], **options))
    missed = (not low <= truth <= high for (low, high), truth in intervals)
    assert_rate(missed, promised=0.3, catches=0.05, name="share that the naive interval misses")


@pytest.mark.parametrize("name", ["25 weak confounders", "25 weak mediators"])
def test_many_weak_edges(name):
    assert_coverage_and_width(DESIGNS[name], widest=0.6, test="regression_ci")


def test_fci_covers_under_weak_instruments_and_is_narrow_under_strong_ones():
    options = {"test": "regression_ci", "n_searches": 6}
    weak = effect_sets(DESIGNS["FCI, a hidden cause and weak instruments"], **options)
    assert_coverage(truth in found for [(found, truth)] in weak)
    strong = effect_sets(DESIGNS["FCI, strong instruments and no hidden cause"], **options)
    is_sharp = (found.width < 0.3 and not found.zero_plausible for [(found, _)] in strong)
    assert_rate(is_sharp, promised=0.7, catches=0.4, name="power")


@known_failure("a dependence that happens to vanish makes a confounder look like a cause of the outcome alone")
def test_the_textbook_confounder():
    def design(rng):
        z = rng.normal(size=2000)
        x = flags(rng, z)
        return problem(x, x + z + rng.normal(size=2000), z, 1.0, with_tiers=False)

    assert_coverage_and_width(design, widest=1.5)


@known_failure("some columns of an earlier tier are left out of the adjustment")
def test_70_weak_confounders_on_200_rows():
    def design(rng):
        z = rng.normal(size=(200, 70))
        x, y = 0.15 * z.sum(axis=1) + rng.normal(size=(2, 200))
        return problem(x, y + 0.5 * x, z, 0.5, test="regression_ci")

    assert_coverage_and_width(design, widest=0.6)


@pytest.mark.parametrize(
    "flag",
    ["lost", pytest.param("moved_away", marks=known_failure("the name of a dropout's flag chooses the population"))],
)
def test_a_trial_with_dropout(flag):
    def design(rng):
        z, x = rng.normal(size=1000), rng.integers(2, size=1000)
        is_lost = flags(rng, 1.5 * z - 0.5)
        y = np.where(is_lost, np.nan, x * (1 + z) + z + rng.normal(size=1000))
        return Problem(pd.DataFrame({"x": x, "y": y, "z": z, flag: is_lost}), "x", "y", 1.0, {"adjust": ["z"]})

    assert_coverage_and_width(design, widest=0.8)


@known_failure("a small arm seldom shows the long tail of a rare outcome")
def test_few_treated_and_an_outcome_that_is_nearly_always_zero():
    def design(rng, n=20_000):
        y = (rng.random(n) < 0.01) * rng.lognormal(size=n)
        return problem(1 * (np.arange(n) < 200), y, rng.normal(size=n), 0.0)

    assert_coverage_and_width(design, widest=0.5)


@known_failure("censoring that differs between the arms is taken for an effect")
@pytest.mark.parametrize("outcome", ["the time", "a flag for the event by then"])
def test_a_useless_drug_with_unequal_dropout(outcome):
    def design(rng):
        x = rng.integers(2, size=1000)
        event, dropout = rng.exponential(size=1000), rng.exponential(np.where(x, 1, 5))
        time, by_then = np.minimum(event, dropout), np.where(dropout < np.minimum(event, 1), np.nan, event < 1)
        y = time if outcome == "the time" else by_then
        return Problem(pd.DataFrame({"x": x, "y": y}), "x", "y", 0.0, {"adjust": []})

    assert_coverage_and_width(design, widest=0.4)
