"""The CRT under known and fitted laws: its level, each time beside the power."""

from functools import partial
from itertools import tee

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import LinearRegression, LogisticRegression

import ci_plugins as cp
from benchmarks import crt_designs as designs
from benchmarks import skewed
from benchmarks.nulls import AWKWARD, WELL_FILLED, dependent, labels, pairing
from tests.rates import (
    answered,
    assert_level,
    assert_level_and_power,
    assert_power,
    assert_power_near,
    assert_rate,
    known_failure,
    pvalues,
)

pytestmark = [pytest.mark.calibration, pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning")]
LINEAR = partial(cp.ModelXCRT, learner="linear")
KNOWN = [
    "Gaussian X, heavy-tailed Y",
    "Gaussian X, categorical Y",
    "binary X, skewed Y",
    "rare X, binary Y",
    "rare X, count Y",
    "rare X, binary Y and Z",
    "three-level X, skewed Y",
    "Poisson X, binary Y",
]
FITTED = (
    designs.FITTED
    | AWKWARD
    | dict(list(WELL_FILLED.items())[::3])
    | {"two rare levels": partial(labels, 1000, [[98, 2], [98, 2], 2])}
)


def assert_exact_level_and_power(make_test, design):
    """A null's p-values are neither too small nor too large."""
    found, again = tee(answered(pvalues(make_test, design)))
    assert_level(found, catches=0.10)
    assert_power(again, 0.3, promised=0.3, catches=0.15)
    assert_power(pvalues(make_test, dependent(design)))


@pytest.mark.parametrize("name", KNOWN)
def test_a_known_law(name):
    assert_exact_level_and_power(LINEAR, designs.KNOWN[name])


@pytest.mark.parametrize(
    "options", [{"learner": "spline"}, {"statistic": lambda x, y, z: abs(x @ y)}], ids=["splines", "own statistic"]
)
def test_a_known_law_with_splines_or_a_user_s_statistic(options):
    assert_exact_level_and_power(partial(LINEAR, n_resamples=99, **options), designs.KNOWN["Gaussian X, skewed Y"])


def shifted(family, shape, loc, rng):
    frame = pd.DataFrame({"z": rng.normal(size=80)})
    x = family.rvs(*shape, size=80, random_state=rng) + loc(frame)
    law = cp.KnownLaw("x", "z", lambda z: family(*shape, loc=loc(z)))
    return frame.assign(x=x, y=frame.z + rng.normal(size=80))[["x", "y", "z"]], {"laws": [law]}


def unshifted(procedure, frame, **options):
    weights = np.ones(len(frame))
    return cp.ShiftCorrectedCRT(frame, frame.drop(columns="y"), weights=weights, procedure=procedure, **options)


@pytest.mark.parametrize(
    "make_test",
    [partial(cp.ModelXCRT, n_resamples=199), cp.EValueCI, *(partial(unshifted, p) for p in ("doubly_robust", "cspcr"))],
    ids=["CRT", "e-value", "shift", "csPCR"],
)
def test_discrete_laws_with_a_fractional_loc(make_test):
    nulls = (
        partial(shifted, stats.bernoulli, [0.5], lambda z: -0.5),
        partial(shifted, stats.poisson, [4], lambda z: 0.1),
        partial(shifted, stats.binom, [3, 0.4], lambda z: z["z"]),
    )
    for design in nulls:
        assert_level(answered(pvalues(make_test, design)))
    assert_power(pvalues(make_test, *(dependent(design, 1) for design in nulls)))


@pytest.mark.parametrize("name", FITTED)
def test_a_fitted_law(name):
    assert_level_and_power(LINEAR, FITTED[name], catches=0.10)


def test_unlabeled_rows():
    assert_exact_level_and_power(LINEAR, designs.with_unlabeled)


def test_estimators():
    pair = partial(cp.ModelXCRT, learner=(LinearRegression(), LogisticRegression()))
    assert_level_and_power(pair, partial(pairing, "binary", "continuous"))


@pytest.mark.parametrize("name", designs.NONLINEAR)
def test_curved_relations(name):
    design = partial(designs.nonlinear, name)
    assert_level_and_power(cp.ModelXCRT, design, partial(design, effect=3), catches=0.10)


def both_follow(mean, n, width, rng, draw="normal"):
    z = getattr(rng, draw)(size=(n, width))
    return designs.table(*(mean(z) + rng.normal(size=(2, n))), z), {}


def test_conditions_with_long_tails():
    design = partial(both_follow, lambda z: np.arcsinh(z).sum(axis=1), 500, 2, draw="standard_cauchy")
    assert_level_and_power(cp.ModelXCRT, design, catches=0.10)
    assert_level(pvalues(cp.ModelXCRT, design), 0.001, catches=0.01)


@pytest.mark.parametrize(
    ("mean", "n", "width"),
    [
        pytest.param(
            lambda z: 2 * np.sin(4 * z).sum(axis=1),
            100,
            2,
            id="fast waves on 100 rows",
            marks=known_failure("100 rows are too few to fit very rough confounding"),
        ),
        pytest.param(
            lambda z: 3 * z.max(axis=1),
            2000,
            8,
            id="the maximum of eight",
            marks=known_failure("the fit misses the maximum of many conditions"),
        ),
        pytest.param(lambda z: z[:, -2] * z[:, -1], 1000, 40, id="a product among forty"),
        pytest.param(
            lambda z: 3.0 * (z[:, 0] + z[:, 1] - z[:, 2] > 0.3) + z[:, 2] + 1.5 * z[:, 3],
            2000,
            4,
            id="a threshold of a sum beside other lines",
            marks=known_failure("the other lines hide the sum, and the step is at times left askew"),
        ),
        pytest.param(
            lambda z: 6.0 * (z[:, 0] > 1.2) * (z[:, 1] > 1.2),
            500,
            3,
            id="a rule that a handful of rows meet",
            marks=known_failure("the fit misses a jump in a handful of rows"),
        ),
    ],
)
def test_confounding_at_the_limits(mean, n, width):
    assert_level_and_power(cp.ModelXCRT, partial(both_follow, mean, n, width), catches=0.10)


RIVALS = {
    "Gaussian": (cp.ModelXCRT, cp.RegressionCI, partial(designs.nonlinear, "linear", effect=1)),
    "a number and a flag": (cp.ModelXCRT, cp.RegressionCI, partial(pairing, "continuous", "binary", effect=0.35)),
    "long tails": (cp.ModelXCRT, skewed.spearman, partial(skewed.skewed_pair, "lognormal", "Pareto", correlation=0.16)),
    "zeros": (cp.ModelXCRT, skewed.spearman, partial(skewed.skewed_pair, "Cauchy", "mostly zero", correlation=0.25)),
    "linear, numbers": (LINEAR, cp.RegressionCI, partial(pairing, "continuous", "continuous", effect=0.14)),
    "linear, labels": (LINEAR, cp.RegressionCI, partial(pairing, "binary", "categorical", effect=0.3)),
}


@pytest.mark.parametrize("name", RIVALS)
def test_power_is_not_the_price(name):
    make_test, rival, design = RIVALS[name]
    assert_power(pvalues(rival, design), promised=0.5, catches=0.3)
    assert_power_near(make_test, rival, design)


@known_failure("on a very short table the default test has less power than RegressionCI")
def test_power_on_few_rows():
    """Of the tables on which only one of the two finds the dependence, a fair share go to the default."""
    design = partial(pairing, "continuous", "continuous", n=40, effect=0.45)
    pairs = zip(pvalues(cp.ModelXCRT, design), pvalues(cp.RegressionCI, design))
    wins = (ours <= 0.05 for [ours], [theirs] in pairs if (ours <= 0.05) != (theirs <= 0.05))
    assert_rate(wins, promised=0.25, catches=0.08, name="share of wins")


def visits(rng, effect=0.0):
    """Five visits of each of 60 persons, with six measurements that all but name the person."""
    person = np.arange(300) // 5
    z = 2 * rng.normal(size=(60, 6))[person] + rng.normal(size=(300, 6)) / 2
    y = effect * rng.normal(size=60)[person] + z[:, 0] + rng.normal(size=300)
    return designs.table(pd.Categorical(person), y, z), {}


def test_power_for_a_label_with_few_rows_in_each_level():
    assert_power(pvalues(cp.ModelXCRT, partial(visits, effect=1)))
