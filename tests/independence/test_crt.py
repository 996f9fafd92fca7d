from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import ci_plugins as cp
from benchmarks import crt_designs as designs
from benchmarks.designs import skeleton_f1
from benchmarks.nulls import pairing, power, pvalues
from ci_plugins.errors import LawError, OptionError
from tests.rates import assert_no_gross_break

LINEAR = partial(cp.ModelXCRT, learner="linear")


@pytest.mark.parametrize("name", ["Gaussian X, categorical Y", "three-level X, skewed Y", "Poisson X, binary Y"])
@pytest.mark.parametrize("learner", ["linear", "spline"])
def test_no_gross_break_with_a_known_law(name, learner):
    assert_no_gross_break(partial(cp.ModelXCRT, learner=learner, n_resamples=99), designs.KNOWN[name])


@pytest.mark.filterwarnings("ignore::ci_plugins.CIPluginsWarning")
@pytest.mark.parametrize("name", designs.FITTED)
def test_no_gross_break_with_a_fitted_law(name):
    assert_no_gross_break(LINEAR, designs.FITTED[name])


def test_the_fitted_statistic_against_statsmodels(rng):
    frame, _ = designs.heteroscedastic(rng)
    z = sm.add_constant(frame[["z0", "z1"]])
    x, y = (sm.OLS(frame[name], z).fit() for name in "xy")
    products, leverage = x.resid * y.resid, x.get_influence().hat_matrix_diag
    n, total = len(frame), products.sum()
    jump = (x.resid**3).sum() / x.ssr * (y.resid**3).sum() / y.ssr
    count = x.ssr * y.ssr / (n - 3) / jump**2  # the mean of a Poisson count that has these jumps
    seen = count + total / jump
    deviance = 2 * (seen * np.log(seen / count) - seen + count) + 1.15
    variance = (products**2 / (1 - leverage)).sum() - total**2 / n - jump * total
    expected = min(total**2, deviance * count * jump**2) / variance
    assert LINEAR(frame).result("x", "y", ["z0", "z1"]).statistic == pytest.approx(expected)


@pytest.mark.parametrize(
    ("law", "how"), [("Gaussian", "closed form"), ("binary", "saddlepoint"), ("rare", "saddlepoint")]
)
@pytest.mark.parametrize("effect", [0.0, 1.0])
def test_closed_forms_agree_with_100_000_draws(law, how, effect, rng):
    frame, options = designs.known(law, "binary", rng, n=200)
    frame["y"] = frame.z + rng.normal(size=200) + effect * 0.2 * frame.x / (frame.x.std() if law != "Gaussian" else 1.5)
    closed, drawn = (LINEAR(frame, n_resamples=n, **options).result("x", "y", "z") for n in (None, 100_000))
    assert how in closed.calibration
    assert closed.pvalue == pytest.approx(drawn.pvalue, rel=0.02, abs=4 * np.sqrt(2 * closed.pvalue / 100_000))


def test_a_lumpy_statistic_gets_its_exact_tail():
    frame = pd.DataFrame({"x": [1] * 14 + [0] * 6 + [1] * 7 + [0] * 13, "y": [1] * 20 + [0] * 20})
    law = cp.KnownLaw("x", [], lambda z: stats.bernoulli(0.5))
    assert LINEAR(frame, laws=[law])("x", "y") == pytest.approx(2 * stats.binom.sf(26, 40, 0.5), abs=0.005)
    assert LINEAR(frame.assign(x=frame.y), laws=[law]).result("x", "y").log_pvalue < -20


def test_each_query_gets_the_law_that_is_true_for_it(rng):
    frame = pd.DataFrame(rng.normal(size=(100, 6)), columns=["x", "y", "age", "sex", "later", "holed"])
    frame.loc[0, "holed"] = np.nan
    laws = [
        cp.KnownLaw("x", ["age"], lambda z: stats.norm(z["age"] / 9), baseline=["sex"]),
        cp.JointGaussian(["sex", "later"], [0, 0], np.eye(2)),
    ]

    def is_known(*query, **options):
        return LINEAR(frame, laws=laws, **options).result(*query).calibration.startswith("known")

    assert all([is_known("x", "y", ["age"]), is_known("y", "x", ["sex", "age"]), is_known("y", "sex", ["later"])])
    assert not any([is_known("x", "y"), is_known("x", "y", ["age", "later"]), is_known("x", "holed", ["age"])])
    assert is_known("x", "holed", ["age"], missing="ignorable")


def test_a_joint_gaussian_is_its_conditional_law(rng):
    frame = pd.DataFrame(rng.normal(size=(50, 3)), columns=["x", "y", "z"])
    joint = cp.JointGaussian(["z", "x"], [1, 2], [[4, 1], [1, 2]])
    conditional = cp.KnownLaw("x", "z", lambda z: stats.norm(2 + (z["z"] - 1) / 4, np.sqrt(1.75)))
    first, second, fitted = (LINEAR(frame, laws=laws)("x", "y", "z") for laws in ([joint], [conditional], None))
    assert first == pytest.approx(second)
    assert first != pytest.approx(fitted)


def test_unlabeled_rows_serve_the_law(rng):
    assert_no_gross_break(LINEAR, designs.with_unlabeled)
    frame, options = designs.with_unlabeled(rng)
    assert "unlabeled" in LINEAR(frame, **options).result("x", "y", "z").calibration


def test_no_gross_break_with_estimators():
    pair = partial(cp.ModelXCRT, learner=(LinearRegression(), LogisticRegression()))
    assert_no_gross_break(pair, partial(pairing, "binary", "continuous"))
    boosted = partial(cp.ModelXCRT, learner=HistGradientBoostingRegressor(max_iter=20))
    assert power(pvalues(boosted, partial(pairing, "categorical", "continuous", effect=1), 3)) == 1


@pytest.mark.parametrize(
    "options",
    [
        {"n_resamples": 199},
        {"learner": RandomForestRegressor(3)},
        {"statistic": lambda x, y, z: x @ y, "n_resamples": 99},
    ],
)
def test_one_seed_gives_one_answer(options, mixed):
    queries = [("v0", "v1", ["v2", "v3"]), ("v4", "v5", ["v2"]), ("v6", "v7", [])]
    first, second, other = (
        LINEAR(frame, seed=seed, **options) for frame, seed in ((mixed, 1), (mixed.iloc[:, ::-1], 1), (mixed, 2))
    )
    answers = [first(*query) for query in queries]
    assert not np.isnan(answers).any()
    assert answers == [second(y, x, z[::-1]) for x, y, z in queries[::-1]][::-1]
    assert answers != [other(*query) for query in queries]


def test_the_disk_never_mixes_up_laws_or_learners(tmp_path, rng):
    frame = pd.DataFrame(rng.normal(size=(200, 3)), columns=["x", "y", "z"]).assign(y=lambda own: own.y + own.x / 5)
    laws = [
        [cp.KnownLaw(end, "z", lambda z, slope=slope: stats.norm(slope * z["z"]))] for end in "xy" for slope in (0, 1)
    ]
    settings = [
        {},
        {"learner": "spline"},
        {"unlabeled": frame + 1},
        *({"learner": Ridge(a)} for a in (1, 99)),
        *({"laws": law} for law in laws),
        {"laws": laws[0], "learner": "spline"},
        {"laws": laws[0], "learner": None},
    ]
    uncached = [{"learner": make_pipeline(FunctionTransformer(f), Ridge())} for f in (lambda z: z, lambda z: z * z)]
    for hits in (0, 1):
        for options in settings + uncached:
            test = LINEAR(frame, cache_path=tmp_path / "c", **options)
            assert test("x", "y", "z") == LINEAR(frame, **options)("x", "y", "z") < 1
            assert test.cache_info().hits == hits * any(options is own for own in settings)


@pytest.mark.parametrize(
    ("distribution", "words"),
    [
        (lambda z: stats.bernoulli([0.5, 0.5]), "wrong shape"),
        (lambda z: stats.bernoulli(z / 9), "wrong shape"),
        (lambda z: np.full(len(z), 0.5), "wrong shape"),
        (lambda z: pd.DataFrame({0: [0.5], 1: [0.5]}), "wrong shape"),
        (lambda z: pd.DataFrame({0: 0.5, 1: 0.6}, index=z.index), "sum to 1"),
        (lambda z: stats.bernoulli(1.2), "invalid parameters"),
        (lambda z: stats.bernoulli(1.0), "value 0, which its law calls impossible"),
        (lambda z: pd.DataFrame({"no": 0.5, "yes": 0.5}, index=z.index), "impossible"),
        (lambda z: stats.uniform(0.5, 1), "impossible"),
    ],
)
def test_a_bad_law_fails_at_once(distribution, words, rng):
    frame = pd.DataFrame({"x": np.arange(20) % 2, "z": rng.random(20)})
    with pytest.raises(LawError, match=f"'x'.*{words}"):
        LINEAR(frame, laws=[cp.KnownLaw("x", ["z"], distribution)])


def test_bad_options_and_the_floor(mixed):
    with pytest.raises(OptionError, match="Did you mean 'spline'"):
        LINEAR(mixed, learner="splines")
    with pytest.raises(LawError, match="positive definite"):
        cp.JointGaussian(["a", "b"], [0, 0], [[1, 2], [2, 1]])
    with pytest.warns(cp.CIPluginsWarning, match="floor"):
        cp.discover(mixed, "pc", test="model_x_crt", learner="linear", n_resamples=19, progress=False)


def test_splines_find_a_nonlinear_graph():
    frame, dag = designs.nonlinear_graph(12, 1000, seed=0)
    spline, linear = (
        cp.discover(frame, "pc", progress=False, **o).skeleton
        for o in ({"test": "model_x_crt", "learner": "spline"}, {"test": "regression_ci"})
    )
    assert skeleton_f1(spline, dag) > max(skeleton_f1(linear, dag), 0.85)
