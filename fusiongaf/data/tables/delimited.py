"""Tables in text: CSV, TSV, and numbers parted by spaces."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, zip_longest

import numpy as np
import polars as pl

from fusiongaf.data import text
from fusiongaf.data.cells import decimal_mark, to_numbers
from fusiongaf.data.options import File, Options, fault
from fusiongaf.data.tables.layout import Layout, find_layout, find_separator
from fusiongaf.data.tables.table import Block, name_of

_TWO_NUMBERS = re.compile(r"\d\"?[,;|\s]+\"?[-+.]?\d")


def head(lines: Iterable[tuple[int, str]]) -> list[tuple[int, str]]:
    """Enough lines to see a table's form: some 30 rows, fewer if they are long, and more if they may be a preamble."""
    taken, size = [], 0
    for number, line in lines:
        if line.strip(" \t,;"):
            taken.append((number, line))
            size += min(len(line), 500) + 100 if _TWO_NUMBERS.search(line) else 15
            if size > 3500:
                break
    return taken


def open_text(file: File, options: Options) -> "Delimited":
    lines = head(line for line in text.lines(file, options.encoding) if line[0] > options.skip)
    layout = find_layout(file, lines, find_separator(lines, options.decimal), options.header)
    return Delimited(file, text.blocks(file, options.encoding), layout, options.decimal)


class Delimited:
    """A table of known layout. Polars reads each block that is regular; the others are read cell by cell."""

    def __init__(self, file: object, source: Iterator[tuple[int, bytes]], layout: Layout, decimal: str | None) -> None:
        self.file, self.source, self.layout, self.decimal, self.notes = file, source, layout, decimal, layout.notes
        rows = [cells for _, cells in layout.rows]
        self.sample = list(zip_longest(*rows, fillvalue=""))
        names = layout.names or []
        if names:
            self.sample = (self.sample + [("",) * len(rows)] * len(names))[: len(names)]
        while not any(self.sample[-1]) and not (names and names[len(self.sample) - 1]):  # A trailing separator.
            self.sample.pop()
        self.names = names[: len(self.sample)] or None

    def fault(self, line: int | None, message: str) -> ValueError:
        return fault(self.file, line, message)

    def blocks(self, numbers: Sequence[int], texts: Sequence[int], *, ragged: bool) -> Iterator[Block]:
        try:
            self.decimal = self.decimal or decimal_mark([self.sample[at] for at in numbers], self.layout.separator)
        except ValueError as error:
            raise self.fault(None, str(error)) from None
        for first, data in self._records():
            if self.layout.separator == " ":
                data = b"\n".join([b" ".join(line.split()) for line in data.split(b"\n")])
            block = self._read_regular(first, data, numbers, texts, ragged)
            block = block or self._read_cells(first, data, numbers, texts, ragged)
            if len(block.lines):
                yield block

    def _records(self) -> Iterator[tuple[int, bytes]]:
        """The blocks from the first row of data on, none of which ends inside quotes."""
        start, quote = self.layout.rows[0][0], self.layout.quote
        for first, data in self.source:
            if first < start:
                data = b"".join(data.split(b"\n", start - first)[start - first :])
            if quote.encode() in data:
                parts, quotes = [data], text.count(data, quote)
                while quotes % 2 and (following := next(self.source, None)):
                    parts.append(following[1])
                    quotes += text.count(following[1], quote)
                data = b"".join(parts)
            if data:
                yield max(first, start), data

    def _read_regular(
        self, first: int, data: bytes, numbers: Sequence[int], texts: Sequence[int], ragged: bool
    ) -> Block | None:
        """A block whose lines are all rows and whose numbers are all plain, or None."""
        separator, width = self.layout.separator, len(self.sample)
        if self.decimal == "," and b"." in data:
            return None
        quoted, keys = self.layout.quote.encode() in data, list(map(str, range(width)))
        schema: dict[str, pl.DataType] = dict.fromkeys(keys, pl.Float64())
        others = {*range(width)}.difference(numbers)
        schema.update((keys[column], pl.String()) for column in others)
        try:
            frame = pl.read_csv(
                data,
                has_header=False,
                separator=separator,
                quote_char=self.layout.quote if quoted else None,
                schema=schema,
                decimal_comma=self.decimal == ",",
            )
        except pl.exceptions.PolarsError:
            return None
        count = len(frame)
        if quoted and count != text.count(data, "\n"):
            return None
        if not ragged and frame[keys[-1]].has_nulls() and text.count(data, separator) != count * (width - 1):
            return None
        cells = {column: frame.drop_in_place(keys[column]) for column in others}
        values = frame.to_numpy(order="c", writable=True)
        if not np.isfinite(values).all() and (np.isinf(values).any() or np.isnan(values).all(axis=1).any()):
            return None
        if (ordered := sorted(numbers)) != list(numbers):
            values = values.take(np.searchsorted(ordered, numbers), axis=1)
        return Block(values, cells, np.arange(first, first + count))

    def _read_cells(self, first: int, data: bytes, numbers: Sequence[int], texts: Sequence[int], ragged: bool) -> Block:
        cells, counts, lines = self._split(first, text.decode(self.file, first, data))
        width, starts = len(self.sample), counts.cumsum() - counts
        # How many fields each row has up to its last one that is not blank.
        written = np.flatnonzero((cells.str.strip_chars() != "").to_numpy())
        row_of = np.searchsorted(starts, written, "right") - 1
        used = np.zeros(len(counts), np.int64)
        used[row_of] = written - starts[row_of] + 1
        starts, counts, lines, used = (part[used > 0] for part in (starts, counts, lines, used))

        if ragged and self.names is None and numbers[-1] == width - 1:
            numbers = [*numbers, *range(width, used.max(initial=0))]
        elif (wrong := (used > width) | (counts < (0 if ragged else width))).any():
            row = wrong.argmax()
            message = f"expected {width} fields, found {counts[row]}, from {cells[int(starts[row])][:40]!r} on."
            if self.names and lines[row] == self.layout.rows[0][0]:
                message += " If a title was taken for the header, pass over it with skip=."
            raise self.fault(lines[row], message)

        def pick(columns: Sequence[int]) -> pl.Series:
            at = np.array(columns)
            return cells.append(pl.Series([None], dtype=pl.String)).gather(
                np.where(at < counts[:, None], starts[:, None] + at, len(cells) - 1).ravel()
            )

        def fault_at(index: int, message: str) -> ValueError:
            row, column = divmod(index, len(numbers))
            if self.names is None and "not a number" in message and lines[row] == self.layout.rows[0][0]:
                message += " If this row is a header, pass header=True."
            return self.fault(lines[row], f"in {name_of(self, numbers[column])!r}, {message}")

        values = to_numbers(pick(numbers), self.decimal, fault_at).reshape(len(lines), len(numbers))
        return Block(values, {column: pick([column]) for column in texts}, lines)

    def _split(self, first: int, block: str) -> tuple[pl.Series, np.ndarray, np.ndarray]:
        """Every cell in turn, and each row's count of cells and line."""
        if self.layout.quote not in block:
            rows = pl.Series(block.split("\n")).str.split(self.layout.separator)
            return rows.explode(), rows.list.len().to_numpy().astype(np.int64), first + np.arange(len(rows))
        reader = csv.reader(
            io.StringIO(block), delimiter=self.layout.separator, quotechar=self.layout.quote, skipinitialspace=True
        )
        records, lines = [], [first]
        try:
            for record in reader:
                if reader.line_num + first - lines[-1] > 1 and any(self._swallows_rows(cell) for cell in record):
                    raise csv.Error("a quote is never closed")
                records.append(record or [""])
                lines.append(first + reader.line_num)
        except csv.Error as error:
            raise self.fault(lines[-1], f"the quotes do not pair up ({error}).") from error
        cells = pl.Series(list(chain.from_iterable(records)), dtype=pl.String)
        return cells, np.array(list(map(len, records))), np.array(lines[:-1])

    def _swallows_rows(self, cell: str) -> bool:
        return cell.partition("\n")[2].count(self.layout.separator) >= max(1, len(self.sample) - 1)
