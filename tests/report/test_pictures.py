"""What each picture shows, read back from matplotlib's artists."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Circle, FancyBboxPatch, Polygon
from matplotlib.text import Text

import ci_plugins as cp
from benchmarks.designs import mixed_table
from ci_plugins.report.drawing import draw
from ci_plugins.report.effect import interval_text
from ci_plugins.report.graph import plot_graph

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


def tagged(ax, gid, kind=object):
    return [artist for artist in ax.get_children() if artist.get_gid() == gid and isinstance(artist, kind)]


def words(ax, gid):
    return [text.get_text() for text in tagged(ax, gid, Text)]


def places(ax, gid="name"):
    return {text.get_text(): np.array(text.get_position()) for text in tagged(ax, gid)}


def nearest_name(ax, point):
    centres = places(ax)
    return min(centres, key=lambda name: np.linalg.norm(centres[name] - point))


def lines_by_ends(ax):
    lines = tagged(ax, "edge", Line2D)
    return {" ".join(sorted(nearest_name(ax, end) for end in line.get_xydata()[[0, -1]])): line for line in lines}


def drawn_edges(ax):
    """Each line as (name, kind, name), from the names nearest its ends and the marks that touch them."""
    heads = tagged(ax, "edge", Polygon)
    tips = [(patch.get_xy()[1:3].mean(axis=0), "|" if min(patch.get_facecolor()) == 1 else ">") for patch in heads]
    tips += [(patch.center, "o") for patch in tagged(ax, "edge", Circle)]

    def end(point):
        return "".join(mark for tip, mark in tips if np.linalg.norm(tip - point) < 3) or "-", nearest_name(ax, point)

    lines = [line.get_xydata() for line in tagged(ax, "edge", Line2D)]
    ends = [sorted([end(line[0]), end(line[-1])], key=lambda end: (end[0] in ">|", end[1])) for line in lines]
    return sorted((a, f"{first.replace('>', '<')}-{last}", b) for (first, a), (last, b) in ends)


def labelled(ax, start):
    [line] = [line for line in ax.lines if line.get_label().startswith(start)]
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
    assert sorted(words(ax, "name")) == sorted(garden)
    assert drawn_edges(ax) == sorted(EDGES[algorithm])


def test_a_hidden_cause_has_two_arrowheads(rng):
    a, b, c, d, hidden = rng.normal(size=(5, 1000))
    ax = search(pd.DataFrame({"a": a, "b": a + b + hidden, "c": c + d + hidden, "d": d}), "fci").plot()
    assert drawn_edges(ax) == [("a", "o->", "b"), ("b", "<->", "c"), ("d", "o->", "c")]


def test_tiers_are_layers_from_the_top(garden):
    tiers = [["rain", "hose", "left"], ["wet", "right"], ["slip", "lone"]]
    ax = search(garden, tiers=tiers).plot()
    heights = {name: y for name, (_, y) in (places(ax) | places(ax, "tier")).items()}
    titles = np.array([heights[f"tier {number}"] for number in (1, 2, 3)])
    assert (np.diff(titles) < 0).all()
    for number, tier in enumerate(tiers):
        assert {np.abs(titles - heights[name]).argmin() for name in tier} == {number}


def test_tiers_have_their_names():
    drawing = draw(["a", "b", "c"], [], [], np.array([1, np.nan, 0]), tier_names=("$before$", "after"))
    assert words(plot_graph(drawing, None, None), "tier") == ["$before$", "after", "no tier"]


def test_a_line_shows_its_sign_and_strength_as_the_legend_says(garden):
    found = search(garden.assign(hose=-garden.hose))
    ax = found.plot()
    lines, legend = lines_by_ends(ax), dict(zip(words(ax, "key"), tagged(ax, "key", Line2D), strict=True))
    for ends, key in (("rain wet", "rise together (+)"), ("hose wet", "one rises, one falls (−)")):
        assert (lines[ends].get_color(), lines[ends].get_ls()) == (legend[key].get_color(), legend[key].get_ls())
    assert lines["rain wet"].get_color() != lines["hose wet"].get_color()
    assert lines["rain wet"].get_ls() != lines["hose wet"].get_ls()
    assert legend["strength 0.4"].get_lw() < lines["rain wet"].get_lw() < legend["strength 0.8"].get_lw()
    assert legend["strength 0.8"].get_lw() < lines["slip wet"].get_lw()
    assert words(ax, "number") == [f"{e.sign}{e.strength:.2f}".replace("-", "−") for e in found.edges.itertuples()]


def test_a_shaky_edge_and_a_shaky_arrowhead_look_unlike_sure_ones(garden):
    found = search(garden)
    shares = found.edges.assign(share=[0.3, 1, 0.6, 0.9], forward=[0.3, 0, 0.6, 0.4], backward=0)
    ax = found.plot(show=shares)
    assert words(ax, "number") == ["30%", "100%", "60%", "90%"]
    assert [kind for _, kind, _ in drawn_edges(ax)] == ["--|", "---", "-->", "--|"]
    colours = [line.get_color() for line in lines_by_ends(ax).values()]
    assert len(set(colours)) == 3 and colours[1] == colours[3]
    assert {"in under 50%", "arrowhead in under 50%"} <= set(words(ax, "key"))
    assert words(found.plot(show="stability"), "number") == ["100%"] * 4


def test_a_highlight_keeps_the_paths_from_cause_to_effect(rng):
    noise = pd.DataFrame(rng.normal(size=(1000, 5)), columns=["a", "b", "c", "side", "after"])
    b = noise.a + noise.b
    frame = noise.assign(b=b, c=b + noise.c, side=b + noise.side, after=b + noise.c + noise.after)
    ax = search(frame).plot(highlight=("a", "c"), labels={"a": "Dose (mg)"})
    is_dark = {ends: min(to_rgb(line.get_color())) < 0.5 for ends, line in lines_by_ends(ax).items()}
    assert is_dark == {"Dose (mg) b": True, "b c": True, "b side": False, "after c": False}
    boxes = [patch for patch in ax.patches if isinstance(patch, FancyBboxPatch)]
    assert [min(box.get_facecolor()) < 1 for box in boxes[:5]] == [True, False, True, False, False]


def test_near_misses_are_drawn_on_request(garden):
    found = search(garden.assign(lone=garden.lone + 0.09 * garden.rain))
    missed = {" ".join(sorted(pair)) for pair in zip(found.near_misses.source, found.near_misses.target)}
    assert missed and set(lines_by_ends(found.plot(near_misses=True))) - set(lines_by_ends(found.plot())) == missed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"show": "strenght"}, "Did you mean 'strength'"),
        ({"show": pd.DataFrame({"share": [1]})}, "table of stability"),
        ({"highlight": "rain"}, "two different columns"),
        ({"highlight": ("rain", "rain")}, "two different columns"),
        ({"labels": {"rian": "Rain"}}, "Did you mean 'rain'"),
        ({"labels": ["Rain"]}, "must be a dict"),
        ({"near_miss": True}, "Did you mean 'near_misses'"),
    ],
)
def test_a_wrong_option_of_the_figure_is_named(options, message, garden):
    with pytest.raises(cp.CIPluginsError, match=message):
        search(garden).plot(**options)


def test_in_a_crowded_graph_no_box_hides_a_box_or_a_line():
    ax = search(mixed_table(30, 800, seed=0, label_share=0, degree=4)[0]).plot()
    boxes = [patch.get_bbox() for patch in ax.patches if isinstance(patch, FancyBboxPatch)]
    points = np.vstack([line.get_xydata() for line in tagged(ax, "edge", Line2D)])
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 30
    assert sum(box.count_contains(points) for box in boxes) == 0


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
    assert ax.texts[1].get_text() == interval_text(*effect.naive)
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
