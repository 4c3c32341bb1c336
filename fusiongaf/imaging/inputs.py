"""What users pass as series, lengths and ranges, turned into tensors and checked as far as the host can."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fusiongaf.imaging.kernel_config import FULL_RESOLUTION, KernelConfig

from .backends.interface import Series, widest_float
from .config import check_pair as pair

TIME_IS_LAST = "Time must be the last axis: if your data is (batch, time, channels), pass x.transpose(1, 2)."
_ALWAYS_FITS = 1 << 28  # bytes: below this, asking how much memory is free would cost more than it could save


def as_tensor(name: str, value: Any) -> Tensor:
    """Shares memory with `value` where torch can. Python floats become float64."""
    if isinstance(value, Tensor):
        if value.is_complex() or value.layout != torch.strided or value.is_nested:
            raise TypeError(f"{name} must be a dense tensor of real numbers, got {value.dtype} in {value.layout}.")
        return value
    if isinstance(value, (list, tuple)) and value and isinstance(value[0], Tensor):
        return torch.stack(list(value))
    if torch.compiler.is_compiling():
        return torch.as_tensor(np.asarray(value))
    array = np.asarray(value)
    if array.dtype.kind not in "fiub":
        raise TypeError(f"{name} must hold real numbers, got {type(value).__name__} of {array.dtype}.")
    if np.ma.is_masked(value):
        array = np.where(value.mask, np.nan, array)
    if not (array.dtype.isnative and array.flags.aligned) or array.itemsize > 8 or min(array.strides, default=0) < 0:
        array = array.astype(np.float64)
    return torch.from_numpy(array) if array.flags.writeable else torch.from_dlpack(array)


def _is_series(item: Any) -> bool:
    return isinstance(item, (list, tuple)) or getattr(item, "ndim", 0) > 0


def as_series(x: Any, lengths: Any) -> tuple[Tensor, Any]:
    """`x` as one tensor. A list of unequal series is padded, and brings its own lengths."""
    if not isinstance(x, Tensor):
        if isinstance(x, np.ndarray) and not torch.compiler.is_compiling() and x.dtype == object:
            x = x.tolist()
        if isinstance(x, (list, tuple)) and x and _is_series(x[0]):
            return _pad([as_tensor("each series of x", series) for series in x], lengths)
    x = as_tensor("x", x)
    if x.ndim == 0:
        raise ValueError("x must be a series or a batch of series, got a single number.")
    return x, lengths


def _pad(series: list[Tensor], lengths: Any) -> tuple[Tensor, Any]:
    first = series[0]
    for index, other in enumerate(series):
        if other.ndim != first.ndim or other.shape[:-1] != first.shape[:-1] or other.device != first.device:
            raise ValueError(
                f"the series of x may differ only in length, but x[0] is {tuple(first.shape)} on {first.device} and "
                f"x[{index}] is {tuple(other.shape)} on {other.device}. {TIME_IS_LAST}"
            )
    if any(other.dtype != first.dtype for other in series):
        series = [other.to(widest_float(first.device)) for other in series]
    if all(other.shape == first.shape for other in series):
        return torch.stack(series), lengths
    if lengths is not None:
        raise ValueError("x is a list of unequal series, which have their own lengths: leave lengths out.")
    padded = pad_sequence([other.movedim(-1, 0) for other in series], batch_first=True)
    return padded.movedim(1, -1), [other.shape[-1] for other in series]


def _on_host(tensor: Tensor) -> bool:
    """Whether its values can be read now, with no wait. Where they cannot, a bad one gives NaN images instead."""
    if torch.compiler.is_compiling():
        return False
    return tensor.is_cpu and type(tensor) is Tensor and torch.func.debug_unwrap(tensor) is tensor


def _beside(name: str, tensor: Tensor, x: Tensor) -> Tensor:
    if not tensor.is_cpu and tensor.device != x.device:
        raise ValueError(f"{name} is on {tensor.device} and x is on {x.device}: put it on x's device or the CPU.")
    return tensor


def _check_length(length: int, config: KernelConfig, subject: str = "series of length") -> None:
    if length >= config.min_length:
        return
    embedding = f"dimension={config.dimension}, time_delay={config.time_delay}"
    if length < 2 and config.dimension == 1:
        raise ValueError(f"{subject} {length} are too short: an image needs 2 samples. {TIME_IS_LAST}")
    if length < config.embedding_span + 2:
        raise ValueError(
            f"{subject} {length} are too short for {embedding}, which need {config.embedding_span + 2} samples. "
            f"Lower either one. {TIME_IS_LAST}"
        )
    if length < config.size and "mtf" in config.fields:
        raise ValueError(
            f"a Markov transition field cannot enlarge: it averages blocks, and size={config.size} needs as many "
            f"samples, but got {subject} {length}. Use size={length} or less."
        )
    raise ValueError(
        f"resize='paa' cannot enlarge: it averages windows, and size={config.size}"
        f"{f' with {embedding}' if config.embedding_span else ''} needs {config.min_length} samples, "
        f"but got {subject} {length}. Use size={length - config.embedding_span} or less, or resize='bilinear'."
    )


def _as_lengths(lengths: Any, x: Tensor, config: KernelConfig) -> Tensor:
    """One int64 length for each item along the first axis of `x`, which is (batch, ..., time)."""
    lengths = _beside("lengths", as_tensor("lengths", lengths), x)
    if lengths.shape != x.shape[:1]:
        raise ValueError(f"lengths must have shape ({x.shape[0]},), one for each sample; got {tuple(lengths.shape)}.")
    if lengths.numel() and (lengths.is_floating_point() or lengths.dtype == torch.bool):
        raise TypeError(f"lengths must be whole numbers, got {lengths.dtype}.")
    lengths = lengths.long()
    if _on_host(lengths) and (values := lengths.tolist()):
        if max(values) > x.shape[-1]:
            raise ValueError(f"lengths holds {max(values)}, but the series have only {x.shape[-1]} samples.")
        _check_length(min(values), config, "series with lengths as low as")
    return lengths


def stack_range(data_range: Any) -> Tensor:
    """`data_range` as a tensor of shape (2,) or (2, channels), in the widest float that its device has."""
    if isinstance(data_range, Tensor) and data_range.shape[:1] == (2,):
        ends = as_tensor("data_range", data_range)
    else:
        low, high = (as_tensor("data_range", end) for end in pair("data_range", data_range))
        if low.device != high.device or (low.ndim and high.ndim and low.shape != high.shape):
            raise ValueError(
                f"data_range's two ends must be alike, got shape {tuple(low.shape)} on {low.device} "
                f"and shape {tuple(high.shape)} on {high.device}."
            )
        wide = widest_float(low.device)
        ends = torch.stack(torch.broadcast_tensors(low.to(wide), high.to(wide)))
    return ends.detach().to(widest_float(ends.device))


def _as_bounds(data_range: Any, x: Tensor) -> Tensor:
    """`data_range` as (1, channels or 1, 2), for `x` of shape (batch, channels, time)."""
    ends = _beside("data_range", stack_range(data_range), x)
    if ends.shape[1:] not in ((), (1,), x.shape[1:2]):
        raise ValueError(
            f"data_range must be two numbers, or two vectors with a value for each of x's {x.shape[1]} channels; "
            f"got two of shape {tuple(ends.shape[1:])}. One multivariate sample is x[None]."
        )
    bounds = ends.reshape(2, -1).T[None]
    if _on_host(bounds):
        for low, high in bounds.tolist()[0]:
            if not -np.inf < low < high < np.inf:
                raise ValueError(f"data_range must be finite, with low < high; got low={low} and high={high}.")
    return bounds


def as_batch(x: Tensor, lengths: Any, data_range: Any, config: KernelConfig) -> tuple[Series, KernelConfig]:
    """`x` as (batch, channels, time), and the config with its size settled.

    Of the leading axes, `lengths` goes along the first. Where there are two or more, the last is the channels.
    """
    length = x.shape[-1]
    if config.size == FULL_RESOLUTION:
        if lengths is not None:
            raise ValueError("series of unequal lengths need a size, since their full-resolution images would differ.")
        config = config._replace(size=max(length - config.embedding_span, 1) if config.fields == "rp" else length)
    _check_length(length, config)
    if x.ndim < 3:
        x = x.unsqueeze(1) if x.ndim == 2 else x[None, None]
    if lengths is not None:
        lengths = _as_lengths(lengths, x, config)
    if x.ndim > 3:
        lengths = None if lengths is None else lengths.repeat_interleave(math.prod(x.shape[1:-2]))
        x = x.flatten(0, -3)
    return Series(x, lengths, None if data_range is None else _as_bounds(data_range, x), config.min_length), config


def check_room(x: Tensor, shape: tuple[int, ...], pixel_bytes: int) -> None:
    """Refuses images of this shape if they cannot fit on the device of `x`."""
    if type(x) is not Tensor or torch.compiler.is_compiling():
        return
    if (needed := math.prod(shape) * pixel_bytes) < _ALWAYS_FITS or not (x.is_cpu or x.is_cuda):
        return
    import psutil

    room = psutil.virtual_memory().available if x.is_cpu else torch.cuda.get_device_properties(x.device).total_memory
    if needed > room:
        raise ValueError(
            f"images of shape {shape} need {needed / 1e9:,.1f} GB of memory, and {x.device} has {room / 1e9:,.1f} GB. "
            "Pass a smaller size, or fewer series at a time."
        )


def check_out(out: Any, shape: tuple[int, ...], x: Tensor, config: KernelConfig) -> None:
    if not isinstance(out, Tensor):
        raise TypeError(f"out must be a tensor, got {type(out).__name__}.")
    if out.shape != shape or out.dtype != config.dtype or out.device != x.device:
        raise ValueError(
            f"out must have shape {shape} and dtype={config.dtype} on {x.device}; "
            f"got {tuple(out.shape)} and {out.dtype} on {out.device}."
        )
    if torch.is_grad_enabled() and (x.requires_grad or out.requires_grad):
        raise ValueError("out= cannot carry a gradient. Leave it out, or call under torch.no_grad().")
