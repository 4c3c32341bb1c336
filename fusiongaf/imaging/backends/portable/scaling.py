"""Each series' length and range, which series are bad, and how to bring one to unit scale."""

from typing import NamedTuple

import torch
from torch import Tensor

from fusiongaf.imaging.backends.interface import Series, widest_float


class CleanSeries(NamedTuple):
    """A batch in the widest float, clamped to its range.

    Past its length a series repeats its first sample, and a bad series is all zeros. The other
    attributes broadcast against `values`.
    """

    values: Tensor
    lengths: Tensor
    low: Tensor
    high: Tensor
    bad: Tensor


def prepare(series: Series) -> Series:
    """The same series, with their lengths and bounds on their own device."""
    values, lengths, bounds, min_length = series
    if lengths is not None:
        lengths = lengths.to(values.device, non_blocking=True)
    if bounds is not None:
        bounds = bounds.to(widest_float(values.device)).to(values.device, non_blocking=True)
    return Series(values, lengths, bounds, min_length)


def checked_lengths(series: Series) -> tuple[Tensor, Tensor]:
    """Each length, shaped to broadcast, and whether it is bad. A bad one becomes the longest."""
    full_length = series.values.shape[-1]
    if series.lengths is None:
        lengths = series.values.new_full((1, 1, 1), full_length, dtype=torch.int64)
        return lengths, torch.zeros_like(lengths, dtype=torch.bool)
    lengths = series.lengths[:, None, None]
    bad = (lengths < series.min_length) | (lengths > full_length)
    return lengths.masked_fill(bad, full_length), bad


def clean(series: Series) -> CleanSeries:
    values = series.values.to(widest_float(series.values.device))
    lengths, bad = checked_lengths(series)
    if series.lengths is not None:
        times = torch.arange(values.shape[-1], device=values.device)
        values = torch.where(times < lengths, values, values[..., :1])
    bad = bad | ~values.isfinite().all(-1, keepdim=True)
    if series.bounds is None:
        values = values.masked_fill(bad, 0)
        low = values.amin(-1, keepdim=True)
        high = values.amax(-1, keepdim=True)
    else:
        low = series.bounds[..., :1]
        high = series.bounds[..., 1:]
        bad = bad | ~(low.isfinite() & high.isfinite() & (low < high))
        low = torch.where(bad, 0, low)
        high = torch.where(bad, 0, high)
        values = values.masked_fill(bad, 0).clamp(low, high)
    return CleanSeries(values=values, lengths=lengths, low=low, high=high, bad=bad)


def scale_and_origin(series: CleanSeries) -> tuple[Tensor, Tensor]:
    """A power of two that brings each range into [0.5, 1), and a round number near the result.

    `values * scale - origin` rounds no sample, so ties stay ties. Its squares do not overflow, and
    a series with a large offset keeps its detail.
    """
    low = series.low.detach()
    high = series.high.detach()
    half_range = high / 2 - low / 2  # The whole range could overflow.
    constant = half_range == 0
    exponent = half_range.clamp(min=torch.finfo(half_range.dtype).tiny * 16).log2().floor()
    scale = torch.exp2(-2 - exponent).masked_fill(constant, 1)
    nearest_to_zero = torch.zeros_like(low).clamp(low, high) * scale
    return scale, torch.where(constant, nearest_to_zero, (nearest_to_zero * 256).trunc() / 256)
