"""A user's DAG from dagitty or DOT, in a file or as text."""

import codecs
import re
from collections.abc import Hashable, Sequence
from os import PathLike
from os.path import isfile
from pathlib import Path
from urllib.parse import unquote

import networkx as nx

from ci_plugins.errors import OptionError
from ci_plugins.graphs.dagitty import read_dagitty
from ci_plugins.graphs.dot import read_dot
from ci_plugins.graphs.export import names_by_text

_DAGITTY = re.compile(r"\s*(dag|pdag|mag|pag)\b[^{]*\{", re.IGNORECASE)
_DOT = re.compile(r"\b(di)?graph\b[^{]*\{", re.IGNORECASE)
_LATENT = ("latent", "l", "unobserved", "u")  # dagitty's spellings
_SELECTED = ("selected", "s")


def read_graph(source: str | PathLike[str], names: Sequence[Hashable]) -> nx.DiGraph:
    """Nodes take the `names` that they stand for. An edge a <-> b becomes a latent cause of both."""
    is_text = isinstance(source, str) and (_DAGITTY.match(source) or _DOT.search(source)) and not isfile(source)
    text = str(source) if is_text else _text_of(Path(source))
    if not _DAGITTY.match(text) and not _DOT.search(text):
        raise OptionError(f"graph: {str(source)!r} is neither dagitty nor DOT. Write it like dag {{ a -> b  b -> c }}.")
    drawing = read_dagitty(text) if _DAGITTY.match(text) else read_dot(text)
    if drawing.is_ancestral:
        return nx.DiGraph(kind="pag")

    graph, by_text, name_of = nx.DiGraph(), names_by_text(names), {}
    for node, attributes in drawing.nodes.items():
        if _is_set(attributes, _SELECTED):
            raise OptionError(f"graph marks {node!r} as selected, and selection is not supported. Remove the mark.")
        is_latent = _is_set(attributes, _LATENT) or attributes.get("observed") == "no"
        spellings = [node] if is_latent else [node, unquote(node), attributes.get("label", node)]
        name_of[node] = next((by_text[own] for own in spellings if own in by_text), node)
        graph.add_node(name_of[node], latent=is_latent)
    for a, kind, b in drawing.edges:
        first, second = name_of[a], name_of[b]
        if kind == "<->":
            graph.add_node(hidden := object(), latent=True)
            graph.add_edges_from([(hidden, first), (hidden, second)])
        elif kind in ("-->", "<--"):
            graph.add_edge(*((first, second) if kind == "-->" else (second, first)))
        else:
            raise OptionError(f"graph leaves the edge {a!r} {kind} {b!r} open. Give it a direction, as to_dag() does.")
    return graph


def _is_set(attributes: dict[str, str], spellings: tuple[str, ...]) -> bool:
    values = (value for key, value in attributes.items() if key.lower() in spellings)
    return any(value.lower() not in ("false", "no", "0") for value in values)


def _text_of(path: Path) -> str:
    try:
        content = path.expanduser().read_bytes()
        return content.decode("utf-16" if content.startswith(codecs.BOM_UTF16) else "utf-8-sig")
    except OSError as error:
        raise OptionError(
            f"graph: cannot read {str(path)!r} ({error.strerror}). Pass the path of a dagitty or DOT file, "
            "or text like dag { a -> b }."
        ) from None
    except UnicodeError:
        raise OptionError(f"graph: {str(path)!r} is not UTF-8 text. Save it as UTF-8.") from None
