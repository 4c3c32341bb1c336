"""The inputs on which aeon's answers are stored, and the script that stores them.

FUSIONGAF_DATA=folder python -m tests.forest.reference     # in an environment that has aeon
"""

import os
from pathlib import Path

import numpy as np

from fusiongaf.data import load

STORED = Path(__file__).with_name("aeon.npz")
REAL_SETS = ["OSULeaf", "GunPoint", "CBF", "ECG200", "Beef", "Lightning7", "Chinatown", "MoteStrain"]


def cut_intervals(series, count, random):
    """Stretches of 3 samples or more, from the series, their differences and their spectra."""
    for index in range(count):
        x = series[random.randint(len(series))]
        x = [x, np.diff(x), np.abs(np.fft.rfft(x))][index % 3]
        length = random.randint(3, len(x) + 1)
        start = random.randint(len(x) - length + 1)
        yield x[start : start + length].astype(np.float32)


def generated_intervals():
    random = np.random.RandomState(0)
    noise = random.standard_normal((4, 20, 300))
    waves = np.sin(np.arange(300) * random.uniform(0.05, 1, (20, 1))) + 0.2 * noise[0]
    series = np.concatenate([waves, noise[1], noise[2].cumsum(axis=1), noise[3] ** 3])
    return [*cut_intervals(series, 150, random), *cut_intervals(series[:, :24], 90, random)]


def real_intervals(folder):
    random = np.random.RandomState(0)
    return [x for name in REAL_SETS for x in cut_intervals(load(folder / f"{name}.zip").train.X[:, 0], 60, random)]


def catch22_by_aeon(intervals):
    from aeon.transformations.collection.feature_based import Catch22

    features = Catch22(outlier_norm=True, replace_nans=True)
    return np.array([features.fit_transform(x[None, None].astype(float))[0] for x in intervals])


if __name__ == "__main__":
    np.savez_compressed(
        STORED,
        generated=catch22_by_aeon(generated_intervals()),
        real=catch22_by_aeon(real_intervals(Path(os.environ["FUSIONGAF_DATA"]) / "ucr")),
    )
