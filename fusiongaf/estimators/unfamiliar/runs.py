"""Runs of True along the last axis of a mask."""

import numpy as np


def find_runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each run's line, first step and length. Lines are counted over all axes but the last."""
    length = mask.shape[-1]
    # A False before each line and after the last one keeps the lines' runs apart.
    padded = np.zeros(mask.size // length * (length + 1) + 1, bool)
    padded[:-1].reshape(-1, length + 1)[:, 1:] = mask.reshape(-1, length)
    edges = np.flatnonzero(padded[1:] != padded[:-1])
    lines, firsts = np.divmod(edges[::2], length + 1)
    return lines, firsts, edges[1::2] - edges[::2]


def longest_runs(mask: np.ndarray) -> np.ndarray:
    """The length of each line's longest run, in the shape of `mask` without its last axis."""
    longest = np.zeros(mask.shape[:-1], np.int64)
    if mask.any():
        lines, _, lengths = find_runs(mask)
        np.maximum.at(longest.reshape(-1), lines, lengths)
    return longest
