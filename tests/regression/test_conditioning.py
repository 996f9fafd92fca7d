"""Rows that are not in use change nothing, and the small difference of two large columns is adjusted for."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.linear_model import LogisticRegression, Ridge

import ci_plugins as cp
from benchmarks.nulls import KINDS, draw, pairing
from ci_plugins.numerics import newton

TESTS = {
    "regression": cp.RegressionCI,
    "linear": lambda frame, **options: cp.ModelXCRT(frame, learner="linear", **options),
    "spline": lambda frame, **options: cp.ModelXCRT(frame, learner="spline", **options),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", TESTS)
@pytest.mark.parametrize("outlier", [1e3, 1e10, 1e200])
def test_an_outlier_in_a_row_that_is_left_out(name, kind, outlier, rng):
    frame, options = pairing(kind, kind, rng, n=600)
    spoilt = pd.concat([frame, frame.head(1).assign(x=np.nan, z=outlier)])
    clean, found = (TESTS[name](table, **options).result("x", "y", ["z", "group"]) for table in (frame, spoilt))
    assert (found.status, found.dof) == ("ok", clean.dof)
    assert found.log_pvalue == pytest.approx(clean.log_pvalue, abs=1e-5)


def test_such_a_row_under_estimators_and_in_an_effect(rng):
    frame, _ = pairing("binary", "continuous", rng, n=2000)
    spoilt = pd.concat([frame, frame.head(1).assign(x=np.nan, z=1e10)])
    assert cp.ModelXCRT(spoilt, learner=(Ridge(), LogisticRegression()))("x", "y", ["z", "group"]) > 1e-3
    tiers = [["z", "group"], ["x"], ["y"]]
    clean, found = (cp.effect_confidence_set(table, "x", "y", tiers=tiers).intervals for table in (frame, spoilt))
    assert np.ravel(found) == pytest.approx(np.ravel(clean), abs=1e-3)  # that row is now one of the population


def visits(kind, rng, spread, n=2000):
    """x and y both follow the length of a visit, which the table holds only as its start and its end."""
    start, length = 1.7e9 + rng.uniform(0, 1e8, n).round(), rng.normal(size=n)
    x, y = (draw(kind, length, rng) for _ in "xy")
    return pd.DataFrame({"x": x, "y": y, "start": start, "end": start + spread * (length + 5)})


@pytest.mark.parametrize("spread", [1, 60])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", TESTS)
def test_a_small_difference_confounds(name, kind, spread, rng):
    frame, types = visits(kind, rng, spread), {"x": kind, "y": kind}
    test = TESTS[name](frame, types=types)
    assert test("x", "y", ["start"]) < 1e-6
    assert test("x", "y", ["start", "end"]) > 1e-3
    if name != "spline":  # a linear model is the same in any basis
        plain = TESTS[name](frame.assign(end=frame.end - frame.start), types=types)
        assert test("x", "y", ["start", "end"]) == pytest.approx(plain("x", "y", ["start", "end"]), abs=1e-4)


@pytest.mark.parametrize("kind", ["continuous", "binary"])
@pytest.mark.parametrize("learner", ["linear", "spline"])
def test_e_values_adjust_for_it(learner, kind, rng):
    test = cp.EValueCI(visits(kind, rng, 60), learner=learner)
    assert test("x", "y", ["start"]) < 1e-4 < 0.01 < test("x", "y", ["start", "end"])


@pytest.mark.parametrize("kind", ["continuous", "binary"])
def test_an_effect_adjusts_for_it(kind, rng):
    frame = visits(kind, rng, 60)
    tiers = [["start"], ["end"], ["x"], ["y"]]
    linear, found = (cp.effect_confidence_set(frame, "x", "y", tiers=tiers, learner=own) for own in ("linear", None))
    design = np.column_stack([frame.x, np.ones(len(frame)), frame.start / 1e9, frame.end - frame.start])
    low, high = sm.OLS(frame.y.to_numpy(), design).fit(cov_type="HC3").conf_int()[0]
    assert np.ravel(linear.intervals) == pytest.approx([low, high], abs=0.01)
    assert found.estimate == pytest.approx(linear.estimate, abs=(high - low) / 4)


def test_a_number_that_nearly_is_a_label(rng):
    cohort, small = rng.integers(2, size=1000), rng.normal(size=1000)
    x, y = small + rng.normal(size=(2, 1000))
    for shift in range(4):  # the columns' content decides which of the two comes first
        frame = pd.DataFrame({"x": x, "y": y, "cohort": cohort, "time": 1e7 * cohort + small + shift})
        plain = cp.RegressionCI(frame.assign(time=small))("x", "y", ["cohort", "time"])
        assert cp.RegressionCI(frame)("x", "y", ["cohort", "time"]) == pytest.approx(plain, abs=1e-5)


@pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning")
@pytest.mark.parametrize("name", ["regression", "linear"])
@pytest.mark.parametrize("kind", ["binary", "ordinal", "count"])
def test_a_fit_that_did_not_converge_gives_no_pvalue(name, kind, rng, monkeypatch):
    monkeypatch.setattr(newton, "_MOST_STEPS", 1)
    frame, options = pairing(kind, kind, rng)
    result = TESTS[name](frame, **options).result("x", "y", ["z"])
    assert result.status == "not_converged"
    assert np.isnan(result.pvalue)
