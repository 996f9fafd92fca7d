"""The inner loop of logistic and multinomial regression.

A search spends most of its time here. The rows go by in blocks that stay in the processor's cache,
and each loop over a block compiles to vector instructions.
"""

import numpy as np

from ci_plugins.numerics.compiled import Kernel

_BLOCK = 256
_LOG_2 = 0.6931471805599453


@Kernel.inner
def _exp(x: float) -> float:
    """e^x for x <= 0, to 1e-14. The C library's exp cannot be vectorised."""
    x = max(x, -700.0)
    power = np.floor(x / _LOG_2 + 0.5)
    r = x - power * _LOG_2
    series = 1 / 40320 + r * (1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800 + r * (1 / 479001600))))
    series = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * series)))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * series)))
    return series * np.int64((np.int64(power) + 1023) << 52).view(np.float64)


@Kernel.inner
def _log(x: float) -> float:
    """log x for x >= 1, to 1e-15, as a power of two and the series of 2 atanh."""
    power = (np.float64(x * 1.4142135623730951).view(np.int64) >> 52) - 1023
    mantissa = x * np.int64((1023 - power) << 52).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    q = s * s
    series = 1 / 9 + q * (1 / 11 + q * (1 / 13 + q * (1 / 15 + q * (1 / 17 + q * (1 / 19)))))
    return power * _LOG_2 + 2 * s * (1 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * series))))


@Kernel.inner
def _dot(a: np.ndarray, b: np.ndarray, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += a[i] * b[i]
    return total


@Kernel
def softmax_moments(
    flat_coefficients: np.ndarray,
    n_logits: int,
    dense: np.ndarray,
    places: np.ndarray,
    sparse: np.ndarray,
    classes: np.ndarray,
    weights: np.ndarray,
    flat_gradient: np.ndarray,
    information: np.ndarray,
) -> float:
    """Return the log-likelihood, and fill in the gradient and, unless it is empty, `information`.

    The coefficients are features by classes, with class 0 left out as the baseline.
    """
    width = len(flat_coefficients) // n_logits
    coefficients, gradient = flat_coefficients.reshape(width, n_logits), flat_gradient.reshape(width, n_logits)
    n_pairs = n_logits * (n_logits + 1) // 2 if len(information) else 0
    share = np.empty((n_logits + n_pairs + 4, _BLOCK + 8))  # rows a power of two apart would evict each other
    curvature = share[n_logits:]
    top, total, chosen, product = share[-1], share[-2], share[-3], share[-4]
    by_pair = np.empty(n_pairs)
    packed = np.zeros((width if n_pairs else 0, width, n_pairs))
    log_likelihood = 0.0
    for begin in range(0, len(classes), _BLOCK):
        size = min(_BLOCK, len(classes) - begin)
        observed, weight = classes[begin:], weights[begin:]
        for i in range(size):
            top[i] = chosen[i] = 0.0
        for k in range(n_logits):
            logit, slope = share[k], coefficients[0, k]
            for i in range(size):
                logit[i] = slope
            for a in range(1, len(dense)):
                feature, slope = dense[a, begin:], coefficients[places[a], k]
                for i in range(size):
                    logit[i] += slope * feature[i]
            for a in range(len(sparse)):
                codes = sparse[a, begin:]
                for i in range(size):
                    if codes[i] >= 0:
                        logit[i] += coefficients[codes[i], k]
            for i in range(size):
                top[i] = max(top[i], logit[i])
                chosen[i] += logit[i] * (observed[i] == k + 1)
        for i in range(size):
            total[i] = _exp(-top[i])
        for k in range(n_logits):
            logit = share[k]
            for i in range(size):
                logit[i] = _exp(logit[i] - top[i])
                total[i] += logit[i]
        for i in range(size):
            chosen[i] -= top[i] + _log(total[i])
            total[i] = 1.0 / total[i]
        log_likelihood += _dot(chosen, weight, size)

        for k in range(n_logits):
            own = share[k]
            for i in range(size):
                own[i] *= total[i]
                product[i] = weight[i] * ((observed[i] == k + 1) - own[i])
            for a in range(len(dense)):
                gradient[places[a], k] += _dot(product, dense[a, begin:], size)
            for a in range(len(sparse)):
                codes = sparse[a, begin:]
                for i in range(size):
                    if codes[i] >= 0:
                        gradient[codes[i], k] += product[i]
        if not n_pairs:
            continue

        for k in range(n_logits):
            for m in range(k + 1):
                own, other, out = share[k], share[m], curvature[k * (k + 1) // 2 + m]
                same = 1.0 if k == m else 0.0
                for i in range(size):
                    out[i] = weight[i] * own[i] * (same - other[i])
        for a in range(len(dense)):
            for b in range(a + 1):
                own, other = dense[a, begin:], dense[b, begin:]
                overlap = 0.0
                for i in range(size):
                    product[i] = own[i] * other[i]
                    overlap += abs(product[i])
                for pair in range(n_pairs if overlap else 0):  # a label's indicators never overlap
                    packed[places[a], places[b], pair] += _dot(product, curvature[pair], size)
        for i in range(size if len(sparse) else 0):
            for pair in range(n_pairs):
                by_pair[pair] = curvature[pair, i]
            for a in range(len(sparse)):
                code = sparse[a, begin + i]
                for b in range(len(dense) + a + 1 if code >= 0 else 0):
                    is_dense = b < len(dense)
                    place = places[b] if is_dense else sparse[b - len(dense), begin + i]
                    value = dense[b, begin + i] if is_dense else 1.0
                    if place >= 0 and value != 0.0:
                        for pair in range(n_pairs):
                            packed[code, place, pair] += value * by_pair[pair]

    for a in range(len(packed)):
        for b in range(width):
            for k in range(n_logits):
                for m in range(n_logits):
                    pair = max(k, m) * (max(k, m) + 1) // 2 + min(k, m)
                    both = packed[a, b, pair] + (packed[b, a, pair] if a != b else 0.0)
                    information[a * n_logits + k, b * n_logits + m] = both
    return log_likelihood
