"""`rqa`: the measures of recurrence quantification (Marwan, Romano, Thiel and Kurths, 2007)."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from fusiongaf.imaging import backends, inputs, recurrence
from fusiongaf.imaging.backends.interface import LineConfig, LineStatistics, Series, widest_float
from fusiongaf.imaging.functional import SeriesLike
from fusiongaf.imaging.kernel_config import KernelConfig, resolve_config
from fusiongaf.options.checks import check_bool, check_int, must_be
from fusiongaf.options.imaging import MAX_COUNT, Norm, Threshold

MEASURES = (
    "recurrence_rate",
    "determinism",
    "mean_diagonal",
    "diagonal_entropy",
    "longest_diagonal",
    "laminarity",
    "trapping_time",
    "vertical_entropy",
    "longest_vertical",
)

# A batch is measured in parts of about so many samples. That bounds the memory for overlapping
# windows, which would be far larger than their recording if they were all copied at once.
_SAMPLES_AT_ONCE = 1 << 20
_SAMPLES_AT_ONCE_ON_A_GPU = 1 << 23


def rqa(
    x: SeriesLike,
    y: SeriesLike | None = None,
    *,
    multivariate: bool = False,
    dimension: int = 1,
    time_delay: int = 1,
    norm: Norm = "l2",
    threshold: Threshold = "point",
    percentage: float = 10,
    theiler: int | None = None,
    min_diagonal: int = 2,
    min_vertical: int = 2,
    lengths: SeriesLike | None = None,
) -> dict[str, Tensor]:
    """Measure the lines of each series' recurrence plot, without building the plot.

    `(..., n)` gives nine float64 tensors of shape `(...)`, on the series' device:
    `recurrence_rate`, `determinism`, `mean_diagonal`, `diagonal_entropy`, `longest_diagonal`,
    `laminarity`, `trapping_time`, `vertical_entropy` and `longest_vertical`. A ratio with nothing
    to count is NaN, and so is every measure of a series that holds NaN or infinity.

    Args:
        x: A tensor, an array, or a list of series of unequal length. Time is the last axis. Windows
            such as `x.unfold(-1, 256, 16)` are read in place.
        y: For a cross plot, the series behind the columns. The leading axes broadcast.
        multivariate: Take `(..., d, n)`, with all d channels in each state.
        dimension, time_delay, norm: As in `recurrence_plot`.
        threshold: A distance in the data's units, "point" or "distance", as in `recurrence_plot`.
        percentage: For "point", the recurrence rate to aim at. For "distance", the percentage of
            the largest distance.
        theiler: Diagonals with `|i - j|` under this are left out of the diagonal measures. By
            default it is 1, which leaves out the main diagonal, and in a cross plot 0.
        min_diagonal: The fewest points in a diagonal line.
        min_vertical: The fewest points in a vertical line.
        lengths: `(B,)`. Each series is measured as if it ended there.
    """
    if threshold is None:
        raise ValueError(must_be("threshold", "a distance, 'point' or 'distance'", threshold))
    # The plot is never resized, so the size is only a placeholder.
    config = resolve_config(
        size=1,
        fields="rp",
        dimension=dimension,
        time_delay=time_delay,
        norm=norm,
        threshold=threshold,
        percentage=percentage,
    )
    if theiler is None:
        theiler = 1 if y is None else 0
    line_config = LineConfig(
        theiler=check_int("theiler", theiler, minimum=0, maximum=MAX_COUNT),
        min_diagonal=check_int("min_diagonal", min_diagonal, maximum=MAX_COUNT),
        min_vertical=check_int("min_vertical", min_vertical, maximum=MAX_COUNT),
    )
    multivariate = check_bool("multivariate", multivariate)

    if y is None:
        x, lengths = inputs.as_series(x, lengths)
        plotted = [x.detach()]
    else:
        plotted = [series.detach() for series in recurrence.as_pair(x, y, lengths)]
    if multivariate:
        recurrence.check_has_channels(plotted[0])
    leading = plotted[0].shape[: -2 if multivariate else -1]
    if not leading:
        plotted = [series[None] for series in plotted]
    for series in plotted:
        config.check_length(series.shape[-1])
    if lengths is not None:
        lengths = inputs.as_lengths(lengths, plotted[0], config)

    batch_shape = leading or (1,)
    device = plotted[0].device
    measures = torch.empty(len(MEASURES), *batch_shape, dtype=widest_float(device), device=device)
    samples_each = sum(math.prod(series.shape[len(batch_shape) :]) for series in plotted)
    if multivariate:
        samples_each *= config.dimension
    samples_at_once = _SAMPLES_AT_ONCE if device.type == "cpu" else _SAMPLES_AT_ONCE_ON_A_GPU
    for part in _parts(batch_shape, max(samples_at_once // samples_each, 1)):
        part_lengths = None if lengths is None else lengths[part[0]]
        batch, batch_config = _as_batch([series[part] for series in plotted], part_lengths, config)
        if multivariate:
            batch, batch_config = recurrence.join_channels(batch, batch_config, norm)
        destination = measures[:, *part]
        destination.copy_(_measure(batch, batch_config, line_config).view_as(destination))
    return dict(zip(MEASURES, measures.view(len(MEASURES), *leading), strict=True))


def _parts(shape: Sequence[int], limit: int) -> Iterator[tuple[slice, ...]]:
    """Indices that cut a batch of this shape into parts of at most `limit` items."""
    if math.prod(shape) == 0:
        return
    items_in_row = math.prod(shape[1:])
    rows_at_once = max(limit // items_in_row, 1)
    for start in range(0, shape[0], rows_at_once):
        rows = slice(start, start + rows_at_once)
        if items_in_row <= limit:
            yield (rows,)
        else:
            yield from ((rows, *rest) for rest in _parts(shape[1:], limit))


def _as_batch(
    plotted: list[Tensor], lengths: Tensor | None, config: KernelConfig
) -> tuple[Series, KernelConfig]:
    """One batch of series, or the two of a cross plot, as the back ends take them."""
    if len(plotted) == 1:
        return inputs.as_batch(plotted[0], lengths, None, config)
    x, y = plotted
    return recurrence.join_pair(x, y, None, config)


def _measure(series: Series, config: KernelConfig, line_config: LineConfig) -> Tensor:
    """MEASURES, as (9, batch, channels)."""
    statistics = LineStatistics(*backends.quantify(series, config, line_config).permute(3, 2, 0, 1))
    # Each of these holds the diagonal lines' value, and then the vertical lines'.
    share_on_lines = statistics.line_points / statistics.points
    mean_length = statistics.line_points / statistics.lines
    by_direction = torch.stack(
        [share_on_lines, mean_length, statistics.entropy, statistics.longest], dim=1
    )

    length: Any = series.values.shape[-1]
    if series.lengths is not None:
        length = series.lengths[:, None].to(by_direction.device, non_blocking=True)
    rows, columns = config.state_counts(length)
    rate = statistics.points[1:] / (rows * columns)
    return torch.cat([rate, *by_direction])
