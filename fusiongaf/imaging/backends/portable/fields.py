"""Angular fields and recurrence plots in plain torch, from a few numbers for each image line."""

from typing import NamedTuple

import torch
from torch import Tensor

from fusiongaf.imaging.backends.portable.distances import (
    Trajectory,
    reduced_distances,
    reduced_threshold,
    safe_sqrt,
    trajectories,
)
from fusiongaf.imaging.backends.portable.primitives import exact, lerp
from fusiongaf.imaging.backends.portable.resizing import bilinear_taps
from fusiongaf.imaging.backends.portable.scaling import CleanSeries
from fusiongaf.imaging.kernel_config import KernelConfig


def _compute_dtype(config: KernelConfig) -> torch.dtype:
    return torch.float64 if config.dtype == torch.float64 else torch.float32


class AngularFields:
    """The cosine and sine of each image line. Both fields are sums of their outer products."""

    def __init__(self, series: CleanSeries, config: KernelConfig) -> None:
        span = series.high - series.low
        constant = span == 0
        span = span.masked_fill(constant, 1)
        width = exact(config.ceiling - config.floor, span)
        early, late, weight = bilinear_taps(series.lengths, config.size, like=series.values)
        x = series.values.gather(-1, torch.cat([early, late], -1))

        # 1 - cos² cancels near the extremes. (1 + cos)(1 - cos) does not, when each factor is
        # measured from its own end.
        above_low = ((x - series.low) / span).masked_fill(constant, 0)
        below_high = ((series.high - x) / span).masked_fill(constant, 1)
        one_plus_cos = exact(1 + config.floor, span) + width * above_low
        one_minus_cos = exact(1 - config.ceiling, span) + width * below_high
        cos = (one_plus_cos - one_minus_cos) / 2
        taps = torch.stack([cos, safe_sqrt(one_plus_cos * one_minus_cos)])
        lines = lerp(taps[..., : config.size], taps[..., config.size :], weight)
        self.cos, self.sin = lines.to(_compute_dtype(config))
        self.bad = series.bad[..., None]

    def pixels(self, name: str, rows: slice) -> Tensor:
        row_cos = self.cos[..., rows, None]
        row_sin = self.sin[..., rows, None]
        column_cos = self.cos[..., None, :]
        column_sin = self.sin[..., None, :]
        if name == "gasf":
            return torch.addcmul(row_cos * column_cos, -row_sin, column_sin)
        return torch.addcmul(row_sin * column_cos, -row_cos, column_sin)


class _LineStates(NamedTuple):
    """The two states that each image line blends, by component, and the later one's weight."""

    early: list[Tensor]
    late: list[Tensor]
    weight: Tensor


def _line_states(trajectory: Trajectory, size: int, config: KernelConfig) -> _LineStates:
    lines = size // 2 if config.corners else size
    early, late, weight = bilinear_taps(trajectory.state_counts, lines, like=trajectory.samples)
    if config.corners:  # Each tap gets a line of its own.
        early = late = torch.stack([early, late], -1).flatten(-2)
        weight = torch.zeros_like(early)
    dtype = _compute_dtype(config)
    components = trajectory.components(config)
    return _LineStates(
        early=[component.gather(-1, early).to(dtype) for component in components],
        late=[component.gather(-1, late).to(dtype) for component in components],
        weight=weight.to(dtype),
    )


class RecurrencePlots:
    """The states behind the rows and the columns, and what turns their distances into pixels."""

    def __init__(self, series: CleanSeries, config: KernelConfig, wide_input: bool) -> None:
        self.config = config
        self.bad = series.bad[..., None]
        rows, columns, scale = trajectories(series, config)
        self.columns = _line_states(columns, config.columns, config)
        self.rows = _line_states(rows, config.size, config) if config.split else self.columns

        dtype = _compute_dtype(config)
        if config.thresholded:
            threshold = reduced_threshold(rows, columns, scale, config, wide_input)
            self.threshold = threshold.to(dtype)[..., None]
        elif config.rule == "raw":
            self.divisor = scale.to(dtype)[..., None]
        else:
            span = series.high * scale - series.low * scale
            span = span.masked_fill(series.low == series.high, 1)
            self.divisor = (span * config.max_distance).to(dtype)[..., None]

    def pixels(self, name: str, rows: slice) -> Tensor:
        upper = self._blend_columns([component[..., rows] for component in self.rows.early])
        lower = self._blend_columns([component[..., rows] for component in self.rows.late])
        plots = lerp(upper, lower, self.rows.weight[..., rows, None])
        return plots if self.config.thresholded else plots / self.divisor

    def _blend_columns(self, row_states: list[Tensor]) -> Tensor:
        left = self._compare(row_states, self.columns.early)
        right = self._compare(row_states, self.columns.late)
        return lerp(left, right, self.columns.weight[..., None, :])

    def _compare(self, row_states: list[Tensor], column_states: list[Tensor]) -> Tensor:
        distances = reduced_distances(row_states, column_states, self.config.norm)
        if self.config.thresholded:
            return (distances <= self.threshold).to(distances.dtype)
        return safe_sqrt(distances) if self.config.norm == "l2" else distances
