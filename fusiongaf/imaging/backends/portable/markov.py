"""The Markov transition field in plain torch.

With H the share of each window's samples in each bin, and M the transition matrix, the block means
are H M Hᵀ. So no n x n matrix is built.
"""

from statistics import NormalDist

import torch
from torch import Tensor

from fusiongaf.imaging.backends.interface import Series, widest_float
from fusiongaf.imaging.backends.portable.primitives import count_below, exact
from fusiongaf.imaging.backends.portable.resizing import paa_windows
from fusiongaf.imaging.backends.portable.scaling import CleanSeries, clean, prepare
from fusiongaf.imaging.eager import is_onnx_export
from fusiongaf.imaging.kernel_config import KernelConfig


def markov_fields(series: Series, config: KernelConfig) -> Tensor:
    """(batch, channels, size, size), with no gradient."""
    cleaned = clean(prepare(series._replace(values=series.values.detach())))
    values = cleaned.values
    size = config.size
    n_bins = config.n_bins
    present = torch.arange(values.shape[-1], device=values.device) < cleaned.lengths
    edges = _bin_edges(cleaned, present, config)
    bins = count_below(edges, values)

    weights = present.to(values.dtype)
    steps = _histogram_2d(bins[..., :-1], bins[..., 1:], weights[..., 1:], (n_bins, n_bins))
    transitions = steps / steps.sum(-1, keepdim=True).clamp(min=1)
    windows = paa_windows(cleaned.lengths, size, values.shape[-1], config.overlapping)
    counts = _histogram_2d(windows.of_sample.clamp(max=size - 1), bins, weights, (size, n_bins))
    if config.overlapping:
        first_bins = bins.gather(-1, windows.begins.expand(*bins.shape[:2], -1))
        numbers = torch.arange(size, device=values.device)
        is_shared = windows.shares_first.to(values.dtype)
        counts = counts + _histogram_2d(numbers, first_bins, is_shared, (size, n_bins))
    shares = counts / windows.widths[..., None]

    # The products stay in the widest float, where neither autocast nor TF32 can round them.
    next_bins = (shares @ transitions).masked_fill(cleaned.bad[..., None], torch.nan)
    # ONNX Runtime 1.20 would merge `shares.mT` into a product that it has only in float32.
    return (next_bins @ (counts.mT / windows.widths[..., None, :])).to(config.dtype)


def normal_edges(n_bins: int, device: torch.device) -> Tensor:
    """The quantiles of the standard normal distribution."""
    if is_onnx_export():  # It has no inverse of the error function.
        edges = [NormalDist().inv_cdf(step * (1 / n_bins)) for step in range(1, n_bins)]
        return torch.tensor(edges, dtype=widest_float(device), device=device)
    steps = torch.arange(1, n_bins, dtype=widest_float(device), device=device)
    return torch.special.ndtri(steps * (1 / n_bins))


def _bin_edges(series: CleanSeries, present: Tensor, config: KernelConfig) -> Tensor:
    values = series.values
    n_bins = config.n_bins
    if config.strategy == "quantile":
        return _quantile_edges(series, present, n_bins)
    if config.strategy == "normal":
        return normal_edges(n_bins, values.device).expand(*values.shape[:2], -1)
    steps = torch.arange(1, n_bins, dtype=values.dtype, device=values.device)
    # Dividing by a tensor is a true division, where torch would multiply by a number's reciprocal.
    bin_width = (series.high - series.low) / torch.full_like(series.low, n_bins)
    return series.low + steps * bin_width


def _quantile_edges(series: CleanSeries, present: Tensor, n_bins: int) -> Tensor:
    """numpy.percentile, step for step, so that a sample at an edge falls on the same side."""
    ordered = series.values.masked_fill(~present, torch.inf).sort(-1).values
    steps = torch.arange(1, n_bins, dtype=ordered.dtype, device=ordered.device)
    quantiles = steps * exact(100 / n_bins, steps) / torch.full_like(steps, 100)
    position = (series.lengths - 1) * quantiles
    index = position.long().expand(*ordered.shape[:2], -1)
    below = ordered.gather(-1, index)
    above = ordered.gather(-1, torch.minimum(index + 1, series.lengths - 1))
    weight = position - index
    gap = above - below
    edges = torch.where(weight < 0.5, below + gap * weight, above - gap * (1 - weight))

    # pyts merges edges within 1e-8. That is lowered for a series so small that it would merge all.
    tolerance = ((series.high - series.low) * 1e-4).clamp(max=1e-8)
    spacing = edges.diff(append=torch.full_like(edges[..., :1], torch.inf))
    return edges.masked_fill(spacing <= tolerance, torch.inf).sort(-1).values


def _histogram_2d(rows: Tensor, columns: Tensor, weights: Tensor, shape: tuple[int, int]) -> Tensor:
    """For each series, the total weight at each (row, column)."""
    cells = rows * shape[1] + columns
    histogram = weights.new_zeros(*cells.shape[:2], shape[0] * shape[1])
    return histogram.scatter_add(-1, cells, weights.expand_as(cells)).unflatten(-1, shape)
