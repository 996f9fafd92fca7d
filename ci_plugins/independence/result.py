"""The answer to one query."""

import math
from dataclasses import dataclass
from html import escape
from typing import NamedTuple

_UNANSWERED = {
    "determined": "no answer: the conditioning columns determine one of the pair",
    "too_few_rows": "no answer: too few complete rows for the model, or no variation in them",
    "too_few_clusters": "no answer: the query has more degrees of freedom than its clusters can bear",
    "too_many_levels": "no answer: the models have too many coefficients to fit",
    "not_converged": "no answer: a model's fit did not converge",
    "no_pvalue": "no answer: the test gave NaN",
    "poor_overlap": "no answer: much of the target population lies outside the source",
}


@dataclass(frozen=True)
class CIResult:
    """A p-value, and how it was got.

    `status` is "ok", "constant" (p = 1), or the reason why the p-value is NaN. `log_pvalue` stays
    finite where `pvalue` underflows to zero.
    """

    statistic: float
    pvalue: float
    log_pvalue: float
    dof: int
    n_used: int
    status: str
    calibration: str
    log_e_value: float | None = None
    effective_n: float | None = None

    @classmethod
    def of(
        cls,
        statistic: float,
        log_pvalue: float,
        dof: float,
        n_used: float,
        calibration: str,
        log_e_value: float | None = None,
        effective_n: float | None = None,
    ) -> CIResult:
        log_pvalue = min(float(log_pvalue), 0.0)
        figures = float(statistic), math.exp(log_pvalue), log_pvalue, int(dof), int(n_used)
        return cls(*figures, "ok", calibration, log_e_value, effective_n)

    @classmethod
    def unanswered(cls, status: str, n_used: float) -> CIResult:
        if status == "constant":
            return cls(0.0, 1.0, 0.0, 0, int(n_used), status, "a constant is independent of everything")
        return cls(math.nan, math.nan, math.nan, 0, int(n_used), status, _UNANSWERED[status])

    def __str__(self) -> str:
        if self.status != "ok":
            return f"p = {self.pvalue:g} on {self.n_used:,} rows ({self.status})\n{self.calibration}"
        figures = [f"statistic {self.statistic:.4g}"]
        if self.dof:
            figures.append(f"{self.dof} degree{'s' * (self.dof > 1)} of freedom")
        if self.log_e_value is not None:
            figures.append(f"e-value {format_log(self.log_e_value)}")
        if self.effective_n is not None:
            figures.append(f"effective n {self.effective_n:,.0f}")
        return f"p = {format_log(self.log_pvalue)} on {self.n_used:,} rows ({', '.join(figures)})\n{self.calibration}"

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"


class Bounds(NamedTuple):
    """What a shortcut has shown about a log p-value, without working it out."""

    low: float = -math.inf
    high: float = 0.0


def format_log(log_value: float) -> str:
    """Print a number from its log, even one that a float cannot hold."""
    if not 700 < abs(log_value) < math.inf:
        return f"{math.exp(log_value):.3g}"
    exponent, fraction = divmod(log_value / math.log(10), 1)
    return f"{10**fraction:.2f}e{exponent:+.0f}"
