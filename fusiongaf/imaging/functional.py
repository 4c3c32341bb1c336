"""`fuse`, and each of its fields alone."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Unpack

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from fusiongaf.imaging.kernel_config import KernelConfig, resolve_config

from . import inputs, markov, operator
from .backends.interface import Series
from .backends.portable.tables import root
from .config import Strategy

SeriesLike = Tensor | ArrayLike | Sequence[Tensor]


class Options(TypedDict, total=False):
    """The options that the single-field transforms share with `fuse`."""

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
    fields: str | Sequence[str] = ("gasf", "gadf", "rp"),
    dimension: int = 3,
    time_delay: int = 4,
    norm: Literal["l1", "l2", "linf"] = "l2",
    threshold: float | Literal["point", "distance"] | None = None,
    percentage: float = 10,
    normalize: bool = True,
    sample_range: tuple[float, float] = (-1, 1),
    data_range: SeriesLike | None = None,
    resize: Literal["bilinear", "paa"] = "bilinear",
    n_bins: int = 8,
    strategy: Strategy = "quantile",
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
        fields: Any of "gasf", "gadf", "rp" and "mtf", in channel order.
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
        n_bins: For "mtf", how many bins the values fall into.
        strategy: For "mtf", where the bins' edges lie: "quantile", "uniform" or "normal".
        lengths: `(B,)`. Each series gets the image that it would have alone, whatever lies past its length.
        dtype: float32, bfloat16, float16 or float64.
        memory_format: `torch.contiguous_format` or `torch.channels_last`.
        out: A tensor of the result's shape, dtype and device to write into, in either memory format.
    """
    config = resolve_config(size=size,fields=fields,dimension=dimension,time_delay=time_delay,norm=norm,threshold=threshold,percentage=percentage,normalize=normalize,sample_range=sample_range,resize=resize,n_bins=n_bins,strategy=strategy,dtype=dtype,memory_format=memory_format,)
    x, lengths = inputs.as_series(x, lengths)
    if x.ndim > 3:
        raise ValueError(
            f"x must be (time,), (batch, time) or (batch, channels, time); got shape {tuple(x.shape)}. "
            "Merge the leading axes with x.flatten(0, -3)."
        )
    series, config = inputs.as_batch(x, lengths, data_range, config)
    samples, channels, _ = series.values.shape
    leading = (samples, channels * config.field_count)[x.ndim == 1 :]
    if "mtf" in config.fields:
        return deliver(markov.fuse(series, config), series, config, leading, out)
    return operator.paint(series, config, leading, out)


def deliver(images: Tensor, series: Series, config: KernelConfig, leading: tuple[int, ...], out: Tensor | None) -> Tensor:
    """Hands over images that plain torch made, as `operator.paint` would have."""
    shape = (*leading, *images.shape[-2:])
    if out is None:
        return images.to(config.dtype).contiguous(memory_format=config.memory_format).view(shape)
    inputs.check_out(out, shape, series.values, config)
    return out.copy_(images.view(shape))


_REQUESTED = ("dimension", "time_delay", "norm", "threshold", "percentage", "normalize", "sample_range", "resize")
_TEXTBOOK = {name: (fuse.__kwdefaults__ or {})[name] for name in Options.__annotations__}
_TEXTBOOK |= {"dimension": 1, "time_delay": 1, "normalize": False}


def settle(field: str, size: int | None, options: Mapping[str, Any], **binning: Any) -> tuple[KernelConfig, dict[str, Any]]:
    """The config for one field, and all of its options, with the textbook's defaults."""
    for name in options:
        if name not in _TEXTBOOK:
            raise TypeError(f"there is no option {name!r}; the options are {', '.join(_TEXTBOOK)}.")
    given: dict[str, Any] = {**_TEXTBOOK, **options}
    return resolve_config(size=size, fields=field, **{name: given[name] for name in (*_REQUESTED, "dtype", "memory_format")}, **binning), given


def _one_field(field: str, x: Any, size: int | None, options: Options, **binning: Any) -> Tensor:
    config, given = settle(field, size, options, **binning)
    x, lengths = inputs.as_series(x, given["lengths"])
    series, config = inputs.as_batch(x, lengths, given["data_range"], config)
    if field == "mtf":
        return deliver(markov.fuse(series, config), series, config, x.shape[:-1], given["out"])
    return operator.paint(series, config, x.shape[:-1], given["out"])


def gasf(x: SeriesLike, size: int | None = None, **options: Unpack[Options]) -> Tensor:
    """The Gramian angular summation field, cos(φᵢ + φⱼ): `(..., n)` to `(..., size, size)`. Options are `fuse`'s."""
    return _one_field("gasf", x, size, options)


def gadf(x: SeriesLike, size: int | None = None, **options: Unpack[Options]) -> Tensor:
    """The Gramian angular difference field, sin(φᵢ − φⱼ): `(..., n)` to `(..., size, size)`. Options are `fuse`'s."""
    return _one_field("gadf", x, size, options)


def recurrence_plot(x: SeriesLike, size: int | None = None, **options: Unpack[Options]) -> Tensor:
    """Distances between states, or where they are under a threshold: `(..., n)` to `(..., size, size)`.

    Options are `fuse`'s, with the textbook defaults `dimension=1`, `time_delay=1` and `normalize=False`.
    """
    return _one_field("rp", x, size, options)


def mtf(
    x: SeriesLike,
    size: int | None = None,
    *,
    n_bins: int = 8,
    strategy: Strategy = "quantile",
    **options: Unpack[Options],
) -> Tensor:
    """The Markov transition field, as pyts has it: `(..., n)` to `(..., size, size)`. Options are `fuse`'s.

    Pixel (i, j) is the chance that a step from sample i's bin lands in sample j's. A smaller image is the mean
    over blocks, whatever `resize` says, and there is no larger one.
    """
    return _one_field("mtf", x, size, options, n_bins=n_bins, strategy=strategy)


def inverse_gasf(images: SeriesLike) -> Tensor:
    """The scaled series back from its summation field: `(..., s, s)` to `(..., s)`.

    The field must have been made with `sample_range=(0, 1)`, at full resolution or by "paa". It reads the diagonal.
    """
    fields = inputs.as_tensor("images", images)
    if fields.ndim < 2 or fields.shape[-1] != fields.shape[-2]:
        raise ValueError(f"images must be square, of shape (..., s, s); got {tuple(fields.shape)}.")
    diagonal = fields.diagonal(dim1=-2, dim2=-1).to(torch.promote_types(fields.dtype, torch.float32))
    return root(((diagonal + 1) / 2).clamp(0, 1))  # cos 2φ = 2 cos² φ − 1
