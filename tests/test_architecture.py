"""Imports go one way, with no cycle and none put off to get round that."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import networkx as nx

import ci_plugins
from ci_plugins_command import parser

PACKAGE = Path(ci_plugins.__file__).parent
ROOMS = ["errors", "atomic", "numerics", "graphs", "table", "laws", "regression", "learner", "missing"]
ROOMS += ["inference", "independence", "search", "effects", "report"]
NEVER_KNOWS = {
    "graphs": {"numerics"},
    "table": {"graphs"},
    **{room: {"graphs"} for room in ("laws", "regression", "learner", "missing")},
    "inference": {"graphs", "table"},
    "independence": {"graphs"},
}
TREES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): ast.parse(
        path.read_text(encoding="utf-8")
    )
    for path in PACKAGE.rglob("*.py")
}


def imported(node):
    for part in ast.walk(node):
        if isinstance(part, ast.Import):
            yield from (alias.name for alias in part.names)
        elif isinstance(part, ast.ImportFrom):
            assert not part.level
            names = (f"{part.module}.{alias.name}" for alias in part.names)
            yield from (name if name in TREES else part.module for name in names)


IMPORTS = nx.DiGraph([(module, other) for module, tree in TREES.items() for other in imported(tree) if other in TREES])


def room(module):
    name = [*module.split("."), "top"][1]
    return name if name in ROOMS else "top"


def test_imports_go_one_way():
    order = [*ROOMS, "top"]
    assert {room(module) for module in IMPORTS} == set(order)
    for module, other in IMPORTS.edges:
        assert order.index(room(other)) <= order.index(room(module)), (module, other)
        assert room(other) not in NEVER_KNOWS.get(room(module), ()), (module, other)


def test_there_is_no_cycle():
    assert list(nx.simple_cycles(IMPORTS)) == []


def test_every_import_stands_at_the_top():
    for module, tree in TREES.items():
        nested = (node for node in tree.body if not isinstance(node, ast.Import | ast.ImportFrom))
        assert not [name for node in nested for name in imported(node)], module
        assert not any(name.startswith("importlib") for name in imported(tree)), module


def test_importing_loads_nothing_heavy():
    code = "import sys, ci_plugins; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=PACKAGE.parent, text=True).split()
    assert not {"numba", "statsmodels", "pgmpy", "tigramite", "dowhy", "dask"} & set(loaded)


def test_the_command_line_declares_no_default_of_the_search():
    keywords = inspect.signature(ci_plugins.discover).parameters
    parsed = vars(parser().parse_args(["discover", "table.csv"]))
    assert {"algorithm", "test", "alpha", "max_depth", "n_jobs", "seed", "cache_path"} <= parsed.keys()
    assert not any(parsed.get(keyword) for keyword in keywords)
