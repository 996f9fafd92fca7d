"""Test the user's own DAG against a table."""

import math
import warnings
from collections.abc import Hashable
from dataclasses import dataclass
from functools import partial
from html import escape
from typing import Any

import pandas as pd

from ci_plugins.errors import CIPluginsWarning, DataError, KeywordError
from ci_plugins.graphs.given import dag_of
from ci_plugins.report.check import check_text
from ci_plugins.search.check import Implication, tested_implications
from ci_plugins.search.plan import plan_for
from ci_plugins.table import Finding, as_frame, diagnose
from ci_plugins.table.diagnosis import findings
from ci_plugins.table.refusals import Refusals

_OF_A_SEARCH = ("algorithm", "max_depth", "tiers", "required", "forbidden", "roots", "sinks")


@dataclass(frozen=True, eq=False, repr=False)
class GraphCheck:
    """The tests of what a DAG implies. `left_out` holds the columns that it lacks, or calls latent."""

    implications: list[Implication]
    test_name: str
    alpha: float
    types: dict[Hashable, str]
    left_out: tuple[Hashable, ...]
    findings: list[Finding]

    @property
    def pvalue(self) -> float:
        """For the graph as a whole: the least adjusted p-value, or NaN if nothing was tested."""
        return self.implications[0].adjusted if self.implications else math.nan

    @property
    def tests(self) -> pd.DataFrame:
        """Every implied independence, the least plausible first. `adjusted` is `pvalue` after Holm's correction."""
        table = pd.DataFrame(self.implications, columns=Implication._fields).drop(columns="log_pvalue")
        return table.astype({"pvalue": float, "adjusted": float, "n_used": int})

    @property
    def violations(self) -> pd.DataFrame:
        """The rows of `tests` that fail at `alpha`."""
        tests = self.tests
        return tests[tests.adjusted <= self.alpha].drop(columns="status")

    @property
    def untested(self) -> pd.DataFrame:
        """The rows of `tests` that have no answer, with the `status` that says why."""
        tests = self.tests
        return tests[tests.status != "ok"].drop(columns=["pvalue", "adjusted"]).reset_index(drop=True)

    def __repr__(self) -> str:
        return check_text(self.implications, self.test_name, self.alpha, self.left_out, self.findings)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def check_graph(frame: Any, graph: Any, *, alpha: float = 0.05, **options: Any) -> GraphCheck:
    """Test the conditional independences that your own DAG implies, one for each pair that it separates.

    graph: a DiGraph, (cause, effect) pairs, or dagitty or DOT, as a file or as text. Nodes that were not measured
        have the attribute `latent`. Columns that are not in the graph are not checked.
    alpha: the chance of any false violation, if the graph is true.
    options: `test` and its keywords, `types`, `cache_path`, `n_jobs`, `seed` and `progress`, as in `discover`.
    """
    for keyword in sorted(options.keys() & _OF_A_SEARCH):
        raise KeywordError(f"check_graph has no keyword {keyword!r}, since it makes no search. Leave it out.")
    make_plan, unusable = partial(plan_for, "check_graph", ["graph"], alpha=alpha, **options), {}
    try:
        plan = make_plan(frame)
    except DataError:  # an identifier or a date does no harm outside the graph
        found = diagnose(frame, *(options.get(name) for name in ("types", "cluster", "sample_weight")))
        roles = options.get("cluster"), options.get("sample_weight")
        unusable = {own.columns[0]: own.message for own in found if own.kind == "error" and own.columns[0] not in roles}
        blanked = as_frame(frame).copy()
        blanked[list(unusable)] = math.nan
        plan = make_plan(blanked)
    table, dag, refusals = plan.table, dag_of(graph, plan.table, may_widen=False), Refusals()
    for name in (name for name in unusable if table.position(name) in dag):
        refusals.note(unusable[name])
    refusals.raise_any()
    implications = tested_implications(plan, dag)
    if n_unanswered := sum(own.status != "ok" for own in implications):
        message = f"{n_unanswered} of {len(implications)} implied independences could not be tested. See .untested."
        warnings.warn(message, CIPluginsWarning, stacklevel=2)
    left_out = tuple(name for j, name in enumerate(table.names) if j not in dag)
    notes = [own for own in findings(table) if not set(own.columns) <= set(left_out)]
    return GraphCheck(implications, plan.test.method, alpha, table.types, left_out, notes)
