"""The chance of a flag: a logit on the learner's terms."""

import numpy as np

from ci_plugins.regression.model import Regression

_PRECISION = 0.1  # of standardised coefficients: enough to keep a separated fit finite
_LEAST_SPREAD = 0.5  # a feature that few rows have gets no wider a prior than a balanced flag does


def chances(design: np.ndarray, flags: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`design` starts with a row of 1. A row of weight 0 takes no part, but is predicted.

    Under ten rows of the rarer kind for each feature, a logit would separate them by chance, and is shrunk.
    """
    features = design - design.mean(axis=1, keepdims=True)
    features /= np.maximum(np.sqrt(np.einsum("ij,ij->i", features, features) / len(flags)), _LEAST_SPREAD)[:, None]
    features[0] = 1.0
    precision = np.full(len(design), max((len(design) - 1) / 4 - n_rarer(flags, weights) / 40, _PRECISION))
    precision[0] = 1e-6
    weights = weights * weights.sum() / (weights @ weights)  # they sum to the effective rows
    return Regression.ridge(features, flags, 2, precision, weights)(features)[1]


def n_rarer(flags: np.ndarray, weights: np.ndarray) -> int:
    return int(min(np.count_nonzero(flags * weights), np.count_nonzero((1 - flags) * weights)))
