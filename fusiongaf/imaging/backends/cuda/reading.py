"""Triton kernels that read series: their extremes, their window means, and the frame that brings them to unit scale."""

from collections.abc import Callable
from typing import Any

import triton
import triton.language as tl

INF = tl.constexpr(float("inf"))
NAN_BITS = tl.constexpr(0x7FC00000)

# Triton would otherwise compile anew whenever one of these became 1 or a multiple of 16.
SHAPE = ("channels", "length", "sample_stride", "channel_stride", "shortest", "parts", "bound_count", "count")


def kernel(*unspecialized: str) -> Callable[..., Any]:
    return triton.jit(
        do_not_specialize=[*SHAPE, *unspecialized],
        do_not_specialize_on_alignment=["x", "lengths", "bounds", "origins"],
    )


@triton.jit
def nan():
    return tl.full([], NAN_BITS, tl.int32).to(tl.float32, bitcast=True)


@triton.jit
def locate(x, index, channels, sample_stride, channel_stride):
    sample, channel = index.to(tl.int32) // channels, index.to(tl.int32) % channels
    return x + sample.to(tl.int64) * sample_stride + channel.to(tl.int64) * channel_stride


@triton.jit
def read(at):
    """A sample in the narrowest float that holds it."""
    x = tl.load(at)
    if x.dtype.primitive_bitwidth < 32 or x.dtype == tl.float32:
        x = x.to(tl.float32)
    else:
        x = x.to(tl.float64)
    return x


@triton.jit
def _own_length(lengths, sample, length, shortest):
    """The series' length, and whether that is sound. A bad one is replaced by the full length."""
    sound = length > 0
    if lengths is not None:
        own = tl.load(lengths + sample)
        sound = (shortest <= own) & (own <= length)
        length = tl.where(sound, own, length)
    return length, sound


@triton.jit
def extremes(x, time_stride, first, last, BLOCK: tl.constexpr):
    """Of samples [first, last). The high one is infinite if any sample is not finite: tl.max would drop a NaN."""
    lanes = tl.arange(0, BLOCK).to(tl.int64)
    low = read(x + tl.minimum(first + lanes, last - 1) * time_stride)
    high = tl.where(tl.abs(low) < INF, low, INF)
    for start in range(first + BLOCK, last, BLOCK):
        sample = read(x + tl.minimum(start + lanes, last - 1) * time_stride)
        low, high = tl.minimum(low, sample), tl.maximum(high, tl.where(tl.abs(sample) < INF, sample, INF))
    return tl.min(low).to(tl.float64), tl.max(high).to(tl.float64)


@kernel()
def survey_kernel(
    x, lengths, bounds, surveys, channels, length, sample_stride, channel_stride, time_stride, shortest, parts,
    bound_count, BLOCK: tl.constexpr,
):  # fmt: skip
    """Writes (-low, high, length) for one part of one series, so that a maximum over the parts joins them."""
    program = tl.program_id(0).to(tl.int64)
    index, part = program // parts, program % parts
    length, sound = _own_length(lengths, index // channels, length.to(tl.int64), shortest)
    first = part * length // parts
    last = tl.maximum((part + 1) * length // parts, first + 1)
    low, high = extremes(locate(x, index, channels, sample_stride, channel_stride), time_stride, first, last, BLOCK)
    sound &= high < INF
    if bounds is not None:
        low, high = tl.load(bounds + index % bound_count * 2), tl.load(bounds + index % bound_count * 2 + 1)
        sound &= (low > -INF) & (low < high)
    tl.store(surveys + 3 * program, -low)
    tl.store(surveys + 3 * program + 1, tl.where(sound, high, INF))
    tl.store(surveys + 3 * program + 2, length.to(tl.float64))


@triton.jit
def surveyed(surveys, index):
    return (
        -tl.load(surveys + 3 * index),
        tl.load(surveys + 3 * index + 1),
        tl.load(surveys + 3 * index + 2).to(tl.int64),
    )


@triton.jit
def frame(low, high):
    """Samples are clamped, multiplied by a power of two and shifted by a round number.

    None of that rounds, so ties stay ties; and the results lie within about ±1, so squares neither overflow nor lose
    an offset series' detail. A constant series, and a bad one, get a scale of 0.
    """
    sound = high < INF
    low, high = tl.where(sound, low, 0.0), tl.where(sound, high, 0.0)
    exponent = tl.minimum(tl.maximum((high * 0.5 - low * 0.5).to(tl.int64, bitcast=True) >> 52, 23), 2043)
    scale = tl.where(low < high, ((2044 - exponent) << 52).to(tl.float64, bitcast=True), 0.0)
    nearest = tl.where(low > 0, low, tl.where(high < 0, high, 0.0)) * scale
    origin = (nearest * 256).to(tl.int64).to(tl.float64) * (1 / 256)
    return low, high, scale, origin


@triton.jit
def scaled(at, low, high, scale, CLAMPS: tl.constexpr):
    x = read(at).to(tl.float64)
    if CLAMPS:
        x = tl.where(x > low, tl.where(x < high, x, high), low)  # NaN becomes low
    return x * scale


@kernel()
def normalize_kernel(
    x, surveys, samples, channels, length, sample_stride, channel_stride, time_stride, parts, BLOCK: tl.constexpr
):
    """Writes the series at unit scale, as the select reads them."""
    program = tl.program_id(0).to(tl.int64)
    index, time = program // parts, program % parts * BLOCK + tl.arange(0, BLOCK)
    low, high, _ = surveyed(surveys, index)
    low, high, scale, origin = frame(low, high)
    at = locate(x, index, channels, sample_stride, channel_stride) + tl.minimum(time, length - 1) * time_stride
    tl.store(
        samples + index * length + time, (scaled(at, low, high, scale, True) - origin).to(tl.float32), time < length
    )


@kernel()
def shorten_kernel(
    x, lengths, origins, means, channels, length, sample_stride, channel_stride, time_stride, shortest, parts, count,
    WINDOWS: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    """Writes one part's share of the means of WINDOWS windows. Their bounds are numpy.linspace's, to the last bit."""
    program, groups = tl.program_id(0).to(tl.int64), tl.cdiv(count, WINDOWS)
    index, part = program // (groups * parts), program % parts
    window = program // parts % groups * WINDOWS + tl.arange(0, WINDOWS)
    length, sound = _own_length(lengths, index // channels, length.to(tl.int64), shortest)
    step = length.to(tl.float64) / count.to(tl.float64)
    start = (window.to(tl.float64) * step).to(tl.int64)
    end = tl.where(window + 1 < count, ((window + 1).to(tl.float64) * step).to(tl.int64), length)
    x, origin = locate(x, index, channels, sample_stride, channel_stride), tl.load(origins + index)
    sums = tl.zeros([WINDOWS, STEP], tl.float64)
    for offset in range(part * STEP, length // count + 2, parts * STEP):
        time = start[:, None] + offset + tl.arange(0, STEP)[None, :]
        sample = read(x + tl.minimum(time, length - 1) * time_stride).to(tl.float64)
        sums += tl.where(time < end[:, None], sample - origin, 0.0)
    mean = tl.sum(sums, 1) / tl.maximum(end - start, 1).to(tl.float64)
    tl.store(means + (index * count + window) * parts + part, tl.where(sound, mean, nan()), window < count)
