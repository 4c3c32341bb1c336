"""Keeping float32 work in full float32, and float64 work where there is float64."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from fusiongaf.training.precision import full_float32


def solver_device(device: torch.device) -> torch.device:
    """Where float64 work goes. Apple's GPUs have no float64."""
    return torch.device("cpu") if device.type == "mps" else device


@contextmanager
def full_precision(device: torch.device) -> Iterator[None]:
    """No gradients, no autocast and no TensorFloat-32, so that every device gives one answer."""
    with torch.no_grad(), full_float32(device):
        yield
