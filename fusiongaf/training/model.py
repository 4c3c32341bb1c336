"""The module from series to log-probabilities, and the one loss that all training calls."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from fusiongaf.imaging import fuse
from fusiongaf.imaging.backends.interface import widest_float
from fusiongaf.networks import build_network
from fusiongaf.options.messages import Message, Option
from fusiongaf.training.batches import Batch
from fusiongaf.training.config import ModelConfig
from fusiongaf.training.levels import LevelBranch
from fusiongaf.training.precision import without_cudnn_attention
from fusiongaf.training.randomness import drawing_from
from fusiongaf.training.series import antialias, moments, stretch, warp
from fusiongaf.training.views import condense, covering_places, even_places, take_crops

_LABEL_SMOOTHING = 0.1
# Adam moves a parameter by about its rate a step: too little for a softmax to tell planes apart.
_CHANNEL_LOGIT_SCALE = 10
# The deviation of the log speed at which an envelope is replayed in training. Machines drift.
_ENVELOPE_SPEED_DEVIATION = 0.03
_CROPS_AT_ONCE = 64


class SeriesNetwork(nn.Module):
    """Series (B, d, n), and their lengths if they differ, to log-probabilities (B, classes).

    Attributes:
        gain, shift: They standardise each plane of the network's input.
        mean_image: With `center_images`, the mean of the training images.
        weighing: With `weigh_channels`, the logits of the planes' weights.
        calibrated: Whether `prepare_network` has set the statistics.
    """

    gain: Tensor
    shift: Tensor
    mean_image: Tensor | None
    class_weight: Tensor
    calibrated: Tensor

    def __init__(self, config: ModelConfig, pretrained: bool | str = False) -> None:
        super().__init__()
        self.network = build_network(
            config.network,
            planes=config.planes,
            classes=config.n_classes,
            size=config.size,
            pretrained=pretrained,
        )
        for layer in self.network.modules():
            if isinstance(layer, nn.Conv2d):
                layer.to(memory_format=torch.channels_last)
        self.levels = LevelBranch(config.n_channels, config.n_classes) if config.levels else None
        self.weighing = nn.Parameter(torch.zeros(config.planes)) if config.weigh_channels else None
        self.register_buffer("gain", torch.ones(config.planes))
        self.register_buffer("shift", torch.zeros(config.planes))
        self.register_buffer("mean_image", None)
        self.register_buffer("class_weight", torch.ones(config.n_classes))
        self.register_buffer("calibrated", torch.tensor(False))
        self.set_config(config)

    def set_config(self, config: ModelConfig) -> None:
        """Take a config of the same layers, in which more has been measured."""
        self.config = config
        # The last bit of a place can move its crop by a sample, so an export keeps torch's own.
        self._even_places = even_places(config.votes, torch.device("cpu")).tolist()
        if not config.center_images:
            self.mean_image = None
        elif self.mean_image is None:
            self.mean_image = self.gain.new_zeros(config.planes, config.size, config.size)

    @property
    def device(self) -> torch.device:
        return self.gain.device

    @property
    def channel_weights(self) -> Tensor | None:
        """(channels, fields), summing to 1; or None if they are not learned."""
        if self.weighing is None:
            return None
        weights = (_CHANNEL_LOGIT_SCALE * self.weighing).softmax(0)
        return weights.view(self.config.n_channels, -1)

    def forward(self, x: Tensor | Batch, lengths: Tensor | None = None) -> Tensor:
        if isinstance(x, Batch):
            lengths = x.lengths
            x = x.x
        members = self._logits(x, lengths, augment=0, generator=None).log_softmax(1)
        return members.logsumexp(2) - math.log(members.shape[2])

    def loss(self, batch: Batch, generator: torch.Generator | None = None) -> Tensor:
        """Augment, fuse, and compare with the labels. Each member of an ensemble has its own loss.

        Random numbers come from `generator`, or else from torch's global one.
        """
        augment = self.config.augment if self.training else 0
        logits = self._logits(batch.x, batch.lengths, augment=augment, generator=generator)
        labels = batch.y[:, None].expand(-1, logits.shape[2])
        smoothing = _LABEL_SMOOTHING if self.config.tuned else 0
        losses = cross_entropy(logits, labels, reduction="none", label_smoothing=smoothing)
        # With `weight=`, label smoothing would pull every series towards a rare class.
        return (losses * self.class_weight[labels]).mean()

    def images(
        self, x: Tensor, lengths: Tensor | None, dtype: torch.dtype = torch.float32
    ) -> Tensor:
        """The images of whole series or of condensed crops, before they are standardised."""
        config = self.config
        x, lengths = stretch(x, lengths, config.min_length)
        if config.smooths_series:
            x = antialias(x, lengths, config.size)
        return fuse(
            x, lengths=lengths, dtype=dtype, memory_format=torch.channels_last, **config.imaging
        )

    def crops(
        self, x: Tensor, lengths: Tensor | None, places: Tensor, speed: Tensor | float = 1
    ) -> Tensor:
        """The view at `places` (B, K), as series (B × K, d, about 2 × size)."""
        config = self.config
        assert config.crop is not None
        crops = take_crops(x, lengths, config.crop, places, speed).to(widest_float(x.device))
        return condense(crops, config.size, config.view, reach_end=config.antialias).flatten(0, 1)

    def check_series(self, x: Tensor) -> Tensor:
        """`x` as floats of shape (B, d, n)."""
        if x.ndim == 2:
            x = x[:, None]
        if x.ndim != 3 or x.shape[1] != self.config.n_channels:
            expected = f"(batch, {self.config.n_channels}, time)"
            raise ValueError(f"expected series of shape {expected}, got {tuple(x.shape)}.")
        return x if x.is_floating_point() else x.float()

    def _logits(
        self, x: Tensor, lengths: Tensor | None, augment: float, generator: torch.Generator | None
    ) -> Tensor:
        """(B, classes, members). Only InceptionTime has more than one member."""
        config = self.config
        x = self.check_series(x)
        level_logits = None
        with torch.autocast(x.device.type, enabled=False):
            stats = moments(x, lengths)
            if self.levels is not None:
                level_logits = self.levels(stats.mean, stats.variance, augment, generator)
            warp_strength = augment * (1 if config.warp_share is None else config.warp_share)
            if augment and config.crop is None:
                x = warp(x, lengths, stats, warp_strength, generator)

        if config.crop is None:
            logits = self._network_logits(x, lengths, generator)
        elif self.training:
            crops = self._random_crops(x, lengths, augment, generator)
            logits = self._network_logits(crops, None, generator)
        else:
            logits = self._voted_logits(x, lengths, config.crop)
        if level_logits is None:
            return logits
        return logits + level_logits[..., None]

    def _random_crops(
        self, x: Tensor, lengths: Tensor | None, augment: float, generator: torch.Generator | None
    ) -> Tensor:
        """One crop of each series."""
        places = torch.rand(len(x), 1, device=x.device, generator=generator)
        if not (augment and self.config.view == "envelope"):
            return self.crops(x, lengths, places)
        noise = torch.randn(len(x), 1, 1, device=x.device, generator=generator)
        speed = (noise * _ENVELOPE_SPEED_DEVIATION * augment).exp()
        return self.crops(x, lengths, places, speed)

    def _voted_logits(self, x: Tensor, lengths: Tensor | None, crop: int) -> Tensor:
        """The mean of the logits of each series' crops."""
        places, voting = self._voting_places(x, lengths, crop)
        votes_at_once = places.shape[1]
        if not torch.compiler.is_exporting():  # There the batch size is free.
            votes_at_once = max(1, _CROPS_AT_ONCE // len(x))
        parts = []
        for some_places in places.split(votes_at_once, dim=1):
            logits = self._network_logits(self.crops(x, lengths, some_places), None, None)
            parts.append(logits.unflatten(0, (x.shape[0], some_places.shape[1])))
        weights = voting / voting.sum(1, keepdim=True)
        return (torch.cat(parts, 1) * weights[..., None, None]).sum(1)

    def _voting_places(self, x: Tensor, lengths: Tensor | None, crop: int) -> tuple[Tensor, Tensor]:
        """The places of the crops, and a mask of those that vote."""
        if self.config.cover_series:
            return covering_places(x, lengths, crop, self.config.votes)
        if torch.compiler.is_exporting():
            places = torch.tensor(self._even_places, dtype=torch.float32, device=x.device)
        else:
            places = even_places(self.config.votes, x.device)
        return places, torch.ones_like(places, dtype=torch.bool)

    def _network_logits(
        self, x: Tensor, lengths: Tensor | None, generator: torch.Generator | None
    ) -> Tensor:
        device_type = x.device.type
        dtype = self.gain.dtype
        if torch.is_autocast_enabled(device_type):
            dtype = torch.get_autocast_dtype(device_type)
        with torch.autocast(device_type, enabled=False):
            inputs = self._network_inputs(x, lengths, dtype)
        if torch.compiler.is_exporting():  # A program holds none of the process's settings.
            logits = self.network(*inputs)
        else:
            with without_cudnn_attention, drawing_from(generator):
                logits = self.network(*inputs)
        return logits.float().view(x.shape[0], self.config.n_classes, -1)

    def _network_inputs(
        self, x: Tensor, lengths: Tensor | None, dtype: torch.dtype
    ) -> list[Tensor | None]:
        gain = self.gain
        shift = self.shift
        channel_weights = self.channel_weights
        if channel_weights is not None:
            gain = gain * channel_weights.flatten() * channel_weights.numel()
            shift = shift * channel_weights.flatten() * channel_weights.numel()
        if not self.config.imaged:
            stats = moments(x, lengths)
            return [(stats.standardized * gain[:, None]).to(dtype), stats.mask]
        gain = gain[:, None, None]
        shift = shift[:, None, None]
        if self.mean_image is not None:
            # The differences from the mean are small, so they are taken before any rounding.
            return [((self.images(x, lengths) - self.mean_image) * gain).to(dtype)]
        # Each image fills its range, so rounding it to `dtype` first loses nothing that matters.
        return [torch.addcmul(shift.to(dtype), self.images(x, lengths, dtype), gain.to(dtype))]


def divergence_error(step: int) -> FloatingPointError:
    message = Message(
        f"training diverged: the loss or the weights are not finite at step {step}. Lower ",
        Option("learning_rate", bare=True),
        ", and check the series for values that no sensor could give.",
    )
    return FloatingPointError(message)
