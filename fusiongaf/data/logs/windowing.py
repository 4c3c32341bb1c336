"""Cut a log into windows, or into whole series."""

from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from fusiongaf.data.coded import Coded, find_changes
from fusiongaf.data.dataset import Recording, Split, Windows, chunk_slices
from fusiongaf.data.errors import listed
from fusiongaf.data.logs.log import Log, with_ends
from fusiongaf.data.origin import Origin
from fusiongaf.options.messages import Message, Option

_MOST_PADDED_BYTES = 8 << 30


def cut_windows(log: Log, breaks: np.ndarray, length: int, step: int, *, keep_all: bool) -> Split:
    """Windows that cross none of the `breaks`.

    Windows with no label are left out. With `keep_all` they stay, and then no window has a label.
    """
    offsets = _find_offsets(with_ends(breaks, len(log)), length, step)
    notes: list[str] = []
    if len(breaks):
        notes.append(f"the log has {len(breaks) + 1} continuous segments")
    unused = len(log) - length - int(np.minimum(np.diff(offsets), length).sum())
    if unused:
        notes.append(f"{unused} of {len(log)} rows are in no window")

    y = None
    if log.targets is not None:
        y = log.targets[offsets + length - 1]
        labelled = ~np.isnan(y)
        reason = "their last row has no target"
    elif log.labels is not None:
        votes = _window_labels(log.labels, offsets, length, notes)
        labelled = votes < len(log.labels.values)
        y = log.labels.values.take(votes, mode="clip")
        reason = "most of their rows have no label"
    if y is not None and not labelled.all():
        count = np.count_nonzero(~labelled)
        if keep_all:
            y = None
            text = f"the labels are not used, since {count} windows have none"
        elif labelled.any():
            y = y[labelled]
            offsets = offsets[labelled]
            text = f"{count} windows left out: {reason}"
        else:
            advice = (" Pass ", Option("label", False), " to read the windows alone.")
            raise ValueError(Message(f"no window is left: {reason}.", *advice))
        notes.append(Message(text, kind="unlabelled-rows"))

    windows = Windows(Recording(log.values, breaks), offsets, length, step)
    split = _make_split(log, windows, offsets, offsets + length, y, notes)
    return replace(split, starts=offsets if log.rows is None else log.rows[offsets])


def cut_series(log: Log, *, keep_all: bool) -> Split:
    """One series for each value of the keys, in the order in which the source first has them."""
    edges = with_ends(log.key_changes(), len(log))
    order = np.arange(len(edges) - 1)
    if log.rows is not None:
        order = np.argsort(np.minimum.reduceat(log.rows, edges[:-1]))
    firsts = edges[:-1][order]
    stops = edges[1:][order]
    shape = (len(firsts), log.values.shape[1], int((stops - firsts).max()))
    padded_bytes = np.prod(shape, dtype=np.float64) * log.values.itemsize
    if padded_bytes > max(_MOST_PADDED_BYTES, 4 * log.values.nbytes):
        problem = f"padding the series to the longest would make an array of shape {shape}."
        raise ValueError(Message(problem, " Cut them with ", Option("window"), "."))
    X = np.full(shape, np.nan, log.values.dtype)
    for series, first, stop in zip(X, firsts, stops, strict=True):
        series[:, : stop - first] = log.values[first:stop].T

    notes: list[str] = []
    y = None
    if log.targets is not None:
        y = log.targets[stops - 1]
        labelled = ~np.isnan(y)
    elif log.labels is not None:
        votes = _series_labels(log.labels, firsts, stops, notes)
        labelled = votes < len(log.labels.values)
        y = log.labels.values.take(votes, mode="clip")
    if y is not None and not labelled.all():
        if not keep_all:
            problem = f"series {labelled.argmin()} has no label or target. Fill it in, or pass "
            raise ValueError(Message(problem, Option("label", False), "."))
        y = None
        notes.append("the labels are not used, since some series have none")
    return _make_split(log, X, firsts, stops, y, notes)


def _make_split(
    log: Log,
    series: np.ndarray | Windows,
    firsts: np.ndarray,
    stops: np.ndarray,
    y: np.ndarray | None,
    notes: list[str],
) -> Split:
    facts = {name: tag.at(firsts) for name, tag in log.tags.items()}
    groups = facts.pop("group", None)
    time_type = None
    if log.clock is not None:
        times = log.clock.ticks[np.stack([firsts, stops - 1])]
        if times.dtype.kind == "f" and not (times % 1).any() and np.abs(times).max() < 2**63:
            times = times.astype(np.int64)
        facts["start_time"] = times[0]
        facts["end_time"] = times[1]
        time_type = log.clock.dtype
    origin = Origin(
        firsts=firsts,
        stops=stops,
        height=log.height,
        positions=log.positions,
        facts=facts,
        time_type=time_type,
        step_labels=log.labels,
    )
    return Split(series, y, groups, list(log.channels), notes=tuple(notes), origin=origin)


def _find_offsets(edges: np.ndarray, length: int, step: int) -> np.ndarray:
    """The first step of every window that fits between two edges."""
    sizes = np.diff(edges)
    counts = np.maximum(0, (sizes - length) // step + 1)
    if not counts.any():
        parts: list[str | Option] = [
            f"no window of {length} fits: there are at most {sizes.max()} rows"
        ]
        if len(sizes) > 1:
            parts += [" between changes of group or gaps in time (see ", Option("group"), ", "]
            parts += [Option("time"), " and ", Option("max_gap"), ")"]
        raise ValueError(Message(*parts, "."))
    earlier = counts.cumsum() - counts
    return np.repeat(edges[:-1] - step * earlier, counts) + step * np.arange(counts.sum())


def _window_labels(labels: Coded, offsets: np.ndarray, length: int, notes: list[str]) -> np.ndarray:
    """Each window's commonest code. Of several, it is the first in the window."""
    codes = labels.codes
    votes = codes[offsets]
    mixed = _find_mixed(codes, offsets, offsets + length)
    classes = len(labels.values) + 1
    for part in chunk_slices((len(mixed), 4 * max(length, classes))):
        windows = sliding_window_view(codes, length)[offsets[mixed[part]]]
        rows = np.arange(len(windows))
        # One bin for each class of each window.
        bins = windows.astype(np.int64) + classes * rows[:, None]
        votes[mixed[part]] = windows[rows, np.bincount(bins.ravel())[bins].argmax(axis=1)]
    if len(mixed):
        text = f"a change of label falls in {len(mixed)} of the windows, which take their commonest"
        notes.append(Message(text, kind="mixed-labels"))
    absent = np.setdiff1d(np.arange(len(labels.values)), votes)
    if absent.size:
        notes.append(f"no window has the label {listed(labels.values[absent].tolist(), 10)}")
    return votes


def _series_labels(
    labels: Coded, firsts: np.ndarray, stops: np.ndarray, notes: list[str]
) -> np.ndarray:
    """Each series' commonest code. A label on one row alone serves the whole series."""
    votes = labels.codes[firsts]
    several = 0
    for series in _find_mixed(labels.codes, firsts, stops):
        codes = labels.codes[firsts[series] : stops[series]]
        codes = codes[codes < len(labels.values)]
        votes[series] = codes[np.bincount(codes)[codes].argmax()]
        several += bool(np.ptp(codes))
    if several:
        text = f"a change of label falls in {several} series, which take their commonest"
        notes.append(Message(text, kind="mixed-labels"))
    return votes


def _find_mixed(codes: np.ndarray, firsts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """The positions of the spans in which the code changes."""
    changes = find_changes([codes])
    before = np.searchsorted(changes, firsts, "right")
    return np.flatnonzero(before < np.searchsorted(changes, stops))
