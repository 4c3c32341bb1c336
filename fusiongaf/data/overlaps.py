"""Recognise an array of overlapping windows, so that no window is tested on its own samples."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fusiongaf.data.dataset import Recording, Split, Windows

# So many series are looked at first. Unless half of them overlap another, the search ends.
_PROBES = 12
_MAX_SHIFTS = 32

# A series is looked up by its beginning: a quarter of it, within these numbers of steps. A flatter
# beginning would match by chance.
_BEGINNING_STEPS = (4, 64)
_LEAST_CHANGES = 3

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)  # any large odd number


def recover_windows(split: Split) -> Split:
    """The same series as windows of a recording, if most of them end as another begins.

    The windows may be in any order, but their shared samples must be exactly equal. A Split that
    has windows or groups already says which series belong together, and is returned as it is.
    """
    if split.windows or split.groups is not None or len(split) < 2:
        return split
    links = _find_links(split.X)
    if links is None:
        return split
    length = split.shape[2]
    successors, shifts = links
    offsets, breaks = _lay_out(successors, shifts, length)
    values = np.empty((offsets.max() + length, split.shape[1]), split.X.dtype)
    for offset, series in zip(offsets, split.X, strict=True):
        values[offset : offset + length] = series.T
    step = int(shifts[successors >= 0].min())
    return replace(split, series=Windows(Recording(values, breaks), offsets, length, step))


def _find_links(X: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
    """For each series, the one that begins soonest within it, or −1; and how much later."""
    count, _, length = X.shape
    width = int(np.clip(length // 4, *_BEGINNING_STEPS))
    if length <= width:
        return None
    powers = np.cumprod(np.full(width, _MULTIPLIER))
    first_steps = _hash_steps(X[:, :, :width])
    varied = np.flatnonzero(np.count_nonzero(np.diff(first_steps), axis=1) >= _LEAST_CHANGES)
    beginnings, positions = np.unique(first_steps[varied] @ powers, return_index=True)
    owners = varied[positions]

    probes = X[np.linspace(0, count - 1, min(count, _PROBES)).astype(int), :, 1:]
    stretches = sliding_window_view(_hash_steps(probes), width, axis=1) @ powers
    matches = np.isin(stretches, beginnings)
    if matches.any(axis=1).mean() < 0.5:
        return None

    successors = np.full(count, -1)
    shifts = np.zeros(count, np.int64)
    for shift in 1 + np.flatnonzero(matches.any(axis=0))[:_MAX_SHIFTS]:
        rows = np.flatnonzero(successors < 0)
        wanted = _hash_steps(X[rows, :, shift : shift + width]) @ powers
        found = np.searchsorted(beginnings, wanted).clip(max=len(beginnings) - 1)
        is_found = beginnings[found] == wanted
        for row, other in zip(rows[is_found], owners[found[is_found]], strict=True):
            if X[row, :, shift:].tobytes() == X[other, :, :-shift].tobytes():
                successors[row] = other
                shifts[row] = shift
    return (successors, shifts) if np.mean(successors >= 0) >= 0.5 else None


def _hash_steps(X: np.ndarray) -> np.ndarray:
    """(N, n): one number for all the channels' readings at each step."""
    hashes = np.zeros((len(X), X.shape[2]), np.uint64)
    for channel in np.moveaxis(X, 1, 0):
        hashes = (hashes ^ channel.astype(np.float64).view(np.uint64)) * _MULTIPLIER
        hashes ^= hashes >> np.uint64(32)
    return hashes


def _lay_out(
    successors: np.ndarray, shifts: np.ndarray, length: int
) -> tuple[np.ndarray, np.ndarray]:
    """Put the chains of windows end to end. Returns the offsets, and where later chains begin."""
    offsets = np.full(len(successors), -1)
    has_predecessor = np.isin(np.arange(len(successors)), successors)
    beginnings = []
    end = 0
    # Series with a predecessor are left over only if they repeat exactly, in a cycle.
    for row in np.argsort(has_predecessor, kind="stable").tolist():
        if offsets[row] >= 0:
            continue
        beginnings.append(end)
        position = end
        while row >= 0 and offsets[row] < 0:
            offsets[row] = position
            end = position + length
            position += shifts[row]
            row = successors[row]
    return offsets, np.array(beginnings[1:], np.int64)
