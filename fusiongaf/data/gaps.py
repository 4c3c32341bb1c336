"""NaN in a series: padding at its end, or a gap inside it."""

from collections.abc import Sequence

import numpy as np


def lengths_of(X: np.ndarray) -> np.ndarray:
    """For each series of (N, d, n), the steps up to the last one at which any channel has a value."""
    lengths = np.full(len(X), X.shape[2], np.int64)
    short = np.flatnonzero(np.isnan(X[:, :, -1]).all(axis=1))
    if short.size:
        present = ~np.isnan(X)[short].all(axis=1)
        lengths[short] = np.where(
            present.any(axis=1), X.shape[2] - present[:, ::-1].argmax(axis=1), 0
        )
    return lengths


def gaps_of(X: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """A mask of the NaN that are not padding."""
    return np.isnan(X) & (np.arange(X.shape[2]) < lengths[:, None, None])


def interpolate(lines: np.ndarray, gaps: np.ndarray, breaks: np.ndarray | None = None) -> None:
    """Fill the `gaps` of contiguous `lines` in place: linearly between values, and with the nearest one beyond them.

    No value is taken from another line, or from across one of the steps in `breaks`.
    """
    length, flat, holes = lines.shape[-1], lines.reshape(-1), np.flatnonzero(gaps)
    walls = np.zeros(length + 1, bool)  # before each step
    walls[[0, length]] = walls[[] if breaks is None else breaks] = True
    opens = (np.diff(holes, prepend=-2) > 1) | walls[holes % length]
    first, last, run = holes[opens], holes[np.roll(opens, -1)], opens.cumsum() - 1
    before = np.where(walls[first % length], np.nan, flat[first - 1]).astype(np.float64)
    after = np.where(walls[last % length + 1], np.nan, flat[(last + 1) % flat.size]).astype(
        np.float64
    )
    before, after = (
        np.where(np.isnan(before), after, before),
        np.where(np.isnan(after), before, after),
    )
    flat[holes] = ((after - before) / (last - first + 2))[run] * (holes - first[run] + 1) + before[
        run
    ]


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
