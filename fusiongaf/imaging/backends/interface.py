"""What every back end is given, and what it must do."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from fusiongaf.imaging.kernel_config import KernelConfig

# Rounding must not split a tie at a threshold, so every back end raises the threshold a little.
# This share of the threshold covers the rounding in a distance.
TIE_SHARE = 2.0**-18
# This share of the series' range is added where the input has more digits than float32, and spans
# more whole numbers than float32 holds: that is, where its scale factor is at most WIDE_SCALE.
WIDE_TIE_SHARE = 2.0**-22
WIDE_SCALE = 2.0**-24


class Series(NamedTuple):
    """A batch of series. `lengths` and `bounds` are on the device of `values`, or on the CPU.

    Attributes:
        values: (batch, channels, time), with any real dtype and any strides.
        lengths: (batch,), int64.
        bounds: The `data_range`. It broadcasts to (batch, channels, 2).
        min_length: An entry of `lengths` under this, or past the end, gives NaN images.
    """

    values: Tensor
    lengths: Tensor | None
    bounds: Tensor | None
    min_length: int

    def part(self, samples: slice) -> "Series":
        lengths = None if self.lengths is None else self.lengths[samples]
        bounds = self.bounds
        if bounds is not None and len(bounds) > 1:
            bounds = bounds[samples]
        return Series(self.values[samples], lengths, bounds, self.min_length)

    def bound_rows(self) -> Tensor | None:
        """Contiguous float64 bounds, of which series i takes row i modulo their count."""
        rows = self.bounds
        if rows is None:
            return None
        if len(rows) > 1:
            rows = rows.expand(*self.values.shape[:2], 2)
        return rows.double().contiguous()


class LineConfig(NamedTuple):
    """Which lines of a recurrence plot count, as in `rqa`."""

    theiler: int
    min_diagonal: int
    min_vertical: int


class LineStatistics(NamedTuple):
    """What the recurrence measures need of a plot's diagonal lines, or of its vertical ones.

    `line_points`, `lines` and `entropy` count only the lines of the minimum length or more.
    """

    points: Tensor
    line_points: Tensor
    lines: Tensor
    entropy: Tensor
    longest: Tensor


class Capabilities(NamedTuple):
    """What a back end has kernels for, beyond `Backend`. Plain torch does the rest.

    Attributes:
        float64: Its `forward` writes float64 images.
        gradients: It has `backward`.
        joint: It has `joint`.
        markov: It has `markov`.
    """

    float64: bool = False
    gradients: bool = False
    joint: bool = False
    markov: bool = False


class BackendUnavailableError(RuntimeError):
    """A back end cannot build or launch its kernels here, so the portable one must take over.

    It is not for a lack of memory or for bad input, after which the back end still works.
    """

    def __init__(self, reason: str, remedy: str) -> None:
        super().__init__(reason, remedy)
        self.reason = reason
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.reason} {self.remedy}"


class BackendFallbackWarning(RuntimeWarning):
    """The portable back end has taken over from a faster one."""


class Backend(Protocol):
    """A module with these members. The last three are needed only if CAPABILITIES says so."""

    CAPABILITIES: Capabilities

    def describe(self) -> str:
        """A few words for `fusiongaf info`."""

    def prepare(self, series: Series) -> Series:
        """The same series, in the types and on the device that `paa` and `forward` expect."""

    def paa(self, series: Series, origin: Tensor, count: int, overlapping: bool) -> Tensor:
        """Means of `series - origin` over `count` windows, or NaN where a length is bad."""

    def forward(
        self, gaf_series: Series, rp_series: Series, config: KernelConfig, out: Tensor
    ) -> None:
        """Write the angular fields of one batch and the recurrence plots of the other.

        Both are resized bilinearly. The two batches are the same object unless PAA made them.
        """

    def quantify(self, series: Series, config: KernelConfig, line_config: LineConfig) -> Tensor:
        """The `LineStatistics` of each plot at full resolution, as (batch, channels, 2, 5).

        The diagonal lines come first, and the vertical ones second. A bad series gives NaN.
        """

    def backward(self, series: Series, config: KernelConfig, grad_output: Tensor) -> Tensor:
        """The gradient of unprepared series, from that of their bilinear images."""

    def joint(self, series: Series, configs: Sequence[KernelConfig], out: Tensor) -> None:
        """Write joint plots to a contiguous (batch, 1, size, size), with a config per channel."""

    def markov(
        self, series: Series, config: KernelConfig, edges: Tensor | None, out: Tensor
    ) -> None:
        """Write the Markov fields of unprepared series to a contiguous (batch, channels, s, s).

        `edges` holds the bins' edges in float64 for the strategy "normal".
        """


def widest_float(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "mps" else torch.float64


def is_wide(dtype: torch.dtype) -> bool:
    """Whether it has values that float32 lacks."""
    return dtype.itemsize >= 4 and dtype != torch.float32
