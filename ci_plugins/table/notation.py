"""How numbers are written as text: the decimal mark, and the mark that groups thousands."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from decimal import Decimal

NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"  # as a program writes it


@dataclass(frozen=True)
class Notation:
    decimal: str = "."
    thousands: str | None = None

    @property
    def pattern(self) -> str:
        """A regular expression for a whole cell. Groups hold three digits, or two in the Indian 12,34,567."""
        whole = r"\d*"
        if self.thousands:
            mark = f"[{self.thousands}]"  # Arrow's engine does not take every escape that Python's does
            whole = rf"(?:\d*|[1-9]\d?\d?(?:{mark}\d\d\d)+|[1-9]\d?(?:{mark}\d\d)+{mark}\d\d\d)"
        return rf"[-+]?{whole}(?:{re.escape(self.decimal)}\d*)?(?:[eE][-+]?\d+)?"

    @property
    def options(self) -> str:
        """What selects this notation on the command line."""
        options = []
        if self.decimal != "." or not self.thousands:
            options.append(f"--decimal {self.decimal!r}")
        if self.thousands:
            options.append(f"--thousands {self.thousands!r}")
        return " ".join(options)

    def fits(self, cell: str) -> bool:
        return re.fullmatch(self.pattern, cell) is not None


_GROUPED = [Notation(decimal, mark) for mark in ",.' " for decimal in ".," if decimal != mark]


def decimals(number: float) -> int:
    """How many digits follow the point, where it is written as briefly as it can be."""
    return max(-int(Decimal(str(number)).normalize().as_tuple().exponent), 0)


def fitting_notations(cells: Collection[str]) -> list[Notation]:
    """The usual notations under which every cell is a number, the plainest for each reading."""
    written = "".join(cells)
    fitting = [notation for notation in (Notation("."), Notation(",")) if all(map(notation.fits, cells))]
    for notation in _GROUPED:
        is_new = all(notation.thousands != other.thousands for other in fitting)
        if is_new and str(notation.thousands) in written and all(map(notation.fits, cells)):
            fitting.append(notation)
    return fitting


def notation_advice(cells: Collection[str]) -> str:
    """A sentence that names the options which would read these cells, and no others."""
    remedies = []
    for notation in fitting_notations(cells):
        if notation.thousands:
            meaning = f"{notation.thousands!r} groups thousands"
        else:
            meaning = "that is a decimal point" if notation.decimal == "." else "that is a decimal comma"
        remedies.append(f"If {meaning}, say so when reading (command line: {notation.options}).")
    return " ".join(remedies) or "Write its numbers in one way, without units or other signs."
