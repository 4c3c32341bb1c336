"""The `image` and `difference` blocks: each channel's fused image, through a frozen backbone."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from fusiongaf.features.backbone import FrozenBackbone
from fusiongaf.features.config import FeatureConfig
from fusiongaf.features.part import Batch, ChannelwisePart
from fusiongaf.features.slope import slope
from fusiongaf.imaging import fuse
from fusiongaf.options.imaging import ImagingConfig

# Pixels in one pass of the backbone. On a CPU, a thread's maps should stay in the cache.
_PIXELS_FOR_A_THREAD = 8 * 128 * 128
_PIXELS_FOR_A_GPU = 256 * 128 * 128


class Images(ChannelwisePart):
    """The shape of each channel."""

    shift: Tensor
    gain: Tensor

    def __init__(self, config: FeatureConfig, backbone: FrozenBackbone) -> None:
        super().__init__(config, backbone.widths)
        self.size = config.size
        self._imaging = config.imaging
        self._long_imaging = config.imaging
        if config.resize_by_length:
            # Bilinear resizing reads two samples for each line, and would skip the rest.
            self._long_imaging = config.imaging.replace(resize="paa")
        # Both image parts use one backbone. The extractor owns it, and saves it once.
        self._backbone = (backbone,)
        fields = config.imaging.fields
        ranges = torch.tensor([_shift_and_gain(name, config.imaging) for name in fields])
        self.register_buffer("shift", ranges[:, 0, None, None].clone())
        self.register_buffer("gain", ranges[:, 1, None, None].clone())

    def signal(self, x: Tensor) -> Tensor:
        """What to image, from (lines, 1, length)."""
        return x

    def measure_channels(self, batch: Batch) -> Tensor:
        (backbone,) = self._backbone
        device = batch[0].device
        lines = [x.flatten(0, 1)[:, None] for x in batch]
        if torch.compiler.is_compiling():
            passes: Iterable[list[Tensor]] = [lines]
        else:
            passes = _regroup(lines, self._images_in_a_pass(device))
        features = []
        for same_pass in passes:
            features.append(backbone(torch.cat([self._images(rows) for rows in same_pass])))
        return torch.cat(features).unflatten(0, (-1, batch[0].shape[1]))

    def _images(self, lines: Tensor) -> Tensor:
        signal = self.signal(lines)
        is_long = signal.shape[2] >= self.size + self._long_imaging.min_length
        imaging = self._long_imaging if is_long else self._imaging
        if signal.shape[2] < imaging.min_length:
            signal = interpolate(signal, imaging.min_length, mode="linear", align_corners=True)
        images = fuse(signal, **imaging.as_dict(), memory_format=torch.channels_last)
        return (images - self.shift) * self.gain

    def _images_in_a_pass(self, device: torch.device) -> int:
        pixels = _PIXELS_FOR_A_GPU
        if device.type == "cpu":
            pixels = _PIXELS_FOR_A_THREAD * torch.get_num_threads()
        return max(1, pixels // max(self.size, 32) ** 2)


class Differences(Images):
    """The shape of each channel's slope, at the scale of a pixel: detail and glitches."""

    def signal(self, x: Tensor) -> Tensor:
        return slope(x, step=x.shape[2] // self.size)


def _shift_and_gain(field: str, imaging: ImagingConfig) -> tuple[float, float]:
    """What brings a field's pixels near the mean of 0 and deviation of 1 that backbones expect."""
    if field == "rp":
        return (0.3, 5.0) if imaging.threshold is None else (0.3, 2.5)
    if field == "mtf":
        return 1 / imaging.n_bins, 5.0
    return 0.0, 1.7


def _regroup(tensors: Iterable[Tensor], count: int) -> Iterator[list[Tensor]]:
    """The rows of `tensors` in runs of `count`, so that series of unequal lengths share a pass."""
    run: list[Tensor] = []
    room = count
    for rows in tensors:
        while len(rows):
            run.append(rows[:room])
            rows = rows[room:]
            room -= len(run[-1])
            if room == 0:
                yield run
                run = []
                room = count
    if run:
        yield run
