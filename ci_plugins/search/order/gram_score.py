"""The score of a column given its parents, from the Gram matrix: the deviance explained, less its price."""

import math

import numpy as np

from ci_plugins.numerics.compiled import Kernel
from ci_plugins.search.order.scoring import Prices, Terms

_EXACT = 1e-9  # a smaller share of the variance is rounding


@Kernel
def edge_price(dof: float, prices: Prices, scale: float) -> float:
    """Chance explains about 1 for each degree of freedom, so those of a large label cost little more than that."""
    coefficient = scale * prices.coefficient
    return scale * prices.edge + min(dof * coefficient, 3 * coefficient + dof * min(coefficient, 2.0))


@Kernel.inner
def gram_score(
    child: int, parents: np.ndarray, n_first: int, terms: Terms, prices: Prices, room: np.ndarray
) -> tuple[float, float, float]:
    """The deviance explained, its price, and the score of the first `n_first` parents alone.

    The deviance is -n log of Wilks' lambda, which for a number is its share of residual variance. Lambda
    is the product, over the parents' terms, of each one's residual variance with the child among the
    regressors, over that without. So two Cholesky factors grow side by side, in `room`. Every parent
    brings its plain terms, and then its curves if they pay for themselves.
    """
    gram, starts, n_plain, ceilings = terms
    first, n_own, rank = starts[child], n_plain[child], 0
    without, within, places = room[0], room[1], room[2, 0]
    deviance = price = of_first = 0.0
    for step in range(2 * len(parents)):
        is_curve, parent = step >= len(parents), parents[step % len(parents)]
        begin, end = starts[parent], starts[parent] + n_plain[parent]
        if is_curve:
            begin, end = end, starts[parent + 1]
        if begin == end:
            continue
        if rank + end - begin > len(places):
            return 0.0, np.inf, 0.0
        before, share = rank, 1.0
        for term in range(begin, end):
            pivot = pivot_within = 1.0
            for k in range(n_own):
                pivot_within -= gram[term, first + k] ** 2
            for j in range(rank):
                other = int(places[j])
                a = b = gram[term, other]
                for k in range(n_own):
                    b -= gram[term, first + k] * gram[other, first + k]
                for k in range(j):
                    a -= without[rank, k] * without[j, k]
                    b -= within[rank, k] * within[j, k]
                a, b = a * without[j, j], b * within[j, j]
                without[rank, j], within[rank, j] = a, b
                pivot, pivot_within = pivot - a * a, pivot_within - b * b
            if pivot > 100 * _EXACT:
                share *= min(max(pivot_within / pivot, _EXACT), 1.0)
                without[rank, rank] = pivot**-0.5
                within[rank, rank] = pivot_within**-0.5 if pivot_within > _EXACT else 0.0
                places[rank], rank = term, rank + 1
        gain = -prices.n_rows * math.log(max(share, 1e-300))
        gain = min(gain, min(ceilings[child], -prices.n_rows * n_own * math.log(_EXACT)) - deviance)
        n_curves = starts[parent + 1] - starts[parent] - n_plain[parent] + starts[child + 1] - first - n_own
        scale = prices.for_curves if n_curves else 1.0
        cost = edge_price(float((end - begin) * n_own), prices, scale) - (scale * prices.edge if is_curve else 0.0)
        if is_curve and gain <= cost:
            rank = before
        else:
            deviance, price = deviance + gain, price + cost
        if step < n_first:
            of_first = deviance - price
    return deviance, price, of_first
