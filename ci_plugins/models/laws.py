"""Laws of X given other columns that the user knows, as from the design of a trial."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ci_plugins.errors import LawError, checks_keywords, listing
from ci_plugins.models.row_laws import FiniteLaw, RowLaw, ScipyLaw
from ci_plugins.table import Key

Resolve = Callable[[Key], Hashable]  # from a column as the user named it to the caller's own key
Cells = Mapping[Key, np.ndarray]


def as_keys(keys: Any) -> tuple[Key, ...]:
    """Several columns, a single one, or none."""
    if keys is None:
        return ()
    return tuple(keys) if isinstance(keys, Iterable) and not isinstance(keys, str) else (keys,)


class KnownLaw:
    """The law of `column` given the columns `given`.

    `distribution` maps a DataFrame of the `given` columns to a frozen scipy distribution with one
    parameter value for each row, or to a DataFrame of probabilities with one column for each level.
    `baseline` lists further columns that say nothing more of `column`, such as those measured before
    a randomised treatment. The law is used only where Z holds all of `given`, and nothing but those two.
    """

    @checks_keywords
    def __init__(
        self, column: Key, given: Any, distribution: Callable[[pd.DataFrame], Any], baseline: Any = ()
    ) -> None:
        self.column, self.given, self.baseline = column, as_keys(given), as_keys(baseline)
        self.distribution = distribution
        if not callable(self.distribution):
            raise LawError(
                f"The law of {self.column!r} needs a function of the given columns as its distribution, "
                "such as lambda z: scipy.stats.bernoulli(0.5)."
            )
        if self.column in self.given + self.baseline:
            raise LawError(f"The law of {self.column!r} lists that column among those it is given. Remove it.")

    @property
    def columns(self) -> tuple[Key, ...]:
        """The columns whose law this is."""
        return (self.column,)

    def inputs(self, x: Hashable, z: Collection[Hashable], resolve: Resolve) -> tuple[Key, ...] | None:
        """X's key and those that its law reads, if this is the true law of X given Z."""
        given, baseline = set(map(resolve, self.given)), set(map(resolve, self.baseline))
        return (self.column, *self.given) if resolve(self.column) == x and given <= set(z) <= given | baseline else None

    def on_rows(self, cells: Cells, strict: bool = True) -> tuple[RowLaw, np.ndarray]:
        """The law in each row, and X's values under it. `cells` holds the `inputs`, in order.

        Rows from another population may hold values that the law calls impossible, if not `strict`.
        """
        observed = cells[self.column]
        answer = self.distribution(pd.DataFrame({key: cells[key] for key in self.given}, index=range(len(observed))))
        law = (
            self._finite(answer, len(observed))
            if isinstance(answer, pd.DataFrame)
            else self._scipy(answer, len(observed))
        )
        return law, _values_under(law, self.column, observed, strict)

    def _finite(self, answer: pd.DataFrame, n_rows: int) -> FiniteLaw:
        if len(answer) != n_rows or not answer.columns.is_unique:
            raise LawError(
                f"The law of {self.column!r} has the wrong shape: {answer.shape} for {n_rows} rows. "
                "Give one row for each row, and one column for each level."
            )
        levels = sorted(answer.columns.tolist(), key=repr)
        probabilities = answer[levels].apply(pd.to_numeric, errors="coerce").to_numpy(float).T
        wrong = ~((probabilities >= 0).all(axis=0) & (np.abs(probabilities.sum(axis=0) - 1) < 1e-6))
        if wrong.any():
            raise LawError(
                f"The probabilities in the law of {self.column!r} must be at least 0 and sum to 1, "
                f"but one row has {probabilities[:, wrong.argmax()].tolist()}."
            )
        return FiniteLaw(tuple(levels), probabilities / probabilities.sum(axis=0))

    def _scipy(self, answer: Any, n_rows: int) -> RowLaw:
        family = getattr(answer, "dist", None)
        if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
            raise LawError(
                f"The law of {self.column!r} returned {type(answer).__name__}, which has the wrong shape. Return a "
                "frozen scipy distribution, such as scipy.stats.norm(mean, sd), or a DataFrame of probabilities."
            )
        defaults = {"loc": 0.0, "scale": 1.0} if isinstance(family, stats.rv_continuous) else {"loc": 0.0}
        names = [*(family.shapes or "").replace(",", " ").split(), *defaults]
        stated = defaults | dict(zip(names, answer.args)) | answer.kwds
        parameters = {name: np.asarray(stated[name]) for name in names}
        for name, values in parameters.items():
            if values.shape not in ((), (n_rows,)):
                raise LawError(
                    f"The law of {self.column!r} has the wrong shape: its parameter {name!r} has the shape "
                    f"{values.shape}, for {n_rows} rows. Give one value for each row, or one for all."
                )
        parameters = {name: np.full(n_rows, values) for name, values in parameters.items()}
        with np.errstate(invalid="ignore"):
            if np.isnan(family.support(**parameters)).any() or not np.isfinite(list(parameters.values())).all():
                raise LawError(
                    f"The law of {self.column!r} has invalid parameters for {family.name} in some rows, such as "
                    "probabilities outside 0 to 1, a scale that is not positive, or NaN."
                )
        if type(family) is type(stats.bernoulli) and not parameters["loc"].any():
            return FiniteLaw((0, 1), np.array([1.0 - parameters["p"], parameters["p"]]))
        return ScipyLaw(family, parameters)


class JointGaussian:
    """Columns that are jointly normal. It gives the law of any of them given any others of them."""

    @checks_keywords
    def __init__(self, columns: Iterable[Key], mean: Any, cov: Any) -> None:
        self.columns = as_keys(columns)
        self.mean, self.cov = np.asarray(mean, dtype=float), np.asarray(cov, dtype=float)
        size = len(self.columns)
        if self.mean.shape != (size,) or self.cov.shape != (size, size) or len(set(self.columns)) < size:
            raise LawError(
                f"JointGaussian has the wrong shape: {len(set(self.columns))} different columns, a mean of "
                f"shape {self.mean.shape} and a covariance of shape {self.cov.shape}."
            )
        with np.errstate(all="ignore"):
            correlation = self.cov / np.sqrt(np.outer(np.diag(self.cov), np.diag(self.cov)))
        is_symmetric = np.isfinite([*self.mean, *correlation.flat]).all() and np.allclose(correlation, correlation.T)
        if not is_symmetric or np.linalg.eigvalsh(correlation)[0] < 1e-12:
            raise LawError(
                f"The JointGaussian of {listing(self.columns)} needs a finite mean, and a symmetric, "
                "positive definite covariance."
            )

    def inputs(self, x: Hashable, z: Collection[Hashable], resolve: Resolve) -> tuple[Key, ...] | None:
        own = {resolve(key): key for key in self.columns}
        return tuple(own[key] for key in (x, *z)) if own.keys() >= {x, *z} else None

    def on_rows(self, cells: Cells, strict: bool = True) -> tuple[RowLaw, np.ndarray]:
        x, *z = map(self.columns.index, cells)
        observed, *given = (_numbers(key, values) for key, values in cells.items())
        slopes = np.linalg.solve(self.cov[np.ix_(z, z)], self.cov[z, x])
        mean = self.mean[x] + slopes @ (np.reshape(given, (len(z), len(observed))) - self.mean[z, None])
        return ScipyLaw.normal(mean, np.sqrt(self.cov[x, x] - slopes @ self.cov[z, x])), observed


Law = KnownLaw | JointGaussian


def _numbers(column: Key, cells: np.ndarray) -> np.ndarray:
    try:
        return np.asarray(cells, dtype=float)
    except (ValueError, TypeError):
        raise LawError(
            f"Column {column!r} holds labels such as {cells[0]!r}, which a law of numbers calls impossible. "
            "Let the law return a DataFrame of probabilities, with one column for each label."
        ) from None


def _values_under(law: RowLaw, column: Key, observed: np.ndarray, strict: bool) -> np.ndarray:
    if isinstance(law, FiniteLaw):
        codes, seen = pd.factorize(observed)
        position = {level: code for code, level in enumerate(law.levels)}
        values = np.array([position.get(level, -1) for level in seen], dtype=float)[codes]
        impossible, known = (values < 0) | np.isneginf(law.log_density(values)), f" (its levels: {listing(law.levels)})"
    else:
        values, known = _numbers(column, observed), ""
        impossible = ~(law.log_density(values) > -np.inf)
    if strict and impossible.any():
        raise LawError(
            f"Column {column!r} holds the value {observed[impossible].tolist()[0]!r}, which its law calls "
            f"impossible{known}, in {impossible.sum()} rows. Correct the law or the table."
        )
    return values
