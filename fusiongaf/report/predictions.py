"""Predictions as CSV."""

import csv
from typing import TextIO

import numpy as np

from fusiongaf.data import Split
from fusiongaf.report.text import csv_cell


def write_predictions(
    file: TextIO,
    split: Split,
    positions: np.ndarray,
    classes: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """A row for each series: where it comes from, its label, and each class's probability."""
    optional_columns = {
        "series": positions,
        "group": split.groups,
        "start": split.starts,
        "label": classes[probabilities.argmax(axis=1)],
        "true_label": split.y,
    }
    columns = {
        name: values.tolist() for name, values in optional_columns.items() if values is not None
    }
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow([*columns, *(f"p_{label}" for label in classes.tolist())])
    for row, row_probabilities in enumerate(probabilities):
        cells = [csv_cell(values[row]) for values in columns.values()]
        cells += [f"{probability:.4f}" for probability in row_probabilities.tolist()]
        writer.writerow(cells)
