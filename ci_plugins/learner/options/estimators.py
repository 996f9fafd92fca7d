"""The user's scikit-learn estimators, as a learner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone

from ci_plugins.errors import OptionError
from ci_plugins.learner.options.base import Learner, Predict
from ci_plugins.regression.conditions import Conditions
from ci_plugins.regression.features import indicators
from ci_plugins.regression.fits import Fits

_LOG_LINKS = ("poisson", "gamma", "tweedie")
_LEAST_TARGET = 1e-3  # in standard deviations


@dataclass(frozen=True)
class Estimators(Learner):
    """A regressor, and perhaps a classifier. Without one, the regressor fits each level's indicator."""

    regressor: Any
    classifier: Any
    seed: int

    needs_held_out_rows = True

    def predictor(
        self,
        features: np.ndarray,
        owner: Sequence[int],
        response: np.ndarray,
        n_classes: int,
        precision: np.ndarray,
        previous: Predict | None = None,
    ) -> Predict:
        return self._predictor(features, response, n_classes)

    def cross_fitted(
        self,
        features: np.ndarray,
        response: np.ndarray,
        n_classes: int,
        folds: list[np.ndarray],
        weights: np.ndarray | None = None,
    ) -> np.ndarray:
        """Each row's prediction from the other folds. Not every estimator takes weights, so rows are drawn by them."""
        fitted, generator = np.empty((n_classes or 1, len(response))), np.random.default_rng(self.seed)
        weights = np.ones(len(response)) if weights is None else weights
        for held in folds:
            rows = np.flatnonzero(weights * ~held if weights[~held].any() else weights)
            if np.ptp(weights[rows]):
                rows = generator.choice(rows, len(rows), p=weights[rows] / weights[rows].sum())
            fitted[:, held] = self._predictor(features[:, rows], response[rows], n_classes)(features[:, held])
        return fitted

    def _fit(self, fits: Fits, j: int, given: Conditions, observed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sample, column = given.sample, given.sample.column(j)
        folds = sample.folds(sample.generator(self.seed, (j, *given.z)))
        features = given.design(sample.rows, sample.n).matrix if given.delicate else given.matrix()
        fitted = self.cross_fitted(features, column.encoded, len(column.levels), folds, sample.weights)
        return observed - fitted[-len(observed) :], np.zeros(sample.n)

    def _predictor(self, features: np.ndarray, response: np.ndarray, n_classes: int) -> Predict:
        inputs, targets = features[1:].T, indicators(response, n_classes) if n_classes else response[None]
        if not inputs.shape[1] or not np.ptp(response):
            return lambda new: targets.mean(axis=1, keepdims=True).repeat(new.shape[1], axis=1)
        if n_classes and self.classifier is not None:
            model = self._fitted_copy(self.classifier, inputs, response.astype(int))
            return lambda new: np.eye(n_classes)[:, model.classes_] @ model.predict_proba(new[1:].T).T
        means = [self._mean(inputs, target) for target in targets[1 if n_classes else 0 :]]

        def predict(new: np.ndarray) -> np.ndarray:
            predicted = np.array([mean(new[1:].T) for mean in means])
            return np.vstack([1 - predicted.sum(axis=0), predicted]) if n_classes else predicted

        return predict

    def _mean(self, inputs: np.ndarray, target: np.ndarray) -> Predict:
        """Our numbers are centred. A regressor with a log link gets them back above zero."""
        if not np.ptp(target):  # a level that these rows lack
            return lambda new: np.full(len(new), target[0])
        offset = _LEAST_TARGET - target.min() if _needs_positive_targets(self.regressor) else 0.0
        model = self._fitted_copy(self.regressor, inputs, target + offset)
        return lambda new: np.ravel(model.predict(new)) - offset

    def _fitted_copy(self, estimator: Any, inputs: np.ndarray, target: np.ndarray) -> Any:
        try:
            return _seeded(estimator, self.seed % 2**32).fit(inputs, target)
        except ValueError as error:
            raise OptionError(
                f"The learner {estimator!r} could not be fitted on {len(target)} rows: {error}"
            ) from error


def _needs_positive_targets(regressor: Any) -> bool:
    """It, or a part of it, is a Poisson, gamma or Tweedie model."""
    parts = [regressor, *regressor.get_params().values()]
    names = [part if isinstance(part, str) else type(part).__name__ for part in parts]
    return any(name.lower().removeprefix("count:").removeprefix("reg:").startswith(_LOG_LINKS) for name in names)


def _seeded(estimator: Any, seed: int) -> Any:
    """A copy in which all that draws random numbers has a seed, splitters that shuffle included."""
    estimator, seeded = clone(estimator), {}
    for name, value in estimator.get_params().items():
        if name.endswith("random_state") and value is None:
            seeded[name] = seed
        elif hasattr(value, "get_n_splits") and getattr(value, "random_state", seed) is None:
            value.random_state = seed  # the clone has a splitter of its own
    return estimator.set_params(**seeded)
