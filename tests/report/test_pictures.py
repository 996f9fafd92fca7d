"""What each picture shows, read back from matplotlib's artists."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.patches import Circle, Polygon

import ci_plugins as cp

EDGES = {
    "pc": {("rain", "-->", "wet"), ("hose", "-->", "wet"), ("wet", "-->", "slip"), ("left", "---", "right")},
    "fci": {("rain", "o->", "wet"), ("hose", "o->", "wet"), ("wet", "-->", "slip"), ("left", "o-o", "right")},
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def garden(rng):
    frame = pd.DataFrame(rng.normal(size=(1000, 7)), columns=["slip", "rain", "wet", "hose", "left", "right", "lone"])
    frame["wet"] += frame.rain + frame.hose
    return frame.assign(slip=frame.slip + frame.wet, right=frame.left + frame.right)


def search(frame, algorithm="pc", **options):
    return cp.discover(frame, algorithm, "regression_ci", alpha=0.001, progress=False, **options)


def places(ax):
    return {text.get_text(): np.array(text.get_position()) for text in ax.texts}


def drawn_edges(ax):
    """Each line as (name, kind, name), from the names nearest its ends and the marks that touch them."""
    centres = places(ax)
    tips = [(patch.get_xy()[0], ">") for patch in ax.patches if isinstance(patch, Polygon)]
    tips += [(patch.center, "o") for patch in ax.patches if isinstance(patch, Circle)]

    def end(point):
        name = min(centres, key=lambda name: np.linalg.norm(centres[name] - point))
        return "".join(mark for tip, mark in tips if np.linalg.norm(tip - point) < 3) or "-", name

    [lines] = ax.collections
    ends = [
        sorted([end(line[0]), end(line[-1])], key=lambda end: (end[0] == ">", end[1])) for line in lines.get_segments()
    ]
    return sorted((a, f"{first.replace('>', '<')}-{last}", b) for (first, a), (last, b) in ends)


def labelled(ax, words):
    [line] = [line for line in ax.lines if line.get_label().startswith(words)]
    return line


def row_names(ax):
    return {place: label.get_text() for place, label in zip(ax.get_yticks(), ax.get_yticklabels())}


def bars(ax):
    """For each row of a forest plot, from the top, the ends of its horizontal bars."""
    lines = [line.get_xydata() for line in ax.lines if len(line.get_xdata()) == 2]
    return [sorted(tuple(xy[:, 0]) for xy in lines if (xy[:, 1] == place).all()) for place in row_names(ax)]


@pytest.mark.parametrize("algorithm", EDGES)
def test_the_graph_has_each_name_and_edge_once_with_its_marks(algorithm, garden):
    ax = search(garden, algorithm).plot()
    assert sorted(text.get_text() for text in ax.texts) == sorted(garden)
    assert drawn_edges(ax) == sorted(EDGES[algorithm])


def test_a_hidden_cause_has_two_arrowheads(rng):
    a, b, c, d, hidden = rng.normal(size=(5, 1000))
    ax = search(pd.DataFrame({"a": a, "b": a + b + hidden, "c": c + d + hidden, "d": d}), "fci").plot()
    assert drawn_edges(ax) == [("a", "o->", "b"), ("b", "<->", "c"), ("d", "o->", "c")]


def test_tiers_are_layers_from_the_top(garden):
    tiers = [["rain", "hose", "left"], ["wet", "right"], ["slip", "lone"]]
    heights = {name: y for name, (_, y) in places(search(garden, tiers=tiers).plot()).items()}
    titles = np.array([heights[f"tier {number}"] for number in (1, 2, 3)])
    assert (np.diff(titles) < 0).all()
    for number, tier in enumerate(tiers):
        assert {np.abs(titles - heights[name]).argmin() for name in tier} == {number}


def test_the_forest_shows_the_set_the_naive_interval_and_each_structure(garden):
    effect = search(garden).effect("left", "right", level=0.9, n_searches=10)
    ax, structures = effect.plot(), effect.structures
    assert effect.zero_plausible and effect.intervals[0][0] > 0  # zero stands apart, since the direction is open
    assert bars(ax) == [
        [(0, 0), *effect.intervals],
        [effect.naive],
        *([ends] for ends in zip(structures.low, structures.high)),
    ]
    names = list(row_names(ax).values())
    assert names[:2] == ["90% confidence set", "naive interval"]
    for name, adjustment, share in zip(names[2:], structures.adjustment, structures.share, strict=True):
        assert f"{share:.0%}" in name
        assert ("main set" in name) or all(word in name for word in adjustment or ())
    assert all(name in ax.get_title("left") for name in effect.adjustment)
    dots = [tuple(line.get_xydata()[0]) for line in ax.lines if len(line.get_xdata()) == 1]
    assert {(estimate, place) for place, estimate in enumerate(structures.estimate, 2)} <= set(dots)
    assert ax.get_xlim()[0] < 0 < structures.high.max() < ax.get_xlim()[1]
    assert "for each unit of left" in " ".join(ax.get_xlabel().split())


def test_an_unbounded_set_runs_off_both_sides(garden):
    ax = search(garden, "fci").effect("left", "right", n_searches=2).plot()
    assert bars(ax)[0] == [ax.get_xlim()]
    arrows = {line.get_marker(): line.get_xdata()[0] for line in ax.lines if list(line.get_ydata()) == [0]}
    assert (arrows["<"], arrows[">"]) == ax.get_xlim()


def test_the_evidence_shows_the_path_the_threshold_and_the_stop(garden):
    monitor = cp.SequentialTest("rain", "wet", ["hose"], alpha=0.01, learner="linear").update(garden.head(300))
    ax, decades = monitor.plot(), np.append(0, monitor.log_e_path) / np.log(10)
    stop = np.flatnonzero(decades >= 2)[0]
    assert labelled(ax, "e-value").get_xydata() == pytest.approx(np.c_[np.arange(301), decades])
    assert labelled(ax, "threshold, 1/α = 100").get_ydata() == pytest.approx([2, 2])
    assert labelled(ax, f"reached at row {stop}").get_xydata()[0] == pytest.approx([stop, decades[stop]])
    assert ax.yaxis.get_major_formatter()(2, 0) == "$10^{2}$"
    assert ax.get_title("left") == "rain and wet given hose"


def test_no_stop_is_marked_below_the_threshold(garden):
    ax = cp.SequentialTest("rain", "lone", alpha=0.001, learner="linear").update(garden.head(300)).plot()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["e-value", "threshold, 1/α = 1000"]


def test_the_balance_shows_each_gap_before_and_after_weighting(rng):
    source, target = (
        pd.DataFrame({"age": rng.normal(mean, size=500), "site": rng.choice(["a", "b", "c"], 500, p=shares)})
        for mean, shares in ((0, [0.5, 0.3, 0.2]), (0.5, [0.2, 0.3, 0.5]))
    )
    test = cp.ShiftCorrectedCRT(source.assign(y=rng.normal(size=500)), target)
    ax = test.plot_balance()
    columns = {"age": lambda rows: rows.age} | {f"site = {s}": lambda rows, s=s: 1.0 * (rows.site == s) for s in "abc"}
    for label, weights in (("before", None), ("weighted", test.weights)):
        drawn = {row_names(ax)[place]: gap for gap, place in labelled(ax, label).get_xydata()}
        expected = {
            name: (np.average(cells(source), weights=weights) - cells(target).mean())
            / np.sqrt((np.var(cells(source)) + np.var(cells(target))) / 2)
            for name, cells in columns.items()
        }
        assert drawn == pytest.approx(expected)
    assert ax.get_title("left") == f"effective n = {test.effective_n:.0f}"


def test_a_picture_goes_on_the_given_axes_and_into_the_file(garden, tmp_path):
    ax = plt.subplots()[1]
    assert search(garden).plot(tmp_path / "graph.png", ax=ax) is ax
    assert drawn_edges(ax) == sorted(EDGES["pc"])
    assert np.ptp(plt.imread(tmp_path / "graph.png")) > 0
