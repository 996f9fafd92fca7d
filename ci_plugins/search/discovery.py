"""The result of a search."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from html import escape
from importlib import import_module
from os import PathLike
from textwrap import fill
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from ci_plugins.errors import check_share, checks_keywords
from ci_plugins.graphs import export
from ci_plugins.graphs.marked import MarkedGraph
from ci_plugins.search.choice import AnyTest
from ci_plugins.search.evidence import EdgeEvidence
from ci_plugins.search.explanation import explain
from ci_plugins.search.run import Search
from ci_plugins.search.stability import stability
from ci_plugins.table import Finding, Key, Kind, Table
from ci_plugins.table.diagnosis import findings

_MOST_PRINTED_EDGES = 100


@dataclass(frozen=True, eq=False, repr=False)
class Discovery:
    """A graph, with the evidence for it. `discover` makes one."""

    table: Table
    search: Search
    test: AnyTest
    graph: MarkedGraph
    evidence: EdgeEvidence
    seed: int
    n_jobs: int
    progress: bool

    @property
    def names(self) -> tuple[Hashable, ...]:
        return self.table.names

    @property
    def types(self) -> dict[Hashable, Kind]:
        return self.table.types

    @cached_property
    def findings(self) -> list[Finding]:
        """Constant and duplicated columns, rare levels and missing cells, as `validate_data` gives them."""
        return findings(self.table)

    @property
    def skeleton(self) -> pd.DataFrame:
        return pd.DataFrame(self.graph.matrix() != 0, index=self.names, columns=self.names)

    @property
    def edges(self) -> pd.DataFrame:
        """One row for each edge. `pvalue` is the largest among the sets that failed to separate its ends."""
        return self._edges.copy()

    def explain(self, a: Key, b: Key) -> str:
        """Say why the edge between two columns is absent, or why it is there and so marked."""
        return explain(self.search, self.graph, self.evidence, a, b)

    @checks_keywords
    def stability(self, n_resamples: int = 50, *, n_jobs: int | None = None, seed: int | None = None) -> pd.DataFrame:
        """Repeat the search on random halves of the rows, and count how often each edge comes up.

        `share` is for the edge, and `forward` and `backward` for an arrowhead at `target` and at
        `source`. `kind` is the edge in the whole table's graph, or "" if it has none.
        """
        n_jobs, seed = self.n_jobs if n_jobs is None else n_jobs, self.seed if seed is None else seed
        return stability(self.search, self.test, self.graph, n_resamples, n_jobs, seed, self.progress)

    @checks_keywords
    def select(self, fdr: float = 0.1) -> pd.DataFrame:
        """The rows of `edges` that stand at a false discovery rate, if the search missed no true edge."""
        check_share("fdr", fdr)
        pairs = [(a, b) for a, b, _ in self._listed]
        required = np.array([self.search.knowledge.required[pair] for pair in pairs], dtype=bool)
        return self.edges[self.evidence.selected(pairs, fdr) | required].reset_index(drop=True)

    def effect(self, cause: Key, effect: Key, method: str = "resampled", **options: Any) -> Any:
        """`effect_confidence_set` with this search's test, knowledge and cache."""
        # Effects and plots are built on this package, so these two shortcuts to them import late.
        return import_module("ci_plugins.effects.confidence").effect_after(self, cause, effect, method, **options)

    def plot(self, path: str | PathLike[str] | None = None, *, ax: Any = None) -> Any:
        """Draw the graph, save it if `path` is given, and return matplotlib's Axes."""
        return import_module("ci_plugins.report.graph").plot_graph(self, path, ax)

    def to_networkx(self) -> nx.DiGraph:
        """A DiGraph whose arcs carry `kind` and `pvalue`. A symmetric edge is a pair of arcs."""
        return export.to_networkx(self.types, self._edges)

    def to_causallearn(self) -> Any:
        """causal-learn's GeneralGraph."""
        return export.to_causallearn(self.names, self.graph)

    def to_dot(self, path: str | PathLike[str] | None = None) -> str:
        return export.written(export.to_dot(self.names, self.graph), path)

    def to_graphml(self, path: str | PathLike[str] | None = None) -> str:
        return export.written(export.to_graphml(self.to_networkx()), path)

    @cached_property
    def _listed(self) -> list[tuple[int, int, str]]:
        return export.listed_edges(self.names, self.graph)

    @cached_property
    def _edges(self) -> pd.DataFrame:
        nearest = self.evidence.nearest([(a, b) for a, b, _ in self._listed])
        rows = [(self.names[a], self.names[b], kind, n.pvalue) for (a, b, kind), n in zip(self._listed, nearest)]
        return pd.DataFrame(rows, columns=["source", "target", "kind", "pvalue"]).astype({"pvalue": float})

    def _summary(self) -> str:
        search, table = self.search, self.table
        depth = "" if search.max_depth is None else f", max_depth = {search.max_depth}"
        lines = [
            f"{search.algorithm.upper()} with {self.test.method}, alpha = {search.alpha:g}{depth}: "
            f"{len(self._listed)} edges among {len(table)} columns, from {table.n_rows:,} rows"
        ]
        for kind in dict.fromkeys(sorted(self.types.values())):
            names = [str(column.name) for column in table.columns if column.kind == kind]
            shown = ", ".join(names[:60]) + (f" and {len(names) - 60} more" if len(names) > 60 else "")
            lines.append(fill(f"{kind}: {shown}", 100, initial_indent="  ", subsequent_indent="    "))
        serious = [finding for finding in self.findings if finding.kind not in ("missing", "rare_levels")]
        lines += [f"  Note: {finding}" for finding in serious[:20]]
        for topic, words in (("missing", "missing cells"), ("rare_levels", "levels of under 5 rows")):
            if names := [str(finding.columns[0]) for finding in self.findings if finding.kind == topic]:
                lines.append(f"  Note: {words} in {', '.join(names[:12])}{' and more' * (len(names) > 12)}.")
        return "\n".join(lines)

    def __repr__(self) -> str:
        shown = self._edges.head(_MOST_PRINTED_EDGES)
        left, right = (max((len(str(name)) for name in shown[end]), default=0) for end in ("source", "target"))
        lines = [
            f"  {source!s:>{left}} {kind} {target!s:<{right}}  p {'< 1e-300' if p < 1e-300 else f'= {p:.2g}'}"
            for source, target, kind, p in shown.itertuples(index=False)
        ]
        if len(shown) < len(self._edges):
            lines.append(f"  and {len(self._edges) - len(shown)} more, in .edges")
        return "\n".join([self._summary(), *[""][: len(lines)], *lines])

    def _repr_html_(self) -> str:
        edges = self._edges.to_html(index=False, max_rows=_MOST_PRINTED_EDGES, float_format="{:.2g}".format)
        return f"<pre>{escape(self._summary())}</pre>{edges}"
