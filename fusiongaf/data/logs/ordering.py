"""Put a log's rows in order: each group's together, and the oldest first."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from fusiongaf.data.coded import find_changes
from fusiongaf.data.logs.log import Log, with_ends
from fusiongaf.data.origin import invert
from fusiongaf.options.messages import Message, Option

HEAD_ROWS = 100_000
"""The rows of each segment from which its direction and its usual time step are found."""


def put_in_order(log: Log, *, whole: bool) -> tuple[Log, list[str]]:
    """The log in order, and notes. For `whole` series, no step may go back in time."""
    keys = [key.codes for key in log.keys]
    # With no clock, a group that comes back later is a new recording.
    order, changes = gather(keys, always=whole or log.clock is not None)
    notes = []
    if log.clock is not None:
        ticks = log.clock.ticks
        edges = with_ends(changes, len(log))
        order, backward = _oldest_first(ticks, order, edges)
        if backward > (0 if whole else max(2, len(log) // 4)):
            order = _sort_by_time(ticks, order, edges, even=log.clock.dtype is None)
            notes.append("the rows were sorted by time")
    if order is None:
        return log, notes
    return log.take(order, invert(order, len(log)), log.values[order]), notes


def gather(keys: Sequence[np.ndarray], *, always: bool) -> tuple[np.ndarray | None, np.ndarray]:
    """The stable order that brings rows of equal keys together, and where the keys change in it.

    The order is None if the rows stay as they are. They move if they take turns row by row or,
    with `always`, if any keys come back.
    """
    changes = find_changes(keys)
    if not len(changes) or not (always or len(changes) > len(keys[0]) // 2):
        return None, changes
    heads = np.append(0, changes)
    if len(_sort_keys([codes[heads] for codes in keys])[1]) == len(changes):
        return None, changes
    return _sort_keys(keys)


def _sort_keys(keys: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    order = np.lexsort(keys[::-1])
    return order, find_changes([codes[order] for codes in keys])


def _oldest_first(
    ticks: np.ndarray, order: np.ndarray | None, edges: np.ndarray
) -> tuple[np.ndarray | None, int]:
    """Reverse each segment that has its newest row first. Also count the steps back that remain."""
    backward = 0
    for start, stop in pairwise(edges.tolist()):
        times = ticks[start:stop] if order is None else ticks[order[start:stop]]
        falls = int(np.count_nonzero(times[1:] < times[:-1]))
        if not falls:
            continue
        rises = int(np.count_nonzero(times[1:] > times[:-1]))
        if falls > 3 * rises:
            if order is None:
                order = np.arange(len(ticks))
            order[start:stop] = order[start:stop][::-1]
            falls = rises
        backward += falls
    return order, backward


def _sort_by_time(
    ticks: np.ndarray, order: np.ndarray | None, edges: np.ndarray, *, even: bool
) -> np.ndarray:
    """Sort each segment, unless that would mix recordings or the column is no time at all."""
    if order is None:
        order = np.arange(len(ticks))
    segments = np.repeat(np.arange(len(edges) - 1), np.diff(edges))
    order = order[np.lexsort([ticks[order], segments])]
    steps = np.diff(ticks[order])[np.diff(segments) == 0]
    # A sensor that is named like a time, such as `t`, has uneven steps once it is sorted.
    uneven = even and np.mean(np.abs(steps / (np.median(steps) or 1) - 1) > 0.5) > 0.4
    if uneven or not steps.all():
        raise ValueError(
            Message(
                "the rows are not in order of time. Sort them, name their ",
                Option("group"),
                ", or pass ",
                Option("time", False),
                ".",
            )
        )
    return order
