"""The two ways to resize a series: bilinear taps, and piecewise aggregate approximation (PAA)."""

import torch
from torch import Tensor

from fusiongaf.imaging.backends.interface import Series, widest_float
from fusiongaf.imaging.backends.portable.scaling import checked_lengths


def bilinear_taps(lengths: Tensor, size: int, like: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The two samples that each image line blends, and the weight of the later one.

    Line i lies at (i + 1/2) · length / size − 1/2. Counting in steps of 1 / (2 · size) keeps that
    exact. `like` gives the batch's shape, the device and the weights' dtype.
    """
    lines = torch.arange(size, device=like.device)
    position = ((2 * lines + 1) * lengths - size).clamp(min=0)
    early = position // (2 * size)
    late = torch.minimum(early + 1, lengths - 1)
    weight = (position % (2 * size)).to(like.dtype) / (2 * size)
    shape = (*like.shape[:2], size)
    return early.expand(shape), late.expand(shape), weight


def paa_windows(lengths: Tensor, count: int, length: int) -> tuple[Tensor, Tensor]:
    """The window that holds each of `length` samples, and the widths of the `count` windows.

    Samples past a series' own length are in window number `count`.
    """
    # The edges are numpy.linspace's, to the last bit. That takes float64 and a true division. Torch
    # would multiply by the reciprocal of a constant, so the divisor is a tensor.
    device = lengths.device
    exact_lengths = lengths if widest_float(device) == torch.float64 else lengths.cpu()
    step = exact_lengths.double() / exact_lengths.clamp(max=count)
    starts = (torch.arange(count, device=step.device) * step).long().to(device)
    edges = torch.cat([starts, lengths], -1)
    ends = edges[..., 1:]
    ends_at = ends.new_zeros(ends.shape[0], 1, length + 1)
    ends_at = ends_at.scatter_add(-1, ends, torch.ones_like(ends))
    return ends_at[..., :-1].cumsum(-1), edges.diff()


def paa(series: Series, origin: Tensor, count: int) -> Tensor:
    """Means of `series - origin` over `count` windows, or NaN where a length is bad."""
    values = series.values.to(origin.dtype) - origin
    lengths, bad = checked_lengths(series)
    window, widths = paa_windows(lengths, count, values.shape[-1])
    sums = values.new_zeros(*values.shape[:2], count + 1)
    sums = sums.scatter_add(-1, window.expand_as(values), values)
    return (sums[..., :-1] / widths).masked_fill(bad, torch.nan)
