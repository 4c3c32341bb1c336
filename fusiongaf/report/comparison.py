"""The figure of several models' scores on the same folds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.figure import Figure

from fusiongaf.report.scores import Metric


def plot_comparison(results: Mapping[str, Mapping[str, Any]], metric: Metric) -> Figure:
    """A row for each model: its score with its interval and its folds, and its time."""
    figure, (score_axes, time_axes) = pyplot.subplots(
        ncols=2,
        sharey=True,
        width_ratios=(3, 1),
        figsize=(9, 1.8 + 0.5 * len(results)),
        dpi=150,
        layout="constrained",
    )
    for row, result in enumerate(results.values()):
        folds = [fold[metric.name] for fold in result["folds"]]
        ends = result[f"{metric.name}_interval"] or [np.nan, np.nan]
        (interval,) = score_axes.plot(ends, [row, row], color="C0")
        (overall,) = score_axes.plot(result[metric.name], row, "o", color="C0")
        (fold_marks,) = score_axes.plot(folds, np.full(len(folds), row + 0.2), "|", color="C1")
    # The folds are the same, so every model has the same baseline and description.
    first = next(iter(results.values()))
    baseline = score_axes.axvline(first[metric.baseline], color="grey", linestyle="--")
    score_axes.set_yticks(range(len(results)), list(results))
    score_axes.set(
        xlabel=metric.title[0].upper() + metric.title[1:], ylim=(len(results) - 0.5, -0.5)
    )

    bars = time_axes.barh(
        range(len(results)), [result["seconds"] for result in results.values()], height=0.5
    )
    time_axes.bar_label(bars, fmt="%.1f", padding=3)
    time_axes.margins(x=0.3)
    time_axes.set(xlabel="Seconds for all folds")

    figure.suptitle(f"Tested on {first['tested_on']}", fontsize="medium")
    figure.legend(
        [overall, interval, fold_marks, baseline],
        ["all folds", "95% interval", "one fold", metric.baseline_title],
        loc="outside lower center",
        ncols=4,
    )
    return figure
