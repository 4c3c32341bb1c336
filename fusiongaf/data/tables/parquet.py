"""A Parquet file as a table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from fusiongaf.data.cells import to_numbers
from fusiongaf.data.options import File, Options
from fusiongaf.data.tables.table import Block

_BLOCK_CELLS = 1 << 22


class Parquet:
    def __init__(self, file: File, options: Options) -> None:
        self.file, self.decimal = file, options.decimal
        self.notes: list[str] = []
        with self._reading():
            self.frame = pl.scan_parquet(file if isinstance(file, Path) else file.read_bytes(), glob=False)
            self.schema = self.frame.collect_schema()
            self.names: list[str] | None = self.schema.names()
            head = self.frame.head(30).collect()
            self.sample = [tuple((cell or "").strip() for cell in _spell(column).to_list()) for column in head]
        if head.is_empty():
            raise self.fault(None, "the file has no rows.")

    def fault(self, line: int | None, message: str) -> ValueError:
        return ValueError(f"{self.file}{'' if line is None else f', row {line}'}: {message}")

    def blocks(self, numbers: Sequence[int], texts: Sequence[int], *, ragged: bool) -> Iterator[Block]:
        size = max(1, _BLOCK_CELLS // len(self.schema))
        with self._reading():
            for start in range(0, self.frame.select(pl.len()).collect().item(), size):
                columns = self.frame.slice(start, size).collect().get_columns()
                rows = start + 1 + np.arange(len(columns[0]))
                values = np.column_stack([self._numbers(columns[column], start + 1) for column in numbers])
                yield Block(values, {column: _spell(columns[column]) for column in texts}, rows)

    def _numbers(self, column: pl.Series, first: int) -> np.ndarray:
        cells = column if column.dtype.is_numeric() else _spell(column)
        return to_numbers(cells, self.decimal if cells.dtype == pl.String else None, partial(self._at, column, first))

    def _at(self, column: pl.Series, first: int, index: int, message: str) -> ValueError:
        return self.fault(first + index, f"in {column.name!r}, {message}")

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except pl.exceptions.PolarsError as error:
            raise self.fault(None, f"cannot be read as Parquet: {error}") from error


def _spell(column: pl.Series) -> pl.Series:
    """A column as a CSV would have it."""
    if column.dtype.is_nested() or column.dtype == pl.Binary:
        return pl.repeat(f"<{column.dtype}>", len(column), eager=True)
    return (column.to_physical() if column.dtype == pl.Duration else column).cast(pl.String)
