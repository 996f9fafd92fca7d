"""The result of `discover`."""

import warnings
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from ci_plugins.api.effect_sets import N_SEARCHES, Analysis, EffectSet
from ci_plugins.api.figure import Labels, View
from ci_plugins.api.gathering import write_report
from ci_plugins.errors import CIPluginsWarning, OptionError, check_choice, check_share, checks_keywords, listing
from ci_plugins.graphs import export
from ci_plugins.graphs.comparison import Comparison
from ci_plugins.graphs.dags import member
from ci_plugins.graphs.given import dag_of
from ci_plugins.graphs.marked import MarkedGraph
from ci_plugins.independence.base import IndependenceTest
from ci_plugins.report.canvas import Path
from ci_plugins.report.explanation import explain
from ci_plugins.report.graph import plot_graph
from ci_plugins.report.summary import Summary
from ci_plugins.search.plan import Plan
from ci_plugins.search.record import SearchRecord, ordered
from ci_plugins.search.selection import selected
from ci_plugins.search.stability import stability
from ci_plugins.search.strength import edge_table
from ci_plugins.table import Finding, Key


@dataclass(frozen=True, eq=False, repr=False)
class Discovery:
    """A graph, with the evidence for it. `findings` are those that `validate_data` gives."""

    plan: Plan
    record: SearchRecord
    findings: list[Finding]

    @property
    def names(self) -> tuple[Hashable, ...]:
        return self.plan.table.names

    @property
    def types(self) -> dict[Hashable, str]:
        return self.plan.table.types

    @property
    def test(self) -> IndependenceTest:
        return self.plan.test

    @property
    def graph(self) -> MarkedGraph:
        return self.record.graph

    @property
    def skeleton(self) -> pd.DataFrame:
        return pd.DataFrame(self.graph.matrix() != 0, index=self.names, columns=self.names)

    @property
    def edges(self) -> pd.DataFrame:
        """One row for each edge. `pvalue` is the largest among the sets that failed to separate its ends.

        `sign` and `strength`, from 0 to 1, are given the other parents. `sign` is "" where the relation has none.
        """
        return self._edges.copy()

    @property
    def untested(self) -> pd.DataFrame:
        """The pairs that have no edge only because nothing could be tested, with the `status` that says why."""
        rows = [(*sorted((self.names[j] for j in pair), key=str), why) for pair, why in self.record.untested.items()]
        return pd.DataFrame(sorted(rows, key=lambda row: tuple(map(str, row))), columns=["source", "target", "status"])

    @property
    def near_misses(self) -> pd.DataFrame:
        """The absent edges that came closest, each with the set it was tested `given`.

        `rival` names a column whose edge to `target` went given `source`, as this one went given it. One of the
        two may well be real.
        """
        names, rows = self.names, []
        for pair, (pvalue, given), rival in self.record.near_misses:
            a, b = sorted(pair, key=lambda j: str(names[j]))
            if rival is not None and b in self.record.separators.get(ordered(rival, a), ()):
                a, b = b, a
            listed = tuple(sorted((names[j] for j in given), key=str))
            rows.append((names[a], names[b], pvalue, listed, None if rival is None else names[rival]))
        return pd.DataFrame(rows, columns=["source", "target", "pvalue", "given", "rival"]).astype({"pvalue": float})

    def explain(self, a: Key, b: Key) -> str:
        """Say why the edge between two columns is absent, or why it is there and so marked."""
        first, second = self.plan.table.position(a), self.plan.table.position(b)
        if first == second:
            raise OptionError(f"Name two different columns, not {self.names[first]!r} twice.")
        return explain(self.plan.search, self.record, self.test.runner.search_result, first, second)

    @checks_keywords
    def stability(self, n_resamples: int = 50, *, n_jobs: int | None = None, seed: int | None = None) -> pd.DataFrame:
        """Repeat the search on random halves of the rows, and count how often each edge comes up.

        `share` is for the edge, and `forward` and `backward` for an arrowhead at `target` and at
        `source`. `kind` is the edge in the whole table's graph, or "" if it has none.
        """
        return stability(self.plan, self.graph, n_resamples, n_jobs, seed)

    @checks_keywords
    def select(self, fdr: float = 0.1) -> pd.DataFrame:
        """The rows of `edges` that stand at a false discovery rate, if the search missed no true edge."""
        check_share("fdr", fdr)
        pairs = [(a, b) for a, b, _ in self._listed]
        required = np.array([self.plan.search.knowledge.required[pair] for pair in pairs], dtype=bool)
        return self.edges[selected(self.plan, self.record, pairs, fdr) | required].reset_index(drop=True)

    @checks_keywords
    def effect(
        self,
        cause: Key,
        effect: Key,
        method: str = "resampled",
        *,
        level: float = 0.95,
        contrast: tuple[Any, Any] | None = None,
        outcome_level: Any = None,
        population: str = "all",
        scale: str = "difference",
        adjust: Any = None,
        graph: Any = None,
        learner: Any = None,
        n_searches: int = N_SEARCHES,
        n_jobs: int | None = None,
        seed: int | None = None,
    ) -> EffectSet:
        """`effect_confidence_set` with this search's test, knowledge and cache."""
        analysis = Analysis(self.plan, method, level, n_searches, learner, self.graph, n_jobs, seed)
        estimand = analysis.estimand(cause, effect, contrast, outcome_level).within(population, scale)
        return analysis.effect(estimand, adjust, graph)

    @checks_keywords
    def plot(
        self,
        path: Path = None,
        *,
        show: str | pd.DataFrame = "strength",
        highlight: tuple[Key, Key] | None = None,
        labels: Labels = None,
        near_misses: bool = False,
        ax: Any = None,
    ) -> Any:
        """Draw the graph, save it if `path` is given, and return matplotlib's Axes.

        show: "strength", "stability", which repeats the search 50 times, or a table that `stability` gave.
        highlight: a (cause, effect) pair. Edges on no path from one to the other are faint.
        labels: a dict from columns to the names to show.
        """
        view = View.of(self.plan.table, labels, highlight)
        if isinstance(show, pd.DataFrame):
            shares = show
        else:
            check_choice("show", show, ("strength", "stability"))
            shares = self._stability if show == "stability" else None
        drawing = view.drawing(self.plan, self._edges, shares, self.near_misses if near_misses else None)
        return plot_graph(drawing, path, ax)

    @checks_keywords
    def report(
        self,
        path: Path,
        *,
        effects: Iterable[EffectSet] | EffectSet = (),
        stability: pd.DataFrame | None = None,
        labels: Labels = None,
        title: str = "Causal graph",
    ) -> None:
        """Write one HTML file that needs no network. A table that `stability` gave joins the table of edges."""
        write_report(path, self.plan, self._summary(), self.explain, effects, stability, labels, title)

    def to_networkx(self) -> nx.DiGraph:
        """A DiGraph whose arcs carry `kind` and `pvalue`. A symmetric edge is a pair of arcs."""
        return export.to_networkx(self.types, self._edges[["source", "target", "kind", "pvalue"]], self.graph.is_pag)

    def to_dag(self) -> nx.DiGraph:
        """One DAG that fits the graph and the knowledge, on the table's own columns, for tools that need one.

        An arc is `chosen` if its edge was open. `dag.graph["n_chosen"]` counts those edges, and a warning names them.
        """
        order = self.plan.search.order  # which rests on content, so that the choice ignores where a column stands
        graph, names = self.graph.renumbered(np.argsort(order).tolist()), [self.names[j] for j in order]
        found = member(graph, self.plan.search.knowledge.reordered(np.array(order)), names)
        arcs = sorted(((names[a], names[b], graph.is_undirected(a, b)) for a, b in found), key=str)
        if chosen := [f"{cause} -> {effect}" for cause, effect, is_chosen in arcs if is_chosen]:
            warnings.warn(
                f"to_dag chose {len(chosen)} of {len(arcs)} directions freely: {listing(chosen)}. Another choice fits "
                "as well, and may give other effects. Tiers can settle them, and effect() allows for every choice.",
                CIPluginsWarning,
                stacklevel=2,
            )
        return export.to_dag(self.types, self.plan.table.indicators, arcs)

    def to_dagitty(self, path: Path = None) -> str:
        """A `dag`, a `pdag` if some edge is open, or FCI's `pag`."""
        return export.written(export.to_dagitty(self.names, self.graph), path)

    def compare(self, graph: Any) -> Comparison:
        """Set the edges against those of your own DAG: a DiGraph, (cause, effect) pairs, or a dagitty or DOT file."""
        return Comparison.of(self.names, self.graph, dag_of(graph, self.plan.table))

    def to_causallearn(self) -> Any:
        """causal-learn's GeneralGraph."""
        return export.to_causallearn(self.names, self.graph)

    def to_dot(self, path: Path = None) -> str:
        return export.written(export.to_dot(self.names, self.graph), path)

    def to_graphml(self, path: Path = None) -> str:
        return export.written(export.to_graphml(self.to_networkx()), path)

    @cached_property
    def _listed(self) -> list[tuple[int, int, str]]:
        return export.listed_edges(self.names, self.graph)

    @cached_property
    def _edges(self) -> pd.DataFrame:
        return edge_table(self.plan.table, self.record)

    @cached_property
    def _stability(self) -> pd.DataFrame:
        return self.stability()

    def _summary(self) -> Summary:
        plan = self.plan
        return Summary(
            plan.search,
            plan.test.method,
            plan.table.n_rows,
            self.types,
            self.findings,
            self.edges,
            self.untested,
            self.near_misses,
            {own.name: own.rising_level for own in plan.table.columns if own.rising_level is not None},
        )

    def __repr__(self) -> str:
        return self._summary().text()

    def _repr_html_(self) -> str:
        return self._summary().html()
