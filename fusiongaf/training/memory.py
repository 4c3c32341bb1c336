"""Refuses an image size that cannot fit in memory, before anything large is allocated.

The estimates are on the low side, so that a size which does fit is not refused.
"""

import math

import psutil
import torch

from fusiongaf.options.messages import Message, Option

_ALWAYS_FITS = 1 << 28  # bytes

# For each pixel of an image: the float32 feature maps that the backward pass needs.
_TRAINING_BYTES = {"cnn": 380, "cnn-mha": 1500, "densenet121": 2500, "resnet50": 1600}
_OTHER_TRAINING_BYTES = 200
# The cnn's first dense layer has 512 weights a pixel, each with a gradient and two Adam moments.
_CNN_WEIGHT_BYTES = 512 * 4 * 4
# A frozen backbone holds one image at the least, and two feature maps of its first layer.
_FROZEN_BYTES = 150


def check_training_memory(
    network: str, size: int, batch_size: int, bfloat16: bool, device: torch.device
) -> None:
    pixel_bytes = batch_size * _TRAINING_BYTES.get(network, _OTHER_TRAINING_BYTES)
    if bfloat16:
        pixel_bytes //= 2
    if network == "cnn":
        pixel_bytes += _CNN_WEIGHT_BYTES
    _check(f"training {network} on batches of {batch_size} images", size, pixel_bytes, device)


def check_frozen_memory(backbone: str, size: int, device: torch.device) -> None:
    _check(f"running {backbone} on images", size, _FROZEN_BYTES, device)


def _check(job: str, size: int, pixel_bytes: int, device: torch.device) -> None:
    needed = pixel_bytes * size**2
    if needed < _ALWAYS_FITS:
        return
    if device.type == "cuda":
        available = torch.cuda.get_device_properties(device).total_memory
    else:
        available = psutil.virtual_memory().available
    if needed <= available:
        return
    # Half of the side that just fits leaves room for what the estimate leaves out.
    safe_side = max(1, math.isqrt(available // pixel_bytes) // 2)
    message = Message(
        f"{job} of {size:,} × {size:,} pixels needs at least {needed / 1e9:,.1f} GB of memory, and "
        f"{device} has {available / 1e9:,.1f} GB. Pass a smaller ",
        Option("size", bare=True),
        ", such as ",
        Option("size", min(128, safe_side)),
        ".",
        kind="too-large",
    )
    raise ValueError(message)
