"""Many tables with the same columns, as one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from fusiongaf.data.coded import Coded
from fusiongaf.data.errors import fault, listed
from fusiongaf.data.tables.header import Header, fold, without_file_prefix
from fusiongaf.data.tables.kinds import Kind
from fusiongaf.data.tables.names import role_of
from fusiongaf.data.tables.table import Table
from fusiongaf.options.messages import Option


def join_tables(tables: Sequence[Table], names: np.ndarray, place: str) -> Table:
    """The tables' rows one after another. `names` has the name of each table."""
    first = tables[0]
    for table in tables:
        if (table.header.written is None) != (first.header.written is None):
            problem = f"it differs from {first.header.place} in whether it has a header."
            raise table.fault(None, problem)
    positions = [_positions_by_name(table) for table in tables]
    shared, notes = _shared_columns(tables, positions, place)
    starts = np.cumsum([0, *map(len, tables)])
    heights = np.cumsum([0, *(table.height for table in tables)])

    columns = []
    kinds: list[Kind] = []
    errors: dict[int, tuple[int, str]] = {}
    swapped = {}
    for column, name in enumerate(shared):
        parts = [(table, found.get(name)) for table, found in zip(tables, positions, strict=True)]
        cells = [pl.Series([None] * len(table)) if at is None else table[at] for table, at in parts]
        columns.append(_concatenate(cells, place).alias(str(column)))
        known = [table.kinds[at] for table, at in parts if at is not None]
        kinds.append(next((kind for kind in known if kind != "empty"), "empty"))
        for start, (table, at) in zip(starts, parts, strict=False):
            if at in table.errors:
                row, reason = table.errors[at]
                errors.setdefault(column, (start + row, reason))
        if any(at in table.swapped for table, at in parts):
            others = [table.swapped.get(at, table[at]) for table, at in parts if at is not None]
            swapped[column] = _concatenate(others, place)

    locators = [table.locate for table in tables]

    def locate(row: int) -> str:
        index = int(np.searchsorted(starts, row, "right")) - 1
        return locators[index](row - starts[index])

    rows = None
    if any(table.rows is not None for table in tables):
        own_rows = [np.arange(len(table)) if table.rows is None else table.rows for table in tables]
        rows = np.concatenate(
            [own + height for own, height in zip(own_rows, heights, strict=False)]
        )
    written = None
    if first.header.written:
        written = [without_file_prefix(first.header.hint(positions[0][name])) for name in shared]
    codes = np.arange(len(tables), dtype=np.min_scalar_type(len(tables)))
    # Each table has filled in the options for its own columns, and the first speaks for all.
    return replace(
        first,
        frame=pl.DataFrame(columns),
        header=Header(place, written, len(shared)),
        kinds=kinds,
        locate=locate,
        height=int(heights[-1]),
        rows=rows,
        notes=[*dict.fromkeys(note for table in tables for note in table.notes)][:10] + notes,
        errors=errors,
        swapped=swapped,
        decimal=next((table.decimal for table in tables if table.decimal), None),
        paths=tuple(path for table in tables for path in table.paths),
        files=Coded(names, np.repeat(codes, np.diff(starts))),
    )


def _positions_by_name(table: Table) -> dict[str, int]:
    positions: dict[str, int] = {}
    for column, name in enumerate(table.header.names):
        key = name if name in positions or fold(name) in positions else fold(name)
        if positions.setdefault(key, column) != column:
            raise table.fault(None, f"several columns are named {name!r}. Rename them.")
    return positions


def _shared_columns(
    tables: Sequence[Table], positions: list[dict[str, int]], place: str
) -> tuple[list[str], list[str]]:
    """The columns that every table has, and a note on the others."""
    first = tables[0]
    if first.header.written is None and not first.options.is_log:
        widest = max(positions, key=len)  # The series may differ in length.
        return list(widest), []
    shared = [name for name in positions[0] if all(name in found for found in positions)]
    lacking: dict[str, Table] = {}
    for table, found in zip(tables, positions, strict=True):
        for name in found.keys() - set(shared):
            column = found[name]
            without = next(at for at, own in zip(tables, positions, strict=True) if name not in own)
            is_used = table.kinds[column] == "number" or role_of(table.name(column)) == "label"
            if is_used and not first.options.columns:
                raise _ask_for_columns(
                    without, table, column, [positions[0][at] for at in shared], first
                )
            lacking.setdefault(table.name(column), without)
    if not shared:
        raise fault(place, None, "the files have no column in common.")
    notes = [f"columns left out (not in every file): {listed(list(lacking))}"] if lacking else []
    return shared, notes


def _ask_for_columns(
    without: Table, table: Table, column: int, shared: list[int], first: Table
) -> ValueError:
    problem = f"it lacks the column {table.name(column)!r}, which {table.header.place} has."
    readings = [at for at in shared if first.kinds[at] == "number" and not role_of(first.name(at))]
    if not readings:
        return without.fault(None, problem, " Move it away if it is not part of the data set.")
    names = [without_file_prefix(first.name(at)) for at in readings]
    return without.ask(
        problem, " To read those that all have, pass ", Option("columns", names), "."
    )


def _concatenate(parts: list[pl.Series], place: str) -> pl.Series:
    """Join columns whose types may differ, as when one file's IDs are all digits."""
    if len({part.dtype for part in parts}) == 1:
        return pl.concat(parts)
    frames = [
        (part.cast(pl.String) if part.dtype in (pl.Enum, pl.Categorical) else part).to_frame(
            "cells"
        )
        for part in parts
    ]
    try:
        return pl.concat(frames, how="vertical_relaxed").to_series()
    except pl.exceptions.PolarsError as error:
        raise fault(place, None, f"a column differs in type from file to file: {error}") from error
