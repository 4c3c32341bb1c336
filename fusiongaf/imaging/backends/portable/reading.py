"""Reading series in plain torch: their lengths, ranges and window means, and the samples that each line blends."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..interface import Series, widest_float


def prepare(series: Series) -> Series:
    values, lengths, bounds, shortest = series
    if lengths is not None:
        lengths = lengths.to(values.device, non_blocking=True)
    if bounds is not None:
        bounds = bounds.to(widest_float(values.device)).to(values.device, non_blocking=True)
    return Series(values, lengths, bounds, shortest)


def own_lengths(series: Series) -> tuple[Tensor, Tensor]:
    """Each series' length, shaped to broadcast, and whether it is bad. A bad one is replaced by the full length."""
    full = series.values.shape[-1]
    if series.lengths is None:
        lengths = torch.full((1, 1, 1), full, device=series.values.device)
        return lengths, torch.zeros_like(lengths, dtype=torch.bool)
    lengths = series.lengths[:, None, None]
    bad = (lengths < series.min_length) | (lengths > full)
    return lengths.masked_fill(bad, full), bad


def windows(lengths: Tensor, count: int, length: int) -> tuple[Tensor, Tensor]:
    """Which of `count` windows holds each of `length` samples, and the windows' widths. Padding is in one more."""
    # The bounds are numpy.linspace's, to the last bit. That takes float64, and a true division: torch would
    # multiply by the reciprocal of a constant, so `count` is passed as the tensor min(lengths, count).
    device = lengths.device
    exact = lengths if widest_float(device) == torch.float64 else lengths.cpu()
    step = exact.double() / exact.clamp(max=count)
    edges = torch.cat([(torch.arange(count, device=step.device) * step).long().to(device), lengths], -1)
    times = torch.arange(length, device=device).expand(edges.shape[0], 1, -1).contiguous()
    return torch.searchsorted(edges, times, right=True) - 1, edges.diff()


def paa(series: Series, origin: Tensor, count: int) -> Tensor:
    values = series.values.to(origin.dtype) - origin
    lengths, bad = own_lengths(series)
    window, widths = windows(lengths, count, values.shape[-1])
    sums = values.new_zeros(*values.shape[:2], count + 1).scatter_add(-1, window.expand_as(values), values)
    return (sums[..., :-1] / widths).masked_fill(bad, torch.nan)


class Clean(NamedTuple):
    """A batch in the widest float, clamped to its range."""

    values: Tensor  # the first sample again past a series' length, and zero throughout a bad series
    lengths: Tensor
    low: Tensor
    high: Tensor
    bad: Tensor


def clean(series: Series) -> Clean:
    values = series.values.to(widest_float(series.values.device))
    lengths, bad = own_lengths(series)
    if series.lengths is not None:
        values = torch.where(torch.arange(values.shape[-1], device=values.device) < lengths, values, values[..., :1])
    bad = bad | ~values.isfinite().all(-1, keepdim=True)
    if series.bounds is None:
        values = values.masked_fill(bad, 0)
        return Clean(values, lengths, values.amin(-1, keepdim=True), values.amax(-1, keepdim=True), bad)
    low, high = series.bounds[..., :1], series.bounds[..., 1:]
    bad = bad | ~(low.isfinite() & high.isfinite() & (low < high))
    low, high = torch.where(bad, 0, low), torch.where(bad, 0, high)
    return Clean(values.masked_fill(bad, 0).clamp(low, high), lengths, low, high, bad)


def unit_frame(series: Clean) -> tuple[Tensor, Tensor]:
    """A power of two that brings each range into [0.5, 1), and a round origin close to the range once it is scaled.

    Neither rounds a sample, so ties stay ties; and squares neither overflow nor lose an offset series' detail.
    """
    low, high = series.low.detach(), series.high.detach()
    half = high / 2 - low / 2
    scale = torch.exp2(-2 - half.clamp(min=torch.finfo(half.dtype).tiny * 16).log2().floor()).masked_fill(half == 0, 1)
    nearest = torch.zeros_like(low).clamp(low, high) * scale
    return scale, torch.where(half == 0, nearest, (nearest * 256).trunc() / 256)


def taps(lengths: Tensor, size: int, like: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The two samples that each line blends, and the later one's weight. Whole numbers keep them exact."""
    position = ((2 * torch.arange(size, device=like.device) + 1) * lengths - size).clamp(min=0)
    early = position // (2 * size)
    late = torch.minimum(early + 1, lengths - 1)
    shape = (*like.shape[:2], size)
    return early.expand(shape), late.expand(shape), (position % (2 * size)).to(like.dtype) / (2 * size)
