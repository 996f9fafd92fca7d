"""The print-out of a search."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from html import escape
from textwrap import fill
from typing import Any, NamedTuple

import pandas as pd

from ci_plugins.report.strokes import strength_text
from ci_plugins.search.run import Search
from ci_plugins.table import Finding

_MOST_EDGES = 100
_MOST_NOTES = 20
TITLES = {"order": "Order search", "pc": "PC", "fci": "FCI"}
_SUMMED_UP = {"rare_levels": "levels of under 5 rows"}


class Summary(NamedTuple):
    search: Search
    test_name: str
    n_rows: int
    types: Mapping[Hashable, str]
    findings: list[Finding]
    edges: pd.DataFrame
    untested: pd.DataFrame
    near_misses: pd.DataFrame
    rising_levels: Mapping[Hashable, str]

    def text(self) -> str:
        shown = self.edges.head(_MOST_EDGES)
        left, right = (max((len(str(name)) for name in shown[end]), default=0) for end in ("source", "target"))
        lines = [
            f"  {edge.source!s:>{left}} {edge.kind} {edge.target!s:<{right}}  {_evidence_text(edge)}"
            for edge in shown.itertuples()
        ]
        if len(shown) < len(self.edges):
            lines.append(f"  and {len(self.edges) - len(shown)} more, in .edges")
        lines += [f"  {line}" for line in self._misses()]
        return "\n".join([self._head(), "", *lines]) if lines else self._head()

    def html(self) -> str:
        edges = self.edges.to_html(index=False, max_rows=_MOST_EDGES, float_format="{:.2g}".format)
        return f"<pre>{escape(self._head())}</pre>{edges}<pre>{escape(chr(10).join(self._misses()))}</pre>"

    def _misses(self) -> Iterator[str]:
        for miss in self.near_misses.head(1).itertuples():
            yield f"Nearest miss: {miss.source} with {miss.target}, {pvalue_text(miss.pvalue)}. See .near_misses."
        for miss in self.near_misses.dropna(subset="rival").head(1).itertuples():
            yield f"{miss.source} and {miss.rival} each removed the other's edge to {miss.target}. One may be real."

    def _head(self) -> str:
        search = self.search
        depth = "" if search.max_depth is None else f", max_depth = {search.max_depth}"
        edges = "1 edge" if len(self.edges) == 1 else f"{len(self.edges)} edges"
        lines = [
            f"{TITLES[search.algorithm]} with {self.test_name}, alpha = {search.alpha:g}{depth}: "
            f"{edges} among {len(self.types)} columns, from {self.n_rows:,} rows"
        ]
        for kind in sorted(set(self.types.values())):
            names = _first_few((name for name, own in self.types.items() if own == kind), 60)
            lines.append(fill(f"{kind}: {names}", 100, initial_indent="  ", subsequent_indent="    "))
        return "\n".join([*lines, *(f"  Note: {note}" for note in self._notes())])

    def _notes(self) -> Iterator[str]:
        yield from [str(finding) for finding in self.findings if finding.kind not in _SUMMED_UP][:_MOST_NOTES]
        for kind, words in _SUMMED_UP.items():
            if names := [finding.columns[0] for finding in self.findings if finding.kind == kind]:
                yield f"{words} in {_first_few(names, 12)}."
        if self.rising_levels:
            yield f"signs count towards {_first_few((f'{a} = {b}' for a, b in self.rising_levels.items()), 12)}."
        if len(self.untested):
            pairs = (f"{a} with {b}" for a, b in zip(self.untested.source, self.untested.target))
            yield f"no edge where nothing could be tested (see .untested): {_first_few(pairs, 3)}."


def _first_few(names: Iterable[Hashable], most: int) -> str:
    listed = [str(name) for name in names]
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def _evidence_text(edge: Any) -> str:
    strength = strength_text(edge.sign, edge.strength)
    return f"{pvalue_text(edge.pvalue):<12}  strength {strength:>5}" if strength else pvalue_text(edge.pvalue)


def pvalue_text(pvalue: float) -> str:
    if pd.isna(pvalue):
        return "required, and not testable"
    return "p < 1e-300" if pvalue < 1e-300 else f"p = {pvalue:.2g}"
