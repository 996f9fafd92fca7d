"""Is the mean of some row scores zero, where whole clusters were drawn?

The clusters' sums are independent, and the jackknife over them gives the variance (MacKinnon, Nielsen and Webb, 2023).
With several scores, the total of their squares is set against its trace, which needs no inverse (Chen and Qin, 2010).
"""

import numpy as np

from ci_plugins.numerics.projector import unfitted_share
from ci_plugins.numerics.tails import f_log_tail


def jackknife_test(sums: np.ndarray, total: float, shares: np.ndarray, leverage: np.ndarray) -> tuple[float, float]:
    """The log p-value, and the total over its variance.

    `sums` is scores by clusters, `total` is that of the squares of the scores' whole sums, and `shares` are the
    clusters' parts in the information. Where those are uneven, there are fewer degrees of freedom than clusters, and
    fewer again by the `leverage` that the conditions have on them.
    """
    left = (sums - sums.sum(axis=1, keepdims=True) * shares) / unfitted_share(shares) / unfitted_share(leverage) ** 0.25
    lengths = np.einsum("ij,ij->j", left, left)
    trace, dof = float(lengths.sum()) + 1e-300, 1.0
    if len(sums) > 1:
        gram = left @ left.T if len(left) < left.shape[1] else left.T @ left
        with_itself = float(lengths @ lengths)
        dof = float(np.clip((trace**2 - with_itself) / max(np.sum(gram**2) - with_itself, 1e-300), 1, len(sums)))
    n_clusters = min(1 / float(shares @ shares), len(shares) - 1.0) * (1 - float(shares @ leverage))
    return f_log_tail(total / trace, dof, dof * max(n_clusters, 1.0)), total / trace
