"""Recurrence plots of more than one series: cross, multivariate and joint.

Each lays its series out so that the ordinary line table and painters do the work.
"""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np
import torch
from torch import Tensor

from . import backends, inputs, operator
from .backends import portable
from .backends.interface import Series, widest_float
from .backends.portable.reading import clean, own_lengths, taps, unit_frame
from .functional import Options, SeriesLike, deliver, settle
from .request import Request

MOST_CHANNELS = 256
_SEVERAL = (list, tuple, np.ndarray, Tensor)


def cross_recurrence_plot(x: SeriesLike, y: SeriesLike, size: int | None = None, **options: Unpack[Options]) -> Tensor:
    """Distances from states of `x` (rows) to states of `y` (columns): `(..., n)`, `(..., k)` to `(..., size, size)`.

    The two may differ in length, and at full resolution the plot then is not square. Their leading axes broadcast.
    They share one range, and "point" ranks all their pairs. Options are `recurrence_plot`'s, but for `lengths`.
    """
    request, given = settle("rp", size, options)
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
        inputs.as_batch(side.to(dtype).expand(*leading, -1), None, given["data_range"], request) for side in (x, y)
    )
    sides, bounds = [rows.values, columns.values], rows.bounds
    if request.paa:
        origin, bounds = backends.paa_origin(portable.admit(rows))
        sides = [portable.shorten(s, origin, r.size + r.reach) for s, r in ((rows, down), (columns, across))]
    request = down._replace(paa=False, split=sides[0].shape[-1], width=across.size)
    return operator.paint(Series(torch.cat(sides, -1), None, bounds, 0), request, leading, given["out"])


def _samples(x: Any, given: dict[str, Any], request: Request) -> tuple[Series, Request, tuple[int, ...]]:
    """For the plots that take `(..., d, n)` to one image."""
    x, lengths = inputs.as_series(x, given["lengths"])
    if x.ndim < 2 or x.shape[-2] == 0:
        raise ValueError(f"x must be (..., channels, time), with a channel or more; got shape {tuple(x.shape)}.")
    return *inputs.as_batch(x[None] if x.ndim == 2 else x, lengths, given["data_range"], request), x.shape[:-2]


def _centred(series: Series, request: Request, norm: str) -> Tensor:
    """The channels without offsets that would cost the others digits; if asked, over the largest distance."""
    values, lengths, bounds, _ = series
    if values.dtype == torch.float32 and lengths is None and bounds is None and request.rule != "normalized":
        # The table holds float32 samples exactly. Only a stuck channel can be so far off that squares underflow.
        low, high = values.detach().amin(-1, keepdim=True), values.detach().amax(-1, keepdim=True)
        return values - low * (low == high)
    cleaned = clean(series)
    scale, origin = unit_frame(cleaned)
    values = cleaned.values - origin / scale
    if request.rule == "normalized":
        spans = (cleaned.high - cleaned.low).repeat(1, request.dimension, 1)
        largest = torch.linalg.vector_norm(spans, {"l1": 1, "l2": 2, "linf": torch.inf}[norm], 1, keepdim=True)
        values = values / largest.masked_fill(largest == 0, 1)
    return values.masked_fill(cleaned.bad, torch.nan)


def multivariate_recurrence_plot(x: SeriesLike, size: int | None = None, **options: Unpack[Options]) -> Tensor:
    """The plot in which a state holds every channel at one time: `(..., d, n)` to `(..., size, size)`, for d up to 256.

    Distances are in the data's own units, so bring the channels to like scales first. `normalize` divides by the
    norm of the channels' ranges. Options are `recurrence_plot`'s.
    """
    request, given = settle("rp", size, options)
    series, request, leading = _samples(x, given, request)
    if (channels := series.values.shape[1]) > MOST_CHANNELS:
        raise ValueError(f"a state holds at most {MOST_CHANNELS} channels, got {channels}. {inputs.TIME_IS_LAST}")
    series = backends.resize(portable, series, request)[1]
    values = _centred(series, request, given["norm"])

    # Laid end to end, the components are one series whose delay is their length.
    count, components = values.shape[-1] - request.reach, channels * request.dimension
    delayed = [values.narrow(-1, k * request.time_delay, count) for k in range(request.dimension)]
    values = (torch.cat(delayed, 1) if request.reach else values).flatten(1)[:, None]
    lengths = (
        None if series.lengths is None else own_lengths(series)[0].flatten() - request.reach + (components - 1) * count
    )
    norm = given["norm"] if components > 1 else request.norm
    rule = request.rule if request.binary else "raw"
    request = request._replace(dimension=components, time_delay=count, norm=norm, rule=rule, paa=False)
    return operator.paint(Series(values, lengths, None, request.shortest), request, leading, given["out"])


def _each_channel(name: str, value: Any, channels: int) -> Sequence[Any]:
    if not isinstance(value, _SEVERAL):
        return [value for _ in range(channels)]
    values = value.tolist() if isinstance(value, (np.ndarray, Tensor)) else value
    if not isinstance(values, (list, tuple)) or len(values) != channels:
        raise ValueError(f"{name} must be one value, or one for each of the {channels} channels; got {value!r}.")
    return values


def _joint(series: Series, requests: list[Request]) -> Tensor:
    values, lengths, bounds, shortest = series
    plot = None
    for channel, request in enumerate(requests):
        own = bounds if bounds is None or bounds.shape[1] == 1 else bounds[:, channel, None]
        one = Series(values[:, channel, None], lengths, own, shortest)
        factor = operator.paint(one, request, (values.shape[0], 1), None)
        plot = factor if plot is None else plot * factor
    assert plot is not None
    if not request.corners:
        return plot
    weight = taps(own_lengths(portable.admit(series))[0] - request.reach, request.size // 2, plot)[2]
    plot = torch.lerp(plot[..., ::2, :], plot[..., 1::2, :], weight[..., None])
    return torch.lerp(plot[..., ::2], plot[..., 1::2], weight[..., None, :])


def joint_recurrence_plot(
    x: SeriesLike, size: int | None = None, *, threshold: Any = None, percentage: Any = 10, **options: Any
) -> Tensor:
    """The product of the channels' recurrence plots: `(..., d, n)` to `(..., size, size)`.

    `threshold` and `percentage` are one value, or one for each channel. Other options are `recurrence_plot`'s.
    """
    request, given = settle("rp", size, options)
    series, request, leading = _samples(x, given, request)
    samples, channels, length = series.values.shape
    inputs.check_room(series.values, (samples, request.size, request.size), 2 * request.dtype.itemsize)
    shared = request._replace(channels_last=False)

    def ruled(threshold: Any, percentage: Any) -> Request:
        rule = settle("rp", size, {**options, "threshold": threshold, "percentage": percentage})[0]
        return shared._replace(rule=rule.rule, level=rule.level)

    if isinstance(threshold, _SEVERAL) or isinstance(percentage, _SEVERAL):
        each = _each_channel("threshold", threshold, channels), _each_channel("percentage", percentage, channels)
        requests = [ruled(*own) for own in zip(*each, strict=True)]
    else:
        common = ruled(threshold, percentage)
        requests = [common for _ in range(channels)]  # torch 2.11 cannot trace a list times a symbolic size

    if (native := backends.native_for(series)) and not operator.needs_gradient(series.values):
        plots = series.values.new_empty(samples, 1, request.size, request.size, dtype=request.dtype)
        native.paint(*backends.resize(native, series, request), requests[0], plots, requests)
    else:
        # The product comes before the resizing, so it is taken over the four corners that each pixel blends.
        blends = not request.paa and (series.lengths is not None or length - request.reach != request.size)
        dtype = torch.promote_types(request.dtype, torch.float32)
        plots = _joint(
            series, [own._replace(size=own.size * (1 + blends), corners=blends, dtype=dtype) for own in requests]
        )
    return deliver(plots, series, request, leading, given["out"])
