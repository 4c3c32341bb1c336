"""The `spectra` block: vibration and sound."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from fusiongaf.features.config import FeatureConfig
from fusiongaf.features.part import Batch, ChannelwisePart
from fusiongaf.imaging.eager import is_onnx_export

_SEGMENTS = (16, 64, 256, 1024)
_LONGEST_SEGMENT = 4096
_BANDS_IN_AN_OCTAVE = 6
_LEAST_POWER = 1e-6  # of the square of a channel's typical spread


class Spectra(ChannelwisePart):
    """Welch's log power at several resolutions, and in bands of a sixth of an octave.

    The bands widen with frequency, so a machine that runs a little slower stays in the same ones.
    With `of_envelope`, the signal is the size of the series' steps, which shows the rhythm of
    impacts whatever tone they ring at.
    """

    bands: Tensor

    def __init__(self, config: FeatureConfig, of_envelope: bool) -> None:
        length = max(2, config.length - 1 if of_envelope else config.length)
        long_segment = min(length, _LONGEST_SEGMENT)
        segments = [segment for segment in _SEGMENTS if segment <= length // 2] or [long_segment]
        bands = _octave_bands(long_segment // 2 + 1)
        super().__init__(config, [*(segment // 2 + 1 for segment in segments), bands.shape[1]])
        self.of_envelope = of_envelope
        self.segments = segments
        self.long_segment = long_segment
        self.register_buffer("bands", bands, persistent=False)

    def measure_channels(self, batch: Batch) -> Tensor:
        return torch.cat([self._log_power(x) for x in batch])

    def _log_power(self, x: Tensor) -> Tensor:
        if self.of_envelope:
            x = (x[..., 1:] - x[..., :-1]).abs()
        powers = [welch(x, segment) for segment in self.segments]
        powers.append(welch(x, self.long_segment) @ self.bands)
        return (torch.cat(powers, dim=2) + _LEAST_POWER).log()


def welch(x: Tensor, segment: int) -> Tensor:
    """The mean power of Hann-windowed segments, at the frequencies k / `segment`.

    The segments overlap by half or more, and reach both ends. A shorter series is one segment.
    """
    length = x.shape[2]
    width = min(segment, length)
    hops = math.ceil(2 * (length - width) / width)
    starts = torch.arange(hops + 1, device=x.device) * (length - width) // max(hops, 1)
    times = torch.arange(width, device=x.device)
    pieces = x.index_select(2, (starts[:, None] + times).flatten()).unflatten(2, (-1, width))
    window = (times.to(x.dtype) * (math.pi / width)).sin().square()
    pieces = (pieces - pieces.mean(dim=3, keepdim=True)) * window
    if is_onnx_export() and segment.bit_count() > 1:
        # ONNX Runtime's transform loses half of its digits where the length is no power of two.
        pieces = pieces.double()
    spectrum = torch.view_as_real(torch.fft.rfft(pad(pieces, (0, segment - width))))
    power = spectrum[..., 0].square() + spectrum[..., 1].square()
    return power.to(x.dtype).mean(dim=2) / width


def _octave_bands(n_frequencies: int) -> Tensor:
    """(frequencies, bands): triangular weights, evenly spaced in log frequency, that sum to 1."""
    positions = _BANDS_IN_AN_OCTAVE * torch.arange(n_frequencies).clamp(min=0.5).log2()
    centres = torch.arange(math.ceil(positions[-1]) + 1)
    weights = (1 - (positions[:, None] - centres).abs()).clamp(min=0)
    # At low frequencies the bands lie closer than the frequencies do, and most are empty.
    weights = weights[:, weights.sum(dim=0) > 0.5]
    return weights / weights.sum(dim=0)
