"""The lines of recurrence plots in plain torch, a row of the plot at a time."""

import torch
from torch import Tensor

from fusiongaf.imaging.backends.interface import (
    LineConfig,
    LineStatistics,
    Series,
    is_wide,
    widest_float,
)
from fusiongaf.imaging.backends.portable.distances import (
    reduced_distances,
    reduced_threshold,
    trajectories,
)
from fusiongaf.imaging.backends.portable.scaling import clean
from fusiongaf.imaging.kernel_config import KernelConfig


def quantify(series: Series, config: KernelConfig, line_config: LineConfig) -> Tensor:
    cleaned = clean(series)
    rows, columns, scale = trajectories(cleaned, config)
    wide_input = is_wide(series.values.dtype)
    threshold = reduced_threshold(rows, columns, scale, config, wide_input).float()
    row_states = rows._replace(samples=rows.samples.float()).components(config)
    column_states = columns._replace(samples=columns.samples.float()).components(config)

    leading = series.values.shape[:2]
    device = series.values.device
    height, width = config.state_counts(series.values.shape[-1])
    is_own_column = torch.arange(width, device=device) < columns.state_counts
    offsets = torch.arange(1 - height, width, device=device)  # of the diagonals: column - row
    is_counted = offsets.abs() >= line_config.theiler

    histograms = torch.zeros(*leading, 2, height + 1, dtype=torch.int64, device=device)
    diagonal_histograms, vertical_histograms = histograms.unbind(-2)
    diagonal_runs = histograms.new_zeros(*leading, len(offsets))
    vertical_runs = histograms.new_zeros(*leading, width)
    for row in range(height):
        state = [component[..., row, None] for component in row_states]
        distances = reduced_distances(state, column_states, config.norm)[..., 0, :]
        ones = (distances <= threshold) & is_own_column & (row < rows.state_counts)
        _extend_runs(vertical_runs, ones, vertical_histograms)
        crossed = slice(height - 1 - row, height - 1 - row + width)
        _extend_runs(diagonal_runs[..., crossed], ones & is_counted[crossed], diagonal_histograms)

    # The runs that reached the plot's edge.
    _count(diagonal_runs, diagonal_histograms)
    _count(vertical_runs, vertical_histograms)
    return summarize(histograms, line_config, is_bad=cleaned.bad[..., 0])


def _extend_runs(runs: Tensor, ones: Tensor, histograms: Tensor) -> None:
    """A one makes its run longer. A zero ends it, and it is counted."""
    _count(runs.masked_fill(ones, 0), histograms)
    runs.add_(1).mul_(ones)


def _count(lengths: Tensor, histograms: Tensor) -> None:
    histograms.scatter_add_(-1, lengths, lengths.clamp(max=1))


def summarize(histograms: Tensor, line_config: LineConfig, is_bad: Tensor) -> Tensor:
    """`LineStatistics` from the number of lines of each length, as (batch, channels, 2, length)."""
    counts = histograms.to(widest_float(histograms.device))
    lengths = torch.arange(counts.shape[-1], device=counts.device)
    is_line = torch.stack(
        [lengths >= line_config.min_diagonal, lengths >= line_config.min_vertical]
    )
    line_counts = counts * is_line
    lines = line_counts.sum(-1)
    shares = line_counts / lines.clamp(min=1)[..., None]
    statistics = LineStatistics(
        points=(counts * lengths).sum(-1),
        line_points=(line_counts * lengths).sum(-1),
        lines=lines,
        entropy=torch.special.entr(shares).sum(-1),
        longest=((counts > 0) * lengths).amax(-1).to(counts.dtype),
    )
    return torch.stack(statistics, -1).masked_fill(is_bad[..., None, None], torch.nan)
