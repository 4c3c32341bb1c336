"""The Markov transition field, in plain torch. An eager call on the CPU goes to `csrc/cpu/markov.h`.

With H the share of each window's samples in each bin, and M the transition matrix, the block means are H M Hᵀ.
So no n x n matrix is built.
"""


import torch
from torch import Tensor

from fusiongaf.imaging.kernel_config import KernelConfig

from . import backends, operator
from .backends.interface import Series, widest_float
from .backends.portable.reading import Clean, clean, prepare, windows
from .config import Strategy
from .inputs import check_room


def _quantile_edges(series: Clean, present: Tensor, n_bins: int) -> Tensor:
    """numpy.percentile's, operation for operation: a sample that ties with an edge must fall on the same side."""
    ordered = series.values.masked_fill(~present, torch.inf).sort(-1).values
    steps = torch.arange(1, n_bins, dtype=ordered.dtype, device=ordered.device)
    position = (series.lengths - 1) * (steps * (100 / n_bins) / torch.full_like(steps, 100))
    before = position.long().expand(*ordered.shape[:2], -1)
    early, late = ordered.gather(-1, before), ordered.gather(-1, torch.minimum(before + 1, series.lengths - 1))
    weight = position - before
    edges = torch.where(weight < 0.5, early + (late - early) * weight, late - (late - early) * (1 - weight))
    # pyts merges edges within 1e-8. That is scaled down for series so small that it would merge them all.
    close = edges.diff(append=torch.full_like(edges[..., :1], torch.inf)) <= ((series.high - series.low) * 1e-4).clamp(
        max=1e-8
    )
    return edges.masked_fill(close, torch.inf).sort(-1).values


def _normal_edges(n_bins: int, device: torch.device) -> Tensor:
    return torch.special.ndtri(torch.arange(1, n_bins, dtype=widest_float(device), device=device) * (1 / n_bins))


def _edges(series: Clean, present: Tensor, n_bins: int, strategy: Strategy) -> Tensor:
    if strategy == "quantile":
        return _quantile_edges(series, present, n_bins)
    if strategy == "normal":
        return _normal_edges(n_bins, series.values.device).expand(*series.values.shape[:2], -1)
    steps = torch.arange(1, n_bins, dtype=series.values.dtype, device=series.values.device)
    return series.low + steps * ((series.high - series.low) / torch.full_like(series.low, n_bins))


def _tally(rows: Tensor, columns: Tensor, counted: Tensor, shape: tuple[int, int]) -> Tensor:
    """How often each (row, column) comes, for each series."""
    cells = rows * shape[1] + columns
    tally = counted.new_zeros(*cells.shape[:2], shape[0] * shape[1])
    return tally.scatter_add(-1, cells, counted.expand_as(cells)).unflatten(-1, shape)


def _field(series: Clean, config: KernelConfig, n_bins: int, strategy: Strategy) -> Tensor:
    values, size = series.values, config.size
    present = torch.arange(values.shape[-1], device=values.device) < series.lengths
    bins = torch.searchsorted(_edges(series, present, n_bins, strategy).contiguous(), values.contiguous())
    counted = present.to(values.dtype)
    steps = _tally(bins[..., :-1], bins[..., 1:], counted[..., 1:], (n_bins, n_bins))
    transitions = steps / steps.sum(-1, keepdim=True).clamp(min=1)
    window, widths = windows(series.lengths, size, values.shape[-1])
    shares = _tally(window.clamp(max=size - 1), bins, counted, (size, n_bins)) / widths[..., None]
    # Products stay in the widest float, where neither autocast nor TF32 can round them.
    reached = (shares @ transitions).masked_fill(series.bad[..., None], torch.nan)
    return (reached @ shares.mT).to(config.dtype)


def fuse(series: Series, config: KernelConfig) -> Tensor:
    """All of the config's fields, of which "mtf" is one and the kernels paint the rest."""
    n_bins, strategy = config.n_bins, config.strategy
    samples, channels, _ = series.values.shape
    shape = operator.output_shape(series.values, config)
    if samples == 0 or channels == 0:
        return series.values.new_empty(shape, dtype=config.dtype)
    check_room(series.values, shape, 2 * config.dtype.itemsize + 8)
    check_room(series.values, (samples, channels, n_bins, n_bins + config.size), 24)
    if (native := backends.for_direct_call(series, config)).CAPABILITIES.markov:
        edges = _normal_edges(n_bins, series.values.device) if strategy == "normal" else None
        field = series.values.new_empty(samples, channels, config.size, config.size, dtype=config.dtype)
        native.markov(series, config, edges, field)
    else:
        field = _field(clean(prepare(series._replace(values=series.values.detach()))), config, n_bins, strategy)
    names = config.fields.split(",")
    if len(names) == 1:
        return field
    rest = config._replace(fields=",".join(name for name in names if name != "mtf"), channels_last=False)
    # A length that is too short only for this field must spoil the others too.
    lengths = None if series.lengths is None else series.lengths.masked_fill(series.lengths < series.min_length, 0)
    painted = operator.fuse(series.values, lengths, series.bounds, *rest).unflatten(1, (channels, len(names) - 1))
    place = names.index("mtf")
    return torch.cat([painted[:, :, :place], field[:, :, None], painted[:, :, place:]], 2).flatten(1, 2)
