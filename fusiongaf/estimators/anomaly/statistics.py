"""Each channel's level and amplitude as a few statistics, and their range in healthy series."""

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from fusiongaf.features.part import Batch, Part

STATISTICS = ("stuck share", "flat share", "mean", "deviation", "step size", "minimum", "maximum")

# For each statistic, what is added to the width of its range, which a few series understate. The
# mean and the extremes are in units of the channel's typical spread, and the sizes are logarithms.
_LEAST_WIDTHS = (0.1, 0.2, 0.5, 0.5, 0.5, 3.0, 3.0)

# A statistic on the edge of its range has the first z-score, and gains its own slope for each width
# that it lies outside. Healthy extremes and steps have long tails, so their slopes are low.
_EDGE_Z_SCORE = -2.0
_SLOPES = (6.0, 6.0, 10.0, 6.0, 4.0, 4.0, 4.0)

_LEAST_SIZE = 1e-4


class LevelStatistics(Part):
    """The `STATISTICS` of one channel.

    They stand in for the `levels` block, whose features are bounded and so cannot tell a far level
    from a very far one.
    """

    def __init__(self) -> None:
        super().__init__([len(STATISTICS)])

    def measure(self, batch: Batch) -> Tensor:
        return torch.cat([_statistics(x[:, 0]) for x in batch])


class HealthyRange(nn.Module):
    """Statistics (N, d, statistics) to z-scores, by how far they lie outside the healthy range."""

    lowest: Tensor
    highest: Tensor
    least_widths: Tensor
    slopes: Tensor

    def __init__(self, n_channels: int) -> None:
        super().__init__()
        self.register_buffer("lowest", torch.zeros(n_channels, len(STATISTICS)))
        self.register_buffer("highest", torch.zeros(n_channels, len(STATISTICS)))
        self.register_buffer("least_widths", torch.tensor(_LEAST_WIDTHS))
        self.register_buffer("slopes", torch.tensor(_SLOPES))

    def fit(self, statistics: Tensor, is_related: Tensor) -> Tensor:
        """Keep the range, and return each series' z-scores in that of the unrelated series."""
        self.lowest, self.highest = statistics.aminmax(dim=0)
        pairs = zip(statistics, is_related, strict=True)
        return torch.stack(
            [self._z_scores(own, *statistics[~related].aminmax(dim=0)) for own, related in pairs]
        )

    def forward(self, statistics: Tensor) -> Tensor:
        return self._z_scores(statistics, self.lowest, self.highest)

    def _z_scores(self, statistics: Tensor, lowest: Tensor, highest: Tensor) -> Tensor:
        outside = torch.maximum(lowest - statistics, statistics - highest)
        return _EDGE_Z_SCORE + self.slopes * outside / (highest - lowest + self.least_widths)


def _statistics(x: Tensor) -> Tensor:
    mean = x.mean(dim=1)
    steps = x[:, 1:] - x[:, :-1]
    flat_share = (steps == 0).to(x.dtype).mean(dim=1)
    sizes = [_log_size(x - mean[:, None]), _log_size(steps)]
    return torch.stack(
        [_stuck_share(steps), flat_share, mean, *sizes, x.amin(dim=1), x.amax(dim=1)], dim=1
    )


def _stuck_share(steps: Tensor) -> Tensor:
    """The share of stretches, a third of the series long, in which the reading never changes.

    A coarse sensor repeats many readings when it works, but not for so long.
    """
    length = max(1, steps.shape[1] // 3)
    changes = pad((steps != 0).to(steps.dtype), (1, 0)).cumsum(dim=1)
    return (changes[:, length:] == changes[:, :-length]).to(steps.dtype).mean(dim=1)


def _log_size(x: Tensor) -> Tensor:
    return (x.square().mean(dim=1).sqrt() + _LEAST_SIZE).log()
