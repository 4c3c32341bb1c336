"""Figures of the two curves from which an embedding is chosen."""

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from torch import Tensor

from fusiongaf.analysis.delay import candidate_delays, estimate_delay, mutual_information
from fusiongaf.analysis.dimension import (
    MAX_DIMENSION,
    TOLERANCE,
    estimate_dimension,
    false_nearest_neighbors,
)
from fusiongaf.analysis.series import typical
from fusiongaf.imaging.functional import SeriesLike
from fusiongaf.options.checks import check_int
from fusiongaf.report.text import figure_labels

_PANEL_INCHES = (5.5, 3.4)
_MAX_DRAWN_SERIES = 64
_MAX_MARKED_POINTS = 40
_FEWEST_DELAYS = 12


class ChannelEmbedding(NamedTuple):
    """Some series of one channel, and the embedding that they were given."""

    name: str
    series: SeriesLike
    time_delay: int
    dimension: int


def plot_delay(x: SeriesLike, *, max_delay: int | None = None, lengths: Any = None) -> Figure:
    """The average mutual information at each delay, with `estimate_delay`'s answer marked.

    Several series are drawn together, with their median. The curve runs to `max_delay`, which by
    default is four times the answer.
    """
    delay = typical(estimate_delay(x, max_delay=max_delay, lengths=lengths))
    figure, axes = pyplot.subplots(figsize=_PANEL_INCHES, layout="constrained")
    _draw_information(axes, x, delay, max_delay, lengths)
    return figure


def plot_dimension(
    x: SeriesLike,
    time_delay: int | Sequence[int] | Tensor,
    *,
    max_dimension: int = MAX_DIMENSION,
    tolerance: float = TOLERANCE,
    lengths: Any = None,
) -> Figure:
    """The share of false neighbours in each dimension, with `estimate_dimension`'s answer marked.

    Several series are drawn together, with their median.
    """
    options: dict[str, Any] = {"max_dimension": max_dimension, "lengths": lengths}
    dimension = typical(estimate_dimension(x, time_delay, tolerance=tolerance, **options))
    figure, axes = pyplot.subplots(figsize=_PANEL_INCHES, layout="constrained")
    _draw_false_neighbors(axes, false_nearest_neighbors(x, time_delay, **options), dimension)
    return figure


def plot_embeddings(channels: Sequence[ChannelEmbedding]) -> Figure:
    """Both curves side by side, in a row for each channel."""
    width, height = _PANEL_INCHES
    figure, grid = pyplot.subplots(
        nrows=len(channels),
        ncols=2,
        figsize=(2 * width, height * len(channels)),
        squeeze=False,
        layout="constrained",
    )
    titles = figure_labels(channel.name for channel in channels)
    for row, channel, title in zip(grid, channels, titles, strict=True):
        _draw_information(row[0], channel.series, channel.time_delay)
        shares = false_nearest_neighbors(channel.series, channel.time_delay)
        _draw_false_neighbors(row[1], shares, channel.dimension)
        for axes in row:
            axes.set_title(title, parse_math=False)
    return figure


def _draw_information(
    axes: Axes, x: SeriesLike, delay: int, max_delay: int | None = None, lengths: Any = None
) -> None:
    if max_delay is None:
        max_delay = max(4 * delay, _FEWEST_DELAYS)
    delays = [0, *candidate_delays(check_int("max_delay", max_delay))]
    _draw_curves(axes, delays, mutual_information(x, delays, lengths=lengths))
    _mark(axes, "time_delay", delay)
    axes.set(xlabel="Delay, in samples", ylabel="Mutual information, in nats")


def _draw_false_neighbors(axes: Axes, shares: Tensor, dimension: int) -> None:
    _draw_curves(axes, range(1, shares.shape[-1] + 1), 100 * shares)
    _mark(axes, "dimension", dimension)
    axes.set(xlabel="Dimension", ylabel="False nearest neighbours, in %", ylim=(-3, 103))


def _draw_curves(axes: Axes, positions: Sequence[int], curves: Tensor) -> None:
    values = curves.reshape(-1, len(positions)).numpy(force=True)
    label = None
    if len(values) > 1:
        step = -(-len(values) // _MAX_DRAWN_SERIES)
        axes.plot(positions, values[::step].T, color="C0", alpha=0.25, linewidth=0.7)
        label = f"median of {len(values):,} series"
    # A point that no series has is left out of the line, and needs no warning.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        median = np.nanmedian(values, axis=0)
    marker = "o" if len(positions) <= _MAX_MARKED_POINTS else ""
    axes.plot(positions, median, color="C0", linewidth=2, marker=marker, markersize=4, label=label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _mark(axes: Axes, option: str, value: int) -> None:
    axes.axvline(value, color="C1", linestyle="--", label=f"{option} = {value}")
    axes.legend()
