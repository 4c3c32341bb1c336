"""A log with a row for each reading of each sensor, to one with a channel for each sensor."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from fusiongaf.data.coded import Coded, find_changes
from fusiongaf.data.logs.log import Log, with_ends
from fusiongaf.options.messages import Message, Option

_MOST_CELLS_FOR_EACH_ROW = 100


def pivot(log: Log, sensors: Coded, column: str | int) -> Log:
    """Give each of the `sensors`, which come from `column`, its own channel.

    The time steps are those of the sensor with most readings, and any others that it missed.
    Each reading goes to the nearest step. Readings of one sensor that share a step are averaged.
    """
    keys = [key.codes for key in log.keys]
    times = _turn_numbers(keys, sensors.codes) if log.clock is None else log.clock.ticks
    order = np.lexsort([times, *keys[::-1]])
    edges = with_ends(find_changes([codes[order] for codes in keys]), len(log))
    step_of = np.empty(len(log), np.int64)
    count = 0
    for start, stop in pairwise(edges.tolist()):
        rows = order[start:stop]
        steps = _assign_steps(times[rows], sensors.codes[rows])
        step_of[rows] = count + steps
        count += steps.max() + 1
    sources = order[np.unique(step_of[order], return_index=True)[1]]

    width = len(sensors.values)
    cells = step_of * width + sensors.codes
    too_sparse = count * width > _MOST_CELLS_FOR_EACH_ROW * len(log)
    labels = log.labels
    if too_sparse or (labels and np.mean(labels.codes != labels.codes[sources][step_of]) > 0.1):
        problem = f"the rows of {column!r} do not share their times and labels, as sensors would."
        options = (Option("group", column), " or ", Option("channel", False))
        raise ValueError(Message(problem, " Pass ", *options, ".", kind="ambiguous"))
    _refuse_repeats(times[order], cells[order], column)

    values = np.empty((count, width, len(log.channels)))
    for channel, readings in enumerate(log.values.T):
        present = ~np.isnan(readings)
        sums = np.bincount(cells[present], readings[present], count * width)
        counts = np.bincount(cells[present], minlength=count * width)
        with np.errstate(invalid="ignore"):
            values[:, :, channel] = (sums / counts).reshape(count, width)
    appearance = np.argsort(np.unique(sensors.codes, return_index=True)[1])
    channels = [str(name) for name in sensors.values[appearance]]
    if len(log.channels) > 1:
        channels = [f"{sensor}_{name}" for sensor in channels for name in log.channels]
    pivoted = log.take(sources, step_of, values[:, appearance].reshape(count, -1))
    return replace(pivoted, channels=channels)


def _turn_numbers(keys: list[np.ndarray], sensors: np.ndarray) -> np.ndarray:
    """For each row, how many rows of its sensor and group come before it."""
    columns = [*keys, sensors]
    order = np.lexsort(columns[::-1])
    edges = with_ends(find_changes([codes[order] for codes in columns]), len(order))
    numbers = np.empty(len(order), np.int64)
    numbers[order] = np.arange(len(order)) - np.repeat(edges[:-1], np.diff(edges))
    return numbers


def _assign_steps(times: np.ndarray, sensors: np.ndarray) -> np.ndarray:
    """The step of each reading of one group, from its sorted times."""
    grid = np.unique(times[sensors == np.bincount(sensors).argmax()])
    if len(grid) < 2:
        return np.zeros(len(times), np.int64)
    usual = np.median(np.diff(grid))
    # Each sensor may be stamped a little after the one before it, up to most of a step.
    shifted = (times - grid[0]) - _sensor_lags(times, sensors, grid)
    grid = grid - grid[0]
    nearest = np.searchsorted((grid[1:] + grid[:-1]) / 2, shifted)
    # A reading far from the grid makes a step of its own, a whole number of usual steps away.
    distances = (shifted - grid[nearest]) / usual
    beyond = np.where(np.abs(distances) > 0.75, np.round(distances), 0)
    return np.unique(grid[nearest] + usual * beyond, return_inverse=True)[1]


def _sensor_lags(times: np.ndarray, sensors: np.ndarray, grid: np.ndarray) -> np.ndarray:
    """For each reading, how long after the grid its sensor began, if that is under one step."""
    usual = np.median(np.diff(grid))
    present, firsts = np.unique(sensors, return_index=True)
    lags = np.zeros(sensors.max() + 1)
    offsets = times[firsts] - grid[0]
    lags[present] = np.where(np.abs(offsets) < 0.95 * usual, offsets, 0)
    return lags[sensors]


def _refuse_repeats(times: np.ndarray, cells: np.ndarray, column: str | int) -> None:
    """Many readings of one sensor at one time are several recordings, or a coarse clock."""
    order = np.argsort(cells, kind="stable")
    repeats = (np.diff(cells[order]) == 0) & (np.diff(times[order]) == 0)
    if np.count_nonzero(repeats) > 0.1 * len(cells):
        raise ValueError(
            Message(
                f"a sensor of {column!r} has several readings at one time. Name their ",
                Option("group"),
                " or, to pair the readings in the order of the rows, pass ",
                Option("time", False),
                ".",
                kind="ambiguous",
            )
        )
