"""The sweep's shapes for classifiers, as NumPy arrays."""

from typing import Any

import numpy as np


def labelled(count: int, channels: int, length: int, dtype: Any = np.float32) -> tuple[np.ndarray, np.ndarray]:
    """Random walks, of which every other one has a wave in it."""
    y = np.arange(count) % 2
    walks = np.random.default_rng(0).standard_normal((count, channels, length)).cumsum(axis=2) / length**0.5
    return (walks + 0.5 * y[:, None, None] * np.sin(np.linspace(0, 20, length))).astype(dtype), y


def shapes(step: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    count = (4, 64, 640)[step]
    X, y = labelled(count, 3, 90)
    return {
        "very long": labelled(32, 1, (100, 1000, 10_000)[step]),
        "many channels": labelled(32, (2, 20, 200)[step], 50),
        "float64": labelled(count, 1, 110, np.float64),
        "strided": (np.ascontiguousarray(X.mT).mT, y),
    }
