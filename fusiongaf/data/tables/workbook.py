"""A sheet of a workbook as a table. Its numbers and dates keep their types."""

import io
import math
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook

from fusiongaf.data.cells import decimal_mark, is_missing, is_number
from fusiongaf.data.errors import either, fault
from fusiongaf.data.options import TABLE_OPTIONS, File, Options
from fusiongaf.data.tables.frames import make_table
from fusiongaf.data.tables.header import Header
from fusiongaf.data.tables.kinds import SAMPLE_ROWS
from fusiongaf.data.tables.layout import Row, find_layout
from fusiongaf.data.tables.table import Table
from fusiongaf.data.zips import check_size
from fusiongaf.options.messages import Option, as_message

_MOST_PREAMBLE_ROWS = 200


def open_workbook(file: File, options: Options) -> Table:
    options.allow(file, *TABLE_OPTIONS, "header", "skip", "sheet")
    name, others, rows = read_sheet(file, options.sheet)
    place = f"{file}, sheet {name!r}"
    layout = find_layout(place, _first_rows(rows, options.skip), options.header)
    first = layout.rows[0][0] - 1
    # Empty rows below the header are rows of the user's table.
    start = min(first, layout.last_skipped) if layout.last_skipped else first
    columns = list(zip(*rows[start:], strict=True))
    for column in range(layout.width, len(columns)):
        filled = [row for row, cell in enumerate(columns[column]) if cell != ""]
        if filled and column not in layout.margins and layout.names:
            problem = f"expected {layout.width} fields, found {column + 1}."
            raise fault(place, start + filled[0] + 1, problem)
    if layout.names or options.is_log:
        columns = columns[: layout.width]

    texts = [[cell for cell in cells[:SAMPLE_ROWS] if isinstance(cell, str)] for cells in columns]
    try:
        decimal = options.decimal or decimal_mark(texts, ",")
    except ValueError as error:
        raise fault(place, None, as_message(error)) from None
    frame = pl.DataFrame(
        [_to_series(cells, decimal).alias(str(at)) for at, cells in enumerate(columns)]
    )
    header = Header(place, layout.names, frame.width)

    def locate(row: int) -> str:
        return f"{place}, line {start + row + 1}"

    table = make_table(frame, header, options, locate, is_sheet=True)
    table.decimal = decimal
    table.notes = layout.notes + [f"sheet {other!r} left out" for other in others]
    for column in layout.margins:
        if column < frame.width:
            table.kinds[column] = "margin"
    return table


def read_sheet(
    file: File, name: str | None, *, numeric: bool = True
) -> tuple[str, list[str], list[list[Any]]]:
    """A sheet's name, the other sheets' names, and its rows.

    By default it is the one sheet that has numbers or, if not `numeric`, the first.
    """
    stream = io.BytesIO(file.read_bytes())
    check_size(stream, file)
    stream.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(stream)
        names = book.sheet_names
        if name is None:
            name = _sheet_of_numbers(file, book) if numeric and len(names) > 1 else names[0]
        if name not in names:
            raise fault(file, None, f"there is no sheet {name!r}; the sheets are {names}.")
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        rows = sheet.to_python(skip_empty_area=False)
    except CalamineError as error:
        raise fault(file, None, f"cannot be read as a workbook: {error}") from error
    return name, [other for other in names if other != name], rows


def spell(cell: Any) -> str:
    """A cell as text."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, timedelta):
        return str(cell.total_seconds())
    return str(cell).replace("\n", " ").strip()


def _sheet_of_numbers(file: File, book: CalamineWorkbook) -> str:
    names = []
    for name in book.sheet_names:
        rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=200)
        if sum(is_number(str(cell)) for row in rows for cell in row[:200]) > 2:
            names.append(name)
    if len(names) != 1:
        options = either([Option("sheet", name) for name in names or book.sheet_names])
        question = "which sheet holds the series? Pass "
        raise fault(file, None, question, options, ".", kind="ambiguous")
    return names[0]


def _first_rows(rows: list[list[Any]], skip: int) -> list[Row]:
    """Enough rows, as text, to tell the header from the data."""
    taken: list[Row] = []
    with_numbers = 0
    for index in range(skip, len(rows)):
        cells = [spell(cell) for cell in rows[index]]
        if any(cells):
            taken.append((index + 1, cells))
            with_numbers += sum(map(is_number, cells[:50])) > 1
        if with_numbers == SAMPLE_ROWS or len(taken) == _MOST_PREAMBLE_ROWS:
            break
    return taken


def _to_series(cells: Sequence[Any], decimal: str | None) -> pl.Series:
    """A column in the type that its cells share, or else as text."""
    values = [None if cell == "" else cell for cell in cells]
    types = set(map(type, values)) - {type(None)}
    if types == {bool}:
        return pl.Series([None if value is None else str(value) for value in values])
    if types <= {float, int}:
        return pl.Series(values, dtype=pl.Float64, strict=False)
    if types == {date, datetime}:  # A stamp at midnight comes as a date.
        values = [datetime.combine(at, time()) if type(at) is date else at for at in values]
        return pl.Series(values)
    if len(types) == 1:
        return pl.Series(values)
    if types == {float, str} and _are_readings(values):
        return pl.Series([math.nan if type(value) is str else value for value in values])
    spelled = [None if value is None else spell(value) for value in values]
    if decimal == ",":
        spelled = [
            text.replace(".", ",") if text and type(value) is float else text
            for text, value in zip(spelled, values, strict=True)
        ]
    return pl.Series(spelled, dtype=pl.String)


def _are_readings(values: list[Any]) -> bool:
    """Whether they are fractions, and words for a missing value. Among labels, NA may be one."""
    if not all(is_missing(value.strip()) for value in values if type(value) is str):
        return False
    return any(type(value) is float and value % 1 for value in values)
