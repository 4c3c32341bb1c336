"""`fusiongaf::fuse` and `fusiongaf::fuse_into`: the operators that tracers, compilers and `vmap` see.

Both take series (batch, channels, time), optional lengths (batch,), optional bounds that broadcast to
(batch, channels, 2), and then the fields of a `Request`. They are registered through `torch.library.Library`,
since `custom_op` costs several times as much a call and imports the compiler.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from . import backends
from .backends import portable
from .backends.interface import Series
from .eager import is_eager
from .inputs import check_out, check_room
from .request import Request

_TYPES = {int: "int", float: "float", str: "str", bool: "bool", torch.dtype: "ScalarType"}
_SYMBOLIC = ("size", "time_delay", "split", "width")  # these may follow a tensor's shape
_ARGUMENTS = "Tensor x, Tensor? lengths, Tensor? bounds, " + ", ".join(
    f"{'SymInt' if name in _SYMBOLIC else _TYPES[kind]} {name}" for name, kind in Request.__annotations__.items()
)

_library = torch.library.Library("fusiongaf", "DEF")
_library.define(f"fuse({_ARGUMENTS}) -> Tensor", tags=torch.Tag.pt2_compliant_tag)
_library.define(f"fuse_into(Tensor(a!) out, {_ARGUMENTS}) -> ()", tags=torch.Tag.pt2_compliant_tag)
fuse = torch.ops.fusiongaf.fuse.default
fuse_into = torch.ops.fusiongaf.fuse_into.default


def output_shape(x: Tensor, request: Request) -> tuple[int, int, int, int]:
    samples, channels, _ = x.shape
    return samples, channels * request.field_count, request.size, request.columns


def needs_gradient(x: Tensor) -> bool:
    return (x.requires_grad and torch.is_grad_enabled()) or forward_ad.unpack_dual(x).tangent is not None


def paint(series: Series, request: Request, leading: tuple[int, ...], out: Tensor | None) -> Tensor:
    """Calls one of the two, for a result of shape (*leading, rows, columns)."""
    x, lengths, bounds, _ = series
    if out is None:
        # The dispatcher takes longer than painting a small batch, and with nobody listening would only come back here.
        if is_eager(x, lengths, bounds) and not needs_gradient(x):
            images = _painted(series, request)
        elif _NativeGradient.serves(series, request):
            images = _NativeGradient.apply(x, lengths, bounds, request)
        else:
            images = fuse(x, lengths, bounds, *request)
        return images if len(leading) == 2 and leading[0] == x.shape[0] else images.view(*leading, *images.shape[2:])
    check_out(out, (*leading, request.size, request.columns), x, request)
    if out.ndim > 4 and not out.is_contiguous():
        raise ValueError(f"out must be contiguous, got strides {out.stride()}.")
    fuse_into(out.view(output_shape(x, request)), x, lengths, bounds, *request)
    return out


def _empty(x: Tensor, request: Request) -> Tensor:
    shape = _, planes, rows, columns = output_shape(x, request)
    if request.channels_last:
        return x.new_empty_strided(shape, (rows * columns * planes, 1, columns * planes, planes), dtype=request.dtype)
    return x.new_empty(shape, dtype=request.dtype)


def _painted(series: Series, request: Request) -> Tensor:
    check_room(series.values, output_shape(series.values, request), request.dtype.itemsize)
    out = _empty(series.values, request)
    backends.paint(series, request, out)
    return out


def _fuse(x: Tensor, lengths: Tensor | None, bounds: Tensor | None, *fields: Any) -> Tensor:
    request = Request._make(fields)
    return _painted(Series(x, lengths, bounds, request.shortest), request)


def _extent(tensor: Tensor) -> tuple[int, int]:
    last = sum((count - 1) * stride for count, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.itemsize


def _fuse_into(out: Tensor, x: Tensor, lengths: Tensor | None, bounds: Tensor | None, *fields: Any) -> None:
    request = Request._make(fields)
    if out.shape != output_shape(x, request):
        raise ValueError(f"out has shape {tuple(out.shape)}, which does not fit x of shape {tuple(x.shape)}.")
    if not (out.is_contiguous() or out.is_contiguous(memory_format=torch.channels_last)):
        raise ValueError(f"out must be contiguous or channels-last, got strides {out.stride()}.")
    (start, end), (x_start, x_end) = _extent(out), _extent(x)
    if out.numel() and start < x_end and x_start < end:
        raise ValueError("out shares memory with x, which it would overwrite. Pass a separate tensor.")
    request = request._replace(dtype=out.dtype, channels_last=not out.is_contiguous())
    backends.paint(Series(x, lengths, bounds, request.shortest), request, out)
    torch.autograd.graph.increment_version(out)


def _differentiable(x: Tensor, lengths: Tensor | None, bounds: Tensor | None, request: Request) -> Tensor:
    # The planes, their stack, and at least as much again for backward.
    check_room(x, output_shape(x, request), 3 * request.dtype.itemsize)
    plot = None
    if request.binary:  # it has no gradient, so the fast kernels can paint it
        plot = fuse(x.detach(), lengths, bounds, *request._replace(fields="rp"))
    series = Series(x, lengths, bounds, request.shortest)
    return portable.render(*backends.resize(portable, series, request), request, plot)


class _NativeGradient(torch.autograd.Function):
    """The CPU kernel in both directions. A gradient that is itself to be differentiated comes from plain torch."""

    @staticmethod
    def serves(series: Series, request: Request) -> bool:
        plain = not (request.paa or request.split or request.corners or (request.binary and not request.has_angles))
        return bool(plain and backends.native_for(series) and forward_ad.unpack_dual(series.values).tangent is None)

    @staticmethod
    def forward(context: Any, x: Tensor, lengths: Tensor | None, bounds: Tensor | None, request: Request) -> Tensor:
        context.save_for_backward(x, lengths, bounds)
        context.request = request
        return _fuse(x, lengths, bounds, *request)

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, None, None, None]:
        (x, lengths, bounds), request, again = context.saved_tensors, context.request, torch.is_grad_enabled()
        series = Series(x, lengths, bounds, request.shortest)
        if not again and is_eager(upstream) and (native := backends.native_for(series)):
            return native.pull_back(series, request, upstream), None, None, None
        with torch.enable_grad():
            images = _differentiable(x, lengths, bounds, request)
        return torch.autograd.grad(images, x, upstream, create_graph=again)[0], None, None, None


def _autograd(keys: Any, x: Tensor, lengths: Tensor | None, bounds: Tensor | None, *fields: Any) -> Tensor:
    if needs_gradient(x):
        return _differentiable(x, lengths, bounds, Request._make(fields))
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
_library.impl("fuse", lambda x, lengths, bounds, *fields: _empty(x, Request._make(fields)), "Meta")
torch.library.register_vmap(fuse, _vmap, lib=_library)
_library.impl("fuse_into", _fuse_into, "CompositeExplicitAutograd")
_library.impl("fuse_into", lambda *arguments: None, "Meta")
