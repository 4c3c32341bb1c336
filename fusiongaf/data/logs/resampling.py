"""Bring a log to another rate, with an anti-aliasing filter."""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import numpy as np

from fusiongaf.data.gaps import interpolate
from fusiongaf.data.logs.breaks import packet_starts
from fusiongaf.data.logs.log import Clock, Log, with_ends


def resample(
    log: Log, breaks: np.ndarray, period: float, *, max_gap: float, window: int | None
) -> tuple[Log, np.ndarray]:
    """Resample each segment to one step every `period` ticks. Return the log and its breaks.

    A new step takes the label of the nearest row, and is a gap where that row is.
    """
    assert log.clock is not None
    clock = log.clock
    values = []
    sources = []
    new_steps = []
    ticks = []
    count = 0
    edges = [0]
    for start, stop in pairwise(with_ends(breaks, len(log)).tolist()):
        stamps = (clock.ticks[start:stop] - clock.ticks[start]).astype(np.float64)
        times = _sampling_times(stamps, clock.unit, max_gap, window)
        grid = period * np.arange(math.floor(times[-1] / period + 1e-6) + 1)
        nearest = _nearest(times, grid)
        values.append(_filter(log.values[start:stop], times, grid, period, nearest))
        sources.append(start + nearest)
        new_steps.append(count + _nearest(grid, times))
        if clock.dtype is not None:
            grid = np.round(grid).astype(np.int64)
        ticks.append(clock.ticks[start] + grid)
        count += len(grid)
        edges.append(count)
    resampled = log.take(np.concatenate(sources), np.concatenate(new_steps), np.concatenate(values))
    new_clock = Clock(np.concatenate(ticks), clock.unit, clock.dtype)
    return replace(resampled, clock=new_clock), np.array(edges[1:-1], np.int64)


def _sampling_times(
    stamps: np.ndarray, unit: float | None, max_gap: float, window: int | None
) -> np.ndarray:
    """When the rows were measured. Rows that share a stamp or a packet are spread out evenly."""
    steps = np.diff(stamps)
    rows = np.arange(len(stamps))
    starts = packet_starts(steps, unit, max_gap, window)
    if starts is None:
        if steps.all() or not steps.any():
            return stamps
        starts = np.flatnonzero(steps) + 1
    # The first packet may be cut short, so its stamp tells little.
    anchors = starts if len(starts) > 2 else np.append(0, starts)
    slope, intercept = np.polyfit(anchors, stamps[anchors], 1)
    errors = stamps[anchors] - (intercept + slope * anchors)
    times = slope * rows
    # Errors under half a packet are delays on the way. Larger ones are rows that were lost.
    if np.abs(errors).max() > slope * np.median(np.diff(anchors)) / 2:
        times += np.interp(rows, anchors, errors)
    return times - times[0]


def _nearest(times: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """For each wanted time, the position of the nearest of the sorted `times`."""
    return np.searchsorted((times[1:] + times[:-1]) / 2, wanted)


def _filter(
    values: np.ndarray, times: np.ndarray, grid: np.ndarray, period: float, nearest: np.ndarray
) -> np.ndarray:
    """Readings (steps, d) at `times`, low-pass filtered and read at `grid`."""
    if times[-1] == 0:
        return values[nearest]
    result = np.full((len(grid), values.shape[1]), np.nan, values.dtype)
    for channel in range(values.shape[1]):
        line = values[:, channel].astype(np.float64)
        gaps = np.isnan(line)
        if gaps.all():
            continue
        if gaps.any():
            interpolate(line, gaps)
        # The filter's ripple would turn a large offset, such as air pressure, into a signal.
        mean = line.mean()
        result[:, channel] = mean + _resample_line(line - mean, times, period)[: len(grid)]
        if gaps.any():
            # A step is a gap if all its rows are, so a slow sensor's rare readings are kept.
            measured = np.zeros(len(grid), bool)
            measured[_nearest(grid, times[~gaps])] = True
            result[gaps[nearest] & ~measured, channel] = np.nan
    return result


def _resample_line(line: np.ndarray, times: np.ndarray, period: float) -> np.ndarray:
    from scipy.signal import resample_poly

    usual = times[-1] / (len(times) - 1)
    even = np.abs(times - usual * np.arange(len(times))).max() < 0.01 * usual
    ratio = Fraction(usual / period).limit_denominator(1000)
    drift = abs(ratio * period / usual - 1) * len(times)  # In rows, at the end of the segment.
    if even and ratio and drift < 0.01:
        return resample_poly(line, ratio.numerator, ratio.denominator, padtype="antireflect")
    # Uneven rows go onto an even grid that is finer than they are, which is then decimated.
    factor = math.ceil(2 * period / usual)
    fine = period / factor * np.arange(math.ceil(times[-1] / period * factor) + 1)
    return resample_poly(np.interp(fine, times, line), 1, factor, padtype="antireflect")
