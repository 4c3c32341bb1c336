"""Series to logits, with the images made on the way, and the one loss that every kind of training calls."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import cross_entropy

from fusiongaf.imaging import fuse
from fusiongaf.imaging.backends.interface import widest_float
from fusiongaf.networks import build_network
from fusiongaf.training.batches import Batch
from fusiongaf.training.levels import Levels
from fusiongaf.training.recipes import Setup
from fusiongaf.training.series import moments, standardised, stretch, warp
from fusiongaf.training.views import condense, cut

# cuDNN's attention is left out: in bfloat16 under a CUDA graph it has given NaN.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
# Adam moves a parameter by about its rate each step, too little for a softmax to tell planes apart.
_WEIGHING_PACE = 10
_PACE_SPREAD = 0.03  # How much faster or slower an envelope is replayed in training: machines do not keep one speed.
_CROPS_AT_ONCE = 64


class SeriesNetwork(nn.Module):
    """Series (B, d, n), and their lengths if they differ, to log-probabilities (B, classes)."""

    gain: Tensor
    shift: Tensor
    class_weight: Tensor
    calibrated: Tensor

    def __init__(self, setup: Setup, pretrained: bool | str = False) -> None:
        super().__init__()
        self.setup = setup
        self.network = build_network(setup.network, setup.planes, setup.n_classes, setup.size, pretrained)
        for layer in self.network.modules():
            if isinstance(layer, nn.Conv2d):
                layer.to(memory_format=torch.channels_last)
        self.levels = Levels(setup.n_channels, setup.n_classes) if setup.levels else None
        self.weighing = nn.Parameter(torch.zeros(setup.planes)) if setup.weigh_channels else None
        self.register_buffer("gain", torch.ones(setup.planes))
        self.register_buffer("shift", torch.zeros(setup.planes))
        self.register_buffer("class_weight", torch.ones(setup.n_classes))
        self.register_buffer("calibrated", torch.tensor(False))

    @property
    def channel_weights(self) -> Tensor | None:
        """(channels, fields), summing to 1; or None if they are not learned."""
        if self.weighing is None:
            return None
        return (_WEIGHING_PACE * self.weighing).softmax(0).view(self.setup.n_channels, -1)

    def forward(self, x: Tensor | Batch, lengths: Tensor | None = None) -> Tensor:
        x, lengths = (x.x, x.lengths) if isinstance(x, Batch) else (x, lengths)
        members = self._logits(x, lengths).log_softmax(1)
        return members.logsumexp(2) - math.log(members.shape[2])

    def loss(self, batch: Batch) -> Tensor:
        """Augment, fuse, and compare with the labels. Each member of an ensemble answers for itself."""
        logits = self._logits(batch.x, batch.lengths, self.setup.augment if self.training else 0)
        labels = batch.y[:, None].expand(-1, logits.shape[2])
        losses = cross_entropy(logits, labels, reduction="none", label_smoothing=0.1 if self.setup.tuned else 0)
        # Weighing the series, and not the terms, keeps label smoothing from pulling every series to a rare class.
        return (losses * self.class_weight[labels]).mean()

    def images(self, x: Tensor, lengths: Tensor | None, dtype: torch.dtype = torch.float32) -> Tensor:
        x, lengths = stretch(x, lengths, self.setup.shortest)
        return fuse(x, lengths=lengths, dtype=dtype, memory_format=torch.channels_last, **self.setup.imaging)

    def _logits(self, x: Tensor, lengths: Tensor | None, augment: float = 0) -> Tensor:
        """(B, classes, members)."""
        setup, device = self.setup, x.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else self.gain.dtype
        x = self._checked(x)
        count = len(x)
        with torch.autocast(device, enabled=False):
            spread = moments(x, lengths)
            by_level = None if self.levels is None else self.levels(spread.mean, spread.variance, augment)
            if setup.crop is None:
                parts = [(warp(x, lengths, spread, augment * setup.warp_share) if augment else x, lengths)]
            else:
                crops = self._crops(x, lengths, None if self.training else setup.votes, augment)
                parts = [(part, None) for part in crops.split(max(count, _CROPS_AT_ONCE))]
        logits = torch.cat([self._look(*part, dtype) for part in parts])
        if setup.crop is not None:
            logits = logits.unflatten(0, (count, -1)).mean(1)  # the vote
        return logits if by_level is None else logits + by_level[..., None]

    def _crops(self, x: Tensor, lengths: Tensor | None, votes: int | None, augment: float = 0) -> Tensor:
        """(B × votes, d, about 2 × size), spread evenly over each series; or, with no `votes`, one at random."""
        assert self.setup.crop is not None
        envelope, count = self.setup.view == "envelope", len(x)
        if votes is None:
            places = torch.rand(count, 1, device=x.device)
        else:
            places = torch.linspace(0 if votes > 1 else 0.5, 1, votes, device=x.device).expand(count, -1)
        pace = (torch.randn(count, 1, 1, device=x.device) * _PACE_SPREAD * augment).exp() if envelope and augment else 1
        crops = cut(x, lengths, self.setup.crop, places, pace).to(widest_float(x.device))
        return condense(crops, self.setup.size, self.setup.view).flatten(0, 1)

    def _look(self, x: Tensor, lengths: Tensor | None, dtype: torch.dtype) -> Tensor:
        """The network's own logits, (B, classes, members)."""
        with torch.autocast(x.device.type, enabled=False):
            gain, shift = self.gain, self.shift
            if (weights := self.channel_weights) is not None:
                gain, shift = (part * weights.flatten() * weights.numel() for part in (gain, shift))
            if self.setup.imaged:
                # Each image fills its range, so narrowing it before it is standardised loses nothing that matters.
                gain, shift = (part[:, None, None].to(dtype) for part in (gain, shift))
                inputs: list[Tensor | None] = [torch.addcmul(shift, self.images(x, lengths, dtype), gain)]
            else:
                shape = moments(x, lengths)
                inputs = [(standardised(shape) * gain[:, None]).to(dtype), shape.present]
        with sdpa_kernel(_ATTENTION):
            return self.network(*inputs).float().view(len(x), self.setup.n_classes, -1)

    def _checked(self, x: Tensor) -> Tensor:
        x = x[:, None] if x.ndim == 2 else x
        if x.ndim != 3 or x.shape[1] != self.setup.n_channels:
            raise ValueError(f"expected series of shape (batch, {self.setup.n_channels}, time), got {tuple(x.shape)}.")
        return x if x.is_floating_point() else x.float()

    @torch.no_grad()
    def calibrate(self, take: Callable[[Tensor], Batch], count: int) -> None:
        """Learn the statistics from a fixed sample of the `count` training series, which `take` gathers by position."""
        rows = torch.randperm(count, generator=torch.Generator().manual_seed(0))[:4096]
        spreads, labels = [], []
        planes: list[Tensor] = []
        for part in rows.split(32):
            batch = take(part).to(self.gain.device)
            x = self._checked(batch.x)
            spreads.append(moments(x, batch.lengths)[:2])
            labels.append(batch.y)
            if self.setup.tuned and self.setup.imaged and len(planes) < 16:
                seen = (x, batch.lengths) if self.setup.crop is None else (self._crops(x, batch.lengths, 1), None)
                planes.append(torch.stack(torch.var_mean(self.images(*seen), (2, 3))))
        if planes:
            variances, means = torch.cat(planes, 1)
            self.gain.copy_((variances.mean(0) + means.var(0, correction=0)).sqrt().clamp(min=0.05).reciprocal())
            self.shift.copy_(-means.mean(0) * self.gain)
        if self.levels is not None:
            mean, variance = map(torch.cat, zip(*spreads, strict=True))
            self.levels.calibrate(mean, variance, torch.cat(labels))
        self.calibrated.fill_(True)


def diverged(step: int) -> FloatingPointError:
    return FloatingPointError(
        f"training diverged: the loss or the weights are not finite at step {step}. "
        "Lower learning_rate, and check the series for values that no sensor could give."
    )
