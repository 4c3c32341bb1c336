"""Find the separator, the header and the first row of data in the first lines of a table."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from fusiongaf.data.cells import is_missing, is_number
from fusiongaf.data.options import fault
from fusiongaf.data.tables.names import role_of
from fusiongaf.data.tables.times import is_time

Row = tuple[int, list[str]]
"""A line's number and its cells."""


@dataclass(frozen=True)
class Layout:
    separator: str
    """One character. A space stands for any run of white space."""
    names: list[str] | None
    rows: list[Row]
    """The first rows of data."""
    notes: list[str]
    quote: str = '"'


def split_rows(lines: Sequence[tuple[int, str]], separator: str, quote: str = '"') -> list[Row]:
    """Split lines into stripped cells, and drop the blank rows."""
    texts = [" ".join(text.split()) if separator == " " else text for _, text in lines]
    reader = csv.reader((text + "\n" for text in texts), delimiter=separator, quotechar=quote, skipinitialspace=True)
    rows, taken = [], 0
    for record in reader:
        if any(cells := list(map(str.strip, record))):
            rows.append((lines[taken][0], cells))
        taken = reader.line_num
    return rows


def find_separator(lines: Sequence[tuple[int, str]], decimal: str | None) -> str:
    """The separator that leaves the most numbers in the last lines. Ties go to the rarer mark: 1,5;2,5."""
    lines = [(number, text[:400]) for number, text in lines if re.search(r"\d", text)][-3:]
    text = "".join(text for _, text in lines)
    marks = [mark for mark in "\t;|," if mark in text and (mark != "," or decimal != "," or '"' in text)]
    if marks == ["\t"]:
        return "\t"
    scores = {mark: sum(is_number(cell) for _, row in split_rows(lines, mark) for cell in row) for mark in marks}
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    spaced = any(len(text.split()) > 1 and any(map(is_number, text.split())) for _, text in lines)
    return " " if spaced else marks[0] if marks else "\t"


def find_layout(file: object, lines: Sequence[tuple[int, str]], separator: str, header: bool | None) -> Layout:
    """Tell the header and the data from titles, export details and rows of units."""
    rows = split_rows(lines, separator)
    if not rows:
        raise fault(file, None, "the file is empty.")
    wordy = [not any(is_number(cell) or is_time(cell) for cell in cells) for _, cells in rows]
    if all(wordy):
        raise fault(file, rows[0][0], "found no row of numbers from here on. For a long preamble, pass skip=.")
    filled = [len(cells) - cells.count("") for _, cells in rows]
    full = sorted(count for count, words in zip(filled, wordy, strict=True) if not words)[wordy.count(False) // 2]
    wide = [words and count >= min(full, max(2, full / 2)) for words, count in zip(wordy, filled, strict=True)]

    def is_detail(index: int) -> bool:
        """A line such as `Rate,50` or `Exported 2024-01-31` above the table."""
        cells = rows[index][1]
        if filled[index] > max(2, full / 2) and not cells[0].startswith("#"):
            return False
        above_header = any(wide[index + 1 :]) and not any(wide[:index] if filled[index] >= full else ())
        return not is_number(cells[0]) and (above_header or not any(map(is_number, cells)) or cells[0][:1] == "#")

    start = next((index for index in range(len(rows)) if not wordy[index] and not is_detail(index)), wordy.index(False))
    above = [index for index in range(start) if wide[index]]
    # Of a header and its row of units, the header has more distinct cells, or else more familiar ones.
    best = max(above, key=lambda index: _worth(rows[index][1]), default=None)
    if header is False:
        best, start = None, min([start, *above])
    elif best is None and (header or _is_numeric_header(file, rows[start:])):
        best, start = start, start + 1
    if start == len(rows):
        raise fault(file, rows[-1][0], "there are no rows below the header.")
    skipped = [row for index, row in enumerate(rows[:start]) if index != best]
    notes = [f"line {line} is not data: {' '.join(filter(None, cells))[:60]!r}" for line, cells in skipped]
    return Layout(separator, None if best is None else rows[best][1], rows[start:], notes)


def _worth(cells: list[str]) -> tuple[int, int]:
    return len({cell for cell in cells if not is_missing(cell)}), sum(role_of(cell) is not None for cell in cells[:50])


def _is_numeric_header(file: object, rows: list[Row]) -> bool:
    """Whether a first row with numbers in it names the columns, as `label,0,1,2` and `class,400.5,401` do."""
    (line, first), below = rows[0], [cells for _, cells in rows[1:]]
    ends = {*range(min(4, len(first))), *range(max(0, len(first) - 4), len(first))}
    words = [column for column in ends if not is_number(first[column]) and not is_missing(first[column])]
    under = {column: [cells[column] for cells in below if column < len(cells)] for column in words}
    if any(
        role_of(first[column]) and first[column].lower() != "run" and first[column] not in under[column]
        for column in words
    ):
        return bool(below)
    ramps = [_is_ramp(cells) for cells in (first, *below[:2])]
    if not below or not ramps[0] or any(ramps[1:]):
        return False
    if first[0] == "" or any(is_number(cell) for column in words for cell in under[column]):
        return True
    raise fault(file, line, "is this row a header or a series? Pass header=True or header=False.")


def _is_ramp(cells: list[str]) -> bool:
    """Whether the row's numbers, or its dates, run in even steps."""
    if len(cells) > 3 and all(map(is_time, cells[1:-1])):
        return True
    numbers = [float(cell) for cell in cells[:16] if re.fullmatch(r"-?\d+(\.\d+)?", cell)]
    steps = {round(after - before, 6) for before, after in pairwise(numbers)}
    return len(numbers) > 2 and len(steps) == 1 and steps != {0}
