"""Tells when a call is plainly eager, so that it may skip torch's dispatcher, or is for ONNX.

Torch has no public way to ask this, so the private names that the package uses are all here.
"""

import sys

import torch
from torch import Tensor
from torch.overrides import has_torch_function

_PLAIN_KEYS = (
    "CPU",
    "CUDA",
    "AutogradCPU",
    "AutogradCUDA",
    "AutocastCPU",
    "AutocastCUDA",
    "ADInplaceOrView",
    "BackendSelect",
)


def _key_bits(names: tuple[str, ...]) -> int:
    bits = 0
    for name in names:
        bits |= torch.DispatchKeySet(getattr(torch.DispatchKey, name)).raw_repr()
    return bits


try:
    _thread_keys = torch._C._dispatch_tls_local_include_set
    _tensor_keys = torch._C._dispatch_keys
    _OTHER_KEYS = ~_key_bits(_PLAIN_KEYS)
    _CAN_TELL = True
except AttributeError:
    _CAN_TELL = False  # Then every call takes the dispatcher, which is slower and always right.


def is_eager(*tensors: Tensor | None) -> bool:
    """Whether these are ordinary CPU or CUDA tensors, outside any compiler, tracer or transform.

    Each of those shows as a dispatch key. Any key not known to be harmless counts as one of them.
    """
    if not _CAN_TELL or torch.compiler.is_compiling():
        return False
    keys = _thread_keys().raw_repr()
    for tensor in tensors:
        if tensor is not None:
            keys |= _tensor_keys(tensor).raw_repr()
    return not (keys & _OTHER_KEYS or has_torch_function(tensors))


def is_onnx_export() -> bool:
    """Whether `torch.onnx.export` is at work. It needs plain torch in place of our operators."""
    if torch.compiler.is_dynamo_compiling() or "torch.onnx" not in sys.modules:
        return False
    return torch.onnx.is_in_onnx_export()
