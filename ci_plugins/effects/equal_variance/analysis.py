"""Check a table for the equal-variance methods, run one of them, and put its result into words."""

from functools import lru_cache

import numpy as np

from ci_plugins.effects.equal_variance.exact import STRUCTURE_SHARE, Pieces, exact_pair_sets, exact_sets, t_intervals
from ci_plugins.effects.equal_variance.likelihood_ratio import ratio_intervals, ratio_thresholds, split_threshold
from ci_plugins.effects.equal_variance.orders import Orders
from ci_plugins.effects.estimand import Estimand
from ci_plugins.effects.intervals import merged
from ci_plugins.effects.record import EffectRecord, Structure
from ci_plugins.errors import DataError, listing
from ci_plugins.graphs.knowledge import Knowledge
from ci_plugins.table import Sample, Table

MOST_COLUMNS = {"exact": 22, "exact_pair": 14, "lrt": 10, "lrt_heuristic": 10, "split_lrt": 10}
_GUARANTEES = {"lrt": "holds in large samples", "lrt_heuristic": "has no guarantee"}
_MOST_STRUCTURES = 20


class EqualVariance:
    """One table, prepared once for any number of pairs."""

    def __init__(self, table: Table, knowledge: Knowledge, method: str, level: float, seed: int) -> None:
        self.names, self.method, self.level, self.alpha = table.names, method, level, 1 - level
        table.sampling.refuse(
            f"method={method!r}", "its likelihood is that of independent rows. Use method='resampled'."
        )
        self.ignores_knowledge = bool(knowledge.forbidden.any())
        cells = _gaussian_cells(table, method)
        self.n_used = cells.shape[1]
        before = (knowledge.follows @ (1 << np.arange(len(table)))).tolist()
        self.orders = self.tested = Orders(cells, before)
        self.assumption_pvalue = self.orders.assumption_pvalue()
        if method == "split_lrt":
            halves = [
                cells[:, rows] for rows in np.array_split(np.random.default_rng(seed).permutation(cells.shape[1]), 2)
            ]
            for half in halves:
                _check_rank(half, table)
            self.tested = Orders(halves[0], before)
            self.thresholds = (threshold := split_threshold(halves[0], halves[1], before, self.alpha)), threshold
        else:
            self.thresholds = ratio_thresholds(self.orders, self.alpha, method == "lrt_heuristic")
        self._exact_sets = lru_cache(maxsize=1)(lambda cause: exact_sets(self.orders, cause, self.alpha))

    def effect(self, estimand: Estimand) -> EffectRecord:
        cause, effect = estimand.cause, estimand.effect
        pieces, names = self._pieces(cause, effect), (self.names[cause], self.names[effect])
        ends = pieces.centres - pieces.half_widths, pieces.centres + pieces.half_widths
        lows, highs = merged(*ends)
        best = t_intervals(self.orders, np.array([self.orders.best_predecessors[cause]]), cause, effect, self.alpha)
        centre, half_width = (float(figure.sum()) for figure in (best.centres, best.half_widths))
        parts = [Structure.zero(f"{names[1]} comes before {names[0]}")] if pieces.effect_first else []
        return EffectRecord(
            *names,
            self.method,
            self.level,
            list(zip(lows.tolist(), highs.tolist())),
            pieces.effect_first,
            (centre - half_width, centre + half_width),
            parts + self._outermost(pieces, *ends, np.append(lows, highs)),
            f"the change in {names[1]} for each unit of {names[0]}",
            self._assumptions(*map(str, names)),
            f"That is only because {names[1]} may come first. Knowing that it does not would settle it: "
            f"tiers={[[names[0]], [names[1]]]}.",
            self.assumption_pvalue,
            centre,
            self.n_used,
            f"{self.n_used:,} of {estimand.table.n_rows:,}, those with no missing cell. The effect is the same in all.",
        )

    def _pieces(self, cause: int, effect: int) -> Pieces:
        if not self.method.startswith("exact"):
            return ratio_intervals(self.tested, cause, effect, self.thresholds)
        sets = (
            self._exact_sets(cause)
            if self.method == "exact"
            else exact_pair_sets(self.orders, cause, effect, self.alpha)
        )
        return t_intervals(self.orders, sets, cause, effect, (1 - STRUCTURE_SHARE) * self.alpha)

    def _outermost(self, pieces: Pieces, lows: np.ndarray, highs: np.ndarray, ends: np.ndarray) -> list[Structure]:
        """There may be millions of structures, so list those that give the set its ends."""
        ends = np.sort(ends)[np.linspace(0, len(ends) - 1, min(len(ends), _MOST_STRUCTURES)).astype(int)]
        chosen = dict.fromkeys(int(((lows == end) | (highs == end)).argmax()) for end in ends)
        members = [tuple(name for j, name in enumerate(self.names) if pieces.sets[i] >> j & 1) for i in chosen]
        return [Structure(given, pieces.centres[i], lows[i], highs[i]) for given, i in zip(members, chosen)]

    def _assumptions(self, cause: str, effect: str) -> str:
        equal = f"for {cause} and {effect}" if self.method == "exact_pair" else "in all columns"
        words = (
            f"linear Gaussian relations, no hidden causes, and equal error variances {equal}, in their present "
            f"units. The level {_GUARANTEES.get(self.method, 'holds at any size')}; {self.orders.n_rows:,} complete "
            f"rows were used."
        )
        if self.ignores_knowledge:
            words += " Forbidden edges are not used by this method."
        if self.assumption_pvalue > self.alpha:
            return f"{words} The data are compatible with equal variances (p = {self.assumption_pvalue:.2g})."
        advice = (
            "The data can hardly check them for the pair alone"
            if self.method == "exact_pair"
            else "Do not trust this set"
        )
        return (
            f"{words} Equal variances in all columns are REJECTED by the data (p = {self.assumption_pvalue:.2g}). "
            f"{advice}: use method='resampled'."
        )


def _gaussian_cells(table: Table, method: str) -> np.ndarray:
    d = len(table)
    if d > MOST_COLUMNS[method]:
        raise DataError(
            f"The table has {d} columns, and the limit of method={method!r} is {MOST_COLUMNS[method]}. "
            "Select fewer, or use method='resampled'."
        )
    for column in table.columns:
        if column.is_label:
            raise DataError(
                f"Column {column.name!r} is {column.kind}, and method={method!r} needs Gaussian columns. "
                "Use method='resampled', or declare the column 'continuous' if it is a measurement."
            )
    cells = np.array([column.values for column in Sample(table, range(d)).columns(range(d))])
    needed = {"exact_pair": d + 2, "split_lrt": 2 * d + 2}.get(method, d + 1)
    if cells.shape[1] < needed:
        raise DataError(
            f"With {cells.shape[1]} complete rows the covariance is singular: method={method!r} needs {needed} "
            f"for {d} columns. Select fewer columns."
        )
    cells /= np.abs(cells).max() or 1.0  # one unit for all columns leaves the effects as they are
    cells -= cells.mean(axis=1, keepdims=True)
    _check_rank(cells, table)
    return cells / np.exp(np.log(cells.std(axis=1)).mean())


def _check_rank(cells: np.ndarray, table: Table) -> None:
    spreads = cells.std(axis=1)
    at_fault = (np.ptp(cells, axis=1) == 0) | (spreads <= 1e-12 * spreads.max())
    if not at_fault.any():
        values, vectors = np.linalg.eigh(np.corrcoef(cells))
        at_fault = (np.abs(vectors[:, 0]) > 1e-3) & (values[0] < 1e-11)
    if at_fault.any():
        raise DataError(
            f"The covariance is singular, because of {listing(table.names[j] for j in np.flatnonzero(at_fault))}. "
            "Drop a column that is constant, vanishingly small beside the others, or a sum of others."
        )
