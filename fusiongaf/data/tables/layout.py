"""Find the separator, the header and the first row of data in the first lines of a table."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from fusiongaf.data.cells import is_missing, is_number
from fusiongaf.data.options import fault
from fusiongaf.data.tables.names import role_of, words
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
    if (
        len(lines) > 1
        and not re.search(r"[,;\t|]|^[-\d]", lines[0][1])
        and all(re.fullmatch(r"-?\d+(,\d+)?", text) for _, text in lines[1:])
    ):
        return "\t"  # One named column, with decimal commas.
    lines = list(islice(((number, text[:400]) for number, text in reversed(lines) if re.search(r"\d", text)), 3))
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
    try:
        rows = split_rows(lines, separator)
    except csv.Error as error:
        raise fault(file, lines[0][0], f"the lines from here on are not a table ({error}).") from error
    if not rows:
        raise fault(file, None, "the file is empty.")
    wordy = [not _has_readings(cells) for _, cells in rows]
    if all(wordy):
        raise fault(
            file, rows[0][0], "there is no row of numbers below this one. If a long preamble hides them, pass skip=."
        )
    filled = [len(cells) - cells.count("") for _, cells in rows]
    full = sorted(count for count, text in zip(filled, wordy, strict=True) if not text)[wordy.count(False) // 2]
    wide = [text and count >= min(full, max(2, full / 2)) for text, count in zip(wordy, filled, strict=True)]

    def is_detail(index: int) -> bool:
        """A line such as `Rate,50` or `Exported 2024-01-31` above the table."""
        cells = rows[index][1]
        narrow, comment = filled[index] <= max(2, full / 2), cells[0].startswith("#")
        if is_number(cells[0]) or not (narrow or comment or 2 * sum(map(is_number, cells)) < filled[index] < full):
            return False
        above_header = any(wide[index + 1 :]) and not (filled[index] >= full and any(wide[:index]))
        return above_header or (filled[index] < full and (comment or not any(map(is_number, cells))))

    start = next((index for index in range(len(rows)) if not wordy[index] and not is_detail(index)), wordy.index(False))
    above = [index for index in range(start) if wide[index]]
    # A header has more distinct or more familiar cells than a row of units, and no blank line parts it from the data.
    best = max(above, key=lambda at: (*_worth(rows[at][1]), rows[at][0] - at), default=None)
    if header is False:
        best, start = None, min([start, *above])
    elif best is None and (header or _is_numeric_header(file, rows[start:])):
        best, start = start, start + 1
    if start == len(rows):
        raise fault(file, rows[-1][0], "there are no rows below the header.")
    skipped = [row for index, row in enumerate(rows[:start]) if index != best]
    notes = [f"line {line} is not data: {' '.join(filter(None, cells))[:60]!r}" for line, cells in skipped]
    names = None if best is None else rows[best][1]
    if names:  # NumPy writes its header as a comment.
        names = names[1:] if names[0] == "#" and separator == " " else [names[0].removeprefix("# "), *names[1:]]
    return Layout(separator, names, rows[start:], notes)


def _has_readings(cells: list[str]) -> bool:
    if any(is_number(cell) or is_time(cell) for cell in cells):
        return True
    return 2 * sum(is_missing(cell) and cell.strip("-–—") != "" for cell in cells) > len(cells)


def _worth(cells: list[str]) -> tuple[int, int]:
    return len({cell for cell in cells if not is_missing(cell)}), sum(role_of(cell) is not None for cell in cells[:50])


def _is_numeric_header(file: object, rows: list[Row]) -> bool:
    """Whether a first row with numbers in it names the columns, as `label,0,1,2` and `class,400.5,401` do."""
    (line, first), below = rows[0], [cells for _, cells in rows[1:]]
    ends = {*range(min(4, len(first))), *range(max(0, len(first) - 4), len(first))}
    texts = [column for column in ends if not is_number(first[column]) and not is_missing(first[column])]
    under = {column: [cells[column] for cells in below if column < len(cells)] for column in texts}
    # "run", "patient" and "day" are as likely to be classes as the names of columns.
    named = [at for at in texts if role_of(first[at]) in ("label", "time") or "id" in words(first[at])]
    if any(first[column] not in under[column] for column in named):
        return bool(below)
    if any(first[column] in under[column] for column in texts) or any(map(is_missing, first[1:-1])):
        return False
    ordered = _is_ramp if not texts or _is_ramp(first) else _is_axis
    if not below or not ordered(first) or any(map(ordered, below[:2])):
        return False
    counts_columns = len(first) > 6 and "1" in first[:3] and any(re.search(r"[.,]\d", cell) for cell in below[0])
    if counts_columns or first[0] == "" or any(is_number(cell) for column in texts for cell in under[column]):
        return True
    raise fault(file, line, "is this row a header or a series? Pass header=True or header=False.")


def _is_axis(cells: list[str]) -> bool:
    """Whether the row's numbers only rise or only fall, as wavelengths do."""
    numbers = (float(cell) for cell in cells if re.fullmatch(r"\d+(\.\d+)?", cell))
    signs = [(after > before) - (after < before) for before, after in pairwise(numbers)]
    return len(signs) > max(6, len(cells) - 6) and abs(sum(signs)) == len(signs)


def _is_ramp(cells: list[str]) -> bool:
    """Whether the row's numbers, or its dates, run in even steps."""
    if len(cells) > 3 and all(map(is_time, cells[1:-1])):
        return True
    numbers = [float(cell) for cell in cells[:16] if re.fullmatch(r"-?\d+(\.\d+)?", cell)]
    steps = {round(after - before, 6) for before, after in pairwise(numbers)}
    return len(numbers) > 2 and len(steps) == 1 and steps != {0}
