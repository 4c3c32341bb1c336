"""Distances between states in plain torch, and the thresholds that depend on them."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from fusiongaf.imaging.backends.interface import widest_float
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


def chunks(count: int, elements_each: int) -> list[slice]:
    """Slices of `count` items, each with few enough elements for a temporary."""
    step = max(_CHUNK_ELEMENTS // elements_each, 1)
    return [slice(start, start + step) for start in range(0, count, step)]


def safe_sqrt(x: Tensor) -> Tensor:
    """A square root whose slope at 0 is 0."""
    if not torch.is_grad_enabled():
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


def data_threshold(rows: Trajectory, columns: Trajectory, config: KernelConfig) -> Tensor:
    """The distance that "point" or "distance" picks, found with no matrix kept."""
    if config.rule == "distance":
        bits = _largest_bits(rows, columns, config)
    else:
        bits = _percentile_bits(rows, columns, config)
    distance = bits.view(torch.float32).to(rows.samples.dtype)
    if config.norm == "l2":
        distance = distance.sqrt()
    return distance * config.level / 100 if config.rule == "distance" else distance


def _distance_bits(rows: Trajectory, columns: Trajectory, config: KernelConfig) -> Iterator[Tensor]:
    """All reduced distances, a few rows at a time, as the int32 bits of their float32 values.

    The bits of floats from 0 up sort as the floats do. A pair in the padding gives -1.
    """
    row_states = rows._replace(samples=rows.samples.float()).components(config)
    column_states = columns._replace(samples=columns.samples.float()).components(config)
    device = rows.samples.device
    row_padding = torch.arange(row_states[0].shape[-1], device=device) >= rows.state_counts
    column_padding = torch.arange(column_states[0].shape[-1], device=device) >= columns.state_counts
    for chunk in chunks(row_states[0].shape[-1], column_states[0].numel()):
        chunk_states = [component[..., chunk] for component in row_states]
        distances = reduced_distances(chunk_states, column_states, config.norm)
        padding = row_padding[..., chunk, None] | column_padding[..., None, :]
        yield distances.view(torch.int32).masked_fill(padding, -1).flatten(2)


def _largest_bits(rows: Trajectory, columns: Trajectory, config: KernelConfig) -> Tensor:
    largest = rows.samples.new_zeros(*rows.samples.shape[:2], 1, dtype=torch.int32)
    for bits in _distance_bits(rows, columns, config):
        largest = torch.maximum(largest, bits.amax(-1, keepdim=True))
    return largest


def _percentile_bits(rows: Trajectory, columns: Trajectory, config: KernelConfig) -> Tensor:
    """A radix select, a byte at a time, of rank ⌊percentage · (pairs − 1) / 100⌋."""
    device = rows.samples.device
    last_rank = rows.state_counts * columns.state_counts - 1
    if widest_float(device) != torch.float64:
        last_rank = last_rank.cpu()
    rank = (config.level * last_rank.double()).floor().long().to(device) // 100
    prefix = rows.samples.new_zeros(*rows.samples.shape[:2], 1, dtype=torch.int32)
    for shift in (24, 16, 8, 0):
        histogram = prefix.new_zeros(*prefix.shape[:2], 256, dtype=torch.int64)
        for bits in _distance_bits(rows, columns, config):
            leading_bytes = bits >> shift
            has_prefix = (leading_bytes >> 8) == prefix
            histogram.scatter_add_(-1, (leading_bytes & 255).long(), has_prefix.long())
        below = histogram.cumsum(-1) <= rank
        rank = rank - (histogram * below).sum(-1, keepdim=True)
        prefix = (prefix << 8) | below.sum(-1, keepdim=True, dtype=torch.int32)
    return prefix
