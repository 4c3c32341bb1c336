"""The shape of a batch of series, which is all that a plan may depend on."""

from typing import NamedTuple, Self

import torch

from fusiongaf.imaging.backends.interface import Series


class Layout(NamedTuple):
    """A `Series` without its values. It can be hashed, so it keys the caches of plans."""

    shape: torch.Size
    strides: tuple[int, ...]
    dtype: torch.dtype
    device: torch.device
    has_lengths: bool
    bound_count: int
    min_length: int

    @classmethod
    def of(cls, series: Series) -> Self:
        values, lengths, bounds, min_length = series
        has_lengths = lengths is not None
        bound_count = 0 if bounds is None else bounds.numel() // 2
        # Every call comes through here, and passing these by keyword is slower.
        return cls(
            values.shape,
            values.stride(),
            values.dtype,
            values.device,
            has_lengths,
            bound_count,
            min_length,
        )

    @property
    def channels(self) -> int:
        return self.shape[1]

    @property
    def length(self) -> int:
        return self.shape[2]

    @property
    def series_count(self) -> int:
        return self.shape[0] * self.channels

    def kernel_arguments(self) -> dict[str, int]:
        """The arguments with which a kernel finds a sample."""
        sample_stride, channel_stride, time_stride = self.strides
        return {
            "channels": self.channels,
            "length": self.length,
            "sample_stride": sample_stride,
            "channel_stride": channel_stride,
            "time_stride": time_stride,
        }
