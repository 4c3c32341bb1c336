"""Where each series lies in its source, so that predictions can go back onto the user's rows."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fusiongaf.data.coded import Coded


@dataclass(frozen=True, eq=False)
class Origin:
    """Each series covers a span of positions, and each row of the source has one position.

    A position is a time step in a log, and a series in a wide table.

    Attributes:
        firsts, stops: For each series, the start and the end of its span.
        height: Rows in the source table.
        positions: For each row, its position or −1. None stands for 0, 1, 2, ...
        facts: For each series, its "file", "id", "start_time" and "end_time", where known.
        time_type: The Polars type of the times, if they are not plain numbers.
        files: The paths of the source's tables, in order.
        text_options: The options of `load` with which those tables were opened.
        step_labels: For a log with labels, the label at each step. A series has only the commonest.
    """

    firsts: np.ndarray
    stops: np.ndarray
    height: int
    positions: np.ndarray | None = None
    facts: dict[str, np.ndarray] = field(default_factory=dict)
    time_type: Any = None
    files: tuple[str, ...] = ()
    text_options: dict[str, Any] = field(default_factory=dict)
    step_labels: Coded | None = None

    @classmethod
    def one_row_each(cls, count: int) -> Self:
        """For a source whose rows are the series."""
        return cls(np.arange(count), np.arange(count) + 1, count)

    def __getitem__(self, index: Any) -> Self:
        facts = {name: values[index] for name, values in self.facts.items()}
        return replace(self, firsts=self.firsts[index], stops=self.stops[index], facts=facts)

    def holds_label(self, is_wanted: np.ndarray) -> np.ndarray:
        """Which series have a wanted label at any step. The mask is over `step_labels.values`."""
        assert self.step_labels is not None
        # The last item serves the steps that have no label.
        steps = np.flatnonzero(np.append(is_wanted, False)[self.step_labels.codes])
        return np.searchsorted(steps, self.firsts) < np.searchsorted(steps, self.stops)

    def series_of_rows(self, by_end: bool = False) -> np.ndarray:
        """For each row, the series that covers it or −1.

        Overlapping windows meet halfway, or with `by_end`, where the earlier one ends.
        """
        if not len(self.firsts):
            return np.full(self.height, -1)
        order = np.argsort(self.firsts, kind="stable")
        firsts = self.firsts[order]
        stops = self.stops[order]
        meetings = stops[:-1] if by_end else (firsts[1:] + stops[:-1] + 1) // 2
        borders = np.maximum(firsts[1:], meetings)
        positions = np.arange(self.height) if self.positions is None else self.positions
        nearest = np.searchsorted(borders, positions, "right")
        covered = (firsts[nearest] <= positions) & (positions < stops[nearest])
        return np.where(covered, order[nearest], -1)


def compose(first: np.ndarray | None, second: np.ndarray | None) -> np.ndarray | None:
    """Apply one map of positions and then another. None is the identity, and −1 stays −1."""
    if first is None:
        return second
    if second is None:
        return first
    return np.where(first < 0, -1, second[first])


def invert(order: np.ndarray | None, size: int) -> np.ndarray | None:
    """For each of `size` positions, its place in `order` or −1. None is the identity."""
    if order is None:
        return None
    places = np.full(size, -1, np.int64)
    places[order] = np.arange(len(order))
    return places
