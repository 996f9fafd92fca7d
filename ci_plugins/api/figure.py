"""From a search's result, and what the user asks to see, to the drawing of its graph."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ci_plugins.errors import OptionError
from ci_plugins.report.drawing import Drawing, Edge, draw
from ci_plugins.report.strokes import of_share, of_strength, strength_keys
from ci_plugins.search.plan import Plan
from ci_plugins.table import Key, Table

Labels = Mapping[Any, Any] | None

_SURE_ARROWHEAD = 0.5  # of all halves


@dataclass(frozen=True)
class View:
    """The options of a figure, checked before any work."""

    labels: list[str]
    captions: list[str]  # in which a binary column adds the level that its signs count towards
    highlight: tuple[int, int] | None = None

    @classmethod
    def of(cls, table: Table, labels: Labels, highlight: tuple[Key, Key] | None = None) -> View:
        if labels is not None and not hasattr(labels, "items"):
            raise OptionError(f"labels must be a dict from columns to the names to show, not {labels!r}.")
        shown = {table.position(key): text for key, text in (() if labels is None else labels.items())}
        ends = table.positions(highlight)
        if highlight is not None and (len(ends) != 2 or ends[0] == ends[1]):
            raise OptionError(f"highlight must be two different columns, (cause, effect), not {highlight!r}.")
        texts = [str(shown.get(j, name)) for j, name in enumerate(table.names)]
        levels = ["" if own.rising_level is None else f" ({own.rising_level})" for own in table.columns]
        return cls(texts, [text + level for text, level in zip(texts, levels)], (ends[0], ends[1]) if ends else None)

    def drawing(
        self, plan: Plan, edges: pd.DataFrame, stability: pd.DataFrame | None, near_misses: pd.DataFrame | None
    ) -> Drawing:
        """The lines show `stability` if it is given, and otherwise sign and strength. The boxes stand alike in both."""
        pairs = ends_of(plan.table, edges)
        if stability is None:
            looks = map(of_strength, edges.sign, edges.strength)
            drawn = [Edge(*pair, kind, look) for pair, kind, look in zip(pairs, edges.kind, looks)]
        else:
            shares = shares_of(edges, stability)
            drawn = [Edge(*pair, _shaky_kind(row), of_share(row.share)) for pair, row in zip(pairs, shares)]
        return draw(
            self.captions,
            drawn,
            edges.strength.fillna(0.0).tolist(),
            plan.search.knowledge.tier,
            plan.search.knowledge.tier_names,
            near_misses=[] if near_misses is None else ends_of(plan.table, near_misses),
            highlight=self.highlight,
            keys=strength_keys() if stability is None and drawn else [],
        )


def ends_of(table: Table, pairs: pd.DataFrame) -> list[tuple[int, int]]:
    return list(zip(table.positions(pairs.source), table.positions(pairs.target)))


def shares_of(edges: pd.DataFrame, stability: Any) -> list[Any]:
    """The row of `stability` for each edge."""
    rows: dict[tuple[Hashable, ...], Any] = {}
    if {"source", "target", "kind", "share", "forward", "backward"} <= set(getattr(stability, "columns", ())):
        rows = {(row.source, row.target, row.kind): row for row in stability.itertuples()}
    try:
        return [rows[edge] for edge in zip(edges.source, edges.target, edges.kind)]
    except KeyError:
        raise OptionError("That is not this graph's table of stability. Pass the whole of found.stability().") from None


def _shaky_kind(row: Any) -> str:
    kind = row.kind.replace(">", "|") if row.forward < _SURE_ARROWHEAD else row.kind
    return kind.replace("<", "|") if row.backward < _SURE_ARROWHEAD else kind
