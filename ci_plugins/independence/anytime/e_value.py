"""EValueCI: the anytime-valid test, on a whole table."""

import math
from typing import Any

import numpy as np

from ci_plugins.independence.accelerator import Accelerator
from ci_plugins.independence.anytime.fitted_bet import ResidualBet, SharedEnd
from ci_plugins.independence.anytime.process import EProcess, Recipe
from ci_plugins.independence.base import register
from ci_plugins.independence.model_x import ModelXTest
from ci_plugins.independence.query import Query
from ci_plugins.independence.result import Bounds, CIResult
from ci_plugins.numerics.store import FitStore

_PAUSES = 128 * 2 ** np.arange(30)


@register
class EValueCI(ModelXTest):
    """Test X ⟂ Y | Z by betting against it row by row. After Grünwald, Henzi and Lardy.

    The p-value is 1 over the highest wealth S reached, and stays valid however often a growing table
    is retested. `log_e_value` in the result is log S after the last row.

    laws, unlabeled, learner, missing: as for ModelXCRT.
    shuffle: take the rows in a seeded random order, since a table sorted by X breaks the test. Pass
        False for rows in their order of arrival, to rerun a search as the table grows.
    form: under a known law, bet on the "outcome", in the "wald" form, or on "both".
    n_resamples: integrate over X by this many draws, even where there is an exact way.
    """

    method = "e_value"
    arithmetic_version = 5
    gives_e_values = True
    _why_no_sampling = "it bets on one independent row at a time. Use the default test."

    def __init__(
        self,
        data: Any,
        *,
        laws: Any = None,
        unlabeled: Any = None,
        learner: Any = None,
        shuffle: bool = True,
        form: str = "outcome",
        n_resamples: int | None = None,
        missing: str = "informative",
        **common: Any,
    ) -> None:
        super().__init__(data, laws, unlabeled, learner, n_resamples, missing, **common)
        self.shuffle = bool(shuffle)
        self._with_a_law = Recipe(self.learner_with_a_law, form, n_resamples, self.seed)
        self._ends: FitStore[SharedEnd] = FitStore(64 << 20)

    def _accelerator(self) -> Accelerator:
        return _EarlyStop(self)

    def _answer(self, query: Query) -> CIResult:
        return self.bet(query)

    def bet(self, query: Query, enough: float = math.inf) -> CIResult:
        """Once log S has passed `enough`, later rows could only lower p, and may be left out."""
        known = self.known.find(query.positions)
        positions = (known.x, known.y, *query.z) if known else query.positions
        cells = np.array([query.column(j).values for j in positions])
        # Under fitted laws, the queries with one set of conditions take the rows in one order, and so share fits.
        generator = query.generator() if known else query.sample.generator(self.seed, query.z)
        order = generator.permutation(query.n) if self.shuffle else np.arange(query.n)
        law = known.law if known else None
        if known:
            cells[0] = known.values
            bets = self._with_a_law.bets([self.table.columns[j].kind for j in positions], law, [])
        else:
            bets = [ResidualBet([self._end(j, query, order) for j in positions[:2]])]
        process = EProcess(bets, self.n_resamples)
        # The same pieces whatever `enough` is, so that an early stop sees the very same digits.
        for rows in np.split(order, _PAUSES[query.n > _PAUSES]):
            process.extend(cells[:, rows], law and law.take(rows))
            if process.log_peak > enough:
                break
        path = process.log_path
        how = (
            f"known law, exact; {self._with_a_law.form} form" if known else "fitted law, approximate; residual products"
        )
        return CIResult.of(process.log_peak, -process.log_peak, 0, len(path), f"anytime-valid, {how}", float(path[-1]))

    def _end(self, j: int, query: Query, order: np.ndarray) -> SharedEnd:
        def build() -> SharedEnd:
            columns = query.sample.columns((j, *query.z))
            cells = np.array([column.values[order] for column in columns])
            return SharedEnd([own.kind for own in columns], self.learner, self._unlabeled_cells(j, query), cells)

        return self._ends.get((j, query.z, query.sample.gaps), build)

    def _unlabeled_cells(self, j: int, query: Query) -> np.ndarray | None:
        rows = self.unlabeled_rows(j, query)
        return np.array([self.unlabeled.columns[k].values[rows] for k in (j, *query.z)]) if len(rows) else None


class _EarlyStop(Accelerator):
    def __init__(self, test: EValueCI) -> None:
        self.test = test
        self.ranks_linearly = not test.learner.needs_held_out_rows

    def settle(self, query: Query, log_alpha: float) -> CIResult | Bounds:
        result = self.test.bet(query, enough=-log_alpha)
        return result if result.n_used == query.n else Bounds(high=result.log_pvalue)
