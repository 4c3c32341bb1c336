"""A sheet of a workbook, read as the CSV that it would be saved as, so that a line's number is its row's."""

import csv
import io
from datetime import timedelta
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from fusiongaf.data.cells import is_number
from fusiongaf.data.options import File, Options, fault
from fusiongaf.data.tables.delimited import Delimited, head
from fusiongaf.data.tables.layout import find_layout
from fusiongaf.data.zips import check_size


def open_workbook(file: File, options: Options) -> Delimited:
    stream = io.BytesIO(file.read_bytes())
    check_size(stream, file)
    stream.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(stream)
        name = options.sheet or _sheet_of_numbers(file, book)
        if name not in book.sheet_names:
            raise fault(file, None, f"there is no sheet {name!r}; the sheets are {book.sheet_names}.")
        rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise fault(file, None, f"cannot be read as a workbook: {error}") from error

    saved = io.StringIO()
    csv.writer(saved, lineterminator="\n").writerows(map(_spell, row) for row in rows)
    place = f"{file}, sheet {name!r}"
    lines = head(list(enumerate(saved.getvalue().split("\n"), 1))[options.skip :])
    layout = find_layout(place, lines, ",", options.header)
    layout.notes.extend(f"sheet {other!r} left out" for other in book.sheet_names if other != name)
    return Delimited(place, iter([(1, saved.getvalue().encode())]), layout, options.decimal)


def _sheet_of_numbers(file: File, book: CalamineWorkbook) -> str:
    def has_numbers(name: str) -> bool:
        rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=200)
        return sum(is_number(str(cell)) for row in rows for cell in row[:200]) > 2

    names = book.sheet_names if len(book.sheet_names) == 1 else list(filter(has_numbers, book.sheet_names))
    if len(names) != 1:
        raise fault(file, None, f"which sheet holds the series? Pass sheet= with one of {book.sheet_names}.")
    return names[0]


def _spell(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return str(cell.total_seconds()) if isinstance(cell, timedelta) else str(cell).replace("\n", " ")
