"""What every back end is given, and what it must do."""

from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from ..request import Request

# Rounding must not split a tie at a threshold. Every back end widens the threshold by this share of itself, for the
# rounding in a distance; and, where wide input spans more whole numbers than float32 holds, by this share of the span.
TIE_SHARE = 2.0**-18
WIDE_TIE_SHARE = 2.0**-22
WIDE_SCALE = 2.0**-24


class Series(NamedTuple):
    values: Tensor  # (batch, channels, time), with any real dtype and any strides
    lengths: Tensor | None  # (batch,), int64, on the values' device or the CPU
    bounds: Tensor | None  # broadcasts to (batch, channels, 2), on the values' device or the CPU
    shortest: int  # an entry of lengths under this, or past the end, is bad

    def part(self, samples: slice) -> "Series":
        lengths = None if self.lengths is None else self.lengths[samples]
        bounds = self.bounds if self.bounds is None or len(self.bounds) == 1 else self.bounds[samples]
        return Series(self.values[samples], lengths, bounds, self.shortest)

    def bound_rows(self) -> Tensor | None:
        """Contiguous float64 bounds, of which series i takes row i modulo their count."""
        if self.bounds is None:
            return None
        rows = self.bounds if len(self.bounds) == 1 else self.bounds.expand(*self.values.shape[:2], 2)
        return rows.double().contiguous()


class Backend(Protocol):
    """A module with these three functions."""

    def admit(self, series: Series) -> Series:
        """The same series, in the types and on the device that the other two expect."""

    def shorten(self, series: Series, origin: Tensor, count: int) -> Tensor:
        """Means of `series - origin` over `count` windows: (batch, channels, count), NaN where a length is bad."""

    def paint(self, angular: Series, embedded: Series, request: Request, out: Tensor) -> None:
        """Write the angular fields of one batch and the recurrence plots of the other, resized bilinearly."""


def widest_float(device: torch.device) -> torch.dtype:
    return torch.float32 if device.type == "mps" else torch.float64


def is_wide(dtype: torch.dtype) -> bool:
    """Whether it has values that float32 lacks."""
    return dtype.itemsize >= 4 and dtype != torch.float32
