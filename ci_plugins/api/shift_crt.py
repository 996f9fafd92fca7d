"""ShiftCorrectedCRT: the shift test, with the diagnostics of its weights."""

from typing import Any

import numpy as np
import pandas as pd

from ci_plugins.independence.base import register
from ci_plugins.independence.shift.shift_test import ShiftTest
from ci_plugins.numerics.groups import effective_size
from ci_plugins.report.balance import plot_balance
from ci_plugins.report.canvas import Path


@register
class ShiftCorrectedCRT(ShiftTest):
    """Test X ⟂ Y | Z in the target population, with the columns that it lacks taken from the source.

    The shared columns may be distributed differently in the two. The law of the others given the
    shared ones must be the same. After Xu, Huang, Hong, Li and Liu (2024).

    target: a DataFrame matched by name, or an array as wide as the source, with NaN in what it lacks.
    weights: one number for each source row, a function of a DataFrame of the shared columns, or a
        scikit-learn classifier. By default they are estimated.
    procedure: "doubly_robust", "cspcr" or "cspcr_enhanced".
    laws: known laws in the target population.
    n_labels, ranks_per_label, score, surrogate: csPCR's L, K, score f(x, y, z) for each row, and the
        shared column that stands in for Y in the control variates.
    """

    @property
    def weights(self) -> np.ndarray:
        """One for each source row, with mean 1, and NaN where a shared column is missing."""
        weights = np.full(self.table.n_rows, np.nan)
        weights[self.populations.source] = self.populations.weights.values
        return weights

    @property
    def effective_n(self) -> float:
        return effective_size(self.populations.weights.values)

    def balance(self) -> pd.DataFrame:
        """The shared columns' means, and their standardised gaps to the target before and after weighting."""
        return self.populations.balance()

    def plot_balance(self, path: Path = None, *, ax: Any = None) -> Any:
        return plot_balance(self.balance(), "the source's mean less the target's", (self.effective_n,), path, ax)
