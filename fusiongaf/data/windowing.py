"""Cut a recording into windows that cross no group and no gap in time."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fusiongaf.data.dataset import Recording, Split, Windows, chunk_slices
from fusiongaf.data.options import Options
from fusiongaf.messages import Message


@dataclass(frozen=True)
class Coded:
    """A label or a group for each row, as its position among the sorted `values`; `len(values)` where it is missing."""

    values: np.ndarray
    codes: np.ndarray

    @classmethod
    def of(cls, labels: np.ndarray, missing: np.ndarray | None = None, rows: np.ndarray | None = None) -> "Coded":
        """Code `labels`, or `labels[rows]` without building it."""
        present = np.ones(len(labels), bool) if missing is None else ~missing
        values, inverse = np.unique(labels[present], return_inverse=True)
        codes = np.full(len(labels), len(values), np.min_scalar_type(len(values)))
        codes[present] = inverse
        return cls(values, codes if rows is None else codes[rows])


@dataclass(frozen=True)
class Clock:
    """Each row's time, in any one unit: `ticks`, plus `days[day_codes]` where there are dates."""

    ticks: np.ndarray
    days: np.ndarray | None = None
    day_codes: np.ndarray | None = None

    def steps(self, rows: np.ndarray | slice) -> np.ndarray:
        if self.days is None or self.day_codes is None:
            return np.diff(self.ticks[rows])
        return np.diff(self.ticks[rows] + self.days[self.day_codes[rows]])


def cut(
    values: np.ndarray,
    options: Options,
    labels: Coded | None = None,
    keys: Sequence[Coded] = (),
    clocks: Sequence[Clock | None] = (),
    channels: Sequence[str] = (),
) -> Split:
    """Window readings of shape (steps, d).

    A window stays within one value of every key, and the first key is its group.
    There are two clocks when the dates can be read either way round.
    """
    assert options.window is not None
    length, step = int(options.window), int(options.step or options.window)
    (order, breaks), *others = [_arrange(len(values), keys, clock, options) for clock in clocks or [None]]
    if any(not np.array_equal(breaks, other) for _, other in others):
        raise ValueError(
            "do the dates put the day or the month first? The gaps depend on it: pass dayfirst=True or False."
        )

    edges = np.concatenate([[0], breaks, [len(values)]])
    counts = np.maximum(0, (np.diff(edges) - length) // step + 1)
    if not counts.any():
        between = " between changes of group or gaps in time (see group=, time= and max_gap=)" if len(breaks) else ""
        raise ValueError(f"no window of {length} fits: there are at most {np.diff(edges).max()} rows{between}.")
    offsets = np.repeat(edges[:-1] - step * (counts.cumsum() - counts), counts) + step * np.arange(counts.sum())

    notes = []
    if len(breaks):
        notes.append(f"{len(breaks) + 1} stretches, parted by changes of group or gaps in time")
    if unused := len(values) - length - int(np.minimum(np.diff(offsets), length).sum()):
        notes.append(f"{unused} of {len(values)} rows are in no window")
    y = None
    if labels is not None:
        votes, mixed = _majority(labels.codes if order is None else labels.codes[order], offsets, length)
        labelled = votes < len(labels.values)
        if not labelled.any():
            raise ValueError("most rows of every window have no label. Pass label=False to read the windows alone.")
        if not labelled.all():
            text = f"{(~labelled).sum()} windows left out: most of their rows have no label"
            notes.append(Message(text, kind="unlabelled-windows"))
        if mixed:
            notes.append(f"a change of label falls in {mixed} of the windows, which take their commonest")
        if (outvoted := np.setdiff1d(np.arange(len(labels.values)), votes)).size:
            notes.append(f"no window has the label {', '.join(map(str, labels.values[outvoted][:10]))}")
        y, offsets = labels.values[votes[labelled]], offsets[labelled]

    starts = offsets if order is None else order[offsets]
    interval = _interval(clocks[0], edges, order) if clocks and clocks[0] else None
    windows = Windows(Recording(values if order is None else values[order], breaks, interval), offsets, length, step)
    groups = keys[0].values[keys[0].codes[starts]] if keys else None
    return Split(windows, y, groups, list(channels), starts, tuple(notes))


def _arrange(
    count: int, keys: Sequence[Coded], clock: Clock | None, options: Options
) -> tuple[np.ndarray | None, np.ndarray]:
    """The order in which to take the rows (None for the file's), and the breaks in that order."""
    order = None
    changes = _changes([key.codes for key in keys], count)
    # With no clock, only rows that take turns are gathered: a group that comes back later is a new recording.
    if len(changes) > count // 2 or (len(changes) and clock):
        heads = np.append(0, changes)
        if len(_gather([key.codes[heads] for key in keys])[1]) < len(changes):
            order, changes = _gather([key.codes for key in keys])
    if clock is None:
        return order, changes

    breaks, backward = [changes], 0
    for start, stop in pairwise([0, *changes.tolist(), count]):
        head = slice(start, min(stop, start + 100_000))
        steps = clock.steps(head if order is None else order[head])
        if not steps.any():
            continue
        if (steps < 0).sum() > 3 * (steps > 0).sum():  # Newest first.
            order = np.arange(count) if order is None else order
            order[start:stop] = order[start:stop][::-1]
        longest = options.max_gap * np.median(np.abs(steps[steps != 0]))
        for first in range(start, stop, 1 << 20):
            rows = slice(first, min(stop, first + (1 << 20) + 1))
            steps = clock.steps(rows if order is None else order[rows])
            backward += (steps < 0).sum()
            breaks.append(first + 1 + np.flatnonzero((steps < 0) | (steps > longest)))
    if backward > max(2, count // 4):
        raise ValueError("the rows are not in order of time. Sort them, name their group=, or pass time=False.")
    return order, np.unique(np.concatenate(breaks))


def _interval(clock: Clock, edges: np.ndarray, order: np.ndarray | None) -> float | None:
    """The mean step within stretches. The median would be a tick of a clock that is coarser than the readings."""
    ends = np.column_stack([edges[:-1], edges[1:] - 1]).ravel()
    span = clock.steps(ends if order is None else order[ends])[::2].sum()
    return float(span / (np.diff(edges) - 1).sum()) if span > 0 else None


def _gather(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The stable order that brings equal rows together, and where they change in it."""
    order = np.lexsort(columns[::-1])
    return order, _changes([codes[order] for codes in columns], len(order))


def _changes(columns: Sequence[np.ndarray], count: int) -> np.ndarray:
    changed = np.zeros(max(0, count - 1), bool)
    for codes in columns:
        changed |= codes[1:] != codes[:-1]
    return np.flatnonzero(changed) + 1


def _majority(codes: np.ndarray, offsets: np.ndarray, length: int) -> tuple[np.ndarray, int]:
    """Each window's commonest code (of several, the first in it), and how many windows have more than one."""
    votes = codes[offsets]
    changes = _changes([codes], len(codes))
    mixed = np.flatnonzero(np.searchsorted(changes, offsets, "right") < np.searchsorted(changes, offsets + length))
    classes = int(codes.max()) + 1
    for part in chunk_slices((len(mixed), 4 * max(length, classes))):
        windows = sliding_window_view(codes, length)[offsets[mixed[part]]]
        rows = np.arange(len(windows))
        ballots = windows.astype(np.int64) + classes * rows[:, None]
        votes[mixed[part]] = windows[rows, np.bincount(ballots.ravel())[ballots].argmax(axis=1)]
    return votes, len(mixed)
