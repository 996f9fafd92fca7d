"""What a user may return as a law, in each test that takes one."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit

import ci_plugins as cp
from tests.rates import assert_level, runs

TESTS = ["crt", "e_value", "monitor", "shift", "cspcr"]
HISTOGRAM = (np.array([1, 4, 2]), np.array([-2.0, -0.5, 1.0, 2.5]))
LISTED = ([-1.5, 0.2, 2.0], [0.3, 0.5, 0.2])


def pvalue(test, frame, distribution, given="z", **options):
    law = cp.KnownLaw("x", given, distribution)
    if test == "monitor":
        return cp.SequentialTest("x", "y", given, law).update(frame[:7]).update(frame[7:]).pvalue
    if test in ("shift", "cspcr"):
        procedure = "cspcr" if test == "cspcr" else "doubly_robust"
        settings = {"weights": np.ones(len(frame)), "procedure": procedure, "laws": [law]}
        return cp.ShiftCorrectedCRT(frame, frame.drop(columns="y"), **settings)("x", "y", given)
    if test == "e_value":
        return cp.EValueCI(frame, laws=[law])("x", "y", given)
    return cp.ModelXCRT(frame, laws=[law], n_resamples=199, **options)("x", "y", given)


def table(rng, draw, effect=0.0, n_rows=150):
    z = rng.normal(size=n_rows)
    x = draw(rng, z)
    return pd.DataFrame({"x": x, "y": z + effect * x / x.std() + rng.normal(size=n_rows), "z": z})


SHIFTED = {
    "coin": (lambda z: stats.bernoulli(0.5, loc=-0.5), lambda rng, z: rng.binomial(1, 0.5, len(z)) - 0.5),
    "count": (lambda z: stats.poisson(4, loc=0.1), lambda rng, z: rng.poisson(4, len(z)) + 0.1),
    "by row": (lambda z: stats.binom(3.0, 0.4, loc=z["z"]), lambda rng, z: rng.binomial(3, 0.4, len(z)) + z),
}


@pytest.mark.calibration
@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize("name", SHIFTED)
def test_a_discrete_law_with_a_fractional_loc_keeps_the_level(name, test):
    distribution, draw = SHIFTED[name]
    assert_level(runs(lambda rng: pvalue(test, table(rng, draw, n_rows=80), distribution)))


def test_a_shift_does_not_change_the_draws(rng):
    frame = table(rng, SHIFTED["coin"][1])
    drawn = []

    def statistic(x, y, z):
        drawn.append(x)
        return abs(x @ y)

    pvalue("crt", frame, SHIFTED["coin"][0], statistic=statistic)
    assert set(np.concatenate(drawn)) == {-0.5, 0.5}


def test_a_value_off_the_shifted_support_is_refused(rng):
    with pytest.raises(cp.CIPluginsError, match="'x' holds the value .* impossible"):
        pvalue("crt", table(rng, SHIFTED["count"][1]), lambda z: stats.poisson(4, loc=0.1001))


def draw_listed(rng, z):
    return rng.choice(LISTED[0], len(z), p=LISTED[1])


def draw_histogram(rng, z):
    return stats.rv_histogram(HISTOGRAM).rvs(size=len(z), random_state=rng)


# Each law, another way to write it, and draws from it.
SPELLINGS = [
    pytest.param(
        lambda z: stats.truncnorm(0, np.inf, loc=z["z"]),
        lambda z: stats.truncnorm(0, 50, loc=z["z"]),
        lambda rng, z: z + np.abs(rng.normal(size=len(z))),
        id="truncnorm",
    ),
    pytest.param(
        lambda z: stats.rv_discrete(values=LISTED),
        lambda z: stats.rv_discrete(values=LISTED)(),
        draw_listed,
        id="listed",
    ),
    pytest.param(
        lambda z: stats.rv_discrete(values=([0, 1], [0.5, 0.5]))(loc=z["z"]),
        lambda z: stats.randint(0, 2, loc=z["z"]),
        lambda rng, z: z + rng.integers(2, size=len(z)),
        id="listed and shifted",
    ),
    pytest.param(
        lambda z: stats.rv_histogram(HISTOGRAM),
        lambda z: stats.rv_histogram(HISTOGRAM)(),
        draw_histogram,
        id="histogram",
    ),
    pytest.param(
        lambda z: stats.Normal(mu=z["z"], sigma=2),
        lambda z: stats.norm(z["z"], 2),
        lambda rng, z: rng.normal(z, 2),
        id="Normal",
    ),
    pytest.param(
        lambda z: stats.Normal(),
        lambda z: stats.norm(),
        lambda rng, z: rng.normal(0 * z),
        id="standard",
    ),
    pytest.param(
        lambda z: stats.Uniform(a=z["z"], b=z["z"] + 3),
        lambda z: stats.uniform(z["z"], 3),
        lambda rng, z: rng.uniform(z, z + 3),
        id="Uniform",
    ),
    pytest.param(
        lambda z: 3 * stats.Uniform(a=0, b=1) + z["z"].to_numpy(),
        lambda z: stats.uniform(z["z"], 3),
        lambda rng, z: rng.uniform(z, z + 3),
        id="transformed",
    ),
    pytest.param(
        lambda z: stats.Binomial(n=5, p=expit(z["z"])),
        lambda z: stats.binom(5, expit(z["z"])),
        lambda rng, z: rng.binomial(5, expit(z)),
        id="Binomial",
    ),
]


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize(("distribution", "twin", "draw"), SPELLINGS)
def test_two_spellings_of_a_law_agree(distribution, twin, draw, test, rng):
    frame = table(rng, draw, effect=1.5)
    found = pvalue(test, frame, distribution)
    assert found < 0.05
    if test in ("e_value", "monitor", "shift"):  # the others use each family's own sampler
        assert np.log(found) == pytest.approx(np.log(pvalue(test, frame, twin)), rel=1e-6)


@pytest.mark.parametrize(
    ("distribution", "cdf"),
    [
        (lambda z: stats.Uniform(a=z["z"], b=z["z"] + 3), lambda x, z: (x - z) / 3),
        (lambda z: stats.truncate(stats.Normal(mu=z["z"], sigma=1), lb=z["z"]), lambda x, z: stats.halfnorm.cdf(x - z)),
        (lambda z: stats.exp(stats.Normal(mu=z["z"], sigma=1)) - 9, lambda x, z: stats.norm.cdf(np.log(x + 9) - z)),
        (
            lambda z: stats.Mixture([stats.Normal(mu=-2, sigma=1), stats.Normal(mu=2, sigma=1)]),
            lambda x, z: (stats.norm.cdf(x + 2) + stats.norm.cdf(x - 2)) / 2,
        ),
    ],
)
def test_random_variables_are_drawn_row_by_row(distribution, cdf, rng):
    frame = table(rng, lambda rng, z: z + rng.random(len(z)), n_rows=40)
    shares = []

    def statistic(x, y, z):
        shares.append(cdf(x, z[:, 0]))
        return 0.0

    pvalue("crt", frame, distribution, statistic=statistic)
    draws = [share for share in shares if not np.allclose(share, cdf(frame.x, frame.z))]
    assert stats.kstest(np.concatenate(draws), "uniform").pvalue > 0.001


def test_some_rows_of_a_transformed_variable_have_their_own_means():
    z, inner = np.arange(6.0), stats.Uniform(a=0, b=1)
    for distribution in (
        lambda z: 3 * inner + z["z"].to_numpy(),
        lambda z: 3 * stats.Uniform(a=z["z"] / 3, b=z["z"] / 3 + 1),
    ):
        law, _ = cp.KnownLaw("x", "z", distribution).on_rows({"x": z + 1, "z": z})
        for rows in (slice(0, 3), slice(3, 6), np.array([5, 5])):
            assert law.take(rows).centre == pytest.approx(z[rows] + 1.5)


def test_a_histogram_holds_its_upper_edge(rng):
    frame = table(rng, lambda rng, z: rng.normal(size=len(z)), effect=1)
    assert pvalue("crt", frame, lambda z: stats.rv_histogram(np.histogram(frame.x), density=False)) < 0.05


@pytest.mark.parametrize(
    "family",
    [
        lambda k: stats.rv_discrete(name="poisson", values=([0, 1], [1 / (k + 1), k / (k + 1)])),
        lambda k: stats.rv_histogram(([1, k], [-1, 0.5, 2]), name="norm"),
        lambda k: stats.truncnorm(-1 / k, np.inf),
        lambda k: stats.Normal(mu=k, sigma=k),
        lambda k: stats.Uniform(a=-1, b=k + 1),
    ],
)
def test_different_laws_share_no_cached_answer(family, rng, tmp_path):
    frame = table(rng, lambda rng, z: rng.integers(2, size=len(z)), effect=0.3)

    def statistic(k, **options):
        law = cp.KnownLaw("x", "z", lambda z: family(k))
        test = cp.ModelXCRT(frame, laws=[law], n_resamples=99, **options)
        found = test.result("x", "y", "z").statistic
        test.runner.cache.flush()
        return found

    cached = [statistic(k, cache_path=tmp_path / "tests.sqlite") for k in (1, 3)]
    assert cached == [statistic(1), statistic(3)]
    assert cached[0] != cached[1]


@pytest.mark.parametrize(
    "distribution",
    [
        lambda z: stats.norm(np.inf),
        lambda z: stats.truncnorm(0, np.nan),
        lambda z: stats.norm(z["z"].astype(str) + " mg"),
        lambda z: stats.norm(z["z"].astype("Float64").shift()),
        lambda z: stats.Normal(mu=0, sigma=-1),
        lambda z: stats.Uniform(a=z["z"], b=0),
    ],
)
def test_invalid_parameters_are_refused(distribution, rng):
    with pytest.raises(cp.CIPluginsError, match="law of 'x' has invalid parameters"):
        pvalue("crt", table(rng, draw_listed), distribution)


def chances(z):
    return pd.DataFrame({0: expit(-2 * z["z"]), 1: expit(2 * z["z"])})


def draw_flag(rng, z):
    return rng.binomial(1, expit(2 * z))


@pytest.mark.parametrize("test", TESTS)
@pytest.mark.parametrize(
    "distribution",
    [
        chances,
        lambda z: stats.bernoulli(chances(z)[1]),
        lambda z: stats.Normal(mu=z["z"], sigma=1),
        lambda z: stats.Uniform(a=z["z"] - 9, b=9),
    ],
)
def test_a_law_that_sorts_its_rows_is_aligned_by_index(distribution, test, rng):
    frame = table(rng, draw_flag, effect=0.6)
    assert pvalue(test, frame, lambda z: distribution(z.sort_values("z"))) == pvalue(test, frame, distribution)


@pytest.mark.parametrize("sites", [np.arange(60) % 3, np.arange(60)], ids=["repeated", "one row each"])
def test_a_lookup_by_site_stays_in_position(sites, rng):
    """With one row for each site, the lookup's index looks just like that of sorted rows."""
    by_site = chances(pd.DataFrame({"z": rng.normal(size=60)}))
    site = rng.permutation(sites)
    frame = pd.DataFrame({"site": site, "x": rng.binomial(1, by_site[1][site]), "y": rng.normal(size=60)})

    def lookup(z):
        return by_site.loc[z["site"]]

    expected = pvalue("crt", frame, lambda z: lookup(z).reset_index(drop=True), "site")
    assert pvalue("crt", frame, lookup, "site") == expected
    assert pvalue("crt", frame, lambda z: stats.bernoulli(lookup(z)[1]), "site") == expected


def test_a_closure_over_a_sorted_frame_is_refused(rng):
    frame = table(rng, draw_flag).sort_values("z")
    for distribution in (lambda z: chances(frame), lambda z: stats.bernoulli(chances(frame)[1])):
        with pytest.raises(cp.CIPluginsError, match="law of 'x' .* cannot be matched .*reset_index"):
            pvalue("crt", frame, distribution)
    assert pvalue("crt", frame, lambda z: chances(frame).reset_index(drop=True)) == pvalue("crt", frame, chances)


def test_a_joint_gaussian_is_read_by_its_labels(rng):
    frame = table(rng, lambda rng, z: rng.normal(3 + 2 * z))

    def found(mean, cov):
        return cp.ModelXCRT(frame, laws=[cp.JointGaussian(["x", "z"], mean, cov)])("x", "y", "z")

    mean, cov = pd.Series({"z": 0, "x": 3}), pd.DataFrame([[1, 2], [2, 5]], columns=["z", "x"])
    assert found(mean, cov) == found(mean, cov.set_axis(["z", "x"])) == found([3, 0], [[5, 2], [2, 1]])
    with pytest.raises(cp.CIPluginsError, match="is labelled 'z', 'dose'"):
        found(mean.rename({"x": "dose"}), cov)
