"""Seeded sets that need no network."""

import numpy as np

from fusiongaf.data.dataset import Split


def two_patterns(count: int = 200, length: int = 128, *, seed: int | None = 0) -> Split:
    """One channel of noise with two steps in it, each up or down: four classes, in turn.

    The design is that of the TwoPatterns set (Geurts, 2002). A step's place and width are random.
    """
    random, kinds = _draw(count, length, seed)
    X = random.standard_normal((count, length))
    time, half = np.arange(length), length // 2
    for offset, rises in ((0, kinds // 2), (half, kinds % 2)):
        width = random.integers(length // 8, length // 4, (count, 1), endpoint=True)
        start = offset + random.integers(0, half - width, endpoint=True)
        step = np.where(time < start + width // 2, -5, 5) * (2 * rises[:, None] - 1)
        X = np.where((start <= time) & (time < start + width), step, X)
    return Split(
        X[:, None].astype(np.float32), np.array(["down-down", "down-up", "up-down", "up-up"])[kinds]
    )


def motions(count: int = 200, length: int = 128, *, seed: int | None = 0) -> Split:
    """Three channels of a made-up accelerometer: four classes, in turn, that differ in which axes swing, and how."""
    random, kinds = _draw(count, length, seed)
    # A row for each class, and a column for each axis. Cycles are per series.
    amplitudes = np.array([[0, 0, 0], [1, 0.5, 0.7], [2, 1, 2], [0, 1.5, 0]])[kinds, :, None]
    cycles = np.array([[1, 1, 1], [2, 1, 2], [5, 2.5, 5], [1, 3.5, 1]])[kinds, :, None]
    pace, effort = random.uniform(0.85, 1.15, (2, count, 1, 1))
    turns = cycles * pace * np.arange(length) / length + random.random((count, 3, 1))
    X = effort * amplitudes * np.sin(2 * np.pi * turns) + random.normal(0, 0.15, turns.shape)
    return Split(
        X.astype(np.float32),
        np.array(["rest", "walk", "run", "wave"])[kinds],
        channels=["x", "y", "z"],
    )


def bearings(
    count: int = 200, length: int = 8192, *, speed: float = 1, seed: int | None = 0
) -> Split:
    """A ball bearing's vibration at 12 kHz: healthy, or with a fault on its outer race, its inner race or a ball.

    Each impact on a fault rings the housing alike, so only the impacts' rhythm tells the faults apart. Their rates are
    those of a 6205 bearing, on a shaft that makes 30 turns a second times `speed`. Loudness tells nothing.
    """
    random, kinds = _draw(count, length, seed)
    if not 0 < speed <= 10:
        raise ValueError(
            f"speed is a multiple of the usual one, above 0 and up to 10; got {speed!r}."
        )
    # For each class, per turn of the shaft: impacts, and passes of the fault through the loaded part of the bearing.
    impacts, passes = np.array([[0, 0], [3.585, 0], [5.415, 1], [4.713, 0.398]])[kinds].T[..., None]
    pace = speed * 30 / 12_000 * random.uniform(0.99, 1.01, (count, 1))
    turns = pace * np.arange(length) + random.uniform(0, 100, (count, 1))
    slip = np.cumsum(random.normal(0, 1e-3, turns.shape), axis=1)
    beats = np.maximum.accumulate(np.floor(impacts * turns + slip), axis=1)
    load = 1 + 0.4 * np.cos(2 * np.pi * passes * turns) * (passes > 0)
    blows = (
        (impacts > 0)
        * np.diff(beats, prepend=beats[:, :1])
        * load
        * random.uniform(0.8, 1.2, turns.shape)
    )
    ringing = np.exp(-np.arange(96) / 12) * np.sin(2 * np.pi * 0.26 * np.arange(96))
    X = np.stack([np.convolve(row, ringing)[:length] for row in blows]) + random.normal(
        0, 0.25, turns.shape
    )
    X += 0.4 * np.sin(2 * np.pi * turns) + 0.15 * np.sin(4 * np.pi * turns + 1)
    X *= random.uniform(0.5, 2, (count, 1)) / X.std(axis=1, keepdims=True)
    return Split(
        X[:, None].astype(np.float32), np.array(["healthy", "outer", "inner", "ball"])[kinds]
    )


def _draw(count: int, length: int, seed: int | None) -> tuple[np.random.Generator, np.ndarray]:
    if count < 1 or length < 16:
        raise ValueError(
            f"a generated set needs count >= 1 and length >= 16, got count={count}, length={length}."
        )
    return np.random.default_rng(seed), np.arange(count) % 4


GENERATED = {
    "generated-patterns": two_patterns,
    "generated-motions": motions,
    "generated-bearings": bearings,
}
