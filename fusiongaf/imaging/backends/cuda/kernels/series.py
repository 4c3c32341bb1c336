"""Helpers that read a series, find its extremes and bring it to unit scale."""

from typing import NamedTuple

import triton
import triton.language as tl

INF = tl.constexpr(float("inf"))
NAN_BITS = tl.constexpr(0x7FC00000)
STATS_WIDTH = tl.constexpr(3)  # float64 values in a row of `stats`


class SeriesView(NamedTuple):
    """Where one series lies in memory."""

    pointer: tl.tensor
    stride: tl.tensor
    length: tl.tensor


class Scaling(NamedTuple):
    """A sample is clamped to [low, high], multiplied by `factor`, and measured from `origin`."""

    low: tl.tensor
    high: tl.tensor
    factor: tl.tensor
    origin: tl.tensor


@triton.constexpr_function
def is_wide(dtype):
    """Whether the type has values that float32 lacks."""
    return dtype.primitive_bitwidth >= 32 and dtype != tl.float32


@triton.jit
def nan():
    # A global NaN would differ from itself, and Triton would take that for a changed global.
    return tl.full([], NAN_BITS, tl.int32).to(tl.float32, bitcast=True)


@triton.jit
def series_pointer(x, index, channels, sample_stride, channel_stride):
    """The start of series `index`, counting through the (batch, channels) axes of `x`."""
    sample = index.to(tl.int32) // channels
    channel = index.to(tl.int32) % channels
    return x + sample.to(tl.int64) * sample_stride + channel.to(tl.int64) * channel_stride


@triton.jit
def load_samples(series, time):
    """Samples in the narrower of float32 and float64 that holds their type."""
    samples = tl.load(series.pointer + time * series.stride)
    return samples.to(tl.float64 if is_wide(samples.dtype) else tl.float32)


@triton.jit
def minmax(series, begin, end, BLOCK: tl.constexpr):
    """The extremes of samples [begin, end). If any of them is not finite, `high` is infinite."""
    lanes = tl.arange(0, BLOCK).to(tl.int64)
    # Lanes past the end repeat the last sample, so no mask is needed.
    low = load_samples(series, tl.minimum(begin + lanes, end - 1))
    high = tl.where(tl.abs(low) < INF, low, INF)  # tl.max would drop a NaN
    for start in range(begin + BLOCK, end, BLOCK):
        samples = load_samples(series, tl.minimum(start + lanes, end - 1))
        low = tl.minimum(low, samples)
        high = tl.maximum(high, tl.where(tl.abs(samples) < INF, samples, INF))
    return tl.min(low).to(tl.float64), tl.max(high).to(tl.float64)


@triton.jit
def store_stats(stats, index, low, high, length):
    """`low` is negated, so that one maximum joins the rows of a series' parts."""
    row = stats + index * STATS_WIDTH
    tl.store(row, -low)
    tl.store(row + 1, high)
    tl.store(row + 2, length.to(tl.float64))


@triton.jit
def load_stats(stats, index):
    row = stats + index * STATS_WIDTH
    low = -tl.load(row)
    high = tl.load(row + 1)
    length = tl.load(row + 2).to(tl.int64)
    return low, high, length


@triton.jit
def find_scaling(low, high):
    """A power of two and a round origin that bring [low, high] within about ±1.

    Neither step rounds, so ties stay ties. At that scale, squares neither overflow nor lose the
    detail of a series with a large offset. A constant series and a bad one get a factor of 0.
    """
    is_finite = high < INF
    low = tl.where(is_finite, low, 0.0)
    high = tl.where(is_finite, high, 0.0)

    # A float64's exponent starts at bit 52 and has a bias of 1023. So a half range with the stored
    # exponent e, times the power of two with the stored exponent 2044 - e, lies in [1/4, 1/2).
    half_range = high * 0.5 - low * 0.5
    exponent = half_range.to(tl.int64, bitcast=True) >> 52
    exponent = tl.minimum(tl.maximum(exponent, 23), 2043)
    power_of_two = ((2044 - exponent) << 52).to(tl.float64, bitcast=True)
    factor = tl.where(low < high, power_of_two, 0.0)

    # The origin is the point of the range nearest to zero, cut to a multiple of 1/256.
    nearest_to_zero = tl.where(low > 0, low, tl.where(high < 0, high, 0.0)) * factor
    origin = (nearest_to_zero * 256).to(tl.int64).to(tl.float64) * (1 / 256)
    return Scaling(low=low, high=high, factor=factor, origin=origin)


@triton.jit
def load_scaled(series, time, scaling, CLAMP: tl.constexpr):
    """Samples times `scaling.factor`, in float64. Clamping turns NaN into the low end."""
    samples = load_samples(series, time).to(tl.float64)
    if CLAMP:
        at_most_high = tl.where(samples < scaling.high, samples, scaling.high)
        samples = tl.where(samples > scaling.low, at_most_high, scaling.low)
    return samples * scaling.factor
