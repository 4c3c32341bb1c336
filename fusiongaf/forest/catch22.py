"""The 22 canonical time-series characteristics (Lubba et al., 2019), with aeon's conventions.

Each function has catch22's short name for its feature, and its docstring gives the long name.
A series that is named `z` has mean zero, and the function may overwrite it. `workspace` has rows
of scratch space. A feature that is undefined for its series returns NaN or 0.
"""

import math

import numpy as np

from fusiongaf.forest.compiling import Array, jit
from fusiongaf.forest.numerics import (
    diff,
    dot,
    fill,
    minmax,
    power_spectrum,
    subtract_mean,
    total,
    value_at_rank,
)

_AMI_LAG = 2
_AMI_BINS = 5
_AMI_MAX_LAG = 40
_HIGH_FLUCTUATION = 0.04
_N_TERCILES = 3
_N_TERCILE_PAIRS = 9
_MIN_PEAK_HEIGHT = 0.01
_OUTLIER_LEVELS_PER_SIGMA = 100

# Fluctuation analysis tries this many window widths, evenly spaced in the logarithm.
_N_WIDTHS = 50
_MIN_WIDTH = 5.0
_MIN_WIDTHS_PER_FIT = 6
_MIN_FLUCTUATION_LENGTH = 31
"""A shorter series has too few distinct widths for the two line fits."""


# The distribution of the values


@jit
def _histogram(x: Array, low: float, bin_width: float, counts: Array) -> Array:
    fill(counts, 0.0)
    for i in range(len(x)):
        counts[min(int((x[i] - low) / bin_width), len(counts) - 1)] += 1
    return counts


@jit
def mode(x: Array, n_bins: int, workspace: Array) -> float:
    """DN_HistogramMode: the centre of the fullest bin, or the mean centre of several."""
    low, high = minmax(x)
    if low == high:
        return low
    bin_width = (high - low) / n_bins
    counts = _histogram(x, low, bin_width, workspace[0][:n_bins])
    max_count = minmax(counts)[1]
    centre_sum = 0.0
    n_fullest = 0
    for i in range(n_bins):
        if counts[i] == max_count:
            centre_sum = centre_sum + i + 0.5
            n_fullest += 1
    return low + bin_width * centre_sum / n_fullest


@jit
def outlier_timing(z: Array, sign: float, workspace: Array) -> float:
    """DN_OutlierInclude: when the extreme values of this sign come, from −1 (early) to 1 (late).

    For each threshold, 0.01 σ apart, it takes the median time of the values that reach it. The
    feature is the median of those times.
    """
    n = len(z)
    variance = dot(z, z) / n
    if variance == 0:
        return 0.0
    scale = _OUTLIER_LEVELS_PER_SIGMA * sign / math.sqrt(variance)
    # No value lies more than √n standard deviations out.
    n_levels = int(_OUTLIER_LEVELS_PER_SIGMA * math.sqrt(n)) + 1

    # Times count from 1, and 0 ends a list. The times that reach the current threshold form a
    # doubly linked list. Each level also has a list of the times whose values go no higher.
    links = workspace.view(np.int64)
    earlier = links[0]
    later = links[1]
    next_at_level = links[2]
    first_at_level = links[3]
    doubled_medians = workspace[4]
    for level in range(n_levels):
        first_at_level[level] = 0

    count = 0
    last_time = 0
    top_level = 0
    for time in range(1, n + 1):
        height = z[time - 1] * scale
        if height >= 0:
            level = int(height)
            next_at_level[time] = first_at_level[level]
            first_at_level[level] = time
            top_level = max(top_level, level)
            earlier[time] = last_time
            later[last_time] = time
            last_time = time
            count += 1
    later[last_time] = 0
    if top_level == 0:
        return 0.0

    initial_count = count
    top_is_reached_twice = next_at_level[first_at_level[top_level]] > 0
    median_time = 0
    median_rank = 0
    level = 0
    while level <= top_level:
        # Thresholds that under 2% of the values reach are left out.
        if level > 0 and (count - 1) * 50 <= initial_count and not top_is_reached_twice:
            break
        while median_rank < (count + 1) // 2:
            median_time = later[median_time]
            median_rank += 1
        while median_rank > (count + 1) // 2:
            median_time = earlier[median_time]
            median_rank -= 1
        upper_median_time = median_time if count % 2 else later[median_time]
        doubled_medians[level] = median_time + upper_median_time

        # Unlink the times that do not reach the next threshold.
        time = first_at_level[level]
        while time:
            before = earlier[time]
            after = later[time]
            later[before] = after
            earlier[after] = before
            median_rank -= time <= median_time
            count -= 1
            if time == median_time:
                median_time = before
            time = next_at_level[time]
        level += 1
    return value_at_rank(doubled_medians[:level], (level - 1) / 2) / n - 1


# Autocorrelation and spectrum


@jit
def _acf_first_zero(z: Array) -> int:
    """The first lag at which the autocorrelation is not positive."""
    lag = 1
    while lag < len(z) and dot(z, z[lag:]) > 0:
        lag += 1
    return lag


@jit
def acf_timescale(z: Array) -> float:
    """CO_f1ecac: the lag at which the autocorrelation first falls below 1/e."""
    previous = dot(z, z)
    threshold = previous / math.e
    for lag in range(1, len(z) - 1):
        current = dot(z, z[lag:])
        if current < threshold:
            return lag - (threshold - current) / (previous - current)
        previous = current
    return len(z)


@jit
def acf_first_min(z: Array) -> float:
    """CO_FirstMin_ac: the lag of the first minimum of the autocorrelation."""
    previous = dot(z, z)
    current = dot(z, z[1:])
    for lag in range(1, len(z)):
        following = dot(z, z[lag + 1 :])
        if previous > current < following:
            return lag
        previous = current
        current = following
    return len(z)


@jit
def _project_out(x: Array, direction: Array) -> None:
    """Subtract from `x` its component along `direction`."""
    squared_norm = dot(direction, direction)
    if squared_norm > 1e-12:
        coefficient = dot(x, direction) / squared_norm
        for i in range(len(x)):
            x[i] -= coefficient * direction[i]


@jit
def periodicity(z: Array, workspace: Array) -> float:
    """PD_PeriodicityWang_th0_01: the first clear peak of the autocovariance, after detrending.

    The trend is a cubic spline with one knot, in the middle.
    """
    n = len(z)
    knot_term = workspace[3][:n]
    for i in range(n):
        t = np.int32(i) - (n - 1) / 2
        # These polynomials of degrees 1 to 3 are orthogonal to each other and to a constant.
        workspace[0, i] = t
        workspace[1, i] = t * t - (n * n - 1) / 12
        workspace[2, i] = t * (t * t - (3 * n * n - 7) / 20)
        knot_term[i] = max(t + 0.5, 0.0) ** 3
    subtract_mean(knot_term)
    for row in range(3):
        polynomial = workspace[row][:n]
        _project_out(z, polynomial)
        _project_out(knot_term, polynomial)
    _project_out(z, knot_term)

    previous = dot(z, z[1:]) / (n - 1)
    current = dot(z, z[2:]) / (n - 2)
    trough = math.inf
    for lag in range(2, (n + 2) // 3):
        following = dot(z, z[lag + 1 :]) / (n - lag - 1)
        if previous > current < following:
            trough = current
        elif (
            previous < current > following and current >= 0 and current - trough >= _MIN_PEAK_HEIGHT
        ):
            return lag - 1
        previous = current
        current = following
    return 0


@jit
def low_freq_power(z: Array, workspace: Array) -> float:
    """SP_Summaries_welch_rect_area_5_1: the power in the lowest fifth of the frequencies."""
    n_frequencies = power_spectrum(z, workspace[0], workspace[1])
    power = workspace[0][:n_frequencies]
    return total(power[: len(power) // 5]) / (2 * len(z) * (len(power) - 1))


@jit
def centroid_freq(z: Array, workspace: Array) -> float:
    """SP_Summaries_welch_rect_centroid: the angular frequency with half of the power below it."""
    n_frequencies = power_spectrum(z, workspace[0], workspace[1])
    power = workspace[0][:n_frequencies]
    remaining = total(power) / 2
    for k in range(len(power)):
        remaining -= power[k]
        if remaining < 0:
            return math.pi * k / (len(power) - 1)
    return 0.0


# Mutual information and symbols


@jit
def _count_pairs(symbols: Array, lag: int, n_symbols: int, counts: Array) -> Array:
    """How often symbol a is followed by symbol b after `lag`, at `counts[a * n_symbols + b]`."""
    fill(counts, 0.0)
    lagged = symbols[lag:]
    for i in range(len(lagged)):
        counts[int(symbols[i] * n_symbols + lagged[i])] += 1
    return counts


@jit
def _entropy(counts: Array) -> float:
    n = total(counts)
    entropy = 0.0
    for i in range(len(counts)):
        if counts[i] > 0:
            entropy -= counts[i] / n * math.log(counts[i] / n)
    return entropy


@jit
def ami2(z: Array, workspace: Array) -> float:
    """CO_HistogramAMI_even_2_5: the automutual information at lag 2, over five even bins."""
    low, high = minmax(z)
    # The bins reach 0.1 beyond the values at each end.
    bin_width = (high - low + 0.2) / _AMI_BINS
    for i in range(len(z)):
        z[i] = min(np.floor((z[i] - low + 0.1) / bin_width), _AMI_BINS - 1.0)
    n_cells = _AMI_BINS * _AMI_BINS
    joint = _count_pairs(z, _AMI_LAG, _AMI_BINS, workspace[0][:n_cells])
    row_sums = fill(workspace[1][:_AMI_BINS], 0.0)
    column_sums = fill(workspace[2][:_AMI_BINS], 0.0)
    for cell in range(n_cells):
        row_sums[cell // _AMI_BINS] += joint[cell]
        column_sums[cell % _AMI_BINS] += joint[cell]
    return _entropy(row_sums) + _entropy(column_sums) - _entropy(joint)


@jit
def _is_constant(x: Array) -> bool:
    i = 1
    while i < len(x) and x[i] == x[0]:
        i += 1
    return i >= len(x)


@jit
def ami_timescale(z: Array) -> float:
    """IN_AutoMutualInfoStats_40_gaussian_fmmi: the first minimum of the automutual information.

    For a Gaussian estimate, that is the first minimum of the squared correlation.
    """
    n = len(z)
    max_lag = min(_AMI_MAX_LAG, (n + 1) // 2)
    if _is_constant(z[max_lag:]) or _is_constant(z[: n - max_lag]):
        return 0.0

    # The head is z[:-lag] and the tail is z[lag:]. Each loses one sample at each lag.
    head_sum = 0.0
    tail_sum = 0.0
    head_squares = dot(z, z)
    tail_squares = head_squares
    previous = math.nan
    current = math.nan
    for lag in range(1, max_lag + 1):
        overlap = n - lag
        last = z[overlap]
        first = z[lag - 1]
        head_sum -= last
        head_squares -= last * last
        tail_sum -= first
        tail_squares -= first * first
        covariance = dot(z, z[lag:]) - head_sum * tail_sum / overlap
        head_variance = head_squares - head_sum**2 / overlap
        tail_variance = tail_squares - tail_sum**2 / overlap
        following = covariance**2 / (head_variance * tail_variance)
        if previous > current < following:
            return lag - 2
        previous = current
        current = following
    return max_lag


@jit
def _count_tercile_moves(z: Array, stride: int, counts: Array, workspace: Array) -> None:
    """Write the 3 × 3 counts of moves between the low, middle and high thirds of `z[::stride]`."""
    n = (len(z) - 1) // stride + 1
    symbols = workspace[1][:n]
    reordered = workspace[2][:n]
    for i in range(n):
        value = z[i * stride]
        symbols[i] = value
        reordered[i] = value
    lower_tercile = value_at_rank(reordered, n / 3 - 0.5)
    upper_tercile = value_at_rank(reordered, 2 * n / 3 - 0.5)
    for i in range(n):
        above_lower = 1.0 if symbols[i] > lower_tercile else 0.0
        above_upper = 1.0 if symbols[i] > upper_tercile else 0.0
        symbols[i] = above_lower + above_upper
    _count_pairs(symbols, 1, _N_TERCILES, counts)


@jit
def transition_matrix(z: Array, workspace: Array) -> float:
    """SB_TransitionMatrix_3ac_sumdiagcov: the summed variances of the transition matrix's columns.

    The series is first downsampled by the first zero of its autocorrelation.
    """
    counts = workspace[0][:_N_TERCILE_PAIRS]
    _count_tercile_moves(z, _acf_first_zero(z), counts, workspace)
    squared_deviations = dot(counts, counts)
    for column in range(_N_TERCILES):
        column_sum = counts[column] + counts[column + 3] + counts[column + 6]
        squared_deviations -= column_sum**2 / _N_TERCILES
    return squared_deviations / (_N_TERCILES - 1) / total(counts) ** 2


@jit
def entropy_pairs(z: Array, workspace: Array) -> float:
    """SB_MotifThree_quantile_hh: the entropy of the terciles of successive pairs of values."""
    counts = workspace[0][:_N_TERCILE_PAIRS]
    _count_tercile_moves(z, 1, counts, workspace)
    return _entropy(counts)


@jit
def longest_stretch(x: Array, sign: float) -> float:
    """SB_BinaryStats_longstretch: the longest distance between values that lack this sign.

    The first and the last value count as lacking it.
    """
    longest = 0
    stretch_start = 0
    for i in range(len(x) - 1):
        longest = max(longest, i - stretch_start)
        stretch_start = stretch_start if sign * x[i] > 0 else i
    return max(longest, len(x) - 1 - stretch_start)


# Successive differences and forecasts


@jit
def trev(z: Array) -> float:
    """CO_trev_1_num: time reversibility, as the mean cube of the differences."""
    cubes = 0.0
    for i in range(len(z) - 1):
        cubes += (z[i + 1] - z[i]) ** 3
    return cubes / (len(z) - 1)


@jit
def high_fluctuation(z: Array) -> float:
    """MD_hrv_classic_pnn40: the share of the differences that are larger than 0.04."""
    count = 0
    for i in range(len(z) - 1):
        count += abs(z[i + 1] - z[i]) > _HIGH_FLUCTUATION
    return count / (len(z) - 1)


@jit
def embedding_dist(z: Array, workspace: Array) -> float:
    """CO_Embed2_Dist_tau_d_expfit_meandiff: the error of an exponential fit to step lengths.

    The steps are those between successive points of a two-dimensional delay embedding.
    """
    delay = min(_acf_first_zero(z), len(z) // 10)
    steps = diff(z, workspace[0][: len(z) - 1])
    delayed_steps = steps[delay:]
    n = len(delayed_steps)
    if n < 2:
        return 0.0
    distances = workspace[1][:n]
    for i in range(n):
        distances[i] = math.sqrt(steps[i] * steps[i] + delayed_steps[i] * delayed_steps[i])
    mean = subtract_mean(distances)
    std = math.sqrt(dot(distances, distances) / (n - 1))
    if std < 0.001:
        return 0.0

    low, high = minmax(distances)
    n_bins = math.ceil((high - low) / (3.5 * std / n ** (1 / 3)))  # Scott's rule
    bin_width = (high - low) / n_bins
    counts = _histogram(distances, low, bin_width, workspace[2][:n_bins])
    error = 0.0
    for i in range(n_bins):
        bin_centre = mean + low + bin_width * (i + 0.5)
        error += abs(counts[i] / n - math.exp(-bin_centre / mean) / mean)
    return error / n_bins


@jit
def whiten_timescale(z: Array, workspace: Array) -> float:
    """FC_LocalSimple_mean1_tauresrat: the differences' correlation time over the series' own."""
    steps = diff(z, workspace[0][: len(z) - 1])
    subtract_mean(steps)
    return _acf_first_zero(steps) / _acf_first_zero(z)


@jit
def forecast_error(z: Array, workspace: Array) -> float:
    """FC_LocalSimple_mean3_stderr: the spread of the errors of a forecast by the mean of three."""
    if len(z) < 6:
        return 0.0
    errors = workspace[0][: len(z) - 3]
    for i in range(len(errors)):
        errors[i] = z[i + 3] - (z[i] + z[i + 1] + z[i + 2]) / 3
    subtract_mean(errors)
    return math.sqrt(dot(errors, errors) / (len(errors) - 1))


# Fluctuation analysis


@jit
def fluctuation_analysis(z: Array, mean: float, rescaled_range: bool, workspace: Array) -> float:
    """SC_FluctAnal_2: where fluctuation against window width is best cut into two power laws.

    The fluctuation is that of the cumulative sum. It is measured by the rescaled range (rs_range),
    or else by detrended fluctuation analysis of every second value (dfa). `mean` is the mean that
    was subtracted from `z`.
    """
    if len(z) < _MIN_FLUCTUATION_LENGTH:
        return 0.0
    stride = 1 if rescaled_range else 2
    n = len(z) // stride

    # Prefix sums of the profile, and of time × profile, give any window's mean and slope at once.
    profile = workspace[0]
    sums = workspace[1]
    moments = workspace[2]
    log_widths = workspace[3]
    log_fluctuations = workspace[4]
    cumulative = 0.0
    sums[0] = 0.0
    moments[0] = 0.0
    for i in range(n):
        cumulative += z[i * stride]
        profile[i] = cumulative
        sums[i + 1] = sums[i] + cumulative
        moments[i + 1] = moments[i] + i * cumulative
    # For an odd length, dfa's widest window runs one step past the profile. There, the cumulative
    # sum of the series with its mean counts as zero.
    profile[n] = -(n + 1) * mean
    sums[n + 1] = sums[n] + profile[n]
    moments[n + 1] = moments[n] + n * profile[n]

    # The widths run from 5 to half of the length. Those that round alike are measured once.
    n_measured = 0
    width = 0
    exact_width = _MIN_WIDTH
    width_ratio = (len(z) / (2 * _MIN_WIDTH)) ** (1 / (_N_WIDTHS - 1))
    for _ in range(_N_WIDTHS):
        rounded_width = int(exact_width + 0.500001)
        if rounded_width > width:
            width = rounded_width
            n_windows = max(n // width, 1)
            fluctuation = 0.0
            for start in range(0, n_windows * width, width):
                stop = start + width
                window_sum = sums[stop] - sums[start]
                moment = moments[stop] - moments[start] - (start + (width - 1) / 2) * window_sum
                slope = moment * (12 / (width * (width * width - 1.0)))
                fluctuation += _window_fluctuation(
                    profile[start:stop], window_sum / width, slope, rescaled_range
                )
            terms_per_window = 1 if rescaled_range else width
            mean_square = fluctuation / (n_windows * terms_per_window)
            log_widths[n_measured] = math.log(width)
            log_fluctuations[n_measured] = math.log(mean_square) / 2
            n_measured += 1
        exact_width *= width_ratio

    # Fit one line from the first point to each cut, and another from the last point to it.
    errors = fill(workspace[0][:n_measured], 0.0)
    _add_line_fit_errors(log_widths, log_fluctuations, 0, 1, errors)
    _add_line_fit_errors(log_widths, log_fluctuations, n_measured - 1, -1, errors)
    best_cut = -1
    best_error = math.inf
    for cut in range(_MIN_WIDTHS_PER_FIT - 1, n_measured - _MIN_WIDTHS_PER_FIT):
        if errors[cut] < best_error:
            best_cut = cut
            best_error = errors[cut]
    return (best_cut + 1) / n_measured


@jit
def _window_fluctuation(window: Array, mean: float, slope: float, rescaled_range: bool) -> float:
    """The squared range, or else the sum of squares, of a window's residuals about its line."""
    if rescaled_range:
        low = math.inf
        high = -math.inf
        for i in range(len(window)):
            residual = window[i] - slope * np.int32(i)
            low = residual if residual < low else low
            high = residual if residual > high else high
        return (high - low) ** 2

    intercept = mean - slope * (len(window) - 1) / 2
    squares = 0.0
    for i in range(len(window)):
        squares += (window[i] - intercept - slope * np.int32(i)) ** 2
    return squares


@jit
def _add_line_fit_errors(x: Array, y: Array, start: int, step: int, errors: Array) -> None:
    """Add to `errors[i]` the norm of the residuals of a line through the points `start` to i."""
    sum_x = 0.0
    sum_y = 0.0
    sum_xx = 0.0
    sum_xy = 0.0
    sum_yy = 0.0
    for n in range(1, len(errors) + 1):
        i = start + step * (n - 1)
        dx = x[i] - x[start]
        dy = y[i] - y[start]
        sum_x += dx
        sum_y += dy
        sum_xx += dx * dx
        sum_xy += dx * dy
        sum_yy += dy * dy
        total_squares = sum_yy - sum_y * sum_y / n
        explained_squares = (sum_xy - sum_x * sum_y / n) ** 2 / (sum_xx - sum_x * sum_x / n)
        errors[i] += math.sqrt(abs(total_squares - explained_squares))
