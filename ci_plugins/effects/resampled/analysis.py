"""Join what the plausible structures say of an effect."""

import math
from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from ci_plugins.effects.adjusted.adjustment import Adjustment
from ci_plugins.effects.adjusted.instrument import instrumented
from ci_plugins.effects.adjusted.study import Study
from ci_plugins.effects.estimand import Estimand
from ci_plugins.effects.intervals import merged
from ci_plugins.effects.record import EffectRecord, Structure
from ci_plugins.effects.resampled import statements
from ci_plugins.effects.resampled.structures import Structures
from ci_plugins.graphs.adjustment import UNIDENTIFIED, UNTESTED, ZERO, Sets
from ci_plugins.learner.options.base import Learner

_UNBOUNDED = {
    UNIDENTIFIED: "a hidden cause is possible that no adjustment removes",
    UNTESTED: "the cause and the effect could not be tested against each other",
}
_LEAST_COMPLETE = 0.4  # of the rows, for weights to stand for the rest
_N_IMPUTATIONS, _N_AFTER_A_SEARCH = 20, 5


def effect_under(
    structures: Structures, estimand: Estimand, learner: Learner, level: float, seed: int
) -> tuple[EffectRecord, Adjustment | None]:
    """The record, and the adjustment behind its estimate: the best structure's wide set."""
    names, shares, null = estimand.table.names, structures.shares(), estimand.null
    alpha = 1 - level
    adjustable = {j for given in shares if not isinstance(given, str) for j in given}
    study = Study(estimand, adjustable, learner, seed, _N_AFTER_A_SEARCH if structures.is_searched else _N_IMPUTATIONS)
    adjusted = cache(partial(Adjustment, study))

    def part(key: frozenset[int] | str) -> Structure:
        if key == ZERO:
            return Structure.zero(f"{names[estimand.effect]} comes before {names[estimand.cause]}", null)
        if isinstance(key, str):
            return Structure(None, math.nan, 0.0 if null else -math.inf, math.inf, note=_UNBOUNDED[key])
        return adjusted(key).structure(alpha)

    parts = {key: part(key)._replace(share=share) for key, share in shares.items()}
    spans = [own.interval for key, own in parts.items() if key in _UNBOUNDED]
    checks: list[Structure] = []
    for sets in dict.fromkeys(own for run in structures.runs for own in run if isinstance(own, Sets)):
        members = [parts[sets.narrow], parts[sets.wide]]
        if sets.witnesses and not np.isinf(spans).any():
            checks.append(instrumented(adjusted(sets.wide), sets.witnesses, alpha))
            members.append(checks[-1])
        spans.append((min(own.low for own in members), max(own.high for own in members)))
    best = next((own for own in structures.runs[0] if own != ZERO), ZERO)
    narrow, wide = best[:2] if isinstance(best, Sets) else (best, best)
    main = None if isinstance(wide, str) else adjusted(wide)
    others = list(_with_other_remedies(main, alpha)) if main else []
    spans += [(min(own.low, parts[wide].low), max(own.high, parts[wide].high)) for own in others]
    lows, highs = merged(*np.reshape(spans, (-1, 2)).T)
    listed = sorted(parts.values(), key=lambda own: (-np.nan_to_num(own.share), own.low, own.high, str(own.adjustment)))
    record = EffectRecord(
        names[estimand.cause],
        names[estimand.effect],
        "resampled",
        level,
        list(zip(lows.tolist(), highs.tolist())),
        ZERO in shares,
        parts[narrow].interval if structures.is_searched else None,
        listed + others + sorted(checks, key=lambda own: own.low - own.high)[:1],
        estimand.describe(),
        statements.assumptions(structures, study, adjustable),
        statements.advice(estimand, structures),
        estimate=parts[wide].estimate,
        n_used=statements.n_used(study),
        rows=statements.rows(study, adjustable),
        overlap=main.overlap if main else None,
        cautions=statements.cautions(study, main),
        adjustment=parts[wide].adjustment,
        null=null,
    )
    return record, main


def _with_other_remedies(main: Adjustment, alpha: float) -> Iterator[Structure]:
    """The main set again, with its missing cells treated in ways that rest on other assumptions.

    Imputation can wash out a curve or a product, which weights keep. A group may lack only the record.
    """
    study, given = main.study, main.given
    similar = partial(Study, study.estimand, given, study.learner, study.seed, study.n_imputations)
    variants = []
    if main.estimate is not None and (imputed := study.imputed_among(given)):
        weighted = similar(required=imputed)
        if weighted.is_seen.sum() >= _LEAST_COMPLETE * study.is_seen.sum():
            variants.append((weighted, "on the complete rows, weighted"))
    if main.estimate is not None and study.levelled_among(given):
        variants.append((similar(has_levels=False), "imputing what a whole group lacks"))
    for variant, note in variants:
        if (found := Adjustment(variant, given)).estimate is not None:
            yield found.structure(alpha)._replace(note=note)
