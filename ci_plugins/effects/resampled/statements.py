"""What a reader must be told of an effect: its rows, its assumptions, and what would help."""

from collections.abc import Collection

import numpy as np

from ci_plugins.effects.adjusted.adjustment import Adjustment
from ci_plugins.effects.adjusted.study import Study
from ci_plugins.effects.estimand import Estimand
from ci_plugins.effects.resampled.structures import Structures
from ci_plugins.errors import listing
from ci_plugins.graphs.adjustment import ZERO

_NOTABLE_SHARE = 0.05


def n_used(study: Study) -> int:
    return int(study.is_seen.sum())


def rows(study: Study, adjustable: Collection[int]) -> str:
    estimand, names = study.estimand, study.table.names
    cause, n_unseen = names[estimand.cause], int(np.sum(~study.is_seen))
    population = {
        "all": "all rows",
        "treated": f"the rows where {cause} is {listing(estimand.arms[1:])}",
        "overlap": "the rows that could well be in either arm, each weighted by how well",
    }[estimand.population]
    words = [f"{n_used(study):,} of {estimand.table.n_rows:,}. The effect is for {population}"]
    words[0] += "".join(f", except {part}" for part in study.left_out) + "."
    if n_unseen:
        lacking = " or ".join(str(names[j]) for j in study.ends if j in study.table.incomplete)
        words.append(f"The others are weighted to stand for the {n_unseen:,} that lack {lacking}.")
    words += [f"Those include {part}. If it cannot exist there, leave them out." for part in study.flags.values()][:1]
    if imputed := study.imputed_among(adjustable):
        listed = listing(sorted((names[j] for j in imputed), key=str), 4)
        words.append(f"Missing cells of {listed} are imputed {study.n_imputations} times.")
    if levelled := study.levelled_among(adjustable):
        listed = listing(sorted((names[j] for j in levelled), key=str), 4)
        words.append(
            f"Where a whole group lacks {listed}, missing is a level of its own, and the set allows for imputing it."
        )
    return " ".join(words)


def assumptions(structures: Structures, study: Study, adjustable: Collection[int]) -> str:
    words = [
        f"{structures.source}.",
        "Rows are independent." if study.clusters is None else "Clusters are independent.",
    ]
    if adjustable:
        models = {"spline": "splines and products", "linear": "linear terms"}.get(
            study.learner.name or "", "your learner"
        )
        words.append(f"The cause or the outcome is well modelled by {models}.")
    if not study.is_seen.all() or study.imputed_among(adjustable):
        words.append("Whether a cell is missing depends only on cells that are not.")
    return " ".join([*words, "The level is approximate."])


def advice(estimand: Estimand, structures: Structures) -> str:
    """It is shown only where the intervals exclude zero."""
    if not structures.is_searched or ZERO not in structures.shares():
        return ""
    cause, effect = (estimand.table.names[j] for j in (estimand.cause, estimand.effect))
    return (
        f"That is only because {effect} may come before {cause}. If you know that it does not, put {cause} in an "
        f"earlier tier, as in tiers={[[cause], [effect]]}."
    )


def cautions(study: Study, main: Adjustment | None) -> tuple[str, ...]:
    found = []
    if main is not None and main.overlap is not None and main.overlap.is_poor:
        words = "Overlap is poor: a few rows carry most of the weight"
        if main.overlap.unsupported >= _NOTABLE_SHARE:
            words = f"Overlap is poor: {main.overlap.unsupported:.0%} of the population are unlike every row of one arm"
        others = [name for name in ("treated", "overlap") if name != study.estimand.population]
        better = [f"population={name!r}" for name in others if not main.within(name).is_poor]
        remedy = f"The data can speak for {' or '.join(better)}." if better else "No other population has good overlap."
        found.append(f"{words}, so the set is wide and rests on the outcome's model. {remedy}")
    has_estimate = main is not None and main.estimate is not None
    if has_estimate and (share := np.average(study.seen.is_thin, weights=study.base_weights)) >= _NOTABLE_SHARE:
        found.append(
            f"{share:.0%} of the rows are of a kind that almost never has both the cause and the outcome, so a "
            "model must speak for them. Leave such rows out, or collect more of them."
        )
    return tuple(found)
