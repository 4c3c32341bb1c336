"""The few operations that ONNX needs spelled differently. All else is traced as it stands."""

import torch
from torch import Tensor

from fusiongaf.imaging.eager import is_onnx_export


def exact(number: float, like: Tensor) -> Tensor | float:
    """A number to combine with `like`. The ONNX exporter would round a Python float to float32."""
    if is_onnx_export():
        return torch.tensor([number], dtype=like.dtype, device=like.device)
    return number


def lerp(start: Tensor, end: Tensor, weight: Tensor) -> Tensor:
    """`torch.lerp`. In ONNX that works from both ends and then selects, which is much slower."""
    if is_onnx_export():
        return start + weight * (end - start)
    return torch.lerp(start, end, weight)


def count_below(edges: Tensor, values: Tensor) -> Tensor:
    """For each of `values`, how many of the sorted `edges` are lower. ONNX has no binary search."""
    if is_onnx_export():
        return (edges[..., :, None] < values[..., None, :]).sum(-2)
    return torch.searchsorted(edges.contiguous(), values.contiguous())
