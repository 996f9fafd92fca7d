"""The report: one HTML file, from plain records. The templates escape every name and level."""

from base64 import b64encode
from collections.abc import Hashable, Sequence
from functools import cache
from hashlib import sha256
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from ci_plugins.effects.record import EffectRecord, Sensitivity
from ci_plugins.report import drawing as geometry
from ci_plugins.report import effect as wording
from ci_plugins.report.canvas import printable
from ci_plugins.report.drawing import Drawing
from ci_plugins.report.methods import Methods
from ci_plugins.report.summary import Summary, pvalue_text

_MOST_POINTS = 24  # along a line


class Pair(NamedTuple):
    """An edge or a near miss, with its `row` of their table, and of stability if there is one."""

    source: int
    target: int
    row: Any
    explanation: str
    shares: Any = None


class ColumnFacts(NamedTuple):
    name: Hashable
    kind: str
    n_missing: int
    levels: Sequence[Any]


class EffectSection(NamedTuple):
    """The pictures are SVG files. Balance and sensitivity are None where they do not apply."""

    record: EffectRecord
    forest: bytes
    balance: pd.DataFrame | None
    balance_picture: bytes | None
    sensitivity: Sensitivity | None


class Page(NamedTuple):
    title: str
    summary: Summary
    labels: Sequence[str]
    drawing: Drawing
    edges: Sequence[Pair]
    near_misses: Sequence[Pair]
    columns: Sequence[ColumnFacts]
    effects: Sequence[EffectSection]
    methods: Methods

    def html(self) -> str:
        """The page's policy lets a browser run this one script, and fetch nothing."""
        templates = _templates()
        script = templates.get_template("report.js").render()
        digest = b64encode(sha256(script.encode()).digest()).decode()
        return templates.get_template("report.html").render(self._asdict(), script=script, script_digest=digest)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("ci_plugins.report"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if hasattr(value, "__html__") else printable(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals.update(geometry=geometry, wording=wording, origin=np.zeros(2))
    templates.filters.update(points=_points, picture=_picture, pvalue=pvalue_text, plain=wording.plain)
    templates.tests.update(known=pd.notna)
    return templates


def _points(points: np.ndarray) -> str:
    """For SVG, whose y is down."""
    kept = points[np.linspace(0, len(points) - 1, min(len(points), _MOST_POINTS)).round().astype(int)]
    return " ".join(f"{x:.1f},{-y:.1f}" for x, y in kept)


def _picture(svg: bytes) -> str:
    return f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
