"""InceptionTime (Ismail Fawaz and others, 2020), the paper's baseline on the raw series."""

import torch
from torch import Tensor, nn

_FILTERS = 32
_KERNEL_SIZES = (39, 19, 9)
_WIDTH = 4 * _FILTERS
_MODULES_PER_BLOCK = 3


class InceptionTime(nn.Module):
    """Five networks side by side: series (B, d, n) to logits (B, classes, 5).

    `mask`, (B, 1, n), is False past each series' end, where the series must be zero.
    """

    def __init__(self, channels: int, classes: int, members: int = 5) -> None:
        super().__init__()
        self.members = nn.ModuleList(_InceptionNetwork(channels, classes) for _ in range(members))

    def forward(self, series: Tensor, mask: Tensor | None = None) -> Tensor:
        return torch.stack([member(series, mask) for member in self.members], -1)


class _InceptionNetwork(nn.Module):
    """Six inception modules, with a shortcut around each block of three."""

    def __init__(self, channels: int, classes: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(_InceptionModule(width) for width in [channels] + 5 * [_WIDTH])
        self.shortcuts = nn.ModuleList(
            nn.Sequential(nn.Conv1d(width, _WIDTH, 1, bias=False), nn.BatchNorm1d(_WIDTH))
            for width in (channels, _WIDTH)
        )
        self.head = nn.Linear(_WIDTH, classes)

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        for block, shortcut in enumerate(self.shortcuts):
            first = block * _MODULES_PER_BLOCK
            last = first + _MODULES_PER_BLOCK - 1
            block_input = x
            for index in range(first, last):
                x = _masked(self.stages[index](x), mask)
            x = _masked((self.stages[last](x) + shortcut(block_input)).relu(), mask)
        if mask is None:
            return self.head(x.mean(2))
        return self.head(x.sum(2) / mask.sum(2))


def _masked(x: Tensor, mask: Tensor | None) -> Tensor:
    return x if mask is None else x * mask


class _ZeroAtEachEnd(nn.Module):
    """Not `pad`, which ONNX Runtime 1.20 would merge into the pooling, and so lose the zeros."""

    def forward(self, x: Tensor) -> Tensor:
        zero = x.new_zeros(*x.shape[:2], 1)
        return torch.cat([zero, x, zero], 2)


class _InceptionModule(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.bottleneck: nn.Module = nn.Identity()
        bottleneck_channels = 1
        if channels > 1:
            self.bottleneck = nn.Conv1d(channels, _FILTERS, 1, bias=False)
            bottleneck_channels = _FILTERS
        self.filters = nn.ModuleList(
            nn.Conv1d(bottleneck_channels, _FILTERS, size, padding=size // 2, bias=False)
            for size in _KERNEL_SIZES
        )
        # Padded with zeros, as a short series is, so that the batch's width changes no result.
        self.pooled = nn.Sequential(
            _ZeroAtEachEnd(),
            nn.MaxPool1d(3, 1),
            nn.Conv1d(channels, _FILTERS, 1, bias=False),
        )
        self.norm = nn.BatchNorm1d(_WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        reduced = self.bottleneck(x)
        branches = [convolution(reduced) for convolution in self.filters]
        branches.append(self.pooled(x))
        return self.norm(torch.cat(branches, 1)).relu()
