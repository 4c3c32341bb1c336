"""The line table: all that an image's rows and columns need to know of a series.

The table has these entries, `pitch` floats apart. Each holds one float32 for each line.

    COS, SIN      the series in polar form, already resized
    WEIGHT        the share of a line that comes from its late state
    GAIN          what a recurrence plot's pixels are multiplied by
    THRESHOLD     the largest reduced distance that recurs
    STATES + 2k   component k of the early state, and in the next entry that of the late one

A line lies between two neighbouring states, the early and the late, and blends them. A reduced
distance is the distance itself or, under L2, its square.

Channels-last, the `group` series of a sample share one table. They are interleaved as in the
image, so that a series' line stands at `line * group + member`.
"""

from typing import NamedTuple

import triton
import triton.language as tl

from fusiongaf.imaging.backends import interface
from fusiongaf.imaging.backends.cuda.kernels.series import (
    INF,
    SeriesView,
    find_scaling,
    is_wide,
    load_scaled,
    load_stats,
    minmax,
    nan,
)

COS = tl.constexpr(0)
SIN = tl.constexpr(1)
WEIGHT = tl.constexpr(2)
GAIN = tl.constexpr(3)
THRESHOLD = tl.constexpr(4)
STATES = tl.constexpr(5)

TIE_SHARE = tl.constexpr(interface.TIE_SHARE)
WIDE_SCALE = tl.constexpr(interface.WIDE_SCALE)
WIDE_TIE_SHARE = tl.constexpr(interface.WIDE_TIE_SHARE)


class Table(NamedTuple):
    """`pointer` points into the first entry, at one line or at a block of them."""

    pointer: tl.tensor
    pitch: tl.tensor


class Options(NamedTuple):
    """The imaging options that are not compiled in.

    Attributes:
        size: Lines in the image.
        floor_margin: From -1 up to the low end of `sample_range`.
        ceiling_margin: From the high end of `sample_range` up to 1.
        range_width: From one end of `sample_range` to the other.
        level: A fixed threshold, or a percentage. With no threshold, the factor that normalizes.
    """

    size: tl.tensor
    dimension: tl.tensor
    delay: tl.tensor
    floor_margin: tl.tensor
    ceiling_margin: tl.tensor
    range_width: tl.tensor
    level: tl.tensor


class Lines(NamedTuple):
    """A block of lines in registers. `states[k]` is (early, late) for component k.

    It also serves as the `Table` that it came from, for the components that it does not hold.
    """

    pointer: tl.tensor
    pitch: tl.tensor
    cos: tl.tensor
    sin: tl.tensor
    weight: tl.tensor
    gain: tl.tensor
    threshold: tl.tensor
    states: tuple


@triton.jit
def lerp(early, late, weight):
    return early + (late - early) * weight


@triton.jit
def _taps(line, length, size, SPEC: tl.constexpr):
    """The two samples that a line blends, and the later one's weight, as `F.interpolate` has it."""
    pixel = line
    if SPEC.corners:
        pixel = line // 2
        size = size // 2
    pixel = tl.minimum(pixel, size - 1).to(tl.int64)  # lines that pad the table repeat the last

    # The position is (pixel + 1/2) * length / size - 1/2. As a fraction of integers it is exact.
    numerator = tl.maximum((2 * pixel + 1) * length - size, 0)
    denominator = 2 * size
    early = numerator // denominator
    late = tl.minimum(early + 1, length - 1)
    weight = (numerator - early * denominator).to(tl.float32) / denominator
    if SPEC.corners:
        early = tl.where(line % 2 == 1, late, early)
    return early, late, weight


@triton.jit
def _polar(scaled, scaling, inverse_range, options):
    """The cosine and sine of scaled samples."""
    low = scaling.low * scaling.factor
    high = scaling.high * scaling.factor
    above_low = ((scaled - low) * inverse_range).to(tl.float32)
    below_high = ((high - scaled) * inverse_range).to(tl.float32)
    below_high = tl.where(low < high, below_high, 1.0)  # a constant series lies at the low end

    # 1 - cos² cancels near the extremes. (1 + cos)(1 - cos), each taken from its own end, does not.
    one_plus_cos = options.floor_margin + options.range_width * above_low
    one_minus_cos = options.ceiling_margin + options.range_width * below_high
    cos = (one_plus_cos - one_minus_cos) * 0.5
    sin = tl.sqrt(one_plus_cos * one_minus_cos)
    return cos, sin


@triton.jit
def reduced_threshold(x, selected, index, scaling, level, RULE: tl.constexpr, NORM: tl.constexpr):
    """The largest reduced distance that recurs, at unit scale. `x` gives the samples' type."""
    if RULE == "fixed":
        threshold = scaling.factor * level
    else:
        distance = tl.load(selected + index)
        if NORM == "l2":
            distance = tl.sqrt(distance)
        threshold = distance.to(tl.float64)
        if RULE == "distance":
            threshold = threshold * level * 0.01

    threshold *= 1 + TIE_SHARE
    if is_wide(x.dtype.element_ty):
        threshold += tl.where(scaling.factor <= WIDE_SCALE, WIDE_TIE_SHARE, 0.0)
    if NORM == "l2":
        threshold *= threshold
    return threshold.to(tl.float32)


@triton.jit
def _store_states(table, line, series, scaling, options, SPEC: tl.constexpr):
    state_count = series.length - (options.dimension - 1).to(tl.int64) * options.delay
    early, late, weight = _taps(line, state_count, options.size, SPEC)
    tl.store(table.pointer + table.pitch * WEIGHT, weight)

    # Component k of all the states is the series itself, k delays later.
    pointer = series.pointer
    for k in range(options.dimension if SPEC.has_more_components else SPEC.unrolled_components):
        component = SeriesView(pointer, series.stride, state_count)
        early_value = load_scaled(component, early, scaling, SPEC.has_bounds) - scaling.origin
        late_value = load_scaled(component, late, scaling, SPEC.has_bounds) - scaling.origin
        tl.store(table.pointer + table.pitch * (2 * k + STATES), early_value.to(tl.float32))
        tl.store(table.pointer + table.pitch * (2 * k + STATES + 1), late_value.to(tl.float32))
        pointer += options.delay.to(tl.int64) * series.stride


@triton.jit
def fill_table(
    table,
    line,
    series,
    index,
    stats,
    selected,
    options,
    GAF: tl.constexpr,
    RP: tl.constexpr,
    SPEC: tl.constexpr,
):
    """Write the block of lines `line`, at which `table` points, for the series number `index`.

    Without `stats`, it scans the series itself. `selected` holds what select.cu found.
    """
    length = series.length
    if stats is None:
        low, high = minmax(series, 0, length, BLOCK=128)
    else:
        low, high, own_length = load_stats(stats, index)
        if SPEC.has_lengths:
            length = own_length
    own_series = SeriesView(series.pointer, series.stride, length)

    # Added to an entry that every pixel uses, this turns the images of a bad series into NaN.
    nan_if_bad = tl.where(high < INF, 0.0, nan()) + tl.zeros(line.shape, tl.float32)
    scaling = find_scaling(low, high)
    scaled_range = scaling.high * scaling.factor - scaling.low * scaling.factor
    inverse_range = 1 / tl.where(scaling.factor > 0, scaled_range, 1.0)

    if GAF:
        early, late, weight = _taps(line, length, options.size, SPEC)
        early_sample = load_scaled(series, early, scaling, SPEC.has_bounds)
        late_sample = load_scaled(series, late, scaling, SPEC.has_bounds)
        early_cos, early_sin = _polar(early_sample, scaling, inverse_range, options)
        late_cos, late_sin = _polar(late_sample, scaling, inverse_range, options)
        tl.store(table.pointer + table.pitch * COS, lerp(early_cos, late_cos, weight) + nan_if_bad)
        tl.store(table.pointer + table.pitch * SIN, lerp(early_sin, late_sin, weight))

    if RP:
        _store_states(table, line, own_series, scaling, options, SPEC)
        if SPEC.thresholded:
            threshold = reduced_threshold(
                series.pointer, selected, index, scaling, options.level, SPEC.rule, SPEC.norm
            )
            tl.store(table.pointer + table.pitch * THRESHOLD, threshold + nan_if_bad)
            gain = 1.0
        elif SPEC.rule == "raw":
            gain = ((scaling.high - scaling.low) * inverse_range).to(tl.float32)
        else:
            gain = (inverse_range * options.level).to(tl.float32)
        tl.store(table.pointer + table.pitch * GAIN, gain + nan_if_bad)


@triton.jit
def load_component(table, k):
    """Component k of the early states and of the late ones."""
    early = tl.load(table.pointer + table.pitch * (2 * k + STATES))
    late = tl.load(table.pointer + table.pitch * (2 * k + STATES + 1))
    return early, late


@triton.jit
def load_lines(table, SPEC: tl.constexpr):
    """The lines at which `table` points. The compiler drops the loads that nothing uses."""
    cos = tl.load(table.pointer + table.pitch * COS)
    sin = tl.load(table.pointer + table.pitch * SIN)
    weight = tl.load(table.pointer + table.pitch * WEIGHT)
    gain = tl.load(table.pointer + table.pitch * GAIN)
    threshold = tl.load(table.pointer + table.pitch * THRESHOLD)
    states = ()
    for k in tl.static_range(tl.constexpr(SPEC.unrolled_components)):
        states = states + (load_component(table, k),)
    return Lines(table.pointer, table.pitch, cos, sin, weight, gain, threshold, states)
