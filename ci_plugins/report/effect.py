"""The print-outs of an effect and of its sensitivity."""

import math
from collections.abc import Hashable, Iterable, Sequence
from textwrap import fill

from ci_plugins.effects.record import EffectRecord, Sensitivity, Structure

_MOST_PRINTED = 6


def effect_text(found: EffectRecord) -> str:
    spread = min([10 * abs(found.estimate), *(high - low for low, high in found.intervals)])
    estimate = "no estimate" if math.isnan(found.estimate) else f"estimate {plain(found.estimate, spread)}"
    head = f"Effect of {found.cause} on {found.effect}: {estimate}, "
    head += f"{100 * found.level:g}% confidence set {set_text(found)}"
    lines = [head + ("" if found.method == "resampled" else f" ({found.method})"), *map(_filled, paragraphs(found))]
    if len(found.parts) > 1 or (found.parts and found.parts[0].note):
        lines.append("  Structures:")
        parts = telling_parts(found, _MOST_PRINTED)
        for part, words in zip(parts, part_texts(found, parts)):
            share = "" if math.isnan(part.share) else f"{part.share:4.0%} of searches: "
            lines.append(f"    {share}{interval_text(*part.interval)}, {words}")
        if len(found.parts) > len(parts):
            lines.append(f"    and {len(found.parts) - len(parts)} more, in .structures")
    return "\n".join(lines)


def paragraphs(found: EffectRecord) -> list[str]:
    texts = [_conclusion(found), *found.cautions, f"The effect is {found.quantity}.", f"Rows: {found.rows}"]
    if found.adjustment is not None:
        texts.append(f"The estimate adjusts for the main set: {names_text(found.adjustment, 12)}.")
    if found.overlap is not None:
        rows, effective = (" and ".join(f"{n:,.0f}" for n in own[::-1]) for own in found.overlap[2:])
        texts.append(
            f"The arms, in the order named above, have {rows} rows, which after weighting count as {effective}."
        )
    texts.append(f"Assumed: {found.assumptions}")
    if found.naive is not None:
        texts.append(f"The naive interval, which trusts the one best graph, is {interval_text(*found.naive)}.")
    return texts


def sensitivity_text(found: Sensitivity) -> str:
    text = (
        f"To explain the estimate away, a hidden confounder must account for {found.to_remove_estimate:.1%} of what "
        "the main set leaves of both the cause and the outcome. "
    )
    if found.to_reach_zero:
        text += f"With {found.to_reach_zero:.1%}, that set's interval would reach no effect."
    else:
        text += "That set's interval holds no effect already."
    for column, of_cause, of_outcome, estimate in found.measured.head(1).itertuples(index=False):
        text += (
            f" The strongest measured one, {column}, accounts for {of_cause:.1%} of the cause and {of_outcome:.1%} "
            "of the outcome. "
        )
        if of_cause >= 0.5:
            text += "With half of the cause or more, it sets no bound on what a hidden one could do."
        else:
            text += f"A hidden one as strong could move the estimate to {plain(estimate)}."
    return fill(text, 100)


def telling_parts(found: EffectRecord, most: int) -> list[Structure]:
    """The commonest structures, with the main one, and those that make the ends of the set."""
    parts, places = found.parts, range(len(found.parts))
    needed = [k for k in places if parts[k].is_zero or (parts[k].adjustment == found.adjustment is not None)]
    needed += [min(places, key=lambda k: parts[k].low), max(places, key=lambda k: parts[k].high)] if parts else []
    return [parts[k] for k in sorted(list(dict.fromkeys([*needed, *places]))[:most])]


def part_texts(found: EffectRecord, parts: Sequence[Structure]) -> list[str]:
    """Each set by its columns, or by how it differs from the main one, whichever is shorter."""
    texts, main = [], found.adjustment
    for part in parts:
        if part.adjustment is None:
            texts.append(part.note)
            continue
        words = f"adjusting for {names_text(part.adjustment)}"
        if main:
            added, dropped = (
                [j for j in a if j not in b] for a, b in ((part.adjustment, main), (main, part.adjustment))
            )
            if len(added) + len(dropped) < len(part.adjustment):
                changes = [
                    f"{word} {names_text(own, 3)}" for word, own in (("with", added), ("without", dropped)) if own
                ]
                words = ", ".join(["the main set", *changes])
        texts.append(f"{words} ({part.note})" if part.note else words)
    return texts


def names_text(names: Iterable[Hashable], most: int = 5) -> str:
    texts = list(map(str, names))
    return (", ".join(texts[:most]) or "nothing") + (f" and {len(texts) - most} more" if len(texts) > most else "")


def set_text(found: EffectRecord) -> str:
    pieces = [interval_text(found.null, found.null)] if found.has_lone_zero else []
    pieces += [interval_text(*interval) for interval in found.intervals[:_MOST_PRINTED]]
    if len(found.intervals) > _MOST_PRINTED:
        pieces.append("further intervals")
    return " or ".join(pieces) or "empty"


def interval_text(low: float, high: float) -> str:
    if low == high:
        return f"exactly {plain(low)}"
    return f"[{plain(low, high - low)}, {plain(high, high - low)}]"


def plain(value: float, spread: float = 0.0) -> str:
    """In plain digits, down to a hundredth or so of the `spread`, or else with three that count."""
    size = spread if 0 < spread < math.inf else abs(value)
    if not 1e-9 < size < 1e15 or not math.isfinite(value):
        return f"{value:.3g}"
    decimals = 2 - math.floor(math.log10(size))
    return f"{round(value, decimals) + 0.0:,.{max(decimals, 0)}f}"


def _conclusion(found: EffectRecord) -> str:
    none = "A ratio of 1" if found.null else "Zero"
    if found.empty:
        return "The set is empty: the data reject the assumptions. Use method='resampled'."
    if not found.intervals:
        return f"No plausible structure gives {found.cause} an effect on {found.effect}."
    if math.isinf(found.width):
        return f"{none} is plausible, and so is any other value: {_why_unbounded(found)}."
    if found.zero_plausible:
        return f"{none} is plausible, and so is every other value in the set. {found.advice}".strip()
    signs = {"positive" if low > found.null else "negative" for low, _ in found.intervals}
    return f"{none} is not plausible: the effect is {' or '.join(sorted(signs))}."


def _why_unbounded(found: EffectRecord) -> str:
    return next((part.note for part in found.parts if part.high == math.inf and part.note), "the data say too little")


def _filled(text: str) -> str:
    return fill(text, 100, initial_indent="  ", subsequent_indent="    ", break_on_hyphens=False)
