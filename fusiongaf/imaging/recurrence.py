"""Recurrence plots of more than one series: cross, multivariate and joint.

Each lays its series out so that the kernels of the ordinary recurrence plot do the work.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np
import torch
from torch import Tensor

from fusiongaf.imaging import backends, inputs, operator, outputs
from fusiongaf.imaging.backends import portable
from fusiongaf.imaging.backends.interface import Series, widest_float
from fusiongaf.imaging.backends.portable.resizing import bilinear_taps
from fusiongaf.imaging.backends.portable.scaling import checked_lengths, clean, scale_and_origin
from fusiongaf.imaging.eager import is_eager
from fusiongaf.imaging.functional import Options, SeriesLike, single_field_config
from fusiongaf.imaging.kernel_config import KernelConfig
from fusiongaf.options.imaging import DEFAULTS, TIME_IS_LAST

MAX_CHANNELS = 256
_NORM_ORDERS = {"l1": 1, "l2": 2, "linf": torch.inf}
_SEQUENCE_TYPES = (list, tuple, np.ndarray, Tensor)


def cross_recurrence_plot(
    x: SeriesLike, y: SeriesLike, size: int | None = None, **options: Unpack[Options]
) -> Tensor:
    """Distances from the states of `x` (rows) to those of `y` (columns).

    `(..., n)` and `(..., k)` give `(..., size, size)`. The two may differ in length, and then a
    plot at full resolution is not square. Their leading axes broadcast. They share one range, and
    "point" ranks all their pairs. Options are `recurrence_plot`'s, except `lengths`.
    """
    config = single_field_config("rp", size, options)
    x, y = as_pair(x, y, options.get("lengths"))
    joined, config = join_pair(x, y, options.get("data_range"), config)
    return operator.make_images(joined, config, x.shape[:-1], options.get("out"))


def join_pair(
    x: Tensor, y: Tensor, data_range: Any, config: KernelConfig
) -> tuple[Series, KernelConfig]:
    """The kernels take a cross plot's two series as one, and are told where the second begins."""
    rows, row_config = inputs.as_batch(x, None, data_range, config)
    columns, column_config = inputs.as_batch(y, None, data_range, config)
    row_values = rows.values
    column_values = columns.values
    bounds = rows.bounds
    if config.paa:
        origin, bounds = backends.paa_origin(portable.prepare(rows))
        span = config.embedding_span
        row_values = portable.paa(rows, origin, row_config.size + span, config.overlapping)
        column_values = portable.paa(columns, origin, column_config.size + span, config.overlapping)

    joined = Series(torch.cat([row_values, column_values], -1), None, bounds, 0)
    config = row_config._replace(paa=False, split=row_values.shape[-1], width=column_config.size)
    return joined, config


def as_pair(x: SeriesLike, y: SeriesLike, lengths: Any) -> tuple[Tensor, Tensor]:
    """The two series of a cross plot, with one dtype and the same shape but for time."""
    x, x_lengths = inputs.as_series(x, lengths)
    y, y_lengths = inputs.as_series(y, None)
    if x_lengths is not None or y_lengths is not None:
        raise ValueError(
            "a cross plot takes one length for all of x and one for all of y: "
            "call it once for each pair."
        )
    axes = zip(x.shape[-2::-1], y.shape[-2::-1], strict=False)
    clash = any(x_axis != y_axis and 1 not in (x_axis, y_axis) for x_axis, y_axis in axes)
    if clash or x.device != y.device:
        raise ValueError(
            "x and y must be on one device, with leading axes that broadcast; got "
            f"{tuple(x.shape)} on {x.device} and {tuple(y.shape)} on {y.device}. {TIME_IS_LAST}"
        )
    leading = torch.broadcast_tensors(x[..., :1], y[..., :1])[0].shape[:-1]
    dtype = x.dtype if x.dtype == y.dtype else widest_float(x.device)
    return x.to(dtype).expand(*leading, -1), y.to(dtype).expand(*leading, -1)


def check_has_channels(x: Tensor) -> None:
    if x.ndim < 2 or x.shape[-2] == 0:
        raise ValueError(
            f"x must be (..., channels, time), with a channel or more; got shape {tuple(x.shape)}."
        )


def _as_multichannel_batch(
    x: SeriesLike, config: KernelConfig, options: Mapping[str, Any]
) -> tuple[Series, KernelConfig, tuple[int, ...]]:
    """`inputs.as_batch` for a plot of all the channels, and the leading axes of its result."""
    x, lengths = inputs.as_series(x, options.get("lengths"))
    check_has_channels(x)
    batch = x[None] if x.ndim == 2 else x
    series, config = inputs.as_batch(batch, lengths, options.get("data_range"), config)
    return series, config, x.shape[:-2]


def multivariate_recurrence_plot(
    x: SeriesLike, size: int | None = None, **options: Unpack[Options]
) -> Tensor:
    """The plot whose states hold every channel: `(..., d, n)` to `(..., size, size)`, for d ≤ 256.

    Distances are in the data's own units, so bring the channels to similar scales first.
    `normalize` divides by the norm of the channels' ranges. Options are `recurrence_plot`'s.
    """
    config = single_field_config("rp", size, options)
    series, config, leading = _as_multichannel_batch(x, config, options)
    joined, config = join_channels(series, config, options.get("norm", DEFAULTS["norm"]))
    return operator.make_images(joined, config, leading, options.get("out"))


def join_channels(series: Series, config: KernelConfig, norm: str) -> tuple[Series, KernelConfig]:
    """Each sample as one series whose states hold all of its channels."""
    samples, channels, _ = series.values.shape
    if channels > MAX_CHANNELS:
        raise ValueError(
            f"a state holds at most {MAX_CHANNELS} channels, got {channels}. {TIME_IS_LAST}"
        )
    components = channels * config.dimension
    # The config forgets the norm where a state of one channel has one component.
    norm = norm if components > 1 else config.norm
    _, series = backends.prepare_inputs(backends.PORTABLE, series, config)
    values = _remove_offsets(series, config, norm)

    # Laid end to end, the components are one series whose time delay is their length.
    states = values.shape[-1] - config.embedding_span
    if config.embedding_span:
        starts = [k * config.time_delay for k in range(config.dimension)]
        values = torch.cat([values.narrow(-1, start, states) for start in starts], 1)
    values = values.reshape(samples, 1, components * states)
    lengths = None
    if series.lengths is not None:
        own_states = checked_lengths(series)[0].flatten() - config.embedding_span
        lengths = (components - 1) * states + own_states
    split = config.split
    if split:
        # The rows' states and the columns' each need such a series of their own.
        rows_end = (components - 1) * states + split - config.embedding_span
        values = torch.cat([values[..., :rows_end], values[..., split:]], -1)
        split = rows_end
    config = config._replace(
        dimension=components,
        time_delay=states,
        norm=norm,
        rule=config.rule if config.thresholded else "raw",
        paa=False,
        split=split,
    )
    return Series(values, lengths, None, config.min_length), config


def _remove_offsets(series: Series, config: KernelConfig, norm: str) -> Tensor:
    """The channels without the offsets that would cost the others digits; normalized, if asked."""
    values, lengths, bounds, _ = series
    normalize = config.rule == "normalized"
    if values.dtype == torch.float32 and lengths is None and bounds is None and not normalize:
        return _zero_constant_channels(values)
    cleaned = clean(series)
    scale, origin = scale_and_origin(cleaned)
    values = cleaned.values - origin / scale
    if normalize:
        ranges = (cleaned.high - cleaned.low).repeat(1, config.dimension, 1)
        largest = torch.linalg.vector_norm(ranges, _NORM_ORDERS[norm], dim=1, keepdim=True)
        values = values / largest.masked_fill(largest == 0, 1)
    return values.masked_fill(cleaned.bad, torch.nan)


def _zero_constant_channels(values: Tensor) -> Tensor:
    """The kernels hold float32 samples exactly, so only a constant channel needs to be moved.

    It alone can lie so far from the others that their squared distances underflow.
    """
    samples = values.detach()
    # A constant channel ends as it begins. Where that can be read at once, it saves three passes.
    if is_eager(samples) and samples.is_cpu and not (samples[..., 0] == samples[..., -1]).any():
        return values
    # Along an axis, these two take a tenth of the time of `aminmax` on the CPU.
    low = samples.amin(-1, keepdim=True)
    high = samples.amax(-1, keepdim=True)
    return values - low * (low == high)


def joint_recurrence_plot(
    x: SeriesLike,
    size: int | None = None,
    *,
    threshold: Any = None,
    percentage: Any = 10,
    **options: Any,
) -> Tensor:
    """The product of the channels' recurrence plots: `(..., d, n)` to `(..., size, size)`.

    `threshold` and `percentage` are one value, or one for each channel. Other options are
    `recurrence_plot`'s.
    """
    config = single_field_config("rp", size, options)
    series, config, leading = _as_multichannel_batch(x, config, options)
    values = series.values
    samples, channels, _ = values.shape
    shape = (samples, 1, config.size, config.size)
    out = options.get("out")
    if out is not None:
        outputs.check_out(out, (*leading, config.size, config.size), values, config)
    outputs.check_memory(values, shape, 2 * config.dtype.itemsize)

    def channel_config(threshold: Any, percentage: Any) -> KernelConfig:
        own = single_field_config("rp", size, options, threshold=threshold, percentage=percentage)
        return config._replace(rule=own.rule, level=own.level, channels_last=False)

    if isinstance(threshold, _SEQUENCE_TYPES) or isinstance(percentage, _SEQUENCE_TYPES):
        thresholds = _for_each_channel("threshold", threshold, channels)
        percentages = _for_each_channel("percentage", percentage, channels)
        configs = [channel_config(*own) for own in zip(thresholds, percentages, strict=True)]
    else:
        common = channel_config(threshold, percentage)
        configs = [common for _ in range(channels)]  # torch 2.11 cannot trace list * symbolic size

    backend = backends.for_direct_call(series, config)
    if backend.CAPABILITIES.joint and not operator.needs_gradient(values):
        plots = outputs.contiguous_buffer(values, shape, config, out)
        _, series = backends.prepare_inputs(backend, series, config)
        backend.joint(series, configs, plots)
    else:
        plots = _joint_by_channel(series, configs)
    return outputs.finish(plots, config, leading, out)


def _for_each_channel(name: str, value: Any, channels: int) -> Sequence[Any]:
    if not isinstance(value, _SEQUENCE_TYPES):
        return [value for _ in range(channels)]
    values = value.tolist() if isinstance(value, (np.ndarray, Tensor)) else value
    if not isinstance(values, (list, tuple)) or len(values) != channels:
        raise ValueError(
            f"{name} must be one value, or one for each of the {channels} channels; got {value!r}."
        )
    return values


def _joint_by_channel(series: Series, configs: list[KernelConfig]) -> Tensor:
    """Joint plots with no kernel of their own: a call of the operator for each channel.

    The product comes before the resizing, so it is taken at the four corners that a pixel blends.
    """
    values, lengths, bounds, min_length = series
    config = configs[0]
    states = values.shape[-1] - config.embedding_span
    resizes = not config.paa and (lengths is not None or states != config.size)
    size = 2 * config.size if resizes else config.size
    dtype = torch.promote_types(config.dtype, torch.float32)

    def channel_plots(channel: int) -> Tensor:
        own_bounds = bounds
        if bounds is not None and bounds.shape[1] > 1:
            own_bounds = bounds[:, channel, None]
        own_series = Series(values[:, channel, None], lengths, own_bounds, min_length)
        own_config = configs[channel]._replace(size=size, corners=resizes, dtype=dtype)
        return operator.make_images(own_series, own_config, (values.shape[0], 1), None)

    plots = channel_plots(0)
    for channel in range(1, len(configs)):
        plots = plots * channel_plots(channel)
    if not resizes:
        return plots
    own_lengths, _ = checked_lengths(portable.prepare(series))
    _, _, weight = bilinear_taps(own_lengths - config.embedding_span, config.size, like=plots)
    plots = torch.lerp(plots[..., ::2, :], plots[..., 1::2, :], weight[..., None])
    return torch.lerp(plots[..., ::2], plots[..., 1::2], weight[..., None, :])
