"""What `load` returns: a Dataset of one or two Splits."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fusiongaf.data.gaps import interpolate
from fusiongaf.data.origin import Origin
from fusiongaf.options.checks import check_choice

if TYPE_CHECKING:
    import polars as pl

_CHUNK_VALUES = 1 << 22


@dataclass(frozen=True, eq=False)
class Recording:
    """Readings of shape (steps, d). Each of `breaks` is the first step of a continuous segment."""

    values: np.ndarray
    breaks: np.ndarray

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

    def with_values(self, values: np.ndarray) -> Windows:
        """The same windows, over other readings of the same length."""
        return replace(self, recording=replace(self.recording, values=values))

    def build(self, *, filled: bool = False) -> np.ndarray:
        """Copy the windows into an array (N, d, n)."""
        values = self.recording.filled if filled else self.recording.values
        every = sliding_window_view(values, self.length, axis=0)
        windows = np.empty(self.shape, values.dtype)
        # Indexing keeps the view's memory order, so each chunk needs a second copy.
        for part in chunk_slices(self.shape):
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
        roles: How the source was read: which column was which, and the time between rows.
            `load(other, roles=split.roles)` reads another source in the same way.
        origin: Where each series lies in the source. `index` and `to_rows` read it.
    """

    series: np.ndarray | Windows
    y: np.ndarray | None = None
    groups: np.ndarray | None = None
    channels: list[str] = field(default_factory=list)
    starts: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    roles: dict[str, Any] = field(default_factory=dict)
    origin: Origin | None = None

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
                raise ValueError(
                    f"{count} series came with {name} of shape {np.shape(column)}; "
                    f"expected ({count},)."
                )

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
        """For a recording with times, the mean time from one row to the next."""
        return self.roles.get("interval")

    @property
    def time_unit(self) -> float | None:
        """The seconds in one unit of `interval`, or None if the source does not say."""
        return self.roles.get("interval_unit")

    @property
    def unnamed(self) -> bool:
        """Whether the channels have no names of their own."""
        return are_unnamed(self.channels)

    @property
    def load_options(self) -> dict[str, Any]:
        """The options of `load` that read a new source as this one was read."""
        options: dict[str, Any] = {}
        if self.windows:
            options["window"] = self.windows.length
            options["step"] = self.windows.step
        roles = copy.deepcopy(self.roles)
        for name in ("rate", "missing"):
            if name in roles:
                options[name] = roles.pop(name)
        if roles:
            options["roles"] = roles
        return options

    @property
    def index(self) -> pl.DataFrame:
        """A Polars frame with a row for each series: `file`, `id`, `group`, `start_time` and
        `end_time`, where the source has them."""
        import polars as pl

        facts = dict(self.origin.facts) if self.origin else {}
        if self.groups is not None:
            facts["group"] = self.groups
        columns = []
        for name in ("file", "id", "group", "start_time", "end_time"):
            if name not in facts:
                continue
            values = facts[name]
            column = pl.Series(name, values.tolist() if values.dtype == object else values)
            if name.endswith("_time") and self.origin and self.origin.time_type is not None:
                column = column.cast(self.origin.time_type)
            columns.append(column)
        return pl.DataFrame(columns) if columns else pl.DataFrame(height=len(self))

    def to_rows(self, values: Any, *, anchor: Literal["middle", "end"] = "middle") -> np.ndarray:
        """Spread one value for each series over the rows of the source table, in its own order.

        The result is an object array as long as the table, with None where no window lies. A row
        in several windows takes the value of the one whose middle is nearest. With
        `anchor="end"`, as suits a numeric target, it takes that of the one whose end is nearest.
        """
        check_choice("anchor", anchor, ("middle", "end"))
        if len(values) != len(self):
            raise ValueError(f"expected a value for each of {len(self)} series, got {len(values)}.")
        items = values.tolist() if isinstance(values, np.ndarray) else list(values)
        # The last item serves the rows whose series is −1.
        padded = np.fromiter([*items, None], object)
        origin = self.origin or Origin.one_row_each(len(self))
        return padded[origin.series_of_rows(by_end=anchor == "end")]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: Any) -> Split:
        if isinstance(index, tuple) and len(index) == 2 and index[1] is Ellipsis:
            index = index[0]  # scikit-learn takes a fold as X[positions, ...].
        if not isinstance(index, slice):
            index = np.atleast_1d(index)

        def take(part: Any) -> Any:
            return None if part is None else part[index]

        return replace(
            self,
            series=self.series[index],
            y=take(self.y),
            groups=take(self.groups),
            starts=take(self.starts),
            origin=take(self.origin),
        )

    def chunks(self, size: int | None = None) -> Iterator[Split]:
        """Consecutive parts of `size` series; by default, of about four million values."""
        return (self[part] for part in chunk_slices(self.shape, size))

    def with_channels(self, names: Sequence[str]) -> Split:
        """The named channels alone, in the order given."""
        if list(names) == self.channels:
            return self
        for name in names:
            if name not in self.channels:
                known = ", ".join(self.channels)
                raise ValueError(f"there is no channel {name!r}; the channels are {known}.")
        picked = [self.channels.index(name) for name in names]
        series: np.ndarray | Windows
        if isinstance(self.series, Windows):
            series = self.series.with_values(self.series.recording.values[:, picked])
        else:
            series = self.series.take(picked, axis=1)
        roles = self.roles
        if "channels" in roles:
            roles = roles | {"channels": list(names)}
        return replace(self, series=series, channels=list(names), roles=roles)

    def __repr__(self) -> str:
        classes = None if self.y is None else len(np.unique(self.y))
        return f"Split(shape={self.shape}, classes={classes}, notes={self.notes})"


@dataclass(frozen=True, eq=False)
class Dataset:
    """A source's series. Unless the source is split, `train` holds them all and `test` is None."""

    train: Split
    test: Split | None = None
    name: str = ""

    @property
    def splits(self) -> dict[str, Split]:
        """The splits that exist, by name."""
        if self.test is None:
            return {"train": self.train}
        return {"train": self.train, "test": self.test}


def numbered_channels(count: int) -> list[str]:
    return [f"channel_{index}" for index in range(count)]


def are_unnamed(channels: Sequence[str]) -> bool:
    """Whether they were only numbered: by their place in an array, or in a table with no header."""
    if list(channels) == numbered_channels(len(channels)):
        return True
    return all(re.fullmatch(r"column_\d+", name) for name in channels)


def chunk_slices(shape: tuple[int, ...], size: int | None = None) -> Iterator[slice]:
    """Cut the first axis into runs of `size`, or of a size that keeps temporary arrays small."""
    if size is None:
        size = max(1, _CHUNK_VALUES // max(1, int(np.prod(shape[1:]))))
    if size < 1:
        raise ValueError(f"a chunk holds at least one series, got size={size}.")
    return (slice(start, start + size) for start in range(0, shape[0], size))
