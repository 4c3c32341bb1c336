"""Figures of a trained classifier: its learning curve, confusions, explanations and size search."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fusiongaf.data import prepare
from fusiongaf.report.text import channel_labels
from fusiongaf.report.ticks import NamedTicks

if TYPE_CHECKING:
    from fusiongaf.estimators.search import SizeSearch

_MAX_MARKED_EPOCHS = 50
_MAX_CLASSES_WITH_COUNTS = 25
_MAX_MATRIX_INCHES = 24  # bounds the memory that drawing takes
_MAX_CHANNELS = 64


def plot_history(history: Mapping[str, np.ndarray]) -> Figure:
    """The loss at each epoch, and any validation scores, from a `FusionClassifier`'s `history_`."""
    measures = ["loss", "accuracy"] if "validation_accuracy" in history else ["loss"]
    figure, grid = pyplot.subplots(
        ncols=len(measures), figsize=(5.5 * len(measures), 3.8), squeeze=False, layout="constrained"
    )
    for axes, measure in zip(grid[0], measures, strict=True):
        if measure in history:
            _plot_curve(axes, history[measure], label="training", color="C0")
        if f"validation_{measure}" in history:
            _plot_curve(axes, history[f"validation_{measure}"], label="validation", color="C1")
        axes.set(xlabel="Epoch", ylabel=measure.capitalize())
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    return figure


def _plot_curve(axes: Axes, values: np.ndarray, label: str, color: str) -> None:
    scored = np.flatnonzero(np.isfinite(values))
    marker = "." if len(scored) <= _MAX_MARKED_EPOCHS else ""
    axes.plot(scored + 1, values[scored], marker=marker, label=label, color=color)


def plot_confusion(counts: Any, classes: Sequence[Any]) -> Figure:
    """A row for each true class, shaded by the share of it that went to each prediction.

    Every class is named. The figure grows with the number of classes, and then the font shrinks.
    """
    counts = np.asarray(counts)
    n_classes = len(classes)
    if n_classes == 0 or counts.shape != (n_classes, n_classes):
        raise ValueError(
            f"counts needs a row and a column for each of the {n_classes} classes; "
            f"got shape {counts.shape}."
        )
    shows_counts = n_classes <= _MAX_CLASSES_WITH_COUNTS
    cell_inches = 0.3 if shows_counts else 0.16
    matrix_inches = min(2.5 + cell_inches * n_classes, _MAX_MATRIX_INCHES)
    ticks = NamedTicks(classes, spacing=matrix_inches / n_classes)
    width = matrix_inches + ticks.label_inches + 1.6
    height = matrix_inches + (ticks.label_inches if ticks.rotation else 0.2) + 0.6
    figure, axes = pyplot.subplots(figsize=(width, height), layout="constrained")

    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    image = axes.imshow(
        shares,
        cmap="Blues",
        vmin=0,
        vmax=1,
        aspect="auto",
        interpolation="nearest",
        interpolation_stage="data",
    )
    # The bar is a quarter of an inch wide, however large the matrix is.
    figure.colorbar(
        image, label="Share of the true class", aspect=4 * matrix_inches, pad=0.15 / matrix_inches
    )
    ticks.draw(axes.xaxis, rotation=ticks.rotation)
    ticks.draw(axes.yaxis)
    axes.set(xlabel="Predicted", ylabel="True")
    if shows_counts:
        for row, column in np.argwhere(counts):
            color = "white" if shares[row, column] > 0.5 else "black"
            count = str(counts[row, column])
            axes.text(column, row, count, ha="center", va="center", color=color, fontsize=8)
    return figure


def plot_explanation(x: Any, shares: np.ndarray, channels: Sequence[str] | None = None) -> Figure:
    """One series, `(n,)` or `(d, n)`, shaded by its row of `explain`: a panel for each channel."""
    prepared = prepare([x])
    series = prepared.X[0, :, : prepared.lengths[0]]
    n_channels, length = series.shape
    shares = np.atleast_2d(shares)
    shares_fit = shares.ndim == 2 and len(shares) == n_channels and shares.shape[1] >= length
    if not shares_fit or n_channels > _MAX_CHANNELS:
        raise ValueError(
            f"expected one series of up to {_MAX_CHANNELS} channels and its own shares; "
            f"got shapes {series.shape} and {shares.shape}."
        )
    names = channel_labels(channels, n_channels)

    figure, grid = pyplot.subplots(
        nrows=n_channels,
        figsize=(8, 1 + 1.3 * n_channels),
        sharex=True,
        squeeze=False,
        layout="constrained",
    )
    for channel, axes in enumerate(grid[:, 0]):
        axes.plot(series[channel], color="black", linewidth=1)
        shading = axes.imshow(
            shares[None, channel, :length],
            cmap="Oranges",
            vmin=0,
            vmax=np.nanmax(shares),
            extent=(-0.5, length - 0.5, *axes.get_ylim()),
            aspect="auto",
        )
        axes.set_ylabel(names[channel], parse_math=False)
    grid[-1, 0].set_xlabel("Time step")
    figure.colorbar(shading, ax=grid, label="Share of the prediction")
    return figure


def plot_search(search: SizeSearch) -> Figure:
    """A fitted `SizeSearch`: each trial's score, over the Gaussian process's estimate.

    A second panel shows the log loss, which breaks ties, if the trials have one.
    """
    trials = search.trials_
    has_loss = trials["loss"][search.best_index_] is not None
    figure, grid = pyplot.subplots(
        nrows=2 if has_loss else 1, figsize=(7, 6), sharex=True, squeeze=False, layout="constrained"
    )

    top = grid[0, 0]
    size, mean, deviation = search.expected_scores().to_numpy().T
    top.fill_between(
        size, mean - 2 * deviation, mean + 2 * deviation, alpha=0.2, label="± 2 deviations"
    )
    top.plot(size, mean, label="model's mean")
    _plot_trials(top, search, "score", noise=search.noise_)
    top.set_ylabel(f"Held-out {search.metric_}")
    failed = trials.filter(trials["score"].is_null())["size"]
    if len(failed):
        # A failed trial has no score, so its mark goes just above the axis.
        heights = np.full(len(failed), 0.03)
        transform = top.get_xaxis_transform()
        top.plot(failed, heights, "x", color="grey", transform=transform, label="failed")
    top.legend()

    if has_loss:
        _plot_trials(grid[1, 0], search, "loss", noise=None)
        grid[1, 0].set_ylabel("Held-out log loss")
    grid[-1, 0].set_xlabel("Image size")
    return figure


def _plot_trials(axes: Axes, search: SizeSearch, column: str, noise: float | None) -> None:
    values = search.trials_[column]
    axes.scatter(search.trials_["size"], values, color="black", s=14, label="trials")
    best = values[search.best_index_]
    axes.errorbar(search.best_size_, best, noise, fmt="*C3", markersize=12, label="best ± noise")
