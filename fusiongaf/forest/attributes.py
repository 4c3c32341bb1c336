"""DrCIF's 29 attributes of an interval."""

import math

from fusiongaf.forest import catch22
from fusiongaf.forest.compiling import Array, kernel
from fusiongaf.forest.numerics import centre, differences, dot, extremes, quantile, slope
from fusiongaf.forest.trees import DETAIL, LENGTH, MEASURE, SPAN, START

ATTRIBUTES = (
    *("mode_5", "mode_10", "acf_timescale", "acf_first_min", "ami2", "trev", "high_fluctuation", "stretch_high"),
    *("transition_variance", "periodicity", "embedding_distance", "ami_timescale", "whiten_timescale"),
    *("outlier_timing_high", "outlier_timing_low", "low_frequency_power", "stretch_decreasing", "entropy_pairs"),
    *("rescaled_range", "detrended_fluctuation", "centroid_frequency", "forecast_error"),
    *("mean", "deviation", "slope", "median", "interquartile_range", "minimum", "maximum"),
)
"""Model files hold positions in this list."""


@kernel(MEASURE)
def attribute(line: Array, test: Array, bank: Array, bank_lengths: Array, threshold: float, work: Array) -> float:
    """An attribute of an interval, or 0 where it has none. The interval keeps its share of a line of any length."""
    start, n = test[START], test[LENGTH]
    if len(line) != test[SPAN]:
        n = min(max(n * len(line) // test[SPAN], 3), len(line))
        start = min(start * len(line) // test[SPAN], len(line) - n)
    if n == 0:
        return 0
    interval, z, work, which = line[start : start + n], work[0][:n], work[1:], test[DETAIL]
    for i in range(n):
        z[i] = interval[i]
    # These keep the level, so that series with the same extreme, say, get exactly the same value.
    mean = 0.0 if which in (0, 1, 25, 26, 27, 28) else centre(z)
    if which <= 1:
        value = catch22.mode(z, 5 + 5 * which, work)
    elif which == 2:
        value = catch22.acf_timescale(z)
    elif which == 3:
        value = catch22.acf_first_min(z)
    elif which == 4:
        value = catch22.ami2(z, work)
    elif which == 5:
        value = catch22.trev(z)
    elif which == 6:
        value = catch22.high_fluctuation(z)
    elif which == 7:
        value = catch22.longest_stretch(z[:-1], 1.0)
    elif which == 8:
        value = catch22.transition_variance(z, work)
    elif which == 9:
        value = catch22.periodicity(z, work)
    elif which == 10:
        value = catch22.embedding_distance(z, work)
    elif which == 11:
        value = catch22.ami_timescale(z)
    elif which == 12:
        value = catch22.whiten_timescale(z, work)
    elif which <= 14:
        value = catch22.outlier_timing(z, 1.0 if which == 13 else -1.0, work)
    elif which == 15:
        value = catch22.low_frequency_power(z, work)
    elif which == 16:
        value = catch22.longest_stretch(differences(z, work[0][: n - 1]), -1.0)
    elif which == 17:
        value = catch22.entropy_pairs(z, work)
    elif which <= 19:
        value = catch22.scaling_break(z, mean, which == 18, work)
    elif which == 20:
        value = catch22.centroid_frequency(z, work)
    elif which == 21:
        value = catch22.forecast_error(z, work)
    elif which == 22:
        value = mean
    elif which == 23:
        value = math.sqrt(dot(z, z) / n)
    elif which == 24:
        value = slope(z)
    elif which == 25:
        value = quantile(z, (n - 1) / 2)
    elif which == 26:
        value = quantile(z, (n - 1) * 0.75) - quantile(z, (n - 1) * 0.25)
    else:
        value = extremes(z)[which - 27]
    return value if abs(value) < 3e38 else 0
