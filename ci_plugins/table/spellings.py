"""Labels that are typed in several ways, such as male and Male."""

import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from unicodedata import normalize

import pandas as pd

from ci_plugins.errors import CIPluginsWarning, DataError, listing
from ci_plugins.table.kinds import MOST_INFERRED_LEVELS


def plain_text(value: object) -> str:
    """A whole number is the same label however it is stored."""
    return str(value).removesuffix(".0")


def plain_spelling(label: str) -> str:
    """Without letter case, extra spaces, a closing full stop and Unicode's variant forms."""
    return " ".join(normalize("NFKC", label).split()).rstrip(".").casefold()


def respellings(labels: Iterable[object]) -> dict[str, str]:
    """For each label that respells an earlier one, the first of them."""
    first: dict[str, str] = {}
    texts = (label for label in labels if isinstance(label, str))
    return {text: usual for text in texts if (usual := first.setdefault(plain_spelling(text), text)) != text}


def note_respellings(name: str, usual: dict[str, str]) -> None:
    warnings.warn(
        f"Column {name!r} has labels that differ only in case or typing. It is read with {listing(usual.values(), 3)} "
        f"for {listing(usual, 3)}. If they do differ, declare the column 'categorical'.",
        CIPluginsWarning,
        stacklevel=6,
    )


def spell_alike(name: str, frames: Sequence[pd.DataFrame]) -> None:
    """Give each label of a column its commonest spelling, in all the frames. In an identifier, case may count."""
    counts: Counter[object] = Counter()
    for cells in (frame[name] for frame in frames if frame[name].dtype in ("str", "string", "category")):
        if len(found := cells.value_counts()) > 3 * MOST_INFERRED_LEVELS:
            return
        counts.update(found[found > 0].to_dict())
    usual = respellings(sorted(counts, key=lambda label: (-counts[label], str(label))))
    if not usual or (n_levels := len(counts) - len(usual)) > MOST_INFERRED_LEVELS:
        return
    if n_levels == 1:  # as with the genotypes AA, Aa and aa
        raise DataError(
            f"Column {name!r} has only the labels {listing(counts)}, which differ only in case or typing. Spell them "
            "alike, or declare the column 'categorical' if they do differ."
        )
    note_respellings(name, usual)
    for frame in frames:
        if (cells := frame[name]).dtype == "category":
            levels = list(dict.fromkeys(usual.get(level, level) for level in cells.cat.categories))
            frame[name] = pd.Categorical(cells.astype(object).replace(usual), levels, ordered=cells.cat.ordered)
        else:
            frame[name] = cells.replace(usual)
