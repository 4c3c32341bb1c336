"""The `convolutions` block: patterns finer than a pixel, and channels together.

It follows MiniRocket (Dempster, Schmidt and Webb, 2021).
"""

import itertools
import math

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, conv2d, pad

from fusiongaf.features.config import FeatureConfig
from fusiongaf.features.part import Batch, Part
from fusiongaf.features.slope import slope, slope_length
from fusiongaf.imaging.eager import is_onnx_export

TAPS = 9
PEAKS = list(itertools.combinations(range(TAPS), 3))
"""For each of the 84 kernels, the three taps that are 2. The other six are -1."""

N_DILATIONS = 15
N_BIASES = 4
MAX_MIXED_CHANNELS = 9

# The slope is taken over this share of the typical length.
_SLOPE_STEPS = 128

# Samples in one pass of the torch form, which holds 192 comparisons for each.
_SAMPLES_IN_A_PASS = 1 << 18

# On quantised or flat data many responses equal a bias, and rounding, which differs from one device
# to the next, would decide the comparison. Each bias is raised by this share of its inputs' size.
_TIE_MARGIN = 1e-5

# With more channels, mixing them anew for each bias costs more than one step saves.
_MAX_CHANNELS_IN_ONE_STEP = 2
_STEEPNESS = 2.0**50


class Convolutions(Part):
    """How often the response to each of 84 fixed kernels, at 15 dilations, exceeds 4 biases.

    Each kernel and dilation reads the sum of a few random channels. Every second one pads the
    series with zeros. The others count only the positions where the whole kernel fits, if any.
    With `of_slope`, the kernels read the series' smoothed slope.
    """

    kernels: Tensor
    mixes: Tensor
    biases: Tensor

    def __init__(self, config: FeatureConfig, of_slope: bool) -> None:
        super().__init__([N_DILATIONS * len(PEAKS) * N_BIASES])
        self.of_slope = of_slope
        self.slope_step = config.length // _SLOPE_STEPS
        length = slope_length(config.length, self.slope_step) if of_slope else config.length
        widest = max(1, (length - 1) / (TAPS - 1))
        self.dilations = [int(widest ** (step / (N_DILATIONS - 1))) for step in range(N_DILATIONS)]
        kernels = torch.full((len(PEAKS), TAPS), -1.0).scatter(1, torch.tensor(PEAKS), 2.0)
        shape = (N_DILATIONS, len(PEAKS))
        self.register_buffer("kernels", kernels, persistent=False)
        self.register_buffer("mixes", torch.ones(*shape, config.n_channels, dtype=torch.bool))
        self.register_buffer("biases", torch.zeros(*shape, N_BIASES))

    def fit(self, batch: Batch, generator: torch.Generator) -> None:
        channels, is_mixed = self._draw_channels(generator)
        self.mixes.copy_(torch.zeros_like(self.mixes, device="cpu").scatter(2, channels, is_mixed))
        inputs = self._draw_inputs(self._signals(batch), channels, generator)
        inputs = inputs * is_mixed.to(inputs.device)[:, :, None, :, None]
        responses = (inputs.sum(dim=3) * self.kernels[:, None]).sum(dim=3)
        self.biases = responses + _TIE_MARGIN * (1 + inputs.abs().sum(dim=(3, 4)))

    def measure(self, batch: Batch) -> Tensor:
        signals = self._signals(batch)
        if torch.compiler.is_compiling():
            return torch.cat([self.shares_in_torch(x) for x in signals])
        if signals[0].device.type == "cpu":
            from fusiongaf.features.convolutions_cpu import shares_on_cpu  # numba loads slowly

            return shares_on_cpu(self, signals)
        passes = [rows for x in signals for rows in x.split(_SAMPLES_IN_A_PASS // x.shape[2] + 1)]
        return torch.cat([self.shares_in_torch(x) for x in passes])

    def shares_in_torch(self, x: Tensor) -> Tensor:
        """The definition, which runs on any device and can be exported.

        Each dilation takes two passes: its padded kernels, and then the others.
        """
        in_one_step = x.shape[1] <= _MAX_CHANNELS_IN_ONE_STEP and is_onnx_export()
        # Spare kernels fill up each pass to a multiple of 16 maps, which vector code needs.
        count = 44 if in_one_step else 48
        passes = torch.arange(2 * N_DILATIONS, device=x.device)[:, None]
        indices = passes // 2
        chosen = (2 * torch.arange(count, device=x.device) + (indices + passes) % 2) % len(PEAKS)
        mixes = self.mixes[indices, chosen].to(x.dtype)[..., None, None]
        kernels = self.kernels[chosen][:, :, None, None]
        biases = self.biases[indices, chosen]
        count_passes = _shares_in_one_step if in_one_step else _shares_by_comparison
        shares = count_passes(self._pass_inputs(x), mixes, kernels, biases)

        # Back to the order of dilation, kernel and bias.
        kernel = torch.arange(len(PEAKS), device=x.device)
        index = torch.arange(N_DILATIONS, device=x.device)[:, None]
        positions = (2 * index + (kernel + index) % 2) * count + kernel // 2
        by_kernel = torch.cat(shares, dim=1).view(x.shape[0], -1, N_BIASES)
        return by_kernel.index_select(1, positions.flatten()).flatten(1)

    def _pass_inputs(self, x: Tensor) -> list[tuple[Tensor, int]]:
        """Each pass's series, as images of one row, and its dilation."""
        length = x.shape[2]
        rows = x[:, :, None]
        margin = max(self.dilations) * (TAPS // 2)
        widest = pad(rows, (margin, margin))
        inputs = []
        for dilation in self.dilations:
            reach = dilation * (TAPS // 2)
            padded = widest.narrow(3, margin - reach, length + 2 * reach)
            inputs += [(padded, dilation), (rows if length > 2 * reach else padded, dilation)]
        return inputs

    def _signals(self, batch: Batch) -> Batch:
        return [slope(x, self.slope_step) for x in batch] if self.of_slope else batch

    def _draw_channels(self, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        """Up to nine distinct channels for each dilation and kernel, and which of them it adds."""
        most = min(self.mixes.shape[2], MAX_MIXED_CHANNELS)
        channels = torch.rand(self.mixes.shape, generator=generator).topk(most).indices
        exponents = torch.rand(*self.mixes.shape[:2], 1, generator=generator) * math.log2(most + 1)
        return channels, torch.arange(most) < (2**exponents).long()

    def _draw_inputs(self, batch: Batch, channels: Tensor, generator: torch.Generator) -> Tensor:
        """What lies under each kernel at a random place in a random series, once for each bias.

        The response there is a random quantile of that series' responses, and needs no sorting.
        The result is (dilations, kernels, biases, channels, taps).
        """
        lengths = torch.tensor([x.shape[2] for x in batch for _ in range(len(x))])
        starts = lengths.cumsum(0) - lengths
        end_to_end = torch.cat([x.transpose(0, 1).flatten(1) for x in batch], dim=1)

        series = torch.randint(len(lengths), (*self.biases.shape, 1), generator=generator)
        centres = (torch.rand(series.shape, generator=generator) * lengths[series]).long()
        offsets = torch.tensor(self.dilations)[:, None] * (torch.arange(TAPS) - TAPS // 2)
        times = centres + offsets[:, None, None]
        is_inside = (times >= 0) & (times < lengths[series])
        positions = starts[series] + times * is_inside

        device = end_to_end.device
        rows = channels[:, :, None, :, None].to(device)
        columns = positions[:, :, :, None].to(device)
        return end_to_end[rows, columns] * is_inside[:, :, :, None].to(device)


def _shares_by_comparison(
    inputs: list[tuple[Tensor, int]], mixes: Tensor, kernels: Tensor, biases: Tensor
) -> list[Tensor]:
    """Mix the channels, convolve and compare. Each pass gives (series, kernels, biases)."""
    shares = []
    passes = zip(inputs, mixes.unbind(), kernels.unbind(), biases[..., None].unbind(), strict=True)
    for (rows, dilation), mix, kernel, bias in passes:
        responses = conv2d(conv2d(rows, mix), kernel, dilation=(1, dilation), groups=len(kernel))
        shares.append((responses > bias).to(rows.dtype).mean(dim=3))
    return shares


def _shares_in_one_step(
    inputs: list[tuple[Tensor, int]], mixes: Tensor, kernels: Tensor, biases: Tensor
) -> list[Tensor]:
    """The same from a map for each bias: clipped to [0, 1], a steep ramp is a comparison.

    ONNX Runtime runs the convolution and the clip as one operator.
    """
    weights = (_STEEPNESS * mixes * kernels)[:, :, None].expand(-1, -1, N_BIASES, -1, -1, -1)
    offsets = -_STEEPNESS * biases.flatten(1)
    shares = []
    passes = zip(inputs, weights.flatten(1, 2).unbind(), offsets.unbind(), strict=True)
    for (rows, dilation), weight, offset in passes:
        exceeds = conv2d(rows, weight, offset, dilation=(1, dilation)).clamp(0, 1)
        shares.append(avg_pool2d(exceeds, (1, exceeds.shape[3])))
    return shares
