"""NaN in a series: padding at its end, or a gap inside it."""

from collections.abc import Sequence

import numpy as np


def lengths_of(X: np.ndarray) -> np.ndarray:
    """For each series of (N, d, n), the steps up to the last one at which any channel has a value."""
    lengths = np.full(len(X), X.shape[2], np.int64)
    short = np.flatnonzero(np.isnan(X[:, :, -1]).all(axis=1))
    if short.size:
        present = ~np.isnan(X)[short].all(axis=1)
        lengths[short] = np.where(present.any(axis=1), X.shape[2] - present[:, ::-1].argmax(axis=1), 0)
    return lengths


def gaps_of(X: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """A mask of the NaN that are not padding."""
    return np.isnan(X) & (np.arange(X.shape[2]) < lengths[:, None, None])


def interpolate(channel: np.ndarray) -> None:
    """Fill one channel's NaN in place: linearly between values, and with the nearest value beyond them."""
    missing = np.isnan(channel)
    if missing.any() and not missing.all():
        channel[missing] = np.interp(np.flatnonzero(missing), np.flatnonzero(~missing), channel[~missing])


def join_padded(parts: Sequence[np.ndarray], length: int | None = None) -> np.ndarray:
    """Concatenate float arrays whose last axes differ, padding with NaN to `length` or to the longest."""
    length = length or max(part.shape[-1] for part in parts)
    if len(parts) == 1 and parts[0].shape[-1] == length:
        return parts[0]
    dtype = np.result_type(*{part.dtype for part in parts})
    joined = np.full((sum(map(len, parts)), *parts[0].shape[1:-1], length), np.nan, dtype)
    start = 0
    for part in parts:
        joined[start : start + len(part), ..., : part.shape[-1]] = part
        start += len(part)
    return joined
