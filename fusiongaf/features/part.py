"""What all features share: standardisation, and a bounded width for any number of channels.

A block has one or two parts. A model weighs each part separately, and can leave it out.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TypeAlias

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from fusiongaf.features.config import FeatureConfig

Batch: TypeAlias = Sequence[Tensor]
"""Scaled float32 series: one (count, channels, length) tensor for each length, which is 2 or more.

Features come back with a row for each series, in this order.
"""

MAX_GROUP_WIDTH = 4096
"""A group of features that would be wider than this over all channels is sketched."""

# A feature that varies less than this is constant but for rounding.
_LEAST_DEVIATION = 1e-5


class Part(nn.Module, ABC):
    """Features of one kind, in groups. Each is standardised, and each group counts equally.

    Over the series that it was fitted on, the part's mean squared norm is 1. All that it learns is
    in its buffers, whose shapes follow from the config.
    """

    mean: Tensor
    scale: Tensor

    def __init__(self, group_widths: Sequence[int]) -> None:
        super().__init__()
        self.group_widths = list(group_widths)
        self.width = sum(group_widths)
        self.register_buffer("mean", torch.zeros(self.width))
        self.register_buffer("scale", torch.ones(self.width))

    def fit(self, batch: Batch, generator: torch.Generator) -> None:
        """Draw or learn whatever `measure` needs. `generator` is on the CPU."""

    @abstractmethod
    def measure(self, batch: Batch) -> Tensor:
        """The features before standardisation, (series, width)."""

    def fit_standardisation(self, measured: Tensor) -> None:
        deviations, self.mean = torch.std_mean(measured, dim=0, correction=0)
        scales = []
        for deviation in deviations.split(self.group_widths):
            # The added term keeps a feature that barely varies from being blown up into noise.
            scale = 1 / (deviation + 0.01 * deviation.median())
            scale = scale.where(deviation > _LEAST_DEVIATION, 0)
            norm = (deviation * scale).norm().clamp(min=1e-12)
            scales.append(scale / norm)
        self.scale = torch.cat(scales) / math.sqrt(len(scales))

    def standardise(self, measured: Tensor) -> Tensor:
        return (measured - self.mean).mul_(self.scale)

    def forward(self, batch: Batch) -> Tensor:
        return self.standardise(self.measure(batch))


class ChannelSketch(nn.Module):
    """(series, channels, width) to at most `max_width` features a series, or `width` if more.

    Channels that do not fit side by side are added together with random signs. This is a count
    sketch: it keeps inner products, on average.
    """

    signs: Tensor

    def __init__(self, n_channels: int, width: int, max_width: int = MAX_GROUP_WIDTH) -> None:
        super().__init__()
        self.slots = min(n_channels, max(1, max_width // width))
        self.n_channels = n_channels
        self.output_width = self.slots * width
        # Channel c takes the signs from position c on, so one vector serves them all.
        self.register_buffer("signs", torch.ones(n_channels + width - 1))

    def fit(self, generator: torch.Generator) -> None:
        self.signs.copy_(2 * torch.randint(2, self.signs.shape, generator=generator) - 1)

    def forward(self, values: Tensor) -> Tensor:
        if self.slots == self.n_channels:
            return values.flatten(1)
        signed = values * self.signs.unfold(0, values.shape[2], 1)
        padded = pad(signed, (0, 0, 0, -self.n_channels % self.slots))
        return padded.unflatten(1, (-1, self.slots)).sum(1).flatten(1)


class ChannelwisePart(Part):
    """A part that describes each channel by itself, and then joins the channels linearly."""

    def __init__(self, config: FeatureConfig, channel_widths: Sequence[int]) -> None:
        sketches = [ChannelSketch(config.n_channels, width) for width in channel_widths]
        super().__init__([sketch.output_width for sketch in sketches])
        self.channel_widths = list(channel_widths)
        self.sketches = nn.ModuleList(sketches)

    @abstractmethod
    def measure_channels(self, batch: Batch) -> Tensor:
        """(series, channels, sum of `channel_widths`)."""

    def fit(self, batch: Batch, generator: torch.Generator) -> None:
        for sketch in self.sketches:
            assert isinstance(sketch, ChannelSketch)
            sketch.fit(generator)

    def join_channels(self, values: Tensor) -> Tensor:
        groups = zip(self.sketches, values.split(self.channel_widths, dim=2), strict=True)
        return torch.cat([sketch(group) for sketch, group in groups], dim=1)

    def measure(self, batch: Batch) -> Tensor:
        return self.join_channels(self.measure_channels(batch))
