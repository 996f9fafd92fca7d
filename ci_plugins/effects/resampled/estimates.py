"""The effect after adjusting for a set of columns, with its interval."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit

from ci_plugins.effects.result import Structure
from ci_plugins.errors import DataError, OptionError, listing, suggestion
from ci_plugins.models.design import Design
from ci_plugins.models.ridge import Ridge
from ci_plugins.models.smoother import Smoother, unfitted_share
from ci_plugins.table import Column, Table
from ci_plugins.table.column import are_numbers, level_numbers

_LEAST_PROPENSITY = 0.01
_MOST_UNMATCHED = 0.2

Estimate = tuple[float, float, float, float]  # with its standard error, degrees of freedom and possible bias


@dataclass(frozen=True)
class Estimand:
    """Which effect is meant. `contrast` and `outcome_level` are level codes, where the columns are labels."""

    table: Table
    cause: int
    effect: int
    contrast: tuple[int, int] | None
    outcome_level: int | None

    @classmethod
    def of(
        cls, table: Table, cause: int, effect: int, contrast: Any, outcome_level: Any, may_guess: bool = False
    ) -> Estimand:
        """With `may_guess`, a label of several levels is represented by its commonest ones."""
        x, y = table.columns[cause], table.columns[effect]
        for column in (x, y):
            if column.is_constant and not may_guess:
                raise DataError(f"Column {column.name!r} is constant, so the table says nothing of this effect.")
        if contrast is not None:
            if not isinstance(contrast, tuple | list) or len(contrast) != 2 or contrast[0] == contrast[1]:
                raise OptionError(f"contrast must be two different levels of {x.name!r}, not {contrast!r}.")
            contrast = tuple(_code(x, level, "contrast") for level in contrast)
        elif len(x.levels) > 1:
            _refuse_guess(x, may_guess, "contrast=(a, b) (command line: --contrast)")
            contrast = _in_order(x) if len(x.levels) == 2 else tuple(np.argsort(-x.level_counts, kind="stable")[:2])
        if outcome_level is not None:
            outcome_level = _code(y, outcome_level, "outcome_level")
        elif y.levels and not (y.kind == "ordinal" and are_numbers(y.levels)):
            _refuse_guess(y, may_guess, "outcome_level= (command line: --outcome-level)")
            outcome_level = _in_order(y)[-1] if len(y.levels) == 2 else int(y.level_counts.argmax())
        return cls(table, cause, effect, contrast, outcome_level)

    def describe(self) -> str:
        x, y = self.table.columns[self.cause], self.table.columns[self.effect]
        outcome = (
            f"the mean of {y.name}"
            if self.outcome_level is None
            else f"the probability that {y.name} is {y.levels[self.outcome_level]!r}"
        )
        if self.contrast is None:
            return f"the change in {outcome} for each unit of {x.name}; a weighted average slope, if that is not linear"
        first, second = (x.levels[code] for code in self.contrast)
        return f"the change in {outcome} when {x.name} is set to {second!r} instead of {first!r}"

    def adjusted(self, given: frozenset[int], alpha: float) -> Structure:
        """A set under which the rows say nothing of the effect gives the whole line."""
        rows = self.table.complete_rows([self.cause, self.effect, *given])
        x, y, *z = (
            self.table.columns[j].take(rows)
            for j in (self.cause, self.effect, *(j for j in self.table.content_order if j in given))
        )
        names, found = tuple(self.table.names[j] for j in sorted(given)), None
        if not x.is_constant and not self.table.recodings[list(given), self.cause].any():
            outcome = y.numbers() if self.outcome_level is None else 1.0 * (y.values == self.outcome_level)
            unit = float(np.abs(outcome).max()) or 1.0
            outcome = (outcome / unit - np.mean(outcome / unit))[None]
            found = _slope(x, outcome, z) if self.contrast is None else _difference(x, outcome, z, self.contrast)
        if found is None:
            return Structure(names, math.nan, -math.inf, math.inf, note="too few rows vary in the cause, given these")
        estimate, error, dof, bias = found
        half_width = float(stdtrit(dof, 1 - alpha / 2)) * error + bias
        return Structure(names, unit * estimate, unit * (estimate - half_width), unit * (estimate + half_width))


def _slope(x: Column, outcome: np.ndarray, z: list[Column]) -> Estimate | None:
    """The cause's coefficient, with the heteroscedasticity-robust error HC3."""
    design = Design.of(z, len(x)).matrix
    on_z = Smoother.of(design, design[:, :0])
    left, dof = on_z.residuals(x.encoded[None])[0], len(x) - len(on_z.fitted) - 1
    if dof < 1 or left @ left < 1e-9 * len(x):
        return None
    coefficients, unexplained = left / (left @ left), on_z.residuals(outcome)[0]
    slope = coefficients @ unexplained
    errors = (unexplained - slope * left) / unfitted_share(on_z.leverage + coefficients * left)
    per_unit = float(np.ptp(x.encoded) / 2 / np.ptp(x.numbers() / 2))
    return float(slope) * per_unit, float(np.linalg.norm(coefficients * errors)) * per_unit, dof, 0.0


def _difference(x: Column, outcome: np.ndarray, z: list[Column], contrast: tuple[int, int]) -> Estimate | None:
    """Augmented inverse-probability weighting, with a logistic propensity and a linear outcome in each arm."""
    design, n_rows = Design.of(z, len(x)).matrix, len(x)
    arms = [x.values == code for code in contrast]
    # Rows at a level of Z that an arm lacks have no match. Their effect could be anything in range.
    unmatched = np.zeros(n_rows, dtype=bool)
    for column in (column for column in z if column.is_label):
        for arm in arms:
            unmatched |= ~np.isin(column.codes, column.codes[arm])
    if unmatched.mean() > _MOST_UNMATCHED or not all(arm.any() for arm in arms):
        return None
    classes = np.where(arms[0], 0, np.where(arms[1], 1, 2))
    propensities = Ridge.fit(design, classes, classes.max() + 1, 0.01)(design)
    estimate, variances, dofs, gaps = 0.0, [], [], np.zeros(n_rows)
    for sign, arm, propensity in zip((-1, 1), arms, propensities):
        model, weights = Smoother.of(design[:, arm], design), 1 / np.maximum(propensity[arm], _LEAST_PROPENSITY)
        # The arm's mean is linear in its outcomes, so the error includes that of the outcome model.
        coefficients = model.coefficients_for(weights[None] / weights.sum(), np.full((1, n_rows), 1 / n_rows))[0]
        estimate += sign * float(coefficients @ outcome[0, arm])
        squares = model.held_out_residuals(outcome[:, arm])[0] ** 2
        variances.append(max(coefficients**2 @ squares, coefficients @ coefficients * outcome.var() / arm.sum()))
        dofs.append(min(arm.sum() - len(model.fitted), np.sum(coefficients**2) ** 2 / np.sum(coefficients**4)))
        gaps += sign * model.predictions(outcome[:, arm])[0]
    if min(dofs) < 1:
        return None
    variance = sum(variances) + gaps.var() / n_rows
    dof = variance**2 / sum(own**2 / dof for own, dof in zip(variances, dofs)) if variance > 0 else 1.0
    return estimate, math.sqrt(variance), dof, float(unmatched.mean() * np.ptp(outcome))


def _in_order(column: Column) -> tuple[int, ...]:
    return (0, 1) if column.kind == "ordinal" else tuple(np.argsort(level_numbers(column.levels)).tolist())


def _code(column: Column, level: Any, option: str) -> int:
    if not column.is_label:
        raise OptionError(f"{option} is for labels, and {column.name!r} is {column.kind}. Leave it out.")
    if level not in column.levels:
        raise OptionError(
            f"{option}: column {column.name!r} has no level {level!r}. {suggestion(level, column.levels)}"
        )
    return column.levels.index(level)


def _refuse_guess(column: Column, may_guess: bool, option: str) -> None:
    if len(column.levels) > 2 and not may_guess:
        raise OptionError(
            f"Column {column.name!r} has the levels {listing(sorted(column.levels, key=str))}. Choose with {option}, "
            "or declare it 'continuous' if it is a scale."
        )
