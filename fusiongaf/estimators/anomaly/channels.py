"""The frozen features of each channel by itself, at a bounded width."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from fusiongaf.features.backbone import FrozenBackbone
from fusiongaf.features.config import FeatureConfig
from fusiongaf.features.convolutions import N_DILATIONS, Convolutions
from fusiongaf.features.extractor import FeatureExtractor
from fusiongaf.features.part import Batch, Part

# A part has this many features for all channels together, within the two limits for each.
_TOTAL_WIDTH = 1536
_LEAST_WIDTH = 128
_MOST_WIDTH = 1024

LEAST_DEVIATION = 3e-3
"""A feature that varies less than this among healthy series is not scaled up any further."""


class ChannelExtractor(FeatureExtractor):
    """Gap-free series (N, d, n) to features (N, d, width), in which no channel reads another.

    A wide part is narrowed by a count sketch, which keeps distances on average.
    """

    def __init__(
        self, config: FeatureConfig, names: Collection[str], backbone: FrozenBackbone | None
    ) -> None:
        super().__init__(config, names, backbone)
        self.most_width = min(max(_TOTAL_WIDTH // config.n_channels, _LEAST_WIDTH), _MOST_WIDTH)

    @property
    def widths(self) -> dict[str, int]:
        """Each part's features for one channel."""
        return {name: min(part.width, self.most_width) for name, part in self.parts.items()}

    def fit_parts(self, batch: Batch, generator: torch.Generator) -> None:
        """Give each group of features one scale, and each feature its sign in the sketch.

        A scale for each feature would fit the training series so closely that new healthy series
        would lie further off than held-out ones, and raise twice the false alarms.
        """
        lines = _as_lines(batch)
        for name, part in self.parts.items():
            part.fit(lines, generator)
            if name == "levels":
                continue
            measured = part.measure(lines).unflatten(0, (-1, self.config.n_channels))
            variances = measured.var(dim=0, correction=0).mean(dim=0) + LEAST_DEVIATION**2
            # Each dilation of the convolutions is a group too.
            is_dilated = isinstance(part, Convolutions)
            groups = (
                variances.chunk(N_DILATIONS) if is_dilated else variances.split(part.group_widths)
            )
            scales = torch.cat([group.sum().rsqrt().expand_as(group) for group in groups])
            signs = 2 * torch.randint(2, scales.shape, generator=generator) - 1
            part.mean = measured.mean(dim=(0, 1))
            part.scale = signs.to(scales) * scales / len(groups) ** 0.5

    def measure(self, batch: Batch, names: Collection[str] | None = None) -> dict[str, Tensor]:
        """Some parts' features, or all parts', each as (N, d, its width)."""
        lines = _as_lines(batch)
        features = {}
        for name, width in self.widths.items():
            if names is None or name in names:
                values = self.parts[name](lines)
                padded = pad(values, (0, -values.shape[1] % width))
                sketch = padded.unflatten(1, (-1, width)).sum(dim=1)
                features[name] = sketch.unflatten(0, (-1, self.config.n_channels))
        return features

    def standardise(self, measured: Mapping[str, Tensor]) -> Tensor:
        return torch.cat(list(measured.values()), dim=2)

    def _make_part(self, name: str, config: FeatureConfig) -> Part:
        if name == "levels":
            return LevelStatistics()
        return super()._make_part(name, replace(config, n_channels=1))


class LevelStatistics(Part):
    """The mean, the extremes, the size of the values and of the steps, and the share of no steps.

    They stand in for the `levels` block, whose features are bounded and so cannot tell a far level
    from a very far one.
    """

    def __init__(self) -> None:
        super().__init__([6])

    def measure(self, batch: Batch) -> Tensor:
        return torch.cat([_statistics(x) for x in batch])


def _statistics(x: Tensor) -> Tensor:
    mean = x.mean(dim=2, keepdim=True)
    steps = x[..., 1:] - x[..., :-1]
    columns = [
        mean[..., 0],
        x.amin(dim=2),
        x.amax(dim=2),
        _log_size(x - mean),
        _log_size(steps),
        (steps == 0).to(x.dtype).mean(dim=2),
    ]
    return torch.cat(columns, dim=1)


def _log_size(x: Tensor) -> Tensor:
    return (x.square().mean(dim=2).sqrt() + 1e-4).log()


def _as_lines(batch: Batch) -> Batch:
    """Each channel as a series of its own."""
    return [x.flatten(0, 1)[:, None] for x in batch]
