"""Drives csrc/cuda/upload.cu, which copies small tensors to the GPU without a wait."""

import ctypes

import torch
from torch import Tensor

from fusiongaf.imaging.backends.cuda import launch

MAX_WORDS = 500  # as in upload.cu
WORD_BYTES = 8


class UploadParams(ctypes.Structure):
    """Mirrors the structure in upload.cu."""

    _fields_ = (
        ("destination", ctypes.c_void_p),
        ("count", ctypes.c_int64),
        ("words", ctypes.c_int64 * MAX_WORDS),
    )


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy a contiguous CPU tensor of 8-byte values to `device`. A CUDA graph can capture it."""
    copy = torch.empty_like(tensor, device=device)
    for start in range(0, tensor.numel(), MAX_WORDS):
        offset = start * WORD_BYTES
        count = min(MAX_WORDS, tensor.numel() - start)
        params = UploadParams(destination=copy.data_ptr() + offset, count=count)
        ctypes.memmove(params.words, tensor.data_ptr() + offset, count * WORD_BYTES)
        launch.run("upload.cu", "upload", params, blocks=1, threads=128)
    return copy
