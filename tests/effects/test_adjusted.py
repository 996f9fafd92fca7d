"""The estimate under one adjustment set."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import ci_plugins as cp
from benchmarks.effect_designs import FURTHER, MISLEADING, flags
from benchmarks.effects import figures
from ci_plugins.errors import OptionError
from ci_plugins.table import Sample, Table


def effect(frame, adjust=("z",), **options):
    return cp.effect_confidence_set(frame, "x", "y", adjust=adjust, **options)


@pytest.fixture
def trial(rng):
    z, w = rng.normal(size=(2, 2000))
    x = flags(rng, 0.8 * z)
    return pd.DataFrame({"x": x, "y": 10 + z + w / 5 + x * (1 + z) + rng.normal(size=2000), "z": z, "w": w})


@pytest.mark.parametrize(
    "name", ["a confounder that acts through z²", "a third of the outcomes missing", "a ratio of risks"]
)
def test_no_gross_break(name):
    found = figures((MISLEADING | FURTHER)[name], 10)
    assert (found.covered >= 0.7, found.unbounded) == (True, 0)


def test_the_slope_is_statsmodels_with_hc3(rng):
    frame = pd.DataFrame({"x": 1000 * rng.normal(size=200), "g": rng.integers(3, size=200)})
    frame["y"] = frame.x / 300 + frame.g + rng.normal(size=200) * (1 + frame.g)
    fit, found = sm.OLS.from_formula("y ~ x + C(g)", frame).fit(cov_type="HC3"), effect(frame, ["g"])
    error = found._main.in_units(found._main.estimate.variance**0.5)
    assert (found.estimate, error) == pytest.approx((fit.params.x, fit.bse.x))


@pytest.mark.parametrize("population", ["all", "treated", "overlap"])
@pytest.mark.parametrize("scale", ["difference", "ratio"])
def test_aipw_is_the_textbook_s(trial, population, scale):
    design, x, y = sm.add_constant(trial.z.to_numpy()), trial.x.to_numpy(), trial.y.to_numpy()
    e, means, scores = sm.Logit(x, design).fit(disp=0).predict(), [], []
    target, tilt = {"all": (1, 1), "treated": (x, e), "overlap": ((x - e) ** 2, e * (1 - e))}[population]
    target = target + 0 * e
    for arm, chance in ((x == 0, 1 - e), (x == 1, e)):
        fitted, weights = sm.OLS(y[arm], design[arm]).fit().predict(design), arm * tilt / chance
        means.append(np.average(fitted, weights=target) + np.average(y - fitted, weights=weights))
        scores.append(target * (fitted - means[-1]) / target.sum() + weights * (y - fitted) / weights.sum())
    found = effect(trial, population=population, scale=scale, learner="linear")
    if scale == "ratio":
        value, error = np.log(means[1] / means[0]), np.linalg.norm(scores[1] / means[1] - scores[0] / means[0])
        estimate, ends = np.log(found.estimate), np.log(found.intervals[0])
    else:
        value, error = means[1] - means[0], np.linalg.norm(scores[1] - scores[0])
        estimate, ends = found.estimate, found.intervals[0]
    assert estimate == pytest.approx(value, abs=0.02 * error)
    assert ends[1] - ends[0] == pytest.approx(2 * 1.96 * error, rel=0.03)
    assert (found.zero_plausible, float(scale == "ratio") in found) == (False, False)


def test_your_learner_is_cross_fitted(trial):
    frame = trial.assign(x=trial.w + trial.z**2, y=trial.y + trial.z**2)
    learner = make_pipeline(PolynomialFeatures(2), LinearRegression())
    folds = [
        (np.flatnonzero(~own), np.flatnonzero(own)) for own in Sample(Table.of(frame)).folds(np.random.default_rng(0))
    ]
    x, y = (frame[name] - cross_val_predict(learner, frame[["z"]], frame[name], cv=folds) for name in "xy")
    fit, found = sm.OLS(y, x).fit(cov_type="HC0"), effect(frame, learner=learner, test="regression_ci")
    assert found.estimate == pytest.approx(fit.params.x)
    assert found.width == pytest.approx(2 * 1.96 * fit.bse.x, rel=0.01)
    assert effect(trial, learner=(learner, LogisticRegression())).estimate == pytest.approx(
        effect(trial).estimate, abs=0.02
    )


def test_levels_that_one_arm_lacks_do_little_harm(rng):
    site, x = rng.choice(30, 2000, p=np.append(np.full(10, 0.098), np.full(20, 0.001))), rng.integers(2, size=2000)
    frame = pd.DataFrame({"x": x, "y": x + rng.normal(size=2000), "site": pd.Categorical(site), "z": rng.random(2000)})
    assert (pd.crosstab(x, site) == 0).any(axis=None)
    [(low, high)] = effect(frame, ["site", "z"]).intervals
    assert 0.8 < low < 1 < high < 1.2


def test_a_confounder_that_one_group_cannot_have_keeps_that_group(rng):
    is_man, births = rng.integers(2, size=3000), rng.normal(size=3000)
    x = flags(rng, births * (1 - is_man))
    y = x * (1 + 2 * is_man) + births * (1 - is_man) + rng.normal(size=3000)
    frame = pd.DataFrame({"x": x, "y": y, "man": is_man, "births": np.where(is_man, np.nan, births)})
    found = effect(frame, ["man", "births"])
    assert (found.n_used, 2 in found, found.parts[0].high - found.parts[0].low < 0.25) == (3000, True, True)
    assert "missing is a level of its own" in found.rows


def test_rows_that_cannot_have_the_outcome_are_named(trial, rng):
    group = rng.choice(["a", "b", "c"], len(trial))
    found = effect(trial.assign(group=group, y=trial.y.where(group != "c")))
    assert f"except the {np.sum(group == 'c')} rows where group is 'c'" in found.rows
    lost = flags(rng, 1.5 * trial.z - 1)
    found = effect(trial.assign(censored=lost, y=trial.y.where(lost == 0)))
    assert (1 in found, "except" in found.rows, "censored is 1" in found.rows) == (True, False, True)


def test_poor_overlap_gives_a_wide_set_and_its_remedy(rng):
    z = rng.normal(size=4000)
    x = 1 * (rng.random(4000) < 0.5 * expit(6 * z - 6))
    frame = pd.DataFrame({"x": x, "y": x * np.where(z > 0, 1, 2) + z + rng.normal(size=4000), "z": z})
    found, on_treated = effect(frame), effect(frame, population="treated")
    assert (found.overlap.is_poor, 1.5 in found, "population='treated'" in str(found)) == (True, True, True)
    assert (on_treated.overlap.is_poor, 1 in on_treated, on_treated.width < 0.4) == (False, True, True)
    assert "Overlap" not in str(on_treated)


def test_balance(trial):
    found = effect(trial, ["z", "w"])
    table = found.balance().set_index("column")
    assert table.loc["z", "treated"] == pytest.approx(trial.z[trial.x == 1].mean())
    assert table.gap_before["z"] > 0.6 > 0.05 > table.gap_after.abs().max()
    assert "x is 1" in found.plot_balance().get_xlabel()
    with pytest.raises(OptionError, match="'w' is a number"):
        cp.effect_confidence_set(trial, "w", "y", adjust=["z"]).balance()


def test_the_print_out_is_in_plain_digits(trial):
    found = effect(trial.assign(y=3000 * trial.y))
    assert f"estimate {found.estimate:,.0f}, 95% confidence set [2," in str(found)
    assert "Rows: 2,000 of 2,000. The effect is for all rows." in str(found)


def with_gaps(frame, column, is_missing):
    return frame.assign(**{column: frame[column].mask(is_missing > 0)})


def lost_by_a_mediator(z, w, rng):
    x = flags(rng, z)
    frame = pd.DataFrame({"x": x, "y": x + w + z, "z": z, "m": np.append(np.nan, (x + w)[1:])})
    return with_gaps(frame, "y", flags(rng, -1.5 * (x + w)))


def lost_differently_in_each_arm(z, w, rng):
    x = flags(rng, 0 * z)
    return with_gaps(pd.DataFrame({"x": x, "y": x + w + z, "z": z, "w": w}), "y", flags(rng, w * (2 * x - 1) - 1))


def a_slope_lost_by_two_curves(z, w, rng):
    x = rng.normal(size=len(z))
    frame = pd.DataFrame({"x": x, "y": x * (np.minimum(z**2, 2) / 0.742 + w), "z": z, "w": w})
    return with_gaps(frame, "y", flags(rng, np.minimum(z**2, 2) + w - 1.5))


def a_product_with_gaps(z, w, rng):
    x = flags(rng, z * w)
    frame = pd.DataFrame({"x": x, "y": x + z * w + rng.normal(size=len(z)), "z": z, "z2": w})
    return with_gaps(frame, "z", rng.random(len(z)) < 0.3)


def unrecorded_at_one_site(z, w, rng):
    x, site = flags(rng, z), rng.choice(["a", "b", "c"], len(z))
    return with_gaps(pd.DataFrame({"x": x, "y": x + z + w, "z": z, "z2": site}), "z", site == "a")


@pytest.mark.parametrize(
    "design",
    [
        lost_by_a_mediator,
        lost_differently_in_each_arm,
        a_slope_lost_by_two_curves,
        a_product_with_gaps,
        unrecorded_at_one_site,
    ],
)
def test_missing_cells_that_would_bias_the_estimate(design, rng):
    found = effect(design(*rng.normal(size=(2, 6000)), rng), ["z*"], level=0.999)
    assert any(part.low < 1 < part.high < part.low + 0.8 for part in found.parts)
    assert 1 in found


def test_an_imputed_label_still_adjusts_and_its_doubt_counts(rng):
    z = rng.integers(4, size=3000)
    x = flags(rng, z - 1.5)
    frame = pd.DataFrame({"x": x, "y": x + z + rng.normal(size=3000), "z": pd.Categorical(z)})
    found = effect(with_gaps(frame, "z", rng.random(3000) < 0.7))
    assert found.estimate == pytest.approx(1, abs=0.2)
    assert found.width > 1.25 * effect(frame).width


def test_an_empty_confounder_and_a_group_without_the_outcome(trial):
    with pytest.raises(OptionError, match="'z', which is empty"):
        effect(trial.assign(z=np.nan))
    is_man = trial.w > 0
    assert "except the" in effect(with_gaps(trial.assign(sex=is_man), "y", is_man)).rows


def test_an_arm_with_no_event_leaves_room_for_some(rng):
    x = np.arange(1000) < 25
    found = effect(pd.DataFrame({"x": x, "y": ~x & (rng.random(1000) < 0.01), "z": rng.normal(size=1000)}))
    assert 0.07 in found


def test_a_small_random_arm_among_many_columns_overlaps(rng):
    frame = pd.DataFrame(rng.normal(size=(400, 31))).add_prefix("z").rename(columns={"z30": "y"})
    assert effect(frame.assign(x=np.arange(400) < 20), ["z*"]).width < 2


@pytest.mark.parametrize(("name", "is_a_group"), [("is_young", True), ("family_plan", True), ("has_y", False)])
def test_a_flag_names_the_outcome_as_a_whole_word(trial, name, is_a_group):
    lacks = trial.w > 0
    assert ("except the" in effect(with_gaps(trial.assign(**{name: lacks}), "y", lacks)).rows) == is_a_group


def test_a_third_arm_that_takes_most_of_some_rows(rng):
    z = rng.normal(size=20_000)
    x = np.where(flags(rng, z), "c", rng.choice(["a", "b"], 20_000))
    frame = pd.DataFrame({"x": x, "y": (x == "b") * z**2 + rng.normal(size=20_000), "z": z})
    found = effect(frame, contrast=("a", "b"), learner="linear")  # so only the weights can set it right
    assert (1 in found, found.width < 0.3) == (True, True)


def test_many_products_are_found_round_by_round(rng):
    z = rng.normal(size=(24, 4000))
    x = np.sum(z[::2] * z[1::2], axis=0) + rng.normal(size=4000)
    frame = (
        pd.DataFrame(z.T).add_prefix("z").assign(x=x, y=x + np.sum(z[::2] * z[1::2], axis=0) + rng.normal(size=4000))
    )
    assert effect(frame, ["z*"]).estimate == pytest.approx(1, abs=0.06)
