"""The bet under a fitted law: on the product of X's and Y's residuals, so that the guarantee is approximate.

A bet on Y's density would turn any error in X's fitted law into evidence. In the product, the two
fitting errors count only multiplied together.
"""

import sys
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ci_plugins.independence.anytime.history import Encoding, History, Response
from ci_plugins.models.features import indicators
from ci_plugins.models.learner import Learner, Predict
from ci_plugins.models.row_laws import RowLaw
from ci_plugins.models.shapes import Shape
from ci_plugins.models.smoother import Number, Smoother
from ci_plugins.models.spline import Spline
from ci_plugins.numerics.newton import solve_information
from ci_plugins.numerics.store import FitStore
from ci_plugins.table import Column, Kind

_LEAST_ROWS = 50
_ROWS_PER_FEATURE = 10
_FLEXIBLE = 4  # times as many rows for an estimator, which is biased until it has room to bend
_ROWS_PER_CURVE = 2
_CAUTION = 20  # rows of no evidence that the stake starts with
_MOST_STAKE = 0.5
_LEAST_LOG_FACTOR = -10.0  # one row far outside the fit must not wipe out the evidence; it adds e^-10 to that factor
_ROWS_FOR_A_CHECK = 3000  # past these, a curve too faint to be fitted is too faint to matter
_SLOW_GROWTH = 1.7  # of the rows, between later fits of splines, which are dear and then change little
_LABEL_PRECISION = 0.03  # only enough to keep a separated fit finite: shrinkage would bias both residuals alike


class EndFit(NamedTuple):
    """One end's regression on Z, from the stream's first rows."""

    encoding: Encoding
    response: Response
    predict: Predict
    residuals: np.ndarray  # of those rows
    sizes: np.ndarray  # how large each kind of residual gets


class End:
    """One end of the pair, then Z. Its history begins with any unlabeled rows."""

    def __init__(self, kinds: Sequence[Kind | None], learner: Learner, unlabeled: np.ndarray | None) -> None:
        self.history = History(kinds)
        self.learner = learner
        if unlabeled is not None:
            self.history.append(unlabeled)
        self.offset = self.history.n_rows

    def observe(self, cells: np.ndarray) -> None:
        self.history.append(cells)

    def fit(self, n_rows: int, previous: EndFit | None) -> EndFit | None:
        """None if it is too early."""
        n_fitted = self.offset + n_rows
        encoding, features = self.history.encoding(range(1, len(self.history.kinds)), n_fitted, untangled=True)
        response, values = Response.of(self.history, 0, n_fitted)
        n_classes = len(response.levels)
        needed = _ROWS_PER_FEATURE * (len(features) + 1 - encoding.n_labels)
        if n_fitted < needed * (_FLEXIBLE if self.learner.needs_held_out_rows else 1) or n_classes == 1:
            return None
        precision = np.full(len(features), _LABEL_PRECISION if n_classes else 1e-6)
        start = previous.predict if previous else None

        def fit(rows: slice) -> Predict:
            return self.learner.predictor(features[:, rows], encoding.owner, values[rows], n_classes, precision, start)

        start = predict = fit(slice(None))
        predicted = predict(features)
        if self.learner.needs_held_out_rows:
            for parity in (0, 1):
                predicted[:, parity::2] = fit(slice(1 - parity, None, 2))(features[:, parity::2])
        residuals = _left(values, n_classes, predicted)[:, self.offset :]
        shares = predicted[1:].mean(axis=1)
        sizes = np.maximum(shares, 1 - shares) if n_classes else np.sqrt([residuals[0] @ residuals[0] / n_rows])
        return EndFit(encoding, response, predict, residuals, sizes)

    def residuals(self, fit: EndFit, rows: slice) -> np.ndarray:
        cells = self.history.cells[:, self.offset + rows.start : self.offset + rows.stop]
        return _left(fit.response(cells[0]), len(fit.response.levels), fit.predict(fit.encoding(cells)))

    def smoother(self, encoding: Encoding, n_rows: int) -> Smoother:
        """On the stream's first rows."""
        cells, levels = self.history.cells[:, self.offset : self.offset + n_rows], encoding.features.levels
        labels = [
            Column(j, Kind.CATEGORICAL, np.unique(cells[j], return_inverse=True)[1], tuple(own))
            for j, own in zip(encoding.columns, levels)
            if own is not None
        ]
        numbers = encoding(cells)[1 : 1 + len(levels) - len(labels)]
        return Smoother(
            labels, [Number(values, Shape.of(values)) for values in numbers], n_rows, len(numbers) == 1, _ROWS_PER_CURVE
        )


class SharedEnd(End):
    """An end of a whole table, which keeps its fits for every query that has it."""

    def __init__(
        self, kinds: Sequence[Kind | None], learner: Learner, unlabeled: np.ndarray | None, cells: np.ndarray
    ) -> None:
        super().__init__(kinds, learner, unlabeled)
        self.history.append(cells)
        self._kept: FitStore = FitStore(sys.maxsize)
        n_residuals = max(len(self.history.levels(0, self.history.n_rows)) - 1, 1)
        self.nbytes = cells.nbytes + 8 * n_residuals * (
            4 * cells.shape[1] + 11 * min(cells.shape[1], _ROWS_FOR_A_CHECK)
        )

    def observe(self, cells: np.ndarray) -> None:
        """It has them all already."""

    def fit(self, n_rows: int, previous: EndFit | None) -> EndFit | None:
        return self._kept.get(n_rows, partial(super().fit, n_rows, previous))

    def residuals(self, fit: EndFit, rows: slice) -> np.ndarray:
        return self._kept.get((rows.start, rows.stop), partial(super().residuals, fit, rows))


def _left(values: np.ndarray, n_classes: int, predicted: np.ndarray) -> np.ndarray:
    return (indicators(values, n_classes) - predicted)[1:] if n_classes else values - predicted


class ResidualBet:
    """log S gains u - u²/2, where u is the residual product times a stake learnt from earlier rows."""

    def __init__(self, ends: Sequence[End]) -> None:
        self.ends = ends
        self._fits: list[Any] = [None, None]  # each end's latest
        self._stake: np.ndarray | None = None
        self._toll, self._fitted_at = 0.0, 0
        self._checks_misfit = isinstance(ends[0].learner, Spline) and len(ends[0].history.kinds) > 1

    def observe(self, cells: np.ndarray, law: RowLaw | None) -> None:
        for j, end in enumerate(self.ends):
            end.observe(np.delete(cells, 1 - j, axis=0))

    def refit(self, n_rows: int) -> None:
        if self._checks_misfit and self._fitted_at > _ROWS_FOR_A_CHECK and n_rows < _SLOW_GROWTH * self._fitted_at:
            return
        self._stake, self._fitted_at = None, n_rows
        if n_rows < _LEAST_ROWS:
            return
        fits = [end.fit(n_rows, previous) for end, previous in zip(self.ends, self._fits)]
        self._fits = [fit or previous for fit, previous in zip(fits, self._fits)]
        if not all(fits):
            return
        (x, size_x), (y, size_y) = ((fit.residuals, fit.sizes) for fit in self._fits)
        moments, misfit = x @ y.T / n_rows, 0.0
        if self._checks_misfit and n_rows <= _ROWS_FOR_A_CHECK:
            # A curve too faint to be fitted yet can still win a bet, if both ends share it. What a
            # richer fit takes out of their products is therefore taken out of the coming ones too.
            smoother = self.ends[0].smoother(self._fits[0].encoding, n_rows)
            left, leverage, *_ = smoother.fit(np.vstack([x, y]), keeps_curves=True)
            x, y = np.split(left / np.sqrt(1 - (leverage.sum() - smoother.n_linear - 1) / n_rows), [len(x)])
            misfit, moments = moments - x @ y.T / n_rows, x @ y.T / n_rows
        stake = solve_information(x @ x.T / n_rows, solve_information(y @ y.T / n_rows, moments.T).T)
        gains = np.einsum("in,in->n", x, stake @ y)
        if not (evidence := gains.sum()) > 1e-9:
            return
        # Stake less where the products vary more than the two residuals suggest, and where many
        # directions were searched for this one (James and Stein).
        stake *= min(evidence / (gains @ gains), 1.0) * max(1 - (stake.size - 1) / evidence, 0.0)
        stake *= n_rows / (n_rows + _CAUTION)
        self._stake = stake / max(np.abs(stake * size_x[:, None] * size_y).max() / _MOST_STAKE, 1.0)
        self._toll = max(float(np.sum(self._stake * misfit)), 0.0)

    def log_factors(self, rows: slice, law: RowLaw | None) -> np.ndarray:
        if self._stake is None:
            return np.zeros(rows.stop - rows.start)
        x, y = (end.residuals(fit, rows) for end, fit in zip(self.ends, self._fits))
        gains = np.clip(np.einsum("in,in->n", x, self._stake @ y) - self._toll, -1e50, 1e50)
        return np.maximum(gains - gains * gains / 2, _LEAST_LOG_FACTOR)
