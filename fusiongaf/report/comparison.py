"""The figure of several models' scores on the same folds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure


def plot_comparison(results: Mapping[str, Mapping[str, Any]]) -> Figure:
    """A row for each model: its accuracy with its interval and its folds, and its time."""
    figure, (score_axes, time_axes) = pyplot.subplots(
        ncols=2,
        sharey=True,
        width_ratios=(3, 1),
        figsize=(9, 1.8 + 0.5 * len(results)),
        dpi=150,
        layout="constrained",
    )
    for row, result in enumerate(results.values()):
        folds = [fold["accuracy"] for fold in result["folds"]]
        (interval,) = score_axes.plot(result["accuracy_interval"], [row, row], color="C0")
        (overall,) = score_axes.plot(result["accuracy"], row, "o", color="C0")
        (fold_marks,) = score_axes.plot(folds, np.full(len(folds), row + 0.2), "|", color="C1")
    # The folds are the same, so every model has the same majority class and description.
    first = next(iter(results.values()))
    majority = score_axes.axvline(first["majority_accuracy"], color="grey", linestyle="--")
    score_axes.set_yticks(range(len(results)), list(results))
    score_axes.set(xlabel="Accuracy", ylim=(len(results) - 0.5, -0.5))

    bars = time_axes.barh(
        range(len(results)), [result["seconds"] for result in results.values()], height=0.5
    )
    time_axes.bar_label(bars, fmt="%.1f", padding=3)
    time_axes.margins(x=0.3)
    time_axes.set(xlabel="Seconds for all folds")

    figure.suptitle(f"Tested on {first['tested_on']}", fontsize="medium")
    figure.legend(
        [overall, interval, fold_marks, majority],
        ["all folds", "95% interval", "one fold", "majority class"],
        loc="outside lower center",
        ncols=4,
    )
    return figure
