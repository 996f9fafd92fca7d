"""Sensitivity to a hidden confounder, against Cinelli and Hazlett (2020) and against adjusting for it."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit

import ci_plugins as cp


def effect(frame, adjust=("z",), **options):
    return cp.effect_confidence_set(frame, "x", "y", adjust=adjust, learner="linear", **options)


def confounded(rng, n_rows, on_cause=0.6, slope=0.0):
    """u is just as strong as z."""
    z, u, w, first, second = rng.normal(size=(5, n_rows))
    x = on_cause * (z + u) + w / 5 + first
    return pd.DataFrame({"x": x, "y": slope * x + 0.6 * (z + u) + w / 5 + second, "z": z, "u": u, "w": w})


def two_arms(rng, n_rows=40_000):
    z, u = rng.normal(size=(2, n_rows))
    x, y = (1 * (rng.random(n_rows) < expit(0.6 * (z + u) + origin)) for origin in (0, -1))
    return pd.DataFrame({"x": x, "y": y, "z": z, "u": u})


def regression(formula, frame):
    return sm.OLS.from_formula(formula, frame).fit()


def partial_r2(fit, name):
    return fit.tvalues[name] ** 2 / (fit.tvalues[name] ** 2 + fit.df_resid)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_figures_of_a_slope_are_the_paper_s(sign, rng):
    frame = confounded(rng, 2000)
    frame = frame.assign(x=7 * frame.x, y=sign * 30 * frame.y)
    found = effect(frame, ["z", "w"]).sensitivity()
    fit, of_x = regression("y ~ x + z + w", frame), regression("x ~ z + w", frame)
    f, critical = (
        abs(fit.tvalues.x) / fit.df_resid**0.5,
        stats.t.isf(0.025, fit.df_resid - 1) / (fit.df_resid - 1) ** 0.5,
    )
    values = [(np.sqrt(own**4 + 4 * own**2) - own**2) / 2 for own in (f, f - critical)]
    assert found.to_remove_estimate == pytest.approx(values[0])
    assert found.to_reach_zero == pytest.approx(values[1], abs=0.002)  # our standard error is a robust one
    assert found.measured.column.tolist() == ["z", "w"]
    for name, *figures in found.measured.itertuples(index=False):
        d, y = partial_r2(of_x, name), partial_r2(fit, name)
        with_cause, between = d / (1 - d), d**2 / (1 - d) ** 2
        with_outcome = (1 + between**0.5) ** 2 / (1 - between) * y / (1 - y)
        bias = fit.bse.x * np.sqrt(fit.df_resid * with_outcome * with_cause / (1 - with_cause))
        assert figures == pytest.approx([d, y, fit.params.x - sign * bias])
    assert "strongest measured one, z," in " ".join(str(found).split())


def test_a_hidden_twin_moves_a_slope_as_far_as_is_said(rng):
    frame = confounded(rng, 100_000)
    assert effect(frame).estimate > 0.25
    moved = effect(frame).sensitivity().measured.estimate[0]
    assert moved == pytest.approx(effect(frame, ["z", "u"]).estimate, abs=0.015)


def test_a_strong_effect_on_few_rows_has_the_extreme_robustness_value(rng):
    """The least share with which some confounder, as strong or weaker, leaves an interval that reaches zero."""
    frame = confounded(rng, 20, slope=4)
    found, fit = effect(frame), regression("y ~ x + z", frame)
    scale, margin = fit.bse.x * fit.df_resid**0.5, found.estimate - found.intervals[0][0]

    def lowest_end(share):
        y = np.linspace(0, share, 2000)
        return found.estimate - np.max((scale * np.sqrt(y * share) + margin * np.sqrt(1 - y)) / np.sqrt(1 - share))

    assert found.estimate * margin > scale**2
    assert found.sensitivity().to_reach_zero == pytest.approx(brentq(lowest_end, 0, 0.9999), abs=1e-5)


def test_half_of_the_cause_sets_no_bound(rng):
    frame = confounded(rng, 2000)
    found = effect(frame.assign(x=frame.x + 2 * frame.z)).sensitivity()
    assert found.measured.estimate[0] == -np.inf
    assert "sets no bound" in " ".join(str(found).split())


def test_an_interval_that_holds_zero_needs_no_confounder(rng):
    found = effect(confounded(rng, 500), ["z", "u", "w"]).sensitivity()
    assert found.to_reach_zero == 0 < found.to_remove_estimate


@pytest.mark.parametrize("population", ["all", "treated", "overlap"])
@pytest.mark.parametrize("scale", ["difference", "ratio"])
def test_a_hidden_twin_stays_within_the_bound_for_two_arms(population, scale, rng):
    frame = two_arms(rng)
    found, right = (effect(frame, given, population=population, scale=scale) for given in (["z"], ["z", "u"]))
    moved = found.sensitivity().measured.estimate[0]
    slack = 2 if population == "treated" else 1.6  # the bound lets both arms' means move, and there only one can
    assert 0.95 < (found.estimate - moved) / (found.estimate - right.estimate) < slack


def test_a_ratio_is_as_robust_as_the_difference(rng):
    frame = two_arms(rng, 4000)
    frame = frame.assign(y=frame.y * (frame.x | (rng.random(4000) < 0.2)))  # a ratio of about 6
    difference, ratio = (effect(frame, scale=scale).sensitivity() for scale in ("difference", "ratio"))
    assert ratio.to_remove_estimate == pytest.approx(difference.to_remove_estimate)
    assert 0 < ratio.to_reach_zero < ratio.to_remove_estimate
    turned = effect(frame, scale="ratio", contrast=(1, 0)).sensitivity()
    assert turned.measured.estimate[0] == pytest.approx(1 / ratio.measured.estimate[0])


def test_the_robustness_of_two_arms_is_that_of_their_weights(rng):
    """S² is the residual variance times the mean of 1 / (p (1 - p)), for the chance p of treatment."""
    frame = two_arms(rng)
    found, p = effect(frame), sm.Logit.from_formula("x ~ z", frame).fit(disp=False).predict()
    f = found.estimate / np.sqrt(regression("y ~ x * z", frame).mse_resid * np.mean(1 / (p * (1 - p))))
    assert found.sensitivity().to_remove_estimate == pytest.approx((np.sqrt(f**4 + 4 * f**2) - f**2) / 2, rel=0.01)
