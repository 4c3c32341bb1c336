"""The public transforms."""

import math
from collections.abc import Sequence
from typing import Any, Literal, TypedDict, Unpack

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from . import inputs, operator
from .request import FIELDS, FULL_RESOLUTION, parse

SeriesLike = Tensor | ArrayLike | Sequence[Tensor]


class Options(TypedDict, total=False):
    """The options that the single-field transforms and `Fusion` pass on to `fuse`."""

    dimension: int
    time_delay: int
    norm: Literal["l1", "l2", "linf"]
    threshold: float | Literal["point", "distance"] | None
    percentage: float
    normalize: bool
    sample_range: tuple[float, float]
    data_range: SeriesLike | None
    resize: Literal["bilinear", "paa"]
    lengths: SeriesLike | None
    dtype: torch.dtype
    memory_format: torch.memory_format
    out: Tensor | None


def fuse(
    x: SeriesLike,
    size: int | None = 64,
    *,
    fields: str | Sequence[str] = FIELDS,
    dimension: int = 3,
    time_delay: int = 4,
    norm: Literal["l1", "l2", "linf"] = "l2",
    threshold: float | Literal["point", "distance"] | None = None,
    percentage: float = 10,
    normalize: bool = True,
    sample_range: tuple[float, float] = (-1, 1),
    data_range: SeriesLike | None = None,
    resize: Literal["bilinear", "paa"] = "bilinear",
    lengths: SeriesLike | None = None,
    dtype: torch.dtype = torch.float32,
    memory_format: torch.memory_format = torch.contiguous_format,
    out: Tensor | None = None,
) -> Tensor:
    """Turn series into stacked Gramian angular fields and recurrence plots, on the device where they live.

    With F fields, `(n,)` gives `(F, size, size)`, `(B, n)` gives `(B, F, size, size)`, and `(B, d, n)` gives
    `(B, F * d, size, size)`, sensor by sensor. A series that holds NaN or infinity gives NaN in its own channels.

    Args:
        x: A tensor, an array, nested lists, or a list of series of unequal length. Time is the last axis.
        size: Pixels a side. None is full resolution.
        fields: Any of "gasf", "gadf" and "rp", in channel order.
        dimension: Samples in each state of the recurrence plot.
        time_delay: Steps between a state's samples.
        norm: The distance between states.
        threshold: None keeps the distances. Otherwise a pixel is 1 where the distance is at most this number; at
            most the `percentage`-th percentile of all distances ("point"); or at most `percentage` percent of the
            largest ("distance").
        percentage: From 0 to 100.
        normalize: Divide unthresholded distances by the largest they could be, so that they lie in [0, 1].
        sample_range: Where in [-1, 1] the series is scaled to, before it is read as cosines.
        data_range: `(low, high)`, two numbers or two per-channel vectors, to scale by in place of each series' own
            extremes, so that level and amplitude survive. Series are clamped to it.
        resize: "bilinear" resizes the full field. "paa" first shortens the series by window means, as pyts does.
        lengths: `(B,)`. Each series gets the image that it would have alone, whatever lies past its length.
        dtype: float32, bfloat16, float16 or float64.
        memory_format: `torch.contiguous_format` or `torch.channels_last`.
        out: A tensor of the result's shape, dtype and device to write into, in either memory format.
    """
    request = parse(
        size, fields, dimension, time_delay, norm, threshold, percentage, normalize, sample_range, resize, dtype,
        memory_format,
    )  # fmt: skip
    x, lengths = inputs.as_series(x, lengths)
    axes = x.ndim
    if axes > 3:
        raise ValueError(
            f"x must be (time,), (batch, time) or (batch, channels, time); got shape {tuple(x.shape)}. "
            "Merge the leading axes with x.flatten(0, -3)."
        )
    batch = x if axes == 3 else x.unsqueeze(1) if axes == 2 else x[None, None]
    samples, channels, length = batch.shape
    if request.size == FULL_RESOLUTION:
        if lengths is not None:
            raise ValueError("series of unequal lengths need a size, since their full-resolution images would differ.")
        request = request._replace(size=length if request.has_angles else length - request.reach)
    inputs.check_length(length, request)
    if lengths is not None:
        lengths = inputs.as_lengths(lengths, batch, request)
    bounds = None if data_range is None else inputs.as_bounds(data_range, batch)

    if out is None:
        images = operator.fuse(batch, lengths, bounds, *request)
        return images[0] if axes == 1 else images
    shape = (samples, channels * request.field_count, request.size, request.size)
    inputs.check_out(out, shape[1:] if axes == 1 else shape, batch, request)
    operator.fuse_into(out[None] if axes == 1 else out, batch, lengths, bounds, *request)
    return out


def _one_field(field: str, x: Any, size: int | None, options: dict[str, Any]) -> Tensor:
    """`fuse` over any leading axes. As there, the first is the batch and, of two or more, the last is the channels."""
    x, lengths = inputs.as_series(x, options.pop("lengths", None))
    leading, out = x.shape[:-1], options.pop("out", None)
    if x.ndim > 3:
        if lengths is not None:
            lengths = inputs.as_tensor("lengths", lengths).repeat_interleave(math.prod(leading[1:-1]))
        x = x.flatten(0, -3)
    if out is None:
        images = fuse(x, size, fields=field, lengths=lengths, **options)
        return images.view(leading + images.shape[-2:])
    if not isinstance(out, Tensor) or out.ndim < 2 or out.shape[:-2] != leading:
        got = tuple(out.shape) if isinstance(out, Tensor) else type(out).__name__
        raise ValueError(f"out must be a tensor of shape {(*leading, 'size', 'size')}, got {got}.")
    if out.ndim > 4 and not out.is_contiguous():
        raise ValueError(f"out must be contiguous, got strides {out.stride()}.")
    fuse(x, size, fields=field, lengths=lengths, out=out.flatten(0, -4) if x.ndim == 3 else out.unsqueeze(-3), **options)
    return out


def gasf(x: SeriesLike, size: int | None = None, **options: Unpack[Options]) -> Tensor:
    """The Gramian angular summation field, cos(φᵢ + φⱼ): `(..., n)` to `(..., size, size)`. Options are `fuse`'s."""
    return _one_field("gasf", x, size, dict(options))


def gadf(x: SeriesLike, size: int | None = None, **options: Unpack[Options]) -> Tensor:
    """The Gramian angular difference field, sin(φᵢ − φⱼ): `(..., n)` to `(..., size, size)`. Options are `fuse`'s."""
    return _one_field("gadf", x, size, dict(options))


def recurrence_plot(x: SeriesLike, size: int | None = None, **options: Unpack[Options]) -> Tensor:
    """Distances between states, or where they are under a threshold: `(..., n)` to `(..., size, size)`.

    Options are `fuse`'s, with the textbook defaults `dimension=1`, `time_delay=1` and `normalize=False`.
    """
    return _one_field("rp", x, size, {"dimension": 1, "time_delay": 1, "normalize": False, **options})
