"""A search's graph beside the user's own DAG, edge by edge."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from html import escape
from itertools import combinations

import networkx as nx
import pandas as pd

from ci_plugins.graphs.export import edge_kind, listed_edges
from ci_plugins.graphs.marked import MarkedGraph, reach

_VERDICTS = {
    "missing": "in your graph, and not found",
    "extra": "found, and not in your graph",
    "reversed": "found with an arrowhead at your cause",
    "confounded": "found, where your graph has only a hidden cause of both",
    "untested": "in your graph, and could not be tested",
    "open": "found, with the direction not settled",
    "same": "found as you have it",
}
_MOST_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """`edges` has a row for each pair that either graph joins: its kind in `yours`, as `found`, and the `verdict`."""

    edges: pd.DataFrame

    @classmethod
    def of(cls, names: Sequence[Hashable], found: MarkedGraph, dag: nx.DiGraph) -> Comparison:
        """In `dag` the columns go by position, and latent nodes by negative numbers."""
        yours = _measured_edges(dag, names)
        extra = {(a, b): "" for a, b, _ in listed_edges(names, found) if (a, b) not in yours and (b, a) not in yours}
        rows = []
        for (a, b), own in (yours | extra).items():
            kind = edge_kind(found, a, b) if b in found.marks[a] else ""
            rows.append(
                (names[a], names[b], own, kind, "untested" if (a, b) in found.untested else _verdict(own, kind))
            )
        rows.sort(key=lambda row: (list(_VERDICTS).index(row[-1]), str(row[0]), str(row[1])))
        return cls(pd.DataFrame(rows, columns=["source", "target", "yours", "found", "verdict"]))

    @property
    def missing(self) -> pd.DataFrame:
        """The edges of your graph that the search did not find."""
        return self._with("missing")

    @property
    def extra(self) -> pd.DataFrame:
        """The edges that the search found, and your graph lacks."""
        return self._with("extra")

    @property
    def reversed(self) -> pd.DataFrame:
        """The edges of your graph whose `source` the search gave an arrowhead."""
        return self._with("reversed")

    @property
    def counts(self) -> dict[str, int]:
        return {verdict: len(self._with(verdict)) for verdict in _VERDICTS}

    def _with(self, verdict: str) -> pd.DataFrame:
        return self.edges[self.edges.verdict == verdict].reset_index(drop=True)

    def __repr__(self) -> str:
        counts = self.counts
        lines = ["Against your graph: {missing} missing, {extra} extra and {reversed} reversed".format(**counts)]
        for verdict in (verdict for verdict in _VERDICTS if counts[verdict]):
            lines.append(f"  {counts[verdict]} {verdict} ({_VERDICTS[verdict]})")
            shown = self._with(verdict).head(_MOST_SHOWN)
            lines += [f"    {row.source} {row.found or row.yours} {row.target}" for row in shown.itertuples()]
            if counts[verdict] > len(shown):
                lines.append(f"    and {counts[verdict] - len(shown)} more, in .edges")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def _measured_edges(dag: nx.DiGraph, names: Sequence[Hashable]) -> dict[tuple[int, int], str]:
    """`-->` for a path with only latent nodes on the way, and otherwise `<->` for a latent cause of both."""

    def first_measured(start: int) -> list[int]:
        below = reach(dag.successors(start), lambda j: dag.successors(j) if j < 0 else ())
        return sorted((j for j in below if j >= 0), key=lambda j: str(names[j]))

    directed = {(a, b): "-->" for a in dag if a >= 0 for b in first_measured(a)}
    shared = (pair for hidden in dag if hidden < 0 for pair in combinations(first_measured(hidden), 2))
    return {(a, b): "<->" for a, b in shared if (b, a) not in directed} | directed


def _verdict(yours: str, found: str) -> str:
    if not yours or not found:
        return "missing" if yours else "extra"
    if yours == found:
        return "same"
    if yours == "<->":
        return "confounded"
    return "reversed" if found.startswith("<") else "open"
