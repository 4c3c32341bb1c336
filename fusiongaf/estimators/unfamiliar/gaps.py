"""Gaps that are too long for interpolation to stand in for the readings."""

import warnings
from dataclasses import replace

import numpy as np

from fusiongaf.data import Split
from fusiongaf.data.dataset import Windows, chunk_slices
from fusiongaf.data.errors import listed
from fusiongaf.data.gaps import gaps_of, lengths_of
from fusiongaf.estimators.unfamiliar.runs import find_runs, longest_runs
from fusiongaf.options.messages import Message, Option

# A gap is long if it exceeds all three: a share of the series, a number of steps, and a multiple
# of the channel's usual steps between readings. The last lets a slow sensor share a fast log.
_LONG_SHARE = 0.25
_LONG_STEPS = 4
_LONG_SPACINGS = 3


def reading_spacing(split: Split) -> np.ndarray:
    """For each channel, the median number of steps from one reading to the next."""
    values = split.windows.recording.values if split.windows else split.X
    spacing = np.ones(split.shape[1])
    for channel in range(len(spacing)):
        missing = np.isnan(values[:, channel])
        # With over two thirds of the readings present, the median is 1.
        if 3 * np.count_nonzero(missing) < missing.size:
            continue
        steps = np.diff(np.flatnonzero(~missing))
        if steps.size:
            spacing[channel] = np.median(steps)
    return spacing


def find_long_gaps(split: Split, spacing: np.ndarray) -> np.ndarray:
    """A mask (N, d) of the channels that have a long gap, or no reading at all."""
    if split.windows:
        return _windows_in_long_gaps(split.windows, spacing)
    found = np.zeros(split.shape[:2], bool)
    for part in chunk_slices(split.shape):
        X = split.X[part]
        if np.isnan(X).any():
            lengths = lengths_of(X)
            longest = longest_runs(gaps_of(X, lengths))
            is_blank = longest == lengths[:, None]
            found[part] = is_blank | (longest > _gap_limit(lengths[:, None], spacing))
    return found


def without_long_gaps(split: Split, *, has_classes: bool = True) -> Split:
    """The series to learn from: those with no long gap. It warns of any others.

    Raises:
        ValueError: No series is left, or with `has_classes`, none of some class.
    """
    if 0 in split.shape:
        return split
    found = find_long_gaps(split, reading_spacing(split))
    keep = ~found.any(axis=1)
    if keep.all():
        return split
    affected = [split.channels[at] for at in np.flatnonzero(found.any(axis=0))]
    facts = f"{np.count_nonzero(~keep)} of {len(split)} training series have a long gap in "
    facts += listed(affected)

    lost_classes = set()
    if has_classes:
        labels = np.asarray(split.y)
        lost_classes = set(labels.tolist()) - set(labels[keep].tolist())
    if keep.any() and not lost_classes:
        warnings.warn(Message(f"{facts}, and are left out.", kind="long-gaps"), stacklevel=2)
        return split[keep]
    of_classes = f" of {listed(sorted(map(str, lost_classes)))}" if lost_classes else ""
    problem = f"{facts}. That leaves no series{of_classes}. "
    others = [name for name in split.channels if name not in affected]
    advice: list[str | Option] = ["Fill the gaps yourself"]
    if others and "layout" in split.roles:
        advice += [", or load the other channels with ", Option("columns", others)]
    elif others:
        advice += [", or leave out those channels"]
    raise ValueError(Message(problem, *advice, ".", kind="long-gaps"))


def fill_blank_channels(split: Split, means: np.ndarray) -> Split:
    """Put a channel's training mean where it has no reading to interpolate from."""
    if split.windows:
        recording = split.windows.recording
        if not np.isnan(recording.values).any():
            return split
        is_blank = np.isnan(recording.filled)
        if not is_blank.any():
            return split
        values = np.where(is_blank, means.astype(recording.values.dtype), recording.values)
        return replace(split, series=split.windows.with_values(values))
    X = split.X
    if not np.isnan(X[:, :, 0]).any():
        return split
    is_blank = np.isnan(X).all(axis=2, keepdims=True) & gaps_of(X, lengths_of(X))
    return replace(split, series=np.where(is_blank, means.astype(X.dtype)[:, None], X))


def _gap_limit(length: int | np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """The most steps that a short gap has."""
    return np.maximum(np.maximum(_LONG_SHARE * length, _LONG_STEPS), _LONG_SPACINGS * spacing)


def _windows_in_long_gaps(windows: Windows, spacing: np.ndarray) -> np.ndarray:
    """Gaps are measured in the recording, since a window may hold only the start of one."""
    found = np.zeros(windows.shape[:2], bool)
    for channel, limit in enumerate(_gap_limit(windows.length, spacing)):
        missing = np.isnan(windows.recording.values[:, channel])
        if not missing.any():
            continue
        _, firsts, lengths = find_runs(missing)
        is_long = lengths > limit
        started = np.searchsorted(firsts[is_long], windows.offsets + windows.length)
        ended = np.searchsorted((firsts + lengths)[is_long], windows.offsets, side="right")
        found[:, channel] = started > ended
    return found
