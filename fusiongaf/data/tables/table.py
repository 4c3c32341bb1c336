"""A table from any source, as one typed Polars frame."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from fusiongaf.data.cells import INFINITE, factorize, to_labels, to_numbers, why_unreadable
from fusiongaf.data.coded import Coded
from fusiongaf.data.errors import fault
from fusiongaf.data.options import Options
from fusiongaf.data.tables.header import Header
from fusiongaf.data.tables.kinds import SAMPLE_ROWS, Kind
from fusiongaf.options.messages import Message, Option


@dataclass(eq=False, kw_only=True)
class Table:
    """A frame without its empty rows, and what is needed to find a row in the source.

    Columns go by position. One of numbers may be held as text, and `numbers` then reads it.

    Attributes:
        options: The options of `load`, as they apply to this table.
        locate: Names a row's place in the source, such as "log.csv, line 12".
        height: Rows in the source, with the empty ones.
        rows: The source's row for each row of the frame. None stands for 0, 1, 2, ...
        errors: For a column with a cell that cannot be read, the first such row and the reason.
            It is raised only if the column is used.
        swapped: For a column of dates that can be read both ways, the other reading.
        decimal: The decimal mark of numbers that are held as text.
        other_marks: The decimal mark of any column that has another.
        other_types: The columns that are not Float64.
        paths: The files that hold the table.
        files: For a table that joins many sources, the name of each row's.
        is_signal: Whether the format holds nothing but readings and their times, as sound does.
        in_memory: Whether the user passed a frame, whose labels then keep their type.
    """

    frame: pl.DataFrame
    header: Header
    kinds: list[Kind]
    options: Options
    locate: Callable[[int], str]
    height: int
    rows: np.ndarray | None = None
    notes: list[str] = field(default_factory=list)
    errors: dict[int, tuple[int, str]] = field(default_factory=dict)
    swapped: dict[int, pl.Series] = field(default_factory=dict)
    decimal: str | None = None
    other_marks: dict[int, str] = field(default_factory=dict)
    paths: tuple[str, ...] = ()
    files: Coded | None = None
    is_signal: bool = False
    in_memory: bool = False

    def __post_init__(self) -> None:
        self.frame = self.frame.clone()  # Columns are dropped from it in place.
        self._keys = self.frame.columns
        self._length = len(self.frame)
        self._coded: dict[int, Coded] = {}
        self._samples: dict[int, np.ndarray] = {}
        self._categories: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        self.other_types = [
            column
            for column, dtype in enumerate(self.frame.dtypes)
            if type(dtype) is not pl.Float64
        ]

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, column: int) -> pl.Series:
        return self.frame.get_column(self._keys[column])

    def name(self, column: int) -> str:
        return self.header.hint(column) or f"column_{column}"

    def fault(self, row: int | None, *parts: str | Option, kind: str | None = None) -> ValueError:
        """An error that says where the table is wrong."""
        place = self.header.place if row is None else self.locate(int(row))
        return fault(place, None, *parts, kind=kind)

    def ask(self, *parts: str | Option) -> ValueError:
        """An error for an ambiguity, whose parts offer the options that settle it."""
        return self.fault(None, *parts, kind="ambiguous")

    def check(self, columns: Sequence[int]) -> None:
        """Raise the first error in these columns."""
        faulty = self.errors.keys() & columns if self.errors else ()
        if faulty:
            column = min(faulty, key=lambda at: (self.errors[at][0], at))
            row, reason = self.errors[column]
            raise self.fault(row, Message(f"in {self.name(column)!r}, ", reason))

    def numbers(self, column: int, rows: slice | np.ndarray | None = None) -> np.ndarray:
        """A column, or some rows of it, as float64. A missing or unreadable cell is NaN."""
        cells = self[column]
        if isinstance(cells.dtype, pl.Enum) and not cells.has_nulls():
            return self._enum_numbers(column, rows)
        if rows is not None:
            cells = cells[rows]
        if isinstance(cells.dtype, pl.Float64):
            return cells.to_numpy()
        if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
            return cells.cast(pl.Float64).to_numpy()
        cells = cells.cast(pl.String)
        values, unreadable = to_numbers(cells, self._decimal_of(column))
        if len(unreadable) and rows is None:
            self._note_unreadable(column, int(unreadable[0]))
        return values

    def _enum_numbers(self, column: int, rows: slice | np.ndarray | None) -> np.ndarray:
        """Each distinct cell is read once."""
        cells = self[column]
        if column not in self._categories:
            categories = cells.dtype.categories  # type: ignore[attr-defined]
            self._categories[column] = to_numbers(categories, self._decimal_of(column))
        values, unreadable = self._categories[column]
        codes = cells.to_physical().to_numpy()
        if rows is not None:
            return values[codes[rows]]
        if len(unreadable) and np.isin(codes, unreadable).any():
            self._note_unreadable(column, int(np.isin(codes, unreadable).argmax()))
        return values[codes]

    def _decimal_of(self, column: int) -> str | None:
        return self.other_marks.get(column, self.decimal)

    def _note_unreadable(self, column: int, row: int) -> None:
        reason = why_unreadable(str(self[column][row]), self._decimal_of(column))
        self.errors.setdefault(column, (row, reason))

    def sample(self, column: int) -> np.ndarray:
        """The first numbers of a column, without the missing ones."""
        if column not in self._samples:
            values = self.numbers(column, slice(SAMPLE_ROWS))
            self._samples[column] = values[np.isfinite(values)]
        return self._samples[column]

    def coded(self, column: int) -> Coded:
        """A column as labels or IDs."""
        if column not in self._coded:
            spellings, codes = factorize(self[column])
            labels, missing = to_labels(spellings)
            if self.in_memory and self[column].dtype == pl.Boolean:
                labels = labels == "true"
            self._coded[column] = Coded.of(labels, missing, codes)
        return self._coded[column]

    def take_channels(self, columns: Sequence[int]) -> np.ndarray:
        """Move a log's readings into an array (steps, d), one column at a time to save memory."""
        dtype = np.float64
        if self.is_signal and all(self[column].dtype == pl.Float32 for column in columns):
            dtype = np.float32  # type: ignore[assignment]
        if len(columns) == 1:
            # A frame of the user's may be changed later, so its memory is not shared.
            values = self.numbers(columns[0]).astype(dtype, copy=self.in_memory)[:, None]
        else:
            values = np.empty((len(self), len(columns)), dtype, order="F")
            for position, column in enumerate(columns):
                values[:, position] = self.numbers(column)
                self.frame.drop_in_place(self._keys[column])
        return self._checked(values, columns)

    def take_rows(self, columns: Sequence[int]) -> np.ndarray:
        """A wide table's readings, as an array (rows, steps)."""
        # Selecting thousands of columns costs more than dropping the few others.
        frame = self.frame.clone()
        for column in set(range(len(self._keys))).difference(columns):
            frame.drop_in_place(self._keys[column])
        ordered = sorted(columns)
        for column in self.other_types:
            position = bisect_left(ordered, column)
            if ordered[position : position + 1] == [column]:
                frame.replace_column(position, pl.Series(self._keys[column], self.numbers(column)))
        values = frame.to_numpy(order="c", writable=True)
        if ordered != list(columns):
            values = values.take(np.searchsorted(ordered, columns), axis=1)
        return self._checked(values, columns)

    def _checked(self, values: np.ndarray, columns: Sequence[int]) -> np.ndarray:
        self.check(columns)
        if np.isinf(np.fmin.reduce(values, None)) or np.isinf(np.fmax.reduce(values, None)):
            row, position = np.argwhere(np.isinf(values))[0]
            raise self.fault(row, f"in {self.name(columns[position])!r}, {INFINITE}")
        return values
