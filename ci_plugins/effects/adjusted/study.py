"""The rows behind an effect. They are the same under every adjustment set, whatever cells are missing.

Rows that lack the cause or the outcome are stood for by weights. Other missing cells are imputed several times.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import product

import numpy as np

from ci_plugins.effects.estimand import Estimand
from ci_plugins.errors import listing
from ci_plugins.learner.inputs import Input
from ci_plugins.learner.options.base import Learner
from ci_plugins.missing.completeness import Completeness, Support, support
from ci_plugins.missing.imputation import imputed
from ci_plugins.numerics.store import FitStore
from ci_plugins.table import Column, Kind, Sample
from ci_plugins.table.inapplicable import inapplicable

_OF_A_FLAG = re.compile("censor|miss|lost|drop|respon|observ|complet|follow|attri|avail|seen|withdr")


class Study:
    """`adjustable` holds every column that some set may have. The others help with missing cells.

    The columns in `required` are not imputed: a row that lacks one counts as unseen. Without `has_levels`, a column
    that a whole group lacks is imputed there too.
    """

    def __init__(
        self,
        estimand: Estimand,
        adjustable: Collection[int],
        learner: Learner,
        seed: int,
        n_imputations: int,
        required: Collection[int] = (),
        has_levels: bool = True,
    ) -> None:
        self.estimand, self.learner, self.seed, self.n_imputations = estimand, learner, seed, n_imputations
        self.required, self.has_levels = required, has_levels
        self.ends, self.table = (estimand.cause, estimand.effect), estimand.table
        self.left_out: list[str] = []  # in words
        self.flags: dict[int, str] = {}  # columns that only say whether an end is missing, as "censored" does
        for j in self.ends:
            while absent := inapplicable(self.table, j, (*self.ends, *self.flags)):
                label = self.table.columns[absent.label]
                where = f"{absent.rows.sum():,} rows where {label.name} is {listing(absent.levels)}"
                words = f"the {where}, none of which has {self.table.names[j]}"
                if _is_flag(label, self.table.columns[j]):
                    self.flags[absent.label] = words
                else:
                    self.left_out.append(words)
                    self.table = self.table.take(np.flatnonzero(~absent.rows))
        columns, sample = self.table.columns, Sample(self.table)
        gaps = self.table.incomplete
        usable = (j for j in self.table.essence_order if j in adjustable or j not in gaps or gaps & set(self.ends))
        self.others = [j for j in usable if j not in (*self.ends, *self.flags) and not columns[j].is_constant]
        self.cause, effect = (columns[j] for j in self.ends)
        level = estimand.outcome_level
        outcome = (
            effect.numbers() if level is None else np.where(np.isnan(effect.values), np.nan, effect.values == level)
        )
        self.is_seen = ~np.isnan(outcome + self.cause.values * 0)
        self._has_ends = self.is_seen
        for j in required:
            self.is_seen = self.is_seen & ~np.isnan(self._parts[j][0].values)
        self.unit = float(np.abs(outcome[self.is_seen]).max(initial=0.0)) or 1.0
        self.origin = float(np.mean(outcome[self.is_seen] / self.unit)) if self.is_seen.any() else 0.0
        self.outcome = np.where(self.is_seen, outcome / self.unit - self.origin, 0.0)
        self.base_weights = sample.weights_or_ones
        self.clusters = sample.clusters
        self._completed: dict[int, dict[int, list[Column]]] = {}
        self._inputs: FitStore[Input] = FitStore(512 << 20)

    @cached_property
    def seen(self) -> Support:
        """Each row's chance of having both the cause and the outcome."""
        chances, weights, columns = np.ones(self.table.n_rows), self.base_weights, self.table.columns
        steps = sorted(self.table.incomplete.intersection(self.ends), key=lambda j: len(columns[j].missing_rows))
        for lacking in [[j] for j in steps] + ([list(self.required)] if self.required else []):
            flags = np.prod([~np.isnan(self._parts[j][0].values) for j in lacking], axis=0, dtype=float)
            inputs = self.inputs(self.columns({*self.others, *self.ends} - set(lacking), 0))
            if self.ends[0] not in lacking:  # in a trial, each arm may lose another kind of row
                pairs = product(inputs[0].lines[:2], [line for own in inputs[1:] for line in own.lines])
                inputs += [Input(arm.values * own.values, Kind.CONTINUOUS, self.clusters) for arm, own in pairs]
            chances = chances * Completeness(inputs, weights, self.clusters).chances(flags)
            weights = weights * flags
        return support(chances)

    @cached_property
    def weights(self) -> np.ndarray:
        """0 where the cause or the outcome is missing."""
        return self.base_weights * self.is_seen / self.seen.chances

    def imputed_among(self, given: Collection[int]) -> list[int]:
        return [j for j in self.others if j in given and j not in self.required and len(self._parts[j][0].missing_rows)]

    def levelled_among(self, given: Collection[int]) -> list[int]:
        """Those for which missing is a level of its own."""
        return [j for j in self.others if j in given and len(self._parts[j]) > 1]

    def columns(self, given: Collection[int], imputation: int) -> list[Column]:
        return [own for j in (*self.ends, *self.others) if j in given for own in self._complete(j, imputation)]

    def inputs(self, columns: Sequence[Column]) -> list[Input]:
        return [self._inputs.get(own, partial(Input.of, own, self.clusters)) for own in columns]

    @cached_property
    def uniforms(self) -> np.ndarray:
        return Sample(self.table).uniforms([self.seed])[0]

    @cached_property
    def _parts(self) -> dict[int, list[Column]]:
        """A column whose cells cannot exist in some rows gets its median there, and a flag for those rows."""
        parts = {j: [_within(self.table.columns[j], self._has_ends)] for j in (*self.ends, *self.others)}
        for j in self.table.incomplete.intersection(self.others) if self.has_levels else ():
            if absent := inapplicable(self.table, j, self.ends):
                [column] = parts[j]
                filler = 0.0 if column.is_label else np.median(column.present)
                flag = Column(f"{column.name} is missing", Kind.BINARY, 1.0 * absent.rows, (False, True), (False, True))
                parts[j] = [replace(column, values=np.where(absent.rows, filler, column.values)), flag]
        return parts

    def _complete(self, j: int, imputation: int) -> list[Column]:
        if not len(self._parts[j][0].missing_rows):
            return self._parts[j]
        if imputation not in self._completed:
            parts, seed = self._parts, self.seed * self.n_imputations + imputation
            filled = iter(imputed([own for k in parts for own in parts[k]], self.uniforms, seed, len(self.ends)))
            self._completed[imputation] = {k: [next(filled) for _ in parts[k]] for k in parts}
        return self._completed[imputation][j]


def _is_flag(label: Column, column: Column) -> bool:
    """Only its name can tell a flag of missing cells from a group, such as the men, that cannot have the column."""
    name = str(label.name).casefold()
    names_the_column = f"_{column.name}_".casefold() in f"_{name}_"  # as a whole word: "is_young" does not name "y"
    return len(label.levels) == 2 and (names_the_column or _OF_A_FLAG.search(name) is not None)


def _within(column: Column, is_seen: np.ndarray) -> Column:
    """No fit has read the unseen rows, so a number there is kept to the range of the others."""
    seen = column.values[is_seen & ~np.isnan(column.values)]
    if column.is_label or is_seen.all() or not len(seen):
        return column
    return replace(column, values=np.clip(column.values, seen.min(), seen.max()))
