"""The operators `fusiongaf::fuse` and `fuse_into`, which tracers, compilers and `vmap` see.

Both take series (batch, channels, time), optional lengths (batch,), optional bounds that broadcast
to (batch, channels, 2), and then the attributes of a `KernelConfig`. They are registered through
`torch.library.Library`, since `custom_op` costs several times as much a call and imports the
compiler.
"""

import json
from typing import Any

import torch
from torch import DispatchKey, Tensor
from torch.autograd import forward_ad
from torch.autograd.graph import increment_version

from fusiongaf.imaging import backends, outputs
from fusiongaf.imaging.backends import portable
from fusiongaf.imaging.backends.interface import Series
from fusiongaf.imaging.eager import is_eager, is_onnx_export
from fusiongaf.imaging.kernel_config import KernelConfig

_SCHEMA_TYPES = {int: "int", float: "float", str: "str", bool: "bool", torch.dtype: "ScalarType"}
_SYMBOLIC = ("size", "time_delay", "split", "width")  # These may follow a tensor's shape.


def _schema_arguments() -> str:
    arguments = ["Tensor x", "Tensor? lengths", "Tensor? bounds"]
    for name, annotation in KernelConfig.__annotations__.items():
        kind = "SymInt" if name in _SYMBOLIC else _SCHEMA_TYPES[annotation]
        argument = f"{kind} {name}"
        if name in KernelConfig._field_defaults:
            default = KernelConfig._field_defaults[name]
            argument += f"={json.dumps(default) if annotation is str else default}"
        arguments.append(argument)
    return ", ".join(arguments)


_library = torch.library.Library("fusiongaf", "DEF")
_library.define(f"fuse({_schema_arguments()}) -> Tensor", tags=torch.Tag.pt2_compliant_tag)
_library.define(
    f"fuse_into(Tensor(a!) out, {_schema_arguments()}) -> ()", tags=torch.Tag.pt2_compliant_tag
)
fuse = torch.ops.fusiongaf.fuse.default
fuse_into = torch.ops.fusiongaf.fuse_into.default


def needs_gradient(x: Tensor) -> bool:
    """Whether autograd follows `x`, in either direction."""
    if x.requires_grad and torch.is_grad_enabled():
        return True
    return forward_ad.unpack_dual(x).tangent is not None


def make_images(
    series: Series, config: KernelConfig, leading: tuple[int, ...], out: Tensor | None
) -> Tensor:
    """The fused fields of `series`, in the shape (*leading, rows, columns).

    The dispatcher takes longer than imaging a small batch, so a plain eager call skips it.
    """
    if out is not None:
        return _make_images_in(out, series, config, leading)
    x, lengths, bounds, _ = series
    if is_eager(x, lengths, bounds) and not needs_gradient(x):
        images = _forward(series, config)
    elif _NativeGradient.supports(series, config):
        images = _NativeGradient.apply(x, lengths, bounds, config)
    elif is_onnx_export():
        images = _onnx_forward(series, config)
    else:
        images = fuse(x, lengths, bounds, *config)
    if len(leading) == 2 and leading[0] == x.shape[0]:
        return images
    return images.view(*leading, config.size, config.columns)


def _make_images_in(
    out: Tensor, series: Series, config: KernelConfig, leading: tuple[int, ...]
) -> Tensor:
    x, lengths, bounds, _ = series
    outputs.check_out(out, (*leading, config.size, config.columns), x, config)
    if len(leading) > 2 and not out.is_contiguous():
        raise ValueError(f"out must be contiguous, got strides {out.stride()}.")
    images = out
    if len(leading) != 2 or leading[0] != x.shape[0]:
        images = out.view(outputs.batch_shape(x, config))
    if is_eager(images, x, lengths, bounds):
        _forward_into(images, series, config)
    elif is_onnx_export():
        images.copy_(_onnx_forward(series, config))
    else:
        fuse_into(images, x, lengths, bounds, *config)
    return out


def _forward(series: Series, config: KernelConfig) -> Tensor:
    x = series.values
    shape = outputs.batch_shape(x, config)
    outputs.check_memory(x, shape, config.dtype.itemsize)
    images = outputs.allocate(x, shape, config)
    backends.forward(series, config, images)
    return images


def _forward_into(out: Tensor, series: Series, config: KernelConfig) -> None:
    channels_last = not out.is_contiguous()
    if channels_last and not out.is_contiguous(memory_format=torch.channels_last):
        raise ValueError(f"out must be contiguous or channels-last, got strides {out.stride()}.")
    if outputs.overlaps(out, series.values) and out.numel():
        raise ValueError(
            "out shares memory with x, which it would overwrite. Pass a separate tensor."
        )
    if channels_last != config.channels_last:
        config = config._replace(channels_last=channels_last)
    backends.forward(series, config, out)
    increment_version(out)


def _differentiable_forward(series: Series, config: KernelConfig) -> Tensor:
    """The images in plain torch, which autograd can follow."""
    x, lengths, bounds, _ = series
    # The fields, their stack, and at least as much again for the backward pass.
    outputs.check_memory(x, outputs.batch_shape(x, config), 3 * config.dtype.itemsize)
    plots = None
    if config.thresholded:  # These have no gradient, so the fast kernels can make them.
        plots = fuse(x.detach(), lengths, bounds, *config._replace(fields="rp"))
    gaf_series, rp_series = backends.prepare_inputs(backends.PORTABLE, series, config)
    return portable.differentiable_forward(gaf_series, rp_series, config, plots)


def _onnx_forward(series: Series, config: KernelConfig) -> Tensor:
    """The images in plain torch, thresholds included. ONNX has no memory formats."""
    config = config._replace(channels_last=False)
    gaf_series, rp_series = backends.prepare_inputs(backends.PORTABLE, series, config)
    return portable.differentiable_forward(gaf_series, rp_series, config, None)


class _NativeGradient(torch.autograd.Function):
    """A back end's kernels in both directions. A second derivative comes from plain torch."""

    @staticmethod
    def supports(series: Series, config: KernelConfig) -> bool:
        if config.paa or config.split or config.corners:
            return False
        if config.thresholded and not config.has_gaf:
            return False
        if not backends.for_direct_call(series, config).CAPABILITIES.gradients:
            return False
        return forward_ad.unpack_dual(series.values).tangent is None

    @staticmethod
    def forward(
        context: Any, x: Tensor, lengths: Tensor | None, bounds: Tensor | None, config: KernelConfig
    ) -> Tensor:
        context.save_for_backward(x, lengths, bounds)
        context.config = config
        return _forward(Series(x, lengths, bounds, config.min_length), config)

    @staticmethod
    def backward(context: Any, grad_output: Tensor) -> tuple[Tensor, None, None, None]:
        x, lengths, bounds = context.saved_tensors
        config = context.config
        series = Series(x, lengths, bounds, config.min_length)
        create_graph = torch.is_grad_enabled()
        backend = backends.for_direct_call(series, config)
        if backend.CAPABILITIES.gradients and is_eager(grad_output) and not create_graph:
            return backend.backward(series, config, grad_output), None, None, None
        with torch.enable_grad():
            images = _differentiable_forward(series, config)
        (gradient,) = torch.autograd.grad(images, x, grad_output, create_graph=create_graph)
        return gradient, None, None, None


def _unpack(
    x: Tensor, lengths: Tensor | None, bounds: Tensor | None, *attributes: Any
) -> tuple[Series, KernelConfig]:
    """The operators' arguments as records. The dispatcher leaves out trailing defaults."""
    config = KernelConfig(*attributes)
    return Series(x, lengths, bounds, config.min_length), config


def _fuse_kernel(*arguments: Any) -> Tensor:
    return _forward(*_unpack(*arguments))


def _fuse_meta(*arguments: Any) -> Tensor:
    series, config = _unpack(*arguments)
    return outputs.allocate(series.values, outputs.batch_shape(series.values, config), config)


def _fuse_autograd(keys: torch.DispatchKeySet, x: Tensor, *arguments: Any) -> Tensor:
    if is_onnx_export():  # It is decomposing a program that `torch.export` made.
        return _onnx_forward(*_unpack(x, *arguments))
    if needs_gradient(x):
        return _differentiable_forward(*_unpack(x, *arguments))
    # Drop autograd's keys and all those before them, which have had their turn.
    while keys.has(DispatchKey.AutogradFunctionality) or keys.has(DispatchKey.AutogradOther):
        keys = keys.remove(keys.highestPriorityTypeId())
    return fuse.redispatch(keys, x, *arguments)


def _fuse_vmap(info: Any, axes: tuple[int | None, ...], *arguments: Any) -> tuple[Tensor, int]:
    """Fold the mapped axis into the batch."""

    def mapped_axis_first(tensor: Tensor, axis: int | None) -> Tensor:
        if axis is None:
            return tensor.expand(info.batch_size, *tensor.shape)
        return tensor.movedim(axis, 0)

    x, lengths, bounds, *attributes = arguments
    x = mapped_axis_first(x, axes[0])
    if lengths is not None:
        lengths = mapped_axis_first(lengths, axes[1]).flatten()
    if bounds is not None:
        bounds = mapped_axis_first(bounds, axes[2]).expand(*x.shape[:3], 2).flatten(0, 1)
    images = fuse(x.flatten(0, 1), lengths, bounds, *attributes)
    return images.unflatten(0, x.shape[:2]), 0


def _fuse_into_kernel(out: Tensor, *arguments: Any) -> None:
    series, config = _unpack(*arguments)
    if out.shape != outputs.batch_shape(series.values, config):
        raise ValueError(
            f"out has shape {tuple(out.shape)}, which does not fit x of shape "
            f"{tuple(series.values.shape)}."
        )
    _forward_into(out, series, config._replace(dtype=out.dtype))


_library.impl("fuse", _fuse_kernel, "CompositeExplicitAutograd")
_library.impl("fuse", _fuse_autograd, "Autograd", with_keyset=True)
_library.impl("fuse", _fuse_meta, "Meta")
torch.library.register_vmap(fuse, _fuse_vmap, lib=_library)
_library.impl("fuse_into", _fuse_into_kernel, "CompositeExplicitAutograd")
_library.impl("fuse_into", lambda *arguments: None, "Meta")
