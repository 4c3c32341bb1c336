"""The tensors that images are written to: their shape, their memory, and the checks of `out=`."""

import math
from typing import Any

import torch
from torch import Tensor

from fusiongaf.imaging.eager import is_eager
from fusiongaf.imaging.kernel_config import KernelConfig
from fusiongaf.options.messages import Message, Option

_ALWAYS_FITS = (
    1 << 28
)  # bytes. Below this, asking how much memory is free costs more than it saves.


def batch_shape(x: Tensor, config: KernelConfig) -> tuple[int, int, int, int]:
    """The shape of the images of `x`, which is (batch, channels, time)."""
    samples, channels, _ = x.shape
    return samples, channels * config.field_count, config.size, config.columns


def allocate(x: Tensor, shape: tuple[int, int, int, int], config: KernelConfig) -> Tensor:
    """Uninitialized images on the device of `x`."""
    if not config.channels_last:
        return x.new_empty(*shape, dtype=config.dtype)
    _, channels, rows, columns = shape
    strides = (rows * columns * channels, 1, columns * channels, channels)
    return x.new_empty_strided(shape, strides, dtype=config.dtype)


def check_memory(x: Tensor, shape: tuple[int, ...], pixel_bytes: int) -> None:
    """Refuse images of this shape if they cannot fit on the device of `x`."""
    if type(x) is not Tensor or torch.compiler.is_compiling():
        return
    needed = math.prod(shape) * pixel_bytes
    if needed < _ALWAYS_FITS:
        return
    if x.is_cpu:
        import psutil

        available = psutil.virtual_memory().available
    elif x.is_cuda:
        available = torch.cuda.get_device_properties(x.device).total_memory
    else:
        return
    if needed > available:
        message = Message(
            f"images of shape {shape} need {needed / 1e9:,.1f} GB of memory, and {x.device} has "
            f"{available / 1e9:,.1f} GB. Pass a smaller ",
            Option("size", bare=True),
            ", or fewer series at a time.",
            kind="too-large",
        )
        raise ValueError(message)


def check_out(out: Any, shape: tuple[int, ...], x: Tensor, config: KernelConfig) -> None:
    """Refuse an `out` that cannot take the result."""
    if not isinstance(out, Tensor):
        raise TypeError(f"out must be a tensor, got {type(out).__name__}.")
    if out.shape != shape or out.dtype != config.dtype or out.device != x.device:
        raise ValueError(
            f"out must have shape {shape} and dtype={config.dtype} on {x.device}; "
            f"got {tuple(out.shape)} and {out.dtype} on {out.device}."
        )
    if (x.requires_grad or out.requires_grad) and torch.is_grad_enabled():
        raise ValueError(
            "out= cannot carry a gradient. Leave it out, or call under torch.no_grad()."
        )


def overlaps(out: Tensor, x: Tensor) -> bool:
    """Whether `out`, which has no gaps, lies among the addresses that `x` spans."""
    out_start = out.data_ptr()
    x_start = x.data_ptr()
    if x_start >= out_start:
        return x_start < out_start + out.nbytes
    if x.is_contiguous():
        return out_start < x_start + x.nbytes
    last = sum((count - 1) * stride for count, stride in zip(x.shape, x.stride(), strict=True))
    return out_start < x_start + (last + 1) * x.itemsize


def contiguous_buffer(
    x: Tensor, shape: tuple[int, int, int, int], config: KernelConfig, out: Tensor | None
) -> Tensor:
    """Where a directly called kernel writes: in a checked `out` if it can, else in new memory."""
    if out is not None and is_eager(out) and out.is_contiguous() and not overlaps(out, x):
        return out.view(*shape)
    if config.channels_last:
        config = config._replace(channels_last=False)
    return allocate(x, shape, config)


def finish(
    images: Tensor, config: KernelConfig, leading: tuple[int, ...], out: Tensor | None
) -> Tensor:
    """Give images made outside the operator their type, layout and shape, or copy them to `out`."""
    shape = (*leading, config.size, config.columns)
    if out is not None:
        return out.copy_(images.view(shape))  # This copies nothing if they are already there.
    if images.dtype != config.dtype:
        images = images.to(config.dtype)
    return images.contiguous(memory_format=config.memory_format).view(*shape)
