"""Predictions as CSV."""

import csv
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TextIO

import numpy as np
import polars as pl

from fusiongaf.data import Split
from fusiongaf.report.text import FORMULA_PATTERN, NUMBER_PATTERN, csv_cell

_INDEX_COLUMNS = ("file", "id", "start_time", "end_time")
_ROWS_AT_ONCE = 100_000


def write_predictions(
    file: TextIO, split: Split, positions: np.ndarray, answers: Mapping[str, Iterable[Any]]
) -> None:
    """A line for each series: where it comes from, and then its cell in each of `answers`."""
    places = origin_columns(split, positions)
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([*places, *answers])
    for cells in zip(*places.values(), *answers.values(), strict=True):
        writer.writerow(map(csv_cell, cells))


def origin_columns(split: Split, positions: np.ndarray) -> dict[str, list[Any]]:
    """The columns that say where each series comes from, as far as the split knows."""
    index = split.index
    columns = {
        "series": positions,
        "group": split.groups,
        "start": split.starts,
        **{name: index[name] for name in _INDEX_COLUMNS if name in index.columns},
    }
    return {name: _as_list(values) for name, values in columns.items() if values is not None}


def _as_list(values: np.ndarray | pl.Series) -> list[Any]:
    return values.to_list() if isinstance(values, pl.Series) else values.tolist()


def write_labelled_rows(
    file: TextIO,
    rows: pl.DataFrame,
    split: Split,
    answers: Mapping[str, Iterable[Any]],
    anchor: Literal["middle", "end"] = "middle",
) -> None:
    """The source's own `rows`, each with its window's `answers`, if it is in a window."""
    for name, cells in answers.items():
        texts = [None if cell is None else str(cell) or None for cell in cells]
        rows = _add_column(rows, name, split.to_rows(texts, anchor=anchor))

    csv.writer(file, lineterminator="\n").writerow(csv_cell(name) for name in rows.columns)
    for part in rows.iter_slices(_ROWS_AT_ONCE):
        cells = pl.DataFrame([_csv_column(column) for column in part])
        file.write(cells.write_csv(include_header=False))


def _add_column(rows: pl.DataFrame, name: str, texts: np.ndarray) -> pl.DataFrame:
    """Add a column of text, under a longer name if the user has a column of this one."""
    while name in rows.columns:
        name = f"new_{name}"
    return rows.with_columns(pl.Series(name, texts.tolist(), dtype=pl.String))


def _csv_column(column: pl.Series) -> pl.Series:
    """A whole column, as `csv_cell` gives each value."""
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        # Polars does not write these as CSV.
        texts = [None if value is None else str(value) for value in column.to_list()]
        column = pl.Series(column.name, texts, dtype=pl.String)
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    is_formula = text.str.contains(FORMULA_PATTERN) & ~text.str.contains(NUMBER_PATTERN)
    return ("'" + text).zip_with(is_formula.fill_null(False), text).alias(column.name)
