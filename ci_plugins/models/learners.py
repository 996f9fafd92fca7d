"""The `learner` option: "linear", "spline", or the user's scikit-learn estimators."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, clone, is_classifier

from ci_plugins.errors import OptionError, check_choice
from ci_plugins.models.ridge import Ridge, indicators
from ci_plugins.models.splines import SplineFeatures

Predict = Ridge | Callable[[np.ndarray], np.ndarray]


class Estimators:
    """A regressor, and perhaps a classifier. Without one, the regressor fits each level's indicator."""

    def __init__(self, regressor: Any, classifier: Any, seed: int) -> None:
        self.regressor = _seeded(regressor, seed)
        self.classifier = None if classifier is None else _seeded(classifier, seed)

    def fit(self, features: np.ndarray, response: np.ndarray, n_classes: int) -> Predict:
        """Features and predictions are laid out as for `Ridge`."""
        inputs, targets = features[1:].T, indicators(response, n_classes) if n_classes else response[None]
        if not inputs.shape[1] or not np.ptp(response):
            return lambda new: targets.mean(axis=1, keepdims=True).repeat(new.shape[1], axis=1)
        if n_classes and self.classifier is not None:
            model = clone(self.classifier).fit(inputs, response.astype(int))
            return lambda new: np.eye(n_classes)[:, model.classes_] @ model.predict_proba(new[1:].T).T
        models = [clone(self.regressor).fit(inputs, target) for target in targets[1 if n_classes else 0 :]]

        def predict(new: np.ndarray) -> np.ndarray:
            means = np.array([np.ravel(model.predict(new[1:].T)) for model in models])
            return np.vstack([1 - means.sum(axis=0), means]) if n_classes else means

        return predict


Learner = str | Estimators


def parse_learner(learner: Any, seed: int) -> Learner:
    if isinstance(learner, Estimators):
        return learner
    if isinstance(learner, str):
        check_choice("learner", learner, ("linear", "spline"))
        return learner
    regressor, classifier = learner if isinstance(learner, tuple | list) and len(learner) == 2 else (learner, None)
    is_regressor = (
        isinstance(regressor, BaseEstimator) and hasattr(regressor, "predict") and not is_classifier(regressor)
    )
    if not is_regressor or not (classifier is None or hasattr(classifier, "predict_proba")):
        raise OptionError(
            "learner must be 'linear', 'spline', a scikit-learn regressor, or a (regressor, classifier) pair "
            f"whose classifier has predict_proba, not {learner!r}."
        )
    return Estimators(regressor, classifier, seed)


def fit_predictor(
    learner: Learner,
    features: np.ndarray,
    owner: Sequence[int],
    response: np.ndarray,
    n_classes: int,
    precision: np.ndarray,
    previous: Predict | None = None,
) -> Predict:
    """Fit any learner on standardised features. A linear fit starts from the `previous` one."""
    if isinstance(learner, Estimators):
        return learner.fit(features, response, n_classes)
    if learner == "linear":
        start = previous.coefficients if isinstance(previous, Ridge) and previous.n_classes == n_classes else None
        return Ridge.fit(features, response, n_classes, precision, start=start)
    expand = SplineFeatures(features, owner)
    expanded = expand(features)
    precision = np.append(precision, np.full(len(expanded) - len(features), max(precision.max(), 0.01)))
    model = Ridge.fit(expanded, response, n_classes, precision)
    return lambda new: model(expand(new))


def describe(value: Any) -> str | None:
    """Text that fixes a learner's behaviour, or None if it holds code that is not scikit-learn's."""
    if isinstance(value, Estimators):
        return describe([sklearn.__version__, value.regressor, value.classifier])
    if isinstance(value, BaseEstimator) and type(value).__module__.startswith("sklearn."):
        return describe([type(value).__module__, type(value).__name__, *value.get_params(deep=False).items()])
    if isinstance(value, list | tuple):
        parts = [describe(part) for part in value]
        return None if None in parts else repr(parts)
    return repr(value) if value is None or isinstance(value, str | int | float | np.number) else None


def _seeded(estimator: Any, seed: int) -> Any:
    unset = [name for name, value in estimator.get_params().items() if name.endswith("random_state") and value is None]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed % 2**32))


def folds(n_rows: int, generator: np.random.Generator, n_folds: int = 5) -> list[np.ndarray]:
    """For each fold, a mask of the rows that it holds out."""
    fold = generator.permutation(n_rows) % n_folds
    return [fold == number for number in range(min(n_folds, n_rows))]
