"""`fusiongaf::fuse` and `fusiongaf::fuse_into`: the operators that tracers, compilers and `vmap` see.

Both take series (batch, channels, time), optional lengths (batch,), optional bounds that broadcast to
(batch, channels, 2), and then the fields of a `KernelConfig`. They are registered through `torch.library.Library`,
since `custom_op` costs several times as much a call and imports the compiler.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from fusiongaf.imaging.kernel_config import KernelConfig

from . import backends
from .backends import portable
from .backends.interface import Series
from .eager import is_eager
from .inputs import check_out, check_room

_TYPES = {int: "int", float: "float", str: "str", bool: "bool", torch.dtype: "ScalarType"}
_SYMBOLIC = ("size", "time_delay", "split", "width")  # these may follow a tensor's shape
_ARGUMENTS = "Tensor x, Tensor? lengths, Tensor? bounds, " + ", ".join(
    f"{'SymInt' if name in _SYMBOLIC else _TYPES[kind]} {name}" for name, kind in KernelConfig.__annotations__.items()
)

_library = torch.library.Library("fusiongaf", "DEF")
_library.define(f"fuse({_ARGUMENTS}) -> Tensor", tags=torch.Tag.pt2_compliant_tag)
_library.define(f"fuse_into(Tensor(a!) out, {_ARGUMENTS}) -> ()", tags=torch.Tag.pt2_compliant_tag)
fuse = torch.ops.fusiongaf.fuse.default
fuse_into = torch.ops.fusiongaf.fuse_into.default


def output_shape(x: Tensor, config: KernelConfig) -> tuple[int, int, int, int]:
    samples, channels, _ = x.shape
    return samples, channels * config.field_count, config.size, config.columns


def needs_gradient(x: Tensor) -> bool:
    return (x.requires_grad and torch.is_grad_enabled()) or forward_ad.unpack_dual(x).tangent is not None


def paint(series: Series, config: KernelConfig, leading: tuple[int, ...], out: Tensor | None) -> Tensor:
    """Calls one of the two, for a result of shape (*leading, rows, columns)."""
    x, lengths, bounds, _ = series
    if out is None:
        # The dispatcher takes longer than painting a small batch, and with nobody listening would only come back here.
        if is_eager(x, lengths, bounds) and not needs_gradient(x):
            images = _painted(series, config)
        elif _NativeGradient.serves(series, config):
            images = _NativeGradient.apply(x, lengths, bounds, config)
        else:
            images = fuse(x, lengths, bounds, *config)
        return images if len(leading) == 2 and leading[0] == x.shape[0] else images.view(*leading, *images.shape[2:])
    check_out(out, (*leading, config.size, config.columns), x, config)
    if out.ndim > 4 and not out.is_contiguous():
        raise ValueError(f"out must be contiguous, got strides {out.stride()}.")
    fuse_into(out.view(output_shape(x, config)), x, lengths, bounds, *config)
    return out


def _empty(x: Tensor, config: KernelConfig) -> Tensor:
    shape = _, planes, rows, columns = output_shape(x, config)
    if config.channels_last:
        return x.new_empty_strided(shape, (rows * columns * planes, 1, columns * planes, planes), dtype=config.dtype)
    return x.new_empty(shape, dtype=config.dtype)


def _painted(series: Series, config: KernelConfig) -> Tensor:
    check_room(series.values, output_shape(series.values, config), config.dtype.itemsize)
    out = _empty(series.values, config)
    backends.forward(series, config, out)
    return out


def _fuse(x: Tensor, lengths: Tensor | None, bounds: Tensor | None, *fields: Any) -> Tensor:
    config = KernelConfig(*fields)
    return _painted(Series(x, lengths, bounds, config.min_length), config)


def _extent(tensor: Tensor) -> tuple[int, int]:
    last = sum((count - 1) * stride for count, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.itemsize


def _fuse_into(out: Tensor, x: Tensor, lengths: Tensor | None, bounds: Tensor | None, *fields: Any) -> None:
    config = KernelConfig(*fields)
    if out.shape != output_shape(x, config):
        raise ValueError(f"out has shape {tuple(out.shape)}, which does not fit x of shape {tuple(x.shape)}.")
    if not (out.is_contiguous() or out.is_contiguous(memory_format=torch.channels_last)):
        raise ValueError(f"out must be contiguous or channels-last, got strides {out.stride()}.")
    (start, end), (x_start, x_end) = _extent(out), _extent(x)
    if out.numel() and start < x_end and x_start < end:
        raise ValueError("out shares memory with x, which it would overwrite. Pass a separate tensor.")
    config = config._replace(dtype=out.dtype, channels_last=not out.is_contiguous())
    backends.forward(Series(x, lengths, bounds, config.min_length), config, out)
    torch.autograd.graph.increment_version(out)


def _differentiable(x: Tensor, lengths: Tensor | None, bounds: Tensor | None, config: KernelConfig) -> Tensor:
    # The planes, their stack, and at least as much again for backward.
    check_room(x, output_shape(x, config), 3 * config.dtype.itemsize)
    plot = None
    if config.thresholded:  # it has no gradient, so the fast kernels can paint it
        plot = fuse(x.detach(), lengths, bounds, *config._replace(fields="rp"))
    series = Series(x, lengths, bounds, config.min_length)
    return portable.render(*backends.prepare_inputs(portable, series, config), config, plot)


class _NativeGradient(torch.autograd.Function):
    """The CPU kernel in both directions. A gradient that is itself to be differentiated comes from plain torch."""

    @staticmethod
    def serves(series: Series, config: KernelConfig) -> bool:
        plain = not (config.paa or config.split or config.corners or (config.thresholded and not config.has_gaf))
        return bool(plain and backends.for_direct_call(series, config).CAPABILITIES.gradients and forward_ad.unpack_dual(series.values).tangent is None)

    @staticmethod
    def forward(context: Any, x: Tensor, lengths: Tensor | None, bounds: Tensor | None, config: KernelConfig) -> Tensor:
        context.save_for_backward(x, lengths, bounds)
        context.config = config
        return _fuse(x, lengths, bounds, *config)

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, None, None, None]:
        (x, lengths, bounds), config, again = context.saved_tensors, context.config, torch.is_grad_enabled()
        series = Series(x, lengths, bounds, config.min_length)
        if not again and is_eager(upstream) and (native := backends.for_direct_call(series, config)).CAPABILITIES.gradients:
            return native.backward(series, config, upstream), None, None, None
        with torch.enable_grad():
            images = _differentiable(x, lengths, bounds, config)
        return torch.autograd.grad(images, x, upstream, create_graph=again)[0], None, None, None


def _autograd(keys: Any, x: Tensor, lengths: Tensor | None, bounds: Tensor | None, *fields: Any) -> Tensor:
    if needs_gradient(x):
        return _differentiable(x, lengths, bounds, KernelConfig(*fields))
    with torch._C._AutoDispatchBelowAutograd():
        return fuse.redispatch(keys & torch._C._after_autograd_keyset, x, lengths, bounds, *fields)


def _vmap(info: Any, axes: tuple[int | None, ...], *arguments: Any) -> tuple[Tensor, int]:
    """Folds the mapped axis into the batch."""

    def leading(tensor: Tensor, axis: int | None) -> Tensor:
        return tensor.expand(info.batch_size, *tensor.shape) if axis is None else tensor.movedim(axis, 0)

    x, lengths, bounds, *fields = arguments
    x = leading(x, axes[0])
    if lengths is not None:
        lengths = leading(lengths, axes[1]).flatten()
    if bounds is not None:
        bounds = leading(bounds, axes[2]).expand(*x.shape[:3], 2).flatten(0, 1)
    return fuse(x.flatten(0, 1), lengths, bounds, *fields).unflatten(0, x.shape[:2]), 0


_library.impl("fuse", _fuse, "CompositeExplicitAutograd")
_library.impl("fuse", _autograd, "Autograd", with_keyset=True)
_library.impl("fuse", lambda x, lengths, bounds, *fields: _empty(x, KernelConfig(*fields)), "Meta")
torch.library.register_vmap(fuse, _vmap, lib=_library)
_library.impl("fuse_into", _fuse_into, "CompositeExplicitAutograd")
_library.impl("fuse_into", lambda *arguments: None, "Meta")
