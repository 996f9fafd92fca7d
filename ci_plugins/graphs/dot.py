"""Read Graphviz's DOT. pydot parses it, and here each edge gets the marks that Graphviz would draw."""

import io
import re
from collections.abc import Mapping
from contextlib import redirect_stdout
from typing import Any

import pydot

from ci_plugins.errors import OptionError
from ci_plugins.graphs.drawing import Drawing

_WITHOUT_PORT = re.compile(r'"(?:\\.|[^"\\])*"|[^:]*', re.DOTALL)
_ESCAPES = {"n": "\n", "r": "\r", '"': '"', "\\": "\\", "\n": ""}
_MARKS = {"none": "-", "odot": "o"}  # any other shape is an arrowhead

Defaults = dict[str, dict[str, str]]  # the attributes in force for a "node" and for an "edge"


def read_dot(text: str) -> Drawing:
    with redirect_stdout(io.StringIO()) as complaint:  # pydot prints its error
        graphs = pydot.graph_from_dot_data(text)
    if not graphs:
        where = complaint.getvalue().strip().rpartition("\n")[2]
        raise OptionError(f"graph is not valid DOT: {where}. Put a name with spaces or signs in double quotes.")
    if len(graphs) > 1:
        raise OptionError(f"graph: the DOT holds {len(graphs)} graphs. Keep one.")
    drawing, direction = Drawing(), "forward" if graphs[0].get_type() == "digraph" else "none"
    _read(graphs[0], drawing, {"node": {}, "edge": {"dir": direction}})
    return drawing


def _read(graph: Any, drawing: Drawing, defaults: Defaults) -> list[str]:
    """Note the statements of a graph or a subgraph, and give its nodes."""
    defaults, members = dict(defaults), []

    def nodes_at(end: Any) -> list[str]:
        if isinstance(end, Mapping):  # as in a -> {b c}
            return _read(pydot.Subgraph(obj_dict=dict(end)), drawing, defaults)
        name = _unquoted(_WITHOUT_PORT.findall(end)[0])
        drawing.nodes.setdefault(name, dict(defaults["node"]))
        return [name]

    for part in sorted(
        [*graph.get_nodes(), *graph.get_edges(), *graph.get_subgraphs()], key=lambda p: p.get_sequence()
    ):
        attributes = {_unquoted(key): _unquoted(value or "true") for key, value in part.get_attributes().items()}
        if isinstance(part, pydot.Edge):
            starts, ends = nodes_at(part.get_source()), nodes_at(part.get_destination())
            members += starts + ends
            if "invis" not in (attributes := defaults["edge"] | attributes).get("style", ""):
                drawing.join(starts, _kind(attributes), ends)
        elif not isinstance(part, pydot.Node):
            members += _read(part, drawing, defaults)
        elif (keyword := part.get_name().lower()) in ("node", "edge", "graph"):
            defaults[keyword] = defaults.get(keyword, {}) | attributes
        else:
            members += nodes_at(part.get_name())
            drawing.nodes[members[-1]] |= attributes
    return members


def _kind(attributes: dict[str, str]) -> str:
    tail = _MARKS.get(attributes.get("arrowtail", ""), "<") if attributes["dir"] in ("back", "both") else "-"
    head = _MARKS.get(attributes.get("arrowhead", ""), ">") if attributes["dir"] in ("forward", "both") else "-"
    return f"{tail}-{head}"


def _unquoted(text: str) -> str:
    if not text.startswith('"'):
        return text
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[0]), text[1:-1], flags=re.DOTALL)
