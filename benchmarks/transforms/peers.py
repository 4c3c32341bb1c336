"""What users would run without fusiongaf: pyts, and the fusion written in plain torch. Series are (batch, time)."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor


def _resized(field: Tensor, size: int) -> Tensor:
    return F.interpolate(field[:, None], size, mode="bilinear", align_corners=False)[:, 0]


def _polar(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low, high = x.aminmax(dim=1, keepdim=True)
    cos = (2 * (x - low) / (high - low) - 1).clamp(-1, 1)
    return cos, (1 - cos * cos).sqrt(), (high - low)[..., None] * 3**0.5


def _angles(cos: Tensor, sin: Tensor) -> list[Tensor]:
    down_cos, down_sin, cos, sin = cos[:, :, None], sin[:, :, None], cos[:, None], sin[:, None]
    return [down_cos * cos - down_sin * sin, down_sin * cos - down_cos * sin]


def _distances(rows: list[Tensor], columns: list[Tensor]) -> Tensor:
    return sum((row[:, :, None] - column[:, None]) ** 2 for row, column in zip(rows, columns, strict=True)).sqrt()


def _embed(x: Tensor, delay: int) -> list[Tensor]:
    return [x[:, k * delay : x.shape[1] - (2 - k) * delay] for k in range(3)]


def textbook(x: Tensor, size: int, delay: int = 4, point: bool = False) -> Tensor:
    """Builds each n x n field, then resizes it."""
    cos, sin, largest = _polar(x)
    plot = _distances(_embed(x, delay), _embed(x, delay))
    if point:
        limit = plot.flatten(1).kthvalue(10 * (plot.shape[1] ** 2 - 1) // 100 + 1).values
        plot = (plot <= limit[:, None, None]).to(x.dtype)
    return torch.stack([_resized(field, size) for field in (*_angles(cos, sin), plot if point else plot / largest)], 1)


def _taps(length: int, size: int, like: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    position = ((2 * torch.arange(size, device=like.device) + 1) * length - size).clamp(min=0)
    early = position // (2 * size)
    return early, (early + 1).clamp(max=length - 1), (position % (2 * size)).to(like.dtype) / (2 * size)


def plot_resized_first(rows: list[Tensor], columns: list[Tensor], size: int) -> Tensor:
    """Takes only the four distances that each pixel blends. States come component by component."""
    (*mine, down), (*theirs, across) = (_taps(side[0].shape[1], size, side[0]) for side in (rows, columns))
    upper, lower = (
        torch.lerp(
            *(_distances([row[:, i] for row in rows], [column[:, j] for column in columns]) for j in theirs), across
        )
        for i in mine
    )
    return torch.lerp(upper, lower, down[:, None])


def resize_first(x: Tensor, size: int, delay: int = 4) -> Tensor:
    """The kernels' own method: the best that can be written without one."""
    cos, sin, largest = _polar(x)
    early, late, weight = _taps(x.shape[1], size, x)
    cos, sin = (torch.lerp(part[:, early], part[:, late], weight) for part in (cos, sin))
    return torch.stack([*_angles(cos, sin), plot_resized_first(_embed(x, delay), _embed(x, delay), size) / largest], 1)


def with_pyts(x: np.ndarray, size: int, delay: int = 4, point: bool = False) -> Tensor:
    """The paper's pipeline: pyts at full resolution, then a bilinear resize."""
    from pyts.image import GramianAngularField, RecurrencePlot

    fields = [GramianAngularField(method=method).transform(x) for method in "sd"]
    fields.append(RecurrencePlot(3, delay, "point" if point else None).transform(x))
    images = torch.stack([_resized(torch.from_numpy(field), size) for field in fields], 1).float()
    if not point:
        images[:, 2] /= torch.from_numpy(np.ptp(x, axis=1) * 3**0.5)[:, None, None]
    return images


def pyts_mtf(x: np.ndarray, size: int) -> Tensor:
    from pyts.image import MarkovTransitionField

    return torch.from_numpy(MarkovTransitionField(size).transform(x))


def pyts_joint(x: np.ndarray, size: int, **options: Any) -> Tensor:
    from pyts.multivariate.image import JointRecurrencePlot

    return _resized(torch.from_numpy(JointRecurrencePlot(**options).transform(x)), size)
