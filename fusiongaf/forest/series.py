"""Series as the trees read them: scaled, in float32, and with a layer's class vectors appended."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fusiongaf.data import Prepared

MARGIN = 32
"""Infinities after every line, so that a vector load may run past its end."""
_LARGEST = 1e12
"""Sums of squares of values this large still fit float32."""
_SAMPLE = 1 << 20


@dataclass(frozen=True, eq=False)
class Lines:
    """Each series as lines of samples: its channels, or what a forest derives from them."""

    values: np.ndarray
    """(N, lines, width), float32, and infinite after each line's length."""
    lengths: np.ndarray
    """(N, lines), int32."""

    @classmethod
    def join(cls, *parts: tuple[np.ndarray, np.ndarray]) -> Self:
        """Stack parts, each of values (N, k, n) and lengths (N,)."""
        lengths = np.concatenate([np.repeat(sizes[:, None], part.shape[1], 1) for part, sizes in parts], axis=1)
        values = np.full((*lengths.shape, max(part.shape[2] for part, _ in parts) + MARGIN), np.inf, np.float32)
        first = 0
        for part, sizes in parts:
            _, count, width = part.shape
            np.copyto(values[:, first : first + count, :width], part, where=np.arange(width) < sizes[:, None, None])
            first += count
        return cls(values, np.ascontiguousarray(lengths, np.int32))

    def flat(self) -> tuple[np.ndarray, np.ndarray]:
        """All lines of all series, (N × lines, width), and their lengths."""
        return self.values.reshape(-1, self.values.shape[2]), self.lengths.reshape(-1)


@dataclass(frozen=True, eq=False)
class Inputs:
    """What one layer reads."""

    series: np.ndarray
    """(N, d, n), float32, and 0 after each length."""
    lengths: np.ndarray
    """(N,)."""
    span: int
    """The length of the longest training series."""
    vectors: np.ndarray | None = None
    """The class vectors of the layer before, (N, forests × classes)."""

    def appended(self) -> tuple[np.ndarray, np.ndarray]:
        """Every channel followed by the class vectors, and the new lengths."""
        if self.vectors is None:
            return self.series, self.lengths
        count, extra = self.vectors.shape
        values = np.pad(self.series, [(0, 0), (0, 0), (0, extra)])
        values[np.arange(count)[:, None], :, self.lengths[:, None] + np.arange(extra)] = self.vectors[:, :, None]
        return values, self.lengths + extra


@dataclass(frozen=True, eq=False)
class Scaling:
    """One offset and one scale for each channel, learned from the training series.

    It keeps small changes on a large level alive in float32, and puts series on a par with class vectors.
    Quantiles, unlike a mean and a deviation, are deaf to a stray value.
    """

    offsets: np.ndarray
    scales: np.ndarray
    span: int

    @classmethod
    def learn(cls, series: Prepared) -> Self:
        sample = series.X[:: 1 + series.X[:, 0].size // _SAMPLE].astype(np.float64)
        least, low, middle, high, most = np.nanquantile(sample, [0, 0.025, 0.5, 0.975, 1], axis=(0, 2))
        # Pulses that are too brief to move the quantiles still show in the usual series' range.
        usual = np.median(np.nanmax(sample, axis=2) / 100 - np.nanmin(sample, axis=2) / 100, axis=0)
        spread = np.maximum(high / 4 - low / 4, usual)
        spread = np.select([spread > 0, most > least], [spread, most / 4 - least / 4], 1)
        return cls(middle, spread, int(series.lengths.max()))

    def apply(self, X: np.ndarray, lengths: np.ndarray) -> Inputs:
        with np.errstate(over="ignore"):
            values = X[:, :, : lengths.max()] - self.offsets[:, None]
            values /= self.scales[:, None]
        values = values.clip(-_LARGEST, _LARGEST, out=values).astype(np.float32)
        values[np.isnan(values)] = 0
        return Inputs(values, lengths, self.span)
