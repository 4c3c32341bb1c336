"""The `trends` block: where each channel stands, which way it moves, and how it ends."""

import math

import torch
from torch import Tensor
from torch.nn.functional import avg_pool1d

from fusiongaf.features.config import FeatureConfig
from fusiongaf.features.part import Batch, ChannelSketch, Part

_LANDMARKS = 600
_MAX_HALVINGS = 6  # so the finest scale has 64 segments
_MAX_COEFFICIENTS = 2048  # over all channels

# Beside the mean: the weight of each scale against the next coarser one, and that of the ending.
_SCALE_DECAY = 0.7
_ENDING_WEIGHT = 0.4

# A longer series is thinned before it is cut into segments, which bounds the memory.
_MAX_SAMPLES = 2048

_LEAST_DEVIATION = 1e-5  # of a channel's typical spread
_WHITENING_FLOOR = 1e-3  # added to each eigenvalue, so that rounding is not blown up


class Trends(Part):
    """How near a series' course is to that of each landmark, which is a training series.

    The course is each channel's mean, its Haar wavelet coefficients, and the means of its last 1,
    2, 4, ... samples. Unlike the other blocks, it keeps both the levels and their order in time.
    The features' inner product is a rational quadratic kernel on it, by the Nyström method.
    """

    centre: Tensor
    inverse_deviation: Tensor
    weights: Tensor
    landmarks: Tensor
    whitening: Tensor

    def __init__(self, config: FeatureConfig) -> None:
        super().__init__([_LANDMARKS])
        halvings = max(1, math.ceil(math.log2(config.length)))
        self.ending_lengths = [2**power for power in range(halvings)]
        self.halvings = min(halvings, _MAX_HALVINGS)
        shape = (config.n_channels, 2**self.halvings + len(self.ending_lengths))
        self.sketch = ChannelSketch(*shape, _MAX_COEFFICIENTS)
        self.register_buffer("centre", torch.zeros(shape))
        self.register_buffer("inverse_deviation", torch.ones(shape))
        self.register_buffer("weights", self._weights_by_scale())
        self.register_buffer("landmarks", torch.zeros(_LANDMARKS, self.sketch.output_width))
        self.register_buffer("whitening", torch.zeros(_LANDMARKS, _LANDMARKS))

    def fit(self, batch: Batch, generator: torch.Generator) -> None:
        self.sketch.fit(generator)
        courses = torch.cat([self._course(x) for x in batch])[:_LANDMARKS]
        deviation, self.centre = torch.std_mean(courses, dim=0, correction=0)
        self.inverse_deviation = (1 / deviation).where(deviation > _LEAST_DEVIATION, 0)
        points = self._points(courses)
        self.weights = self.weights / torch.cdist(points, points).mean().clamp(min=1e-6)

        # With fewer series than landmarks, the other features stay 0.
        count = len(courses)
        self.landmarks[:count] = self._points(courses)
        kernel = self._kernel(self.landmarks[:count])[:, :count].cpu().double()
        values, vectors = torch.linalg.eigh(kernel)
        inverse_roots = (values.clamp(min=0) + _WHITENING_FLOOR).rsqrt()
        self.whitening[:count, :count] = ((vectors * inverse_roots) @ vectors.T).float()

    def measure(self, batch: Batch) -> Tensor:
        courses = torch.cat([self._course(x) for x in batch])
        return self._kernel(self._points(courses)) @ self.whitening

    def _course(self, x: Tensor) -> Tensor:
        """(series, channels, coefficients): the mean, each scale from the coarsest, the ending."""
        means = _segment_means(x, 2**self.halvings)
        scales: list[Tensor] = []
        for _ in range(self.halvings):
            scales.insert(0, means[..., 1::2] - means[..., ::2])
            means = (means[..., 1::2] + means[..., ::2]) / 2
        ending = [x[..., -length:].mean(dim=2, keepdim=True) for length in self.ending_lengths]
        return torch.cat([means, *scales, torch.cat(ending, dim=2) - means], dim=2)

    def _weights_by_scale(self) -> Tensor:
        """A scale's coefficients share its weight."""
        widths = [1, *(2**power for power in range(self.halvings)), len(self.ending_lengths)]
        weights = [*(_SCALE_DECAY**power for power in range(self.halvings + 1)), _ENDING_WEIGHT]
        pairs = zip(widths, weights, strict=True)
        return torch.cat([torch.full((width,), weight / width**0.5) for width, weight in pairs])

    def _points(self, courses: Tensor) -> Tensor:
        """Weighted z-scores. asinh keeps an outlier from deciding every distance."""
        scores = ((courses - self.centre) * self.inverse_deviation).asinh()
        return self.sketch(scores * self.weights)

    def _kernel(self, points: Tensor) -> Tensor:
        norms = points.square().sum(dim=1, keepdim=True) + self.landmarks.square().sum(dim=1)
        return 1 / (1 + norms - 2 * points @ self.landmarks.T)


def _segment_means(x: Tensor, count: int) -> Tensor:
    """The means of `count` equal segments. A sample on an edge is shared between both sides."""
    if x.shape[2] > _MAX_SAMPLES:
        stride = math.ceil(x.shape[2] / _MAX_SAMPLES)
        x = avg_pool1d(x, stride, ceil_mode=True, count_include_pad=False)
    length = x.shape[2]
    edges = torch.arange(count + 1, device=x.device) * (length / count)
    share_before = (edges - torch.arange(length, device=x.device)[:, None]).clamp(0, 1)
    return x @ (share_before[:, 1:] - share_before[:, :-1]) * (count / length)
