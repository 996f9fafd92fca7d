"""The report in a real browser, on tables whose names and levels look like markup."""

import shutil

import numpy as np
import pandas as pd
import pytest

import ci_plugins as cp
from benchmarks.designs import mixed_table

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-quic", "--disable-sync"]
NAMES = [
    "</script><script>window.ran=1</script>",
    '<img src="x.png" onerror="window.ran=1">',
    '"\' onfocus="window.ran=1" autofocus x=\'',
    "</title></svg><u>&amp; <!--",
    "{{ 7 * 7 }} {% raw %} ${a} $b^$",
    "年齢 גיל 🙂",
    "nul\x00 esc\x1b \u202ereversed",
    "long" * 60,
]
SHOWN = [*NAMES[:6], r"nul\x00 esc\x1b \u202ereversed", NAMES[7]]
LEVELS = ["</td><u>no</u>", "<u>yes</u>\x07"]

pytestmark = pytest.mark.skipif(BROWSER is None, reason="no chromium on PATH")


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=FLAGS)


@pytest.fixture(scope="module", params=[8, 100])
def report(request, tmp_path_factory):
    frame = mixed_table(request.param, 400, seed=0, label_share=0, degree=2)[0]
    frame.columns = pd.Index([*NAMES, *frame.columns[8:]], dtype=object)
    for name in NAMES[:2]:
        frame[name] = np.where(frame[name] > 0, *LEVELS)
    frame[NAMES[3]] += frame[NAMES[2]]
    found = cp.discover(frame, "pc", "regression_ci", alpha=0.002, progress=False)
    effect = found.effect(NAMES[0], NAMES[4], adjust=[NAMES[1], *NAMES[5:]], learner="linear")
    found.report(path := tmp_path_factory.mktemp("report") / "report.html", effects=[effect], title=NAMES[0])
    return found, path


@pytest.fixture
def page(browser, report):
    """Whatever a test does on it, the page must report no error and ask for nothing."""
    page, errors, requests = browser.new_page(offline=True), [], []
    page.set_default_timeout(10_000)
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", errors.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report[1].as_uri())
    yield page
    assert page.evaluate("window.ran") is None
    page.close()
    assert errors == []
    assert [url for url in requests if not url.startswith("data:")] == [report[1].as_uri()]


def cells(page, table, column):
    return page.locator(f"{table} tbody td:nth-child({column})").all_text_contents()


def explains(page, found, place):
    edge = found.edges.iloc[place]
    text = found.explain(edge.source, edge.target).replace(NAMES[6], SHOWN[6])
    return page.locator("#explanation div p").all_text_contents() == text.split("\n")


def test_names_stay_text_and_the_page_fits_a_screen_and_paper(page, report):
    assert page.title() == NAMES[0]
    assert cells(page, "#columns", 1)[:8] == page.locator(".box title").all_text_contents()[:8] == SHOWN
    assert cells(page, "#columns", 4)[0] == r"</td><u>no</u>, <u>yes</u>\x07"
    assert [page.locator(tag).count() for tag in ("u", "script", "[autofocus]")] == [0, 1, 0]
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True, True]
    assert page.locator("#effects h4").all_text_contents() == ["Balance", "Sensitivity to a hidden confounder"]
    fits = "document.documentElement.scrollWidth <= innerWidth"
    assert page.evaluate(fits)
    page.click("#zoom-in")
    page.set_viewport_size({"width": 670, "height": 900})  # A4, less its margins
    page.emulate_media(media="print")
    assert page.evaluate(fits)
    assert page.is_visible("#drawing") and page.is_hidden(".controls")


def test_by_mouse(page, report):
    found, edges = report[0], page.locator(".edge:not(.miss)")
    assert edges.count() == len(found.edges)
    page.locator("#drawing").scroll_into_view_if_needed()
    middle = """line => {
        const { x, y } = line.getPointAtLength(line.getTotalLength() / 2).matrixTransform(line.getScreenCTM());
        return [x, y];
    }"""
    page.mouse.click(*edges.last.locator(".halo").evaluate(middle))
    assert explains(page, found, -1)
    page.locator(".box").nth(2).click()
    assert page.locator(".edge:not(.miss):not(.faint)").count() == found.skeleton[NAMES[2]].sum()
    assert page.locator(".edge.miss:visible").count() == 0
    page.check("#show-misses")
    assert page.locator(".edge.miss:visible").count() == len(found.near_misses)


def test_by_keyboard(page, report):
    found = report[0]
    page.focus("#zoom-fit")
    for key, place in (("Tab", 0), ("ArrowRight", 1), ("Home", 0), ("ArrowLeft", -1)):
        page.keyboard.press(key)
        assert explains(page, found, place)
    for key in ["Tab"] * 6 + ["Enter"]:  # one key leaves the graph, for the table's first heading
        page.keyboard.press(key)
    pvalues = [float(text.lstrip("< ")) for text in cells(page, "#edge-table", 6)]
    assert pvalues == sorted(pvalues) and page.text_content("[aria-sort=ascending]") == "p-value"
    for key in ("Shift+Tab", "Enter", "Space"):
        page.keyboard.press(key)
    assert cells(page, "#edge-table", 5) == [f"{value:.2f}" for value in sorted(found.edges.strength, reverse=True)]
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    page.wait_for_selector("#edge-table tbody tr:first-child.chosen details[open]")
    assert explains(page, found, found.edges.strength.argmax())
