"""The bet under a fitted law: on the product of X's and Y's residuals, so that the guarantee is approximate.

A bet on Y's density would turn any error in X's fitted law into evidence. In the product, the two
fitting errors count only multiplied together.
"""

from collections.abc import Sequence

import numpy as np

from ci_plugins.independence.anytime.history import History, Response
from ci_plugins.models.features import indicators
from ci_plugins.models.learner import Learner, Predict
from ci_plugins.models.row_laws import RowLaw
from ci_plugins.models.shapes import Shape
from ci_plugins.models.smoother import Number, Smoother
from ci_plugins.models.spline import Spline
from ci_plugins.numerics.newton import solve_information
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


class _End:
    """One end of the pair, regressed on Z. Its history begins with any unlabeled rows."""

    def __init__(self, kinds: Sequence[Kind | None], learner: Learner, unlabeled: np.ndarray | None) -> None:
        self.history = History(kinds)
        self.learner = learner
        if unlabeled is not None:
            self.history.append(unlabeled)
        self.offset = self.history.n_rows
        self._predict: Predict | None = None

    def refit(self, n_rows: int) -> tuple[np.ndarray, np.ndarray] | None:
        """The residuals of the stream's first rows, and how large each kind gets. None if it is too early."""
        n_fitted = self.offset + n_rows
        self._encoding, features = self.history.encoding(range(1, len(self.history.kinds)), n_fitted, untangled=True)
        self._response, values = Response.of(self.history, 0, n_fitted)
        n_classes = len(self._response.levels)
        needed = _ROWS_PER_FEATURE * (len(features) + 1 - self._encoding.n_labels)
        if n_fitted < needed * (_FLEXIBLE if self.learner.needs_held_out_rows else 1) or n_classes == 1:
            return None
        precision = np.full(len(features), _LABEL_PRECISION if n_classes else 1e-6)

        def fit(rows: slice) -> Predict:
            owner = self._encoding.owner
            return self.learner.predictor(features[:, rows], owner, values[rows], n_classes, precision, self._predict)

        self._predict = fit(slice(None))
        predicted = self._predict(features)
        if self.learner.needs_held_out_rows:
            for parity in (0, 1):
                predicted[:, parity::2] = fit(slice(1 - parity, None, 2))(features[:, parity::2])
        residuals = self._left(values, predicted)[:, self.offset :]
        if n_classes:
            shares = predicted[1:].mean(axis=1)
            return residuals, np.maximum(shares, 1 - shares)
        return residuals, np.sqrt([residuals[0] @ residuals[0] / n_rows])

    def smoother(self, n_rows: int) -> Smoother:
        """On the stream's first rows."""
        cells, levels = self.history.cells[:, self.offset : self.offset + n_rows], self._encoding.features.levels
        labels = [
            Column(j, Kind.CATEGORICAL, np.unique(cells[j], return_inverse=True)[1], tuple(own))
            for j, own in zip(self._encoding.columns, levels)
            if own is not None
        ]
        numbers = self._encoding(cells)[1 : 1 + len(levels) - len(labels)]
        return Smoother(
            labels, [Number(values, Shape.of(values)) for values in numbers], n_rows, len(numbers) == 1, _ROWS_PER_CURVE
        )

    def residuals(self, rows: slice) -> np.ndarray:
        assert self._predict is not None
        cells = self.history.cells[:, self.offset + rows.start : self.offset + rows.stop]
        return self._left(self._response(cells[0]), self._predict(self._encoding(cells)))

    def _left(self, values: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        n_classes = len(self._response.levels)
        return (indicators(values, n_classes) - predicted)[1:] if n_classes else values - predicted


class ResidualBet:
    """log S gains u - u²/2, where u is the residual product times a stake learnt from earlier rows."""

    def __init__(self, kinds: Sequence[Kind | None], learner: Learner, unlabeled: Sequence[np.ndarray | None]) -> None:
        self.ends = [_End([kinds[j], *kinds[2:]], learner, unlabeled[j]) for j in (0, 1)]
        self._stake: np.ndarray | None = None
        self._toll, self._fitted_at = 0.0, 0
        self._checks_misfit = isinstance(learner, Spline) and len(kinds) > 2

    def observe(self, cells: np.ndarray, law: RowLaw | None) -> None:
        for j, end in enumerate(self.ends):
            end.history.append(np.delete(cells, 1 - j, axis=0))

    def refit(self, n_rows: int) -> None:
        if self._checks_misfit and self._fitted_at > _ROWS_FOR_A_CHECK and n_rows < _SLOW_GROWTH * self._fitted_at:
            return
        self._stake, self._fitted_at = None, n_rows
        if n_rows < _LEAST_ROWS or None in (fits := [end.refit(n_rows) for end in self.ends]):
            return
        (x, size_x), (y, size_y) = fits  # type: ignore[misc]
        moments, misfit = x @ y.T / n_rows, 0.0
        if self._checks_misfit and n_rows <= _ROWS_FOR_A_CHECK:
            # A curve too faint to be fitted yet can still win a bet, if both ends share it. What a
            # richer fit takes out of their products is therefore taken out of the coming ones too.
            smoother = self.ends[0].smoother(n_rows)
            left, leverage, _ = smoother.fit(np.vstack([x, y]), keeps_curves=True)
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
        x, y = (end.residuals(rows) for end in self.ends)
        gains = np.clip(np.einsum("in,in->n", x, self._stake @ y) - self._toll, -1e50, 1e50)
        return np.maximum(gains - gains * gains / 2, _LEAST_LOG_FACTOR)
