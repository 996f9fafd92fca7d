"""Gather the records of a search and of its effects, and write the report."""

import platform
from collections.abc import Callable, Hashable, Iterable
from contextlib import suppress
from io import BytesIO
from os import PathLike
from typing import Any

import matplotlib.pyplot as plt
import networkx
import numpy as np
import pandas as pd
import scipy
import sklearn

from ci_plugins.api.effect_sets import EffectSet
from ci_plugins.api.figure import Labels, View, ends_of, shares_of
from ci_plugins.atomic import atomic_write, check_writable
from ci_plugins.errors import OptionError
from ci_plugins.report.drawing import any_script
from ci_plugins.report.methods import Methods
from ci_plugins.report.page import ColumnFacts, EffectSection, Page, Pair
from ci_plugins.report.summary import Summary
from ci_plugins.search.plan import Plan
from ci_plugins.table import Column, Kind, Sample, Table
from ci_plugins.version import __version__

Explain = Callable[[Hashable, Hashable], str]

_MOST_EXPLAINED = 1000  # edges, the strongest first. An explanation may run a few tests.
_UNEXPLAINED = f"Only the {_MOST_EXPLAINED:,} strongest edges are explained here. For this one, call explain(a, b)."
_LIBRARIES = {"numpy": np, "scipy": scipy, "pandas": pd, "scikit-learn": sklearn, "networkx": networkx}


def write_report(
    path: Any,
    plan: Plan,
    summary: Summary,
    explain: Explain,
    effects: Iterable[EffectSet] | EffectSet,
    stability: pd.DataFrame | None,
    labels: Labels,
    title: str,
) -> None:
    if not isinstance(path, str | PathLike):
        raise OptionError(f"path must be the name of the file to write, such as 'report.html', not {path!r}.")
    check_writable(path)
    table, edges = plan.table, summary.edges
    view, checked = View.of(table, labels), _listed(effects, table)
    shares = [None] * len(edges) if stability is None else shares_of(edges, stability)
    is_explained = edges.strength.rank(method="first", ascending=False, na_option="bottom") <= _MOST_EXPLAINED
    pairs = [
        Pair(*ends, row, explain(row.source, row.target) if explained else _UNEXPLAINED, own)
        for ends, row, explained, own in zip(ends_of(table, edges), edges.itertuples(), is_explained, shares)
    ]
    misses = [
        Pair(*ends, row, explain(row.source, row.target))
        for ends, row in zip(ends_of(table, summary.near_misses), summary.near_misses.itertuples())
    ]
    drawing = view.drawing(plan, edges, None, summary.near_misses)
    columns, sections = list(map(_facts, table.columns)), list(map(_section, checked))
    page = Page(title, summary, view.labels, drawing, pairs, misses, columns, sections, _methods(plan))
    with atomic_write(path) as file:
        file.write(page.html().encode())


def _listed(effects: Any, table: Table) -> list[EffectSet]:
    listed = list(effects) if isinstance(effects, Iterable) else [] if effects is None else [effects]
    for effect in listed:
        if not isinstance(effect, EffectSet):
            raise OptionError(f"effects must hold results of found.effect(cause, effect), not {effect!r}.")
        theirs = None if effect._main is None else effect._main.study.estimand.table
        for name in (effect.cause, effect.effect):
            if name not in table.names or (theirs is not None and theirs[name].essence != table[name].essence):
                raise OptionError(f"The effect of {effect.cause!r} on {effect.effect!r} is from another table.")
    return listed


def _facts(column: Column) -> ColumnFacts:
    levels = column.levels if column.kind is Kind.ORDINAL else column.ordered_levels
    return ColumnFacts(column.name, column.kind.value, len(column.missing_rows), levels)


def _section(effect: EffectSet) -> EffectSection:
    balance = picture = sensitivity = None
    with suppress(OptionError):  # the effect refuses what does not apply to it
        if len(table := effect.balance()):
            balance, picture = table, _svg(effect.plot_balance)
    with suppress(OptionError):
        sensitivity = effect.sensitivity()
    return EffectSection(effect, _svg(effect.plot), balance, picture, sensitivity)


def _svg(plot: Callable[[], Any]) -> bytes:
    """Its text stays text, for the browser's fonts. With no date and no random ids, one result gives one file."""
    file = BytesIO()
    with plt.rc_context({"svg.fonttype": "none", "svg.hashsalt": "report", "interactive": False}), any_script():
        plt.close(figure := plot().figure)
        figure.savefig(file, format="svg", metadata={"Date": None})
    return file.getvalue()


def _methods(plan: Plan) -> Methods:
    table, clusters = plan.table, Sample(plan.table).clusters
    versions = {"ci-plugins": __version__, "Python": platform.python_version()}
    return Methods(
        plan.search,
        plan.search.knowledge.tier_names,
        plan.test.method,
        plan.test._built_with.given,
        plan.seed,
        table.n_rows,
        has_missing_cells=bool(table.incomplete),
        corrects_missing=plan.test.runner.correction is not None,
        roles={"cluster": table.sampling.cluster, "sample_weight": table.sampling.sample_weight},
        is_weighted=table.sampling.weights is not None,
        n_clusters=0 if clusters is None else int(clusters.max()) + 1,
        versions=versions | {name: library.__version__ for name, library in _LIBRARIES.items()},
    )
