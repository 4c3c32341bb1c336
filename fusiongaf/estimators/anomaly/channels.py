"""The frozen features of each channel by itself, at a bounded width."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import pad

from fusiongaf.estimators.anomaly.statistics import LevelStatistics
from fusiongaf.features.backbone import FrozenBackbone
from fusiongaf.features.config import FeatureConfig
from fusiongaf.features.convolutions import N_DILATIONS, Convolutions
from fusiongaf.features.extractor import FeatureExtractor
from fusiongaf.features.part import Batch, Part

# A part has this many features for all channels together, within the two limits for each.
_TOTAL_WIDTH = 1536
_LEAST_WIDTH = 128
_MOST_WIDTH = 1024

# A feature that varies less than this among healthy series is not scaled up any further.
_LEAST_DEVIATION = 3e-3

_MOST_ROUNDING = 1e-3  # of a channel's typical spread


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

    def fit_parts(self, batch: Batch, few: Batch, generator: torch.Generator) -> None:
        """Fit the parts on `batch`, and scale their features on a `few` of its series."""
        for name, part in self.parts.items():
            part.fit(_as_lines(batch), generator)
            if isinstance(part, Convolutions):
                part.biases += self._rounding_in_float32() * part.kernels[0].abs().sum()
            if name != "levels":
                measured = part.measure(_as_lines(few)).unflatten(0, (-1, self.config.n_channels))
                signs = 2 * torch.randint(2, (part.width,), generator=generator) - 1
                part.mean = measured.mean(dim=(0, 1))
                part.scale = signs.to(measured) * _group_scales(part, measured)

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

    def _rounding_in_float32(self) -> float:
        """How far a scaled reading moves if it comes as float32, as it does in an exported file.

        On a coarse sensor many responses equal a bias, and so small a change would decide them.
        """
        offsets = self.centre.abs() / self.unit
        return min(float(offsets.max()) * torch.finfo(torch.float32).eps, _MOST_ROUNDING)

    def _make_part(self, name: str, config: FeatureConfig) -> Part:
        if name == "levels":
            return LevelStatistics()
        return super()._make_part(name, replace(config, n_channels=1))


def _group_scales(part: Part, measured: Tensor) -> Tensor:
    """One scale for each group of features, so that the groups count equally.

    A scale for each feature would fit the training series so closely that new healthy series would
    lie further off than held-out ones, and raise more false alarms.
    """
    variances = measured.var(dim=0, correction=0).mean(dim=0) + _LEAST_DEVIATION**2
    if isinstance(part, Convolutions):
        groups = variances.chunk(N_DILATIONS)
    else:
        groups = variances.split(part.group_widths)
    return torch.cat([(len(groups) * group.sum()).rsqrt().expand_as(group) for group in groups])


def _as_lines(batch: Batch) -> Batch:
    """Each channel as a series of its own."""
    return [x.flatten(0, 1)[:, None] for x in batch]
