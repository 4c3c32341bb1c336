"""Groups of data sets, and the splits on which a model is fitted and scored."""

import os
from pathlib import Path

import numpy as np
from scipy.ndimage import zoom
from sklearn.model_selection import StratifiedKFold

import fusiongaf
from fusiongaf.data import Split, bearings, hold_out

GROUPS = {
    "paper": ["FaceAll", "FiftyWords", "Fish", "OSULeaf", "SwedishLeaf", "TwoPatterns", "Wafer"],
    "paper-hard": ["FaceAll", "FiftyWords", "Fish", "OSULeaf", "SwedishLeaf"],
    "twenty": [
        "Adiac",
        "ArrowHead",
        "Beef",
        "BME",
        "CBF",
        "Chinatown",
        "Coffee",
        "CricketX",
        "DistalPhalanxOutlineCorrect",
        "ECG200",
        "GunPoint",
        "Ham",
        "ItalyPowerDemand",
        "Lightning7",
        "Meat",
        "MoteStrain",
        "SyntheticControl",
        "Trace",
        "UMD",
        "Wine",
    ],
    "hard": [
        "ACSF1",
        "Computers",
        "InsectEPGSmallTrain",
        "LargeKitchenAppliances",
        "Lightning2",
        "MiddlePhalanxTW",
        "PigCVP",
    ],
    "irregular": ["PickupGestureWiimoteZ", "DodgerLoopDay", "MelbournePedestrian"],
    "multivariate": [
        "BasicMotions",
        "JapaneseVowels",
        "Epilepsy",
        "RacketSports",
        "ERing",
        "PenDigits",
    ],
    "folds": [
        f"{name}@folds"
        for name in ("BME", "CBF", "Chinatown", "DiatomSizeReduction", "GunPoint", "MoteStrain")
    ],
    "occupancy": ["RoomOccupancy@rows", "RoomOccupancy@time"],
    "bearings": ["generated-bearings@2048", "generated-bearings@8192"],
    "vibration": [
        "cwru",
        "generated-bearings@1000",
        "generated-bearings@8192",
        "generated-glitches@1000",
    ],
    "stretched": [f"{name}@2048" for name in ("GunPoint", "CBF", "ECG200", "Trace", "Lightning7")],
}

_N_FOLDS = 5
_TEST_SHARE = 0.2
_WINDOW_PROTOCOLS = ("rows", "time")
_WINDOW = 30
_CWRU_WINDOW = 2048


def expand_groups(names: list[str]) -> list[str]:
    """The data sets, with each group replaced by its members."""
    return [member for name in names for member in GROUPS.get(name, [name])]


def train_test_splits(data: str, seed: int) -> list[tuple[Split, Split]]:
    """The series to fit and to score, from `SOURCE[@PROTOCOL]`. Only folds give several pairs."""
    source, _, protocol = data.partition("@")
    if source == "generated-bearings":
        length = int(protocol or 8192)
        train = bearings(200, length, seed=2 * seed)
        test = bearings(400, length, speed=0.96, seed=2 * seed + 1)
        return [(train, test)]
    if source == "generated-glitches":
        length = int(protocol or 1000)
        return [(_glitches(200, length, seed=2 * seed), _glitches(400, length, seed=2 * seed + 1))]
    if protocol not in ("", "folds", *_WINDOW_PROTOCOLS) and not protocol.isdecimal():
        raise ValueError(f"a protocol is folds, rows, time or a length; got {protocol!r}.")

    options = {"window": _WINDOW, "step": 1} if protocol in _WINDOW_PROTOCOLS else {}
    local_path = Path(os.environ.get("FUSIONGAF_DATA", ""), source)
    if source == "cwru":
        options = {"window": _CWRU_WINDOW}
    if source == "cwru" or local_path.is_file():
        source = str(local_path)
    dataset = fusiongaf.load(source, **options)
    train = dataset.train

    if protocol == "folds":
        folds = StratifiedKFold(_N_FOLDS, shuffle=True, random_state=seed).split(train.y, train.y)
        return [(train[kept], train[held_out]) for kept, held_out in folds]
    if protocol.isdecimal():
        length = int(protocol)
        return [(_stretch(train, length), _stretch(dataset.test, length))]
    if dataset.test is not None:
        return [(train, dataset.test)]
    # Given only the labels, `hold_out` cannot know that windows overlap. That is the paper's split.
    rows = hold_out(train.y if protocol == "rows" else train, _TEST_SHARE, random_state=seed)
    return [(train[rows.train], train[rows.test])]


def _glitches(count: int, length: int, seed: int) -> Split:
    """Waves of amplitude 1 under noise of 0.1. Half of them jump by 1 for four samples."""
    random = np.random.default_rng(seed)
    y = np.arange(count) % 2
    phases = np.linspace(0, 20, length) + random.uniform(0, 2 * np.pi, (count, 1))
    X = np.sin(phases) + random.normal(0, 0.1, (count, length))
    for row in np.flatnonzero(y):
        start = random.integers(length - 4)
        X[row, start : start + 4] += 1
    return Split(X[:, None], y)


def _stretch(split: Split, length: int) -> Split:
    return Split(zoom(split.X, (1, 1, length / split.shape[2]), order=1), split.y)
