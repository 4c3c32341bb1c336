"""Series as the trees read them: scaled, in float32, and with a layer's class vectors appended."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fusiongaf.data import Split, prepare

PADDING = 32
"""The number of infinities after every signal, so that a vector load may run past its end."""

_LARGEST_VALUE = 1e12
"""Scaled values are clipped to this, so that sums of their squares still fit float32."""

_QUANTILE_SAMPLE_SIZE = 1 << 20
"""About how many values of each channel the scaler looks at."""


@dataclass(frozen=True, eq=False)
class Signals:
    """The signals of each series: its channels, or what a splitter derives from them.

    Attributes:
        values: (N, signals, width), float32, and infinite after each signal's length.
        lengths: (N, signals), int32.
    """

    values: np.ndarray
    lengths: np.ndarray

    @classmethod
    def concatenate(cls, *groups: tuple[np.ndarray, np.ndarray]) -> Self:
        """Join groups of signals. Each group is a pair of values (N, k, n) and lengths (N,)."""
        all_lengths = np.concatenate(
            [np.repeat(lengths[:, None], values.shape[1], axis=1) for values, lengths in groups],
            axis=1,
        )
        padded_width = max(values.shape[2] for values, _ in groups) + PADDING
        all_values = np.full((*all_lengths.shape, padded_width), np.inf, np.float32)
        first = 0
        for values, lengths in groups:
            _, n_signals, width = values.shape
            target = all_values[:, first : first + n_signals, :width]
            np.copyto(target, values, where=np.arange(width) < lengths[:, None, None])
            first += n_signals
        return cls(all_values, np.ascontiguousarray(all_lengths, np.int32))

    def __getitem__(self, rows: slice) -> Self:
        return type(self)(self.values[rows], self.lengths[rows])

    def flatten(self) -> tuple[np.ndarray, np.ndarray]:
        """All signals of all series, (N × signals, width), and their lengths."""
        return self.values.reshape(-1, self.values.shape[2]), self.lengths.reshape(-1)


@dataclass(frozen=True, eq=False)
class LayerInput:
    """What one layer of the cascade reads.

    Attributes:
        series: (N, d, n), float32, and 0 after each series' length.
        lengths: (N,).
        train_length: The length of the longest training series.
        class_vectors: Those of the layer before, (N, forests × classes). The first layer has none.
    """

    series: np.ndarray
    lengths: np.ndarray
    train_length: int
    class_vectors: np.ndarray | None = None

    def __getitem__(self, rows: slice) -> Self:
        vectors = None if self.class_vectors is None else self.class_vectors[rows]
        return replace(
            self, series=self.series[rows], lengths=self.lengths[rows], class_vectors=vectors
        )

    def with_class_vectors(self) -> tuple[np.ndarray, np.ndarray]:
        """Every channel followed by the class vectors, and the new lengths."""
        if self.class_vectors is None:
            return self.series, self.lengths
        n_series, n_appended = self.class_vectors.shape
        values = np.pad(self.series, [(0, 0), (0, 0), (0, n_appended)])
        rows = np.arange(n_series)[:, None]
        times = self.lengths[:, None] + np.arange(n_appended)
        values[rows, :, times] = self.class_vectors[:, :, None]
        return values, self.lengths + n_appended


@dataclass(frozen=True, eq=False)
class ChannelScaler:
    """One offset and one scale for each channel, learned from the training series.

    Scaling keeps small changes on a large level from being rounded away in float32. It also
    makes the series about as large as class vectors. It uses quantiles, because one outlier can
    ruin a mean and a standard deviation.
    """

    offsets: np.ndarray
    scales: np.ndarray
    train_length: int

    @classmethod
    def fit(cls, split: Split, train_length: int) -> Self:
        n_series, _, width = split.shape
        step = 1 + n_series * width // _QUANTILE_SAMPLE_SIZE
        sample = prepare(split[::step]).X.astype(np.float64)
        quantiles = np.nanquantile(sample, [0, 0.025, 0.5, 0.975, 1], axis=(0, 2))
        minimum, low, median, high, maximum = quantiles

        # The central 95% of a normal distribution is four standard deviations wide.
        # Each range is divided before it is subtracted, so that it cannot overflow.
        central_scale = high / 4 - low / 4
        # Pulses that are too brief to move the quantiles still show in the median series' range.
        pulse_scales = np.nanmax(sample, axis=2) / 100 - np.nanmin(sample, axis=2) / 100
        robust_scale = np.maximum(central_scale, np.median(pulse_scales, axis=0))
        full_scale = maximum / 4 - minimum / 4

        scales = np.select([robust_scale > 0, maximum > minimum], [robust_scale, full_scale], 1)
        return cls(offsets=median, scales=scales, train_length=train_length)

    def transform(self, X: np.ndarray, lengths: np.ndarray) -> LayerInput:
        with np.errstate(over="ignore"):
            values = X[:, :, : lengths.max()] - self.offsets[:, None]
            values /= self.scales[:, None]
        values.clip(-_LARGEST_VALUE, _LARGEST_VALUE, out=values)
        values = values.astype(np.float32)
        values[np.isnan(values)] = 0
        return LayerInput(values, lengths, self.train_length)
