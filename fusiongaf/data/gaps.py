"""NaN in a series: padding at its end, or a gap inside it."""

from collections.abc import Sequence

import numpy as np


def lengths_of(X: np.ndarray) -> np.ndarray:
    """For each series of (N, d, n), the steps up to the last one at which a channel has a value."""
    lengths = np.full(len(X), X.shape[2], np.int64)
    short = np.flatnonzero(np.isnan(X[:, :, -1]).all(axis=1))
    if short.size:
        present = ~np.isnan(X)[short].all(axis=1)
        padding = present[:, ::-1].argmax(axis=1)
        lengths[short] = np.where(present.any(axis=1), X.shape[2] - padding, 0)
    return lengths


def gaps_of(X: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """A mask of the NaN that are not padding."""
    return np.isnan(X) & (np.arange(X.shape[2]) < lengths[:, None, None])


def interpolate(lines: np.ndarray, gaps: np.ndarray, breaks: np.ndarray | None = None) -> None:
    """Fill the `gaps` of contiguous `lines` in place, linearly or else with the nearest value.

    No value is taken from another line, or from across one of the steps in `breaks`.
    """
    length = lines.shape[-1]
    flat = lines.reshape(-1)
    positions = np.flatnonzero(gaps)
    break_before = np.zeros(length + 1, bool)
    break_before[[0, length]] = True
    if breaks is not None:
        break_before[breaks] = True

    # A run is a set of gaps in a row, with no break among them.
    starts_run = (np.diff(positions, prepend=-2) > 1) | break_before[positions % length]
    firsts = positions[starts_run]
    lasts = positions[np.roll(starts_run, -1)]
    run = starts_run.cumsum() - 1

    before = flat[firsts - 1].astype(np.float64)
    before[break_before[firsts % length]] = np.nan
    after = flat[(lasts + 1) % flat.size].astype(np.float64)
    after[break_before[lasts % length + 1]] = np.nan
    before = np.where(np.isnan(before), after, before)
    after = np.where(np.isnan(after), before, after)
    slopes = (after - before) / (lasts - firsts + 2)
    flat[positions] = slopes[run] * (positions - firsts[run] + 1) + before[run]


def join_padded(parts: Sequence[np.ndarray], length: int | None = None) -> np.ndarray:
    """Concatenate float arrays, and pad their last axes with NaN to `length` or to the longest."""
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
