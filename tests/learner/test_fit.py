"""The learner's arithmetic against statsmodels, and what it may and may not depend on."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats

import ci_plugins as cp
from benchmarks.confounders import SHAPES, confounded
from ci_plugins.learner.fit import Fit
from ci_plugins.learner.inputs import Input
from ci_plugins.learner.selection import learned
from ci_plugins.table import Kind, Table

KINDS = Kind.CONTINUOUS, Kind.CONTINUOUS, Kind.CONTINUOUS, Kind.CATEGORICAL, Kind.BINARY


def conditions(rng, n):
    return np.array([*rng.normal(size=(2, n)), rng.lognormal(size=n), rng.integers(7, size=n), rng.integers(2, size=n)])


def mean_of(z):
    return 3.0 * (z[0] + z[1] > 0.3) + np.abs(np.log(z[2])) * z[4] + z[3] % 3


def fitted(cells, ends, weights=None, clusters=None, crosses=False, kinds=KINDS):
    inputs = [Input(own, kind, clusters) for own, kind in zip(cells, kinds)]
    return learned(Fit.start(inputs, cells.shape[1], weights, clusters, crosses=crosses), [own[None] for own in ends])


@pytest.mark.filterwarnings("ignore:The design matrix is rank-deficient")
@pytest.mark.parametrize("crosses", [False, True])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_residuals_and_leverages_are_statsmodels(is_weighted, crosses, rng):
    z, weights = conditions(rng, 900), rng.uniform(0.3, 1.7, 900) if is_weighted else np.ones(900)
    y, other = mean_of(z) + rng.normal(size=(2, 900))
    fit = fitted(z, [y], weights if is_weighted else None, crosses=crosses)
    assert not fit.is_start
    fit = replace(fit, tables=())  # whose other combinations are swept out once, and so only nearly
    expected = sm.OLS(other * weights**0.5, (fit.design() * weights**0.5).T).fit()
    assert fit.residuals(other[None])[0] == pytest.approx(expected.resid / weights**0.5, abs=1e-6)
    assert fit.leverage == pytest.approx(expected.get_influence().hat_matrix_diag, abs=1e-6)


def test_a_cluster_s_leverage_is_the_mean_of_its_block_of_the_hat_matrix(rng):
    clusters, z = np.arange(600) // 10, conditions(rng, 600)
    z[0] = rng.normal(size=60)[clusters]
    fit = fitted(z, [mean_of(z) + rng.normal(size=600)], clusters=clusters)
    hat = fit.design().T @ np.linalg.pinv(fit.design().T)
    blocks = np.array([hat[np.ix_(clusters == own, clusters == own)].sum() / 10 for own in clusters])
    assert fit.leverage == pytest.approx(np.maximum(blocks, hat.diagonal()), abs=1e-6)


def test_codes_get_the_fit_of_their_indicators(rng):
    store, z = rng.integers(100, size=1000), rng.normal(size=1000)
    y = 2 * rng.normal(size=100)[store] + z + rng.normal(size=1000)
    fit = fitted(np.array([store, z]), [y])
    expected = sm.OLS.from_formula("y ~ C(store) + z", pd.DataFrame({"y": y, "store": store, "z": z})).fit()
    left = fit.residuals(y[None])[0]
    assert np.bincount(store, left) == pytest.approx(0, abs=1e-8)
    assert 0.95 < left @ left / expected.ssr <= 1  # the curves beside the indicators take a little more
    assert 101 < fit.leverage.sum() < 125
    assert np.linalg.matrix_rank(fit.design()) > 101


def test_it_predicts_new_rows(rng):
    z, new = conditions(rng, 3000), conditions(rng, 3000)
    y = mean_of(z) + rng.normal(size=3000)
    fit = fitted(z, [y])
    assert fit.design(z) == pytest.approx(fit.design(), abs=1e-9)
    predicted = np.linalg.lstsq(fit.design().T, y)[0] @ fit.design(new)
    assert np.median(np.abs(predicted - mean_of(new))) < 0.15
    assert np.mean(np.abs(predicted - mean_of(new)) > 1.5) < 0.01
    new[3] = 99  # a level that it never saw
    assert np.isfinite(fit.design(new)).all()


def test_rows_of_no_weight_shape_no_coefficient(rng):
    z, weights = conditions(rng, 800), 1.0 * (np.arange(800) < 600)
    y = mean_of(z) + rng.normal(size=800)
    first, second = (fitted(z, [own], weights).residuals(y[None]) for own in (y, np.where(weights > 0, y, 2 - y)))
    assert first == pytest.approx(second, abs=1e-6)


def test_lines_get_next_to_no_terms(rng):
    def n_terms():
        z = rng.normal(size=(3, 500))
        fit = fitted(z, z.sum(axis=0) + rng.normal(size=(2, 500)))
        return len(fit.span.features) - len(Fit.start(fit.inputs, 500).span.features)

    assert np.mean([n_terms() for _ in range(60)]) < 1


def test_rounding_in_a_flat_fit_is_no_axis(rng):
    """Of a response that is a residual already, the linear fit is 0 but for digits that follow the response."""
    z, flags = rng.normal(size=(2, 2000)), 1.0 * (rng.random(2000) < 0.3)
    start = Fit.start([Input(own, Kind.CONTINUOUS) for own in z], 2000)
    left = start.residuals(flags[None])
    assert np.var(learned(start, [left]).residuals(left)) > 0.97 * np.var(left)


@pytest.mark.parametrize("name", [name for name in SHAPES if ">" in name or "each" in name or "bend" in name])
def test_the_order_of_rows_and_columns_and_their_units_change_nothing(name, rng):
    frame = confounded(name, rng, 600, effect=0.1)
    other = frame.sample(frac=1, random_state=rng).iloc[:, ::-1].assign(y=lambda own: 8 * own.y)
    first, second = (cp.ModelXCRT(own).result("x", "y", list(frame)[2:]).log_pvalue for own in (frame, other))
    assert first == pytest.approx(second, rel=1e-4, abs=1e-6)


def test_under_a_known_law_the_fit_never_sees_x(rng, monkeypatch):
    frame, seen = confounded("a + b > 0.3", rng, 500), []
    law = cp.KnownLaw("x", [], lambda z: stats.norm(1, 2), baseline=["z0", "z1", "z2"])

    def spy(fit, ends, *others):
        seen.extend(row for end in ends for row in end)
        return learned(fit, ends, *others)

    monkeypatch.setattr("ci_plugins.learner.options.spline.learned", spy)
    cp.ModelXCRT(frame, laws=[law], learner="spline", n_resamples=19)("x", "y", ["z0", "z1", "z2"])
    assert [stats.spearmanr(row, frame.y).statistic for row in seen] == [pytest.approx(1)]


def test_only_undeclared_whole_numbers_may_be_a_scale(rng, tmp_path):
    x = rng.integers(5, size=60)
    frame = pd.DataFrame({"x": x, "y": np.clip(x + rng.integers(-2, 3, size=60), 0, 4)})
    assert [own.may_be_scale for own in Table.of(frame, {"y": "categorical"}).columns] == [True, False]
    found = [cp.ModelXCRT(frame, types=own, cache_path=tmp_path / "c") for own in (None, {"*": "categorical"})]
    first = found[0].result("x", "y")
    found[0].runner.cache.flush()
    assert "a trend" in first.calibration
    assert first.pvalue < found[1]("x", "y") / 10
