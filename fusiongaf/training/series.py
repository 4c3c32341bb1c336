"""What is done to a batch of series before imaging. Nothing here waits for the device, so a CUDA graph can hold it."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from fusiongaf.imaging.backends.interface import widest_float

# Roughness is 1 minus the correlation of neighbouring samples: 0 for a smooth curve and 1 for white noise.
_TOO_ROUGH_TO_BLEND = 0.05  # blending neighbours loses a third of the roughness in power
_TOO_ROUGH_TO_WARP = 0.3


class Moments(NamedTuple):
    mean: Tensor  # (B, d, 1)
    variance: Tensor
    centred: Tensor  # (B, d, n), and zero past each series' end
    present: Tensor | None  # (B, 1, n)


def moments(x: Tensor, lengths: Tensor | None) -> Moments:
    x = x.to(widest_float(x.device))
    if lengths is None:
        variance, mean = torch.var_mean(x, 2, correction=0, keepdim=True)
        return Moments(mean, variance, x - mean, None)
    counts = lengths[:, None, None]
    present = torch.arange(x.shape[2], device=x.device) < counts
    # Measured from the first sample, a constant series has no variance at all.
    rises = torch.where(present, x - x[..., :1], 0)
    mean = rises.sum(2, keepdim=True) / counts
    centred = (rises - mean) * present
    return Moments(mean + x[..., :1], centred.square().sum(2, keepdim=True) / counts, centred, present)


def standardised(spread: Moments) -> Tensor:
    return spread.centred * spread.variance.where(spread.variance > 0, 1).rsqrt()


def _last(x: Tensor, lengths: Tensor | None) -> Tensor:
    """The position of each series' last sample, (B, 1, 1)."""
    return (
        x.new_full((len(x), 1, 1), x.shape[2] - 1, dtype=torch.int64) if lengths is None else lengths[:, None, None] - 1
    )


def _sample(x: Tensor, positions: Tensor, last: Tensor) -> Tensor:
    """`x` between its samples, linearly. Positions past a series' end give its last sample."""
    positions = positions.expand(*x.shape[:2], -1).minimum(last)
    early = positions.long()
    return torch.lerp(x.gather(2, early), x.gather(2, (early + 1).minimum(last)), positions.frac().to(x.dtype))


def stretch(x: Tensor, lengths: Tensor | None, shortest: int) -> tuple[Tensor, Tensor | None]:
    """Resample any series of fewer than `shortest` samples to that many, and leave the others as they are."""
    if lengths is None and x.shape[2] >= shortest:
        return x, None
    last = _last(x, lengths)
    times = torch.arange(max(x.shape[2], shortest), device=x.device)
    stretched = _sample(x, times * (last / last.clamp(min=shortest - 1)), last)
    return stretched, None if lengths is None else lengths.clamp(min=shortest)


def warp(x: Tensor, lengths: Tensor | None, spread: Moments, strength: float = 1) -> Tensor:
    """Replay each series at a random, smoothly changing speed, with a little cropped from each end.

    The rougher a series, the weaker its warp, down to none: its rhythm is then likely to be the signal.
    """
    count, _, width = x.shape
    steps = spread.centred.diff()
    steps = steps if spread.present is None else steps * spread.present[..., 1:]
    last = _last(x, lengths)
    roughness = (steps.square().sum(2, keepdim=True) / (2 * last * spread.variance)).nan_to_num(0, 0).float()
    strengths = strength * (1 - roughness.mean(1, keepdim=True) / _TOO_ROUGH_TO_WARP).clamp(min=0)

    knots = torch.randn(count, 1, 6, device=x.device, dtype=torch.float32) * (0.2 * strengths)
    clock = interpolate(knots, width, mode="linear", align_corners=True).exp().cumsum(2)
    clock = (clock - clock[..., :1]) / (clock[..., -1:] - clock[..., :1]).clamp(min=1e-6)
    times = torch.arange(width, device=x.device)
    if lengths is not None:
        end = _last(clock, None)
        clock = _sample(clock, times * (end / last.clamp(min=1)), end)
    head, tail = torch.rand(2, count, 1, 1, device=x.device, dtype=torch.float32) * (0.05 * strengths)
    positions = torch.lerp(head, 1 - tail, clock) * last
    return _sample(x, torch.where(roughness > _TOO_ROUGH_TO_BLEND, positions.round(), positions), last)
