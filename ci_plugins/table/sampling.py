"""How the rows were drawn: in clusters, and each standing for some number of the population."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256

import numpy as np
import pandas as pd

from ci_plugins.errors import DataError

LEAST_CLUSTERS = 8
LEAST_IN_USE = 6  # clusters that have weight, among the rows of one query or effect


@dataclass(frozen=True, eq=False)
class Sampling:
    """`tags` is a hash of each row's cluster label, and so the same in any table. `weights` have mean 1.

    Either is None where it would change nothing. `cluster` and `sample_weight` name their columns.
    """

    cluster: Hashable = None
    sample_weight: Hashable = None
    tags: np.ndarray | None = None
    weights: np.ndarray | None = None

    @classmethod
    def of(cls, frame: pd.DataFrame, cluster: Hashable, sample_weight: Hashable) -> Sampling:
        """A column that the frame lacks is passed over, as in a target or in unlabeled rows."""
        tags = _tags(cluster, frame[cluster]) if cluster is not None and cluster in frame else None
        has_weights = sample_weight is not None and sample_weight in frame
        return cls(cluster, sample_weight, tags, _weights(sample_weight, frame[sample_weight]) if has_weights else None)

    @property
    def names(self) -> list[Hashable]:
        return [name for name in (self.cluster, self.sample_weight) if name is not None]

    @cached_property
    def is_simple(self) -> bool:
        return self.tags is None and self.weights is None

    @cached_property
    def clusters(self) -> np.ndarray | None:
        """Numbered from 0."""
        return None if self.tags is None else np.unique(self.tags, return_inverse=True)[1]

    @cached_property
    def fingerprint(self) -> bytes:
        parts = (b"-" if own is None else own.tobytes() for own in (self.tags, self.weights))
        return b"" if self.is_simple else sha256(b"|".join(parts)).digest()

    def take(self, rows: np.ndarray) -> Sampling:
        tags, weights = (None if own is None else own[rows] for own in (self.tags, self.weights))
        return replace(self, tags=tags, weights=weights)

    def stacked(self, n_rows: int, other: Sampling, n_others: int) -> Sampling:
        """Rows with no cluster label become clusters of one, and rows with no weight get 1."""
        parts = (self, 0, n_rows), (other, n_rows, n_rows + n_others)
        tags = [np.arange(begin, end, dtype=np.uint64) if own.tags is None else own.tags for own, begin, end in parts]
        weights = [np.ones(end - begin) if own.weights is None else own.weights for own, begin, end in parts]
        return replace(
            self,
            tags=None if self.tags is None and other.tags is None else np.concatenate(tags),
            weights=None if self.weights is None and other.weights is None else np.concatenate(weights),
        )

    def refuse(self, what: str, reason: str) -> None:
        if not self.is_simple:
            option = f"cluster={self.cluster!r}" if self.tags is not None else f"sample_weight={self.sample_weight!r}"
            raise DataError(f"{what} cannot take {option}: {reason}")


def _tags(name: Hashable, cells: pd.Series) -> np.ndarray | None:
    codes, labels = pd.factorize(cells)
    texts = [f"{label:.0f}" if isinstance(label, float) and label.is_integer() else str(label) for label in labels]
    is_missing = np.append([not text.strip() for text in texts], True)[codes].astype(bool)
    if is_missing.any():
        raise DataError(
            f"The cluster column {name!r} is missing in {is_missing.sum():,} rows, first in row {is_missing.argmax()}. "
            "Give each row its cluster, or drop those rows."
        )
    if len(labels) < LEAST_CLUSTERS:
        raise DataError(
            f"The cluster column {name!r} has {len(labels)} clusters, and a test needs at least {LEAST_CLUSTERS}. "
            "Leave out cluster=, and keep the column as a label: the results are then for those clusters alone."
        )
    return None if len(labels) == len(cells) else pd.util.hash_array(np.array(texts, dtype=object))[codes]


def _weights(name: Hashable, cells: pd.Series) -> np.ndarray | None:
    values = pd.to_numeric(cells.astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    faults = ("missing", cells.isna().to_numpy()), ("no number", np.isnan(values))
    for words, wrong in (*faults, ("infinite", np.isinf(values)), ("negative", values < 0)):
        if wrong.any():
            raise DataError(
                f"The weight column {name!r} is {words} in {wrong.sum():,} rows, first in row {wrong.argmax()}. "
                "Give each row a weight of 0 or more, or drop those rows."
            )
    if not values.any():
        raise DataError(f"The weight column {name!r} is 0 in every row. Some rows must stand for the population.")
    values = values / values.max()
    return (values / values.mean()).astype(np.float32).astype(float) if values.min() < 1 else None  # alike in any unit
