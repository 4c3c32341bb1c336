"""Views of a series that is too long for one image. Nothing here waits for the device, so a CUDA graph can hold it."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

VIEWS = ("whole", "crops", "envelope")
FINEST = {"crops": 1, "envelope": 4}
"""The fewest samples under a pixel."""
SHORTEST_CROP = 8


def cut(x: Tensor, lengths: Tensor | None, crop: int, places: Tensor, pace: Tensor | float = 1) -> Tensor:
    """Crops (B, K, d, crop) of series (B, d, n), at `places` (B, K) from 0, the start, to 1, the end.

    A `pace` other than 1 drops or repeats samples, since blending them would take power from a vibration.
    A series that is shorter than its crop starts over, which keeps its rhythm.
    """
    counts = x.new_full((len(x),), x.shape[2], dtype=torch.int64) if lengths is None else lengths
    steps = (torch.arange(crop, device=x.device) * pace).long()
    starts = (places * (counts[:, None] - 1 - steps[..., -1]).clamp(min=0)).long()
    positions = (starts[..., None] + steps) % counts[:, None, None]
    return (
        x[:, None].expand(-1, places.shape[1], -1, -1).gather(3, positions[:, :, None].expand(-1, -1, x.shape[1], -1))
    )


def condense(crops: Tensor, size: int, view: str) -> Tensor:
    """About two values a pixel: the mean of the samples under it or, for the envelope, how far they stray from a line.

    So "crops" shows what is slower than a pixel, and "envelope" the strength of what is faster.
    """
    width = max(crops.shape[-1] // size, FINEST[view])
    pixels = crops.unfold(-1, width, max(width // 2, 1))
    means = pixels.mean(-1, keepdim=True)
    if view == "crops":
        return means[..., 0]
    ramp = normalize(torch.linspace(-1, 1, width, dtype=crops.dtype, device=crops.device), dim=0)
    rest = pixels - means
    # A norm, unlike a deviation, has a gradient at zero. Its scale is lost in the image anyway.
    return torch.linalg.vector_norm(rest - (rest * ramp).sum(-1, keepdim=True) * ramp, dim=-1)
