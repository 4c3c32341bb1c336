"""The branch that sees level and amplitude, which images scaled by each series' own extremes have lost."""

import warnings
from collections.abc import Callable
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from fusiongaf.imaging.backends.interface import widest_float

_HIDDEN = 128
_HEAD_START = 10  # Its few inputs must be learned before the images' many can be memorised.
_DOUBTFUL = 0.1  # The weight of an input that does not differ between the training classes.
_BLUR = 0.5  # Noise on the other inputs in training, as a share of their spread within a class.
_FINEST = 1e-3  # Differences below this share of a typical amplitude are rounding, as in a z-normalised set.


class Levels(nn.Module):
    """Each channel's mean and variance, (B, d, 1), to logits that add to the network's."""

    quiet: Tensor
    centre: Tensor
    scale: Tensor
    trust: Tensor

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(4 * channels, _HIDDEN)
        self.head = nn.Linear(_HIDDEN, classes, bias=False)
        nn.init.normal_(self.hidden.weight, std=channels**-0.5)
        nn.init.normal_(self.hidden.bias, std=2)  # spreads the bends over the inputs' whole range
        nn.init.zeros_(self.head.weight)
        for name in ("centre", "scale", "trust"):
            self.register_buffer(name, torch.ones(channels, 4, dtype=torch.float64))
        self.register_buffer("quiet", torch.ones(channels, 1, dtype=torch.float64))

    def forward(self, mean: Tensor, variance: Tensor, augment: float = 0) -> Tensor:
        measures = self._measures(mean, variance)
        if augment:  # A few series would otherwise be fenced in too tightly.
            overall, within = self.scale.chunk(2, 1)  # A class that lies on both sides of another has a wide spread.
            blur = torch.randn_like(measures[..., 2:]) * within.minimum(overall / 2)
            measures = torch.addcmul(measures, blur.repeat(1, 1, 2), self.trust.floor(), value=_BLUR * augment)
        inputs = (self._scores(measures) * self.trust).flatten(1).to(self.hidden.weight.dtype)
        # Where no input tells the classes apart, a typical series gets zeros, and the network is left to itself.
        resting = self.hidden.bias.relu() * (self.trust.amax() < 1)
        return _HEAD_START * self.head(self.hidden(inputs).relu() - resting)

    def _measures(self, mean: Tensor, variance: Tensor) -> Tensor:
        """Each stands twice: to be scaled by its spread over all series, and by its spread within a class."""
        return torch.cat([mean, (variance + self.quiet).log() / 2] * 2, 2)

    def _scores(self, measures: Tensor) -> Tensor:
        return ((measures - self.centre) / self.scale).asinh()

    def calibrate(self, mean: Tensor, variance: Tensor, y: Tensor) -> None:
        """Take centres and scales from quantiles, which a few wild series do not move."""
        typical = variance.where(variance > 0, torch.nan).nanmedian(0).values.nan_to_num(1e-12)
        self.quiet.copy_(1e-12 * typical)
        measures = self._measures(mean, variance)[..., :2]
        centre, residuals = measures.median(0).values, torch.empty_like(measures)
        for code in y.unique():
            residuals[y == code] = measures[y == code] - measures[y == code].quantile(0.5, 0)
        overall = (measures - centre).abs().quantile(0.75, 0, interpolation="lower")
        within = (2 * residuals.abs().median(0).values).maximum(overall / 100)
        finest = _FINEST * torch.cat([typical.sqrt(), torch.ones_like(typical)] * 2, 1)
        self.centre.copy_(centre.repeat(1, 2))
        self.scale.copy_(torch.cat([overall, within], 1).maximum(finest))
        telling = _tell_classes_apart(self._scores(measures.repeat(1, 1, 2)).flatten(1).cpu().numpy(), y.cpu().numpy())
        self.trust.copy_(torch.from_numpy(np.where(telling, 1, _DOUBTFUL)).view_as(self.trust))

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        # The statistics move with the module and are never narrowed: float16 cannot tell 101325 from 101326.
        statistics, self._buffers = self._buffers, {}
        super()._apply(fn, recurse)
        device = self.head.weight.device
        self._buffers = {name: value.to(widest_float(device)).to(device) for name, value in statistics.items()}  # type: ignore[union-attr]
        return self


def _tell_classes_apart(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    """For each column, an analysis of variance: of its values, of their ranks, and of how far out they lie."""
    from scipy.stats import rankdata
    from sklearn.feature_selection import f_classif

    with warnings.catch_warnings(action="ignore"):  # A constant column warns, and its NaN counts as no difference.
        views = (scores, rankdata(scores, axis=0), rankdata(abs(scores), axis=0))
        return np.any([f_classif(view, y)[1] < 0.005 for view in views], axis=0)
