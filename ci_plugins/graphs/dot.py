"""Read Graphviz's DOT. pydot parses it, and here each edge gets the marks that Graphviz would draw."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pydot
lazy from pydot import dot_parser

from ci_plugins.errors import OptionError
from ci_plugins.graphs.drawing import Drawing

_WITHOUT_PORT = re.compile(r'"(?:\\.|[^"\\])*"|[^:]*', re.DOTALL)
_ESCAPES = {"n": "\n", "r": "\r", '"': '"', "\\": "\\", "\n": ""}
_MARKS = {"none": "-", "odot": "o"}  # any other shape is an arrowhead

Defaults = dict[str, dict[str, str]]  # the attributes in force for a "node" and for an "edge"


@dataclass
class _Scope:
    """What a graph or a subgraph has gathered. A later subgraph of the same name goes on from there."""

    nodes: dict[str, None] = field(default_factory=dict)  # an ordered set
    defaults: Defaults = field(default_factory=lambda: {"node": {}, "edge": {}, "graph": {}})
    subgraphs: dict[str, _Scope] = field(default_factory=dict)


def read_dot(text: str) -> Drawing:
    graph, *others = _parsed(text, "Close every brace, and put a name with spaces or signs in double quotes.")
    if others:
        raise OptionError(f"graph: the DOT holds {1 + len(others)} graphs. Keep one.")
    is_directed = graph.get_type() == "digraph"
    if is_directed and "--" in text:  # pydot would read it as ->. Spoilt, it parses only in a name or a comment
        _parsed(text.replace("--", "!!"), "A digraph has no edge --. Give each edge a direction, with ->.")
    drawing, scope = Drawing(), _Scope()
    _read(graph, drawing, scope, {"node": {}, "edge": {"dir": "forward" if is_directed else "none"}})
    drawing.is_ancestral = _unquoted((scope.defaults["graph"] | graph.get_attributes()).get("kind", "")) == "pag"
    return drawing


def _parsed(text: str, advice: str) -> list[Any]:
    """pydot's own `graph_from_dot_data` stops, with no error, at the first thing that it cannot read after a graph."""
    try:
        return list(dot_parser.GraphParser.parser.parse_string(text, parse_all=True))
    except dot_parser.ParseException as error:
        raise OptionError(f"graph is not valid DOT at line {error.lineno}, column {error.column}. {advice}") from None


def _read(graph: Any, drawing: Drawing, scope: _Scope, inherited: Defaults) -> list[str]:
    """Note the statements of a graph or a subgraph, and give its nodes."""

    def in_force() -> Defaults:
        return {keyword: outer | scope.defaults[keyword] for keyword, outer in inherited.items()}

    def nodes_in(subgraph: Any) -> list[str]:
        name = _unquoted(subgraph.get_name())
        return _read(subgraph, drawing, scope.subgraphs.setdefault(name, _Scope()) if name else _Scope(), in_force())

    def nodes_at(end: Any) -> list[str]:
        if isinstance(end, Mapping):  # as in a -> {b c}
            return nodes_in(pydot.Subgraph(obj_dict=dict(end)))
        name = _unquoted(_WITHOUT_PORT.findall(end)[0])
        drawing.nodes.setdefault(name, in_force()["node"])
        return [name]

    members: list[str] = []
    for part in sorted(
        [*graph.get_nodes(), *graph.get_edges(), *graph.get_subgraphs()], key=lambda p: p.get_sequence()
    ):
        attributes = {_unquoted(key): _unquoted(value or "true") for key, value in part.get_attributes().items()}
        if isinstance(part, pydot.Edge):
            starts, ends = nodes_at(part.get_source()), nodes_at(part.get_destination())
            members += starts + ends
            if "invis" not in (attributes := in_force()["edge"] | attributes).get("style", ""):
                drawing.join(starts, _kind(attributes), ends)
        elif not isinstance(part, pydot.Node):
            members += nodes_in(part)
        elif (keyword := part.get_name().lower()) in ("node", "edge", "graph"):
            scope.defaults[keyword] |= attributes
        else:
            members += nodes_at(part.get_name())
            drawing.nodes[members[-1]] |= attributes
    scope.nodes |= dict.fromkeys(members)
    return list(scope.nodes)


def _kind(attributes: dict[str, str]) -> str:
    tail = _MARKS.get(attributes.get("arrowtail", ""), "<") if attributes["dir"] in ("back", "both") else "-"
    head = _MARKS.get(attributes.get("arrowhead", ""), ">") if attributes["dir"] in ("forward", "both") else "-"
    return f"{tail}-{head}"


def _unquoted(text: str) -> str:
    if not text.startswith('"'):
        return text
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[0]), text[1:-1], flags=re.DOTALL)
