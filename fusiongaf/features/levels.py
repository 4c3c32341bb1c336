"""The `levels` block: level and amplitude, which imaging scales away."""

import torch
from torch import Tensor

from fusiongaf.features.config import FeatureConfig
from fusiongaf.features.part import Batch, ChannelSketch, Part

_QUANTILES = 17
_STATISTICS = 2 * _QUANTILES + 2  # for each channel
_MAX_STATISTICS = 32 * _STATISTICS
_FREQUENCIES = 2048
_LEAST_SPREAD = 1e-3  # of a channel's typical spread


class Levels(Part):
    """Quantiles of each channel and of its steps, as random Fourier features.

    Their inner product estimates a Laplacian kernel (Rahimi and Recht, 2007), so a linear model on
    them can tell a middle level from a low and a high one.
    """

    centre: Tensor
    spread: Tensor
    frequencies: Tensor

    def __init__(self, config: FeatureConfig) -> None:
        super().__init__([2 * _FREQUENCIES])
        self.sketch = ChannelSketch(config.n_channels, _STATISTICS, _MAX_STATISTICS)
        self.register_buffer("centre", torch.zeros(config.n_channels, _STATISTICS))
        self.register_buffer("spread", torch.ones(config.n_channels, _STATISTICS))
        self.register_buffer("frequencies", torch.zeros(self.sketch.output_width, _FREQUENCIES))

    def fit(self, batch: Batch, generator: torch.Generator) -> None:
        self.sketch.fit(generator)
        statistics = torch.cat([_statistics(x) for x in batch])
        self.centre = statistics.median(dim=0).values
        departures = (statistics - self.centre).abs().sort(dim=0).values
        self.spread = departures[3 * len(departures) // 4].clamp(min=_LEAST_SPREAD)
        scores = self._scores(statistics)
        bandwidth = torch.cdist(scores, scores, p=1).mean()
        draws = torch.empty(self.frequencies.shape).cauchy_(generator=generator)
        self.frequencies = draws.to(scores) / bandwidth.clamp(min=1e-2)

    def measure(self, batch: Batch) -> Tensor:
        statistics = torch.cat([_statistics(x) for x in batch])
        phases = self._scores(statistics) @ self.frequencies
        return torch.cat([phases.cos(), phases.sin()], dim=1)

    def _scores(self, statistics: Tensor) -> Tensor:
        """Robust z-scores. asinh keeps an outlier from deciding every distance."""
        return self.sketch(((statistics - self.centre) / self.spread).asinh())


def _statistics(x: Tensor) -> Tensor:
    mean = x.mean(dim=2, keepdim=True)
    deviation = (x - mean).square().mean(dim=2, keepdim=True).sqrt()
    steps = x[..., 1:] - x[..., :-1]
    return torch.cat([_quantiles(x), _quantiles(steps), mean, (deviation + 1e-4).log()], dim=2)


def _quantiles(x: Tensor) -> Tensor:
    """Evenly spaced, from the minimum to the maximum. `torch.quantile` refuses large inputs."""
    ordered = x.sort(dim=2).values
    positions = torch.arange(_QUANTILES, device=x.device) * (x.shape[2] - 1)
    below = positions // (_QUANTILES - 1)
    above = (below + 1).clamp(max=x.shape[2] - 1)
    fraction = (positions % (_QUANTILES - 1)) / (_QUANTILES - 1)
    return ordered[..., below] + fraction * (ordered[..., above] - ordered[..., below])
