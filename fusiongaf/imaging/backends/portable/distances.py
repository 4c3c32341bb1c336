"""Distances between states in plain torch, and the thresholds that depend on them."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from fusiongaf.imaging.kernel_config import KernelConfig
from ..interface import widest_float

_BUDGET = 1 << 18  # elements in a temporary, which keeps memory flat and the work in cache


def working_type(config: KernelConfig) -> torch.dtype:
    return torch.float64 if config.dtype == torch.float64 else torch.float32


def measure_pairs(rows: list[Tensor], columns: list[Tensor], norm: str) -> Tensor:
    """Each row state's distance to each column state, or under "l2" its square. States come component by component."""
    total = None
    for row, column in zip(rows, columns, strict=True):
        gap = row[..., :, None] - column[..., None, :]
        term = gap * gap if norm == "l2" else gap.abs()
        total = term if total is None else torch.maximum(total, term) if norm == "linf" else total + term
    assert total is not None
    return total


def slices(count: int, elements_each: int) -> list[slice]:
    step = max(_BUDGET // elements_each, 1)
    return [slice(start, start + step) for start in range(0, count, step)]


class Side(NamedTuple):
    """The samples behind a plot's rows or its columns, at unit scale."""

    samples: Tensor
    counts: Tensor  # of states

    def states(self, at: Tensor | None, config: KernelConfig) -> list[Tensor]:
        """Component by component: the states that start `at` these samples, or all that there may be."""
        count = self.samples.shape[-1] - config.embedding_span
        components = [self.samples.narrow(-1, k * config.time_delay, count) for k in range(config.dimension)]
        return components if at is None else [part.gather(-1, at).to(working_type(config)) for part in components]


def threshold(rows: Side, columns: Side, config: KernelConfig) -> Tensor:
    """The distance that "point" or "distance" picks: a radix select on float32 bits, with no matrix kept."""
    states = rows.samples
    mine, theirs = (side._replace(samples=side.samples.float()).states(None, config) for side in (rows, columns))
    i, j = (torch.arange(side[0].shape[-1], device=states.device) for side in (mine, theirs))

    def all_bits() -> Iterator[Tensor]:
        for some in slices(len(i), theirs[0].numel()):
            absent = (i[some] >= rows.counts)[..., None] | (j >= columns.counts)[..., None, :]
            measures = measure_pairs([component[..., some] for component in mine], theirs, config.norm)
            yield measures.view(torch.int32).masked_fill(absent, -1).flatten(2)

    prefix = torch.zeros(*states.shape[:2], 1, dtype=torch.int32, device=states.device)
    if config.rule == "distance":
        for bits in all_bits():
            prefix = torch.maximum(prefix, bits.amax(-1, keepdim=True))
    else:
        last = rows.counts * columns.counts - 1
        exact = last if widest_float(last.device) == torch.float64 else last.cpu()
        rank = (config.level * exact.double()).floor().long().to(last.device) // 100
        for shift in (24, 16, 8, 0):
            histogram = prefix.new_zeros(*prefix.shape[:2], 256, dtype=torch.int64)
            for bits in all_bits():
                digits = bits >> shift
                histogram.scatter_add_(-1, (digits & 255).long(), (digits >> 8 == prefix).long())
            passed = histogram.cumsum(-1) <= rank
            rank = rank - (histogram * passed).sum(-1, keepdim=True)
            prefix = prefix << 8 | passed.sum(-1, keepdim=True, dtype=torch.int32)
    measure = prefix.view(torch.float32).to(states.dtype)
    distance = measure.sqrt() if config.norm == "l2" else measure
    return distance * config.level / 100 if config.rule == "distance" else distance
