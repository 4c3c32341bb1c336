"""Markov transition fields, alone or among the other fields. They have no operator of their own."""

import torch
from torch import Tensor

from fusiongaf.imaging import backends, operator, outputs
from fusiongaf.imaging.backends.interface import Series
from fusiongaf.imaging.backends.portable.markov import markov_fields, normal_edges
from fusiongaf.imaging.kernel_config import KernelConfig


def make_images(
    series: Series, config: KernelConfig, leading: tuple[int, ...], out: Tensor | None
) -> Tensor:
    """As `operator.make_images`, for a config that has "mtf" among its fields."""
    x = series.values
    samples, channels, _ = x.shape
    shape = outputs.batch_shape(x, config)
    if out is not None:
        outputs.check_out(out, (*leading, config.size, config.size), x, config)
    # Plain torch holds the images twice and once in float64, and three float64 tables of bins.
    outputs.check_memory(x, shape, 2 * config.dtype.itemsize + 8)
    outputs.check_memory(x, (samples, channels, config.n_bins, config.n_bins + config.size), 24)
    if samples == 0 or channels == 0:
        images = x.new_empty(shape, dtype=config.dtype)
    elif config.fields == "mtf":
        images = _markov_fields(series, config, out)
    else:
        images = _insert_among_others(_markov_fields(series, config, None), series, config)
    return outputs.finish(images, config, leading, out)


def _markov_fields(series: Series, config: KernelConfig, out: Tensor | None) -> Tensor:
    """(batch, channels, size, size), which may already lie in `out`."""
    backend = backends.for_direct_call(series, config)
    if not backend.CAPABILITIES.markov:
        return markov_fields(series, config)
    x = series.values
    samples, channels, _ = x.shape
    edges = normal_edges(config.n_bins, x.device) if config.strategy == "normal" else None
    shape = (samples, channels, config.size, config.size)
    fields = outputs.contiguous_buffer(x, shape, config, out)
    backend.markov(series, config, edges, fields)
    return fields


def _insert_among_others(markov: Tensor, series: Series, config: KernelConfig) -> Tensor:
    """Make the other fields, and put the Markov fields in their place for each channel."""
    names = config.field_names
    other_names = [name for name in names if name != "mtf"]
    other_config = config._replace(fields=",".join(other_names), channels_last=False)
    lengths = series.lengths
    if lengths is not None:
        # A length that is too short only for the Markov field must give NaN in the others too.
        lengths = lengths.masked_fill(lengths < series.min_length, 0)
    samples, channels, _ = series.values.shape
    other_series = Series(series.values, lengths, series.bounds, other_config.min_length)
    others = operator.make_images(
        other_series, other_config, leading=(samples, channels, len(other_names)), out=None
    )
    position = names.index("mtf")
    parts = [others[:, :, :position], markov[:, :, None], others[:, :, position:]]
    return torch.cat(parts, 2).flatten(1, 2)
