"""The e-process: a product of bets, each fitted on earlier rows only."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ci_plugins.errors import OptionError, check_choice, check_whole
from ci_plugins.independence.anytime.fitted_bet import End, ResidualBet
from ci_plugins.independence.anytime.history import History
from ci_plugins.independence.anytime.known_bets import Bet, OutcomeBet, WaldBet
from ci_plugins.laws.rows import FiniteLaw, RowLaw
from ci_plugins.learner.options.base import Learner
from ci_plugins.table import Kind

_LEAST_BLOCK = 5
_CELLS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Recipe:
    """How to bet. `form` applies under a known law; a fitted one always bets on the residuals."""

    learner: Learner
    form: str
    n_resamples: int | None
    seed: int

    def __post_init__(self) -> None:
        check_choice("form", self.form, ("outcome", "wald", "both"))
        check_whole("seed", self.seed, 0)
        if self.n_resamples is not None:
            check_whole("n_resamples", self.n_resamples, 1)
        if self.form == "wald" and not self.learner.is_linear:
            raise OptionError("form='wald' takes only learner='linear'. Use form='outcome' or 'both'.")

    def bets(
        self, kinds: Sequence[Kind | None], law: RowLaw | None, unlabeled: Sequence[np.ndarray | None]
    ) -> list[Bet]:
        if law is None:
            return [ResidualBet([End([kinds[j], *kinds[2:]], self.learner, unlabeled[j]) for j in (0, 1)])]
        kinds = [Kind.CATEGORICAL if isinstance(law, FiniteLaw) else Kind.CONTINUOUS, *kinds[1:]]
        outcome, wald = OutcomeBet(kinds, self.learner, self.n_resamples, self.seed), WaldBet(kinds, law, self.seed)
        forms: dict[str, list[Bet]] = {"outcome": [outcome], "wald": [wald], "both": [outcome, wald]}
        return forms[self.form]


class EProcess:
    """The average of its bets' products, which is again an e-process.

    The bets are refitted at fixed row counts that grow by a tenth. So any split into batches gives
    the same path, and a row costs the same, on average, however late it comes.
    """

    def __init__(self, bets: list[Bet], n_resamples: int | None = None) -> None:
        self.bets = bets
        self.log_peak = 0.0
        self._path = History([Kind.CONTINUOUS])
        self._log_wealth = np.zeros((len(bets), 1))
        self._fitted, self._next_refit = 0, _LEAST_BLOCK
        self._rows_at_once = max(_CELLS_AT_ONCE // (n_resamples or 20), 1)

    @property
    def log_path(self) -> np.ndarray:
        return self._path.cells[0]

    def extend(self, cells: np.ndarray, law: RowLaw | None) -> np.ndarray:
        """Take the rows x, y, *z with X's law in each, and return log S after each."""
        first = at = self._path.n_rows
        end = first + cells.shape[1]
        factors = np.zeros((len(self.bets), cells.shape[1]))
        for bet in self.bets:
            bet.observe(cells, law)
        while at < end:
            if at == self._next_refit:
                for bet in self.bets:
                    bet.refit(at)
                self._fitted, self._next_refit = at, at + max(at // 10, _LEAST_BLOCK)
            stop = min(self._next_refit, end, at + self._rows_at_once)
            block = slice(at - first, stop - first)
            for bet, own in zip(self.bets if self._fitted else (), factors):
                own[block] = bet.log_factors(slice(at, stop), law and law.take(block))
            at = stop
        wealth = np.cumsum(np.hstack([self._log_wealth, factors]), axis=1)
        self._log_wealth = wealth[:, -1:].copy()
        path = np.logaddexp.reduce(wealth[:, 1:]) - math.log(len(self.bets))
        self._path.append(path[None])
        self.log_peak = float(path.max(initial=self.log_peak))
        return path

    def restore(self, log_path: np.ndarray) -> None:
        """Put a saved path in place of the one just replayed, so that evidence once reported never changes."""
        if len(log_path):
            self._log_wealth += log_path[-1] - self.log_path[-1]
            self.log_path[:] = log_path
            self.log_peak = float(log_path.max(initial=0.0))
