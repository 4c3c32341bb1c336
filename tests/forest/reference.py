"""The intervals for which aeon's catch22 values are stored, and the script that stores them.

Run it in an environment that has aeon:

    FUSIONGAF_DATA=folder python -m tests.forest.reference
"""

import os
from pathlib import Path

import numpy as np

from fusiongaf.data import load

STORED = Path(__file__).with_name("aeon.npz")
REAL_SETS = [
    "OSULeaf",
    "GunPoint",
    "CBF",
    "ECG200",
    "Beef",
    "Lightning7",
    "Chinatown",
    "MoteStrain",
]


def cut_intervals(series, count, rng):
    """Intervals of 3 samples or more, from the series, their differences and their spectra."""
    for index in range(count):
        x = series[rng.randint(len(series))]
        representations = [x, np.diff(x), np.abs(np.fft.rfft(x))]
        signal = representations[index % 3]
        length = rng.randint(3, len(signal) + 1)
        start = rng.randint(len(signal) - length + 1)
        yield signal[start : start + length].astype(np.float32)


def generated_intervals():
    rng = np.random.RandomState(0)
    noise = rng.standard_normal((4, 20, 300))
    waves = np.sin(np.arange(300) * rng.uniform(0.05, 1, (20, 1))) + 0.2 * noise[0]
    walks = noise[2].cumsum(axis=1)
    spikes = noise[3] ** 3
    series = np.concatenate([waves, noise[1], walks, spikes])
    return [*cut_intervals(series, 150, rng), *cut_intervals(series[:, :24], 90, rng)]


def real_intervals(folder):
    rng = np.random.RandomState(0)
    intervals = []
    for name in REAL_SETS:
        series = load(folder / f"{name}.zip").train.X[:, 0]
        intervals.extend(cut_intervals(series, 60, rng))
    return intervals


def catch22_by_aeon(intervals):
    from aeon.transformations.collection.feature_based import Catch22

    catch22 = Catch22(outlier_norm=True, replace_nans=True)
    return np.array([catch22.fit_transform(x[None, None].astype(float))[0] for x in intervals])


if __name__ == "__main__":
    ucr_folder = Path(os.environ["FUSIONGAF_DATA"]) / "ucr"
    np.savez_compressed(
        STORED,
        generated=catch22_by_aeon(generated_intervals()),
        real=catch22_by_aeon(real_intervals(ucr_folder)),
    )
