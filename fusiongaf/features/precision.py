"""Keeping float32 work in full float32, and float64 work where there is float64."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


def solver_device(device: torch.device) -> torch.device:
    """Where float64 work goes. Apple's GPUs have no float64."""
    return torch.device("cpu") if device.type == "mps" else device


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """No gradients, no autocast and no TensorFloat-32, so that every device gives one answer.

    By default cuDNN rounds the inputs of a float32 convolution to 10 bits.
    """
    backends = []
    if device.type == "cuda":
        backends = [torch.backends.cudnn.conv, torch.backends.cuda.matmul]  # type: ignore[attr-defined]
    before = [backend.fp32_precision for backend in backends]
    try:
        for backend in backends:
            backend.fp32_precision = "ieee"
        with torch.no_grad(), torch.autocast("cuda" if backends else "cpu", enabled=False):
            yield
    finally:
        for backend, precision in zip(backends, before, strict=True):
            backend.fp32_precision = precision
