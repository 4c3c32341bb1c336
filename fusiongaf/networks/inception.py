"""InceptionTime (Ismail Fawaz and others, 2020), the paper's baseline on the raw series."""

import torch
from torch import Tensor, nn

_FILTERS = 32
_WIDTH = 4 * _FILTERS


class InceptionTime(nn.Module):
    """Five networks side by side: series (B, d, n) to logits (B, classes, 5).

    `present`, (B, 1, n), is False past each series' end, where the series must be zero.
    """

    def __init__(self, channels: int, classes: int, members: int = 5) -> None:
        super().__init__()
        self.members = nn.ModuleList(_Member(channels, classes) for _ in range(members))

    def forward(self, series: Tensor, present: Tensor | None = None) -> Tensor:
        return torch.stack([member(series, present) for member in self.members], -1)


class _Member(nn.Module):
    """Six inception modules, with a shortcut around each three."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(_Inception(width) for width in [channels] + 5 * [_WIDTH])
        self.shortcuts = nn.ModuleList(
            nn.Sequential(nn.Conv1d(width, _WIDTH, 1, bias=False), nn.BatchNorm1d(_WIDTH))
            for width in (channels, _WIDTH)
        )
        self.head = nn.Linear(_WIDTH, classes)

    def forward(self, x: Tensor, present: Tensor | None) -> Tensor:
        skipped = x
        for depth, stage in enumerate(self.stages):
            x = stage(x)
            if ends_block := depth % 3 == 2:
                x = (x + self.shortcuts[depth // 3](skipped)).relu()
            x = x if present is None else x * present
            skipped = x if ends_block else skipped
        return self.head(x.mean(2) if present is None else x.sum(2) / present.sum(2))


class _Inception(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        narrow = _FILTERS if channels > 1 else 1
        self.bottleneck = nn.Conv1d(channels, narrow, 1, bias=False) if channels > 1 else nn.Identity()
        self.filters = nn.ModuleList(
            nn.Conv1d(narrow, _FILTERS, length, padding=length // 2, bias=False) for length in (39, 19, 9)
        )
        # Padded with zeros, as a short series is, so that a series' result does not depend on its batch's width.
        self.pooled = nn.Sequential(
            nn.ConstantPad1d(1, 0), nn.MaxPool1d(3, 1), nn.Conv1d(channels, _FILTERS, 1, bias=False)
        )
        self.norm = nn.BatchNorm1d(_WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        narrowed = self.bottleneck(x)
        return self.norm(torch.cat([*(convolve(narrowed) for convolve in self.filters), self.pooled(x)], 1)).relu()
