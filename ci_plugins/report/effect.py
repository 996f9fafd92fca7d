"""The print-out of an effect."""

import math
from textwrap import fill

from ci_plugins.effects.record import EffectRecord

_MOST_PRINTED = 6


def effect_text(found: EffectRecord) -> str:
    head = f"Effect of {found.cause} on {found.effect}, {100 * found.level:g}% confidence set ({found.method}): "
    paragraphs = [_conclusion(found), f"The effect is {found.quantity}.", f"Assumed: {found.assumptions}"]
    if found.naive is not None:
        paragraphs.append(f"The naive interval, which trusts the one best graph, is {_interval_text(*found.naive)}.")
    lines = [head + _set_text(found)]
    lines += [fill(text, 100, initial_indent="  ", subsequent_indent="    ") for text in paragraphs]
    if found.parts:
        lines.append("  Structures:")
    for part in found.parts[:_MOST_PRINTED]:
        share = "" if math.isnan(part.share) else f"{part.share:4.0%} of searches: "
        lines.append(f"    {share}{_interval_text(part.low, part.high)}, {part.describe()}")
    if len(found.parts) > _MOST_PRINTED:
        lines.append(f"    and {len(found.parts) - _MOST_PRINTED} more, in .structures")
    return "\n".join(lines)


def _set_text(found: EffectRecord) -> str:
    pieces = ["exactly 0"] if found.has_lone_zero else []
    pieces += [_interval_text(*interval) for interval in found.intervals[:_MOST_PRINTED]]
    if len(found.intervals) > _MOST_PRINTED:
        pieces.append("further intervals")
    return " or ".join(pieces) or "empty"


def _conclusion(found: EffectRecord) -> str:
    if found.empty:
        return "The set is empty: the data reject the assumptions. Use method='resampled'."
    if not found.intervals:
        return f"No plausible structure gives {found.cause} an effect on {found.effect}."
    if math.isinf(found.width):
        return "Zero is plausible, and so is any other value: some plausible structure does not identify the effect."
    if found.zero_plausible:
        return f"Zero is plausible, so the data do not show an effect. {found.advice}".strip()
    signs = {"positive" if low > 0 else "negative" for low, _ in found.intervals}
    return f"Zero is not plausible: the effect is {' or '.join(sorted(signs))}."


def _interval_text(low: float, high: float) -> str:
    if low == high == 0:
        return "exactly 0"
    size = max(abs(low), abs(high))
    digits = 3 + (max(int(math.log10(size / (high - low))), 0) if 0 < high - low < math.inf else 0)
    return f"[{low:.{digits}g}, {high:.{digits}g}]"
