"""The two ways to resize a series: bilinear taps, and piecewise aggregate approximation (PAA)."""

from typing import NamedTuple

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


class Windows(NamedTuple):
    """The windows of PAA. An overlapping window shares at most its first sample with the last.

    Attributes:
        of_sample: The first window that holds each sample. Past a series' own length, it is the
            number of windows.
        begins: Each window's first sample.
        widths: Each window's number of samples.
        shares_first: Whether a window's first sample is also in the window before.
    """

    of_sample: Tensor
    begins: Tensor
    widths: Tensor
    shares_first: Tensor


def _spread(totals: Tensor, steps: int) -> Tensor:
    """`numpy.linspace(0, total, steps + 1)` for each total, to the last bit, and rounded down."""
    # That takes float64 and a true division. Torch would multiply by the reciprocal of a constant,
    # so the divisor is a tensor.
    device = totals.device
    exact_totals = (totals if widest_float(device) == torch.float64 else totals.cpu()).double()
    step = exact_totals / torch.full_like(exact_totals, max(steps, 1))
    starts = (torch.arange(steps, device=step.device) * step).long().to(device)
    return torch.cat([starts, totals], -1)


def paa_windows(lengths: Tensor, count: int, length: int, overlapping: bool) -> Windows:
    """`count` windows for each of `lengths`, in a batch of `length` samples."""
    if overlapping:
        width = (lengths + count - 1) // count
        overlaps = _spread(width * count - lengths, count - 1)
        begins = torch.arange(count, device=lengths.device) * width - overlaps
        ends = begins + width
    else:
        edges = _spread(lengths, count)
        begins = edges[..., :-1]
        ends = edges[..., 1:]
    ends_at = ends.new_zeros(ends.shape[0], 1, length + 1)
    ends_at = ends_at.scatter_add(-1, ends, torch.ones_like(ends))
    previous_ends = torch.cat([begins[..., :1], ends[..., :-1]], -1)
    return Windows(
        of_sample=ends_at[..., :-1].cumsum(-1),
        begins=begins,
        widths=ends - begins,
        shares_first=begins < previous_ends,
    )


def paa(series: Series, origin: Tensor, count: int, overlapping: bool) -> Tensor:
    """Means of `series - origin` over `count` windows, or NaN where a length is bad."""
    values = series.values.to(origin.dtype) - origin
    lengths, bad = checked_lengths(series)
    windows = paa_windows(lengths, count, values.shape[-1], overlapping)
    sums = values.new_zeros(*values.shape[:2], count + 1)
    sums = sums.scatter_add(-1, windows.of_sample.expand_as(values), values)[..., :-1]
    if overlapping:
        sums = sums + values.gather(-1, windows.begins.expand_as(sums)) * windows.shares_first
    return (sums / windows.widths).masked_fill(bad, torch.nan)
