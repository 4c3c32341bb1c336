"""Tables in text: CSV, TSV, and numbers with spaces between them."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
import polars as pl

from fusiongaf.data import text
from fusiongaf.data.cells import decimal_mark, factorize
from fusiongaf.data.errors import fault
from fusiongaf.data.options import TABLE_OPTIONS, File, Options
from fusiongaf.data.tables.blocks import Block, BlockReader
from fusiongaf.data.tables.header import Header, resolve_options
from fusiongaf.data.tables.kinds import (
    Kind,
    key_columns,
    kind_of_time,
    kinds_of,
    spelled_columns,
    time_columns,
)
from fusiongaf.data.tables.layout import Layout, find_layout, find_separator, split_rows
from fusiongaf.data.tables.table import Table
from fusiongaf.data.tables.times import TimeParser, UnreadableTime, form_of
from fusiongaf.options.messages import as_message

_TWO_NUMBERS = re.compile(r"\d\"?[,;|\s]+\"?[-+.]?\d")
_MOST_CATEGORIES = 60_000


def head(lines: Iterable[tuple[int, str]]) -> list[tuple[int, str]]:
    """Enough lines to see a table's form: some 30 rows, or fewer long ones, after any preamble."""
    taken = []
    size = 0
    for number, line in lines:
        if line.strip(" \t,;"):
            taken.append((number, line))
            size += min(len(line), 500) + 100 if _TWO_NUMBERS.search(line) else 15
            if size > 3500:
                break
    return taken


def open_text(file: File, options: Options) -> Table:
    options.allow(file, *TABLE_OPTIONS, "header", "skip", "encoding")
    lines = head(islice(text.lines(file, options.encoding), options.skip, None))
    separator = find_separator(lines, options.decimal)
    # Polars has a cost for each column of each block, so long lines come in larger blocks.
    is_long = bool(lines) and len(lines[-1][1]) > 16_000
    source = text.blocks(file, options.encoding, text.BLOCK_BYTES * (4 if is_long else 1))
    if separator != ";" and any(line.rstrip().endswith(";") for _, line in lines[-3:]):
        lines = [(number, line.rstrip().removesuffix(";")) for number, line in lines]
        source = ((first, re.sub(rb";[ \t]*\n", b"\n", data)) for first, data in source)
    try:
        rows = split_rows(lines, separator)
    except csv.Error as error:
        problem = f"the lines from here on are not a table ({error})."
        raise fault(file, lines[0][0], problem) from error
    layout = find_layout(file, rows, options.header)
    table = read_delimited(file, source, layout, options, separator=separator)

    # Empty rows between the header and the data are rows of the user's table too.
    above = max(layout.last_skipped, options.skip)
    if layout.rows[0][0] - 1 > above:
        between = islice(text.lines(file, options.encoding), above, layout.rows[0][0] - 1)
        empty = sum(
            separator in line.strip(" ") and not line.strip(" \t,;|") for _, line in between
        )
        if empty:
            table.rows = empty + (np.arange(len(table)) if table.rows is None else table.rows)
            table.height += empty
    return table


def read_delimited(
    file: File,
    source: Iterator[tuple[int, bytes]],
    layout: Layout,
    options: Options,
    *,
    separator: str,
    quote: str = '"',
) -> Table:
    """Read a table of known layout from blocks of its lines."""
    header = Header(str(file), layout.names, layout.width)
    options = resolve_options(header, options, len(layout.rows))
    kinds = _find_kinds(header, layout, options)
    times = time_columns(header, options) if options.is_log else set()
    numeric = [column for column, kind in enumerate(kinds) if kind == "number"]
    decimal = options.decimal
    other_marks = {}
    if options.verbatim:
        texts = set(range(layout.width))
    else:
        texts = {at for at, kind in enumerate(kinds) if kind not in ("number", "empty")}
        texts |= spelled_columns(header, layout.sample, options)
        readings = [layout.sample[column] for column in numeric if column not in times]
        try:
            decimal = decimal or decimal_mark(readings, separator)
        except ValueError as error:
            raise fault(file, None, as_message(error)) from None
        # A logger may write its times with one decimal mark, and its readings with the other.
        other = "." if decimal == "," else ","
        mixed = [at for at in times if at in numeric and other in "".join(layout.sample[at])]
        other_marks = dict.fromkeys([] if options.decimal else mixed, other)
        texts.update(other_marks)
    reader = BlockReader(
        place=file,
        layout=layout,
        separator=separator,
        quote=quote,
        decimal=decimal,
        texts=texts,
        ragged=not options.is_log,
    )
    parsers = {}
    if options.is_log and options.time is not False:
        parsed = _times_to_parse(header, layout, kinds, options)
        parsers = {column: TimeParser(options.dayfirst) for column in parsed}
    joiner = _Joiner(parsers, compact=options.is_log)
    for block in reader.read(source):
        joiner.add(block)
    frame = joiner.finish()
    lines = joiner.lines
    return Table(
        frame=frame,
        header=header if frame.width == header.width else replace(header, width=frame.width),
        kinds=kinds + ["number"] * (frame.width - len(kinds)),
        options=options,
        locate=lambda row: f"{file}, line {_line_of(lines, row)}",
        height=joiner.height,
        rows=joiner.rows(),
        notes=layout.notes,
        errors=joiner.errors,
        swapped=joiner.swapped,
        decimal=decimal,
        other_marks=other_marks,
    )


def _find_kinds(header: Header, layout: Layout, options: Options) -> list[Kind]:
    kinds = kinds_of(layout.sample)
    for column in time_columns(header, options):
        kinds[column] = kind_of_time(header.hint(column), layout.sample[column], kinds[column])
    for column in layout.margins:
        if column < len(kinds):
            kinds[column] = "margin"
    return kinds


def _times_to_parse(
    header: Header, layout: Layout, kinds: list[Kind], options: Options
) -> list[int]:
    """The columns of times that are likely to be used. Any other is parsed if it is asked for."""
    given = [column for wanted in options.time_columns for column in header.matches(wanted)]
    keys = key_columns(header, options)
    first_of_form: dict[str, int] = {}
    for column in given or range(header.width):
        if kinds[column] == "time" and column not in keys:
            first = next(filter(None, layout.sample[column]), "")
            first_of_form.setdefault(form_of(first), column)
    return list(first_of_form.values())


def _line_of(lines: list[range | np.ndarray], row: int) -> int:
    for block in lines:
        if row < len(block):
            break
        row -= len(block)
    return int(block[row])


class _Joiner:
    """Joins blocks into one frame.

    With `compact`, each column is moved out of its block at once, into a buffer that grows in
    place. A long log then needs little more memory than its readings.
    """

    def __init__(self, parsers: dict[int, TimeParser], *, compact: bool) -> None:
        self.parsers = parsers
        self.compact = compact
        self.frames: list[pl.DataFrame] = []
        self.numbers: dict[int, bytearray] = {}
        self.texts: dict[int, _TextBuffer] = {}
        self.lines: list[range | np.ndarray] = []
        self.empty_rows: list[np.ndarray] = []
        self.errors: dict[int, tuple[int, str]] = {}
        self.swapped: dict[int, pl.Series] = {}
        self.length = 0
        self.height = 0

    def add(self, block: Block) -> None:
        for column, (row, reason) in block.errors.items():
            self.errors.setdefault(column, (self.length + row, reason))
        if block.filled is not None:
            self.empty_rows.append(self.height + np.flatnonzero(~block.filled))
        self.height += len(block.lines) if block.filled is None else len(block.filled)
        if not len(block.lines):
            return
        self.length += len(block.lines)
        self.lines.append(block.lines)
        if not self.compact:
            self.frames.append(block.frame)
            return
        for column, cells in enumerate(block.frame.iter_columns()):
            if column in self.parsers:
                self.parsers[column].add(cells)
            elif cells.dtype == pl.String:
                self.texts.setdefault(column, _TextBuffer()).add(cells)
            else:
                self.numbers.setdefault(column, bytearray()).extend(cells.to_numpy().data)

    def rows(self) -> np.ndarray | None:
        """The positions of the frame's rows among all the rows, if some were empty."""
        if not self.empty_rows:
            return None
        return np.delete(np.arange(self.height), np.concatenate(self.empty_rows))

    def finish(self) -> pl.DataFrame:
        if not self.compact:
            if len({frame.width for frame in self.frames}) > 1:
                return pl.concat(self.frames, how="diagonal")
            for frame in self.frames[1:]:
                self.frames[0].vstack(frame, in_place=True)
            return self.frames[0]
        columns = {at: pl.Series(np.frombuffer(data)) for at, data in self.numbers.items()}
        columns |= {at: buffer.finish() for at, buffer in self.texts.items()}
        for column, parser in self.parsers.items():
            try:
                columns[column], swapped = parser.finish()
            except UnreadableTime as error:
                columns[column] = pl.repeat(None, self.length, eager=True)
                self.errors[column] = (error.row, error.reason)
                continue
            if swapped is not None:
                self.swapped[column] = swapped
        return pl.DataFrame([columns[at].alias(str(at)) for at in sorted(columns)])


class _TextBuffer:
    """A column of text, which becomes an Enum unless it has very many distinct cells."""

    def __init__(self) -> None:
        self.categories: dict[str, int] = {}
        self.codes: list[np.ndarray] = []
        self.plain: list[pl.Series] = []

    def add(self, cells: pl.Series) -> None:
        if len(self.categories) > _MOST_CATEGORIES:
            self.plain.append(cells)
            return
        spellings, codes = factorize(cells)
        positions = [self.categories.setdefault(cell, len(self.categories)) for cell in spellings]
        dtype = np.min_scalar_type(len(self.categories))
        self.codes.append(np.array(positions, dtype)[codes])

    def finish(self) -> pl.Series:
        cells = pl.Series(np.concatenate(self.codes)).cat.to(pl.Enum(list(self.categories)))
        return pl.concat([cells.cast(pl.String), *self.plain]) if self.plain else cells
