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
from .request import Request

_TYPES = {int: "int", float: "float", str: "str", bool: "bool", torch.dtype: "ScalarType"}
_ARGUMENTS = "Tensor x, Tensor? lengths, Tensor? bounds, " + ", ".join(
    f"{'SymInt' if name == 'size' else _TYPES[kind]} {name}" for name, kind in Request.__annotations__.items()
)
_ALWAYS_FITS = 1 << 28  # bytes: below this, asking how much memory is free would cost more than it could save

_library = torch.library.Library("fusiongaf", "DEF")
_library.define(f"fuse({_ARGUMENTS}) -> Tensor", tags=torch.Tag.pt2_compliant_tag)
_library.define(f"fuse_into(Tensor(a!) out, {_ARGUMENTS}) -> ()", tags=torch.Tag.pt2_compliant_tag)
fuse = torch.ops.fusiongaf.fuse.default
fuse_into = torch.ops.fusiongaf.fuse_into.default


def _check_room(x: Tensor, request: Request, copies: int = 1) -> None:
    samples, channels, _ = x.shape
    needed = copies * samples * channels * request.field_count * request.size**2 * request.dtype.itemsize
    if needed < _ALWAYS_FITS or not (x.is_cpu or x.is_cuda):
        return
    import psutil

    room = psutil.virtual_memory().available if x.is_cpu else torch.cuda.get_device_properties(x.device).total_memory
    if needed > room:
        raise ValueError(
            f"{samples * channels} series at size={request.size} need {needed / 1e9:,.1f} GB of memory, and {x.device} "
            f"has {room / 1e9:,.1f} GB. Pass a smaller size, or fewer series at a time."
        )


def _empty(x: Tensor, request: Request) -> Tensor:
    samples, channels, _ = x.shape
    planes, size = channels * request.field_count, request.size
    if request.channels_last:
        return x.new_empty_strided(
            (samples, planes, size, size), (size * size * planes, 1, size * planes, planes), dtype=request.dtype
        )
    return x.new_empty((samples, planes, size, size), dtype=request.dtype)


def _fuse(x: Tensor, lengths: Tensor | None, bounds: Tensor | None, *fields: Any) -> Tensor:
    request = Request._make(fields)
    _check_room(x, request)
    out = _empty(x, request)
    backends.paint(Series(x, lengths, bounds, request.shortest), request, out)
    return out


def _extent(tensor: Tensor) -> tuple[int, int]:
    last = sum((count - 1) * stride for count, stride in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.data_ptr(), tensor.data_ptr() + (last + 1) * tensor.itemsize


def _fuse_into(out: Tensor, x: Tensor, lengths: Tensor | None, bounds: Tensor | None, *fields: Any) -> None:
    request = Request._make(fields)
    if out.shape != (x.shape[0], x.shape[1] * request.field_count, request.size, request.size):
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
    if type(x) is Tensor:
        _check_room(x, request, copies=3)  # at the least: the planes, their stack, and what backward keeps
    plot = None
    if request.binary:  # it has no gradient, so the fast kernels can paint it
        plot = fuse(x.detach(), lengths, bounds, *request._replace(fields="rp"))
    series = Series(x, lengths, bounds, request.shortest)
    return portable.render(*backends.resize(portable, series, request), request, plot)


_BELOW_AUTOGRAD = torch._C._after_autograd_keyset
_DEVICES = (torch.DispatchKey.CPU, torch.DispatchKey.CUDA)


def _autograd(keys: Any, x: Tensor, lengths: Tensor | None, bounds: Tensor | None, *fields: Any) -> Tensor:
    if (x.requires_grad and torch.is_grad_enabled()) or forward_ad.unpack_dual(x).tangent is not None:
        return _differentiable(x, lengths, bounds, Request._make(fields))
    keys = keys & _BELOW_AUTOGRAD
    if keys.highestPriorityTypeId() in _DEVICES:  # nothing else is listening: save a second trip through the dispatcher
        return _fuse(x, lengths, bounds, *fields)
    with torch._C._AutoDispatchBelowAutograd():
        return fuse.redispatch(keys, x, lengths, bounds, *fields)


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
