"""The `learner` option: "linear", "spline", or the user's scikit-learn estimators."""

from typing import Any

from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor

from ci_plugins.errors import OptionError, check_choice
from ci_plugins.learner.options.base import Learner
from ci_plugins.learner.options.estimators import Estimators
from ci_plugins.learner.options.linear import Linear
from ci_plugins.learner.options.spline import Spline

_NAMED = {str(learner.name): learner for learner in (Linear(), Spline())}


def parse_learner(learner: Any, seed: int, has_known_law: bool) -> Learner:
    """A known law keeps the level under any learner. A fitted one needs a learner that can bend."""
    if learner is None:
        return Linear() if has_known_law else Spline()
    if isinstance(learner, Learner):
        return learner
    if isinstance(learner, str):
        check_choice("learner", learner, _NAMED)
        return _NAMED[learner]
    regressor, classifier = learner if isinstance(learner, tuple | list) and len(learner) == 2 else (learner, None)
    if not _predicts_numbers(regressor) or not (classifier is None or predicts_probabilities(classifier)):
        raise OptionError(
            "learner must be 'linear', 'spline', a scikit-learn regressor, or a (regressor, classifier) pair "
            f"whose classifier has predict_proba, not {learner!r}."
        )
    return Estimators(clone(regressor), None if classifier is None else clone(classifier), seed)


def predicts_probabilities(classifier: Any) -> bool:
    """A stack with the default last step shows its `predict_proba` only once it is fitted."""
    return hasattr(classifier, "predict_proba") or getattr(classifier, "final_estimator", False) is None


def _predicts_numbers(regressor: Any) -> bool:
    if not isinstance(regressor, BaseEstimator):
        return False
    return is_regressor(regressor) or (hasattr(regressor, "predict") and not is_classifier(regressor))
