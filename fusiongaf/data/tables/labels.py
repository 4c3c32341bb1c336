"""Labels that come from outside a table: from `labels=`, or from the names of folders."""

import csv
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import polars as pl

from fusiongaf.data import text
from fusiongaf.data.cells import to_labels, to_numbers
from fusiongaf.data.coded import Coded
from fusiongaf.data.errors import either, fault, listed
from fusiongaf.data.options import Column, names_column
from fusiongaf.data.tables.frames import to_polars
from fusiongaf.data.tables.header import Header
from fusiongaf.data.tables.layout import split_rows
from fusiongaf.data.tables.names import id_rank, role_of
from fusiongaf.data.tables.roles import are_copies, holds_readings
from fusiongaf.data.tables.table import Table
from fusiongaf.options.messages import Option


@dataclass(frozen=True, eq=False, kw_only=True)
class OutsideLabels:
    """Labels, targets and groups for each row of a table.

    Attributes:
        labels_from, groups_from: Where they come from, in words.
        from_folders: Whether the labels are folders' names, which give way to a column of labels.
        key: The table's column by which a labels table was matched, if not by file.
    """

    labels: Coded | None = None
    targets: np.ndarray | None = None
    groups: Coded | None = None
    labels_from: str = ""
    groups_from: str = ""
    from_folders: bool = False
    key: int | None = None

    @property
    def given_labels(self) -> Coded | None:
        return None if self.from_folders else self.labels

    @property
    def folder_labels(self) -> Coded | None:
        return self.labels if self.from_folders else None

    def folder_groups(self, labels: Coded) -> Coded | None:
        """The folders as groups, where a column gives other `labels` than they do."""
        folders = self.folder_labels
        return None if folders is None or are_copies(folders, labels) else folders


def apply_labels_table(table: Table) -> OutsideLabels:
    """Match `labels=` to a table's files or IDs.

    The options `label`, `target` and `group` may name its columns, and are then used up.
    """
    options = table.options
    place, rows = _read_rows(options.labels)
    width = max(map(len, rows))
    columns = [[row[at] if at < len(row) else "" for row in rows] for at in range(width)]
    key, ids, key_column, matches = _match_keys(table, place, columns)
    has_header = 0 not in matches
    header = Header(place, [cells[0] for cells in columns] if has_header else None, width)

    def take(column: int) -> list[str]:
        return [columns[column][row] for row in matches]

    wanted = options.label if options.target is None else options.target
    column = _choose_column(
        header, key_column, wanted, "label" if options.target is None else "target"
    )
    _refuse_conflicts(place, columns[key_column], columns[column])
    values, missing = to_labels(take(column))
    if missing.any():
        raise fault(place, None, f"{ids.values[missing.argmax()]} has no label.")
    outside = OutsideLabels(labels_from=f"{header.names[column]} in {place}", key=key)
    if options.target is None:
        outside = replace(outside, labels=Coded.of(values, rows=ids.codes))
    else:
        targets, unreadable = to_numbers(pl.Series(take(column)), options.decimal)
        if len(unreadable):
            raise fault(place, None, f"the target {take(column)[unreadable[0]]!r} is no number.")
        outside = replace(outside, targets=targets[ids.codes])

    group = options.group
    others = [at for at in range(width) if at not in (key_column, column)]
    if names_column(group) and not table.header.matches(group):  # type: ignore[arg-type]
        found = [header.find(group, "group")]  # type: ignore[arg-type]
        group = None
    else:
        found = [at for at in others if role_of(header.hint(at)) == "id" and group is None]
        found = [at for at in found if id_rank(header.hint(at)) < 2]
    if found:
        groups = Coded.of(to_labels(take(found[0]))[0], rows=ids.codes)
        outside = replace(
            outside, groups=groups, groups_from=f"{header.names[found[0]]} in {place}"
        )
    table.options = replace(options, label=False, target=None, group=group)
    return outside


def _read_rows(source: Any) -> tuple[str, list[list[str]]]:
    """The name of a labels table, and its cells as text. Any header is the first row."""
    place = "the labels table"
    rows: Sequence[Sequence[Any]]
    if isinstance(source, str | os.PathLike):
        file = Path(source).expanduser()
        place = file.name
        rows = _read_file(file)
    elif hasattr(source, "columns"):
        frame, names = to_polars(source)
        rows = [names, *frame.rows()] if names else frame.rows()
    elif hasattr(source, "items"):  # A dict, or a pandas Series
        rows = list(source.items())
    else:
        expected = " takes a file, a frame or a dict that gives each file name or ID its label"
        raise fault(place, None, Option("labels"), f"{expected}; got {type(source).__name__}.")
    cells = [[_spell(cell) for cell in row] for row in rows]
    cells = [row for row in cells if any(row)]
    if max(map(len, cells), default=0) < 2:
        raise fault(place, None, "expected a column of file names or IDs, and one of labels.")
    return place, cells


def _read_file(file: Path) -> Sequence[Sequence[Any]]:
    from fusiongaf.data.suffixes import WORKBOOKS
    from fusiongaf.data.tables.workbook import read_sheet

    if not file.is_file():
        raise FileNotFoundError(f"{file}: there is no such file of labels.")
    if file.suffix.lower() == ".parquet":
        frame = pl.read_parquet(file, glob=False)
        return [frame.columns, *frame.rows()]
    if file.suffix.lower() in WORKBOOKS:
        return read_sheet(file, None, numeric=False)[2]
    lines = list(text.statements(file, None, ""))
    last = "".join(line for _, line in lines[-3:])
    separator = next((mark for mark in "\t;|," if mark in last), " ")
    try:
        rows = [cells for _, cells in split_rows(lines, separator)]
    except csv.Error as error:
        raise fault(file, None, f"the lines are not a table ({error}).") from error
    return [row for row in rows if len(row) - row.count("") > 1 or len(row) == len(rows[-1])]


def _spell(cell: Any) -> str:
    if cell is None or cell != cell:
        return ""
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell).strip()


def _match_keys(
    table: Table, place: str, columns: list[list[str]]
) -> tuple[int | None, Coded, int, list[int]]:
    """Find what the two tables have in common.

    Return the table's column (None for its files) and its IDs, the labels table's column, and
    that table's row for each ID.
    """
    best: tuple[float, int | None, Coded, int, list[int | None]] | None = None
    lookups = [_index_keys(cells) for cells in columns]
    for key in _key_candidates(table):
        ids = table.files if key is None else table.coded(key)
        assert ids is not None
        if not len(ids.values) or ids.first_missing() is not None:
            continue
        for column, lookup in enumerate(lookups):
            rows = _look_up([str(value) for value in ids.values], lookup)
            # Labels such as 0 and 1 may match IDs too, but they do not match as many.
            share = len(set(rows) - {None}) / len(rows)
            named_alike = key is not None and columns[column][0] == table.name(key)
            score = share * (1.5 if named_alike else 1) + 1e-9 * len(rows)
            if share and (best is None or score > best[0]):
                best = (score, key, ids, column, rows)
    if best is None:
        raise fault(place, None, f"no column names the files or the IDs of {table.header.place}.")
    _, key, ids, column, rows = best
    absent = [value for value, row in zip(ids.values, rows, strict=True) if row is None]
    if absent:
        raise fault(place, None, f"there is no label for {listed(absent, 5)}.")
    if len(set(rows)) < len(rows):
        raise fault(
            place, None, "several files match one of its rows. Give each file's folder too."
        )
    return key, ids, column, [row for row in rows if row is not None]


def _key_candidates(table: Table) -> list[int | None]:
    options = table.options
    if options.series is not None:
        return [table.header.find(options.series, "series")]
    if table.files is not None:
        return [None]
    first_columns = range(min(table.header.width, 3))
    return [
        column
        for column, kind in enumerate(table.kinds)
        if kind == "text" or role_of(table.header.hint(column)) == "id" or column in first_columns
        if kind in ("text", "number") and role_of(table.header.hint(column)) != "time"
        if not holds_readings(table, column)
    ]


def _spellings(name: str) -> list[str]:
    """The ways to name a file, the fullest first: with and without its folders and its suffix."""
    parts = PurePosixPath(name.replace("\\", "/")).parts
    paths = ["/".join(parts[start:]) for start in range(len(parts))]
    return [
        spelling for path in paths for spelling in (path, re.sub(r"\.([A-Za-z]\w*|0+)$", "", path))
    ]


def _index_keys(cells: list[str]) -> dict[str, int]:
    """The row of each key. A shortened key counts only if one row has it."""
    rows: dict[str, set[str]] = {}
    firsts: dict[str, int] = {}
    for row, cell in enumerate(cells):
        firsts.setdefault(cell, row)
        for spelling in _spellings(cell):
            rows.setdefault(spelling, set()).add(cell)
    short = {spelling: firsts[min(keys)] for spelling, keys in rows.items() if len(keys) == 1}
    return short | firsts


def _look_up(names: list[str], lookup: dict[str, int]) -> list[int | None]:
    return [next((lookup[at] for at in _spellings(name) if at in lookup), None) for name in names]


def _choose_column(header: Header, key: int, wanted: Column | None, option: str) -> int:
    if names_column(wanted):
        return header.find(wanted, option)  # type: ignore[arg-type]
    others = [column for column in range(header.width) if column != key]
    named = [column for column in others if role_of(header.hint(column)) == "label"]
    candidates = named or [at for at in others if role_of(header.hint(at)) is None] or others
    if len(candidates) > 1:
        options = either([Option("label", header.reference(column)) for column in candidates])
        question = "which column is the label? Pass "
        raise fault(header.place, None, question, options, ".", kind="ambiguous")
    return candidates[0]


def _refuse_conflicts(place: str, keys: list[str], labels: list[str]) -> None:
    first_labels: dict[str, str] = {}
    for key, label in zip(keys, labels, strict=True):
        if first_labels.setdefault(key, label) != label:
            raise fault(place, None, f"{key} has two labels, {first_labels[key]!r} and {label!r}.")
