"""`fuse`, and each of its fields alone."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict, Unpack

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from fusiongaf.imaging import inputs, markov, operator
from fusiongaf.imaging.backends.portable.distances import safe_sqrt
from fusiongaf.imaging.kernel_config import KernelConfig, resolve_config
from fusiongaf.options.imaging import SINGLE_FIELD_DEFAULTS, Norm, Resize, Strategy, Threshold

SeriesLike = Tensor | ArrayLike | Sequence[Tensor]


class Options(TypedDict, total=False):
    """The options that the single-field transforms share with `fuse`."""

    dimension: int
    time_delay: int
    norm: Norm
    threshold: Threshold
    percentage: float
    normalize: bool
    sample_range: tuple[float, float]
    data_range: SeriesLike | None
    resize: Resize
    overlapping: bool
    lengths: SeriesLike | None
    dtype: torch.dtype
    memory_format: torch.memory_format
    out: Tensor | None


def fuse(
    x: SeriesLike,
    size: int | None = 64,
    *,
    fields: str | Sequence[str] = ("gasf", "gadf", "rp"),
    dimension: int = 3,
    time_delay: int = 4,
    norm: Norm = "l2",
    threshold: Threshold = None,
    percentage: float = 10,
    normalize: bool = True,
    sample_range: tuple[float, float] = (-1, 1),
    data_range: SeriesLike | None = None,
    resize: Resize = "bilinear",
    overlapping: bool = False,
    n_bins: int = 8,
    strategy: Strategy = "quantile",
    lengths: SeriesLike | None = None,
    dtype: torch.dtype = torch.float32,
    memory_format: torch.memory_format = torch.contiguous_format,
    out: Tensor | None = None,
) -> Tensor:
    """Turn series into stacked Gramian angular fields and recurrence plots, on their own device.

    With F fields, `(n,)` gives `(F, size, size)`, `(B, n)` gives `(B, F, size, size)`, and
    `(B, d, n)` gives `(B, F * d, size, size)`, sensor by sensor. A series that holds NaN or
    infinity gives NaN in its own channels.

    Args:
        x: A tensor, an array, nested lists, or a list of series of unequal length. Time is the
            last axis.
        size: The height and width of each image. None is full resolution.
        fields: Any of "gasf", "gadf", "rp" and "mtf", in channel order.
        dimension: The number of samples in each state of the recurrence plot.
        time_delay: The number of steps between the samples of a state.
        norm: The distance between states: "l1", "l2" or "linf".
        threshold: None keeps the distances. Otherwise a pixel is 1 where the distance is at most
            this number; at most the `percentage`-th percentile of all distances ("point"); or at
            most `percentage` percent of the largest ("distance").
        percentage: From 0 to 100.
        normalize: Without a threshold, divide distances by the largest that they could be, so
            that they lie in [0, 1].
        sample_range: The part of [-1, 1] that a series is scaled to before it is read as cosines.
        data_range: `(low, high)`, as two numbers or two vectors with a value for each channel.
            Series are clamped to it and scaled by it, not by their own extremes, so that level
            and amplitude survive.
        resize: "bilinear" resizes the full field. "paa" first shortens the series by window
            means, as pyts does.
        overlapping: Make the windows of "paa" and of "mtf" all as wide, so that neighbours may
            share a sample. It implies `resize="paa"`.
        n_bins: For "mtf", how many bins the values fall into.
        strategy: For "mtf", where the bins' edges lie: "quantile", "uniform" or "normal".
        lengths: `(B,)`. Each series gets the image that it would have alone, whatever lies past
            its length.
        dtype: float32, bfloat16, float16 or float64.
        memory_format: `torch.contiguous_format` or `torch.channels_last`.
        out: A tensor to write into, of the result's shape, dtype and device, in either memory
            format.
    """
    config = resolve_config(
        size=size,
        fields=fields,
        dimension=dimension,
        time_delay=time_delay,
        norm=norm,
        threshold=threshold,
        percentage=percentage,
        normalize=normalize,
        sample_range=sample_range,
        resize=resize,
        overlapping=overlapping,
        n_bins=n_bins,
        strategy=strategy,
        dtype=dtype,
        memory_format=memory_format,
    )
    x, lengths = inputs.as_series(x, lengths)
    axes = x.ndim
    if axes > 3:
        raise ValueError(
            "x must be (time,), (batch, time) or (batch, channels, time); "
            f"got shape {tuple(x.shape)}. Merge the leading axes with x.flatten(0, -3)."
        )
    series, config = inputs.as_batch(x, lengths, data_range, config)
    samples, channels, _ = series.values.shape
    planes = channels * config.field_count
    leading = (planes,) if axes == 1 else (samples, planes)
    if "mtf" in config.fields:
        return markov.make_images(series, config, leading, out)
    return operator.make_images(series, config, leading, out)


def single_field_config(
    field: str, size: int | None, options: Mapping[str, Any], **own_options: Any
) -> KernelConfig:
    """The config of a transform that makes one field, with the textbook's defaults.

    `options` are its user's `**options`, and `own_options` those that its signature spells out.
    """
    settings = {**SINGLE_FIELD_DEFAULTS, "size": size, "fields": field, **own_options}
    for name, value in options.items():
        if name not in _OPTION_NAMES:
            raise TypeError(
                f"there is no option {name!r}; the options are {', '.join(_OPTION_NAMES)}."
            )
        if name not in ("lengths", "data_range", "out"):
            settings[name] = value
    return resolve_config(**settings)


_OPTION_NAMES = tuple(Options.__annotations__)


def _single_field(x: SeriesLike, config: KernelConfig, options: Options) -> Tensor:
    x, lengths = inputs.as_series(x, options.get("lengths"))
    series, config = inputs.as_batch(x, lengths, options.get("data_range"), config)
    if config.fields == "mtf":
        return markov.make_images(series, config, x.shape[:-1], options.get("out"))
    return operator.make_images(series, config, x.shape[:-1], options.get("out"))


def gasf(x: SeriesLike, size: int | None = None, **options: Unpack[Options]) -> Tensor:
    """The Gramian angular summation field, cos(φᵢ + φⱼ): `(..., n)` to `(..., size, size)`.

    Options are `fuse`'s.
    """
    return _single_field(x, single_field_config("gasf", size, options), options)


def gadf(x: SeriesLike, size: int | None = None, **options: Unpack[Options]) -> Tensor:
    """The Gramian angular difference field, sin(φᵢ − φⱼ): `(..., n)` to `(..., size, size)`.

    Options are `fuse`'s.
    """
    return _single_field(x, single_field_config("gadf", size, options), options)


def recurrence_plot(x: SeriesLike, size: int | None = None, **options: Unpack[Options]) -> Tensor:
    """Distances between states, or where they are small: `(..., n)` to `(..., size, size)`.

    Options are `fuse`'s, with the textbook defaults `dimension=1`, `time_delay=1` and
    `normalize=False`.
    """
    return _single_field(x, single_field_config("rp", size, options), options)


def mtf(
    x: SeriesLike,
    size: int | None = None,
    *,
    n_bins: int = 8,
    strategy: Strategy = "quantile",
    **options: Unpack[Options],
) -> Tensor:
    """The Markov transition field, as pyts has it: `(..., n)` to `(..., size, size)`.

    Pixel (i, j) is the chance that a step from sample i's bin lands in sample j's. A smaller image
    is the mean over blocks, whatever `resize` says, and there is no larger one. Options are
    `fuse`'s.
    """
    config = single_field_config("mtf", size, options, n_bins=n_bins, strategy=strategy)
    return _single_field(x, config, options)


def inverse_gasf(images: SeriesLike) -> Tensor:
    """The scaled series back from its summation field: `(..., s, s)` to `(..., s)`.

    The field must have been made with `sample_range=(0, 1)`, at full resolution or by "paa". Only
    its diagonal is read.
    """
    fields = inputs.as_tensor("images", images)
    if fields.ndim < 2 or fields.shape[-1] != fields.shape[-2]:
        raise ValueError(f"images must be square, of shape (..., s, s); got {tuple(fields.shape)}.")
    dtype = torch.promote_types(fields.dtype, torch.float32)
    diagonal = fields.diagonal(dim1=-2, dim2=-1).to(dtype)
    return safe_sqrt(((diagonal + 1) / 2).clamp(0, 1))  # cos 2φ = 2 cos² φ − 1
