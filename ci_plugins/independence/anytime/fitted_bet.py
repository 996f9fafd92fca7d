"""The bet under a fitted law: on the product of X's and Y's residuals, so that the guarantee is approximate.

A bet on Y's density would turn any error in X's fitted law into evidence. In the product, the two
fitting errors count only multiplied together.
"""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ci_plugins.independence.anytime.history import History, Response
from ci_plugins.independence.anytime.misfit import share_of_misfit
from ci_plugins.laws.rows import RowLaw
from ci_plugins.learner.options.base import Learner, Predict
from ci_plugins.learner.options.linear import Linear
from ci_plugins.learner.options.spline import Curves, Spline, curved_model
from ci_plugins.numerics.newton import solve_information
from ci_plugins.numerics.store import FitStore
from ci_plugins.regression.features import indicators
from ci_plugins.table import Kind

_LEAST_ROWS, _LEAST_FOR_CURVES = 50, 70
_ROWS_PER_FEATURE = 10
_FLEXIBLE = 4  # times as many rows for an estimator, which is biased until it has room to bend
_CAUTION = 20  # rows of no evidence that the stake starts with
_MOST_STAKE = 0.5
_LEAST_LOG_FACTOR = -10.0  # one row far outside the fit must not wipe out the evidence; it adds e^-10 to that factor
_GROWTH = 1.4  # of the rows, between fits of splines, which are dear
_LABEL_PRECISION = 0.03  # only enough to keep a separated fit finite: shrinkage would bias both residuals alike


class EndFit(NamedTuple):
    """One end's regression on Z, from the stream's first rows."""

    encoding: Callable[[np.ndarray], np.ndarray]
    response: Response
    predict: Predict
    residuals: np.ndarray  # of those rows
    sizes: np.ndarray  # how large each kind of residual gets


class End:
    """One end of the pair, then Z. Its history begins with any unlabeled rows."""

    def __init__(self, kinds: Sequence[Kind | None], learner: Learner, unlabeled: np.ndarray | None) -> None:
        self.history = History(kinds)
        self.is_curved = isinstance(learner, Spline) and len(kinds) > 1
        self.learner = Linear() if isinstance(learner, Spline) else learner  # the curves are chosen for both ends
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
        precision = _precision(features, n_classes)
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

    def curved(self, fit: EndFit, n_rows: int, curves: Curves) -> EndFit:
        """The linear `fit`, with the curves too."""
        cells, n_classes = self.history.cells[:, : self.offset + n_rows], len(fit.response.levels)
        features, values = fit.encoding(cells), fit.response(cells[0])
        rows = curves(cells[1:]) if self.offset else curves.rows
        predict = curved_model(features, rows, values, n_classes, _precision(features, n_classes))
        residuals = _left(values, n_classes, predict(np.vstack([features, *rows])))[:, self.offset :]
        sizes = fit.sizes if n_classes else np.sqrt([residuals[0] @ residuals[0] / n_rows])
        return EndFit(partial(_extended, fit.encoding, curves), fit.response, predict, residuals, sizes)

    def first_rows(self, n_rows: int) -> tuple[np.ndarray, list[bool]]:
        """Of the stream. Also which of the conditions are labels there."""
        are_labels = [bool(self.history.levels(j, self.offset + n_rows)) for j in range(1, len(self.history.kinds))]
        return self.history.cells[:, self.offset : self.offset + n_rows], are_labels

    def residuals(self, fit: EndFit, rows: slice) -> np.ndarray:
        cells = self.history.cells[:, self.offset + rows.start : self.offset + rows.stop]
        return _left(fit.response(cells[0]), len(fit.response.levels), fit.predict(fit.encoding(cells)))


class SharedEnd(End):
    """An end of a whole table, which keeps its fits for every query that has it."""

    def __init__(
        self, kinds: Sequence[Kind | None], learner: Learner, unlabeled: np.ndarray | None, cells: np.ndarray
    ) -> None:
        super().__init__(kinds, learner, unlabeled)
        self.history.append(cells)
        self._kept: FitStore = FitStore(sys.maxsize)
        n_residuals = max(len(self.history.levels(0, self.history.n_rows)) - 1, 1)
        self.nbytes = cells.nbytes + 8 * n_residuals * 12 * cells.shape[1]

    def observe(self, cells: np.ndarray) -> None:
        """It has them all already."""

    def fit(self, n_rows: int, previous: EndFit | None) -> EndFit | None:
        return self._kept.get(n_rows, partial(super().fit, n_rows, previous))

    def residuals(self, fit: EndFit, rows: slice) -> np.ndarray:
        compute = partial(super().residuals, fit, rows)
        return compute() if self.is_curved else self._kept.get((rows.start, rows.stop), compute)


def _precision(features: np.ndarray, n_classes: int) -> np.ndarray:
    return np.full(len(features), _LABEL_PRECISION if n_classes else 1e-6)


def _extended(encoding: Callable[[np.ndarray], np.ndarray], curves: Curves, cells: np.ndarray) -> np.ndarray:
    return np.vstack([encoding(cells), *curves(cells[1:])])


def _left(values: np.ndarray, n_classes: int, predicted: np.ndarray) -> np.ndarray:
    return (indicators(values, n_classes) - predicted)[1:] if n_classes else values - predicted


class ResidualBet:
    """log S gains u - u²/2, where u is the residual product times a stake learnt from earlier rows."""

    def __init__(self, ends: Sequence[End]) -> None:
        self.ends = ends
        self._linear: list[Any] = [None, None]  # each end's latest fit, before any curves
        self._fits = self._linear
        self._stake: np.ndarray | None = None
        self._allowance, self._fitted_at = 0.0, 0
        self._is_curved = ends[0].is_curved

    def observe(self, cells: np.ndarray, law: RowLaw | None) -> None:
        for j, end in enumerate(self.ends):
            end.observe(np.delete(cells, 1 - j, axis=0))

    def refit(self, n_rows: int) -> None:
        if self._is_curved and all(self._fits) and n_rows < _GROWTH * self._fitted_at:
            return
        self._stake, self._fitted_at = None, n_rows
        if n_rows < (_LEAST_FOR_CURVES if self._is_curved else _LEAST_ROWS):
            return
        fits = [end.fit(n_rows, previous) for end, previous in zip(self.ends, self._linear)]
        self._fits = self._linear = [fit or previous for fit, previous in zip(fits, self._linear)]
        if not all(fits):
            return
        n_terms, codes = self._add_curves(n_rows) if self._is_curved else (0.0, [])
        (x, size_x), (y, size_y) = ((fit.residuals, fit.sizes) for fit in self._fits)
        moments = x @ y.T / n_rows
        stake = solve_information(x @ x.T / n_rows, solve_information(y @ y.T / n_rows, moments.T).T)
        gains = np.einsum("in,in->n", x, stake @ y)
        if not (evidence := gains.sum()) > 1e-9:
            return
        # Stake less where the products vary more than the two residuals suggest, and where many
        # directions were searched for this one (James and Stein).
        stake *= min(evidence / (gains @ gains), 1.0) * max(1 - (stake.size - 1) / evidence, 0.0)
        share = share_of_misfit(x, stake @ y, n_terms, codes) if self._is_curved else 0.0
        if share >= 1:
            return
        stake *= (1 - share) * n_rows / (n_rows + _CAUTION)
        self._stake = stake / max(np.abs(stake * size_x[:, None] * size_y).max() / _MOST_STAKE, 1.0)
        self._allowance = share * float(np.sum(self._stake * moments))

    def _add_curves(self, n_rows: int) -> tuple[float, list[np.ndarray]]:
        """Gives the number of terms, and the conditions that are whole numbers but no labels."""
        ends, (cells, are_labels) = [], self.ends[0].first_rows(n_rows)
        for end, fit in zip(self.ends, self._fits):
            ends.append(fit.residuals if len(fit.response.levels) else fit.response(end.first_rows(n_rows)[0][0])[None])
        curves = Curves(cells[1:], are_labels, ends)
        if len(curves.rows):
            self._fits = [end.curved(fit, n_rows, curves) for end, fit in zip(self.ends, self._fits)]
        return curves.n_terms, [
            own for own, is_label in zip(cells[1:], are_labels) if not (is_label or (own % 1).any())
        ]

    def log_factors(self, rows: slice, law: RowLaw | None) -> np.ndarray:
        if self._stake is None:
            return np.zeros(rows.stop - rows.start)
        x, y = (end.residuals(fit, rows) for end, fit in zip(self.ends, self._fits))
        gains = np.clip(np.einsum("in,in->n", x, self._stake @ y) - self._allowance, -1e50, 1e50)
        return np.maximum(gains - gains * gains / 2, _LEAST_LOG_FACTOR)
