"""A column of labels or IDs, held as a small code for each row."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Coded:
    """Each row's position among the sorted `values`. It is `len(values)` where a row has none."""

    values: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(
        cls, labels: np.ndarray, missing: np.ndarray | None = None, rows: np.ndarray | None = None
    ) -> Self:
        """Encode `labels`, or `labels[rows]` without building it."""
        present = np.ones(len(labels), bool) if missing is None else ~missing
        values, inverse = np.unique(labels[present], return_inverse=True)
        codes = np.full(len(labels), len(values), np.min_scalar_type(len(values)))
        codes[present] = inverse
        return cls(values, codes if rows is None else codes[rows])

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(self.values, self.codes[rows])

    def at(self, rows: Any) -> np.ndarray:
        """The values of these rows."""
        return self.values[self.codes[rows]]

    def first_missing(self) -> int | None:
        """The first row that has no value."""
        row = int(self.codes.argmax())
        return row if self.codes[row] == len(self.values) else None


def find_changes(columns: Sequence[np.ndarray]) -> np.ndarray:
    """The rows at which any of the columns differs from the row before."""
    if not columns:
        return np.empty(0, np.int64)
    changed = columns[0][1:] != columns[0][:-1]
    for column in columns[1:]:
        changed |= column[1:] != column[:-1]
    return np.flatnonzero(changed) + 1
