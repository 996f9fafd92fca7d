"""The directions along which a round seeks steps and hats."""

from functools import cached_property

import numpy as np

from ci_plugins.learner.features import combination, standardised
from ci_plugins.learner.fit import Fit
from ci_plugins.learner.inputs import Axis
from ci_plugins.learner.span import Span
from ci_plugins.numerics.projector import trusted_whitening

_MOST_NUMBERS = 8
_N_RIDGES = 2


class Axes:
    """Each number, each response's linear fit and its fit so far, and the sums along which the responses curve most.

    A function of a sum bends along the linear fit, unless other lines blur that. One of a product bends along the fit.
    """

    def __init__(self, observed: np.ndarray) -> None:
        self.observed = observed

    def __call__(self, fit: Fit, left: np.ndarray, is_first: bool) -> list[Axis]:
        axes = [own.axis for own in fit.numbers]
        if len(fit.inputs) < 2 or not fit.mixes_inputs:
            return axes
        if is_first:
            self._start, linear = fit, fit.span.leading(fit.n_linear)
            self._left = linear.residuals(self.observed)
            self._linear = _along(linear, self.observed, self._left)
            return axes + self._linear
        return axes + self._linear + self._ridges + _along(fit.span, self.observed, left)

    @cached_property
    def _ridges(self) -> list[Axis]:
        """What a linear fit leaves of a function of a sum has moments with the numbers that are powers of its slopes.

        The second moments alone would give Li's principal Hessian directions, which miss a step near the middle.
        """
        lines = [own.line for own in self._start.numbers[:_MOST_NUMBERS]]
        if len(lines) < 2:
            return []
        rows = np.array([own.values for own in lines])
        whitening = trusted_whitening(rows @ rows.T / rows.shape[1], 1.0)
        rows, scores = np.clip(whitening @ rows, -3, 3), self._start.span.weighted(self._left)
        scores = scores / (np.linalg.norm(scores, axis=1, keepdims=True) + 1e-300)
        moments = [(rows * own) @ rows.T / 2**0.5 for own in scores]
        moments += [(rows * (own * row)) @ rows.T / 6**0.5 for own in scores for row in rows]
        slopes = np.linalg.eigh(np.sum(np.array(moments) @ moments, axis=0))[1].T[: -_N_RIDGES - 1 : -1] @ whitening
        return [Axis.of(combination(own * np.sign(own.sum()), lines)) for own in slopes]


def _along(span: Span, observed: np.ndarray, left: np.ndarray) -> list[Axis]:
    """A fit that is flat but for rounding is no axis: its last digits would tell of each row's own response."""
    return [
        Axis.of(standardised(span.fitted(own, fitted)))
        for own, fitted in zip(observed, observed - left)
        if np.ptp(fitted) > 1e-6 * np.ptp(own) > 0
    ]
