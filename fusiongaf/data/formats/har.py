"""The folder layout of the UCI Human Activity Recognition set."""

import numpy as np

from fusiongaf.data import text
from fusiongaf.data.cells import to_labels
from fusiongaf.data.dataset import Split
from fusiongaf.data.gaps import lengths_of
from fusiongaf.data.options import File, Options, fault
from fusiongaf.data.tables.delimited import open_text
from fusiongaf.data.tables.reading import read_table

CHANNELS = [f"{sensor}_{axis}" for sensor in ("body_acc", "body_gyro", "total_acc") for axis in "xyz"]


def read_har(folder: File) -> Split:
    """Read the `train` or the `test` folder, with its subjects as groups."""
    part = folder.name
    plain = Options(label=False, header=False, decimal=".")
    signals: list[np.ndarray] = []
    for channel in CHANNELS:
        file = folder / "Inertial Signals" / f"{channel}_{part}.txt"
        signals.append(read_table(open_text(file, plain), plain).X)
        if signals[-1].shape != signals[0].shape or lengths_of(signals[-1]).min() < signals[0].shape[2]:
            count, _, length = signals[0].shape
            raise fault(file, None, f"expected {count} rows of {length} values, as in {CHANNELS[0]}.")

    def column(name: str) -> np.ndarray:
        file = folder / f"{name}_{part}.txt"
        cells = [line for _, line in text.statements(file, None, "")]
        if len(cells) != len(signals[0]):
            raise fault(file, None, f"expected a line for each of {len(signals[0])} series, found {len(cells)}.")
        return to_labels(cells)[0]

    return Split(np.concatenate(signals, axis=1), column("y"), column("subject"), CHANNELS.copy())
