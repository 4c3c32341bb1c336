"""What is done to a batch of series before imaging.

Nothing here waits for the device, so a CUDA graph can hold all of it.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import interpolate, pad

from fusiongaf.imaging.backends.interface import widest_float
from fusiongaf.imaging.backends.portable.primitives import lerp

# A plain average would hide how rough a series is, which often tells its class.
_AVERAGE_WEIGHT = 0.5
_WARP_KNOTS = 6
_LOG_SPEED_DEVIATION = 0.2
_MAX_TRIM = 0.05  # of the series, at each end
# Roughness is 1 minus the correlation of neighbouring samples: 0 if smooth, 1 for white noise.
_MAX_ROUGHNESS_TO_INTERPOLATE = 0.05  # interpolation loses a third of the roughness in power
_MAX_ROUGHNESS_TO_WARP = 0.3


class Moments(NamedTuple):
    mean: Tensor  # (B, d, 1)
    variance: Tensor  # (B, d, 1)
    centered: Tensor  # (B, d, n), and zero past each series' end
    mask: Tensor | None  # (B, 1, n), and False past each series' end

    @property
    def standardized(self) -> Tensor:
        """The z-normalised series. A constant one gives zeros."""
        return self.centered * self.variance.where(self.variance > 0, 1).rsqrt()


def moments(x: Tensor, lengths: Tensor | None) -> Moments:
    x = x.to(widest_float(x.device))
    if lengths is None:
        variance, mean = torch.var_mean(x, 2, correction=0, keepdim=True)
        return Moments(mean=mean, variance=variance, centered=x - mean, mask=None)
    counts = lengths[:, None, None]
    mask = torch.arange(x.shape[2], device=x.device) < counts
    # Measured from its first sample, a constant series has exactly no variance.
    first = x[..., :1]
    offsets = torch.where(mask, x - first, 0)
    mean_offset = offsets.sum(2, keepdim=True) / counts
    centered = (offsets - mean_offset) * mask
    variance = centered.square().sum(2, keepdim=True) / counts
    return Moments(mean=mean_offset + first, variance=variance, centered=centered, mask=mask)


def series_lengths(x: Tensor, lengths: Tensor | None) -> Tensor:
    """The length of each series, (B,); or (1,) where all fill the batch's width."""
    if lengths is None:
        return x.new_full((1,), x.shape[2], dtype=torch.int64)
    return lengths


def _last_index(x: Tensor, lengths: Tensor | None) -> Tensor:
    return series_lengths(x, lengths)[:, None, None] - 1


def _sample_at(x: Tensor, positions: Tensor, last: Tensor) -> Tensor:
    """`x` at fractional positions, linearly. Positions past `last` give the sample at `last`."""
    positions = positions.minimum(last)
    before = positions.long()
    after = (before + 1).minimum(last)
    early = x.gather(2, before.expand(*x.shape[:2], -1))
    late = x.gather(2, after.expand(*x.shape[:2], -1))
    return lerp(early, late, positions.frac().to(x.dtype))


def stretch(x: Tensor, lengths: Tensor | None, min_length: int) -> tuple[Tensor, Tensor | None]:
    """Resample each series of under `min_length` samples to that many, and keep the others."""
    if lengths is None and x.shape[2] >= min_length:
        return x, None
    last = _last_index(x, lengths)
    times = torch.arange(max(x.shape[2], min_length), device=x.device)
    stretched = _sample_at(x, times * (last / last.clamp(min=min_length - 1)), last)
    if lengths is None:
        return stretched, None
    return stretched, lengths.clamp(min=min_length)


def antialias(x: Tensor, lengths: Tensor | None, size: int) -> Tensor:
    """Blend in a moving average, so that every sample counts in an image of `size` pixels.

    Bilinear resizing reads two neighbouring samples for each line of the image. With s samples to
    a line, a window of s − 1 brings in the others. Series with s ≤ 2 stay as they are.
    """
    if x.shape[2] <= 2 * size:
        return x
    dtype = widest_float(x.device)
    counts = series_lengths(x, lengths)[:, None, None]
    half_window = (counts.to(dtype) / size - 1).clamp(min=1) / 2
    # Sample i fills the interval from i to i + 1. The window is cut off at the series' ends.
    centers = torch.arange(x.shape[2], device=x.device, dtype=dtype).minimum(counts - 1) + 0.5
    starts = (centers - half_window).clamp(min=0)
    ends = (centers + half_window).minimum(counts)
    # Summed as offsets from its first sample, a constant series stays exactly constant.
    first = x[..., :1].to(dtype)
    offsets = torch.where(torch.arange(x.shape[2], device=x.device) < counts, x - first, 0)
    integral = pad(offsets.cumsum(2), (1, 0))
    sums = _sample_at(integral, ends, counts) - _sample_at(integral, starts, counts)
    averages = (first + sums / (ends - starts)).to(x.dtype)
    return torch.where(counts > 2 * size, torch.lerp(x, averages, _AVERAGE_WEIGHT), x)


def warp(
    x: Tensor,
    lengths: Tensor | None,
    stats: Moments,
    strength: float = 1,
    generator: torch.Generator | None = None,
) -> Tensor:
    """Replay each series at a random, smoothly changing speed, with a little cut from each end.

    A rougher series gets a weaker warp, down to none, as its rhythm is likely to be the signal.
    """
    count, _, width = x.shape
    last = _last_index(x, lengths)
    roughness = _roughness(stats, last)
    smoothness = 1 - roughness.mean(1, keepdim=True) / _MAX_ROUGHNESS_TO_WARP
    strengths = strength * smoothness.clamp(min=0)

    knots = x.new_empty(count, 1, _WARP_KNOTS, dtype=torch.float32).normal_(generator=generator)
    knots = knots * (_LOG_SPEED_DEVIATION * strengths)
    speeds = interpolate(knots, width, mode="linear", align_corners=True).exp()
    elapsed = speeds.cumsum(2)
    elapsed = elapsed - elapsed[..., :1]
    progress = elapsed / elapsed[..., -1:].clamp(min=1e-6)  # from 0 to 1 over the batch's width
    if lengths is not None:
        end = _last_index(progress, None)
        times = torch.arange(width, device=x.device)
        progress = _sample_at(progress, times * (end / last.clamp(min=1)), end)

    trims = x.new_empty(2, count, 1, 1, dtype=torch.float32).uniform_(generator=generator)
    start_trim, end_trim = trims * (_MAX_TRIM * strengths)
    positions = torch.lerp(start_trim, 1 - end_trim, progress) * last
    is_rough = roughness > _MAX_ROUGHNESS_TO_INTERPOLATE
    return _sample_at(x, torch.where(is_rough, positions.round(), positions), last)


def _roughness(stats: Moments, last: Tensor) -> Tensor:
    """(B, d, 1). A constant channel has none."""
    differences = stats.centered.diff()
    if stats.mask is not None:
        differences = differences * stats.mask[..., 1:]
    roughness = differences.square().sum(2, keepdim=True) / (2 * last * stats.variance)
    return roughness.nan_to_num(nan=0, posinf=0).float()
