"""Each model's statistic against statsmodels."""

import mpmath
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from statsmodels.miscmodels.ordinal_model import OrderedModel

import ci_plugins as cp
from benchmarks.nulls import KINDS, pairing
from ci_plugins.independence.query import Query
from ci_plugins.independence.regression.direction import Direction, gaussian_direction
from ci_plugins.numerics.tails import chi2_log_tail, f_log_tail
from ci_plugins.regression.fits import Fits
from ci_plugins.regression.gram import Gram


def design(frame, names, kinds):
    parts = [
        frame[[name]] if kinds[name] in ("continuous", "count") else pd.get_dummies(frame[name], drop_first=True)
        for name in names
    ]
    return np.column_stack([np.ones(len(frame)), *parts]).astype(float)


def reference(frame, kinds, given):
    """The statistic and the degrees of freedom for y on x."""
    y, kind = frame.y.to_numpy(), kinds["y"]
    designs = design(frame, given, kinds), design(frame, [*given, "x"], kinds)
    added = designs[1].shape[1] - designs[0].shape[1]
    if kind == "continuous":
        null, full = (sm.OLS(y, matrix).fit() for matrix in designs)
        return full.compare_f_test(null)[0], added
    if kind == "count":
        null, full = (sm.GLM(y, matrix, sm.families.Poisson()).fit(tol=1e-12) for matrix in designs)
        return (null.deviance - full.deviance) / added / (full.pearson_chi2 / full.df_resid), added
    if kind == "ordinal":
        models = [OrderedModel(y, matrix[:, 1:], distr="logit") for matrix in designs]
        null, full = (model.fit(method="newton", disp=0) for model in models)
        return 2 * (full.llf - null.llf), added
    null, full = (
        (sm.Logit if kind == "binary" else sm.MNLogit)(y, matrix).fit(disp=0, tol=1e-12) for matrix in designs
    )
    return 2 * (full.llf - null.llf), added * (len(set(y)) - 1)


def y_on_x(frame, kinds, given):
    test = cp.RegressionCI(frame, types=kinds)
    query = Query(Gram(test.table), tuple(test.table.positions(["x", "y", *given])), seed=0)
    if kinds["y"] == "continuous":
        return gaussian_direction(query.geometry)
    return Direction(Fits(test.table), query, query.y).result()


@pytest.mark.parametrize("kind_y", KINDS)
@pytest.mark.parametrize("kind_x", KINDS)
@pytest.mark.parametrize("given", [["z", "group"], ["group", "many"]], ids=["rows", "collapsed"])
def test_every_model(kind_x, kind_y, given, rng):
    frame, options = pairing(kind_x, kind_y, rng, n=1200, effect=0.15)
    frame["many"] = rng.integers(7, size=len(frame))
    frame.loc[::17, "group"] = np.nan
    frame.loc[::23, "x"] = np.nan
    kinds = options["types"] | {"z": "continuous", "group": "categorical", "many": "categorical"}
    statistic, dof = reference(frame.dropna(), kinds, given)
    found = y_on_x(frame, kinds, given)
    assert found.dof == dof
    assert found.statistic == pytest.approx(statistic, abs=1e-6)


def test_the_score_statistic_is_rao_s_with_the_small_sample_factor(rng):
    frame, options = pairing("categorical", "binary", rng, n=70)
    kinds = options["types"] | {"z": "continuous", "group": "categorical"}
    null, full = (design(frame, names, kinds) for names in (["z", "group"], ["z", "group", "x"]))
    fitted = sm.GLM(frame.y.to_numpy(), null, sm.families.Binomial()).fit(tol=1e-12)
    found = y_on_x(frame, kinds, ["z", "group"])
    assert found.calibration.startswith("score")
    assert found.statistic == pytest.approx(fitted.score_test(exog_extra=full[:, 4:])[0].item() * 66 / 70, rel=1e-6)


@pytest.mark.parametrize("trouble", ["collinear", "outlier in a dropped row", "exact fit"])
def test_least_squares_keeps_its_digits(trouble, rng):
    frame = pd.DataFrame(rng.normal(size=(300, 4)), columns=["x", "y", "a", "b"])
    expected = frame.copy()
    if trouble == "collinear":
        frame["b"] = frame.a + 1e-6 * frame.b
    elif trouble == "exact fit":
        frame["y"] = expected["y"] = frame.x + frame.a + 1e-5 * frame.y
    else:
        frame.loc[0, ["x", "a"]] = expected.loc[0, ["x", "a"]] = [1e9, np.nan]
    statistic, _ = reference(expected.dropna(), dict.fromkeys(frame, "continuous"), ["a", "b"])
    assert cp.RegressionCI(frame).result("x", "y", ["a", "b"]).statistic == pytest.approx(statistic, rel=1e-6)


@pytest.mark.parametrize("dof", [1, 7, 120])
def test_log_tails_past_underflow(dof):
    exact = mpmath.log(mpmath.gammainc(dof / 2, 2500, regularized=True))
    assert chi2_log_tail(5000, dof) == pytest.approx(float(exact), abs=0.01)
    exact = mpmath.log(mpmath.betainc(1000, dof / 2, 0, 2000 / (2000 + 9000), regularized=True))
    assert f_log_tail(9000 / dof, dof, 2000) == pytest.approx(float(exact), abs=0.01)
