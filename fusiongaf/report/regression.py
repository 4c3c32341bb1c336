"""The scores and the plot of a regressor's predictions."""

from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fusiongaf.data import Split
from fusiongaf.data.validation import as_targets

_MAX_LARGE_MARKERS = 500


def regression_scores(targets: np.ndarray, predictions: np.ndarray) -> dict[str, Any]:
    """The RMSE, the MAE and R². R² is None if the targets are all the same."""
    errors = predictions - targets
    squared_error = float(np.mean(errors**2))
    return {
        "rmse": squared_error**0.5,
        "mae": float(np.mean(np.abs(errors))),
        "r2": 1 - squared_error / float(targets.var()) if np.ptp(targets) else None,
    }


def plot_predictions(split: Split, predictions: np.ndarray, training_mean: float) -> Figure:
    """The predictions in the order of the series and, if there are targets, against those."""
    ratios = [2] if split.y is None else [2, 1]
    figure, grid = pyplot.subplots(
        ncols=len(ratios),
        width_ratios=ratios,
        figsize=(12, 4.5),
        squeeze=False,
        layout="constrained",
    )
    size = 12 if len(split) <= _MAX_LARGE_MARKERS else 3
    in_order = grid[0, 0]
    positions = np.arange(len(split))
    in_order.scatter(positions, predictions, size, "C0", linewidths=0, label="prediction", zorder=3)
    in_order.set(xlabel="Window" if split.windows else "Series", ylabel="Target")
    in_order.xaxis.set_major_locator(MaxNLocator(integer=True))
    in_order.margins(x=0.01)
    if split.y is not None:
        targets = as_targets(split.y)
        in_order.scatter(positions, targets, size, "C1", linewidths=0, label="target")
        _plot_against_targets(grid[0, 1], targets, predictions, size)
    for axes in grid[0]:
        axes.axhline(training_mean, color="grey", linestyle="--", lw=1, label="training mean")
    figure.legend(*in_order.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def _plot_against_targets(
    axes: Axes, targets: np.ndarray, predictions: np.ndarray, size: float
) -> None:
    axes.scatter(targets, predictions, size, "C0", alpha=0.6, linewidths=0)
    ends = [min(targets.min(), predictions.min()), max(targets.max(), predictions.max())]
    axes.plot(ends, ends, color="C1", lw=1)
    scores = regression_scores(targets, predictions)
    title = f"RMSE {scores['rmse']:.4g}, MAE {scores['mae']:.4g}"
    if scores["r2"] is not None:
        title += f", R² {scores['r2']:.3f}"
    axes.set(xlabel="Target", ylabel="Prediction", title=title)
