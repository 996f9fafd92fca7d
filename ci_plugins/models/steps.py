"""Thresholds, as at an age of retirement, and the rules made of them, as for who qualifies for aid.

Curves and grids blur a jump, alike in every column that has it, and those columns then look dependent. So jumps are
found one by one, each perhaps within a level, a slope or one side of an earlier jump, as in MARS (Friedman, 1991).
"""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from ci_plugins.models.smoother import Smoother
from ci_plugins.numerics.compiled import Kernel

_MOST_STEPS, _UNITS_PER_STEP = 12, 25  # rows, or clusters
_MOST_RESPONSES = 3
_MOST_PARENTS = 12  # the conditions' own, before any step
_WINDOWS, _LEAST_REACH = 40, 20  # the smooth fit takes up little of a jump between windows as narrow as these
_PROMISING = 0.6  # of the bar
_MOST_SUMMED = 5
_TURNS = 0.08 * 0.6 ** np.arange(9)  # in radians, about
_N_CHECKED = 4  # of the likeliest steps, in each round
_LEAST_LEFT = 0.01  # of a step's sum of squares, in rows. Less is rounding
_LEAST_ROWS = 3  # on each side
# As squared z-scores, which allow for the search: over rows, and over the far fewer thresholds between clusters.
_CLEAR, _CLEAR_BETWEEN_CLUSTERS = 16.0, 8.0


def without_steps(smoother: Smoother, observed: np.ndarray, is_rich: bool) -> np.ndarray:
    """The responses less their clear jumps. Unless it `is_rich`, only those between clusters are looked for."""
    coarse = [] if smoother.clustering is None else smoother.clustering.numbers
    numbers = [*coarse, *(number.raw for number in smoother.numbers if is_rich)]
    if not numbers or len(observed) > _MOST_RESPONSES:
        return observed
    values, ones = np.array(numbers), np.ones((1, smoother.n_rows))
    parents = np.vstack([ones, *islice(_own_parents(smoother), _MOST_PARENTS)]) if is_rich else ones
    orders, left = np.argsort(values), smoother.fit(observed, refines=False, keeps_curves=True).residuals
    jumps = []
    for response, scores in zip(observed, left):
        indices = _jumping_index(smoother, response, scores) if is_rich else values[:0]
        along = np.vstack([values, indices]), np.vstack([orders, np.argsort(indices)])
        jumps.append(_jumps(smoother, *along, parents, scores, is_rich))
    return observed - np.array(jumps)


def _jumping_index(smoother: Smoother, response: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """A weighted sum of the numbers along which the response seems to jump, as one row, or else no row.

    It starts from the response's own linear fit, and turns in ever smaller steps towards the sharpest jump.
    """
    numbers = np.array([number.shape.smooth for number in smoother.numbers]).reshape(-1, len(scores))
    if not 2 <= len(numbers) <= _MOST_SUMMED:
        return numbers[:0]

    def sharpest(directions: np.ndarray) -> tuple[float, np.ndarray]:
        indices, ones = (directions @ numbers).round(9), np.ones((1, len(scores)))
        [statistics], _ = best_cuts(indices, np.argsort(indices), ones, scores, _LEAST_ROWS, _reach(len(scores)))
        best = statistics.round(6).argmax()
        return statistics[best], directions[best]

    slopes = np.linalg.lstsq(numbers @ numbers.T, numbers @ response, rcond=1e-9)[0]
    statistic, direction = sharpest(slopes[None] / (np.linalg.norm(slopes) + 1e-300))
    if statistic < _PROMISING * _bar(len(scores)):
        return numbers[:0]
    turns = np.vstack([np.zeros(len(numbers)), np.eye(len(numbers)), -np.eye(len(numbers))])
    for size in _TURNS:
        direction = sharpest(direction + size * turns)[1]
    return (direction @ numbers).round(9)[None]


def _bar(n_rows: int) -> float:
    """A jump that is too faint for the second would move the statistic by under half a standard error."""
    return max(_CLEAR, math.sqrt(n_rows) / 2)


def _reach(n_rows: int) -> int:
    return max(n_rows // _WINDOWS, _LEAST_REACH)


def _own_parents(smoother: Smoother) -> Iterator[np.ndarray]:
    yield from (number.shape.smooth for number in smoother.numbers)
    for label in sorted(smoother.labels, key=lambda label: len(label.levels)):
        yield from (label.codes == code for code in range(len(label.levels)))


def _jumps(
    smoother: Smoother, values: np.ndarray, orders: np.ndarray, parents: np.ndarray, left: np.ndarray, is_rich: bool
) -> np.ndarray:
    """The part of a response that steps explain, from what the smooth fit `left` of it."""
    bar = _bar(len(left)) if is_rich else _CLEAR_BETWEEN_CLUSTERS
    steps = basis = np.empty((0, len(left)))
    of_steps, scores = steps, left
    reach = _reach(len(left)) if smoother.numbers else len(left)
    n_units = smoother.clustering.n_clusters if smoother.clustering and not is_rich else len(left)
    for _ in range(min(n_units // _UNITS_PER_STEP, _MOST_STEPS)):
        statistics, cuts = best_cuts(values, orders, parents, scores, _LEAST_ROWS, reach)
        if statistics.max() < _PROMISING * bar:
            break
        best = np.argsort(-statistics.ravel().round(6), kind="stable")[:_N_CHECKED]
        within, along = np.unravel_index(best, statistics.shape)
        tried = parents[within] * (values[along] > cuts[within, along, None])
        squares = smoother.unfitted_squares(tried) - np.sum((tried @ basis.T) ** 2, axis=1)
        noise = np.mean(scores**2) * smoother.design_effect(scores) + 1e-12
        gains = (tried @ scores) ** 2 / np.where(squares > _LEAST_LEFT, squares, np.inf) / noise
        if gains[k := int(gains.round(6).argmax())] < bar:
            break
        of_step = smoother.fit(tried[k][None], refines=False, keeps_curves=True).residuals
        steps, of_steps = np.vstack([steps, tried[k]]), np.vstack([of_steps, of_step])
        basis = np.vstack([basis, (of_step - of_step @ basis.T @ basis) / np.sqrt(squares[k])])
        scores = scores - scores @ basis[-1] * basis[-1]
        parents = np.vstack([parents, tried[k], parents[within[k]] - tried[k]])
    return np.linalg.lstsq(of_steps @ of_steps.T, of_steps @ left, rcond=None)[0] @ steps


@Kernel
def best_cuts(
    values: np.ndarray, orders: np.ndarray, parents: np.ndarray, scores: np.ndarray, least_rows: int, reach: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each parent and each row of `values`, the threshold at which the scores' slope on the parent jumps most.

    Gives the squared z-scores and the thresholds. `orders` sorts the values. The rows within `reach` on the two sides
    are compared, with all that tie with them.
    """
    statistics, cuts = np.zeros((len(parents), len(values))), np.zeros((len(parents), len(values)))
    n_rows, noise = len(scores), 1e-300
    for score in scores:
        noise += score * score / n_rows
    ends, lows, highs = np.zeros(n_rows + 1, np.int64), np.zeros(n_rows + 1, np.int64), np.zeros(n_rows + 1, np.int64)
    totals, sizes = np.zeros(n_rows + 1), np.zeros(n_rows + 1)
    for k in range(len(values)):
        own, order, n_runs, low, high = values[k], orders[k], 0, 0, 0
        for i in range(1, n_rows + 1):  # where each run of equal values ends
            if i == n_rows or own[order[i - 1]] < own[order[i]]:
                n_runs += 1
                ends[n_runs] = i
        for run in range(1, n_runs):
            while ends[low + 1] <= ends[run] - reach:
                low += 1
            while high < n_runs and ends[high] < ends[run] + reach:
                high += 1
            lows[run], highs[run] = ends[low], ends[high]
        for p in range(len(parents)):
            total = size = best = 0.0
            for i in range(n_rows):
                height = parents[p, order[i]]
                total, size = total + height * scores[order[i]], size + height * height
                totals[i + 1], sizes[i + 1] = total, size
            for run in range(1, n_runs):
                at, low, high = ends[run], lows[run], highs[run]
                below, above = sizes[at] - sizes[low], sizes[high] - sizes[at]
                jump = (totals[high] - totals[at]) * below - (totals[at] - totals[low]) * above
                spread = below * above * (below + above)
                if jump * jump > best * spread and min(below, above) >= least_rows:
                    best, cuts[p, k] = jump * jump / spread * (1 + 1e-9), own[order[at - 1]]
            statistics[p, k] = best / noise
    return statistics, cuts
