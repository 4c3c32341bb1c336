"""Predictions as a table, and their scores."""

import csv
from typing import Any, TextIO

import numpy as np

from fusiongaf.data import Split, encode_labels
from fusiongaf.report.text import csv_cell


def write_predictions(
    file: TextIO, split: Split, positions: Any, classes: np.ndarray, probabilities: np.ndarray
) -> None:
    """CSV: each series' position, its group and start if it has them, its label, and each class's probability."""
    columns = {"series": np.asarray(positions), "group": split.groups, "start": split.starts}
    columns |= {"label": classes[probabilities.argmax(axis=1)], "true_label": split.y}
    present = {name: column.tolist() for name, column in columns.items() if column is not None}
    rows = csv.writer(file, lineterminator="\n")
    rows.writerow([*present, *(f"p_{label}" for label in classes.tolist())])
    for *facts, shares in zip(*present.values(), probabilities, strict=True):
        rows.writerow([*map(csv_cell, facts), *(f"{share:.4f}" for share in shares.tolist())])


def score_predictions(y: np.ndarray, classes: np.ndarray, probabilities: np.ndarray) -> dict[str, Any]:
    """Over the model's classes and any other in `y`. Macro-F1 leaves out a class that is neither true nor predicted."""
    from sklearn.metrics import precision_recall_fscore_support

    labels, codes = encode_labels(np.concatenate([classes, y]))
    true, predicted = codes[len(classes) :], codes[probabilities.argmax(axis=1)]
    confusion = np.zeros((len(labels), len(labels)), np.int64)
    np.add.at(confusion, (true, predicted), 1)
    figures = precision_recall_fscore_support(true, predicted, labels=range(len(labels)), zero_division=0)
    names = ("label", "precision", "recall", "f1", "series")
    return {
        "accuracy": float(np.mean(true == predicted)),
        "macro_f1": float(figures[2][np.union1d(true, predicted)].mean()),
        "series": len(y),
        "classes": [dict(zip(names, row, strict=True)) for row in zip(labels, *figures, strict=True)],
        "confusion": confusion,
    }
