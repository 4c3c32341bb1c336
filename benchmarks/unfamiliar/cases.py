"""Real data sets as pairs of training and new series, and faults to put into the new ones."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import fusiongaf
from fusiongaf.data import Split

_GRAVITY = 9.81


class Case(NamedTuple):
    group: str
    name: str
    train: Split
    test: Split


def data_folder() -> Path:
    return Path(os.environ["FUSIONGAF_DATA"])


def load_har() -> Case:
    with np.load(data_folder() / "har.npz") as file:
        train, test = (
            Split(file[f"X{part}"].astype(np.float32), file[f"y{part}"], file[f"subject_{part}"])
            for part in ("train", "test")
        )
    return Case("HAR", "HAR", train, test)


def load_cases() -> Iterator[Case]:
    folder = data_folder()
    for archive in ("ucr", "uea"):
        for path in sorted((folder / archive).glob("*.zip")):
            dataset = fusiongaf.load(path)
            yield Case(archive.upper(), path.stem, dataset.train, dataset.splits["test"])
    yield load_har()

    log = fusiongaf.load(folder / "Occupancy_Estimation.csv", window=30, step=5).train
    cut = int(0.6 * len(log))
    # The five windows after the cut share rows with the last training window.
    yield Case("Room Occupancy", "Room Occupancy", log[:cut], log[cut + 5 :])
    bearings = fusiongaf.load(folder / "cwru", window=2048)
    yield Case("CWRU", "CWRU", bearings.train, bearings.splits["test"])


def _stick_at_zero(channel: np.ndarray, std: float) -> np.ndarray:
    return channel * 0


def _stick_midway(channel: np.ndarray, std: float) -> np.ndarray:
    """From a third of the way on, each series repeats one reading."""
    starts = np.count_nonzero(~np.isnan(channel), axis=1, keepdims=True) // 3
    is_stuck = (np.arange(channel.shape[1]) > starts) & ~np.isnan(channel)
    return np.where(is_stuck, np.take_along_axis(channel, starts, axis=1), channel)


def _go_blank(channel: np.ndarray, std: float) -> np.ndarray:
    """The middle half of each series has no readings."""
    lengths = np.count_nonzero(~np.isnan(channel), axis=1, keepdims=True)
    steps = np.arange(channel.shape[1])
    return np.where((steps >= lengths // 4) & (steps <= 3 * lengths // 4), np.nan, channel)


# Each takes one channel's series (N, n), and the standard deviation of its training readings.
FAULTS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "Stuck at 0": _stick_at_zero,
    "Stuck midway": _stick_midway,
    "Long gap": _go_blank,
    "× 9.81": lambda channel, std: channel * _GRAVITY,
    "÷ 9.81": lambda channel, std: channel / _GRAVITY,
    "× 1000": lambda channel, std: channel * 1000,
    "+ 10 σ": lambda channel, std: channel + 10 * std,
}


def with_fault(train: Split, new: Split, fault: str, channel: int) -> Split:
    """A copy of the new series, with the fault in one channel of each."""
    X = new.X.copy()
    X[:, channel] = FAULTS[fault](X[:, channel], float(np.nanstd(train.X[:, channel])))
    return Split(X, channels=new.channels)
