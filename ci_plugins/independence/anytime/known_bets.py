"""Bets under a known law of X given Z (Grünwald, Henzi and Lardy, arXiv 2209.12637).

Each factor has mean 1 under the null for any model, so a wrong one costs only power.
"""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from ci_plugins.independence.anytime.history import History, Response
from ci_plugins.laws.rows import FiniteLaw, RowLaw, ScipyLaw
from ci_plugins.learner.options.base import Learner, Predict
from ci_plugins.regression.model import Regression
from ci_plugins.table import Kind

DEFAULT_DRAWS = 32
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(20)
_MOST_RESIDUAL = 4.0  # standard deviations; one outlier in Y must not lose the whole stake
# Prior precisions. Effects that need many rows are small ones, so X's slope is held in most.
_INTERCEPT, _CONDITION, _EFFECT = 0.5, 1.0, 6.0
_WALD = 6.0
_GRID = np.linspace(-5, 5, 201)
_LIKELIHOOD = np.exp(-(_GRID**2) / 2)


class Bet(Protocol):
    """`cells` holds the rows x, y, *z. Rows are observed first, and scored later, block by block."""

    def observe(self, cells: np.ndarray, law: RowLaw | None) -> None: ...

    def refit(self, n_rows: int) -> None:
        """Fit on the first `n_rows` only."""

    def log_factors(self, rows: slice, law: RowLaw | None) -> np.ndarray: ...


def uniforms(seed: int, rows: slice, per_row: int) -> np.ndarray:
    """Draws by row number, so that they do not depend on how the stream was cut into batches."""
    generator = np.random.Generator(np.random.PCG64(seed).advance(rows.start * per_row))
    return generator.random((rows.stop - rows.start, per_row)).T


def worthwhile_effect(estimate: float, n_rows: int) -> float:
    """The posterior mean of an effect, in units of the noise, from an estimate with variance 1 / n.

    A normal prior stakes most on effects too small ever to be found. This one is log-normal around
    0.15 in size, with a wide tenth that lets the data win in the end.
    """
    effects = estimate + _GRID / math.sqrt(n_rows)
    sizes = np.maximum(np.abs(effects), 0.02)
    spread = np.log(sizes / 0.15) ** 2
    posterior = (
        _LIKELIHOOD * (0.9 * np.exp(-spread / (2 * 0.45**2)) / 0.45 + 0.1 * np.exp(-spread / (2 * 2**2)) / 2) / sizes
    )
    return float(posterior @ effects / posterior.sum()) if abs(estimate) < 1e6 else estimate


class OutcomeBet:
    """h(X, Y, Z) over its mean under X's law, where h is the fitted density of Y given X and Z."""

    def __init__(self, kinds: Sequence[Kind | None], learner: Learner, n_draws: int | None, seed: int) -> None:
        self.history = History(kinds)
        self.learner = learner
        self.n_draws = n_draws
        self.seed = seed
        self._predict: Predict | None = None

    def observe(self, cells: np.ndarray, law: RowLaw | None) -> None:
        cells = cells.copy()
        cells[0] -= self._centre(law)
        if self.history.kinds[1] is Kind.COUNT:  # a Poisson density would bet wildly on overdispersed counts
            cells[1] = np.log1p(cells[1])
        self.history.append(cells)

    def refit(self, n_rows: int) -> None:
        self._encoding, features = self.history.encoding([0, *range(2, len(self.history.kinds))], n_rows)
        self._response, y = Response.of(self.history, 1, n_rows)
        n_classes, owner = len(self._response.levels), self._encoding.owner
        precision = np.array([_INTERCEPT, *(_CONDITION if j else _EFFECT for j in owner)])
        if not n_classes:  # a logit's unit is about half the spread of its noise
            precision[1:] *= [0.25 if j else 3.0 for j in owner]
        self._predict = self.learner.predictor(features, owner, y, n_classes, precision, self._predict)
        if not n_classes:
            errors = y - self._predict(features)[0]
            self._variance = max((errors @ errors + 4 / n_rows) / max(n_rows - len(features), 1), 1e-12)
        if isinstance(self._predict, Regression) and self.history.kinds[0] is Kind.CONTINUOUS and n_classes in (0, 2):
            # The slope that the bet uses is the posterior mean under a prior that avoids zero.
            weight = float(np.prod(self._predict(features), axis=0).mean()) if n_classes else 1 / self._variance
            information = n_rows * weight * (1 if n_classes else self._variance)
            slope = self._predict.coefficients[1] * (1 + precision[1] / information)
            self._predict.coefficients[1] = worthwhile_effect(slope * math.sqrt(weight), n_rows) / math.sqrt(weight)

    def log_factors(self, rows: slice, law: RowLaw | None) -> np.ndarray:
        assert law is not None and self._predict is not None
        cells, is_label = self.history.cells[:, rows], len(self._response.levels) > 0
        y = self._response(cells[1])
        is_smooth = isinstance(law, ScipyLaw) and law.is_gaussian and self.learner.is_linear and not self.n_draws
        others, weights = self._alternatives(law, rows, is_smooth, is_label)
        tiled = cells[:, None].repeat(1 + len(others), axis=1)
        tiled[0, 1:] = others
        predicted = self._predict(self._encoding(tiled.reshape(len(cells), -1))).reshape(-1, *tiled.shape[1:])
        if is_label:  # a level that is new to the fit gets no bet
            density = np.maximum(predicted[y, :, np.arange(len(y))].T, 1e-9)
            return np.log(density[0] / np.add.reduce(weights * density)) * (y >= 0)
        means, variance = predicted[0], self._variance
        middle = means[1] if is_smooth else np.add.reduce(weights * means)
        spread = (
            variance + (means[2] - middle) ** 2
            if is_smooth
            else variance + np.add.reduce(weights * (means - middle) ** 2)
        )
        y = np.clip(y, middle - _MOST_RESIDUAL * np.sqrt(spread), middle + _MOST_RESIDUAL * np.sqrt(spread))
        if is_smooth:
            return ((y - middle) ** 2 / spread - (y - means[0]) ** 2 / variance + np.log(spread / variance)) / 2
        with np.errstate(divide="ignore"):
            log_density = -((y - means) ** 2) / (2 * variance)
            return log_density[0] - np.logaddexp.reduce(np.log(weights) + log_density)

    def _alternatives(self, law: RowLaw, rows: slice, is_smooth: bool, is_label: bool) -> tuple[np.ndarray, np.ndarray]:
        """Other values of X, and the weights in the integral of the observed value and of those."""
        if isinstance(law, FiniteLaw) and not self.n_draws:
            return np.arange(len(law.levels))[:, None], np.vstack([0 * law.probabilities[:1], law.probabilities])
        if is_smooth and isinstance(law, ScipyLaw):  # quadrature, or two points that give the slope
            nodes = _NODES if is_label else np.array([0.0, 1.0])
            return nodes[:, None] * law.parameters["scale"], np.append(0, _NODE_WEIGHTS / _NODE_WEIGHTS.sum())[:, None]
        # The observed value joins the draws. Without it the ratio's mean would exceed 1.
        n_draws = self.n_draws or DEFAULT_DRAWS
        return law.quantile(uniforms(self.seed, rows, n_draws)) - self._centre(law), np.array([[1 / (n_draws + 1)]])

    def _centre(self, law: RowLaw | None) -> np.ndarray | float:
        """X less its known mean is unrelated to Z, which makes its slope quicker to learn."""
        return law.centre if isinstance(law, ScipyLaw) and self.learner.is_linear else 0.0


class WaldBet:
    """A fitted law of X given Y and Z, over the known one. It needs no integral.

    Levels get a multinomial model that starts from the known log odds. Numbers are turned into
    normal scores, and get a Gaussian one that starts from the standard normal.
    """

    def __init__(self, kinds: Sequence[Kind | None], law: RowLaw, seed: int) -> None:
        self.n_classes = len(law.levels) if isinstance(law, FiniteLaw) else 0
        self.n_inputs = len(kinds)
        number: list[Kind | None] = [Kind.CONTINUOUS]
        self.history = History([*number, *kinds[1:], *number * self.n_classes])
        self.seed = seed

    def observe(self, cells: np.ndarray, law: RowLaw | None) -> None:
        if isinstance(law, ScipyLaw):
            rows = slice(self.history.n_rows, self.history.n_rows + cells.shape[1])
            self.history.append(np.vstack([law.normal_scores(cells[0], uniforms(self.seed, rows, 1)[0]), cells[1:]]))
        elif law is not None:
            self.history.append(np.vstack([cells, np.log(np.maximum(law.probabilities, 1e-30))]))

    def refit(self, n_rows: int) -> None:
        self._encoding, features = self.history.encoding(range(1, self.n_inputs), n_rows)
        self._is_y = np.array([False, *(j == 1 for j in self._encoding.owner)])
        self._y_on_z = Regression.ridge(features[~self._is_y], features[self._is_y], 0, 1.0)
        cells = self.history.cells[:, :n_rows]
        features = self._features(features, cells)
        precision = np.full(len(features), 1e9)  # the known law fixes all but the slopes on Y's residuals
        precision[1 : 1 + self._is_y.sum()] = _WALD if self.n_classes else 4 * _WALD
        if self.n_classes:
            centre = np.eye(len(features))[:, 1 - self.n_classes :].ravel()
            self._model = Regression.ridge(features, cells[0], self.n_classes, precision, centre=centre)
        else:
            self._model = Regression.ridge(features, cells[0], 0, precision)
            means = self._model(features)[0]
            self._variance = max(1 - means @ means / n_rows, np.mean((cells[0] - means) ** 2) / 2, 1e-6)

    def log_factors(self, rows: slice, law: RowLaw | None) -> np.ndarray:
        cells = self.history.cells[:, rows]
        x, predicted = cells[0], self._model(self._features(self._encoding(cells), cells))
        if isinstance(law, FiniteLaw):
            return FiniteLaw(law.levels, np.maximum(predicted, 1e-30)).log_density(x) - law.log_density(x)
        means = np.clip(predicted[0], -_MOST_RESIDUAL, _MOST_RESIDUAL)
        return (x * x - (x - means) ** 2 / self._variance - math.log(self._variance)) / 2

    def _features(self, encoded: np.ndarray, cells: np.ndarray) -> np.ndarray:
        """The intercept, Y's residuals on Z, and any known log odds."""
        residuals = encoded[self._is_y] - self._y_on_z(encoded[~self._is_y])
        return np.vstack([encoded[0], residuals, cells[self.n_inputs + 1 :] - cells[self.n_inputs : self.n_inputs + 1]])
