"""The folder layout of the UCI Human Activity Recognition set."""

import numpy as np

from fusiongaf.data import text
from fusiongaf.data.cells import to_labels
from fusiongaf.data.dataset import Split
from fusiongaf.data.errors import fault
from fusiongaf.data.options import File, Options
from fusiongaf.data.tables.delimited import open_text

CHANNELS = [
    f"{sensor}_{axis}" for sensor in ("body_acc", "body_gyro", "total_acc") for axis in "xyz"
]


def read_har(folder: File) -> Split:
    """Read the `train` or the `test` folder, with its subjects as groups."""
    part = folder.name
    signals: list[np.ndarray] = []
    for channel in CHANNELS:
        file = folder / "Inertial Signals" / f"{channel}_{part}.txt"
        table = open_text(file, Options(header=False, decimal="."))
        signals.append(table.take_rows(range(table.header.width)))
        if signals[-1].shape != signals[0].shape or np.isnan(signals[-1][:, -1]).any():
            count, length = signals[0].shape
            problem = f"expected {count} rows of {length} values, as in {CHANNELS[0]}."
            raise fault(file, None, problem)
    X = np.stack(signals, axis=1)
    labels = _read_column(folder / f"y_{part}.txt", len(X))
    subjects = _read_column(folder / f"subject_{part}.txt", len(X))
    return Split(X, labels, subjects, CHANNELS.copy())


def _read_column(file: File, count: int) -> np.ndarray:
    cells = [line for _, line in text.statements(file, None, "")]
    if len(cells) != count:
        raise fault(file, None, f"expected a line for each of {count} series, found {len(cells)}.")
    return to_labels(cells)[0]
