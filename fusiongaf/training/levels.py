"""The branch that sees level and amplitude, which imaging scales away."""

from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor, nn

from fusiongaf.imaging.backends.interface import widest_float
from fusiongaf.imaging.eager import is_onnx_export

_HIDDEN_UNITS = 128
# The branch's few inputs must be learned before the images' many can be memorised.
_LOGIT_SCALE = 10
# Noise on the inputs in training, as a share of their spread within a class.
_NOISE = 0.5
# Differences below this share of a typical amplitude are rounding, as in a z-normalised set.
_RESOLUTION = 1e-3
_LARGEST_SCORE = 1e38  # It fits in float32.


class LevelBranch(nn.Module):
    """Each channel's mean and variance, (B, d, 1), to logits that are added to the network's.

    A channel gives four inputs: its mean and its log deviation, each scaled once by its spread
    over all series and once by its spread within a class. Model files store these names:

    Attributes:
        quiet: (d, 1). It is added to the variance, so that a constant series has a logarithm.
        centre, scale: (d, 4). They standardise the inputs.
        trust: (d, 4). The weight of each input. It is 1, but in some models stored by commit
            0662b0a, where an input that did not differ between the classes has 0.1.
    """

    quiet: Tensor
    centre: Tensor
    scale: Tensor
    trust: Tensor

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(4 * channels, _HIDDEN_UNITS)
        self.head = nn.Linear(_HIDDEN_UNITS, classes, bias=False)
        # Wide weights spread the ReLUs' bends over the inputs' whole range, which a class that
        # lies on both sides of another needs.
        nn.init.normal_(self.hidden.weight, std=channels**-0.5)
        nn.init.normal_(self.hidden.bias, std=2)
        nn.init.zeros_(self.head.weight)
        for name in ("centre", "scale", "trust"):
            self.register_buffer(name, torch.ones(channels, 4, dtype=torch.float64))
        self.register_buffer("quiet", torch.ones(channels, 1, dtype=torch.float64))

    def forward(
        self,
        mean: Tensor,
        variance: Tensor,
        augment: float = 0,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        features = self._features(mean, variance).repeat(1, 1, 2)
        if augment:  # Without noise, the boundaries would lie too close around a few series.
            overall, within = self.scale.chunk(2, 1)
            # A class that lies on both sides of another has a spread that is too wide to use.
            spread = within.minimum(overall / 2)
            noise = torch.empty_like(features[..., 2:]).normal_(generator=generator) * spread
            has_full_weight = self.trust.floor()
            features = features + _NOISE * augment * noise.repeat(1, 1, 2) * has_full_weight
        inputs = (self._standardize(features) * self.trust).flatten(1)
        hidden = self.hidden(inputs.to(self.hidden.weight.dtype)).relu()
        # If no input has its full weight, a typical series gets logits of zero.
        baseline = self.hidden.bias.relu() * (self.trust.max() < 1)
        return _LOGIT_SCALE * self.head(hidden - baseline)

    def _features(self, mean: Tensor, variance: Tensor) -> Tensor:
        """The mean and the log deviation, (B, d, 2)."""
        return torch.cat([mean, (variance + self.quiet).log() / 2], 2)

    def _standardize(self, features: Tensor) -> Tensor:
        scores = (features - self.centre) / self.scale
        if is_onnx_export():  # ONNX Runtime has asinh only in float32.
            scores = scores.clamp(-_LARGEST_SCORE, _LARGEST_SCORE).float()
        return scores.asinh()

    def calibrate(self, mean: Tensor, variance: Tensor, y: Tensor) -> None:
        """Take centres and scales from quantiles, which a few outliers do not move."""
        positive_variance = variance.where(variance > 0, torch.nan)
        typical_variance = positive_variance.nanmedian(0).values.nan_to_num(1e-12)
        self.quiet.copy_(1e-12 * typical_variance)

        features = self._features(mean, variance)
        centre = features.median(0).values
        residuals = torch.empty_like(features)
        for code in y.unique():
            members = features[y == code]
            residuals[y == code] = members - members.quantile(0.5, 0)
        overall = (features - centre).abs().quantile(0.75, 0, interpolation="lower")
        within = (2 * residuals.abs().median(0).values).maximum(overall / 100)
        units = torch.cat([typical_variance.sqrt(), torch.ones_like(typical_variance)], 1)
        self.centre.copy_(centre.repeat(1, 2))
        self.scale.copy_(torch.cat([overall, within], 1).maximum(_RESOLUTION * units.repeat(1, 2)))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        # The statistics move with the module but keep their precision: float16 cannot tell 101325
        # from 101326.
        statistics = dict(self.named_buffers())
        super()._apply(fn, recurse)
        device = self.head.weight.device
        for name, value in statistics.items():
            setattr(self, name, value.to(widest_float(device)).to(device))
        return self
