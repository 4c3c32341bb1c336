"""Tells when a call is plainly eager, so that shortcuts which a tracer could not follow are safe."""

import torch
from torch import Tensor

_KEYS = (
    "CPU",
    "CUDA",
    "AutogradCPU",
    "AutogradCUDA",
    "AutocastCPU",
    "AutocastCUDA",
    "ADInplaceOrView",
    "BackendSelect",
)
_PLAIN = 0
for _name in _KEYS:
    _PLAIN |= torch.DispatchKeySet(getattr(torch.DispatchKey, _name)).raw_repr()


def is_eager(*tensors: Tensor | None) -> bool:
    """Whether these are ordinary CPU or CUDA tensors, and no compiler, tracer, mode or transform is listening.

    Each of those shows as a dispatch key. Any key not known to be harmless counts as a listener.
    """
    if torch.compiler.is_compiling():
        return False
    keys = torch._C._dispatch_tls_local_include_set().raw_repr()
    for tensor in tensors:
        if tensor is not None:
            keys |= torch._C._dispatch_keys(tensor).raw_repr()
    return not (keys & ~_PLAIN or torch.overrides.has_torch_function(tensors))
