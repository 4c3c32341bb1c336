"""An anomaly detector's findings as columns, as counts, and as a plot of the score over time."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import dates, pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fusiongaf.data import Split
from fusiongaf.report.text import figure_labels

if TYPE_CHECKING:
    from fusiongaf.estimators.anomaly.diagnosis import Diagnosis

_CHANNEL_COLORS = ("C3", "C1", "C4", "C2", "C5", "C6", "C9", "C8")
_MAX_NAMED_RECORDINGS = 40
_CHARACTERS_IN_A_ROW = 100
_MAX_LARGE_MARKERS = 500
# The line is broken where two series lie further apart than this many times the usual step.
_BREAK_STEPS = 5


def anomaly_columns(diagnosis: Diagnosis) -> dict[str, list[Any]]:
    """`label`, `score`, `odd_channel` and `reason`. The last two are "" for a normal series."""
    is_anomaly = diagnosis.is_anomaly
    return {
        "label": np.where(is_anomaly, "anomaly", "normal").tolist(),
        "score": diagnosis.scores.round(4).tolist(),
        "odd_channel": np.where(is_anomaly, diagnosis.odd_channels, "").tolist(),
        "reason": diagnosis.reasons.tolist(),
    }


def anomaly_metrics(split: Split, diagnosis: Diagnosis) -> dict[str, Any]:
    """How many series are anomalies, in which channels, and what share of each label's series."""
    is_anomaly = diagnosis.is_anomaly
    metrics = {
        "series": len(is_anomaly),
        "anomalies": int(is_anomaly.sum()),
        "anomaly_share": float(is_anomaly.mean()),
        "threshold": diagnosis.threshold,
        "odd_channels": _odd_channel_counts(diagnosis),
    }
    if split.y is not None:
        pairs = zip(split.y.tolist(), is_anomaly, strict=True)
        flags: dict[str, list[bool]] = {}
        for label, flag in pairs:
            if label is not None and label == label:
                flags.setdefault(str(label), []).append(flag)
        shares = {label: float(np.mean(flags[label])) for label in sorted(flags)}
        metrics["anomaly_share_by_label"] = shares
    return metrics


def plot_scores(split: Split, diagnosis: Diagnosis) -> Figure:
    """Each series' score and the threshold, with each anomaly in the colour of its odd channel.

    The axis is time where the Split has time stamps. Files or groups whose times overlap, or that
    have none, stand side by side under their names.
    """
    if len(split) != len(diagnosis.scores):
        raise ValueError(f"{len(split)} series came with {len(diagnosis.scores)} scores.")
    figure, axes = pyplot.subplots(figsize=(11, 4.5), layout="constrained")
    column, names, recordings = _recordings(split)
    times, label = _times(split)
    order = np.lexsort([times, recordings])
    side_by_side = len(names) > 1 and (label not in ("Time", "Date") or _overlap(times, recordings))
    positions = order.argsort().astype(float) if side_by_side else times

    _draw_line(axes, positions[order], diagnosis.scores[order], recordings[order])
    axes.axhline(diagnosis.threshold, color="black", linestyle="--", lw=1, label="threshold")
    _draw_anomalies(axes, positions, diagnosis)
    if side_by_side:
        label = f"Series, by {column}"
        _name_recordings(axes, names, recordings)
    elif label == "Date":
        locator = dates.AutoDateLocator()
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))
    title = f"Anomalies: {diagnosis.is_anomaly.sum():,} of {len(split):,} series"
    axes.set(
        xlabel="Time" if label == "Date" else label, ylabel="Score (higher is normal)", title=title
    )
    axes.margins(x=0.01)
    return figure


def _odd_channel_counts(diagnosis: Diagnosis) -> dict[str, int]:
    return dict(Counter(diagnosis.odd_channels[diagnosis.is_anomaly].tolist()).most_common())


def _recordings(split: Split) -> tuple[str, list[Any], np.ndarray]:
    """The column that tells recordings apart, their names as they come, and each series' own."""
    index = split.index
    columns = ["group", "file", "id"]
    if {"group", "file"} <= set(index.columns) and index["group"].equals(index["file"]):
        columns.remove("group")
    for column in columns:
        if column in index.columns and 1 < index[column].n_unique() < len(split):
            values = index[column].to_list()
            numbers = {name: number for number, name in enumerate(dict.fromkeys(values))}
            return column, list(numbers), np.array([numbers[name] for name in values])
    return "", [""], np.zeros(len(split), np.int64)


def _times(split: Split) -> tuple[np.ndarray, str]:
    """When each series ends, which is when its score is known, as numbers; and what they are."""
    index = split.index
    if "end_time" in index.columns and not index["end_time"].null_count():
        times = index["end_time"]
        if getattr(times.dtype, "time_zone", None):
            times = times.dt.replace_time_zone(None)
        values = times.to_numpy()
        if values.dtype.kind == "M":
            return dates.date2num(values), "Date"
        if values.dtype.kind == "m":
            return values / np.timedelta64(1, "s"), "Time"
        if values.dtype.kind in "iuf":
            return values.astype(float), "Time"
    if split.starts is not None:
        return split.starts.astype(float), "First row of the window"
    return np.arange(len(split), dtype=float), "Series"


def _overlap(times: np.ndarray, recordings: np.ndarray) -> bool:
    """Whether one recording begins before another has ended."""
    in_time = recordings[np.argsort(times, kind="stable")]
    has_ties = len(np.unique(times)) < len(times)
    return has_ties or np.count_nonzero(np.diff(in_time)) > recordings.max()


def _draw_line(
    axes: Axes, positions: np.ndarray, scores: np.ndarray, recordings: np.ndarray
) -> None:
    steps = np.diff(positions)
    usual_step = np.median(steps) if len(steps) else 0
    breaks = 1 + np.flatnonzero((np.diff(recordings) != 0) | (steps > _BREAK_STEPS * usual_step))
    line = [np.insert(values, breaks, np.nan) for values in (positions, scores)]
    axes.plot(*line, color="C0", lw=0.7, marker=".", markersize=2, label="score")


def _draw_anomalies(axes: Axes, positions: np.ndarray, diagnosis: Diagnosis) -> None:
    """The commonest odd channels get a colour each, and the legend names them."""
    counts = _odd_channel_counts(diagnosis)
    names = list(counts)[: len(_CHANNEL_COLORS)]
    labels = figure_labels(names) if diagnosis.channel_scores.shape[1] > 1 else ["anomaly"]
    remaining = diagnosis.is_anomaly
    size = 16 if remaining.sum() <= _MAX_LARGE_MARKERS else 4
    kinds = []
    for name, label, color in zip(names, labels, _CHANNEL_COLORS, strict=False):
        rows = remaining & (diagnosis.odd_channels == name)
        remaining = remaining & ~rows
        kinds.append((rows, label, color))
    if remaining.any():
        kinds.append((remaining, "other channels", "C7"))

    handles, texts = axes.get_legend_handles_labels()
    for rows, label, color in kinds:
        handles.append(axes.scatter(positions[rows], diagnosis.scores[rows], size, color, zorder=3))
        texts.append(f"{label} ({rows.sum():,})")
    legend = axes.legend(handles, texts, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)


def _name_recordings(axes: Axes, names: list[Any], recordings: np.ndarray) -> None:
    """Shade every second recording, and name as many as there is room for."""
    sizes = np.bincount(recordings)
    ends = sizes.cumsum() - 0.5
    spans = list(zip((ends - sizes)[1::2], sizes[1::2], strict=True))
    axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), color="0.93", zorder=0)
    middles = ends - sizes / 2
    slots = (middles * _MAX_NAMED_RECORDINGS / len(recordings)).astype(int)
    named = np.unique(slots, return_index=True)[1]
    labels = figure_labels(names[at] for at in named)
    axes.set_xticks(middles[named], labels, fontsize=8, parse_math=False)
    if len(labels) * max(map(len, labels)) > _CHARACTERS_IN_A_ROW:
        pyplot.setp(axes.get_xticklabels(), rotation=40, ha="right", rotation_mode="anchor")
