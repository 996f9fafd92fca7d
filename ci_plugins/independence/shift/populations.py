"""The source and the target side by side, and what one query needs from them."""

from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from ci_plugins.errors import DataError, listing
from ci_plugins.independence.shift.weights import Weights, check_weights, effective_size, find_weights
from ci_plugins.models.balance import balance
from ci_plugins.models.clustering import n_independent
from ci_plugins.models.curves import PAIRS_TIER, QUADRATIC_TIER, TOP_TIER, Curves, has_pairs, is_clear, quadratic_matrix
from ci_plugins.models.features import Features, response_rows
from ci_plugins.models.smoother import MOST_CELLS
from ci_plugins.numerics.extrapolation import Extrapolation
from ci_plugins.numerics.store import FitStore
from ci_plugins.table import Column, Positions, Sample, Table

_LEAST_ROWS = 10
_ROWS_PER_FEATURE = 4
_BYTES_PER_ROW = 24_000  # room for the tiers of curves that every query tries, at 500 features each


class Populations:
    """`both` holds the source's rows and then the target's. Only rows complete in the shared columns count."""

    def __init__(self, source: Table, target: Table, weights: Any, seed: int) -> None:
        self.shared = [j for j in source.content_order if len(target.columns[j].present)]
        for own, other in ((source.columns[j], target.columns[j]) for j in self.shared):
            counts = np.append(own.level_counts, np.zeros(len(other.levels) - len(own.levels))) if own.is_label else ()
            if unseen := [level for level, n, m in zip(other.levels, counts, other.level_counts) if m and not n]:
                raise DataError(
                    f"Column {own.name!r} has the level {listing(unseen)} only in the target, so no source row can "
                    "stand for it. Merge it with another level, drop those rows, or declare the column 'continuous'."
                )
        self.both = source.stacked(target)
        self.sample = Sample(self.both, self.shared)
        complete = self.sample.row_numbers
        self.source, self.target = np.split(complete, [np.searchsorted(complete, source.n_rows)])
        if min(len(self.source), len(self.target)) < _LEAST_ROWS:
            raise DataError(
                f"Only {len(self.source)} source rows and {len(self.target)} target rows are complete in the shared "
                f"columns, and each needs {_LEAST_ROWS}. Drop the emptiest columns from the target."
            )
        self.given_weights = check_weights(weights, source.n_rows)
        self.seed = seed
        self.store: FitStore = FitStore(min(max(_BYTES_PER_ROW * len(self.source), 128 << 20), 2 << 30))

    @cached_property
    def weights(self) -> Weights:
        return find_weights(self.given_weights, self.sample, self.shared, self.source, self.seed)

    def balance(self) -> pd.DataFrame:
        before = np.zeros((2, self.both.n_rows))
        for side, rows in enumerate((self.source, self.target)):
            before[side, rows] = Sample(self.both).weights_or_ones[rows]
        after = before.copy()
        after[0, self.source] = self.weights.values
        found = balance((self.both.columns[j] for j in sorted(self.shared)), before, after)
        found = found.rename(columns={"first": "source", "first_weighted": "weighted", "second": "target"})
        return found[["column", "level", "source", "weighted", "target", "gap_before", "gap_after"]]


class ShiftQuery:
    """One query's rows. Y is missing from the target. If X and Z are not, the query is `anchored` there."""

    def __init__(self, populations: Populations, x: int, y: int, z: Positions, in_source: Sample) -> None:
        self.populations, self.both = populations, populations.both
        self.x, self.y, self.z, self.gaps = x, y, z, in_source.gaps
        kept = slice(None) if in_source.rows is None else np.isin(populations.source, in_source.rows)
        self.source, self.target = populations.source[kept], populations.target
        weights = populations.weights.values[kept]
        self.weights = weights / weights.mean() if weights.any() else weights
        self.anchored = {x, *z} <= set(populations.shared)

    def sampled(self, rows: np.ndarray) -> np.ndarray | None:
        """The sampling weights of the source's rows or the target's, with mean 1."""
        weights = self.both.sampling.weights
        return None if weights is None else weights[rows] / weights[rows].mean()

    @property
    def standing(self) -> np.ndarray:
        """The rows that stand for the target: its own, or else the weighted source's."""
        return self.target if self.anchored else self.source

    @property
    def n_standing(self) -> float:
        return len(self.target) if self.anchored else effective_size(self.weights)

    def responses(self, j: int) -> tuple[np.ndarray, np.ndarray]:
        """A number, or a label's indicators, on the source's rows and, if it has the column, on the target's."""
        rows = np.append(self.source, self.target) if j in self.populations.shared else self.source
        values = response_rows(self._column(j, rows))
        return values[:, : len(self.source)], values[:, len(self.source) :]

    @cached_property
    def z_features(self) -> tuple[np.ndarray, np.ndarray]:
        """On the standing rows, and on the source's."""
        if not self.anchored:
            features, _ = self._quadratic(self.z, self.source, self.n_standing)
            return features, features
        features, _ = self._quadratic(self.z, np.append(self.source, self.target), self.n_standing)
        return features[:, len(self.source) :], features[:, : len(self.source)]

    @cached_property
    def on_z(self) -> Extrapolation:
        """Regressions on Z in the target population, fitted on the standing rows and carried to the source's."""
        if self.anchored:
            responses, weights = self.responses(self.x)[1], self.sampled(self.target)
        else:
            responses, weights = np.vstack([self.responses(self.x)[0], self.responses(self.y)[0]]), self.weights
        key = ("z", self.z, self.anchored, self.gaps)
        own, others = self.z_features
        quadratic = self.populations.store.get(key, lambda: Extrapolation(own, lambda: others, weights))
        return self._climbed(quadratic, key, self.z, self.z_features, responses)

    @property
    def y_on_shared(self) -> Extrapolation:
        """The same for all queries on Y, which need not try the tiers of curves again."""
        return self.populations.store.get(("y", self.y, self.gaps), lambda: self.on_shared(self.responses(self.y)[0]))

    def on_shared(self, responses: np.ndarray) -> Extrapolation:
        """Regression on all shared columns in the source: linear if that predicts best, and else with curves."""
        shared, n_source, key = self.populations.shared, len(self.source), ("shared", self.gaps)
        n_linear = 1 + len(Features.of([self.both.columns[j] for j in shared]).owner)

        def both_kinds() -> tuple[tuple[np.ndarray, ...], tuple[Extrapolation, ...]]:
            features = self._quadratic(shared, np.append(self.source, self.target), n_source)[0]
            own, others = np.split(features, [n_source], axis=1)
            weights, widths = self.sampled(self.source), sorted({n_linear, len(own)})
            kinds = tuple(Extrapolation(own[:width], others[:width].view, weights) for width in widths)
            return (own[:n_linear], others[:n_linear]), kinds

        linear, kinds = self.populations.store.get(key, both_kinds)
        if (curved := self._climbed(kinds[-1], key, shared, linear, responses)) is not kinds[-1]:
            return curved
        return min(kinds, key=lambda kind: np.sum(kind.projector.held_out_residuals(responses) ** 2))

    def _climbed(
        self,
        fit: Extrapolation,
        key: tuple[Any, ...],
        positions: Sequence[int],
        features: Sequence[np.ndarray],
        responses: np.ndarray,
    ) -> Extrapolation:
        """Go up the tiers of curves from a quadratic `fit`, while one of the next two clearly gains.

        It must predict left-out rows better too: with uneven noise, a curve can gain by chasing a few rows.
        """
        owner, weights = Features.of([self.both.columns[j] for j in positions]).owner, fit.projector.weights

        own, others = (part[: 1 + len(owner)] for part in features)

        def of_tier(tier: int, with_pairs: bool) -> Extrapolation | None:
            curves = Curves(own, owner, tier, with_pairs=with_pairs)
            has_room = curves.fits(min(own.shape[1], self._most_units(positions)))
            has_room &= curves.width * own.shape[1] <= MOST_CELLS
            return Extrapolation(curves(own), partial(curves, others), weights) if has_room else None

        def unexplained(candidate: Extrapolation) -> np.ndarray:
            return np.average(candidate.projector.residuals(responses) ** 2, axis=1, weights=weights) + 1e-300

        def loss(candidate: Extrapolation) -> float:
            return np.average(np.sum(candidate.projector.held_out_residuals(responses) ** 2, axis=0), weights=weights)

        n_fitted, reached = responses.shape[1] if weights is None else effective_size(weights), QUADRATIC_TIER
        is_paired = has_pairs(own)
        steps = [(tier, False) for tier in range(QUADRATIC_TIER + 1, TOP_TIER + 1)]
        steps += [(tier, True) for tier in range(PAIRS_TIER, TOP_TIER + 1) if is_paired]  # last: they cost power
        for step in steps if owner else ():
            if not reached <= (tier := step[0]) <= reached + 2:
                continue
            if not (higher := self.populations.store.get((*key, step), partial(of_tier, *step))):
                continue
            rank, explained = fit.projector.rank, 1 - unexplained(higher) / unexplained(fit)
            if (
                higher.projector.rank > rank
                and is_clear(explained, higher.projector.rank - rank, n_fitted - rank)
                and loss(higher) < loss(fit)
            ):
                fit, reached = higher, tier
        return fit

    def _quadratic(self, positions: Sequence[int], rows: np.ndarray, n_fitted: float) -> tuple[np.ndarray, int]:
        return quadratic_matrix(
            [self._column(j, rows) for j in positions],
            len(rows),
            int(min(n_fitted, self._most_units(positions)) / _ROWS_PER_FEATURE),
        )

    def _most_units(self, positions: Sequence[int]) -> float:
        if (clusters := self.both.sampling.clusters) is None:
            return np.inf
        return n_independent((self._column(j, self.source) for j in positions), self.both.n_rows, clusters[self.source])

    def _column(self, j: int, rows: np.ndarray) -> Column:
        """On rising `rows`. If it has no others, what it has worked out before still serves."""
        column = self.both.columns[j]
        return column if len(rows) == len(column) else column.take(rows)
