"""Find the separator, the header and the first row of data in the first lines of a table."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice, pairwise, takewhile, zip_longest

from fusiongaf.data.cells import is_missing, is_number
from fusiongaf.data.errors import either, fault
from fusiongaf.data.tables.names import role_of, words
from fusiongaf.data.tables.times import is_time
from fusiongaf.options.messages import Option

Row = tuple[int, list[str]]
"""A line's number and its cells."""


@dataclass(eq=False)
class Layout:
    """The form of a table.

    Attributes:
        names: The header's cells, if there is a header.
        rows: The first rows of data.
        last_skipped: The last line above the data that is not blank, or 0.
        margins: Columns that lie beside the table: blank ones, or a block of settings.
    """

    names: list[str] | None
    rows: list[Row]
    notes: list[str] = field(default_factory=list)
    last_skipped: int = 0
    margins: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        sample = list(zip_longest(*(cells for _, cells in self.rows), fillvalue=""))
        names = self.names or []
        if names:
            blank = ("",) * len(self.rows)
            sample = (sample + [blank] * len(names))[: len(names)]
        # A separator at the end of each line makes no column.
        while not any(sample[-1]) and not (names and names[len(sample) - 1]):
            if len(sample) - 1 in self.margins:
                break
            sample.pop()
        self.sample = sample
        self.width = len(sample)
        self.names = names[: self.width] or None
        if names:
            unnamed = (column for column, name in enumerate(names[: self.width]) if not name)
            self.margins.update(column for column in unnamed if not any(sample[column]))
        else:
            self.margins.update(takewhile(lambda at: not any(sample[at]), range(self.width)))

    @cached_property
    def fields(self) -> int:
        """The fields that a full line has, which may be more or fewer than the columns."""
        return max(len(cells) for _, cells in self.rows)


def split_rows(lines: Sequence[tuple[int, str]], separator: str, quote: str = '"') -> list[Row]:
    """Split lines into stripped cells, and drop the blank rows."""
    texts = [" ".join(text.split()) if separator == " " else text for _, text in lines]
    reader = csv.reader(
        (text + "\n" for text in texts), delimiter=separator, quotechar=quote, skipinitialspace=True
    )
    rows = []
    taken = 0
    for record in reader:
        cells = list(map(str.strip, record))
        if any(cells):
            rows.append((lines[taken][0], cells))
        taken = reader.line_num
    return rows


def find_separator(lines: Sequence[tuple[int, str]], decimal: str | None) -> str:
    """The separator that leaves the most numbers in the last lines.

    A tie goes to the rarer mark, as in `1,5;2,5`. A space stands for any run of white space.
    """
    one_name = len(lines) > 1 and not re.search(r"[,;\t|]|^[-\d]", lines[0][1])
    if one_name and all(re.fullmatch(r"-?\d+(,\d+)?", text) for _, text in lines[1:]):
        return "\t"  # One column, with decimal commas.
    with_digits = (line for line in reversed(lines) if re.search(r"\d", line[1]))
    last = [(number, text[:400]) for number, text in islice(with_digits, 3)]
    if all(text.count(";") == 1 and not re.fullmatch(r"-?\d+,\d+;", text) for _, text in last):
        last = [(number, text.rstrip().removesuffix(";")) for number, text in last]
    joined = "".join(text for _, text in last)
    marks = [mark for mark in "\t;|," if mark in joined]
    if "," in marks and decimal == "," and '"' not in joined:
        marks.remove(",")
    if marks == ["\t"]:
        return "\t"
    scores = {
        mark: sum(is_number(cell) for _, row in split_rows(last, mark) for cell in row)
        for mark in marks
    }
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    if any(len(text.split()) > 1 and any(map(is_number, text.split())) for _, text in last):
        return " "
    return marks[0] if marks else "\t"


def find_layout(place: object, rows: list[Row], header: bool | None) -> Layout:
    """Tell the header and the data from titles, export details and rows of units."""
    if not rows:
        raise fault(place, None, "the file is empty.")
    settings = _settings_beside(rows)
    if settings:
        rows = [
            (line, ["" if at in settings else cell for at, cell in enumerate(cells)])
            for line, cells in rows
        ]
        rows = [row for row in rows if any(row[1])]
    start, candidates = _find_start(place, rows)
    best = max(candidates, key=lambda index: _header_score(rows, index), default=None)
    if header is False:
        best = None
        start = min([start, *candidates])
    elif best is None and (header or _is_numeric_header(place, rows[start:])):
        best = start
        start += 1
    if start == len(rows):
        raise fault(place, rows[-1][0], "there are no rows below the header.")

    notes = [
        f"line {line} is not data: {' '.join(filter(None, cells))[:60]!r}"
        for index, (line, cells) in enumerate(rows[:start])
        if index != best
    ]
    if settings:
        notes.append("the settings beside the data are left out")
    names = None
    if best is not None:
        names = rows[best][1]
        # NumPy writes its header as a comment.
        if names[0] == "#" and len(names) > len(rows[start][1]):
            names = names[1:]
        names = [names[0].removeprefix("# "), *names[1:]]
        if _has_row_names(names, rows[start:]):
            names = ["", *names]
            notes.append("the header is one field short, so the first column names the rows")
    last_skipped = rows[start - 1][0] if start else 0
    return Layout(names, rows[start:], notes, last_skipped, settings)


def _find_start(place: object, rows: list[Row]) -> tuple[int, list[int]]:
    """The position of the first row of data, and of the rows above it that could be a header."""
    has_readings = [_has_readings(cells) for _, cells in rows]
    if not any(has_readings):
        problem = "there is no row of numbers below this one. If a long preamble hides them, pass "
        raise fault(place, rows[0][0], problem, Option("skip"), ".")
    filled = [len(cells) - cells.count("") for _, cells in rows]
    counts = sorted(count for count, numeric in zip(filled, has_readings, strict=True) if numeric)
    full = counts[len(counts) // 2]
    half = max(2, full / 2)
    like_header = [
        not numeric and count >= min(full, half)
        for numeric, count in zip(has_readings, filled, strict=True)
    ]

    def is_detail(index: int) -> bool:
        """A line such as `Rate,50` or `Exported 2024-01-31` above the table."""
        cells = rows[index][1]
        if is_number(cells[0]):
            return False
        is_comment = cells[0].startswith("#")
        is_short = filled[index] < full
        numbers = sum(map(is_number, cells)) if is_short else 0
        if not (filled[index] <= half or is_comment or (is_short and 2 * numbers < filled[index])):
            return False
        if any(like_header[index + 1 :]) and (is_short or not any(like_header[:index])):
            return True
        return is_short and (is_comment or not numbers)

    data = (at for at, numeric in enumerate(has_readings) if numeric and not is_detail(at))
    start = next(data, has_readings.index(True))
    return start, [index for index in range(start) if like_header[index]]


def _has_readings(cells: list[str]) -> bool:
    if any(is_number(cell) or is_time(cell) for cell in cells):
        return True
    return 2 * sum(is_missing(cell) and cell.strip("-–—") != "" for cell in cells) > len(cells)


def _header_score(rows: list[Row], index: int) -> tuple[int, int, int]:
    """A header has more distinct or more familiar cells than a row of units has.

    Failing that, it has fewer blank lines between it and the data.
    """
    line, cells = rows[index]
    distinct = len({cell for cell in cells if not is_missing(cell)})
    familiar = sum(role_of(cell) is not None for cell in cells[:50])
    return distinct, familiar, line - index


def _settings_beside(rows: list[Row]) -> set[int]:
    """The columns of settings that an instrument writes beside its first rows of data.

    A blank column lies between them and the data, and they end before the data does.
    """
    if len(rows) < 6 or "" not in rows[-1][1] or len(rows[-1][1]) > 64:
        return set()
    columns = list(zip_longest(*(cells for _, cells in rows), fillvalue=""))
    data = [column for column, cells in enumerate(columns) if any(cells[-3:])]
    for side, spacer in (
        (range(data[0]), data[0] - 1),
        (range(data[-1] + 1, len(columns)), data[-1] + 1),
    ):
        if len(side) < 2 or any(columns[spacer]):
            continue
        # A title or export details stand above the data, and not beside its numbers.
        beside = [
            cells
            for _, cells in rows
            if len(cells) > data[-1] and is_number(cells[data[-1]])
            if any(cell and not is_number(cell) for cell in cells[side.start : side.stop])
        ]
        if len(beside) > 1:
            return set(side)
    return set()


def _has_row_names(names: list[str], rows: list[Row]) -> bool:
    """Whether each row begins with a name that the header has no field for, as R writes them."""
    if len(rows) < 2 or any(len(cells) != len(names) + 1 for _, cells in rows):
        return False
    if not names[-1] or not any(cells[-1] for _, cells in rows):
        return False
    firsts = [cells[0] for _, cells in rows]
    if len(set(firsts)) < len(firsts) or any(re.fullmatch(r"-?\d*[.,]\d+", at) for at in firsts):
        return False
    if role_of(names[0]) not in ("time", "id"):
        return True
    # The first name may belong to the first column, if it is the last name that is lacking.
    seconds = [cells[1] for _, cells in rows]
    counts_rows = firsts == [str(row + 1) for row in range(len(rows))]
    return counts_rows and (
        is_time(seconds[0]) or len(set(seconds)) < len(rows) or _is_ramp(seconds)
    )


def _is_numeric_header(place: object, rows: list[Row]) -> bool:
    """Whether a first row with numbers names the columns, as `label,0,1,2` and `class,400.5` do."""
    line, first = rows[0]
    below = [cells for _, cells in rows[1:]]
    ends = {*range(min(4, len(first))), *range(max(0, len(first) - 4), len(first))}
    texts = [at for at in ends if not is_number(first[at]) and not is_missing(first[at])]
    under = {at: [cells[at] for cells in below if at < len(cells)] for at in texts}
    # "run", "patient" and "day" are as likely to be classes as the names of columns.
    named = [
        at for at in texts if role_of(first[at]) in ("label", "time") or "id" in words(first[at])
    ]
    if any(first[at] not in under[at] for at in named):
        return bool(below)
    if any(first[at] in under[at] for at in texts):
        return False
    is_ordered = _is_ramp if not texts or _is_ramp(first) else _is_axis
    if not below or not is_ordered(first) or any(map(is_ordered, below[:2])):
        return False
    if any(map(is_missing, first[1:-1])):
        return False
    has_fractions = any(re.search(r"[.,]\d", cell) for cell in below[0])
    counts_columns = len(first) > 6 and "1" in first[:3] and has_fractions
    if counts_columns or first[0] == "":
        return True
    if any(is_number(cell) for at in texts for cell in under[at]):
        return True
    options = either([Option("header", True), Option("header", False)])
    question = "is this row a header or a series? Pass "
    raise fault(place, line, question, options, ".", kind="ambiguous")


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
