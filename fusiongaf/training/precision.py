"""The process-wide settings of torch that decide a network's precision."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel


class _SharedContext:
    """Changes a process-wide setting for as long as any thread is inside.

    If each thread saved and restored the setting itself, the first to leave would undo it for the
    others, and the last would restore the changed value.
    """

    def __init__(self, make_context: Callable[[], AbstractContextManager[Any]]) -> None:
        self._make_context = make_context
        self._lock = threading.Lock()
        self._users = 0
        self._stack = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._users == 0:
                self._stack.enter_context(self._make_context())
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._stack.close()


@contextmanager
def _ieee_precision(*operators: Any) -> Iterator[None]:
    """Turn off TF32, and bfloat16 inside float32 operators, where either is on."""
    reduced = [
        (operator, operator.fp32_precision)
        for operator in operators
        if operator.fp32_precision not in ("ieee", "none")
    ]
    try:
        for operator, _ in reduced:
            operator.fp32_precision = "ieee"
        yield
    finally:
        for operator, precision in reduced:
            # An operator that followed its back end's setting must go on following it. cuDNN's has
            # TF32 by default, and `torch.export` fails if it is left with none.
            operator.fp32_precision = "none"
            if operator.fp32_precision != precision or operator is _backends.cudnn.conv:
                operator.fp32_precision = precision


_backends: Any = torch.backends
_IEEE_PRECISION = {
    "cuda": _SharedContext(partial(_ieee_precision, _backends.cudnn.conv, _backends.cuda.matmul)),
    "cpu": _SharedContext(partial(_ieee_precision, _backends.mkldnn.conv, _backends.mkldnn.matmul)),
}


@contextmanager
def full_float32(device: torch.device) -> Iterator[None]:
    """Compute in true float32, whatever the caller's autocast and TF32 settings."""
    with _IEEE_PRECISION.get(device.type, ExitStack()), torch.autocast(device.type, enabled=False):
        yield


# cuDNN's attention has given NaN in bfloat16 under a CUDA graph.
_ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
without_cudnn_attention = _SharedContext(partial(sdpa_kernel, _ATTENTION_BACKENDS))
