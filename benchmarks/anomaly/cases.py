"""Real data as healthy training series, new healthy series and anomalies, and faults to add."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import fusiongaf
from benchmarks.regression.tasks import remaining_life
from benchmarks.unfamiliar.cases import FAULTS as SENSOR_FAULTS
from benchmarks.unfamiliar.cases import data_folder, load_har
from fusiongaf.data import Split

MULTIVARIATE = ("BasicMotions", "Epilepsy", "RacketSports", "ERing")

_FOLDS = 4
_WALKING = 0
_STAIRS = (1, 2)
_FULL_LIFE = 125
_LAST_CYCLES = 20


class Case(NamedTuple):
    name: str
    train: Split
    healthy: Split
    anomalies: Split | None = None


def archive_cases(name: str, split: str) -> list[Case]:
    """The training split's largest class is normal. "train" gives folds of that split alone."""
    archive = "uea" if name in MULTIVARIATE else "ucr"
    dataset = fusiongaf.load(data_folder() / archive / f"{name}.zip")
    train = dataset.train
    classes, counts = np.unique(np.asarray(train.y), return_counts=True)
    normal = classes[counts.argmax()]
    healthy = train[train.y == normal]
    if split == "test":
        test = dataset.splits["test"]
        return [Case(name, healthy, test[test.y == normal], test[test.y != normal])]
    fold_of = np.random.default_rng(0).permutation(len(healthy)) % _FOLDS
    others = train[train.y != normal]
    return [
        Case(name, healthy[fold_of != fold], healthy[fold_of == fold], others)
        for fold in range(_FOLDS)
    ]


def recording_cases() -> Iterator[Case]:
    """New healthy data from other people, other machines or a later time."""
    _, _, train, test = load_har()
    walking = train[train.y == _WALKING]
    new = test[test.y == _WALKING], test[np.isin(np.asarray(test.y), _STAIRS)]
    yield Case("HAR: walking by new people, against stairs", walking, *new)
    yield Case("The same, with no groups given", replace(walking, groups=None), *new)
    yield Case("HAR: every activity, by new people", train, test)

    engines, _ = remaining_life(step=5)
    is_new = np.asarray(engines.groups).astype(int) % 3 == 0
    life = np.asarray(engines.y)
    is_healthy = life == _FULL_LIFE
    yield Case(
        f"C-MAPSS: new engines, against their last {_LAST_CYCLES} cycles",
        engines[is_healthy & ~is_new],
        engines[is_healthy & is_new],
        engines[is_new & (life < _LAST_CYCLES)],
    )

    log = fusiongaf.load(data_folder() / "Occupancy_Estimation.csv", window=30, step=5).train
    cut = int(0.6 * len(log))
    # The five windows after the cut share rows with the last training window.
    earlier, later = log[:cut], log[cut + 5 :]
    yield Case(
        "Room Occupancy: the empty room later on, against people in it",
        earlier[earlier.y == 0],
        later[later.y == 0],
        later[later.y != 0],
    )

    bearings = fusiongaf.load(data_folder() / "cwru", window=2048, step=512)
    train, test = bearings.train, bearings.splits["test"]
    for groups in (train.groups, None):
        name = "CWRU: ball faults at another load, against other faults"
        yield Case(
            "The same, with no groups given" if groups is None else name,
            replace(train, groups=groups)[train.y == "ball"],
            test[test.y == "ball"],
            test[test.y != "ball"],
        )


def _amplify(channel: np.ndarray, std: float) -> np.ndarray:
    mean = channel.mean(axis=1, keepdims=True)
    return mean + 3 * (channel - mean)


def _spike(channel: np.ndarray, std: float) -> np.ndarray:
    return np.where(np.arange(channel.shape[1]) == channel.shape[1] // 2, 1e30, channel)


# Each takes one channel's series (N, n), and the standard deviation of its training readings.
FAULTS: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "Level + 3 σ": lambda channel, std: channel + 3 * std,
    "Amplitude × 3": _amplify,
    **{name: SENSOR_FAULTS[name] for name in ("Stuck at 0", "Stuck midway", "Long gap")},
    "One value of 1e30": _spike,
}


def with_fault(case: Case, healthy: Split, fault: str) -> tuple[np.ndarray, np.ndarray]:
    """The series with the fault in one channel of each, and that channel's position."""
    X = healthy.X.copy()
    channels = np.arange(len(X)) % X.shape[1]
    for channel in np.unique(channels):
        rows = channels == channel
        X[rows, channel] = FAULTS[fault](X[rows, channel], float(case.train.X[:, channel].std()))
    return X, channels
