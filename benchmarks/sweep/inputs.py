"""The sweep's inputs for classifiers, as NumPy arrays."""

from typing import Any

import numpy as np


def labelled(
    n_series: int, n_channels: int, length: int, dtype: Any = np.float32
) -> tuple[np.ndarray, np.ndarray]:
    """Random walks and their labels. Every second walk has a sine wave added."""
    y = np.arange(n_series) % 2
    steps = np.random.default_rng(0).standard_normal((n_series, n_channels, length))
    walks = steps.cumsum(axis=2) / length**0.5
    waves = 0.5 * y[:, None, None] * np.sin(np.linspace(0, 20, length))
    return (walks + waves).astype(dtype), y


def unusual_shapes(scale: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    n_series = (4, 64, 640)[scale]
    X, y = labelled(n_series, n_channels=3, length=90)
    return {
        "very long": labelled(32, n_channels=1, length=(100, 1000, 10_000)[scale]),
        "many channels": labelled(32, n_channels=(2, 20, 200)[scale], length=50),
        "float64": labelled(n_series, n_channels=1, length=110, dtype=np.float64),
        "strided": (np.ascontiguousarray(X.mT).mT, y),
    }
