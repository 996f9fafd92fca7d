"""RegressionCI: its level on every pairing of types, each time beside the power."""

from functools import partial
from itertools import tee

import pytest

import ci_plugins as cp
from benchmarks import crt_designs, skewed
from benchmarks.nulls import AWKWARD, WELL_FILLED, dependent
from tests.rates import answered, assert_level, assert_level_and_power, assert_power, known_failure, pvalues

pytestmark = [pytest.mark.calibration, pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning")]
LINEAR_TESTS = {"RegressionCI": cp.RegressionCI, "CRT, linear": partial(cp.ModelXCRT, learner="linear")}


@pytest.mark.parametrize("name", WELL_FILLED | AWKWARD)
def test_level_and_power(name):
    design = (WELL_FILLED | AWKWARD)[name]
    found, again = tee(answered(pvalues(cp.RegressionCI, design)))
    assert_level(found, catches=0.10)
    assert_power(again, 0.3, promised=0.1, catches=0.02)  # a null's p-values are not all large
    alternative = partial(design, n=500, effect=0.8) if name in WELL_FILLED else dependent(design)
    assert_power(pvalues(cp.RegressionCI, alternative))


@known_failure("a curve in both columns is taken for a dependence")
@pytest.mark.parametrize("title", LINEAR_TESTS)
def test_linear_models_under_curved_confounding(title):
    assert_level_and_power(LINEAR_TESTS[title], partial(crt_designs.nonlinear, "square"))


@known_failure("a line does not see a U shape")
@pytest.mark.parametrize("title", LINEAR_TESTS)
def test_linear_models_on_a_u_shape(title):
    def design(rng):
        z, x, y = rng.normal(size=(3, 300))
        return crt_designs.table(x, x**2 + z + y, z[:, None]), {}

    assert_power(pvalues(LINEAR_TESTS[title], design))


@known_failure("a few huge values hide a dependence between two long tails")
@pytest.mark.parametrize("title", LINEAR_TESTS)
def test_linear_models_on_two_long_tails(title):
    assert_power(pvalues(LINEAR_TESTS[title], partial(skewed.skewed_pair, "Pareto", "Cauchy", correlation=0.4)))
