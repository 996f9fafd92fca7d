"""All causal orders at once, by dynamic programming over subsets. A subset is a bit mask.

T(order) sums each column's residual variance given its predecessors.
"""

from functools import cached_property, lru_cache

import numpy as np

_LEAST_DRAWS, _MOST_DRAWS = 20_000, 1_000_000


def condition_on_first(matrices: np.ndarray) -> np.ndarray:
    """Covariances of the other variables given the first. The stack runs along the last axis."""
    return matrices[1:, 1:] - matrices[1:, :1] * (matrices[:1, 1:] / matrices[0, 0])


def subset_sizes(n_columns: int) -> np.ndarray:
    sizes = np.zeros(1, np.int8)
    for _ in range(n_columns):
        sizes = np.append(sizes, sizes + 1)
    return sizes


class Orders:
    """`before[j]` is the set that knowledge puts ahead of column j."""

    def __init__(self, cells: np.ndarray, before: list[int]) -> None:
        self.n_columns, self.n_rows = cells.shape
        self.covariance = np.cov(cells, bias=True)
        self.before = before
        self.sizes = subset_sizes(self.n_columns)
        self.determinants = np.ones(1)  # of every subset: a residual variance is a ratio of two
        matrices = self.covariance[:, :, None]
        for _ in range(self.n_columns):
            self.determinants = np.append(self.determinants, self.determinants * matrices[0, 0])
            matrices = np.concatenate([matrices[1:, 1:], condition_on_first(matrices)], axis=2)
        self.geometric_total = self.n_columns * self.determinants[-1] ** (1 / self.n_columns)

        layers = np.split(np.argsort(self.sizes, kind="stable"), np.cumsum(np.bincount(self.sizes))[:-1])[:-1]
        self.head = np.full(len(self.sizes), np.inf)  # the least cost of ordering a set, as the start
        self.rest = self.head.copy()  # and of ordering all other columns after it
        self.head[0] = self.rest[-1] = 0.0
        for layer in layers:
            for j in range(self.n_columns):
                sets = self.open_to(j, layer)
                self.head[sets | 1 << j] = np.minimum(
                    self.head[sets | 1 << j], self.head[sets] + self.variance(j, sets)
                )
        for layer in reversed(layers):
            for j in range(self.n_columns):
                sets = self.open_to(j, layer)
                self.rest[sets] = np.minimum(self.rest[sets], self.rest[sets | 1 << j] + self.variance(j, sets))

    def admits(self, j: int, sets: np.ndarray) -> np.ndarray:
        """May column j come right after each set?"""
        return sets & (1 << j | self.before[j]) == self.before[j]

    def open_to(self, j: int, sets: np.ndarray) -> np.ndarray:
        return sets[self.admits(j, sets)]

    def variance(self, j: int, sets: np.ndarray) -> np.ndarray:
        return self.determinants[sets | 1 << j] / self.determinants[sets]

    def least_totals(self, j: int) -> np.ndarray:
        """For each set, the least T among orders in which it is exactly column j's predecessors."""
        totals, sets = np.full(len(self.sizes), np.inf), self.open_to(j, np.arange(len(self.sizes)))
        totals[sets] = self.head[sets] + self.variance(j, sets) + self.rest[sets | 1 << j]
        return totals

    @cached_property
    def best_predecessors(self) -> dict[int, int]:
        """Each column's predecessors in the best order."""
        predecessors: dict[int, int] = {}
        placed = np.zeros(1, np.int64)
        for _ in range(self.n_columns):
            ready = [j for j in range(self.n_columns) if self.admits(j, placed)[0]]
            chosen = min(ready, key=lambda j: (self.variance(j, placed) + self.rest[placed | 1 << j])[0])
            predecessors[chosen], placed = int(placed[0]), placed | 1 << chosen
        return predecessors

    def pivot_bound(self, tail: float) -> float:
        """The T that the true order exceeds with this probability, under equal variances."""
        draws = _pivot_draws(self.n_rows, self.n_columns, int(np.clip(200 / tail, _LEAST_DRAWS, _MOST_DRAWS)))
        exceeding = int(tail * (len(draws) + 1))
        return self.geometric_total * draws[-exceeding] if exceeding else np.finfo(float).max

    def assumption_pvalue(self) -> float:
        draws = _pivot_draws(self.n_rows, self.n_columns, _LEAST_DRAWS)
        return float(1 + np.count_nonzero(draws >= self.head[-1] / self.geometric_total)) / (1 + len(draws))


@lru_cache(maxsize=8)
def _pivot_draws(n_rows: int, n_columns: int, n_draws: int) -> np.ndarray:
    """Under the true order, the residual sums of squares are independent chi-squared variables. So the
    ratio of their arithmetic to their geometric mean has a law that is free of every parameter.
    """
    generator = np.random.default_rng(0)
    squares = np.array([generator.chisquare(n_rows - 1 - j, n_draws) for j in range(n_columns)])
    return np.sort(squares.mean(axis=0) / np.exp(np.log(squares).mean(axis=0)))
