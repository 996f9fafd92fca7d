"""The manual's code and the examples run, and the manual's links lead somewhere."""

import re
import runpy
import shlex
import shutil
from importlib.util import find_spec
from pathlib import Path

import pandas as pd
import pytest
from causallearn.utils import cit

from ci_plugins.independence.base import REGISTERED
from ci_plugins_command import main, parser

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
OPTIONAL = ("pgmpy", "dowhy")  # pip does not install them unasked
EXAMPLES = {
    "election": "party --- vote",
    "election_effect": "the effect is positive",
    "randomised_trial": "dose --> marker",
    "monitor_trial": "independence rejected at row",
    "schools": "Zero is plausible",
    "two_hospitals": "3 edges among 4 columns",
}


@pytest.fixture(autouse=True)
def in_a_scratch_clone(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    yield
    for registry in (REGISTERED, cit._custom_ci_tests):
        registry.pop("partial_spearman", None)


def blocks(page, host=None):
    """The page's code that needs no optional package, or only this one."""
    found = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
    others = [name for name in OPTIONAL if name != host]
    return [code for code in found if not any(re.search(rf"^(from|import) {name}\b", code, re.M) for name in others)]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda p: p.name)
def test_a_page_s_code_runs(page, capsys):
    exec("\n".join(blocks(page)), {})
    assert capsys.readouterr().out


@pytest.mark.parametrize(
    ("page", "host"),
    [
        pytest.param(
            page, host, id=f"{page.name}-{host}", marks=pytest.mark.skipif(not find_spec(host), reason=f"needs {host}")
        )
        for page in PAGES
        for host in OPTIONAL
        if blocks(page, host) != blocks(page)
    ],
)
def test_a_page_s_code_for_an_optional_package_runs(page, host):
    """With the page's first block, which reads the table."""
    first, *rest = blocks(page, host)
    exec("\n".join([first, *(code for code in rest if code not in blocks(page))]), {})


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(name, capsys):
    runpy.run_path(f"examples/{name}.py", run_name="__main__")
    assert EXAMPLES[name] in capsys.readouterr().out


def test_the_shipped_table_is_statsmodels():
    pd.testing.assert_frame_equal(
        runpy.run_path("examples/election.py")["election"](), pd.read_csv("examples/election.csv")
    )


def test_the_readme_s_command(capsys):
    [command] = re.findall(r"&& ci-plugins (.*)", PAGES[0].read_text())
    assert main(shlex.split(command)) == 0
    assert "party --> vote" in capsys.readouterr().out
    assert Path("report.html").exists()


def test_the_reference_names_every_option():
    commands = parser()._subparsers._group_actions[0].choices.values()
    options = {option for command in commands for option in re.findall(r"--[a-z-]+", command.format_usage())}
    assert options == set(re.findall(r"--[a-z][a-z-]+", (ROOT / "docs/reference.md").read_text()))


def test_links():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
            linked = page.parent / (target or page.name)
            assert linked.exists(), (page.name, target)
            assert not anchor or f"# {anchor.replace('-', ' ')}\n" in linked.read_text().lower(), (page.name, anchor)
