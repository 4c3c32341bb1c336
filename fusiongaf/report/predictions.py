"""Predictions as CSV."""

import csv
from typing import Any, TextIO

import numpy as np
import polars as pl

from fusiongaf.data import Split
from fusiongaf.report.text import FORMULA_PATTERN, NUMBER_PATTERN, csv_cell

_INDEX_COLUMNS = ("file", "id", "start_time", "end_time")
_LABEL_COLUMN = "predicted_label"
_ROWS_AT_ONCE = 100_000


def write_predictions(
    file: TextIO,
    split: Split,
    positions: np.ndarray,
    classes: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """A row for each series: where it comes from, its label, and each class's probability."""
    index = split.index
    optional_columns = {
        "series": positions,
        "group": split.groups,
        "start": split.starts,
        **{name: index[name] for name in _INDEX_COLUMNS if name in index.columns},
        "label": classes[probabilities.argmax(axis=1)],
        "true_label": split.y,
    }
    columns = {
        name: _as_list(values) for name, values in optional_columns.items() if values is not None
    }
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([*columns, *(f"p_{label}" for label in classes.tolist())])
    for row, row_probabilities in enumerate(probabilities):
        cells = [csv_cell(values[row]) for values in columns.values()]
        cells += [f"{probability:.4f}" for probability in row_probabilities.tolist()]
        writer.writerow(cells)


def _as_list(values: np.ndarray | pl.Series) -> list[Any]:
    return values.to_list() if isinstance(values, pl.Series) else values.tolist()


def write_labelled_rows(file: TextIO, rows: pl.DataFrame, split: Split, labels: np.ndarray) -> None:
    """The source's own `rows`, each with the label of its window. A row in no window has none."""
    label_column = _LABEL_COLUMN
    while label_column in rows.columns:
        label_column = f"new_{label_column}"
    row_labels = split.to_rows([str(label) for label in labels.tolist()])
    rows = rows.with_columns(pl.Series(label_column, row_labels.tolist(), dtype=pl.String))

    csv.writer(file, lineterminator="\n").writerow(csv_cell(name) for name in rows.columns)
    for part in rows.iter_slices(_ROWS_AT_ONCE):
        cells = pl.DataFrame([_csv_column(column) for column in part])
        file.write(cells.write_csv(include_header=False))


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
