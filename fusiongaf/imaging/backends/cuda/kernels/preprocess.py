"""Kernels that pass over whole series: for their extremes, a scaled copy, or window means.

`x` is (batch, channels, length), with any strides. A long series is cut into `parts`, each with a
program of its own.
"""

import triton
import triton.language as tl

from fusiongaf.imaging.backends.cuda.kernels import kernel
from fusiongaf.imaging.backends.cuda.kernels.series import (
    INF,
    SeriesView,
    find_scaling,
    load_samples,
    load_scaled,
    load_stats,
    minmax,
    nan,
    series_pointer,
    store_stats,
)
from fusiongaf.imaging.backends.cuda.kernels.table import reduced_threshold


@triton.jit
def _own_length(lengths, sample, full_length, min_length):
    """A sample's length, and whether it is valid. The full length replaces one that is not."""
    length = full_length.to(tl.int64)
    is_valid = length > 0
    if lengths is not None:
        own_length = tl.load(lengths + sample)
        is_valid = (min_length <= own_length) & (own_length <= length)
        length = tl.where(is_valid, own_length, length)
    return length, is_valid


@kernel(do_not_specialize=["min_length", "parts", "bound_count"])
def minmax_kernel(
    x,
    lengths,  # (batch,), or None
    bounds,  # (bound_count, 2), or None
    stats,  # out: (series, parts, STATS_WIDTH)
    channels,
    length,
    sample_stride,
    channel_stride,
    time_stride,
    min_length,
    parts,
    bound_count,
    BLOCK: tl.constexpr,
):
    """Each series' range and length. `bounds` replace the range. A bad series' high is infinite."""
    program = tl.program_id(0).to(tl.int64)
    index = program // parts
    part = program % parts
    length, is_valid = _own_length(lengths, index // channels, length, min_length)
    pointer = series_pointer(x, index, channels, sample_stride, channel_stride)
    series = SeriesView(pointer, time_stride, length)

    begin = part * length // parts
    end = tl.maximum((part + 1) * length // parts, begin + 1)
    low, high = minmax(series, begin, end, BLOCK)
    is_valid &= high < INF
    if bounds is not None:
        own_bounds = bounds + index % bound_count * 2
        low = tl.load(own_bounds)
        high = tl.load(own_bounds + 1)
        is_valid &= (low > -INF) & (low < high)
    store_stats(stats, program, low, tl.where(is_valid, high, INF), length)


@kernel(do_not_specialize=["parts"])
def normalize_kernel(
    x,
    stats,  # (series, STATS_WIDTH)
    samples,  # out: (series, length), float32
    channels,
    length,
    sample_stride,
    channel_stride,
    time_stride,
    parts,
    BLOCK: tl.constexpr,
):
    """A contiguous copy at unit scale, which the CUDA C++ kernels read."""
    program = tl.program_id(0).to(tl.int64)
    index = program // parts
    time = program % parts * BLOCK + tl.arange(0, BLOCK)
    low, high, _ = load_stats(stats, index)
    scaling = find_scaling(low, high)
    pointer = series_pointer(x, index, channels, sample_stride, channel_stride)
    series = SeriesView(pointer, time_stride, length)

    scaled = load_scaled(series, tl.minimum(time, length - 1), scaling, CLAMP=True)
    normalized = (scaled - scaling.origin).to(tl.float32)
    tl.store(samples + index * length + time, normalized, mask=time < length)


@kernel(do_not_specialize=[])
def threshold_kernel(
    x,
    stats,  # (series, STATS_WIDTH)
    selected,  # (series,), from select.cu, or None
    thresholds,  # out: (series,)
    level,
    RULE: tl.constexpr,
    NORM: tl.constexpr,
):
    """Each series' threshold as lines.cu takes it, or NaN for a bad series."""
    index = tl.program_id(0).to(tl.int64)
    low, high, _ = load_stats(stats, index)
    threshold = reduced_threshold(x, selected, index, find_scaling(low, high), level, RULE, NORM)
    tl.store(thresholds + index, tl.where(high < INF, threshold, nan()))


@triton.jit
def _spread(total, steps, index):
    """`numpy.linspace(0, total, steps + 1)[index]`, to the last bit, and rounded down."""
    step = total.to(tl.float64) / tl.maximum(steps, 1).to(tl.float64)
    return tl.where(index < steps, (index.to(tl.float64) * step).to(tl.int64), total)


@kernel(do_not_specialize=["min_length", "parts", "window_count"])
def paa_kernel(
    x,
    lengths,  # (batch,), or None
    origins,  # (series,), subtracted from each sample
    means,  # out: (series, window_count, parts), whose sum over the parts is the mean
    channels,
    length,
    sample_stride,
    channel_stride,
    time_stride,
    min_length,
    parts,
    window_count,
    OVERLAPPING: tl.constexpr,
    BLOCK_WINDOWS: tl.constexpr,
    BLOCK_SAMPLES: tl.constexpr,
):
    """Piecewise aggregate approximation. One program sums one part of BLOCK_WINDOWS windows."""
    program = tl.program_id(0).to(tl.int64)
    window_blocks = tl.cdiv(window_count, BLOCK_WINDOWS)
    index = program // (window_blocks * parts)
    part = program % parts
    window = program // parts % window_blocks * BLOCK_WINDOWS + tl.arange(0, BLOCK_WINDOWS)
    length, is_valid = _own_length(lengths, index // channels, length, min_length)

    if OVERLAPPING:
        width = tl.cdiv(length, window_count)
        begin = window * width - _spread(width * window_count - length, window_count - 1, window)
        end = begin + width
    else:
        begin = _spread(length, window_count, window)
        end = _spread(length, window_count, window + 1)
    max_width = length // window_count + 2

    pointer = series_pointer(x, index, channels, sample_stride, channel_stride)
    series = SeriesView(pointer, time_stride, length)
    origin = tl.load(origins + index)
    sums = tl.zeros([BLOCK_WINDOWS, BLOCK_SAMPLES], tl.float64)
    for offset in range(part * BLOCK_SAMPLES, max_width, parts * BLOCK_SAMPLES):
        time = begin[:, None] + offset + tl.arange(0, BLOCK_SAMPLES)[None, :]
        samples = load_samples(series, tl.minimum(time, length - 1)).to(tl.float64)
        sums += tl.where(time < end[:, None], samples - origin, 0.0)

    mean = tl.sum(sums, axis=1) / tl.maximum(end - begin, 1).to(tl.float64)
    destination = means + (index * window_count + window) * parts + part
    tl.store(destination, tl.where(is_valid, mean, nan()), mask=window < window_count)
