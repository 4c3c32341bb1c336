"""The `convolutions` block: patterns finer than a pixel, and channels together.

It follows MiniRocket (Dempster, Schmidt and Webb, 2021).
"""

import itertools
import math

import torch
from torch import Tensor
from torch.nn.functional import conv1d, pad

from fusiongaf.features.config import FeatureConfig
from fusiongaf.features.part import Batch, Part
from fusiongaf.features.slope import slope, slope_length

TAPS = 9
PEAKS = list(itertools.combinations(range(TAPS), 3))
"""For each of the 84 kernels, the three taps that are 2. The other six are -1."""

N_DILATIONS = 15
N_BIASES = 4
MAX_MIXED_CHANNELS = 9

# The slope is taken over this share of the typical length.
_SLOPE_STEPS = 128

# Samples in one pass of the torch form, which holds 336 comparisons for each.
_SAMPLES_IN_A_PASS = 1 << 18

# On quantised or flat data many responses equal a bias, and rounding, which differs from one device
# to the next, would decide the comparison. Each bias is raised by this share of its inputs' size.
_TIE_MARGIN = 1e-5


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
        """The definition, which runs on any device and can be exported."""
        length = x.shape[2]
        shares = []
        for index, dilation in enumerate(self.dilations):
            reach = dilation * (TAPS // 2)
            mixed = pad(self.mixes[index].to(x.dtype) @ x, (reach, reach))
            responses = conv1d(mixed, self.kernels[:, None], dilation=dilation, groups=len(PEAKS))
            exceeds = (responses[:, :, None] > self.biases[index, :, :, None]).to(x.dtype)
            share = exceeds.mean(dim=3)
            if length > 2 * reach:
                is_padded = (torch.arange(len(PEAKS), device=x.device) + index) % 2 == 0
                inner_share = exceeds[..., reach:-reach].mean(dim=3)
                share = share.where(is_padded[:, None], inner_share)
            shares.append(share.flatten(1))
        return torch.cat(shares, dim=1)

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
