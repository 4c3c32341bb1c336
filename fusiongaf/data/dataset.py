"""What `load` returns: a Dataset of one or two Splits."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fusiongaf.data.gaps import interpolate

_CHUNK_VALUES = 1 << 22


@dataclass(frozen=True, eq=False)
class Recording:
    """Readings of shape (steps, d). Each of `breaks` is a step that begins a new group or follows a gap in time."""

    values: np.ndarray
    breaks: np.ndarray
    interval: float | None = None
    """The mean time from one step to the next, if there are times: in seconds, or in the file's own unit."""

    @cached_property
    def filled(self) -> np.ndarray:
        """The readings with their gaps interpolated, never across a break."""
        values = self.values.copy()
        for channel in np.flatnonzero(np.isnan(values).any(axis=0)):
            line = values[:, channel].copy()
            interpolate(line, np.isnan(line), self.breaks)
            values[:, channel] = line
        return values


@dataclass(frozen=True, eq=False)
class Windows:
    """Windows of a recording, held as the offset of each one's first step."""

    recording: Recording
    offsets: np.ndarray
    length: int
    step: int

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.offsets), self.recording.values.shape[1], self.length

    def __getitem__(self, index: Any) -> Windows:
        return replace(self, offsets=self.offsets[index])

    def build(self, *, filled: bool = False) -> np.ndarray:
        """Copy the windows into an array (N, d, n)."""
        values = self.recording.filled if filled else self.recording.values
        every = sliding_window_view(values, self.length, axis=0)
        windows = np.empty(self.shape, values.dtype)
        for part in chunk_slices(self.shape):  # Indexing keeps the view's time-major order, so it needs a second copy.
            windows[part] = every[self.offsets[part]]
        return windows


@dataclass(frozen=True, eq=False, repr=False)
class Split:
    """Series with their labels, groups and channel names.

    `split[index]` takes some series, by slice, positions or mask, and copies no window.

    Attributes:
        series: An array (N, d, n), or the windows of a recording.
        y, groups: One for each series, or None.
        channels: Their names.
        starts: For windows, the row of data at which each begins, counted from 0.
        notes: What the reader took as the label, and every line, row or column that it left out.
    """

    series: np.ndarray | Windows
    y: np.ndarray | None = None
    groups: np.ndarray | None = None
    channels: list[str] = field(default_factory=list)
    starts: np.ndarray | None = None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self.shape) != 3:
            raise ValueError(f"a Split holds series of shape (N, d, n), got {self.shape}.")
        count, width, _ = self.shape
        if not self.channels:
            object.__setattr__(self, "channels", numbered_channels(width))
        if len(self.channels) != width:
            raise ValueError(f"{width} channels came with {len(self.channels)} channel names.")
        for name, column in (("labels", self.y), ("groups", self.groups)):
            if column is not None and np.shape(column) != (count,):
                raise ValueError(f"{count} series came with {name} of shape {np.shape(column)}; expected ({count},).")

    @cached_property
    def X(self) -> np.ndarray:
        """The series as (N, d, n). Shorter series end in NaN, and gaps are NaN."""
        return self.series.build() if isinstance(self.series, Windows) else self.series

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `X`, without building it."""
        return self.series.shape

    @property
    def windows(self) -> Windows | None:
        """The recording and how it was cut (`length`, `step`), or None for whole series."""
        return self.series if isinstance(self.series, Windows) else None

    @property
    def interval(self) -> float | None:
        """For windows of a recording with times, the mean time from one row to the next."""
        return self.series.recording.interval if isinstance(self.series, Windows) else None

    @property
    def unnamed(self) -> bool:
        """Whether the channels have no names of their own."""
        return are_unnamed(self.channels)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Split:
        if not isinstance(index, slice):
            index = np.atleast_1d(index)
        y, groups, starts = (None if part is None else part[index] for part in (self.y, self.groups, self.starts))
        return replace(self, series=self.series[index], y=y, groups=groups, starts=starts)

    def chunks(self, size: int | None = None) -> Iterator[Split]:
        """Consecutive parts of `size` series; by default, of about four million values."""
        return (self[part] for part in chunk_slices(self.shape, size))

    def with_channels(self, names: Sequence[str]) -> Split:
        """The named channels alone, in the order given."""
        if list(names) == self.channels:
            return self
        if absent := [name for name in names if name not in self.channels]:
            raise ValueError(f"there is no channel {absent[0]!r}; the channels are {', '.join(self.channels)}.")
        picked = [self.channels.index(name) for name in names]
        if isinstance(self.series, Windows):
            recording = replace(self.series.recording, values=self.series.recording.values[:, picked])
            return replace(self, series=replace(self.series, recording=recording), channels=list(names))
        return replace(self, series=self.series.take(picked, axis=1), channels=list(names))

    def __repr__(self) -> str:
        classes = None if self.y is None else len(np.unique(self.y))
        return f"Split(shape={self.shape}, classes={classes}, notes={self.notes})"


@dataclass(frozen=True, eq=False)
class Dataset:
    """A source's series. `test` is None, and `train` holds them all, unless the source is split."""

    train: Split
    test: Split | None = None
    name: str = ""

    @property
    def splits(self) -> dict[str, Split]:
        """The splits that exist, by name."""
        return {"train": self.train} if self.test is None else {"train": self.train, "test": self.test}


def numbered_channels(count: int) -> list[str]:
    return [f"channel_{index}" for index in range(count)]


def are_unnamed(channels: Sequence[str]) -> bool:
    """Whether they were only numbered: by their place in an array, or in a table with no header."""
    return list(channels) == numbered_channels(len(channels)) or all(
        re.fullmatch(r"column_\d+", name) for name in channels
    )


def chunk_slices(shape: tuple[int, ...], size: int | None = None) -> Iterator[slice]:
    """Cut the first axis into runs of `size`, or of a size that keeps temporary arrays small."""
    if size is None:
        size = max(1, _CHUNK_VALUES // max(1, int(np.prod(shape[1:]))))
    if size < 1:
        raise ValueError(f"a chunk holds at least one series, got size={size}.")
    return (slice(start, start + size) for start in range(0, shape[0], size))
