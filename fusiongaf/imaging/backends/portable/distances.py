"""Distances between states in plain torch, and the thresholds that depend on them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from fusiongaf.imaging.backends.interface import TIE_SHARE, WIDE_SCALE, WIDE_TIE_SHARE, widest_float
from fusiongaf.imaging.backends.portable.primitives import exact
from fusiongaf.imaging.backends.portable.scaling import CleanSeries, scale_and_origin
from fusiongaf.imaging.eager import is_onnx_export
from fusiongaf.imaging.kernel_config import KernelConfig

_CHUNK_ELEMENTS = 1 << 18  # A temporary of this size stays in the cache.


class Trajectory(NamedTuple):
    """The samples behind a plot's rows or its columns, at unit scale."""

    samples: Tensor
    state_counts: Tensor

    def components(self, config: KernelConfig) -> list[Tensor]:
        """The delay embedding: a view of the samples for each component of the states."""
        count = self.samples.shape[-1] - config.embedding_span
        starts = [k * config.time_delay for k in range(config.dimension)]
        return [self.samples.narrow(-1, start, count) for start in starts]


def trajectories(
    series: CleanSeries, config: KernelConfig
) -> tuple[Trajectory, Trajectory, Tensor]:
    """The samples behind the rows and the columns, and the factor that gave them unit scale."""
    scale, origin = scale_and_origin(series)
    samples = series.values * scale - origin
    split = config.split
    columns = Trajectory(samples[..., split:], series.lengths - split - config.embedding_span)
    if not split:
        return columns, columns, scale
    row_counts = torch.full_like(series.lengths, split - config.embedding_span)
    return Trajectory(samples[..., :split], row_counts), columns, scale


def chunks(count: int, elements_each: int) -> list[slice]:
    """Slices of `count` items, each with few enough elements for a temporary."""
    if is_onnx_export():  # The sizes may be free, and a graph has no loop.
        return [slice(None)]
    step = max(_CHUNK_ELEMENTS // elements_each, 1)
    return [slice(start, start + step) for start in range(0, count, step)]


def safe_sqrt(x: Tensor) -> Tensor:
    """A square root whose slope at 0 is 0."""
    if not torch.is_grad_enabled() or is_onnx_export():
        return x.sqrt()
    zero = x == 0
    return x.masked_fill(zero, 1).sqrt().masked_fill(zero, 0)


def reduced_distances(rows: list[Tensor], columns: list[Tensor], norm: str) -> Tensor:
    """Each row state's distance to each column state, squared under "l2".

    The states come as a tensor for each component.
    """

    def term(component: int) -> Tensor:
        difference = rows[component][..., :, None] - columns[component][..., None, :]
        return difference * difference if norm == "l2" else difference.abs()

    combine = torch.maximum if norm == "linf" else torch.add
    total = term(0)
    for component in range(1, len(rows)):
        total = combine(total, term(component))
    return total


def reduced_threshold(
    rows: Trajectory, columns: Trajectory, scale: Tensor, config: KernelConfig, wide_input: bool
) -> Tensor:
    """The threshold at unit scale, raised so that ties recur, and squared under "l2"."""
    if config.rule == "fixed":
        threshold = scale * exact(config.level, scale)
    else:
        threshold = data_threshold(rows, columns, config)
    # ONNX's optimiser would take a factor of 1 + TIE_SHARE for 1, and remove it.
    threshold = threshold + threshold * TIE_SHARE
    if wide_input:
        threshold = threshold + (scale <= WIDE_SCALE) * WIDE_TIE_SHARE
    return threshold * threshold if config.norm == "l2" else threshold


def data_threshold(rows: Trajectory, columns: Trajectory, config: KernelConfig) -> Tensor:
    """The distance that "point" or "distance" picks. Only ONNX holds a whole matrix for it."""
    if config.rule == "distance":
        reduced = _largest(rows, columns, config)
    elif is_onnx_export():
        reduced = _percentile_by_sorting(rows, columns, config)
    else:
        reduced = _percentile_by_radix(rows, columns, config)
    distance = reduced.to(rows.samples.dtype)
    if config.norm == "l2":
        distance = distance.sqrt()
    if config.rule == "distance":
        return distance * exact(config.level, distance) / 100
    return distance


def _all_distances(rows: Trajectory, columns: Trajectory, config: KernelConfig) -> Iterator[Tensor]:
    """All reduced distances in float32, a few rows at a time. A pair in the padding gives -1."""
    row_states = rows._replace(samples=rows.samples.float()).components(config)
    column_states = columns._replace(samples=columns.samples.float()).components(config)
    device = rows.samples.device
    row_padding = torch.arange(row_states[0].shape[-1], device=device) >= rows.state_counts
    column_padding = torch.arange(column_states[0].shape[-1], device=device) >= columns.state_counts
    for chunk in chunks(row_states[0].shape[-1], column_states[0].numel()):
        chunk_states = [component[..., chunk] for component in row_states]
        distances = reduced_distances(chunk_states, column_states, config.norm)
        padding = row_padding[..., chunk, None] | column_padding[..., None, :]
        yield distances.masked_fill(padding, -1).flatten(2)


def _largest(rows: Trajectory, columns: Trajectory, config: KernelConfig) -> Tensor:
    largest = rows.samples.new_zeros(*rows.samples.shape[:2], 1, dtype=torch.float32)
    for distances in _all_distances(rows, columns, config):
        largest = torch.maximum(largest, distances.amax(-1, keepdim=True))
    return largest


def _rank(rows: Trajectory, columns: Trajectory, config: KernelConfig) -> Tensor:
    """The rank that "point" picks: ⌊percentage · (pairs − 1) / 100⌋."""
    device = rows.samples.device
    last_rank = rows.state_counts * columns.state_counts - 1
    if widest_float(device) != torch.float64:
        last_rank = last_rank.cpu()
    last_rank = last_rank.double()
    return (last_rank * exact(config.level, last_rank)).floor().long().to(device) // 100


def _percentile_by_sorting(rows: Trajectory, columns: Trajectory, config: KernelConfig) -> Tensor:
    """Sort as many of the smallest distances as any rank needs. ONNX cannot read a float's bits."""
    (distances,) = _all_distances(rows, columns, config)
    count = math.ceil(config.level) * (distances.shape[-1] - 1) // 100 + 1
    smallest = distances.masked_fill(distances < 0, torch.inf).topk(count, largest=False).values
    return smallest.gather(-1, _rank(rows, columns, config).expand(*smallest.shape[:2], 1))


def _percentile_by_radix(rows: Trajectory, columns: Trajectory, config: KernelConfig) -> Tensor:
    """A radix select, a byte at a time. The bits of floats from 0 up sort as the floats do."""
    rank = _rank(rows, columns, config)
    prefix = rows.samples.new_zeros(*rows.samples.shape[:2], 1, dtype=torch.int32)
    for shift in (24, 16, 8, 0):
        histogram = prefix.new_zeros(*prefix.shape[:2], 256, dtype=torch.int64)
        for distances in _all_distances(rows, columns, config):
            leading_bytes = distances.view(torch.int32) >> shift
            has_prefix = (leading_bytes >> 8) == prefix
            histogram.scatter_add_(-1, (leading_bytes & 255).long(), has_prefix.long())
        below = histogram.cumsum(-1) <= rank
        rank = rank - (histogram * below).sum(-1, keepdim=True)
        prefix = (prefix << 8) | below.sum(-1, keepdim=True, dtype=torch.int32)
    return prefix.view(torch.float32)
