"""Which samples drove a linear head's answer, by flattening one stretch of a series at a time.

The convolutions count threshold crossings and have no gradient, so this uses none.
"""

import torch
from torch import Tensor

from fusiongaf.features.batches import batch_size
from fusiongaf.features.extractor import FeatureExtractor
from fusiongaf.features.part import ChannelwisePart, Part

# The stretches' widths, as parts of the series. One under _LEAST_WIDTH samples is not tried.
_DIVISIONS = (4, 16, 64)
_LEAST_WIDTH = 6

# Where a part mixes channels, each is flattened in turn. More than this many go in groups.
_MAX_CHANNEL_GROUPS = 16


def occlusion_shares(extractor: FeatureExtractor, x: Tensor, direction: Tensor) -> Tensor:
    """Each sample's share in `features(x) @ direction`, for one scaled series (d, n).

    The shares sum to 1. Evidence against the direction is left out.
    """
    widths = [part.width for part in extractor.parts.values()]
    directions = direction.split(widths)
    flat = x.median(dim=1, keepdim=True).values
    evidence = torch.zeros_like(x)
    for masks in _masks(x.shape[1], x.device).split(batch_size(extractor, x.shape[1])):
        flattened = torch.lerp(x, flat, masks[:, None])
        drops = x.new_zeros(len(masks), len(x))
        for part, part_direction in zip(extractor.parts.values(), directions, strict=True):
            if isinstance(part, ChannelwisePart):
                drops += _drops_at_once(part, x, flattened, part_direction * part.scale)
            else:
                drops += _drops_in_turn(part, x, flattened, part_direction * part.scale)
        evidence += drops.clamp(min=0).T @ (masks / masks.sum(dim=1, keepdim=True))
    if evidence.sum() == 0:
        evidence = torch.ones_like(x)
    return evidence / evidence.sum()


def _masks(length: int, device: torch.device) -> Tensor:
    """(stretches, length): 1 in the middle of a stretch, and falling to 0 so as to add no edge."""
    times = torch.arange(length, device=device) + 0.5
    masks: list[Tensor] = []
    for division in _DIVISIONS:
        width = max(length / division, 2)
        if masks and width < _LEAST_WIDTH:
            break
        centres = torch.linspace(0, length, 2 * division + 1, device=device)
        distances = (times - centres[:, None]).abs() / width
        masks.append((2 - 3 * distances).clamp(0, 1))
    return torch.cat(masks).float()


def _drops_at_once(part: ChannelwisePart, x: Tensor, flattened: Tensor, weights: Tensor) -> Tensor:
    """(stretches, d). Each channel adds its own term to the output, so one pass serves for all."""
    measured = part.measure_channels([x[None], flattened])
    _, transpose = torch.func.vjp(part.join_channels, measured[:1])[:2]
    (channel_weights,) = transpose(weights[None])
    return ((measured[:1] - measured[1:]) * channel_weights).sum(dim=2)


def _drops_in_turn(part: Part, x: Tensor, flattened: Tensor, weights: Tensor) -> Tensor:
    """(stretches, d). The channels in a group share its drop equally."""
    original = part.measure([x[None]])
    drops = x.new_zeros(len(flattened), len(x))
    for channels in torch.arange(len(x), device=x.device).chunk(_MAX_CHANNEL_GROUPS):
        changed = x.repeat(len(flattened), 1, 1)
        changed[:, channels] = flattened[:, channels]
        drop = (original - part.measure([changed])) @ weights
        drops[:, channels] = drop[:, None] / len(channels)
    return drops
