"""Recurrence plots of more than one series: cross, multivariate and joint.

Each lays its series out so that the ordinary line table and painters do the work.
"""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import torch
from torch import Tensor

from fusiongaf.imaging.kernel_config import KernelConfig

from . import backends, inputs, operator
from .backends import portable
from .backends.interface import Series, widest_float
from .backends.portable.reading import clean, own_lengths, taps, unit_frame
from .functional import Options, SeriesLike, deliver, settle

MOST_CHANNELS = 256
_SEVERAL = (list, tuple, np.ndarray, Tensor)


def cross_recurrence_plot(x: SeriesLike, y: SeriesLike, size: int | None = None, **options: Unpack[Options]) -> Tensor:
    """Distances from states of `x` (rows) to states of `y` (columns): `(..., n)`, `(..., k)` to `(..., size, size)`.

    The two may differ in length, and at full resolution the plot then is not square. Their leading axes broadcast.
    They share one range, and "point" ranks all their pairs. Options are `recurrence_plot`'s, but for `lengths`.
    """
    config, given = settle("rp", size, options)
    (x, x_lengths), (y, y_lengths) = inputs.as_series(x, given["lengths"]), inputs.as_series(y, None)
    if x_lengths is not None or y_lengths is not None:
        raise ValueError("a cross plot takes one length for all of x and one for all of y: call it once for each pair.")
    pairs = zip(x.shape[-2::-1], y.shape[-2::-1], strict=False)
    if x.device != y.device or any(mine != theirs and 1 not in (mine, theirs) for mine, theirs in pairs):
        raise ValueError(
            f"x and y must be on one device, with leading axes that broadcast; got {tuple(x.shape)} on {x.device} "
            f"and {tuple(y.shape)} on {y.device}. {inputs.TIME_IS_LAST}"
        )
    leading = torch.broadcast_tensors(x[..., :1], y[..., :1])[0].shape[:-1]
    dtype = x.dtype if x.dtype == y.dtype else widest_float(x.device)
    (rows, down), (columns, across) = (
        inputs.as_batch(side.to(dtype).expand(*leading, -1), None, given["data_range"], config) for side in (x, y)
    )
    sides, bounds = [rows.values, columns.values], rows.bounds
    if config.paa:
        origin, bounds = backends.paa_origin(portable.prepare(rows))
        sides = [portable.paa(s, origin, r.size + r.embedding_span) for s, r in ((rows, down), (columns, across))]
    config = down._replace(paa=False, split=sides[0].shape[-1], width=across.size)
    return operator.paint(Series(torch.cat(sides, -1), None, bounds, 0), config, leading, given["out"])


def _samples(x: Any, given: dict[str, Any], config: KernelConfig) -> tuple[Series, KernelConfig, tuple[int, ...]]:
    """For the plots that take `(..., d, n)` to one image."""
    x, lengths = inputs.as_series(x, given["lengths"])
    if x.ndim < 2 or x.shape[-2] == 0:
        raise ValueError(f"x must be (..., channels, time), with a channel or more; got shape {tuple(x.shape)}.")
    return *inputs.as_batch(x[None] if x.ndim == 2 else x, lengths, given["data_range"], config), x.shape[:-2]


def _centred(series: Series, config: KernelConfig, norm: str) -> Tensor:
    """The channels without offsets that would cost the others digits; if asked, over the largest distance."""
    values, lengths, bounds, _ = series
    if values.dtype == torch.float32 and lengths is None and bounds is None and config.rule != "normalized":
        # The table holds float32 samples exactly. Only a stuck channel can be so far off that squares underflow.
        low, high = values.detach().amin(-1, keepdim=True), values.detach().amax(-1, keepdim=True)
        return values - low * (low == high)
    cleaned = clean(series)
    scale, origin = unit_frame(cleaned)
    values = cleaned.values - origin / scale
    if config.rule == "normalized":
        spans = (cleaned.high - cleaned.low).repeat(1, config.dimension, 1)
        largest = torch.linalg.vector_norm(spans, {"l1": 1, "l2": 2, "linf": torch.inf}[norm], 1, keepdim=True)
        values = values / largest.masked_fill(largest == 0, 1)
    return values.masked_fill(cleaned.bad, torch.nan)


def multivariate_recurrence_plot(x: SeriesLike, size: int | None = None, **options: Unpack[Options]) -> Tensor:
    """The plot in which a state holds every channel at one time: `(..., d, n)` to `(..., size, size)`, for d up to 256.

    Distances are in the data's own units, so bring the channels to like scales first. `normalize` divides by the
    norm of the channels' ranges. Options are `recurrence_plot`'s.
    """
    config, given = settle("rp", size, options)
    series, config, leading = _samples(x, given, config)
    if (channels := series.values.shape[1]) > MOST_CHANNELS:
        raise ValueError(f"a state holds at most {MOST_CHANNELS} channels, got {channels}. {inputs.TIME_IS_LAST}")
    series = backends.prepare_inputs(portable, series, config)[1]
    values = _centred(series, config, given["norm"])

    # Laid end to end, the components are one series whose delay is their length.
    count, components = values.shape[-1] - config.embedding_span, channels * config.dimension
    delayed = [values.narrow(-1, k * config.time_delay, count) for k in range(config.dimension)]
    values = (torch.cat(delayed, 1) if config.embedding_span else values).flatten(1)[:, None]
    lengths = (
        None if series.lengths is None else own_lengths(series)[0].flatten() - config.embedding_span + (components - 1) * count
    )
    norm = given["norm"] if components > 1 else config.norm
    rule = config.rule if config.thresholded else "raw"
    config = config._replace(dimension=components, time_delay=count, norm=norm, rule=rule, paa=False)
    return operator.paint(Series(values, lengths, None, config.min_length), config, leading, given["out"])


def _each_channel(name: str, value: Any, channels: int) -> Sequence[Any]:
    if not isinstance(value, _SEVERAL):
        return [value for _ in range(channels)]
    values = value.tolist() if isinstance(value, (np.ndarray, Tensor)) else value
    if not isinstance(values, (list, tuple)) or len(values) != channels:
        raise ValueError(f"{name} must be one value, or one for each of the {channels} channels; got {value!r}.")
    return values


def _joint(series: Series, requests: list[KernelConfig]) -> Tensor:
    values, lengths, bounds, shortest = series
    plot = None
    for channel, config in enumerate(requests):
        own = bounds if bounds is None or bounds.shape[1] == 1 else bounds[:, channel, None]
        one = Series(values[:, channel, None], lengths, own, shortest)
        factor = operator.paint(one, config, (values.shape[0], 1), None)
        plot = factor if plot is None else plot * factor
    assert plot is not None
    if not config.corners:
        return plot
    weight = taps(own_lengths(portable.prepare(series))[0] - config.embedding_span, config.size // 2, plot)[2]
    plot = torch.lerp(plot[..., ::2, :], plot[..., 1::2, :], weight[..., None])
    return torch.lerp(plot[..., ::2], plot[..., 1::2], weight[..., None, :])


def joint_recurrence_plot(
    x: SeriesLike, size: int | None = None, *, threshold: Any = None, percentage: Any = 10, **options: Any
) -> Tensor:
    """The product of the channels' recurrence plots: `(..., d, n)` to `(..., size, size)`.

    `threshold` and `percentage` are one value, or one for each channel. Other options are `recurrence_plot`'s.
    """
    config, given = settle("rp", size, options)
    series, config, leading = _samples(x, given, config)
    samples, channels, length = series.values.shape
    inputs.check_room(series.values, (samples, config.size, config.size), 2 * config.dtype.itemsize)
    shared = config._replace(channels_last=False)

    def ruled(threshold: Any, percentage: Any) -> KernelConfig:
        rule = settle("rp", size, {**options, "threshold": threshold, "percentage": percentage})[0]
        return shared._replace(rule=rule.rule, level=rule.level)

    if isinstance(threshold, _SEVERAL) or isinstance(percentage, _SEVERAL):
        each = _each_channel("threshold", threshold, channels), _each_channel("percentage", percentage, channels)
        requests = [ruled(*own) for own in zip(*each, strict=True)]
    else:
        common = ruled(threshold, percentage)
        requests = [common for _ in range(channels)]  # torch 2.11 cannot trace a list times a symbolic size

    if (native := backends.for_direct_call(series, config)).CAPABILITIES.joint and not operator.needs_gradient(series.values):
        plots = series.values.new_empty(samples, 1, config.size, config.size, dtype=config.dtype)
        native.joint(backends.prepare_inputs(native, series, config)[1], requests, plots)
    else:
        # The product comes before the resizing, so it is taken over the four corners that each pixel blends.
        blends = not config.paa and (series.lengths is not None or length - config.embedding_span != config.size)
        dtype = torch.promote_types(config.dtype, torch.float32)
        plots = _joint(
            series, [own._replace(size=own.size * (1 + blends), corners=blends, dtype=dtype) for own in requests]
        )
    return deliver(plots, series, config, leading, given["out"])
