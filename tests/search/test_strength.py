"""The sign and strength of an edge, against statsmodels and scipy."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats.contingency import association

import ci_plugins as cp
from benchmarks.designs import mixed_table
from ci_plugins.graphs.marked import ARROW, CIRCLE, TAIL, MarkedGraph
from ci_plugins.search import strength
from ci_plugins.table import Table
from ci_plugins.table.sampling import Sampling

MARKS = {"-": TAIL, "o": CIRCLE, "<": ARROW, ">": ARROW}


def graph_of(names, *edges):
    marks = [{} for _ in names]
    for source, kind, target in map(str.split, edges):
        a, b = names.index(source), names.index(target)
        marks[a][b], marks[b][a] = MARKS[kind[-1]], MARKS[kind[0]]
    return MarkedGraph(marks, False)


def of_x_on_y(columns, weights=None, kind="-->", **types):
    """Every other column is a parent of y."""
    table = Table(Table.of(pd.DataFrame(columns), types).columns, sampling=Sampling(weights=weights))
    names = table.names
    graph = graph_of(names, f"x {kind} y", *(f"{name} --> y" for name in names if name not in "xy"))
    return strength.associations(table, graph, [(names.index("x"), names.index("y"))])[0]


def partial_correlation(frame, x, y, given, weights=1.0):
    fit = smf.wls(f"{y} ~ {' + '.join([x, *given])}", frame, weights=weights).fit()
    return fit.tvalues[x] / np.sqrt(fit.tvalues[x] ** 2 + fit.df_resid)


@pytest.fixture
def linear(rng):
    x, z, y, w = rng.normal(size=(4, 1500))
    return pd.DataFrame({"x": x, "z": z, "y": (y := y - 0.5 * x + z), "w": w + y})


@pytest.mark.parametrize("algorithm", ["order", "pc", "fci"])
def test_on_a_line_it_is_the_partial_correlation_on_the_complete_rows(algorithm, linear):
    linear.loc[:200, "z"] = linear.loc[100:400, "w"] = np.nan
    edges = cp.discover(linear, algorithm, "regression_ci", progress=False).edges
    assert list(edges) == ["source", "target", "kind", "pvalue", "sign", "strength"]
    expected = [partial_correlation(linear, *query) for query in (("x", "y", "z"), ("y", "w", ""), ("z", "y", "x"))]
    assert list(edges.sign) == ["-", "+", "+"]
    assert list(edges.strength) == pytest.approx(np.abs(expected))


def test_weights_count(linear, rng):
    weights = rng.exponential(size=len(linear)) * (np.arange(len(linear)) > 50)
    expected = partial_correlation(linear[51:], "x", "y", "z", weights[51:])
    assert of_x_on_y(linear[["x", "y", "z"]], weights) == ("-", pytest.approx(-expected))


def test_labels_have_the_correlation_ratio_and_cramer_s_v_and_no_sign(rng):
    x = rng.integers(0, 4, 3000)
    number, label = x + rng.normal(size=3000), np.where(rng.random(3000) < 0.5, x % 3, rng.integers(0, 3, 3000))
    ratio = smf.ols("number ~ C(x)", pd.DataFrame({"number": number, "x": x})).fit().rsquared ** 0.5
    assert of_x_on_y({"x": x, "y": number}, x="categorical") == ("", pytest.approx(ratio, abs=0.002))
    found = of_x_on_y({"x": x, "y": label}, x="categorical", y="categorical")
    assert found == ("", pytest.approx(association(pd.crosstab(x, label)), abs=0.002))


def test_many_levels_are_not_strong_by_chance(rng):
    assert of_x_on_y({"x": rng.integers(0, 60, 400), "y": rng.normal(size=400)}, x="categorical").strength < 0.2


@pytest.mark.parametrize(
    ("mean", "sign"),
    [
        (lambda x, z: x**2, ""),
        (lambda x, z: (x + 0.3) ** 2, ""),
        (lambda x, z: 2 * np.sin(3 * x), ""),
        (lambda x, z: x * (z + 0.2), ""),
        (lambda x, z: x * (z + 2), "+"),
        (lambda x, z: -np.exp(x), "-"),
        (lambda x, z: 3.0 * (x > 1), "+"),
    ],
)
def test_a_curve_or_a_product_is_strong_and_has_a_sign_only_if_it_runs_one_way(mean, sign, rng):
    x, z, noise = rng.normal(size=(3, 2000))
    found = of_x_on_y({"x": x, "z": z, "y": mean(x, z) + 0.3 * noise})
    assert found.sign == sign and found.strength > 0.6


def test_a_curved_parent_lends_no_strength_or_sign(rng):
    z, x, y = rng.normal(size=(3, 2000))
    found = of_x_on_y({"z": z, "x": 2 * np.cos(2 * z) + x, "y": 2 * np.cos(2 * z) + y})
    assert found.sign == "" and found.strength < 0.06


def test_an_edge_with_no_direction_shows_a_u_from_either_end(rng):
    x, noise = rng.normal(size=(2, 1000))
    forward = of_x_on_y({"x": x, "y": x**2 + 0.3 * noise})
    assert of_x_on_y({"y": x, "x": x**2 + 0.3 * noise}, kind="---") == forward


@pytest.mark.parametrize("levels", [["no", "yes"], ["low", "mid", "high"]])
def test_the_sign_follows_the_order_of_the_levels_and_not_their_counts(levels, rng):
    codes = np.minimum(rng.integers(0, 6, 500), len(levels) - 1)
    for order, sign in ((levels, "+"), (levels[::-1], "-")):
        label, number = pd.Categorical(np.array(levels)[codes], order, ordered=True), codes + rng.normal(size=500)
        assert of_x_on_y({"x": label, "y": number}).sign == of_x_on_y({"y": label, "x": number}).sign == sign


def test_one_wild_cell_changes_little(linear):
    wild = linear[["x", "y"]].copy()
    wild.loc[0, "x"] = wild.loc[1, "y"] = 1e7
    assert of_x_on_y(wild) == ("-", pytest.approx(-linear.x.corr(linear.y), abs=0.02))


def test_it_is_blank_where_nothing_is_left(linear):
    apart = {"x": linear.x.mask(linear.index < 700), "y": linear.y.mask(linear.index >= 700)}
    for columns in (apart, {"x": linear.x, "y": linear.y, "z": 2 * linear.x}, {"x": linear.x, "y": 1.0}):
        found = of_x_on_y(columns)
        assert found.sign == "" and np.isnan(found.strength)


def test_parents_are_held_fixed_and_children_and_distant_neighbours_are_not():
    edges = ["a o-o b", "p o-> a", "q --> b", "b --> c", "a <-> h", "f o-o a", "t o-o a", "t o-o b"]
    names = list("abpqchft")
    graph = graph_of(names, *edges)
    assert {names[j] for j in strength.held_fixed(graph, 0, 1)} == {"p", "q", "t"}
    assert strength.held_fixed(graph, 1, names.index("c")) == set()


@pytest.mark.parametrize("most_rows", [300, strength.MOST_ROWS])
def test_the_order_of_rows_and_columns_does_not_matter(most_rows, monkeypatch, rng):
    monkeypatch.setattr(strength, "MOST_ROWS", most_rows)
    frame = mixed_table(10, 800, seed=1)[0]
    frame = frame.mask(rng.random(frame.shape) < 0.03)
    shuffled = frame.sample(frac=1, random_state=0).iloc[:, ::-1]
    one, other = (cp.discover(own, "pc", "regression_ci", progress=False).edges for own in (frame, shuffled))
    assert len(one) > 5
    pd.testing.assert_frame_equal(one.drop(columns="pvalue"), other.drop(columns="pvalue"))


def test_it_is_worked_out_once_on_request_and_printed(linear, monkeypatch):
    calls, associations = [], strength.associations
    monkeypatch.setattr(strength, "associations", lambda *arguments: calls.append(1) or associations(*arguments))
    found = cp.discover(linear, "pc", "regression_ci", progress=False)
    assert not calls
    found.edges.pop("strength")
    assert f"strength -{found.edges.strength[0]:.2f}" in repr(found)
    assert len(calls) == 1


def test_no_sign_where_the_ranks_and_the_mean_disagree(rng):
    x = rng.random(4000) < 0.5
    cost = np.where(x, (rng.random(4000) < 0.2) * rng.exponential(2000, 4000), rng.exponential(100, 4000))
    assert of_x_on_y({"x": x, "y": cost}).sign == ""
    wild = x + rng.normal(size=4000)
    wild[np.flatnonzero(~x)[0]] = 1e6
    assert of_x_on_y({"x": x, "y": wild}).sign == "+"


def test_the_sign_beside_a_parent_that_acts_through_a_fast_wave(rng):
    hour, noise = rng.uniform(0, 24, 5000), 0.3 * rng.normal(size=(2, 5000))
    x = np.sin(hour) + noise[0]
    found = of_x_on_y({"x": x, "y": 3 * np.sin(hour) - 0.7 * x + noise[1], "hour": hour})
    assert found == ("-", pytest.approx(0.7 / np.hypot(0.7, 1), abs=0.03))
