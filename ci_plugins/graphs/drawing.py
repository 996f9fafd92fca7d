"""What a graph's file says, whatever its format."""

from dataclasses import dataclass, field


@dataclass
class Drawing:
    """Each node's attributes, and each edge as (a, kind, b), with a kind such as `-->`, `<--`, `<->` or `---`.

    In an ancestral graph, such as FCI's, `a --> b` allows a hidden cause of both as well.
    """

    nodes: dict[str, dict[str, str]] = field(default_factory=dict)
    edges: list[tuple[str, str, str]] = field(default_factory=list)
    is_ancestral: bool = False

    def join(self, starts: list[str], kind: str, ends: list[str]) -> None:
        self.edges += [(a, kind, b) for a in starts for b in ends]
