"""Read dagitty's language (Textor et al., 2016). It resembles DOT, but has edges that no parser of DOT takes."""

import re

from ci_plugins.errors import OptionError
from ci_plugins.graphs.drawing import Drawing

_KINDS = {"->": "-->", "<-": "<--", "<->": "<->", "--": "---"}
_KINDS |= {"@->": "o->", "<-@": "<-o", "@-@": "o-o", "@--": "o--", "--@": "--o"}
_NAME = re.compile(r'"(?:\\"|[^"])*"|-?[\w.]+')
_TOKEN = re.compile("|".join([*sorted(_KINDS, key=len, reverse=True), _NAME.pattern, r"\S"]))


def read_dagitty(text: str) -> Drawing:
    reader = _Reader(text)
    reader.drawing.is_ancestral = reader.name().lower() in ("mag", "pag")
    while not reader.takes("{"):  # the graph's name
        reader.name()
    reader.group()
    reader.takes(";")
    if reader.next:
        raise reader.error("the end")
    return reader.drawing


class _Reader:
    """A descent through the tokens, which notes nodes and edges on its way."""

    def __init__(self, text: str) -> None:
        self.text, self.drawing = text, Drawing()
        self._waiting = list(_TOKEN.finditer(text))[::-1]

    @property
    def next(self) -> str:
        return self._waiting[-1][0] if self._waiting else ""

    def takes(self, token: str) -> bool:
        if is_next := self.next == token:
            self._waiting.pop()
        return is_next

    def name(self) -> str:
        if not _NAME.fullmatch(self.next):
            raise self.error("a name")
        token = self._waiting.pop()[0]
        return token[1:-1].replace('\\"', '"') if token.startswith('"') else token

    def group(self) -> list[str]:
        """Read on to the closing brace, and give the nodes within."""
        members: list[str] = []
        while not self.takes("}"):
            if not self.takes(";") and not self._setting():
                members += self._statement()
        return members

    def error(self, expected: str) -> OptionError:
        line = self.text.count("\n", 0, self._waiting[-1].start() if self._waiting else None) + 1
        found = repr(self.next) if self.next else "the end"
        advice = "Close every brace, and put a name with spaces or signs in double quotes."
        if self.next == ",":
            advice = "Write several nodes in braces, with no comma, as in a -> {b c}."
        return OptionError(f"graph: line {line} has {found} where dagitty expects {expected}. {advice}")

    def _setting(self) -> bool:
        """Pass over a setting of the whole graph, if one is next: bb="0,0,1,1", or graph [bb="0,0,1,1"]."""
        second = self._waiting[-2][0] if len(self._waiting) > 1 else ""
        if second != "=" and (self.next, second) != ("graph", "["):
            return False
        self.name()
        if self.takes("="):
            self.name()
        else:
            self._attributes()
        return True

    def _statement(self) -> list[str]:
        """A node with its attributes, or a chain of edges such as a -> {b c} <- d."""
        ends = [self._end()]
        while kind := _KINDS.get(self.next):
            self._waiting.pop()
            ends.append(self._end())
            self.drawing.join(ends[-2], kind, ends[-1])
        attributes = self._attributes()
        for node in ends[0] if len(ends) == 1 else ():
            self.drawing.nodes[node] |= attributes
        return [node for end in ends for node in end]

    def _end(self) -> list[str]:
        if self.takes("{"):
            return self.group()
        self.drawing.nodes.setdefault(name := self.name(), {})
        return [name]

    def _attributes(self) -> dict[str, str]:
        attributes: dict[str, str] = {}
        if self.takes("["):
            while not self.takes("]"):
                key = self.name()
                attributes[key] = self.name() if self.takes("=") else "true"
                if not self.takes(","):
                    self.takes(";")
        return attributes
