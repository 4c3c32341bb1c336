"""What users would run without fusiongaf: pyts, and the same images in plain torch.

Series are (batch, time). States have three components and the L2 norm, as `fuse` has by default.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

DIMENSION = 3
PERCENTAGE = 10


def _resize(field: Tensor, size: int) -> Tensor:
    return F.interpolate(field[:, None], size, mode="bilinear", align_corners=False)[:, 0]


def _polar(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The cosines, the sines, and the largest distance that two states could have."""
    low, high = x.aminmax(dim=1, keepdim=True)
    cos = (2 * (x - low) / (high - low) - 1).clamp(-1, 1)
    sin = (1 - cos * cos).sqrt()
    max_distance = (high - low)[..., None] * math.sqrt(DIMENSION)
    return cos, sin, max_distance


def _angular_fields(cos: Tensor, sin: Tensor) -> tuple[Tensor, Tensor]:
    gasf = cos[:, :, None] * cos[:, None] - sin[:, :, None] * sin[:, None]
    gadf = sin[:, :, None] * cos[:, None] - cos[:, :, None] * sin[:, None]
    return gasf, gadf


def _embed(x: Tensor, delay: int) -> list[Tensor]:
    """The states, component by component."""
    state_count = x.shape[1] - (DIMENSION - 1) * delay
    return [x[:, k * delay : k * delay + state_count] for k in range(DIMENSION)]


def _distances(rows: list[Tensor], columns: list[Tensor]) -> Tensor:
    pairs = zip(rows, columns, strict=True)
    return sum((row[:, :, None] - column[:, None]) ** 2 for row, column in pairs).sqrt()


def textbook(x: Tensor, size: int, delay: int = 4, point: bool = False) -> Tensor:
    """Builds each n x n field, and then resizes it. `point` thresholds the plot at a percentile."""
    cos, sin, max_distance = _polar(x)
    states = _embed(x, delay)
    distances = _distances(states, states)
    if point:
        rank = PERCENTAGE * (distances.shape[1] ** 2 - 1) // 100
        threshold = distances.flatten(1).kthvalue(rank + 1).values
        plot = (distances <= threshold[:, None, None]).to(x.dtype)
    else:
        plot = distances / max_distance
    fields = (*_angular_fields(cos, sin), plot)
    return torch.stack([_resize(field, size) for field in fields], dim=1)


class _Taps(NamedTuple):
    """The two samples that each line of an image blends, and the later one's weight."""

    early: Tensor
    late: Tensor
    weight: Tensor


def _taps(x: Tensor, size: int) -> _Taps:
    length = x.shape[1]
    numerator = ((2 * torch.arange(size, device=x.device) + 1) * length - size).clamp(min=0)
    early = numerator // (2 * size)
    late = (early + 1).clamp(max=length - 1)
    weight = (numerator % (2 * size)).to(x.dtype) / (2 * size)
    return _Taps(early, late, weight)


def plot_resized_first(rows: list[Tensor], columns: list[Tensor], size: int) -> Tensor:
    """Takes only the four distances that each pixel blends. States come component by component."""
    down = _taps(rows[0], size)
    across = _taps(columns[0], size)

    def blend_across(row_times: Tensor) -> Tensor:
        states = [component[:, row_times] for component in rows]
        left = _distances(states, [component[:, across.early] for component in columns])
        right = _distances(states, [component[:, across.late] for component in columns])
        return torch.lerp(left, right, across.weight)

    return torch.lerp(blend_across(down.early), blend_across(down.late), down.weight[:, None])


def resize_first(x: Tensor, size: int, delay: int = 4) -> Tensor:
    """The kernels' own method: the best that can be written without a kernel."""
    cos, sin, max_distance = _polar(x)
    early, late, weight = _taps(x, size)
    cos = torch.lerp(cos[:, early], cos[:, late], weight)
    sin = torch.lerp(sin[:, early], sin[:, late], weight)
    states = _embed(x, delay)
    plot = plot_resized_first(states, states, size) / max_distance
    return torch.stack([*_angular_fields(cos, sin), plot], dim=1)


def with_pyts(x: np.ndarray, size: int, delay: int = 4, point: bool = False) -> Tensor:
    """The paper's pipeline: pyts at full resolution, and then a bilinear resize."""
    from pyts.image import GramianAngularField, RecurrencePlot

    fields = [
        GramianAngularField(method="summation").transform(x),
        GramianAngularField(method="difference").transform(x),
        RecurrencePlot(DIMENSION, delay, "point" if point else None).transform(x),
    ]
    resized = [_resize(torch.from_numpy(field), size) for field in fields]
    images = torch.stack(resized, dim=1).float()
    if not point:
        max_distance = np.ptp(x, axis=1) * math.sqrt(DIMENSION)
        images[:, 2] /= torch.from_numpy(max_distance)[:, None, None]
    return images


def pyts_mtf(x: np.ndarray, size: int) -> Tensor:
    from pyts.image import MarkovTransitionField

    return torch.from_numpy(MarkovTransitionField(size).transform(x))


def pyts_joint(x: np.ndarray, size: int, **options: Any) -> Tensor:
    from pyts.multivariate.image import JointRecurrencePlot

    return _resize(torch.from_numpy(JointRecurrencePlot(**options).transform(x)), size)
