from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit

import ci_plugins as cp
from benchmarks.designs import random_dag, signed
from benchmarks.effects import UNEQUAL, linear_table, width_over_all_sets
from ci_plugins.effects.estimand import Estimand
from ci_plugins.effects.resampled.estimates import adjusted
from ci_plugins.errors import OptionError
from ci_plugins.graphs.adjustment import UNIDENTIFIED, ZERO, local_orientations, verdicts
from ci_plugins.graphs.marked import ARROW, TAIL, MarkedGraph
from ci_plugins.table import Table
from tests.rates import at_most
from tests.search.test_oracle import hidden_causes, oracle_search

LINEAR_PC = {"algorithm": "pc", "test": "regression_ci", "progress": False}
confidence_set = partial(cp.effect_confidence_set, **LINEAR_PC)


def problems(rng, medium, weak, binary):
    """That many draws from each of three designs, pooled so that the Monte Carlo error is small."""
    runs = {"medium edges, degree 3": medium, "weak edges, degree 3": weak, "binary cause and effect": binary}
    return [UNEQUAL[name](True, rng) for name, n in runs.items() for _ in range(n)]


def test_coverage_where_the_naive_interval_fails(rng):
    figures = []
    for frame, cause, effect, truth, _ in problems(rng, 50, 50, 20):
        found = confidence_set(frame, cause, effect, n_searches=40)
        naive_covers = found.naive[0] <= truth <= found.naive[1]
        figures.append((truth in found, naive_covers, found.width, width_over_all_sets(frame, cause, effect)))
    covered, naive, width, widest = np.mean(figures, axis=0)
    assert 1 - covered <= at_most(0.05, len(figures)) < 1 - naive
    assert width < widest


def test_coverage_and_power_with_tiers(rng):
    figures = []
    for frame, cause, effect, truth, order in problems(rng, 450, 450, 60):
        found = confidence_set(frame, cause, effect, tiers=order)
        figures.append((truth in found, 0 not in found))
    covered, excludes_zero = np.mean(figures, axis=0)
    assert 0.02 < 1 - covered <= at_most(0.05, len(figures))
    assert excludes_zero > 0.7


@pytest.mark.parametrize("algorithm", ["pc", "fci"])
def test_the_true_graph_s_adjustment_sets_give_the_true_effect(algorithm, rng):
    identified = 0
    for _ in range(100):
        dag, n_observed = hidden_causes(rng) if algorithm == "fci" else (random_dag(7, 3, rng), 7)
        totals = linear_table(dag * signed(rng, 0.5, 1, dag.shape), 1, rng)[1]
        covariance, found = totals.T @ totals, oracle_search(dag, n_observed, algorithm=algorithm)
        for cause, effect in np.argwhere(~np.eye(n_observed, dtype=bool)).tolist():
            said = {
                v
                for graph in local_orientations(found.graph, found.plan.search.knowledge, cause)
                for v in verdicts(graph, cause, effect)
            }
            sets = [[cause, *given] for given in said - {ZERO, UNIDENTIFIED}]
            values = [np.linalg.solve(covariance[np.ix_(s, s)], covariance[s, effect])[0] for s in sets] + [0] * (
                ZERO in said
            )
            assert UNIDENTIFIED in said or np.isclose(values, totals[cause, effect]).any()
            identified += bool(sets)
    assert identified > 40


def test_an_ancestor_of_the_cause_is_never_its_effect():
    graph = MarkedGraph([{1: TAIL, 2: ARROW}, {0: ARROW, 2: TAIL}, {0: TAIL, 1: TAIL}], is_pag=False)  # 1 -> 0 -> 2 - 1
    assert list(verdicts(graph, 0, 1)) == [ZERO]


def test_the_slope_is_statsmodels_with_hc3(rng):
    frame = pd.DataFrame({"x": 1000 * rng.normal(size=200), "g": rng.integers(3, size=200)})
    frame["y"] = frame.x / 300 + frame.g + rng.normal(size=200) * (1 + frame.g)
    fit = sm.OLS.from_formula("y ~ x + C(g)", frame).fit(cov_type="HC3", use_t=True)
    found = adjusted(Estimand.of(Table.of(frame), 0, 2, None, None), frozenset([1]), 0.05)
    assert (found.estimate, found.low, found.high) == pytest.approx((fit.params.x, *fit.conf_int().loc["x"]))


def test_the_difference_is_aipw_and_covers_with_a_wrong_outcome_model(rng):
    misses = 0
    for _ in range(300):
        z = rng.normal(size=500)
        x = rng.random(500) < expit(0.8 * z)
        frame = pd.DataFrame(
            {"x": np.where(x, "yes", "no"), "y": np.abs(z) + z + x * (1 + z) + rng.normal(size=500), "z": z}
        )
        found = adjusted(Estimand.of(Table.of(frame), 0, 1, None, None), frozenset([2]), 0.05)
        misses += not found.low <= 1 <= found.high
    assert 0.01 < misses / 300 <= at_most(0.05, 300)
    design, y = sm.add_constant(z), frame.y.to_numpy()
    chance, means = sm.Logit(x, design).fit(disp=0).predict(), []
    for arm, weights in ((x, 1 / chance), (~x, 1 / (1 - chance))):
        predicted = sm.OLS(y[arm], design[arm]).fit().predict(design)
        means.append(predicted.mean() + np.average((y - predicted)[arm], weights=weights[arm]))
    assert found.estimate == pytest.approx(means[0] - means[1], abs=1e-3)


def test_levels_that_one_arm_lacks_only_widen_the_interval(rng):
    site, x = rng.choice(30, 2000, p=np.append(np.full(10, 0.098), np.full(20, 0.001))), rng.integers(2, size=2000)
    frame = pd.DataFrame({"x": x, "y": x + rng.normal(size=2000), "site": pd.Categorical(site), "z": rng.random(2000)})
    assert (pd.crosstab(x, site) == 0).any(axis=None)
    found = adjusted(Estimand.of(Table.of(frame), 0, 1, None, None), frozenset([2, 3]), 0.05)
    assert 0.6 < found.low < 1 < found.high < 1.4


@pytest.fixture
def chain(rng):
    group = rng.choice(["a", "b", "c"], 1500)
    dose = 1.0 * (group == "b") + 2.0 * (group == "c") + rng.normal(size=1500)
    frame = pd.DataFrame({"group": group, "dose": dose, "score": 2 * dose + rng.normal(size=1500)})
    frame.loc[::10, "score"] = np.nan
    return frame


def test_the_advice_does_settle_it(chain):
    found = confidence_set(chain, "dose", "score")
    assert (0 in found, 1 in found, 2 in found) == (True, False, True)
    assert "required=[('dose', 'score')]" in found.advice
    for knowledge in ({"required": [("dose", "score")]}, {"tiers": [["group", "dose"], ["score"]]}):
        settled = confidence_set(chain, "dose", "score", **knowledge)
        assert (2 in settled, 0 in settled) == (True, False)
        assert "the effect is positive" in str(settled)


def test_the_search_s_effect_is_the_same(chain):
    found = cp.discover(chain, tiers=[["group"], ["dose"]], **LINEAR_PC).effect("group", "score", contrast=("c", "a"))
    alone = confidence_set(chain.iloc[:, ::-1], "group", "score", contrast=("c", "a"), tiers=[["group"], ["dose"]])
    assert found.intervals == alone.intervals
    assert (-4 in found, -3 in found, -5 in found) == (True, False, False)
    assert "set to 'a' instead of 'c'" in found.quantity


def test_a_possible_hidden_cause_gives_the_whole_line(chain):
    found = confidence_set(chain[["dose", "score"]], "dose", "score", algorithm="fci")
    assert found.intervals == [(-np.inf, np.inf)]
    assert "hidden cause" in str(found)


def test_a_copy_of_the_cause_leaves_its_effect_open(chain):
    tiers = [["group", "copy"], ["dose"], ["score"]]
    assert confidence_set(chain.assign(copy=chain.dose), "dose", "score", tiers=tiers).width == np.inf


def test_levels_must_be_chosen(chain):
    with pytest.raises(OptionError, match="'group' has the levels 'a', 'b', 'c'. Choose with contrast"):
        confidence_set(chain, "group", "score")
    with pytest.raises(OptionError, match="no level 'B'. Did you mean 'b'"):
        confidence_set(chain, "dose", "group", outcome_level="B")
    assert len(cp.effect_confidence_sets(chain, **LINEAR_PC)) == 6
