"""Seeded sets that need no network."""

import numpy as np

from fusiongaf.data.dataset import Split
from fusiongaf.options.checks import check_int, must_be

# A row for each class of `motions`, and a column for each axis. Cycles are for a whole series.
_MOTIONS = np.array(["rest", "walk", "run", "wave"])
_AMPLITUDES = np.array([[0, 0, 0], [1, 0.5, 0.7], [2, 1, 2], [0, 1.5, 0]])
_CYCLES = np.array([[1, 1, 1], [2, 1, 2], [5, 2.5, 5], [1, 3.5, 1]])

# For each class of `bearings`, in one turn of the shaft: the impacts, and the passes of the fault
# through the loaded part of the bearing. The rates are those of a 6205 bearing.
_FAULTS = np.array(["healthy", "outer", "inner", "ball"])
_IMPACTS = np.array([0, 3.585, 5.415, 4.713])
_PASSES = np.array([0, 0, 1, 0.398])
_TURNS_A_SECOND = 30
_SAMPLES_A_SECOND = 12_000


def two_patterns(count: int = 200, length: int = 128, *, seed: int | None = 0) -> Split:
    """One channel of noise with two steps in it, each up or down: four classes, in turn.

    The design is that of the TwoPatterns set (Geurts, 2002). A step's place and width are random.
    """
    classes = _classes_in_turn(count, length)
    random = np.random.default_rng(seed)
    X = random.standard_normal((count, length))
    time = np.arange(length)
    half = length // 2
    for offset, rises in ((0, classes // 2), (half, classes % 2)):
        width = random.integers(length // 8, length // 4, (count, 1), endpoint=True)
        start = offset + random.integers(0, half - width, endpoint=True)
        step = np.where(time < start + width // 2, -5, 5) * (2 * rises[:, None] - 1)
        X = np.where((start <= time) & (time < start + width), step, X)
    names = np.array(["down-down", "down-up", "up-down", "up-up"])
    return Split(X[:, None].astype(np.float32), names[classes])


def motions(count: int = 200, length: int = 128, *, seed: int | None = 0) -> Split:
    """Three channels of a made-up accelerometer: four classes, in turn.

    The classes differ in which axes swing, how far and how fast.
    """
    classes = _classes_in_turn(count, length)
    random = np.random.default_rng(seed)
    pace = random.uniform(0.85, 1.15, (count, 1, 1))
    effort = random.uniform(0.85, 1.15, (count, 1, 1))
    phase = random.random((count, 3, 1))
    turns = _CYCLES[classes, :, None] * pace * np.arange(length) / length + phase
    swing = effort * _AMPLITUDES[classes, :, None] * np.sin(2 * np.pi * turns)
    X = swing + random.normal(0, 0.15, turns.shape)
    return Split(X.astype(np.float32), _MOTIONS[classes], channels=["x", "y", "z"])


def bearings(
    count: int = 200, length: int = 8192, *, speed: float = 1, seed: int | None = 0
) -> Split:
    """A ball bearing's vibration at 12 kHz: healthy, or with a fault on a race or on a ball.

    Every impact on a fault makes the housing ring alike, so only the impacts' rhythm tells the
    faults apart. Loudness tells nothing. The shaft makes 30 turns a second times `speed`.
    """
    classes = _classes_in_turn(count, length)
    if not 0 < speed <= 10:
        raise ValueError(must_be("speed", "a multiple of the usual, above 0 and up to 10", speed))
    random = np.random.default_rng(seed)
    impacts = _IMPACTS[classes, None]
    passes = _PASSES[classes, None]
    pace = speed * _TURNS_A_SECOND / _SAMPLES_A_SECOND * random.uniform(0.99, 1.01, (count, 1))
    turns = pace * np.arange(length) + random.uniform(0, 100, (count, 1))

    slip = np.cumsum(random.normal(0, 1e-3, turns.shape), axis=1)
    impacts_so_far = np.maximum.accumulate(np.floor(impacts * turns + slip), axis=1)
    hits = (impacts > 0) * np.diff(impacts_so_far, prepend=impacts_so_far[:, :1])
    load = 1 + 0.4 * np.cos(2 * np.pi * passes * turns) * (passes > 0)
    impulses = hits * load * random.uniform(0.8, 1.2, turns.shape)
    ringing = np.exp(-np.arange(96) / 12) * np.sin(2 * np.pi * 0.26 * np.arange(96))

    X = np.stack([np.convolve(row, ringing)[:length] for row in impulses])
    X += random.normal(0, 0.25, turns.shape)
    X += 0.4 * np.sin(2 * np.pi * turns) + 0.15 * np.sin(4 * np.pi * turns + 1)  # The shaft's hum.
    X *= random.uniform(0.5, 2, (count, 1)) / X.std(axis=1, keepdims=True)
    return Split(X[:, None].astype(np.float32), _FAULTS[classes])


def _classes_in_turn(count: int, length: int) -> np.ndarray:
    check_int("length", length, minimum=16)
    return np.arange(check_int("count", count)) % 4


GENERATED = {
    "generated-patterns": two_patterns,
    "generated-motions": motions,
    "generated-bearings": bearings,
}
