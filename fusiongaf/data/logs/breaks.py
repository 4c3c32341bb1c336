"""Find the gaps in time, which no window may cross."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from fusiongaf.data.dataset import chunk_slices
from fusiongaf.data.logs.log import Clock, Log, with_ends
from fusiongaf.data.logs.ordering import HEAD_ROWS
from fusiongaf.options.messages import Message, Option

_DAY = 86400
_MOST_ROWS_IN_PACKET = 64
_FEWEST_PACKETS = 4
_LONGEST_PAUSE_SECONDS = 5


def find_breaks(log: Log, max_gap: float, window: int | None) -> tuple[np.ndarray, list[str]]:
    """The steps that follow a change of key or a gap in time, and notes."""
    changes = log.key_changes()
    if log.clock is None:
        return changes, []
    edges = with_ends(changes, len(log))
    gaps, notes = _find_gaps(log.clock, edges, max_gap, window)
    if log.clock.swapped is not None:
        swapped = replace(log.clock, ticks=log.clock.swapped)
        if not np.array_equal(gaps, _find_gaps(swapped, edges, max_gap, window)[0]):
            question = "do the dates put the day or the month first? The gaps depend on it: pass "
            parts = (question, Option("dayfirst", True), " or ", Option("dayfirst", False), ".")
            raise ValueError(Message(*parts, kind="ambiguous"))
        doubt = "the dates were read with the month first; if the day comes first, pass "
        notes.append(Message(doubt, Option("dayfirst", True)))
    return np.union1d(changes, gaps), notes


def mean_step(clock: Clock, edges: np.ndarray) -> float | None:
    """The mean time between rows inside segments, in ticks.

    The median would be one tick of a clock that is coarser than the readings.
    """
    ticks = _weekday_ticks(clock)
    span = (ticks[edges[1:] - 1] - ticks[edges[:-1]]).sum(dtype=np.float64)
    return float(span / (np.diff(edges) - 1).sum()) if span > 0 else None


def packet_starts(
    steps: np.ndarray, unit: float | None, max_gap: float, window: int | None
) -> np.ndarray | None:
    """If rows were stamped on arrival, a packet at a time, the first row of each later packet.

    Packets are short, come at a steady pace, and take up little of the time between them.
    """
    if not steps.any():
        return None
    pauses = np.flatnonzero(steps > max_gap * np.median(np.abs(steps)))
    if len(pauses) < _FEWEST_PACKETS - 1:
        return None
    pause = np.median(steps[pauses])
    size = np.quantile(np.diff(pauses), 0.9)
    inner = np.median(np.abs(steps)) * np.median(np.diff(pauses))
    if size > _MOST_ROWS_IN_PACKET or pause < 2 * inner or 4 * size * len(pauses) < len(steps):
        return None
    seconds = pause * (unit or 1)
    if unit is not None and seconds > _LONGEST_PAUSE_SECONDS:
        return None
    # Short recordings with long pauses look the same, and a window may fit in each of those.
    if seconds >= 1 and (pause < 10 * inner or (window is not None and window <= size)):
        return None
    return pauses + 1


def _find_gaps(
    clock: Clock, edges: np.ndarray, max_gap: float, window: int | None
) -> tuple[np.ndarray, list[str]]:
    ticks = _weekday_ticks(clock)
    notes = [] if ticks is clock.ticks else ["the log has weekdays only, so weekends are not gaps"]
    gaps = [np.empty(0, np.int64)]
    in_packets = False
    for start, stop in pairwise(edges.tolist()):
        times = ticks[start:stop]
        steps = np.diff(times[:HEAD_ROWS])
        if not steps.any():
            continue
        usual = np.median(np.abs(steps[steps != 0]))
        if (steps > max_gap * usual).any():
            packets = packet_starts(steps, clock.unit, max_gap, window)
            if packets is not None:
                usual = np.median(steps[packets - 1])
                in_packets = True
        for part in chunk_slices((len(times), 4)):
            steps = np.diff(times[part.start : part.stop + 1])
            found = np.flatnonzero((steps < 0) | (steps > max_gap * usual))
            gaps.append(start + part.start + 1 + found)
    if in_packets:
        notes.append("the rows come in packets, and the usual pause between packets is not a gap")
    return np.concatenate(gaps), notes


def _weekday_ticks(clock: Clock) -> np.ndarray:
    """The ticks, with the weekends taken out if the log has one row for each weekday."""
    if clock.dtype is None or clock.unit is None or len(clock.ticks) < 6:
        return clock.ticks
    day = round(_DAY / clock.unit)
    steps = np.abs(np.diff(clock.ticks[:1000]))
    if not 0.9 * day <= np.median(steps) <= 1.1 * day:
        return clock.ticks
    # In another time zone than UTC, the two free days may be any two in a row.
    days = clock.ticks // day
    free = np.flatnonzero(np.bincount(days % 7, minlength=7) == 0)
    if len(free) != 2 or free[1] - free[0] not in (1, 6) or np.ptp(days) < 7:
        return clock.ticks
    return clock.ticks - 2 * day * ((days - free[0]) // 7)
