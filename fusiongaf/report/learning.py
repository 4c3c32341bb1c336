"""Figures of a trained classifier: its learning curve, its confusions, what drove it, and its size search."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fusiongaf.data import prepare

_MOST_LABELS = 60
_MOST_COUNTS = 25
_MOST_CHANNELS = 64


def plot_history(history: Mapping[str, np.ndarray]) -> Figure:
    """A `FusionClassifier`'s `history_`: the loss at each epoch, and the validation scores if it has any."""
    panels = 1 + ("validation_accuracy" in history)
    figure, (row,) = pyplot.subplots(1, panels, figsize=(5.5 * panels, 3.8), squeeze=False, layout="constrained")
    for name, values in history.items():
        measure, epochs = name.removeprefix("validation_"), np.flatnonzero(np.isfinite(values))
        axes, held_out = row[int(measure == "accuracy")], name != measure
        style = {"label": "validation" if held_out else "training", "color": "C1" if held_out else "C0"}
        axes.plot(epochs + 1, values[epochs], marker="." if len(epochs) <= 50 else "", **style)
        axes.set(xlabel="Epoch", ylabel=measure.capitalize())
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    return figure


def plot_confusion(counts: Any, classes: Sequence[Any]) -> Figure:
    """A row for each true class, shaded by the share of it that went to each prediction."""
    counts, count = np.asarray(counts), len(classes)
    side = 3.5 + 0.25 * min(count, 40)
    figure, axes = pyplot.subplots(figsize=(side + 1, side), layout="constrained")
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), label="Share of the true class")
    if count <= _MOST_LABELS:
        names = [name if len(name) <= 24 else f"{name[:23]}…" for name in map(str, classes)]
        axes.set_xticks(range(count), names, rotation=90 if max(map(len, names)) > 3 else 0, parse_math=False)
        axes.set_yticks(range(count), names, parse_math=False)
    for row, column in np.argwhere(counts) if count <= _MOST_COUNTS else ():
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=8)
    axes.set(xlabel="Predicted", ylabel="True")
    return figure


def plot_explanation(x: Any, shares: np.ndarray, channels: Sequence[str] | None = None) -> Figure:
    """One series, `(n,)` or `(d, n)`, shaded by its row of `FusionClassifier.explain`: a panel for each channel."""
    ready, shares = prepare([x]), np.atleast_2d(shares)
    series = ready.X[0, :, : ready.lengths[0]]
    count, length = series.shape
    if shares.ndim != 2 or len(shares) != count or shares.shape[1] < length or count > _MOST_CHANNELS:
        raise ValueError(
            f"expected one series of up to {_MOST_CHANNELS} channels and its own shares; "
            f"got shapes {series.shape} and {shares.shape}."
        )
    figure, grid = pyplot.subplots(
        count, figsize=(8, 1 + 1.3 * count), sharex=True, squeeze=False, layout="constrained"
    )
    for axes, values, row, name in zip(grid[:, 0], series, shares, channels or [""] * count, strict=True):
        axes.plot(values, color="black", linewidth=1)
        extent = (-0.5, length - 0.5, *axes.get_ylim())
        shade = axes.imshow(row[None, :length], "Oranges", vmin=0, vmax=np.nanmax(shares), extent=extent, aspect="auto")
        axes.set_ylabel(name, parse_math=False)
    grid[-1, 0].set_xlabel("Time step")
    figure.colorbar(shade, ax=grid, label="Share of the prediction")
    return figure


def plot_search(search: Any) -> Figure:
    """A fitted `SizeSearch`: each trial's score over the Gaussian process's, and below it the loss that breaks ties."""
    trials, best = search.trials_, search.best_index_
    measures = ["score", "loss"] if trials["loss"][best] is not None else ["score"]
    figure, grid = pyplot.subplots(len(measures), figsize=(7, 6), sharex=True, squeeze=False, layout="constrained")
    top = grid[0, 0]
    size, mean, deviation = search.expected_scores().to_numpy().T
    top.fill_between(size, mean - 2 * deviation, mean + 2 * deviation, alpha=0.2, label="± 2 deviations")
    top.plot(size, mean, label="model's mean")
    for (axes,), name, title in zip(grid, measures, (search.metric_, "log loss"), strict=False):
        axes.scatter(trials["size"], trials[name], color="black", s=14, label="trials")
        noise = search.noise_ if name == "score" else None
        axes.errorbar(search.best_size_, trials[name][best], noise, fmt="*C3", ms=12, label="best ± noise")
        axes.set_ylabel(f"Held-out {title}")
    if len(failed := trials.filter(trials["score"].is_null())["size"]):
        top.plot(failed, [0.03] * len(failed), "x", color="grey", transform=top.get_xaxis_transform(), label="failed")
    grid[-1, 0].set_xlabel("Size")
    top.legend()
    return figure
