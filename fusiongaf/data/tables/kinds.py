"""Tell from a column's first cells what it holds, and so how to read it."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np

from fusiongaf.data.cells import is_missing, is_number
from fusiongaf.data.options import Options, names_column
from fusiongaf.data.tables.header import Header
from fusiongaf.data.tables.names import TIME_PARTS, hints_at_label, hints_at_time, odd_ones, role_of
from fusiongaf.data.tables.times import is_compact_time, is_time

Kind = Literal["number", "text", "time", "switch", "empty", "margin", "nested"]
"""A switch holds true and false, a margin lies beside the table, and nested cells hold lists."""

SAMPLE_ROWS = 30

_NEARLY_A_NUMBER = re.compile(
    r"\W*\d[\d.,]*(?:e[-+]?\d+)?(?:\W*$|\s|°)|\d+[.,]\d+[^\d.,]|[-+]?inf$", re.IGNORECASE
)
_PLAIN_NUMBER = re.compile(r"[-+]?\d+\.?\d*([eE][-+]?\d+)?")


def kinds_of(columns: Sequence[Sequence[str]]) -> list[Kind]:
    """What each column holds. Thousands of columns of plain numbers are told at a glance."""
    inner = columns[1:-1]
    if len(inner) < 16:
        return [kind_of(cells) for cells in columns]
    try:
        np.array([[cells[0] for cells in inner], [cells[-1] for cells in inner]], np.float64)
    except ValueError:
        return [kind_of(cells) for cells in columns]
    numbers: list[Kind] = ["number"]
    return [kind_of(columns[0]), *numbers * len(inner), kind_of(columns[-1])]


def kind_of(cells: Sequence[str]) -> Kind:
    """What these cells hold."""
    if is_number(cells[-1]) and (cells[0][-1:].isdecimal() or is_missing(cells[0])):
        return "number"
    present = [cell for cell in cells if not is_missing(cell)]
    if not present:
        return "empty"
    if {cell.lower() for cell in present} <= {"true", "false"}:
        return "switch"
    if 2 * sum(map(is_time, present)) > len(present):
        return "time"
    # Numbers with a unit or a typing slip are refused by their line, and not left out as text.
    numeric = sum(bool(_NEARLY_A_NUMBER.match(cell)) for cell in present)
    return "number" if 2 * numeric >= len(present) else "text"


def kind_of_time(name: str, cells: Sequence[str], kind: Kind) -> Kind:
    """The kind of a column that is named as a time, in which `20240131` is a date."""
    first = next(filter(None, cells), "")
    if name.lower() in TIME_PARTS and kind != "time":
        return kind
    if is_compact_time(first) or ("dat" in name.lower() and re.fullmatch(r"\d{5}|\d{8}", first)):
        return "time"
    if kind in ("text", "number") and not is_number(first) and re.search(r"\d", first):
        return "time"
    return kind


def named_columns(header: Header, options: Options) -> Sequence[int]:
    """The columns whose names are worth reading. A wide table's numbered steps are not."""
    if header.written is None:
        return []
    if options.is_log or header.width < 64:
        return range(header.width)
    return odd_ones(header.written) or [
        column for column, name in enumerate(header.written) if not name[-1:].isdecimal()
    ]


def time_columns(header: Header, options: Options) -> set[int]:
    """The columns that a name or `time=` gives as times."""
    hints = {column: header.hint(column) for column in named_columns(header, options)}
    named = {at for at, name in hints.items() if role_of(name) == "time" or hints_at_time(name)}
    return named.union(*(header.matches(wanted) for wanted in options.time_columns))


def key_columns(header: Header, options: Options) -> set[int]:
    """The columns that options give as the label, the group, the series or the channel."""
    given = (options.label, options.group, options.series, options.channel)
    return {at for wanted in given if names_column(wanted) for at in header.matches(wanted)}  # type: ignore[arg-type]


def spelled_columns(header: Header, sample: Sequence[Sequence[str]], options: Options) -> set[int]:
    """The columns of numbers to keep as text, since as labels or IDs 007 and 7 would differ."""
    likely = [
        column
        for column in named_columns(header, options)
        if role_of(header.hint(column)) in ("label", "id") or hints_at_label(header.hint(column))
    ]
    if header.written and not header.hint(0):
        likely.append(0)
    spelled = key_columns(header, options) | {at for at in likely if not _has_readings(sample[at])}
    if header.written is None and not options.is_log:
        spelled.add(next(column for column, cells in enumerate(sample) if any(cells)))
    return spelled


def _has_readings(cells: Sequence[str]) -> bool:
    """Whether the cells hold fractions that seldom repeat, as readings do and labels do not."""
    plain = (cell.replace(",", ".") for cell in set(cells[:SAMPLE_ROWS]))
    numbers = [float(cell) for cell in plain if _PLAIN_NUMBER.fullmatch(cell)]
    return any(number % 1 for number in numbers) and 2 * len(numbers) > len(cells[:SAMPLE_ROWS])
