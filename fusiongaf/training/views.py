"""Views of a series with more detail than one image holds: its crops, and their envelopes.

Nothing here waits for the device, so a CUDA graph can hold all of it.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

from fusiongaf.training.series import series_lengths

VIEWS = ("whole", "crops", "envelope")
MIN_SAMPLES_PER_PIXEL = {"crops": 1, "envelope": 4}
MIN_CROP = 8


def take_crops(
    x: Tensor, lengths: Tensor | None, crop: int, places: Tensor, speed: Tensor | float = 1
) -> Tensor:
    """Crops (B, K, d, crop) of series (B, d, n), at `places` from 0 (start) to 1 (end).

    `places` is (B, K), or (1, K) if the series share them.
    A `speed` other than 1 drops or repeats samples, since interpolation would weaken a vibration.
    A series that is shorter than its crop starts over, which keeps its rhythm.
    """
    counts = series_lengths(x, lengths)
    offsets = (torch.arange(crop, device=x.device) * speed).long()
    latest_starts = (counts[:, None] - 1 - offsets[..., -1]).clamp(min=0)
    starts = (places * latest_starts).long()
    positions = (starts[..., None] + offsets) % counts[:, None, None]
    x_for_each_crop = x[:, None].expand(-1, places.shape[1], -1, -1)
    return x_for_each_crop.gather(3, positions[:, :, None].expand(*x_for_each_crop.shape[:3], -1))


def even_places(votes: int, device: torch.device) -> Tensor:
    """The places (1, votes) of crops from a series' start to its end. One lies in the middle."""
    first = 0 if votes > 1 else 0.5
    return torch.linspace(first, 1, votes, device=device)[None]


def covering_places(
    x: Tensor, lengths: Tensor | None, crop: int, min_votes: int
) -> tuple[Tensor, Tensor]:
    """The places (B, K) of evenly spread crops that leave no gap, and a mask of those that vote.

    A series' own crops depend on its length alone, and not on the batch's width. Without
    `lengths`, one row serves all series.
    """
    stride = crop - 1  # neighbours share a sample, so that rounding their places opens no gap
    needed = ((series_lengths(x, lengths) - 1) / stride).ceil()
    votes = needed.clamp(min=min_votes)[:, None]
    index = torch.arange(max(min_votes, math.ceil((x.shape[2] - 1) / stride)), device=x.device)
    places = index / (votes - 1).clamp(min=1)
    return places.clamp(max=1), index < votes


def condense(crops: Tensor, size: int, view: str, reach_end: bool = False) -> Tensor:
    """About two values a pixel, each from a window of one pixel's samples.

    "crops" takes each window's mean, and so shows what is slower than a pixel. "envelope" takes
    its distance from a straight line, and so shows the strength of what is faster.
    With `reach_end`, one more window takes in any samples that the others leave at the end.
    """
    length = crops.shape[-1]
    width = max(length // size, MIN_SAMPLES_PER_PIXEL[view])
    stride = max(width // 2, 1)
    windows = crops.unfold(-1, width, stride)
    if reach_end and (length - width) % stride:
        windows = torch.cat([windows, crops[..., None, -width:]], -2)
    means = windows.mean(-1, keepdim=True)
    if view == "crops":
        return means[..., 0]
    ramp = normalize(torch.linspace(-1, 1, width, dtype=crops.dtype, device=crops.device), dim=0)
    centered = windows - means
    detrended = centered - (centered * ramp).sum(-1, keepdim=True) * ramp
    # A norm, unlike a deviation, has a gradient at zero. Imaging removes its scale anyway.
    return torch.linalg.vector_norm(detrended, dim=-1)
