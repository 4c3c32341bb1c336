"""The 22 canonical time-series characteristics (Lubba et al., 2019), with the conventions that aeon follows.

A series named `z` has mean zero, and may be overwritten. `work` is scratch space, in rows.
A feature that is undefined for its series returns NaN or 0.
"""

import math

import numpy as np

from fusiongaf.forest.compiling import jit
from fusiongaf.forest.numerics import centre, differences, dot, extremes, fill, power_spectrum, quantile, total


@jit
def _histogram(x: np.ndarray, low: float, step: float, counts: np.ndarray) -> np.ndarray:
    fill(counts, 0.0)
    for i in range(len(x)):
        counts[min(int((x[i] - low) / step), len(counts) - 1)] += 1
    return counts


@jit
def mode(x: np.ndarray, bins: int, work: np.ndarray) -> float:
    """The middle of the fullest bin; of several, their mean."""
    low, high = extremes(x)
    if low == high:
        return low
    step = (high - low) / bins
    counts = _histogram(x, low, step, work[0][:bins])
    most, places, ties = extremes(counts)[1], 0.0, 0
    for place in range(bins):
        if counts[place] == most:
            places, ties = places + place + 0.5, ties + 1
    return low + step * places / ties


@jit
def _first_zero(z: np.ndarray) -> int:
    """The first lag at which the autocorrelation is not positive."""
    lag = 1
    while lag < len(z) and dot(z, z[lag:]) > 0:
        lag += 1
    return lag


@jit
def acf_timescale(z: np.ndarray) -> float:
    """Where the autocorrelation first falls through 1/e."""
    before = dot(z, z)
    level = before / math.e
    for lag in range(1, len(z) - 1):
        now = dot(z, z[lag:])
        if now < level:
            return lag - (level - now) / (before - now)
        before = now
    return len(z)


@jit
def acf_first_min(z: np.ndarray) -> float:
    before, now = dot(z, z), dot(z, z[1:])
    for lag in range(1, len(z)):
        after = dot(z, z[lag + 1 :])
        if before > now < after:
            return lag
        before, now = now, after
    return len(z)


@jit
def _pair_counts(symbols: np.ndarray, lag: int, kinds: int, counts: np.ndarray) -> np.ndarray:
    """How often each symbol is followed, `lag` later, by each other: a flat table, a row for each first symbol."""
    fill(counts, 0.0)
    later = symbols[lag:]
    for i in range(len(later)):
        counts[int(symbols[i] * kinds + later[i])] += 1
    return counts


@jit
def _entropy(counts: np.ndarray) -> float:
    whole, result = total(counts), 0.0
    for i in range(len(counts)):
        if counts[i] > 0:
            result -= counts[i] / whole * math.log(counts[i] / whole)
    return result


@jit
def ami2(z: np.ndarray, work: np.ndarray) -> float:
    """Mutual information at lag 2, over five even bins."""
    low, high = extremes(z)
    step = (high - low + 0.2) / 5
    for i in range(len(z)):
        z[i] = min(np.floor((z[i] - low + 0.1) / step), 4.0)
    joint, first, second = _pair_counts(z, 2, 5, work[0][:25]), fill(work[1][:5], 0.0), fill(work[2][:5], 0.0)
    for cell in range(25):
        first[cell // 5] += joint[cell]
        second[cell % 5] += joint[cell]
    return _entropy(first) + _entropy(second) - _entropy(joint)


@jit
def trev(z: np.ndarray) -> float:
    """The mean cube of the steps."""
    cubes = 0.0
    for i in range(len(z) - 1):
        cubes += (z[i + 1] - z[i]) ** 3
    return cubes / (len(z) - 1)


@jit
def high_fluctuation(z: np.ndarray) -> float:
    """The share of steps larger than 0.04."""
    count = 0
    for i in range(len(z) - 1):
        count += abs(z[i + 1] - z[i]) > 0.04
    return count / (len(z) - 1)


@jit
def longest_stretch(x: np.ndarray, sign: float) -> float:
    """The longest way between values that lack this sign. The first and last count as lacking it."""
    longest = last = 0
    for i in range(len(x) - 1):
        longest = max(longest, i - last)
        last = last if sign * x[i] > 0 else i
    return max(longest, len(x) - 1 - last)


@jit
def _tercile_pairs(z: np.ndarray, stride: int, counts: np.ndarray, work: np.ndarray) -> np.ndarray:
    """The counts of moves between the low, middle and high thirds of every `stride`-th value."""
    n = (len(z) - 1) // stride + 1
    symbols, spare = work[1][:n], work[2][:n]
    for i in range(n):
        symbols[i] = spare[i] = z[i * stride]
    low, high = quantile(spare, n / 3 - 0.5), quantile(spare, 2 * n / 3 - 0.5)
    for i in range(n):
        symbols[i] = (1.0 if symbols[i] > low else 0.0) + (1.0 if symbols[i] > high else 0.0)
    _pair_counts(symbols, 1, 3, counts)
    return counts


@jit
def transition_variance(z: np.ndarray, work: np.ndarray) -> float:
    """The summed variances of the columns of the transition matrix, at a stride of one correlation time."""
    counts = _tercile_pairs(z, _first_zero(z), work[0][:9], work)
    squares = dot(counts, counts)
    for column in range(3):
        squares -= (counts[column] + counts[column + 3] + counts[column + 6]) ** 2 / 3
    return squares / 2 / total(counts) ** 2


@jit
def entropy_pairs(z: np.ndarray, work: np.ndarray) -> float:
    return _entropy(_tercile_pairs(z, 1, work[0][:9], work))


@jit
def _remove(x: np.ndarray, direction: np.ndarray) -> None:
    norm = dot(direction, direction)
    if norm > 1e-12:
        share = dot(x, direction) / norm
        for i in range(len(x)):
            x[i] -= share * direction[i]


@jit
def periodicity(z: np.ndarray, work: np.ndarray) -> float:
    """Wang's: the first clear peak of the autocovariance, once a cubic spline of two pieces is taken off."""
    n = len(z)
    knot = work[3][:n]
    for i in range(n):
        t = np.int32(i) - (n - 1) / 2
        # With the constant, these polynomials are orthogonal on the grid.
        work[0, i], work[1, i], work[2, i] = t, t * t - (n * n - 1) / 12, t * (t * t - (3 * n * n - 7) / 20)
        knot[i] = max(t + 0.5, 0.0) ** 3
    centre(knot)
    for degree in range(3):
        _remove(z, work[degree][:n])
        _remove(knot, work[degree][:n])
    _remove(z, knot)
    before, now, trough = dot(z, z[1:]) / (n - 1), dot(z, z[2:]) / (n - 2), math.inf
    for lag in range(2, (n + 2) // 3):
        after = dot(z, z[lag + 1 :]) / (n - lag - 1)
        if before > now < after:
            trough = now
        elif before < now > after and now >= 0 and now - trough >= 0.01:
            return lag - 1
        before, now = now, after
    return 0


@jit
def embedding_distance(z: np.ndarray, work: np.ndarray) -> float:
    """How far the lengths of the steps in a delay embedding are from an exponential distribution."""
    delay = min(_first_zero(z), len(z) // 10)
    steps = differences(z, work[0][: len(z) - 1])
    later = steps[delay:]
    n = len(later)
    if n < 2:
        return 0.0
    lengths = work[1][:n]
    for i in range(n):
        lengths[i] = math.sqrt(steps[i] * steps[i] + later[i] * later[i])
    mean = centre(lengths)
    deviation = math.sqrt(dot(lengths, lengths) / (n - 1))
    if deviation < 0.001:
        return 0.0
    low, high = extremes(lengths)
    bins = math.ceil((high - low) / (3.5 * deviation / n ** (1 / 3)))  # Scott's rule
    step, misfit = (high - low) / bins, 0.0
    counts = _histogram(lengths, low, step, work[2][:bins])
    for place in range(bins):
        misfit += abs(counts[place] / n - math.exp(-(mean + low + step * (place + 0.5)) / mean) / mean)
    return misfit / bins


@jit
def _constant(x: np.ndarray) -> bool:
    i = 1
    while i < len(x) and x[i] == x[0]:
        i += 1
    return i >= len(x)


@jit
def ami_timescale(z: np.ndarray) -> float:
    """The first minimum of the Gaussian mutual information over 40 lags, which is that of the squared correlation."""
    n = len(z)
    lags = min(40, (n + 1) // 2)
    if _constant(z[lags:]) or _constant(z[: n - lags]):
        return 0.0
    head_sum = tail_sum = 0.0
    head_squares = tail_squares = dot(z, z)
    before = now = math.nan
    for lag in range(1, lags + 1):
        last, first, m = z[n - lag], z[lag - 1], n - lag
        head_sum, head_squares = head_sum - last, head_squares - last * last
        tail_sum, tail_squares = tail_sum - first, tail_squares - first * first
        covariance = dot(z, z[lag:]) - head_sum * tail_sum / m
        after = covariance**2 / ((head_squares - head_sum**2 / m) * (tail_squares - tail_sum**2 / m))
        if before > now < after:
            return lag - 2
        before, now = now, after
    return lags


@jit
def whiten_timescale(z: np.ndarray, work: np.ndarray) -> float:
    """The correlation time of the steps, over that of the series."""
    steps = differences(z, work[0][: len(z) - 1])
    centre(steps)
    return _first_zero(steps) / _first_zero(z)


@jit
def outlier_timing(z: np.ndarray, sign: float, work: np.ndarray) -> float:
    """When the values over a threshold come, from -1 (early) to 1: the median over thresholds 0.01 σ apart."""
    n, variance = len(z), dot(z, z) / len(z)
    if variance == 0:
        return 0.0
    scale, tables = 100 * sign / math.sqrt(variance), work.view(np.int64)
    levels = int(100 * math.sqrt(n)) + 1  # No value lies more than √n deviations out.
    # The times over the threshold form a linked list, counted from 1. Each level chains the times that it drops.
    earlier, later, chain, first, medians = tables[0], tables[1], tables[2], tables[3], work[4]
    for level in range(levels):
        first[level] = 0
    count = last = top = 0
    for time in range(1, n + 1):
        height = z[time - 1] * scale
        if height >= 0:
            level = int(height)
            chain[time], first[level], top = first[level], time, max(top, level)
            earlier[time], later[last], last, count = last, time, time, count + 1
    later[last] = 0
    if top == 0:
        return 0.0
    middle, rank, everything, level = 0, 0, count, 0
    # Thresholds that under 2% of the values pass are left out, unless even the highest is passed twice.
    while level <= top and (level == 0 or (count - 1) * 50 > everything or chain[first[top]] > 0):
        while rank < (count + 1) // 2:
            middle, rank = later[middle], rank + 1
        while rank > (count + 1) // 2:
            middle, rank = earlier[middle], rank - 1
        medians[level] = middle + (middle if count % 2 else later[middle])
        time = first[level]
        while time:
            later[earlier[time]], earlier[later[time]] = later[time], earlier[time]
            rank, count = rank - (time <= middle), count - 1
            middle = earlier[time] if time == middle else middle
            time = chain[time]
        level += 1
    return quantile(medians[:level], (level - 1) / 2) / n - 1


@jit
def low_frequency_power(z: np.ndarray, work: np.ndarray) -> float:
    """The power in the lowest fifth of the frequencies."""
    power = work[0][: power_spectrum(z, work[0], work[1])]
    return total(power[: len(power) // 5]) / (2 * len(z) * (len(power) - 1))


@jit
def centroid_frequency(z: np.ndarray, work: np.ndarray) -> float:
    """The angular frequency that parts the power in two."""
    power = work[0][: power_spectrum(z, work[0], work[1])]
    rest = total(power) / 2
    for k in range(len(power)):
        rest -= power[k]
        if rest < 0:
            return math.pi * k / (len(power) - 1)
    return 0.0


@jit
def scaling_break(z: np.ndarray, mean: float, by_range: bool, work: np.ndarray) -> float:
    """Where the fluctuation of the running sum, against time scale, is best cut into two power laws.

    The fluctuation is a rescaled range, or else that of detrended fluctuation analysis on every second value.
    """
    if len(z) < 31:  # There must be 12 scales, and the least is 5.
        return 0.0
    stride = 1 if by_range else 2
    n = len(z) // stride
    # Running sums of the walk give any window's mean and slope at once.
    walk, sums, moments, scales, sizes = work[0], work[1], work[2], work[3], work[4]
    position = sums[0] = moments[0] = 0.0
    for i in range(n):
        position += z[i * stride]
        walk[i], sums[i + 1], moments[i + 1] = position, sums[i] + position, moments[i] + i * position
    # For an odd length, the widest window of every second value runs one step past the walk, where the running
    # sum of the series, with its mean, counts as zero.
    walk[n] = -(n + 1) * mean
    sums[n + 1], moments[n + 1] = sums[n] + walk[n], moments[n] + n * walk[n]
    count, width, exact, ratio = 0, 0, 5.0, (len(z) / 10) ** (1 / 49)
    for _ in range(50):
        rounded = int(exact + 0.500001)
        if rounded > width:
            width, windows, size = rounded, max(n // rounded, 1), 0.0
            for start in range(0, windows * width, width):
                window, whole = walk[start : start + width], sums[start + width] - sums[start]
                moment = moments[start + width] - moments[start] - (start + (width - 1) / 2) * whole
                size += _fluctuation(window, whole / width, moment * (12 / (width * (width * width - 1.0))), by_range)
            scales[count] = math.log(width)
            sizes[count] = math.log(size / (windows * (1 if by_range else width))) / 2
            count += 1
        exact *= ratio
    errors = fill(work[0][:count], 0.0)
    _add_line_errors(scales, sizes, 0, 1, errors)
    _add_line_errors(scales, sizes, count - 1, -1, errors)
    best, least = -1, math.inf
    for cut in range(5, count - 6):
        if errors[cut] < least:
            best, least = cut, errors[cut]
    return (best + 1) / count


@jit
def _fluctuation(window: np.ndarray, mean: float, slope: float, by_range: bool) -> float:
    """The squared range, or the sum of squares, of what a window leaves about its line."""
    line, low, high, squares = mean - slope * (len(window) - 1) / 2, math.inf, -math.inf, 0.0
    if by_range:
        for i in range(len(window)):
            rest = window[i] - slope * np.int32(i)
            low, high = rest if rest < low else low, rest if rest > high else high
        return (high - low) ** 2
    for i in range(len(window)):
        squares += (window[i] - line - slope * np.int32(i)) ** 2
    return squares


@jit
def _add_line_errors(x: np.ndarray, y: np.ndarray, start: int, step: int, errors: np.ndarray) -> None:
    """Add to each error the norm of what a line leaves of the points from `start` to there."""
    sx = sy = sxx = sxy = syy = 0.0
    for n in range(1, len(errors) + 1):
        i = start + step * (n - 1)
        a, b = x[i] - x[start], y[i] - y[start]
        sx, sy, sxx, sxy, syy = sx + a, sy + b, sxx + a * a, sxy + a * b, syy + b * b
        errors[i] += math.sqrt(abs(syy - sy * sy / n - (sxy - sx * sy / n) ** 2 / (sxx - sx * sx / n)))


@jit
def forecast_error(z: np.ndarray, work: np.ndarray) -> float:
    """The deviation of the errors when each value is forecast by the mean of the three before."""
    if len(z) < 6:
        return 0.0
    errors = work[0][: len(z) - 3]
    for i in range(len(errors)):
        errors[i] = z[i + 3] - (z[i] + z[i + 1] + z[i + 2]) / 3
    centre(errors)
    return math.sqrt(dot(errors, errors) / (len(errors) - 1))
