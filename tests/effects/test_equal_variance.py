from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import optimize, stats

import ci_plugins as cp
from benchmarks.effects import METHODS, equal_variance_design, equal_variance_figures, linear_table
from ci_plugins.effects.intervals import merged
from ci_plugins.errors import DataError, OptionError


def union(intervals):
    return np.transpose(merged(*np.reshape(intervals, (-1, 2)).T))


def total(covariance, order):
    return np.sum(np.diag(np.linalg.cholesky(covariance[np.ix_(order, order)])) ** 2)


def extreme_effects(covariance, order, threshold):
    """SLSQP on the raw problem: the edge weights of the complete DAG in this order."""
    d, ordered = len(order), covariance[np.ix_(order, order)]
    lower = np.tril_indices(d, -1)

    def residual_map(weights):
        matrix = np.eye(d)
        matrix[lower] = -weights
        return matrix

    def effect(weights, sign):
        return sign * np.linalg.inv(residual_map(weights))[order.index(1), order.index(0)]

    factor = np.linalg.cholesky(ordered)
    start = -np.linalg.inv(factor / np.diag(factor))[lower]
    slack = {"type": "ineq", "fun": lambda w: threshold - np.trace(residual_map(w) @ ordered @ residual_map(w).T)}
    return [
        sign * optimize.minimize(effect, start, (sign,), "SLSQP", constraints=slack, tol=1e-12).fun for sign in (1, -1)
    ]


@pytest.mark.parametrize("method", ["lrt", "lrt_heuristic"])
@pytest.mark.parametrize(("d", "beta", "n"), [(2, 0.3, 50), (3, 0.8, 15), (4, 0.2, 40), (5, 0.5, 100)])
def test_ratio_endpoints_equal_brute_force(method, d, beta, n, rng):
    frame, _ = equal_variance_design(beta, n, True, rng, d)
    covariance, orders = np.cov(frame.T, bias=True), list(permutations(range(d)))
    totals = {order: total(covariance, order) for order in orders}
    base = d * np.linalg.det(covariance) ** (1 / d) if method == "lrt" else min(totals.values())
    threshold, for_zero = base * np.exp(stats.chi2.ppf(0.95, [d, d - 1]) / (n * d))
    expected = union(
        [
            extreme_effects(covariance, o, threshold)
            for o in orders
            if o.index(0) < o.index(1) and totals[o] <= threshold
        ]
    )
    zero = any(o.index(1) < o.index(0) and totals[o] <= for_zero for o in orders)
    found = cp.effect_confidence_set(frame, 0, 1, method)
    assert len(expected)
    assert np.array(found.intervals) == pytest.approx(expected, abs=1e-5)
    assert found.zero_plausible == (zero or any(low <= 0 <= high for low, high in expected))


def test_split_endpoints_equal_brute_force(rng):
    frame, _ = equal_variance_design(0.5, 60, True, rng, 4)
    tested, fitted = (frame.to_numpy()[rows] for rows in np.split(np.random.default_rng(0).permutation(60), 2))
    orders, covariance, other = list(permutations(range(4))), np.cov(tested.T, bias=True), np.cov(fitted.T, bias=True)
    best = list(min(orders, key=lambda order: total(other, order)))
    factor = np.linalg.cholesky(other[np.ix_(best, best)])
    model = (factor / np.diag(factor)) @ (factor / np.diag(factor)).T * total(other, best) / 4
    deviance = -2 * stats.multivariate_normal(fitted.mean(axis=0)[best], model).logpdf(
        tested[:, best]
    ).sum() - 120 * np.log(2 * np.pi)
    threshold = 4 * np.exp((deviance - 2 * np.log(0.05)) / 120 - 1)
    expected = [
        extreme_effects(covariance, o, threshold)
        for o in orders
        if o.index(0) < o.index(1) and total(covariance, o) <= threshold
    ]
    assert expected
    assert np.array(cp.effect_confidence_set(frame, 0, 1, "split_lrt").intervals) == pytest.approx(
        union(expected), abs=1e-5
    )


def regression(frame, response, given):
    return sm.OLS(frame[response], sm.add_constant(frame[list(given)]) if given else np.ones(len(frame))).fit()


@pytest.mark.parametrize("seed", range(4))
def test_exact_endpoints_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    frame, _ = equal_variance_design(0.4, 150, True, rng)
    covariance, squares = np.cov(frame.T, bias=True), rng.chisquare(149 - np.arange(5), (400_000, 5))
    bound = (
        np.quantile(squares.mean(axis=1) / stats.gmean(squares, axis=1), 0.99) * 5 * np.linalg.det(covariance) ** 0.2
    )
    by_order = {frozenset(o[: o.index(0)]) for o in permutations(range(5)) if total(covariance, o) <= bound}
    by_pair = set()
    for order in permutations(range(5)):
        first, second = (regression(frame, j, order[: order.index(j)]) for j in (0, 1))
        if 0.005 <= stats.f.cdf(first.scale / second.scale, first.df_resid, second.df_resid) <= 0.995:
            by_pair.add(frozenset(order[: order.index(0)]))
    for method, sets in (("exact", by_order), ("exact_pair", by_pair)):
        found = cp.effect_confidence_set(frame, 0, 1, method)
        expected = union([regression(frame, 1, [0, *given]).conf_int(0.04).loc[0] for given in sets if 1 not in given])
        assert np.reshape(found.intervals, (-1, 2)) == pytest.approx(expected)
        assert found.zero_plausible == (
            any(1 in given for given in sets) or any(low <= 0 <= high for low, high in expected)
        )


@pytest.mark.parametrize("method", METHODS)
def test_no_gross_break(method):
    covered, width, _ = equal_variance_figures(method, 0.5, 1000, True, 20)
    assert (covered >= 0.75, width < 1) == (True, True)


@pytest.mark.parametrize("method", METHODS)
def test_knowledge_settles_a_direction(method, rng):
    frame, _ = linear_table(np.array([[0, 0.08], [0, 0]]), 40_000, rng)
    frame = (frame / frame.std()).set_axis(["a", "b"], axis=1)
    found = cp.effect_confidence_set(frame, "a", "b", method)
    assert found.zero_plausible
    assert "tiers=[['a'], ['b']]" in " ".join(str(found).split())
    for knowledge in ({"tiers": [["a"], ["b"]]}, {"required": [("a", "b")]}):
        settled = cp.effect_confidence_set(frame, "a", "b", method, **knowledge)
        assert (0.08 in settled, 0 in settled) == (True, False)
        assert cp.effect_confidence_set(frame, "b", "a", method, **knowledge).intervals == []


@pytest.mark.parametrize("method", METHODS)
def test_unequal_variances_are_reported(method, rng):
    cells = rng.normal(size=(500, 3))
    assert "REJECTED" not in str(cp.effect_confidence_set(cells, 0, 1, method))
    found = cp.effect_confidence_set(cells * [1, 2, 3], 0, 1, method)
    assert found.assumption_pvalue < 0.001
    assert "REJECTED" in str(found)
    assert found.empty == (method in ("lrt", "exact", "exact_pair"))


def test_all_pairs_are_the_single_pairs(rng):
    frame, _ = equal_variance_design(0.5, 200, True, rng)
    table = cp.effect_confidence_sets(frame, "exact")
    assert len(table) == 20
    assert not table.zero_plausible.all()
    for cause, effect, intervals, zero in table.iloc[:, :4].itertuples(index=False):
        found = cp.effect_confidence_set(frame, cause, effect, "exact")
        assert (intervals, zero) == (found.intervals, found.zero_plausible)


def test_refusals(rng):
    frame = pd.DataFrame(rng.normal(size=(60, 23))).add_prefix("v")
    for method, limit in (("exact", 22), ("exact_pair", 14), ("lrt", 10)):
        with pytest.raises(DataError, match=f"limit .* is {limit}"):
            cp.effect_confidence_set(frame.iloc[:, : limit + 1], 0, 1, method)
    frame = frame.iloc[:, :3]
    for changed, words in (
        (frame.assign(g=frame.v0 > 0), "'g' is binary"),
        (frame.assign(s=frame.v0 + frame.v1), "singular, because of 'v0', 'v1', 's'"),
        (frame.assign(flat=2.5), "singular, because of 'flat'"),
        (frame.head(3), "singular"),
    ):
        with pytest.raises(DataError, match=words):
            cp.effect_confidence_set(changed, 0, 1, "exact")
    with pytest.raises(OptionError, match="same column"):
        cp.effect_confidence_set(frame, "v0", "v0")
    with pytest.raises(TypeError, match="Did you mean 'level'"):
        cp.effect_confidence_set(frame, 0, 1, levl=0.9)
