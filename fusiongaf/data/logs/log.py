"""A log in memory: readings, and what is known of each time step."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fusiongaf.data.coded import Coded, find_changes
from fusiongaf.data.origin import compose


@dataclass(frozen=True, eq=False)
class Clock:
    """The time of each step.

    Attributes:
        ticks: Numbers in any one unit.
        unit: Seconds in one tick, or None if the source does not say.
        dtype: The Polars type that the ticks stand for, if they are dates or durations.
        swapped: The ticks with day and month exchanged, if the dates can be read both ways.
    """

    ticks: np.ndarray
    unit: float | None = None
    dtype: Any = None
    swapped: np.ndarray | None = None

    def __getitem__(self, steps: Any) -> Self:
        swapped = None if self.swapped is None else self.swapped[steps]
        return replace(self, ticks=self.ticks[steps], swapped=swapped)


@dataclass(frozen=True, eq=False, kw_only=True)
class Log:
    """Readings of shape (steps, d). Each other column has one item for each step.

    Attributes:
        keys: No window or series crosses a change in one of these.
        tags: Each step's "group", "id" and "file", where known.
        rows: The source's row for each step. None stands for 0, 1, 2, ...
        positions: The step for each of the source's rows, or −1. None stands for 0, 1, 2, ...
        height: Rows in the source.
    """

    values: np.ndarray
    channels: list[str]
    height: int
    labels: Coded | None = None
    targets: np.ndarray | None = None
    keys: list[Coded] = field(default_factory=list)
    tags: dict[str, Coded] = field(default_factory=dict)
    clock: Clock | None = None
    rows: np.ndarray | None = None
    positions: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, steps: np.ndarray, new_steps: np.ndarray | None, values: np.ndarray) -> Self:
        """A log of other `values`, whose steps take their labels, keys and times from `steps`.

        `new_steps` gives the new step for each of this log's steps.
        """
        return replace(
            self,
            values=values,
            labels=None if self.labels is None else self.labels[steps],
            targets=None if self.targets is None else self.targets[steps],
            keys=[key[steps] for key in self.keys],
            tags={name: tag[steps] for name, tag in self.tags.items()},
            clock=None if self.clock is None else self.clock[steps],
            rows=compose(steps, self.rows),
            positions=compose(self.positions, new_steps),
        )

    def key_changes(self) -> np.ndarray:
        """The steps at which a key changes."""
        return find_changes([key.codes for key in self.keys])


def with_ends(breaks: np.ndarray, count: int) -> np.ndarray:
    """The edges of the segments that `breaks` make of `count` steps."""
    return np.concatenate([[0], breaks, [count]])
