"""Blocks of delimited text to typed frames.

Polars reads a block. If it cannot, since the block has blank rows, words for missing values or
the like, the block is split into cells first.
"""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

import numpy as np
import polars as pl

from fusiongaf.data import text
from fusiongaf.data.cells import to_numbers, why_unreadable
from fusiongaf.data.errors import fault
from fusiongaf.data.tables.layout import Layout
from fusiongaf.options.messages import Message, Option


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a table.

    Attributes:
        lines: Each row's line in the file.
        filled: If some rows were empty and so left out, a mask over all the rows.
        errors: For a column with a cell that is no number, the first such row and the reason.
    """

    frame: pl.DataFrame
    lines: range | np.ndarray
    filled: np.ndarray | None = None
    errors: dict[int, tuple[int, str]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class BlockReader:
    """Reads the lines of one table.

    Attributes:
        separator: One character. A space stands for any run of white space.
        texts: The columns to keep as text. The others become Float64.
        ragged: Whether rows may differ in length.
    """

    place: object
    layout: Layout
    separator: str
    quote: str
    decimal: str | None
    texts: set[int]
    ragged: bool

    def read(self, source: Iterator[tuple[int, bytes]]) -> Iterator[Block]:
        for first, data in self._whole_records(source):
            if self.separator == " ":
                data = b"\n".join([b" ".join(line.split()) for line in data.split(b"\n")])
            yield self._read_regular(first, data) or self._read_cells(first, data)

    def _whole_records(self, source: Iterator[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
        """The blocks from the first row of data on, none of which ends inside quotes."""
        start = self.layout.rows[0][0]
        for first, data in source:
            if first < start:
                data = b"".join(data.split(b"\n", start - first)[start - first :])
            if self.quote.encode() in data:
                parts = [data]
                quotes = text.count(data, self.quote)
                while quotes % 2 and (following := next(source, None)):
                    parts.append(following[1])
                    quotes += text.count(following[1], self.quote)
                data = b"".join(parts)
            if data:
                yield max(first, start), data

    @cached_property
    def _schema(self) -> dict[str, pl.DataType]:
        width = max(self.layout.width, self.layout.fields)
        schema: dict[str, pl.DataType] = dict.fromkeys(map(str, range(width)), pl.Float64())
        schema.update((str(column), pl.String()) for column in self.texts)
        return schema

    def _read_regular(self, first: int, data: bytes) -> Block | None:
        """A block whose lines are all rows and whose numbers are all plain, or None."""
        # With decimal commas, a point marks thousands, which Polars would misread.
        if self.decimal == "," and b"." in data:
            return None
        quoted = self.quote.encode() in data
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=self.separator,
                quote_char=self.quote if quoted else None,
                schema=self._schema,
                decimal_comma=self.decimal == ",",
                missing_columns="insert" if self.layout.fields < self.layout.width else None,
            )
        except pl.exceptions.PolarsError:
            return None
        count = len(frame)
        if quoted and (count != text.count(data, "\n") or self._has_stray_quotes(frame)):
            return None
        for column in range(self.layout.width, self.layout.fields):
            if frame.drop_in_place(str(column)).null_count() < count:
                return None
        last = frame.to_series(min(self.layout.width, self.layout.fields) - 1)
        if last.has_nulls():
            separators = count * (self.layout.fields - 1)
            if not self.ragged and text.count(data, self.separator) != separators:
                return None
            if _may_have_empty_rows(frame, last):
                return None
        return Block(frame, range(first, first + count))

    def _has_stray_quotes(self, frame: pl.DataFrame) -> bool:
        """Polars keeps the quotes of a cell that begins with a space."""
        pattern = rf"^\s+{self.quote}"
        return any(frame[str(column)].str.contains(pattern).any() for column in self.texts)

    def _read_cells(self, first: int, data: bytes) -> Block:
        cells, counts, lines = self._split(first, text.decode(self.place, first, data))
        starts = counts.cumsum() - counts
        # How many fields each row has, up to its last one that is not blank.
        written = np.flatnonzero((cells.str.strip_chars() != "").to_numpy())
        row_of = np.searchsorted(starts, written, "right") - 1
        used = np.zeros(len(counts), np.int64)
        used[row_of] = written - starts[row_of] + 1
        kept = used > 0
        # A line of separators is an empty row of the table. A blank line is no row at all.
        filled = kept[kept | (counts > 1)]
        starts = starts[kept]
        counts = counts[kept]
        lines = lines[kept]
        width = self._check_widths(cells, starts, counts, used[kept], lines)
        cells = cells.append(pl.Series([None], dtype=pl.String))

        def pick(columns: list[int]) -> pl.Series:
            """The cells of these columns, row by row. A short row gets the null at the end."""
            wanted = np.array(columns, np.int64)
            present = wanted < counts[:, None]
            return cells.gather(np.where(present, starts[:, None] + wanted, len(cells) - 1).ravel())

        texts = set(self.texts)
        if len(texts) == self.layout.width:
            texts.update(range(width))
        numeric = [column for column in range(width) if column not in texts]
        spelled = pick(numeric)
        values, unreadable = to_numbers(spelled, self.decimal)
        errors = {}
        positions, firsts = np.unique(unreadable % max(1, len(numeric)), return_index=True)
        for position, index in zip(positions, unreadable[firsts].tolist(), strict=True):
            row = index // len(numeric)
            errors[numeric[position]] = (row, self._reason(spelled[index], lines[row]))

        frame = pl.DataFrame(height=len(lines))
        if numeric:
            values = values.reshape(len(lines), len(numeric))
            frame = pl.from_numpy(values, [str(column) for column in numeric], orient="row")
        for column in sorted(texts):
            frame.insert_column(column, pick([column]).alias(str(column)))
        return Block(frame, lines, None if filled.all() else filled, errors)

    def _reason(self, cell: str, line: int) -> str:
        reason = why_unreadable(cell, self.decimal)
        if self.layout.names is None and line == self.layout.rows[0][0]:
            return Message(reason, " If this row is a header, pass ", Option("header", True), ".")
        return reason

    def _check_widths(
        self,
        cells: pl.Series,
        starts: np.ndarray,
        counts: np.ndarray,
        used: np.ndarray,
        lines: np.ndarray,
    ) -> int:
        """Refuse a row with too many fields or too few. Return the block's number of columns."""
        layout = self.layout
        if self.ragged and layout.names is None:
            return max(layout.width, int(used.max(initial=0)))
        fewest = 0 if self.ragged else min(layout.width, layout.fields)
        wrong = (used > layout.width) | (counts < fewest)
        if not wrong.any():
            return layout.width
        row = wrong.argmax()
        beginning = cells[int(starts[row])][:40]
        parts: list[str | Option] = [
            f"expected {layout.width} fields, found {counts[row]}, from {beginning!r} on."
        ]
        if layout.names and lines[row] == layout.rows[0][0]:
            parts += [" Name each field in the header or, to read the rows without it, pass "]
            parts += [Option("skip", int(lines[row]) - 1), "."]
        raise fault(self.place, lines[row], *parts)

    def _split(self, first: int, block: str) -> tuple[pl.Series, np.ndarray, np.ndarray]:
        """Every cell in turn, and each row's count of cells and its line."""
        if self.quote not in block:
            rows = pl.Series(block.split("\n")).str.split(self.separator)
            counts = rows.list.len().to_numpy().astype(np.int64)
            return rows.explode(), counts, first + np.arange(len(rows))
        reader = csv.reader(
            io.StringIO(block),
            delimiter=self.separator,
            quotechar=self.quote,
            skipinitialspace=True,
        )
        records = []
        lines = [first]
        try:
            for record in reader:
                spans_lines = first + reader.line_num - lines[-1] > 1
                if spans_lines and any(map(self._holds_rows, record)):
                    raise csv.Error("a quote is never closed")
                records.append(record or [""])
                lines.append(first + reader.line_num)
        except csv.Error as error:
            raise fault(self.place, lines[-1], f"the quotes do not pair up ({error}).") from error
        cells = pl.Series(list(chain.from_iterable(records)), dtype=pl.String)
        return cells, np.array(list(map(len, records))), np.array(lines[:-1])

    def _holds_rows(self, cell: str) -> bool:
        """Whether a quoted cell has run on over whole rows of the table."""
        return cell.partition("\n")[2].count(self.separator) >= max(1, self.layout.width - 1)


def _may_have_empty_rows(frame: pl.DataFrame, last: pl.Series) -> bool:
    first = frame.to_series(0).filter(last.is_null())
    if first.dtype == pl.String:
        first = first.str.strip_chars().replace("", None)
    return first.has_nulls()
