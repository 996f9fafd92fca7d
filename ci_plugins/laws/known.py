"""Laws of X given other columns that the user knows, as from the design of a trial."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from ci_plugins.errors import LawError, checks_keywords, listing
from ci_plugins.laws.rows import FiniteLaw, RandomVariableFamily, RowLaw, ScipyLaw
from ci_plugins.table import Key

Resolve = Callable[[Key], Hashable]  # from a column as the user named it to the caller's own key
Cells = Mapping[Key, np.ndarray]
type Labelled = pd.Series | pd.DataFrame


def as_keys(keys: Any) -> tuple[Key, ...]:
    """Several columns, a single one, or none."""
    if keys is None:
        return ()
    return tuple(keys) if isinstance(keys, Iterable) and not isinstance(keys, str) else (keys,)


class KnownLaw:
    """The law of `column` given the columns `given`.

    `distribution` maps a DataFrame of the `given` columns to a scipy distribution with one parameter
    value for each row, or to a DataFrame of probabilities with one column for each level. It may sort
    or group the rows, so long as it keeps their index.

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
        given = pd.DataFrame({key: cells[key] for key in self.given}, index=range(len(observed)))
        answer = self.distribution(given)
        stated = self._stated(answer, len(given))
        for name, values in stated.items():
            if isinstance(values, pd.Series | pd.DataFrame) and not values.index.equals(given.index):
                stated[name] = self._in_row_order(name, values, given)
        law = (
            self._finite(stated["probabilities"])
            if isinstance(answer, pd.DataFrame)
            else self._scipy(answer, stated, len(given))
        )
        return law, _values_under(law, self.column, observed, strict)

    def _stated(self, answer: Any, n_rows: int) -> dict[str, Any]:
        """The probabilities or the parameters in what `distribution` returned, as the user wrote them."""
        if isinstance(answer, pd.DataFrame):
            if len(answer) != n_rows or not answer.columns.is_unique:
                raise LawError(
                    f"The law of {self.column!r} has the wrong shape: {answer.shape} for {n_rows} rows. "
                    "Give one row for each row, and one column for each level."
                )
            levels = sorted(answer.columns.tolist(), key=repr)
            return {"probabilities": answer[levels].apply(pd.to_numeric, errors="coerce")}
        parameters = _scipy_parameters(answer)
        if parameters is None:
            raise LawError(
                f"The law of {self.column!r} returned {type(answer).__name__}, which has the wrong shape. Return a "
                "scipy distribution with its parameters, such as scipy.stats.norm(mean, sd), or a DataFrame of "
                "probabilities."
            )
        for name, values in parameters.items():
            if np.shape(values) not in ((), (n_rows,)):
                raise LawError(
                    f"The law of {self.column!r} has the wrong shape: its parameter {name!r} has the shape "
                    f"{np.shape(values)}, for {n_rows} rows. Give one value for each row, or one for all."
                )
            try:
                _as_numbers(values)
            except TypeError, ValueError:
                raise LawError(
                    f"The law of {self.column!r} has invalid parameters: {name!r} holds something other than "
                    "numbers. Map labels to numbers first."
                ) from None
        return parameters

    def _in_row_order(self, name: str, values: Labelled, given: pd.DataFrame) -> Labelled:
        """Match values to the rows of `given`, when their index is not its 0 to n - 1.

        The index alone cannot say how. After `z.sort_values(...)` it names the rows. After
        `table.loc[z["site"]]` it names sites, and position is right. In a frame that the function
        brought along, it may mean anything. So the function is asked again with every row moved down by
        one, and the right reading is that under which the values move with their rows.
        """
        moved = np.roll(np.arange(len(given)), 1)
        again = self._stated(self.distribution(given.iloc[moved].reset_index(drop=True)), len(given)).get(name)
        if isinstance(again, pd.Series | pd.DataFrame):
            if _names_the_rows(values.index) and _names_the_rows(again.index):
                by_index = values.sort_index()
                if _agree(by_index.iloc[moved], again.sort_index()):
                    return by_index
            if _agree(values.iloc[moved], again):
                return values
        raise LawError(
            f"The law of {self.column!r} gives its {name!r} the index {listing(values.index.tolist(), 3)}, which "
            "does not come from the DataFrame that the function received, so its rows cannot be matched to the "
            "table's. Compute it from that DataFrame, and list the columns that it needs in `given`. If it is in "
            "the table's order already, use .reset_index(drop=True)."
        )

    def _finite(self, answer: pd.DataFrame) -> FiniteLaw:
        probabilities = _as_numbers(answer).astype(float).T
        wrong = ~((probabilities >= 0).all(axis=0) & (np.abs(probabilities.sum(axis=0) - 1) < 1e-6))
        if wrong.any():
            raise LawError(
                f"The probabilities in the law of {self.column!r} must be at least 0 and sum to 1, "
                f"but one row has {probabilities[:, wrong.argmax()].tolist()}."
            )
        return FiniteLaw(tuple(answer.columns.tolist()), probabilities / probabilities.sum(axis=0))

    def _scipy(self, answer: Any, stated: dict[str, Any], n_rows: int) -> RowLaw:
        parameters = {name: np.full(n_rows, _as_numbers(values)) for name, values in stated.items()}
        if not _is_random_variable(answer):
            family = getattr(answer, "dist", answer)
        elif _is_normal_variable(answer):  # as the classic family it gets the closed forms
            family = stats.norm
            parameters = {
                "loc": parameters.get("mu", np.zeros(n_rows)),
                "scale": parameters.get("sigma", np.ones(n_rows)),
            }
        else:
            family = RandomVariableFamily(answer, {name: parameters[name] for name in stated if np.ndim(stated[name])})
            parameters = {"row": np.arange(n_rows)}
        # Other parameters may be infinite, as a bound is in truncnorm(0, inf).
        is_placed = all(np.isfinite(parameters[name]).all() for name in parameters.keys() & {"loc", "scale"})
        has_nan = any(np.isnan(values).any() for values in parameters.values())
        with np.errstate(invalid="ignore"):
            if has_nan or not is_placed or any(np.isnan(end).any() for end in family.support(**parameters)):
                raise LawError(
                    f"The law of {self.column!r} has invalid parameters for {family.name} in some rows, such as "
                    "probabilities outside 0 to 1, a scale that is not positive, or NaN."
                )
        if type(family) is type(stats.bernoulli) and not parameters["loc"].any():
            return FiniteLaw((0, 1), np.array([1.0 - parameters["p"], parameters["p"]]))
        return ScipyLaw(family, parameters)


class JointGaussian:
    """Columns that are jointly normal. It gives the law of any of them given any others of them.

    A `mean` or `cov` from pandas that is labelled with the columns is read by its labels.
    """

    @checks_keywords
    def __init__(self, columns: Iterable[Key], mean: Any, cov: Any) -> None:
        self.columns = as_keys(columns)
        if isinstance(mean, pd.Series):
            mean = mean.iloc[self._places(mean.index, "mean")]
        if isinstance(cov, pd.DataFrame):
            # pd.DataFrame(matrix, columns=names) labels one axis only, and means both.
            rows = cov.columns if _is_plain(cov.index) and len(cov) == cov.shape[1] else cov.index
            columns = rows if _is_plain(cov.columns) and len(cov) == cov.shape[1] else cov.columns
            cov = cov.iloc[self._places(rows, "covariance"), self._places(columns, "covariance")]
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

    def _places(self, labels: pd.Index, part: str) -> list[int]:
        """Where each column stands among the labels. Labels that name none of them are in the columns' order."""
        lacking = [column for column in self.columns if column not in labels]
        if not lacking and labels.is_unique:
            return [labels.get_loc(column) for column in self.columns]
        if len(lacking) == len(self.columns) or _is_plain(labels):
            return list(range(len(labels)))
        raise LawError(
            f"The {part} of the JointGaussian of {listing(self.columns)} is labelled {listing(labels.tolist())}. "
            "Label it with each of those columns once, or pass an array in their order."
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


def _scipy_parameters(answer: Any) -> dict[str, Any] | None:
    """A scipy distribution's parameters by name, or None for anything else."""
    if _is_random_variable(answer):
        # scipy has no public list of a variable's parameters, and its attributes have lost their pandas index.
        return dict(getattr(answer, "_original_parameters", {}))  # a Mixture has none of its own
    family = getattr(answer, "dist", answer)
    if not isinstance(family, stats.rv_continuous | stats.rv_discrete):
        return None
    defaults = {"loc": 0.0, "scale": 1.0} if isinstance(family, stats.rv_continuous) else {"loc": 0.0}
    names = [*(family.shapes or "").replace(",", " ").split(), *defaults]
    if family is answer:  # an rv_histogram is complete as it is, but a bare stats.norm is a slip
        is_complete = names == list(defaults) and family is not getattr(stats, str(family.name), None)
        return defaults if is_complete else None
    stated = defaults | dict(zip(names, answer.args)) | answer.kwds
    return {name: stated[name] for name in names}


def _is_random_variable(answer: Any) -> bool:
    """Is it of the kind of `stats.Normal`, and not of `stats.norm`? Their base class is not public."""
    return any(base.__name__ == "_ProbabilityDistribution" for base in type(answer).__mro__)


def _is_normal_variable(answer: Any) -> bool:
    return type(answer) in (stats.Normal, type(stats.Normal()))  # the standard normal has a class of its own


def _is_plain(index: pd.Index) -> bool:
    return index.equals(pd.RangeIndex(len(index)))


def _names_the_rows(index: pd.Index) -> bool:
    return index.dtype.kind in "iu" and _is_plain(index.sort_values())


def _agree(first: Labelled, second: Labelled) -> bool:
    """Are they equal but for rounding? A sum over the rows, such as a mean, changes a little with their order."""
    size = np.abs(np.nan_to_num(_as_numbers(first), posinf=0, neginf=0)).max()
    return first.shape == second.shape and np.allclose(
        _as_numbers(first), _as_numbers(second), rtol=1e-9, atol=1e-12 * size, equal_nan=True
    )


def _as_numbers(values: Any) -> np.ndarray:
    """Floats, with NaN for any missing mark. Integers stay so, since some of numpy's samplers need them."""
    values = np.asarray(values)
    return values if values.dtype.kind in "iuf" else np.where(pd.isna(values), np.nan, values).astype(float)


def _numbers(column: Key, cells: np.ndarray) -> np.ndarray:
    try:
        return np.asarray(cells, dtype=float)
    except ValueError, TypeError:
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
