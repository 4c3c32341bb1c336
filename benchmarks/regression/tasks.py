"""Regression tasks on real data, each as a training and a test split.

Only C-MAPSS is a published task. The others take a number that a public data set holds, or hide a
part of its readings and ask for it. The files are read from the folder FUSIONGAF_DATA.
"""

import os
import re
import zipfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import fusiongaf
from fusiongaf.data import Split, hold_out, prepare

Task = tuple[Split, Split]

_USUAL_SENSORS = [f"s{number}" for number in (2, 3, 4, 7, 8, 9, 11, 12, 13, 14, 15, 17, 20, 21)]
_ENGINE_COLUMNS = ["unit", "cycle", "op1", "op2", "op3", *(f"s{at}" for at in range(1, 22))]
_ENGINE_WINDOW = 30
_MAX_LIFE = 125


def remaining_life(step: int) -> Task:
    """C-MAPSS FD001, capped at 125 cycles. The test split is the last window of each engine."""
    with zipfile.ZipFile(_data_path("cmapss_FD001.zip")) as archive:
        train = _engine_table(np.loadtxt(archive.open("train_FD001.txt")))
        test = _engine_table(np.loadtxt(archive.open("test_FD001.txt")))
        life_left = np.loadtxt(archive.open("RUL_FD001.txt"))
    cycles_left = pl.col("cycle").max().over("unit") - pl.col("cycle")
    train = train.with_columns(rul=cycles_left.clip(upper_bound=_MAX_LIFE))
    # Our copy has ten of the training engines at the end of its test file. They are not used.
    test = test.filter(pl.col("unit") <= len(life_left))
    test = test.group_by("unit", maintain_order=True).tail(_ENGINE_WINDOW)
    load = partial(
        fusiongaf.load, window=_ENGINE_WINDOW, group="unit", time="cycle", columns=_USUAL_SENSORS
    )
    last_windows = load(test, label=False).train
    return (
        load(train, step=step, target="rul").train,
        replace(last_windows, y=life_left.clip(max=_MAX_LIFE)[last_windows.groups.astype(int) - 1]),
    )


def room(target: str) -> Task:
    """One column of the room's log, from its temperature, light, sound and motion sensors."""
    path = _data_path("Occupancy_Estimation.csv")
    names = pl.read_csv(path, n_rows=1).columns
    sensors = [name for name in names if re.search("Temp|Light|Sound|PIR", name)]
    windows = fusiongaf.load(path, window=32, step=8, target=target, columns=sensors).train
    parts = hold_out(replace(windows, y=None), 0.3, random_state=0)
    return windows[parts.train], windows[parts.test]


def turning_speed() -> Task:
    """The gyroscope's root mean square, from the accelerometer, on every fifth window."""
    with np.load(_data_path("har.npz")) as arrays:
        splits = []
        for name in ("train", "test"):
            X = arrays[f"X{name}"][::5].astype(np.float32)
            speed = np.sqrt(np.square(X[:, 3:6]).mean(axis=(1, 2)))
            splits.append(Split(X[:, 6:], speed, arrays[f"subject_{name}"][::5]))
    return splits[0], splits[1]


def fault_size() -> Task:
    """A bearing fault's diameter in thousandths of an inch, which its file's name gives."""
    splits = []
    for split in fusiongaf.load(_data_path("cwru"), window=1024).splits.values():
        sizes = [float(re.findall(r"\d+", Path(name).name)[0]) for name in split.index["file"]]
        splits.append(replace(split, y=np.array(sizes), groups=None))
    return splits[0], splits[1]


def later_value(name: str, known: int, wanted: slice) -> Task:
    """The mean of a later part of each series in a UCR set, from its first `known` samples."""
    splits = []
    for split in fusiongaf.load(name).splits.values():
        X = prepare(split[~np.isnan(split.X[:, 0, -1])]).X
        splits.append(Split(X[:, :, :known], X[:, 0, wanted].mean(axis=1)))
    return splits[0], splits[1]


def ordered_class(name: str) -> Task:
    """A UCR set whose classes are stages in order."""
    splits = fusiongaf.load(name).splits.values()
    train, test = (replace(split, y=split.y.astype(float)) for split in splits)
    return train, test


TASKS: dict[str, Callable[[], Task]] = {
    "Remaining life, step 1": partial(remaining_life, 1),
    "Remaining life, step 5": partial(remaining_life, 5),
    "Remaining life, step 15": partial(remaining_life, 15),
    "CO₂ in a room": partial(room, "S5_CO2"),
    "People in a room": partial(room, "Room_Occupancy_Count"),
    "Turning speed of a phone": turning_speed,
    "Size of a bearing fault": fault_size,
    "Evening pedestrians": partial(later_value, "MelbournePedestrian", 14, slice(17, 21)),
    "Evening power demand": partial(later_value, "ItalyPowerDemand", 14, slice(19, 21)),
    "Evening traffic": partial(later_value, "DodgerLoopDay", 168, slice(204, 252)),
    "Age of a bone": partial(ordered_class, "MiddlePhalanxTW"),
}


def _data_path(name: str) -> Path:
    return Path(os.environ.get("FUSIONGAF_DATA", ""), name)


def _engine_table(values: np.ndarray) -> pl.DataFrame:
    table = pl.DataFrame(values, schema=_ENGINE_COLUMNS)
    return table.cast({"unit": pl.Int64, "cycle": pl.Int64})
