"""What an edge's line says: its sign and strength, or its stability. The colours are Okabe and Ito's."""

from typing import NamedTuple

import numpy as np

from ci_plugins.report.canvas import INK, MUTED, paler

BLUE, VERMILION, SKY, YELLOW = "#0072b2", "#d55e00", "#c9e6f7", "#f9f2a4"
_CHARCOAL = "#3a3a3a"
_MINUS = "\N{MINUS SIGN}"


class Stroke(NamedTuple):
    colour: str
    width: float = 1.6
    dashes: tuple[float, ...] = ()  # lengths on and off. They say what the colour says, for a print in grey.


class Key(NamedTuple):
    """An entry of the legend: a line with the marks of an edge's `kind`, or a box with a `fill`."""

    words: str
    stroke: Stroke = Stroke(INK, 1.0)
    kind: str = "---"
    fill: str = ""


class Look(NamedTuple):
    key: Key
    weight: float  # from 0 to 1
    number: str

    @property
    def stroke(self) -> Stroke:
        return _weighted(self.key.stroke, self.weight)


NEAR_MISS = Key("near miss (no edge)", Stroke(MUTED, 1.1, (1.1, 2.6)))
KINDS = {
    "-->": "causes",
    "---": "direction unknown",
    "o->": "causes, or a hidden cause",
    "o-o": "either causes, or a hidden cause",
    "<->": "a hidden cause",
}
_SIGNS = {
    "+": Key("rise together (+)", Stroke(BLUE)),
    "-": Key(f"one rises, one falls ({_MINUS})", Stroke(VERMILION, dashes=(7, 2))),
    "": Key("no sign", Stroke(_CHARCOAL)),
}
_SHARES = {  # by the least share
    0.8: Key("in 80% of halves or more", Stroke(BLUE)),
    0.5: Key("in 50% to 80%", Stroke(_CHARCOAL, dashes=(7, 2))),
    0.0: Key("in under 50%", Stroke(VERMILION, dashes=(3, 3))),
}
COLOUR_KEYS = [*_SIGNS.values(), *_SHARES.values()]


def of_strength(sign: str, strength: float) -> Look:
    return Look(_SIGNS[sign], float(np.nan_to_num(strength)), strength_text(sign, strength).replace("-", _MINUS))


def of_share(share: float) -> Look:
    return Look(next(key for least, key in _SHARES.items() if share >= least), 0.25 + 0.3 * share, f"{share:.0%}")


def strength_keys() -> list[Key]:
    return [Key(f"strength {strength}", _weighted(Stroke(_CHARCOAL), strength)) for strength in (0.1, 0.4, 0.8)]


def strength_text(sign: str, strength: float) -> str:
    return "" if np.isnan(strength) else f"{sign}{strength:.2f}"


def _weighted(stroke: Stroke, weight: float) -> Stroke:
    """A weak line is thin, and under 0.25 pale too, so that the strong ones stand out of a dense graph."""
    return Stroke(paler(stroke.colour, np.clip(2.5 - 10 * weight, 0, 1) * 0.45), 0.4 + 4.2 * weight, stroke.dashes)
