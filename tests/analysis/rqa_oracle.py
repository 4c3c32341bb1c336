"""The definition of each recurrence measure, from a whole plot in float64.

It shares no code with the package.
"""

from collections import Counter
from itertools import groupby

import numpy as np

from tests.imaging.oracle import NORM_ORDERS, embed


def states(x, dimension, time_delay):
    """(count, components), from one channel (n,) or several (d, n)."""
    channels = np.atleast_2d(np.asarray(x, float))
    return np.hstack([embed(channel, dimension, time_delay) for channel in channels])


def line_lengths(scans):
    runs = (groupby(scan.tolist()) for scan in scans)
    return [len(list(run)) for scan in runs for is_one, run in scan if is_one]


def line_measures(lengths, minimum):
    long_enough = [length for length in lengths if length >= minimum]
    shares = np.array(list(Counter(long_enough).values())) / max(len(long_enough), 1)
    return [
        sum(long_enough) / sum(lengths) if lengths else np.nan,
        np.mean(long_enough) if long_enough else np.nan,
        -(shares * np.log(shares)).sum(),
        max(lengths, default=0),
    ]


def measures_of_plot(plot, theiler=1, min_diagonal=2, min_vertical=2):
    offsets = range(1 - plot.shape[0], plot.shape[1])
    diagonals = line_lengths(plot.diagonal(k) for k in offsets if abs(k) >= theiler)
    verticals = line_lengths(plot.T)
    values = [
        plot.mean(),
        *line_measures(diagonals, min_diagonal),
        *line_measures(verticals, min_vertical),
    ]
    return np.array(values)


def measures(
    x, y=None, dimension=1, time_delay=1, norm="l2", threshold="point", percentage=10, **lines
):
    """The nine measures of one plot. Give it whole numbers, whose ties are exact."""
    rows = states(x, dimension, time_delay)
    columns = rows if y is None else states(y, dimension, time_delay)
    distance = np.linalg.norm(rows[:, None] - columns, ord=NORM_ORDERS[norm], axis=-1)
    if threshold == "point":
        threshold = np.sort(distance, None)[int(percentage * (distance.size - 1) / 100)]
    elif threshold == "distance":
        threshold = distance.max() * percentage / 100
    lines.setdefault("theiler", 1 if y is None else 0)
    return measures_of_plot(distance <= threshold * (1 + 1e-12), **lines)
