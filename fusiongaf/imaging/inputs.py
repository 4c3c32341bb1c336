"""Series, lengths and ranges as users pass them, turned into tensors and checked."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from fusiongaf.imaging.backends.interface import Series, widest_float
from fusiongaf.imaging.kernel_config import FULL_RESOLUTION, KernelConfig
from fusiongaf.options.imaging import TIME_IS_LAST, check_pair
from fusiongaf.options.messages import Message, Option

_DATA_RANGE = Option("data_range", bare=True)


def as_tensor(name: str, value: Any) -> Tensor:
    """A tensor that shares memory with `value` where torch can. Python floats become float64."""
    if isinstance(value, Tensor):
        if value.is_complex() or value.layout != torch.strided or value.is_nested:
            raise TypeError(
                f"{name} must be a dense tensor of real numbers, "
                f"got {value.dtype} in {value.layout}."
            )
        return value
    if isinstance(value, (list, tuple)) and value and isinstance(value[0], Tensor):
        return torch.stack(list(value))
    if torch.compiler.is_compiling():
        return torch.as_tensor(np.asarray(value))
    array = np.asarray(value)
    if array.dtype.kind not in "fiub":
        raise TypeError(
            f"{name} must hold real numbers, got {type(value).__name__} of {array.dtype}."
        )
    if np.ma.is_masked(value):
        array = np.where(value.mask, np.nan, array)
    if not _torch_can_share(array):
        array = array.astype(np.float64)
    # `from_numpy` warns of a read-only array, though nothing here writes to it.
    return torch.from_numpy(array) if array.flags.writeable else torch.from_dlpack(array)


def _torch_can_share(array: np.ndarray) -> bool:
    if not (array.dtype.isnative and array.flags.aligned):
        return False
    return array.itemsize <= 8 and min(array.strides, default=0) >= 0


def as_series(x: Any, lengths: Any) -> tuple[Tensor, Any]:
    """`x` as one tensor, and its lengths. A list of unequal series is padded, and gives its own."""
    if not isinstance(x, Tensor):
        if isinstance(x, np.ndarray) and not torch.compiler.is_compiling() and x.dtype == object:
            x = x.tolist()
        if isinstance(x, (list, tuple)) and x and _is_series(x[0]):
            return _stack_series([as_tensor("each series of x", series) for series in x], lengths)
    x = as_tensor("x", x)
    if x.ndim == 0:
        raise ValueError("x must be a series or a batch of series, got a single number.")
    return x, lengths


def _is_series(item: Any) -> bool:
    return isinstance(item, (list, tuple)) or getattr(item, "ndim", 0) > 0


def _stack_series(series: list[Tensor], lengths: Any) -> tuple[Tensor, Any]:
    first = series[0]
    for index, other in enumerate(series):
        same_channels = other.ndim == first.ndim and other.shape[:-1] == first.shape[:-1]
        if not same_channels or other.device != first.device:
            raise ValueError(
                f"the series of x may differ only in length, but x[0] is {_describe(first)} and "
                f"x[{index}] is {_describe(other)}. {TIME_IS_LAST}"
            )
    if any(other.dtype != first.dtype for other in series):
        series = [other.to(widest_float(first.device)) for other in series]
    if all(other.shape == first.shape for other in series):
        return torch.stack(series), lengths
    if lengths is not None:
        raise ValueError(
            "x is a list of unequal series, which have their own lengths: leave lengths out."
        )
    padded = pad_sequence([other.movedim(-1, 0) for other in series], batch_first=True)
    return padded.movedim(1, -1), [other.shape[-1] for other in series]


def as_batch(
    x: Tensor, lengths: Any, data_range: Any, config: KernelConfig
) -> tuple[Series, KernelConfig]:
    """`x` as (batch, channels, time), and the config with a size in place of full resolution.

    `lengths` goes along the first leading axis. Of two or more, the last is the channels.
    """
    shape = x.shape
    length = shape[-1]
    if config.size == FULL_RESOLUTION:
        config = config._replace(size=_full_size(length, lengths, config))
    min_length = config.min_length
    if length < min_length:
        config.check_length(length)
    if len(shape) == 1:
        x = x[None, None]
    elif len(shape) == 2:
        x = x.unsqueeze(1)
    if lengths is not None:
        lengths = as_lengths(lengths, x, config)
    if len(shape) > 3:
        x = x.flatten(0, -3)
        if lengths is not None:
            lengths = lengths.repeat_interleave(math.prod(shape[1:-2]))
    bounds = None if data_range is None else _as_bounds(data_range, x)
    return Series(x, lengths, bounds, min_length), config


def _full_size(length: int, lengths: Any, config: KernelConfig) -> int:
    """A line for each sample or, in a recurrence plot alone, for each state."""
    if lengths is not None:
        message = Message(
            "series of unequal lengths need a ",
            Option("size", bare=True),
            ", since their full-resolution images would differ.",
        )
        raise ValueError(message)
    if config.fields == "rp":
        return max(length - config.embedding_span, 1)
    return length


def as_lengths(lengths: Any, x: Tensor, config: KernelConfig | None = None) -> Tensor:
    """One int64 length for each item along the first axis of `x`, which is (batch, ..., time)."""
    lengths = as_tensor("lengths", lengths)
    _check_device("lengths", lengths, x)
    if lengths.shape != x.shape[:1]:
        raise ValueError(
            f"lengths must have shape ({x.shape[0]},), one for each sample; "
            f"got {tuple(lengths.shape)}."
        )
    if lengths.numel() == 0:
        return lengths.long()
    if lengths.is_floating_point() or lengths.dtype == torch.bool:
        raise TypeError(f"lengths must be whole numbers, got {lengths.dtype}.")
    lengths = lengths.long()
    if _on_host(lengths):
        values = lengths.tolist()
        if max(values) > x.shape[-1]:
            raise ValueError(
                f"lengths holds {max(values)}, but the series have only {x.shape[-1]} samples."
            )
        if config is not None:
            config.check_length(min(values), "series with lengths as low as")
    return lengths


def stack_range(data_range: Any) -> Tensor:
    """`data_range` as a tensor of shape (2,) or (2, channels), in its device's widest float."""
    if isinstance(data_range, Tensor) and data_range.shape[:1] == (2,):
        ends = as_tensor("data_range", data_range)
        return ends.detach().to(widest_float(ends.device))
    low, high = check_pair("data_range", data_range)
    low = as_tensor("data_range", low)
    high = as_tensor("data_range", high)
    if low.device != high.device or (low.ndim and high.ndim and low.shape != high.shape):
        detail = f"'s two ends must be alike, got {_describe(low)} and {_describe(high)}."
        raise ValueError(Message(_DATA_RANGE, detail))
    dtype = widest_float(low.device)
    return torch.stack(torch.broadcast_tensors(low.to(dtype), high.to(dtype))).detach()


def _as_bounds(data_range: Any, x: Tensor) -> Tensor:
    """`data_range` as (1, channels or 1, 2), for `x` of shape (batch, channels, time)."""
    ends = stack_range(data_range)
    _check_device("data_range", ends, x)
    if ends.shape[1:] not in ((), (1,), x.shape[1:2]):
        detail = (
            f" must be two numbers, or two vectors with a value for each of x's {x.shape[1]} "
            f"channels; got two of shape {tuple(ends.shape[1:])}. "
            "One multivariate sample is x[None]."
        )
        raise ValueError(Message(_DATA_RANGE, detail))
    bounds = ends.reshape(2, -1).T[None]
    if _on_host(bounds):
        for low, high in bounds.tolist()[0]:
            if not -math.inf < low < high < math.inf:
                detail = f" must be finite, with low < high; got low={low} and high={high}."
                raise ValueError(Message(_DATA_RANGE, detail))
    return bounds


def _on_host(tensor: Tensor) -> bool:
    """Whether its values can be read with no wait. If not, a bad one gives NaN images."""
    if torch.compiler.is_compiling():
        return False
    return tensor.is_cpu and type(tensor) is Tensor and torch.func.debug_unwrap(tensor) is tensor


def _check_device(name: str, tensor: Tensor, x: Tensor) -> None:
    if not tensor.is_cpu and tensor.device != x.device:
        raise ValueError(
            f"{name} is on {tensor.device} and x is on {x.device}: put it on x's device or the CPU."
        )


def _describe(tensor: Tensor) -> str:
    return f"shape {tuple(tensor.shape)} on {tensor.device}"
