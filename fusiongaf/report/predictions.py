"""Predictions as CSV."""

import csv
from typing import Any, TextIO

import numpy as np
import polars as pl

from fusiongaf.data import Split
from fusiongaf.report.text import FORMULA_PATTERN, NUMBER_PATTERN, csv_cell

_INDEX_COLUMNS = ("file", "id", "start_time", "end_time")
_LABEL_COLUMN = "predicted_label"
_REASON_COLUMN = "reason"
_ROWS_AT_ONCE = 100_000


def most_probable(classes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each series' label, as objects. A series whose probabilities are NaN has None."""
    labels = classes[probabilities.argmax(axis=1)].astype(object)
    labels[np.isnan(probabilities[:, 0])] = None
    return labels


def write_predictions(
    file: TextIO,
    split: Split,
    positions: np.ndarray,
    classes: np.ndarray,
    probabilities: np.ndarray,
    *,
    reasons: np.ndarray | None = None,
) -> None:
    """A row for each series: where it comes from, its label, and each class's probability.

    A series whose probabilities are NaN gets empty cells. `reasons` go in a last column.
    """
    index = split.index
    optional_columns = {
        "series": positions,
        "group": split.groups,
        "start": split.starts,
        **{name: index[name] for name in _INDEX_COLUMNS if name in index.columns},
        "label": most_probable(classes, probabilities),
        "true_label": split.y,
    }
    columns = {
        name: _as_list(values) for name, values in optional_columns.items() if values is not None
    }
    writer = csv.writer(file, lineterminator="\n")
    header = [*columns, *(f"p_{label}" for label in classes.tolist())]
    writer.writerow(header if reasons is None else [*header, _REASON_COLUMN])
    for row, row_probabilities in enumerate(probabilities):
        cells = [csv_cell(values[row]) for values in columns.values()]
        if columns["label"][row] is None:
            cells += [""] * len(classes)
        else:
            cells += [f"{probability:.4f}" for probability in row_probabilities.tolist()]
        if reasons is not None:
            cells.append(csv_cell(reasons[row]))
        writer.writerow(cells)


def _as_list(values: np.ndarray | pl.Series) -> list[Any]:
    return values.to_list() if isinstance(values, pl.Series) else values.tolist()


def write_labelled_rows(
    file: TextIO, rows: pl.DataFrame, split: Split, labels: np.ndarray, reasons: np.ndarray
) -> None:
    """The source's own `rows`, each with its window's label and reason, if it is in a window."""
    label_texts = [None if label is None else str(label) for label in labels.tolist()]
    rows = _add_column(rows, _LABEL_COLUMN, split.to_rows(label_texts))
    rows = _add_column(rows, _REASON_COLUMN, split.to_rows([text or None for text in reasons]))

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
