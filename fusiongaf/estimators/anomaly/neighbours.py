"""Squared distances from series to the healthy reference series, in one part of the features."""

import torch
from torch import Tensor, nn

# The least spread of a level statistic: 5% of a channel's usual swing, amplitude or steps.
_LEAST_LEVEL_SPREAD = 0.05
# The least spread of another part in one channel, as a share of that in a usual channel.
_LEAST_SHAPE_SPREAD = 0.1


class References(nn.Module):
    """The reference series' features, scaled so that each channel's spread is about 1.

    Attributes:
        least_squared_distance: Nearer than this is no more normal, and may be rounding.
        centre, spread: (d, 1, width), what a channel's features are scaled by.
        points: (d, width, references). Every value is exact in float16.
        norms: (d, 1, references), their squared norms.
    """

    centre: Tensor
    spread: Tensor
    points: Tensor
    norms: Tensor

    def __init__(self, n_references: int, n_channels: int, width: int, of_levels: bool) -> None:
        super().__init__()
        self.of_levels = of_levels
        self.least_squared_distance = 0.1 if of_levels else 1e-3
        zeros = torch.zeros(n_channels, 1, width, dtype=torch.float32)
        self.register_buffer("centre", zeros)
        self.register_buffer("spread", zeros + 1)
        self.register_buffer("points", zeros.new_zeros(n_channels, width, n_references))
        self.register_buffer("norms", zeros.new_zeros(n_channels, 1, n_references))

    def fit(self, features: Tensor) -> None:
        """Keep `features`, which are (references, d, width)."""
        values = features.transpose(0, 1)
        if self.of_levels:
            self.centre = values.median(dim=1, keepdim=True).values
            spread = (values - self.centre).abs().quantile(0.75, dim=1, keepdim=True)
            self.spread = spread + _LEAST_LEVEL_SPREAD
        else:
            self.centre = values.mean(dim=1, keepdim=True)
            spread = (values - self.centre).square().sum(dim=2).mean(dim=1).sqrt()
            self.spread = spread.clamp(min=_LEAST_SHAPE_SPREAD)[:, None, None] * self.spread
        self.points = self._scale(features).transpose(1, 2).half().float().contiguous()
        self.norms = self.points.square().sum(dim=1, keepdim=True)

    def forward(self, features: Tensor) -> Tensor:
        """From (N, d, width) to (d, N, references)."""
        scaled = self._scale(features)
        norms = scaled.square().sum(dim=2, keepdim=True)
        return (norms + self.norms - 2 * (scaled @ self.points)).clamp(min=0)

    def _scale(self, features: Tensor) -> Tensor:
        scaled = (features.transpose(0, 1) - self.centre) / self.spread
        return soft_log(scaled) if self.of_levels else scaled


def soft_log(x: Tensor) -> Tensor:
    """Linear near 0, and logarithmic far from it."""
    return x.sign() * (1 + x.abs()).log()
