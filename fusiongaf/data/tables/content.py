"""What a column of a log holds: how often it changes, whether it counts, what it follows."""

from collections.abc import Callable
from functools import cached_property
from typing import Literal, Self

import numpy as np

from fusiongaf.data.coded import find_changes
from fusiongaf.data.tables.roles import determines
from fusiongaf.data.tables.table import Table

HEAD_ROWS = 10_000
"""A column that changes often is judged on so many rows. A steady one is judged on all."""

Trend = Literal["even", "regular", "rising"]


class Profile:
    """One column, with the rows in the order of time.

    `read(count)` gives its first values, as numbers or as codes of text.
    """

    def __init__(self, read: Callable[[int], np.ndarray], length: int, *, is_text: bool) -> None:
        self._read = read
        self._length = length
        self.is_text = is_text
        self.head = read(HEAD_ROWS).copy()  # A view would keep the whole column in memory.
        self.present = self.head[np.isfinite(self.head)]

    @classmethod
    def of_codes(cls, codes: np.ndarray, order: np.ndarray | None) -> Self:
        def read(count: int) -> np.ndarray:
            return codes[:count] if order is None else codes[order[:count]]

        return cls(read, len(codes), is_text=True)

    @classmethod
    def of_column(cls, table: Table, column: int, order: np.ndarray | None) -> Self:
        if table.kinds[column] == "text":
            return cls.of_codes(table.coded(column).codes, order)

        def read(count: int) -> np.ndarray:
            return table.numbers(column, slice(count) if order is None else order[:count])

        return cls(read, len(table), is_text=False)

    @cached_property
    def is_steady(self) -> bool:
        """Whether it keeps each value for some rows, as labels, IDs and switches do."""
        return bool(len(find_changes([self.present])) <= 0.3 * len(self.present))

    @cached_property
    def is_whole(self) -> bool:
        if (self.present[:30] % 1).any():
            return False
        values = self.levels if self.is_steady else self.present
        return bool((values == np.round(values)).all())

    @cached_property
    def is_binary(self) -> bool:
        """Whether it holds nothing but 0 and 1."""
        return not self.is_text and self.is_whole and set(self.levels[:3]) <= {0, 1}

    @property
    def length(self) -> int:
        """The rows that `changes` covers."""
        return self._length if self.is_steady else len(self.head)

    @cached_property
    def _runs(self) -> tuple[np.ndarray, np.ndarray]:
        values = self._read(self._length) if self.length > len(self.head) else self.head
        if not self.is_text and np.isnan(values).any():
            values = np.where(np.isnan(values), np.inf, values)  # NaN would differ from itself.
        starts = np.append(0, find_changes([values]))
        return starts, values[starts]

    @property
    def changes(self) -> np.ndarray:
        """The rows at which it takes another value."""
        return self._runs[0][1:]

    @cached_property
    def levels(self) -> np.ndarray:
        """Its distinct values."""
        levels = np.unique(self._runs[1])
        return levels[np.isfinite(levels)]

    @property
    def never_returns(self) -> bool:
        """Whether it has several values, each in one run of rows, as subjects often are."""
        return self.is_steady and len(self.levels) == len(self.changes) + 1 > 1

    @property
    def counts_runs(self) -> bool:
        """Whether its runs of rows are numbered 1, 2, 3, 1, 2, 3, ..., as repetitions are."""
        values = self._runs[1]
        if len(self.levels) < 3 or not np.isfinite(values).all():
            return False
        return bool(((np.diff(values) == 1) | (values[1:] == self.levels[0])).all())

    def at(self, rows: np.ndarray) -> np.ndarray:
        starts, values = self._runs
        return values[np.searchsorted(starts, rows, "right") - 1]

    def changes_only_at(self, rows: np.ndarray) -> bool:
        if not self.is_steady or not 0 < len(self.changes) <= len(rows):
            return False
        return bool(np.isin(self.changes, rows).all())

    def trend(self, boundaries: np.ndarray) -> Trend | None:
        """Whether it moves in even steps, rises in roughly even ones, or just keeps rising.

        It may start again at the `boundaries`, and now and then elsewhere, as a counter wraps.
        """
        steps = self.steps_within(boundaries)
        if len(steps) < 7:
            return None
        if self.is_whole and self.counts_runs and steps.all():
            return "even"
        rising = np.mean(steps > 0)
        if 0.1 < rising < 0.9:
            return None
        usual = np.median(steps)
        if not usual:
            return None
        errors = np.abs(steps / usual - 1)
        skips_numbers = self.is_whole and usual == 1 and rising >= 0.97
        if np.mean(errors <= 0.05) >= 0.92 or skips_numbers:
            return "even"
        if rising < 0.97 or len(steps) < 19:
            return None
        return "regular" if np.mean(errors <= 0.5) >= 0.8 else "rising"

    def keeps_falling(self, boundaries: np.ndarray) -> bool:
        return bool((self.steps_within(boundaries) < 0).all())

    def steps_within(self, boundaries: np.ndarray) -> np.ndarray:
        """The differences between its first rows, but for those across a boundary."""
        steps = np.diff(self.head)
        steps[boundaries[boundaries < len(self.head)] - 1] = np.nan
        return steps[np.isfinite(steps)]

    def is_shuffled_index(self, boundaries: np.ndarray) -> bool:
        """Whether it numbers each segment's rows, but in no order."""
        if self.is_steady or not self.is_whole:
            return False
        edges = [0, *boundaries[:3].tolist(), self._length][:4]
        if edges[-1] > len(self.head) and len(self.levels) < len(self.head) // 2:
            return False
        for segment in np.split(self._read(edges[-1]), edges[1:-1]):
            if len(segment) < 6 or not (np.diff(np.sort(segment)) == 1).all():
                return False
        return bool(0.1 < np.mean(self.steps_within(boundaries) > 0) < 0.9)

    def follows(self, other: "Profile") -> bool:
        """Whether it has several values, and `other` tells which one it takes."""
        if other.is_steady and not self.is_steady:
            return False
        if len(self.levels) < 2 or (other.is_steady and len(self.changes) > len(other.changes)):
            return False
        rows = self._common_starts(other)
        return determines(other.at(rows), self.at(rows))

    def nearly_follows(self, other: "Profile") -> bool:
        """Whether `other` tells its value in nearly every row, as a label tells a prediction."""
        few_values = 1 < len(self.levels) <= len(other.levels)
        if not (self.is_steady and few_values and len(self.changes) <= 3 * len(other.changes) + 2):
            return False
        rows = self._common_starts(other)
        mine = np.unique(self.at(rows), return_inverse=True)[1]
        theirs = np.unique(other.at(rows), return_inverse=True)[1]
        counts = np.zeros((theirs.max() + 1, mine.max() + 1))
        np.add.at(counts, (theirs, mine), np.diff(rows, append=min(self.length, other.length)))
        wrong = counts.sum() - counts.max(axis=1).sum()
        wrong_without_other = counts.sum() - counts.sum(axis=0).max()
        return bool(wrong <= 0.2 * wrong_without_other)

    def marks_changes_of(self, other: "Profile") -> bool:
        """Whether it is 0, but for a 1 wherever `other` changes."""
        if not self.is_binary or not 0 < len(self.changes) <= 6 * len(other.changes):
            return False
        onsets = self.changes[self.at(self.changes) == 1]
        near = np.concatenate([other.changes - 1, other.changes, other.changes + 1])
        return 2 * len(onsets) >= len(other.changes) and bool(np.isin(onsets, near).all())

    def _common_starts(self, other: "Profile") -> np.ndarray:
        """The first row of each run in which neither column changes."""
        rows = np.append(0, np.union1d(self.changes, other.changes))
        return rows[rows < min(self.length, other.length)]
