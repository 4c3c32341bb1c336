"""Series to check a file with. A model keeps no training series, so they are made at its scale."""

import warnings
from typing import Any

import numpy as np

from fusiongaf.data.errors import listed

_COUNT = 12

# Input is too coarse if float32's steps at a channel's level are over this share of its spread.
_COARSEST_STEP = 0.01


def probe_series(model: Any, length: int) -> np.ndarray:
    """Float32 (12, channels, length), in the training series' ranges of level and spread.

    They run from smooth to rough, and the last is constant.
    """
    random = np.random.default_rng(0)
    shape = (_COUNT, len(model.channels_), length)
    mean_range, std_range = _training_ranges(model)
    means = random.uniform(mean_range[0], mean_range[1], shape[:2])
    deviations = random.uniform(std_range[0], std_range[1], shape[:2])
    deviations[-1] = 0
    series = means[..., None] + deviations[..., None] * _shapes(shape, random)
    largest = np.finfo(np.float32).max
    return series.clip(-largest, largest).astype(np.float32)


def warn_if_float32_is_coarse(model: Any) -> None:
    """A small signal on a large offset loses its digits before it reaches the file."""
    summary = model.channel_summary_
    if summary is None:
        return
    limits = np.finfo(np.float32)
    steps = np.maximum(np.abs(summary.mean) * float(limits.eps), float(limits.smallest_subnormal))
    is_coarse = (steps > _COARSEST_STEP * summary.std) & (summary.std > 0)
    is_coarse |= summary.rms > float(limits.max)
    names = [name for name, coarse in zip(model.channels_, is_coarse, strict=True) if coarse]
    if names:
        warnings.warn(
            f"the file takes float32, which has too few digits for the training values of "
            f"{listed(names)}. If the readings have more, subtract their offset or change their "
            "unit, both before training and before running the file.",
            stacklevel=3,
        )


def _training_ranges(model: Any) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and the highest of the series' means, and of their deviations."""
    summary = model.channel_summary_
    if summary is not None:
        return np.nan_to_num(summary.mean_range), np.nan_to_num(summary.std_range)
    # A network from version 0.1.0 has no summary. Only its branch for levels depends on the scale.
    levels = getattr(getattr(model, "network_", None), "levels", None)
    if levels is None:
        return np.array([-1, 1]), np.array([0.5, 2])
    centre = levels.centre[:, :2].numpy(force=True)
    spread = levels.scale[:, :2].numpy(force=True)
    ends = np.stack([centre - spread, centre + spread])
    return ends[..., 0], np.exp(ends[..., 1])


def _shapes(shape: tuple[int, int, int], random: np.random.Generator) -> np.ndarray:
    """Mixtures of a random walk, a tone and noise, with a mean of 0 and a deviation of 1."""
    length = shape[2]
    cycles = (length / 2) ** random.random((*shape[:2], 1))
    phases = cycles * np.arange(length) / length + random.random(cycles.shape)
    parts = [
        random.standard_normal(shape).cumsum(axis=2) * np.sqrt(6 / length),
        np.sin(2 * np.pi * phases) * np.sqrt(2),
        random.standard_normal(shape),
    ]
    weights = random.random((len(parts), shape[0], 1, 1)) ** 3 + 0.01
    mixed = (weights * parts).sum(axis=0)
    centred = mixed - mixed.mean(axis=2, keepdims=True)
    return centred / centred.std(axis=2, keepdims=True).clip(min=1e-12)
