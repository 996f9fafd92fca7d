"""One adjustment set's estimate, with what a reader would ask of it."""

import math
from collections.abc import Collection
from copy import copy
from dataclasses import replace

import numpy as np
import pandas as pd

from ci_plugins.effects.adjusted.estimators import Influence, influence
from ci_plugins.effects.adjusted.study import Study
from ci_plugins.effects.adjusted.uncertainty import MOST_THIN_SHARE, Estimate
from ci_plugins.effects.record import Overlap, Structure
from ci_plugins.regression.balance import balance


class Adjustment:
    def __init__(self, study: Study, given: Collection[int]) -> None:
        self.study, self.given, self.is_ratio = study, frozenset(given), study.estimand.scale == "ratio"
        self.estimate: Estimate | None = None
        estimates, self.overlap, is_share = [], None, study.estimand.outcome_level is not None
        for imputation in range(study.n_imputations if study.imputed_among(given) else 1):
            found = influence(study, given, imputation)
            if found is None or (estimate := Estimate.of(found, study.clusters, self.is_ratio, is_share)) is None:
                self.overlap = None
                return
            estimates.append(estimate)
            self.overlap = self.overlap or _overlap(found)
        self.estimate = Estimate.pooled(estimates)

    def structure(self, alpha: float) -> Structure:
        """A set under which the rows say nothing of the effect gives the whole line."""
        names = tuple(self.study.table.names[j] for j in sorted(self.given))
        if self.estimate is None:
            note = "too few rows or clusters vary in the cause, given the set" + (
                ", or an arm has no event for a ratio" if self.is_ratio else ""
            )
            return Structure(names, math.nan, self.in_units(-math.inf), math.inf, note=note)
        figures = np.array([self.in_units(value) for value in (self.estimate.value, *self.estimate.interval(alpha))])
        estimand = self.study.estimand
        if estimand.outcome_level is not None and estimand.contrast is not None and not self.is_ratio:
            figures = figures.clip(-1, 1)  # a difference of probabilities
        return Structure(names, *figures.tolist())

    def in_units(self, value: float) -> float:
        """From the estimator's scale to the user's."""
        if self.is_ratio:
            return math.exp(value) if value < 700 else math.inf
        study = self.study
        is_slope = study.estimand.contrast is None and math.isfinite(value)
        return value * study.unit / (study.cause.unit if is_slope else 1.0)

    def within(self, population: str) -> Overlap:
        """The overlap for another population."""
        study = copy(self.study)
        study.estimand = replace(study.estimand, population=population, scale="difference")
        found = influence(study, self.given, 0)
        overlap = None if found is None else _overlap(found)
        assert overlap is not None
        return overlap

    def balance(self) -> pd.DataFrame | None:
        """Of the first imputation. None for a numeric cause, and where there is no estimate."""
        study, found = self.study, influence(self.study, self.given, 0)
        if found is None or found.arm_weights is None:
            return None
        columns = sorted(study.columns(self.given, 0), key=lambda column: str(column.name))
        after = found.arm_weights[::-1]
        names = {"first": "treated", "second": "control"}
        names |= {f"{old}_weighted": f"{new}_weighted" for old, new in names.items()}
        return balance(columns, (after > 0) * study.base_weights, after).rename(columns=names)


def _overlap(found: Influence) -> Overlap | None:
    if found.arm_weights is None:
        return None
    rows, effective = np.sum(found.arm_weights > 0, axis=1), 1 / np.sum(found.arm_weights**2, axis=1)
    is_poor = found.thin_share > MOST_THIN_SHARE or bool(np.any((effective < 0.1 * rows) & (effective < 30)))
    return Overlap(is_poor, found.thin_share, tuple(rows.tolist()), tuple(effective.tolist()))
